// What would make gputap itself the cause of a hitch. These count calls and memory, and time
// nothing.
#include <gputap/trigger.hpp>

#include <latch>

#include "survival/host.hpp"

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(host, "a thread's first scope and a new name allocate and map nothing") {
  constexpr std::ptrdiff_t threads = 64;
  constexpr std::size_t names = 100'000;
  profiler_options options{.output = path, .clock = time.get()};
  SUBCASE("streaming") {}
  SUBCASE("with a crash ring") { options.crash_ring = ring; }
  profiler run = start(options);
  std::latch may_start{1};
  std::latch have_recorded{threads};
  std::latch may_exit{1};
  std::vector<std::jthread> workers;
  while (std::ssize(workers) < threads) {
    workers.emplace_back([&] {
      may_start.wait();
      GPUTAP_THREAD_NAME("a worker whose name is long");
      empty_scopes(1);
      have_recorded.count_down();
      may_exit.wait();
    });
  }
  faults::has_failed = false;
  faults::allocations_left = 1;
  may_start.count_down();
  have_recorded.wait();
  for (std::size_t i = 0; i < names; ++i) {
    std::array<char, 32> name{};
    std::snprintf(name.data(), name.size(), "materials/number %zu", i);
    GPUTAP_MARK_DYNAMIC(name.data());
  }
  faults::allocations_left = 0;
  may_exit.count_down();
  CHECK_FALSE(faults::has_failed);
  workers.clear();
  const played capture = stop(run);
  CHECK(capture.scopes.size() == threads);
  CHECK(capture.info.names[capture.marks.at(names - 1).name] == "materials/number 99999");
  CHECK(capture.losses.empty());
}

TEST_CASE("with the defaults, the events of any number of threads take under 24 MiB") {
  const profiler_options defaults;
  const std::size_t blocks =
      detail::block_pool::blocks_for(defaults.ring_bytes, defaults.max_threads);
  CHECK(detail::block_area::bytes(blocks, detail::block_pool::block_bytes) < std::size_t{24} << 20);
}

// It hangs until the test lets it go.
struct gate {
  static inline std::atomic<bool> is_open{false};
  static inline std::atomic<bool> is_reached{false};

  gate() { is_open = is_reached = false; }
  ~gate() { is_open = true; }

  static void pass() {
    is_reached = true;
    eventually([] { return is_open.load(); });
  }
};

struct hanging_source : counting_source {
  result<> read(std::span<reading> out) const {
    gate::pass();
    return counting_source::read(out);
  }
};

TEST_CASE_FIXTURE(host,
                  "a source that hangs delays neither the start, nor draining, nor a trigger") {
  in_real_time.flight = {.frames_after = 0};
  const gate closed;
  profiler run = start(in_real_time, hanging_source{});
  REQUIRE(eventually([] { return gate::is_reached.load(); }));
  empty_scopes(7);
  trigger();
  REQUIRE(eventually([&] { return !run.saved().empty(); }));
  CHECK(played{run.saved()[0]}.scopes.size() == 7);
  gate::is_open = true;
  CHECK(run.stop());
}

TEST_CASE_FIXTURE(host,
                  "default sources that hang as they open delay neither the start nor the stop") {
  const auto hang = [](const profiler_options& /*options*/) {
    gate::pass();
    return any_source{counting_source{}};
  };
  {
    const gate closed;
    result<profiler> run = profiler::detail_adopt(
        detail::active_session::start(in_real_time, {.open_defaults = hang}));
    REQUIRE(run);
    CHECK_FALSE(gate::is_reached);  // They wait for the first events.
    empty_scopes(1);
    REQUIRE(eventually([] { return gate::is_reached.load(); }));
    empty_scopes(1);
    CHECK(stop(*run).scopes.size() == 2);
  }
  CHECK(eventually([] { return !has_thread_named("gputap sampler"); }));
}

TEST_CASE_FIXTURE(host, "a thread that did not start the profiler soon has its wait for a CPU") {
  if (!std::filesystem::exists("/proc/self/schedstat")) return skip("the kernel has no schedstat");
  profiler run = start(in_real_time);
  {
    GPUTAP_FRAME();
  }
  std::jthread{[&] {
    CHECK(eventually([&] {
      GPUTAP_FRAME();
      const played so_far{path};
      return so_far.frame_starts.size() > 1 && so_far.frame_starts.back().times.run_queue_ns;
    }));
  }}.join();
  CHECK(stop(run).frame_starts.at(0).times.run_queue_ns);
}

}  // namespace
}  // namespace gputap::test
