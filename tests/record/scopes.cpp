// What each macro leaves in a capture.
#include <gputap/measured_scope.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include <thread>

#include "record/inline_scopes.hpp"
#include "record/rig.hpp"

namespace gputap::test {

int use_every_disabled_macro();

namespace {

void one_scope() { GPUTAP_SCOPE("one"); }

TEST_CASE_FIXTURE(rig, "frames, scopes and stages keep their times and nesting") {
  recording run{in_virtual_time};
  {
    GPUTAP_FRAME();
    gpu.advance(1ns);
    {
      GPUTAP_SCOPE("update");
      gpu.advance(10ns);
      GPUTAP_STAGES(pass, "cull");
      gpu.advance(100ns);
      GPUTAP_STAGE(pass, "sort");
      gpu.advance(1000ns);
    }
    gpu.advance(2ns);
  }
  const played capture = stop(run);
  CHECK(capture.outline() == "..cull 11-111\n..sort 111-1111\n.update 1-1111\nframe 0-1113\n");
  CHECK(capture.only("update").self_ns == 10);
  CHECK(capture.only("frame").self_ns == 3);
  CHECK(capture.only("frame").frame == 1);
  CHECK(capture.info.simulated);
  CHECK(capture.info.pid == getpid());
  CHECK(capture.info.process == "test-record");
  CHECK(capture.losses.empty());
  CHECK_FALSE(capture.info.damage);
}

TEST_CASE_FIXTURE(rig, "in real time, scopes lie on CLOCK_MONOTONIC and stages meet exactly") {
  constexpr std::size_t rounds = 500;
  constexpr std::uint64_t slack_ns = 20'000;  // Far above an anchor's error, even when sanitized.
  in_real_time.ring_bytes = smallest_ring;
  recording run{in_real_time};
  std::vector<std::uint64_t> fences;
  for (std::size_t i = 0; i < rounds; ++i) {
    fences.push_back(detail::monotonic_ns());
    GPUTAP_STAGES(pass, "first");
    GPUTAP_STAGE(pass, "second");
    while (detail::monotonic_ns() < fences.back() + 4 * slack_ns) continue;
  }
  fences.push_back(detail::monotonic_ns());
  const played capture = stop(run);
  CHECK_FALSE(capture.info.simulated);
  const auto first = capture.named("first");
  const auto second = capture.named("second");
  REQUIRE(first.size() == rounds);
  REQUIRE(second.size() == rounds);
  for (std::size_t i = 0; i < rounds; ++i) {
    CHECK(first[i].end_ns == second[i].begin_ns);
    CHECK(first[i].begin_ns + slack_ns >= fences[i]);
    CHECK(second[i].end_ns + slack_ns >= fences[i] + 4 * slack_ns);
    CHECK(second[i].end_ns <= fences[i + 1] + slack_ns);
  }
}

TEST_CASE_FIXTURE(rig, "a scope may outlast the range of a word's timestamp") {
  std::uint64_t now_ns = 5;
  recording run{{.output = path, .clock = {[&] { return now_ns; }, [](const auto&) {}}}};
  {
    GPUTAP_SCOPE("days");
    now_ns += 200'000'000'000'000;
    one_scope();
  }
  CHECK(stop(run).outline() == ".one 200000000000000-200000000000000\ndays 0-200000000000000\n");
}

TEST_CASE_FIXTURE(rig, "the outermost frame wins, and has an id that any thread can ask for") {
  CHECK_FALSE(current_frame());
  recording run{in_virtual_time};
  CHECK_FALSE(current_frame());
  for (std::uint64_t number = 1; number <= 3; ++number) {
    GPUTAP_FRAME();
    GPUTAP_FRAME();  // The driver's.
    CHECK(current_frame() == frame_id{number});
    std::thread{[&] { CHECK(current_frame() == frame_id{number}); }}.join();
  }
  {
    GPUTAP_FRAME();
    std::thread{[] { GPUTAP_FRAME(); }}.join();
    CHECK(current_frame().number == 4);
  }
  const played capture = stop(run);
  CHECK(capture.named("frame").size() == 5);
  CHECK(capture.info.frames_begun == 5);
}

TEST_CASE_FIXTURE(rig, "a scope that is named frame is not a frame") {
  recording run{in_virtual_time};
  {
    GPUTAP_SCOPE("frame");
  }
  const captured_scope scope = stop(run).only("frame");
  CHECK(scope.frame == 0);
  CHECK(scope.name != 0);
}

TEST_CASE_FIXTURE(rig, "run-time names are copied, whatever bytes they hold") {
  recording run{in_virtual_time};
  const std::string odd{"a\0\xff\n\"", 5};
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 3000; ++i) {
      GPUTAP_SCOPE_DYNAMIC("mesh " + std::to_string(i));
    }
    {
      GPUTAP_SCOPE_DYNAMIC(odd);
    }
    {
      GPUTAP_SCOPE_DYNAMIC(std::string_view{});
    }
    {
      GPUTAP_SCOPE_DYNAMIC(static_cast<const char*>(nullptr));
    }
    {
      GPUTAP_SCOPE_DYNAMIC(std::string(10'000, 'x'));
    }
    {
      GPUTAP_SCOPE_DYNAMIC("one");
    }
    one_scope();
  }
  const played capture = stop(run);
  for (std::size_t i = 0; i < 3000; ++i) {
    REQUIRE(capture.info.names[capture.scopes[3006 + i].name] == "mesh " + std::to_string(i));
  }
  CHECK(capture.named(odd).size() == 2);
  CHECK(capture.named("").size() == 2);
  CHECK(capture.named("(null)").size() == 2);
  CHECK(capture.named(std::string(4093, 'x') + "...").size() == 2);
  CHECK(capture.named("one").size() == 4);
  CHECK(capture.info.names.size() == 1 + 3000 + 5);
}

TEST_CASE_FIXTURE(rig, "names beyond the budget keep their scopes, and are counted") {
  in_virtual_time.max_name_bytes = 1000;
  recording run{in_virtual_time};
  for (int i = 0; i < 100; ++i) {
    GPUTAP_SCOPE_DYNAMIC(std::to_string(1000 + i));
  }
  one_scope();
  const played capture = stop(run);
  const std::size_t unnamed = capture.named("(too many names)").size();
  CHECK(capture.scopes.size() == 101);
  CHECK(unnamed == 100 - 1000 / (4 + 64));
  CHECK(capture.lost(lost_item::name, loss_cause::too_many_names) == unnamed);
  CHECK(capture.named("one").size() == 1);
}

TEST_CASE_FIXTURE(rig, "scopes in an inline function keep their names in every file") {
  recording run{in_virtual_time};
  inline_scopes();
  inline_scopes_from_another_file();
  CHECK(stop(run).outline() == ".inner 0-0\nouter 0-0\n.inner 0-0\nouter 0-0\n");
}

TEST_CASE_FIXTURE(rig, "an end closes its own begin, not another of the same name") {
  recording run{in_virtual_time};
  {
    GPUTAP_SCOPE("draw");
    {
      GPUTAP_STAGES(pass, "a");
      GPUTAP_SCOPE("draw");
      GPUTAP_STAGE(pass, "b");
    }
    gpu.advance(100ns);
  }
  CHECK(stop(run).outline() == "..draw 0-lost\n.a 0-0\n.b 0-0\ndraw 0-100\n");
}

// As a fiber's scope would, this one may end anywhere.
std::unique_ptr<detail::scope> movable_scope() {
  static detail::name_site site{};
  return std::make_unique<detail::scope>(site, "job", detail::name_origin{});
}

TEST_CASE_FIXTURE(rig, "of two fibers' scopes that overlap, one is right and the other lost") {
  recording run{in_virtual_time};
  auto first = movable_scope();
  gpu.advance(10ns);
  auto second = movable_scope();
  gpu.advance(10ns);
  first.reset();
  gpu.advance(10ns);
  second.reset();
  CHECK(stop(run).outline() == ".job 10-lost\njob 0-20\n");
}

TEST_CASE_FIXTURE(rig, "a scope that ends on another thread is counted as lost") {
  recording run{in_virtual_time};
  for (int i = 0; i < 3; ++i) {
    std::thread{[scope = movable_scope()]() mutable { scope.reset(); }}.join();
  }
  gpu.advance(50ms);
  one_scope();
  const played capture = stop(run);
  CHECK(capture.lost(lost_item::scope, loss_cause::not_nested) == 3);
  CHECK(capture.only("one").depth == 0);
}

TEST_CASE_FIXTURE(rig, "marks and plots") {
  recording run{in_virtual_time};
  gpu.advance(7ns);
  GPUTAP_MARK("loaded");
  GPUTAP_MARK_DYNAMIC(std::string{"level 2"});
  GPUTAP_PLOT("draws", 12U);
  GPUTAP_PLOT_DYNAMIC(std::string{"heat"}, -0.5);
  const played capture = stop(run);
  REQUIRE(capture.marks.size() == 2);
  REQUIRE(capture.plots.size() == 2);
  CHECK(capture.info.names[capture.marks[0].name] == "loaded");
  CHECK(capture.info.names[capture.marks[1].name] == "level 2");
  CHECK(capture.marks[0].time_ns == capture.info.begin_ns + 7);
  CHECK(capture.info.names[capture.plots[0].name] == "draws");
  CHECK(capture.plots[0].value == 12);
  CHECK(capture.info.names[capture.plots[1].name] == "heat");
  CHECK(capture.plots[1].value == -0.5);
}

TEST_CASE_FIXTURE(rig, "threads have the name they were given, else the kernel's") {
  std::optional<recording> run;
  const auto on_thread = [](auto body) { std::thread{body}.join(); };
  on_thread([&] {
    GPUTAP_THREAD_NAME("named before the start");
    run.emplace(in_virtual_time);
    one_scope();
  });
  on_thread([] {
    pthread_setname_np(pthread_self(), "by pthread");
    one_scope();
  });
  on_thread([] {
    one_scope();
    GPUTAP_THREAD_NAME(std::string(62, 'x') + "\xc3\xa9");  // Is not cut inside a character.
  });
  const played capture = stop(*run);
  REQUIRE(capture.info.threads.size() == 3);
  CHECK(capture.info.threads[0].name == "named before the start");
  CHECK(capture.info.threads[1].name == "by pthread");
  CHECK(capture.info.threads[2].name == std::string(62, 'x'));
  for (std::uint32_t i = 0; i < 3; ++i) CHECK(capture.scopes.at(i).thread == i);
}

TEST_CASE_FIXTURE(rig, "a measured scope carries its region's values") {
  auto sources = select(perf_pmu{gpu.kernel()}, {"i915/rcs0-busy/", "gpu.frequency"});
  measurement cost;
  const auto draw = [&] {
    GPUTAP_MEASURED_SCOPE("draw", sources, cost);
    GPUTAP_SCOPE("wait");
    gpu.submit({.fixed = 3ms}).wait();
  };
  draw();
  CHECK(cost["i915/rcs0-busy/"] == 3e6);  // With no profiler.

  recording run{in_virtual_time};
  draw();
  const played capture = stop(run);
  REQUIRE(capture.measurements.size() == 1);
  CHECK(capture.info.names[capture.measurements[0].scope.name] == "draw");
  std::map<std::string, std::optional<double>> values;
  for (const captured_value& one : capture.measurements[0].values) {
    values[capture.info.counter_sets[one.set][one.counter].name] = one.value.value;
  }
  CHECK(values.size() == 2);
  CHECK(values.at("i915/rcs0-busy/") == 3e6);
  CHECK_FALSE(values.at("gpu.frequency"));  // Too short for a counter that is sampled.
}

TEST_CASE_FIXTURE(rig, "a scope that outlives the one around it is lost, not given a wrong time") {
  recording run{in_virtual_time};
  {
    GPUTAP_SCOPE("outer");
    GPUTAP_STAGES(pass, "first");
    gpu.advance(1ns);
    GPUTAP_SCOPE("straddles");
    gpu.advance(1ns);
    GPUTAP_STAGE(pass, "second");
    gpu.advance(1ns);
  }
  const played capture = stop(run);
  CHECK(capture.outline() == "..straddles 1-lost\n.first 0-2\n.second 2-3\nouter 0-3\n");
  CHECK(capture.lost(lost_item::scope, loss_cause::not_nested) == 1);
  CHECK_FALSE(capture.only("first").self_ns);
}

TEST_CASE_FIXTURE(rig,
                  "a scope that spans two runs is unfinished in one, and absent from the next") {
  std::optional<recording> run{std::in_place, in_real_time};
  {
    GPUTAP_FRAME();
    GPUTAP_SCOPE("one");
    CHECK(stop(*run).only("one").ending == scope_ending::unfinished);
    run.reset();
    run.emplace(in_real_time);
    one_scope();
  }
  {
    GPUTAP_FRAME();
  }
  const played capture = stop(*run);
  CHECK(capture.scopes.size() == 2);
  CHECK(capture.only("one").depth == 0);
  CHECK(capture.only("frame").frame == 1);
}

TEST_CASE_FIXTURE(rig, "with no profiler, or compiled out, names and values are not evaluated") {
  int evaluations = 0;
  const auto name = [&] { return std::to_string(++evaluations); };
  {
    GPUTAP_SCOPE_DYNAMIC(name());
    GPUTAP_MARK_DYNAMIC(name());
    GPUTAP_PLOT("value", ++evaluations);
  }
  CHECK(evaluations == 0);
  recording run{in_virtual_time};
  CHECK(use_every_disabled_macro() == 0);
  CHECK(stop(run).info.threads.empty());
}

}  // namespace
}  // namespace gputap::test
