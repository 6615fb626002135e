// Live figures, from C++ and from C. tests/verdicts/live.cpp compares them with the report.
#include <gputap/graphics/gl.hpp>
#include <gputap/live.hpp>
#include <gputap/mock/timestamps.hpp>

#include <malloc.h>

#include <cmath>

#include "c_api/environment_rig.hpp"
#include "support/second_thread.hpp"

namespace gputap::test {
namespace {

live_monitor started_monitor(std::size_t frames = 512) {
  result<live_monitor> started = live_monitor::start({.frames = frames});
  if (!started) FAIL(started.error().message());
  return *std::move(started);
}

// A game of 10 ms a frame on the simulated GPU, under a profiler that writes no file.
struct live_rig {
  explicit live_rig(std::size_t ring_bytes = 1 << 20)
      : run{{.output = "", .clock = gpu.clock(), .ring_bytes = ring_bytes}} {
    context.make_current();
    timer.emplace(mock::gl_context::load);
  }

  void frame(std::chrono::nanoseconds physics = 2ms, std::chrono::nanoseconds shadows = 1ms) {
    GPUTAP_FRAME();
    {
      GPUTAP_SCOPE("update");
      for (int half = 0; half < 2; ++half) {
        GPUTAP_SCOPE("physics");
        gpu.advance(physics / 2);
      }
      gpu.advance(1ms);
    }
    const gpu_scope_id scene = timer->begin("scene");
    for (const auto& [name, time] : {std::pair{"shadows", shadows}, {"lighting", 6ms}}) {
      const gpu_scope_id pass = timer->begin(name);
      context.submit({.fixed = time});
      timer->end(pass);
    }
    timer->end(scene);
    GPUTAP_SCOPE("present");
    context.finish();
  }

  void frames(int count) {
    while (count-- != 0) frame();
  }

  void stop() {
    timer->collect();
    REQUIRE(run.stop());
  }

  mock::gpu gpu;
  mock::gl_context context{gpu};
  recording run;
  std::optional<gl_timer> timer;
};

TEST_CASE("a monitor that joins late follows the recent frames, and never shows a part of one") {
  if (!in_own_process()) return;
  live_rig game;
  GPUTAP_SCOPE("level");
  game.frames(500);  // More than 2^32 ns, so it must be told the clock's high half.
  const live_monitor monitor = started_monitor(64);
  CHECK(monitor.figures()->frames.empty());
  CHECK_FALSE(monitor.figures()->frame_times);
  // It takes a few frames to learn how often it is asked.
  for (int frame = 0; frame < 20; ++frame, monitor.figures()) game.frame();
  for (std::uint64_t number = 521; number < 700; ++number) {
    game.frame();
    const live_monitor::snapshot now = monitor.figures();
    REQUIRE(now->latest_on_gpu);
    CHECK(now->frames.size() <= 64);
    CHECK(now->frames.back().number + 3 >= number);
    CHECK(now->latest_on_gpu->number + 4 >= number);
    for (const live_frame& frame : now->frames) {
      CHECK(frame.time_ns == 10'000'000);
      CHECK(frame.gpu_ns.value_or(7'000'000) == 7'000'000);
    }
    for (const live_scope& scope : now->scopes) CHECK(scope.latest_ns == scope.typical_ns);
  }
  const live_monitor::snapshot now = monitor.figures();
  CHECK(now->frames.size() == 64);
  CHECK(now->fps == 100);
  CHECK_FALSE(now->is_final);
  CHECK(now->slow_frames.empty());
  REQUIRE(now->scopes.size() == 3);
  const auto figures_of = [](const live_scope& one) {
    return std::tuple{one.name, one.depth, one.calls, one.latest_ns, one.max_ns};
  };
  CHECK(figures_of(now->scopes[0]) == std::tuple{"update", 0U, 1U, 3'000'000U, 3'000'000U});
  CHECK(figures_of(now->scopes[1]) == std::tuple{"physics", 1U, 2U, 2'000'000U, 2'000'000U});
  CHECK(now->pass("lighting")->typical_ns == 6'000'000);
  CHECK(now->pass("lighting")->queue == "GL");
  CHECK(now->pass("update") == nullptr);

  game.frames(100);
  CHECK(monitor.figures()->frames.back().number > 790);
  CHECK(now->frames.back().number < 700);  // A snapshot stays as it was.
}

TEST_CASE("slow frames name the innermost scope or pass that grew, and outlast the recent ones") {
  if (!in_own_process()) return;
  live_rig game;
  const live_monitor monitor = started_monitor(128);
  game.frames(50);
  game.frame(32ms);
  game.frames(50);
  game.frame(2ms, 21ms);
  game.frames(300);
  const live_monitor::snapshot now = monitor.figures();
  REQUIRE(now->slow_frames.size() == 2);
  const auto text_of = [](const std::optional<live_culprit>& one) {
    return one ? detail::concat(one->name, " ", std::to_string(one->ns / 1000), " for ",
                                std::to_string(one->typical_ns / 1000))
               : "none";
  };
  const live_slow_frame& first = now->slow_frames[0];
  CHECK(std::tuple{first.number, first.time_ns, first.usual_ns} ==
        std::tuple{51U, 40'000'000U, 10'000'000U});
  CHECK(text_of(first.scope) == "physics 32000 for 2000");
  CHECK(text_of(first.pass) == "none");
  CHECK(text_of(now->slow_frames[1].pass) == "shadows 21000 for 1000");
  CHECK(text_of(now->slow_frames[1].scope) == "none");
  CHECK(now->scope("physics")->max_ns == 2'000'000);
}

// Frames of that stream and that length, with nothing in them.
void pass_frames(const mock::gpu& gpu, int count, std::chrono::nanoseconds each,
                 const char* stream = "game") {
  while (count-- != 0) {
    GPUTAP_FRAME_OF(stream);
    gpu.advance(each);
  }
}

std::vector<std::uint64_t> slow_numbers(const live_monitor& monitor) {
  std::vector<std::uint64_t> numbers;
  const live_monitor::snapshot now = monitor.figures();
  for (const live_slow_frame& slow : now->slow_frames) numbers.push_back(slow.number);
  return numbers;
}

TEST_CASE("a new pace neither makes slow frames nor hides one, however few are recent") {
  if (!in_own_process()) return;
  const live_rig game;
  const std::array monitors{started_monitor(16), started_monitor(512)};
  pass_frames(game.gpu, 1000, 33ms);
  pass_frames(game.gpu, 1000, 16ms);
  pass_frames(game.gpu, 1, 100ms);
  pass_frames(game.gpu, 100, 16ms);
  pass_frames(game.gpu, 1000, 33ms);
  pass_frames(game.gpu, 3000, 1ms);
  pass_frames(game.gpu, 1, 20ms);
  pass_frames(game.gpu, 1000, 1ms);
  for (const live_monitor& monitor : monitors)
    CHECK(slow_numbers(monitor) == std::vector<std::uint64_t>{2001, 6102});
}

TEST_CASE("the main stream stays through a stall, and gives way once it has ended") {
  if (!in_own_process()) return;
  const live_rig game;
  const live_monitor monitor = started_monitor();
  const auto both = [&](int count) {
    while (count-- != 0) {
      pass_frames(game.gpu, 1, 8ms);
      pass_frames(game.gpu, 1, 8ms, "tool");
    }
  };
  both(1000);
  pass_frames(game.gpu, 70, 16ms, "tool");
  both(700);
  CHECK(monitor.figures()->stream == "game");
  CHECK(slow_numbers(monitor) == std::vector<std::uint64_t>{1999});
  pass_frames(game.gpu, 140, 16ms, "tool");
  CHECK(monitor.figures()->stream == "tool");
}

TEST_CASE("a counter follows a new pace of samples, and has no value once they end") {
  if (!in_own_process()) return;
  const live_rig game;
  const live_monitor monitor = started_monitor();
  const gputap_counter draws{"draws", nullptr, nullptr, GPUTAP_TOTAL};
  gputap_counter_set* const set = gputap_describe_counters("card", &draws, 1);
  for (std::uint64_t frame = 0; frame < 320; ++frame) {
    pass_frames(game.gpu, 1, frame < 300 ? 50ms : 10ms);
    gputap_record_counters(set, &frame);
  }
  gputap_free_counters(set);
  CHECK(monitor.figures()->counter("draws")->value == 100);
  pass_frames(game.gpu, 300, 10ms);
  CHECK_FALSE(monitor.figures()->counter("draws")->value);
}

TEST_CASE("a monitor's memory does not grow with time, with frames or without") {
  if (!in_own_process()) return;
  const live_rig game;
  const live_monitor monitor = started_monitor();
  for (const bool has_frames : {false, true}) {
    const auto heap_after = [&](int rounds) {
      while (rounds-- != 0) {
        std::array<gpu_span, 20> spans;
        for (gpu_span& span : spans) span = gpu_span::issue("pass", "GL");
        has_frames ? pass_frames(game.gpu, 1, 60ms) : game.gpu.advance(60ms);
        for (gpu_span& span : spans) span.finish(game.gpu.now_ns() - 1000, game.gpu.now_ns());
      }
      const struct mallinfo2 heap = ::mallinfo2();
      return heap.uordblks + heap.hblkhd;
    };
    const std::size_t before = heap_after(600);
    CHECK(heap_after(400) <= before + 100'000);
  }
}

TEST_CASE("a scope counts on any thread, once if it recurses, and only while it is recent") {
  if (!in_own_process()) return;
  live_rig game;
  const live_monitor monitor = started_monitor(16);
  second_thread worker;
  const auto descend = [&](auto& self, int levels) -> void {
    GPUTAP_SCOPE("tree");
    game.gpu.advance(1ms);
    if (levels > 1) self(self, levels - 1);
  };
  for (int frame = 0; frame < 40; ++frame) {
    GPUTAP_FRAME();
    if (frame == 5) worker.run([] { GPUTAP_SCOPE("load"); });
    worker.run([&] { descend(descend, 3); });
    descend(descend, 2);
    GPUTAP_SCOPE("instant");
  }
  game.stop();
  const live_monitor::snapshot last = monitor.figures();
  CHECK(last->scope("load") == nullptr);
  CHECK(last->scope("tree")->calls == 5);
  CHECK(last->scope("tree")->typical_ns == 5'000'000);
  CHECK(last->scope("instant")->calls == 1);
  CHECK(last->scope("instant")->frame == 40);
  CHECK_FALSE(last->gpu_times);
}

TEST_CASE("a frame that lost events, or a GPU scope's time, has no figure that is too low") {
  if (!in_own_process()) return;
  live_rig game{smallest_ring};
  const live_monitor monitor = started_monitor();
  game.frames(20);
  {
    GPUTAP_FRAME();
    for (int call = 0; call < 20'000; ++call) {
      GPUTAP_SCOPE("burst");
    }
    game.gpu.advance(100ms);
  }
  game.frames(20);
  {
    GPUTAP_FRAME();
    gpu_span::issue("lighting", "GL").fail(gpu_span_failure::disjoint);
    game.frame();
  }
  game.stop();
  const live_monitor::snapshot last = monitor.figures();
  CHECK(last->lost_events > 0);
  CHECK(last->scope("burst") == nullptr);
  CHECK(last->scope("physics")->typical_ns == 2'000'000);
  CHECK_FALSE(last->frames.back().gpu_ns);
  CHECK(last->latest_on_gpu->number == 41);
  CHECK(last->pass("lighting")->frame == 41);
  CHECK(last->pass("shadows")->frame == 42);
}

TEST_CASE_FIXTURE(environment_rig,
                  "a monitor starts a profiler, which writes only if it is told to") {
  if (!in_own_process()) return;
  std::filesystem::current_path(folder.path());
  for (const bool has_output : {false, true}) {
    has_output ? set_variable("GPUTAP_OUTPUT", path) : static_cast<void>(unsetenv("GPUTAP_OUTPUT"));
    {
      const live_monitor monitor = started_monitor();
      for (int frame = 0; frame < 11; ++frame) c_calls.swap();
      await([&] { return monitor.figures()->frames.size() == 10; });
      CHECK_FALSE(monitor.figures()->is_simulated);
      CHECK(holds_in_child([&] { return monitor.figures()->frames.size() == 10; }));
    }
    CHECK_FALSE(profiler_runs());
    CHECK(files() == (has_output ? file_names{"run.gputap"} : file_names{}));
  }
  CHECK(frames_in(path) == 11);
}

TEST_CASE("a monitor refuses what it cannot do, and says why") {
  if (!in_own_process()) return;
  CHECK_CONTAINS(live_monitor::start({.frames = 5000}).error().message(), "from 16 to 4096");
  std::vector<live_monitor> all;
  while (all.size() < 16) all.push_back(started_monitor());
  CHECK_CONTAINS(live_monitor::start().error().message(), "16 monitors");
  all.pop_back();
  CHECK(live_monitor::start());
}

TEST_CASE("threads may ask, and monitors come and go, while others record") {
  if (!in_own_process()) return;
  const live_monitor monitor = started_monitor(32);
  std::atomic<int> wrong{0};
  const auto is_right = [](const live_figures& now) {
    const live_scope* const inner = now.scope("inner");
    const live_scope* const outer = now.scope("outer");
    return inner == nullptr || (outer != nullptr && inner->calls == 7 && inner->depth == 1 &&
                                inner->latest_ns <= outer->latest_ns);
  };
  const std::jthread game{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      GPUTAP_FRAME();
      GPUTAP_SCOPE("outer");
      for (int call = 0; call < 7; ++call) {
        GPUTAP_SCOPE("inner");
        std::this_thread::sleep_for(50us);
      }
    }
  }};
  const std::jthread reader{[&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield())
      wrong += is_right(*monitor.figures()) ? 0 : 1;
  }};
  for (int round = 0; round < 10; ++round) {
    const live_monitor another = started_monitor();
    await([&] { return another.figures()->scope("inner") != nullptr; });
    CHECK(is_right(*another.figures()));
  }
  CHECK(wrong == 0);
}

TEST_CASE("C is given the same figures, also in a driver that did not start the profiler") {
  if (!in_own_process()) return;
  const loaded_driver driver{FIRST_DRIVER};
  CHECK(driver->start_monitor(3) == nullptr);
  CHECK_CONTAINS(driver->error(), "`frames` is 3");
  CHECK(gputap_get_figures(nullptr) == nullptr);
  live_rig game;
  gputap_monitor* const monitor = driver->start_monitor(0);
  REQUIRE(monitor != nullptr);
  const auto with_figures = [&](const std::function<void(const gputap_figures&)>& check) {
    driver->with_figures(monitor, &check, [](const void* its, const gputap_figures* figures) {
      (*static_cast<const std::function<void(const gputap_figures&)>*>(its))(*figures);
    });
  };
  with_figures([](const gputap_figures& none) {
    CHECK(none.frame_count == 0);
    CHECK(none.frame_times.p99_ns == GPUTAP_UNKNOWN);
    CHECK(std::isnan(none.fps));
    CHECK(none.latest_on_gpu == nullptr);
  });
  const std::array<gputap_counter, 2> counters{
      {{"draws", nullptr, nullptr, GPUTAP_TOTAL}, {"heap", "bytes", nullptr, GPUTAP_GAUGE}}};
  gputap_counter_set* const set = gputap_describe_counters("card", counters.data(), 2);
  for (std::uint64_t frame = 1; frame <= 100; ++frame) {
    game.frame(frame == 60 ? 32ms : 2ms);
    gputap_record_counters(set, std::array<std::uint64_t, 2>{50 * frame, GPUTAP_UNKNOWN}.data());
  }
  gputap_free_counters(set);
  game.stop();
  with_figures([](const gputap_figures& last) {
    CHECK(last.is_final);
    REQUIRE(last.frame_count == 100);
    CHECK(last.frame_times.p50_ns == 10'000'000);
    CHECK(last.frames[59].is_slow);
    CHECK(last.latest_on_gpu == &last.frames[99]);
    CHECK(last.gpu_times.max_ns == 7'000'000);
    REQUIRE(last.scope_count == 3);
    CHECK(last.scopes[1].name == std::string_view{"physics"});
    CHECK(last.scopes[1].max_ns == 32'000'000);
    REQUIRE(last.pass_count == 3);
    CHECK(last.passes[0].queue == std::string_view{"GL"});
    REQUIRE(last.slow_frame_count == 1);
    CHECK(last.slow_frames[0].scope.name == std::string_view{"physics"});
    CHECK(last.slow_frames[0].pass.name == nullptr);
    REQUIRE(last.counter_count == 2);
    CHECK(last.counters[0].value == 5000);
    CHECK(last.counters[0].is_per_second);
    CHECK(std::isnan(last.counters[1].value));
  });
  driver->stop_monitor(monitor);
}

}  // namespace
}  // namespace gputap::test
