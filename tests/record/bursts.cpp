// However many scopes a frame has, and however deep, its boundaries and its outer scopes survive.
#include <random>
#include <ranges>

#include "record/rig.hpp"

namespace gputap::test {
namespace {

void burst_of(std::uint64_t scopes) {
  for (std::uint64_t i = 0; i < scopes; ++i) {
    GPUTAP_SCOPE("inner");
  }
}

// Time that the test moves, and a collector that runs only when the test says so.
struct held_collector : rig {
  std::uint64_t now_ns = 1'000'000'000;
  virtual_clock::task task;
  profiler_options options{
      .output = path,
      .clock = {[this] { return now_ns; },
                [this](virtual_clock::task given) { task = std::move(given); }}};

  void pass(std::chrono::nanoseconds time) { now_ns += static_cast<std::uint64_t>(time.count()); }
  void drain() {
    pass(50ms);
    task(now_ns);
  }
};

// Only the scopes that are not `inner`, since a million take long to keep.
struct outer_scopes : capture_visitor {
  explicit outer_scopes(const std::string& path) {
    const result<capture> opened = capture::open(path);
    REQUIRE(opened);
    names = opened->info().names;
    problems = opened->info().problems;
    const result<std::vector<loss>> losses = opened->visit(*this);
    REQUIRE(losses);
    for (const loss& one : *losses) lost += one.count;
  }

  void scope_end(const captured_scope& scope) {
    const bool ended = scope.ending == scope_ending::ended;
    if (names[scope.name] == "inner") return static_cast<void>(inner += ended ? 1 : 0);
    const std::string ms = std::to_string((scope.end_ns - scope.begin_ns) / 1'000'000);
    outline += std::string(scope.depth, '.') + names[scope.name] + " " + (ended ? ms : "?") + ";";
  }

  std::vector<std::string> names;
  std::vector<error> problems;
  std::string outline;  // With their times in ms, in the order in which they ended.
  std::uint64_t inner = 0;
  std::uint64_t lost = 0;
};

TEST_CASE_FIXTURE(held_collector, "the defaults hold a million scopes that come at once") {
  recording run{options};
  burst_of(1'000'000);
  REQUIRE(run.stop());
  const outer_scopes capture{path};
  CHECK(capture.inner == 1'000'000);
  CHECK(capture.lost == 0);
}

TEST_CASE_FIXTURE(held_collector, "frames and long scopes that begin in a full ring are kept") {
  options.ring_bytes = smallest_ring;
  recording run{options};
  for (int frame = 0; frame < 3; ++frame) {
    GPUTAP_FRAME();
    GPUTAP_STAGES(stage, "load");
    burst_of(20'000);
    pass(3ms);
    GPUTAP_STAGE(stage, "upload");
    {
      GPUTAP_SCOPE("copy");
      burst_of(20'000);
      pass(20ms);
    }
    pass(7ms);
  }
  REQUIRE(run.stop());
  const outer_scopes capture{path};
  const std::string frame = ".load 3;..copy 20;.upload 27;frame 30;";
  CHECK(capture.outline == frame + frame + frame);
  CHECK(capture.inner + capture.lost == 120'000);
  for (const captured_scope& scope : played{path}.named("copy")) CHECK_FALSE(scope.self_ns);
}

TEST_CASE_FIXTURE(held_collector, "the outer scopes survive any depth, whose ends find no room") {
  constexpr std::size_t depth = 200'000;  // Beyond both the reserve and the reader's stack.
  options.ring_bytes = smallest_ring;
  options.max_threads = 1;
  recording run{options};
  {
    GPUTAP_FRAME();
    GPUTAP_SCOPE("solve");
    std::vector<detail::open_scope> open(depth);
    static detail::name_site site;
    for (std::size_t i = 0; i < depth; ++i) {
      open[i].begin(site, "inner", {});
      if (i % 5000 == 0) drain();
    }
    for (; !open.empty(); open.pop_back()) open.back().end();
  }
  {
    GPUTAP_FRAME();
  }
  REQUIRE(run.stop());
  const outer_scopes capture{path};
  CHECK(capture.outline == ".solve 2000;frame 2000;frame 0;");
  CHECK(capture.inner + capture.lost == depth);
}

TEST_CASE("whatever a full ring drops, each scope that is kept has its true time and depth") {
  for (unsigned seed = 1; seed <= 8; ++seed) {
    CAPTURE(seed);
    held_collector bench;
    bench.options.ring_bytes = smallest_ring;
    std::minstd_rand random{seed};
    std::map<std::uint64_t, std::uint64_t> ends;  // By begin, since no two scopes share one.
    std::uint64_t long_ones = 0;
    recording run{bench.options};
    const std::function<void(int)> work = [&](int levels) {
      const std::uint64_t begin_ns = ++bench.now_ns;
      GPUTAP_SCOPE("work");
      for (auto parts = levels == 0 ? 0 : random() % 9; parts != 0; --parts) work(levels - 1);
      if (random() % 500 == 0) bench.pass(1ms);
      if (random() % 15'000 == 0) bench.drain();
      ends[begin_ns] = ++bench.now_ns;
      long_ones += bench.now_ns - begin_ns >= 1'000'000 ? 1 : 0;
    };
    while (ends.size() < 15'000) work(5);
    const played capture = bench.stop(run);
    REQUIRE(capture.scopes.size() + capture.lost(lost_item::scope) == ends.size());
    std::vector<std::uint64_t> enclosing_begins;
    for (const captured_scope& scope : capture.scopes | std::views::reverse) {
      REQUIRE(scope.ending == scope_ending::ended);
      REQUIRE(scope.end_ns == ends.at(scope.begin_ns));
      std::erase_if(enclosing_begins, [&](std::uint64_t begin) { return begin > scope.begin_ns; });
      REQUIRE(scope.depth == enclosing_begins.size());
      enclosing_begins.push_back(scope.begin_ns);
      long_ones -= scope.end_ns - scope.begin_ns >= 1'000'000 ? 1 : 0;
    }
    REQUIRE(long_ones == 0U);
  }
}

TEST_CASE_FIXTURE(held_collector, "a slow frame that is larger than the history is saved whole") {
  options.history_bytes = 1 << 20;
  options.flight = {.budget = 10s, .frames_before = 1, .frames_after = 1};
  std::uint64_t parts = 0;
  SUBCASE("in one step") { parts = 1; }
  SUBCASE("in many") { parts = 20; }
  recording run{options};
  const auto frame = [&](std::chrono::nanoseconds length, std::uint64_t scopes = 0) {
    GPUTAP_FRAME();
    GPUTAP_SCOPE_DYNAMIC("frame of " + std::to_string(scopes));
    for (std::uint64_t part = 0; part < parts; ++part) {
      burst_of(scopes / parts);
      GPUTAP_MARK_DYNAMIC("a new name " + std::to_string(now_ns));
      drain();
    }
    pass(length - static_cast<std::int64_t>(parts) * 50ms);
  };
  frame(1s, 200'000);  // It is not slow, so its draft is removed.
  frame(1s);
  frame(1s);
  CHECK(std::filesystem::is_empty(folder.path()));
  frame(20s, 200'000);
  for (int i = 0; i < 3; ++i) frame(1s);
  REQUIRE(run.stop());
  REQUIRE(run.saved().size() == 1);
  const outer_scopes capture{run.saved()[0]};
  CHECK_CONTAINS(capture.outline, "frame 1000;.frame of 200000 20000;frame 20000;");
  CHECK(capture.inner == 200'000);
  CHECK(capture.lost == 0);
  CHECK(capture.problems.empty());
}

}  // namespace
}  // namespace gputap::test
