// What a verdict cites, and what it refuses to say.
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include "steady_app.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;
namespace missing_data = detail::missing_data;

// As `gputap record` sees an app: a frame is its swap, and one span runs from there to the next.
struct swapping_app : steady_app {
  std::function<void(int)> draw;

  judged run() {
    gpu.pin_frequency(1200);
    context.make_current();
    {
      const recording recorded{options, std::move(sources)};
      gl_timer timer{mock::gl_context::load};
      for (int frame = 1; frame <= 300; ++frame) {
        {
          GPUTAP_FRAME();
          GPUTAP_SCOPE("present");
          context.finish();
          in_wait(frame);
        }
        const gpu_scope_id whole = timer.begin("whole frame", frame_id{});
        draw(frame);
        timer.detail_end(whole, detail::span_flag::whole_frame, current_frame());
      }
    }
    mock::gl_context::release_current();
    return judged{options.output};
  }

  // The GPU is given a little at once, and the rest when the thread has finished.
  void work(std::chrono::nanoseconds on_cpu, std::chrono::nanoseconds on_gpu) const {
    context.submit({.work = 10us});
    gpu.advance(on_cpu);
    context.submit({.work = on_gpu - 10us});
  }
};

// Up to 15% of a frame of 6 ms, so that frames keep no steady rate.
std::chrono::nanoseconds unevenness(int frame) { return frame * 7 % 10 * 100us; }

// "scope update 22/2, CPU time 22/2", in milliseconds.
std::string cited(const frame_verdict& verdict) {
  std::ostringstream text;
  for (const detail::evidence& each : verdict.evidence) {
    text << (&each == verdict.evidence.data() ? "" : ", ") << each.what
         << (each.name.empty() ? "" : " ") << each.name << ' ' << std::round(each.ns / 1e5) / 10;
    if (each.typical_ns) text << '/' << std::round(*each.typical_ns / 1e5) / 10;
  }
  return text.str();
}

TEST_CASE_FIXTURE(steady_app,
                  "the scope that grew most is named, not the longest or the outermost") {
  in_update = [&](int frame) {
    {
      GPUTAP_SCOPE("always long");
      gpu.advance(30ms);
    }
    GPUTAP_SCOPE("compile");
    gpu.advance(frame == 100 ? 21ms : 1ms);
  };
  const judged capture = run();
  CHECK(capture.slow().size() == 1);
  CHECK(capture.worst().frame == 100);
  CHECK(headline(capture.worst()) == "CPU-bound: compile");
  CHECK(cited(capture.worst()) == "scope compile 21/1, CPU time 53/33");
  CHECK(capture.frame(50).cause == frame_cause::cpu_bound);
}

TEST_CASE_FIXTURE(steady_app, "waiting for a CPU is told from being blocked") {
  in_update = [&](int frame) {
    if (frame == 100) gpu.machine().preempt(20ms);
    if (frame == 200) gpu.machine().sleep(20ms);
  };
  const judged capture = run();
  CHECK(headline(capture.frame(100)) == "CPU-starved");
  CHECK(cited(capture.frame(100)) == "waiting for a CPU 20/0, CPU time 2/2");
  CHECK(headline(capture.frame(200)) == "blocked: update");
  CHECK(cited(capture.frame(200)) == "scope update 22/2, blocked 20/0");
}

TEST_CASE_FIXTURE(steady_app, "a heavier pass") {
  more_lighting = [](int frame) { return frame == 100 ? 20ms : 0ms; };
  SUBCASE("is named") {
    const judged capture = run();
    CHECK(headline(capture.worst()) == "GPU-bound: lighting");
    CHECK(cited(capture.worst()) == "pass lighting 23/3, GPU time 24/4");
    CHECK(capture.frame(50).cause == frame_cause::gpu_bound);
  }
  SUBCASE("is named, and not the pass around it") {
    around_passes = "scene";
    const judged capture = run();
    CHECK(headline(capture.worst()) == "GPU-bound: lighting");
    CHECK(headline(capture.frame(50)) == "GPU-bound: lighting");
  }
  SUBCASE("is named, and not a wrapper, even if it takes only half of that") {
    around_passes = "submit";
    more_lighting = [](int /*frame*/) { return -1ms; };
    more_passes = true;
    const char* expected = "GPU-bound: lighting";
    SUBCASE("by its flag") { flags_around_passes = detail::span_flag::wrapper; }
    SUBCASE("but a name alone makes no wrapper") { expected = "GPU-bound: submit"; }
    CHECK(headline(run().frame(50)) == expected);
  }
  SUBCASE("is named when the wait for it has any name") {
    wait_scope = "read back";
    CHECK(headline(run().worst()) == "GPU-bound: lighting");
  }
  SUBCASE("is not guessed at without GPU times") {
    times_gpu = false;
    const judged capture = run();
    CHECK(capture.worst().missing == missing_data::gpu_times);
    CHECK(capture.frame(50).missing == missing_data::gpu_times);
  }
  SUBCASE("is not called blocking when nothing says which scope waits") {
    times_gpu = false;
    wait_scope = "flip";
    CHECK(run().worst().missing == missing_data::wait_scope);
  }
}

TEST_CASE_FIXTURE(steady_app, "another client's job") {
  bool is_visible = true;
  bool is_recorded = true;
  SUBCASE("is named") {}
  SUBCASE("is unattributed when it is another user's") { is_visible = false; }
  SUBCASE("is unattributed when clients were not recorded") { is_recorded = false; }
  const mock::client neighbor =
      gpu.add_client({.name = "blender", .process = {.other_user = !is_visible}});
  in_frame_100([&] { neighbor.submit({.fixed = 20ms}); });
  if (is_recorded) see_clients();
  const frame_verdict verdict = run().worst();
  if (is_visible && is_recorded) {
    CHECK(headline(verdict) == "delayed by another client: blender");
    CHECK(cited(verdict) == "GPU work held up 20/0, in the samples around it, client blender 20/0");
  } else {
    CHECK(headline(verdict) == "inconclusive");
    CHECK(cited(verdict) == "GPU work held up 20/0, unattributed 20");
    CHECK(verdict.missing == (is_recorded ? missing_data::jobs : missing_data::clients));
  }
}

TEST_CASE_FIXTURE(steady_app, "a slow clock") {
  int last_slow_frame = 130;
  in_update = [&](int frame) {
    gpu.throttle(frame >= 100 && frame <= last_slow_frame ? std::optional{300U} : std::nullopt);
  };
  SUBCASE("is named when several samples saw it") {
    see_clock();
    const frame_verdict verdict = run().frame(115);
    CHECK(headline(verdict) == "GPU clocked down");
    CHECK(verdict.note == "The clock was at 300 MHz, and is typically at 1200");
  }
  SUBCASE("is not named from one or two samples") {
    see_clock();
    last_slow_frame = 107;
    CHECK(run().frame(103).missing == missing_data::clock_samples);
  }
  SUBCASE("is not taken for more work when the clock was not read") {
    CHECK(run().frame(115).missing == missing_data::clock);
  }
}

TEST_CASE_FIXTURE(steady_app, "a frame is inconclusive without its thread's times") {
  in_frame_100([&] { gpu.machine().sleep(20ms); });
  SUBCASE("at all") {
    options.clock.times = {};
    CHECK(run().worst().missing == missing_data::thread_times);
  }
  SUBCASE("in the run queue") {
    options.clock.threads = {};
    options.clock.times = [all = options.clock.times] { return thread_times{all().running_ns}; };
    CHECK(run().worst().missing == missing_data::run_queue);
  }
}

TEST_CASE_FIXTURE(steady_app, "a frame that lost events is inconclusive") {
  options.ring_bytes = 64 << 10;
  in_frame_100([&] {
    for (int i = 0; i < 10'000; ++i) {
      GPUTAP_SCOPE("flood");
    }
    gpu.advance(200ms);
  });
  CHECK(run().worst().missing == missing_data::events);
}

TEST_CASE_FIXTURE(steady_app, "captures of no frame, one and two are judged without fault") {
  for (const int frames : {0, 1, 2}) {
    const judged capture = run(frames);
    sources = {};
    CHECK(std::ssize(capture.all().frames()) == frames);
    CHECK(capture.slow().empty());
    if (frames != 0) CHECK(capture.frame(static_cast<std::uint64_t>(frames)).time_ns == 6'000'000);
  }
}

TEST_CASE_FIXTURE(steady_app, "CPU time is cited as measured when a wait is starved") {
  in_wait = [&](int frame) { gpu.machine().preempt(frame == 100 ? 20ms : 0ms); };
  CHECK(cited(run().worst()) == "waiting for a CPU 20/0, CPU time 2/2");
}

TEST_CASE_FIXTURE(steady_app, "a long wait with the GPU done") {
  std::chrono::nanoseconds held = 20ms;
  SUBCASE("of several frames") {}
  SUBCASE("of under a frame") { held = 5ms; }
  in_wait = [&](int frame) { gpu.machine().sleep(frame == 100 ? held : 0ms); };
  CHECK(run().worst().cause == frame_cause::paced);

  sources = {};
  in_update = [&](int frame) { gpu.advance(unevenness(frame)); };
  CHECK(run().worst().missing == missing_data::display);
}

TEST_CASE_FIXTURE(steady_app, "a little more work is not blamed for a period without vsync") {
  in_update = [&](int frame) { gpu.advance(frame == 100 ? 2ms : unevenness(frame)); };
  in_wait = [&](int frame) { gpu.machine().sleep(frame == 100 ? 4ms : 0ms); };
  CHECK(headline(run().worst()) == "inconclusive");
}

TEST_CASE_FIXTURE(steady_app, "a client that cannot be seen is not taken for one that can") {
  bool is_visible = true;
  SUBCASE("seen") {}
  SUBCASE("unseen") { is_visible = false; }
  const mock::client heavy =
      gpu.add_client({.name = "blender", .process = {.other_user = !is_visible}});
  const mock::client light = gpu.add_client({.name = "clock"});
  in_update = [&](int frame) {
    heavy.submit({.fixed = 20ms});
    if (frame > 30 && frame < 70) light.submit({.fixed = 3ms});
  };
  see_clients();
  sources.add(reduce(tracefs_stream{gpu.kernel()}, gpu_jobs{}));
  const frame_verdict verdict = run(120).frame(50);
  CHECK(verdict.cause == frame_cause::other_client);
  CHECK(verdict.subject == (is_visible ? "blender" : ""));
}

TEST_CASE("a software renderer has no clock or clients to ask for") {
  steady_app app{.renderer = "softpipe"};
  const mock::client stall = app.gpu.add_client({});
  app.in_update = [&](int frame) {
    app.gpu.throttle(frame >= 100 && frame <= 130 ? std::optional{300U} : std::nullopt);
    if (frame == 200) stall.submit({.fixed = 20ms});
  };
  const judged capture = app.run();
  CHECK(capture.frame(115).cause == frame_cause::gpu_bound);
  CHECK(capture.frame(115).note ==
        "A software renderer drew it, so a busy CPU would look the same");
  CAPTURE(cited(capture.frame(200)));
  CHECK(capture.frame(200).missing == missing_data::cpu_trace);
}

TEST_CASE_FIXTURE(swapping_app, "a whole-frame span of typical frames") {
  std::chrono::nanoseconds on_cpu = 10ms;
  std::chrono::nanoseconds on_gpu = 1ms;
  draw = [&](int /*frame*/) { work(on_cpu, on_gpu); };
  SUBCASE("is not GPU work while the thread works") {
    CHECK(headline(run().frame(50)) == "CPU-bound");
  }
  SUBCASE("counts only the time for which the GPU was behind") {
    on_gpu = 5ms;
    const frame_verdict verdict = run().frame(50);
    CHECK(headline(verdict) == "CPU-bound");
    CHECK(cited(verdict) == "CPU time 10, GPU time, at least 5");
  }
  SUBCASE("is GPU work while the thread waits") {
    std::swap(on_cpu, on_gpu);
    CHECK(headline(run().frame(50)) == "GPU-bound");
  }
}

TEST_CASE_FIXTURE(swapping_app, "a whole-frame span of a slow frame") {
  std::function<void()> in_100 = [] {};
  std::chrono::nanoseconds more_on_gpu = 0ms;
  draw = [&](int frame) {
    context.submit({.work = 10us});
    if (frame == 100) in_100();
    work(2ms + unevenness(frame), 4ms + (frame == 100 ? more_on_gpu : 0ms));
  };
  SUBCASE("shows more GPU work in the swap that follows") {
    more_on_gpu = 20ms;
    see_clients();
    CHECK(headline(run().frame(101)) == "GPU-bound");
  }
  SUBCASE("cannot tell more work from another client's time slices by itself") {
    more_on_gpu = 20ms;
    CHECK(run().frame(101).missing == missing_data::clients);
  }
  SUBCASE("gives the last frame no time, since it is only a swap") {
    const judged capture = run();
    CHECK_FALSE(capture.all().frames()[capture.all().frames().size() - 1].has_time);
    CHECK(capture.all().summary.frames.unknown_time == 1);
  }
  SUBCASE("does not pass its idle time on to the next frame") {
    in_100 = [&] { gpu.machine().sleep(20ms); };
    in_wait = [&](int frame) { gpu.machine().sleep(frame == 101 ? 4ms : 0ms); };
    const judged capture = run();
    CHECK(headline(capture.frame(100)) == "blocked");
    CHECK(capture.frame(100).culprit.activity == "sleep");
    CHECK(headline(capture.frame(101)) == "inconclusive");
  }
}

TEST_CASE_FIXTURE(swapping_app, "steady frames are not called paced while the GPU may be full") {
  // It may be a limiter that sleeps, or a driver that waits for the GPU in a draw call. Only a look
  // at the thread tells.
  draw = [&](int /*frame*/) {
    context.submit({.work = 10us});
    gpu.machine().sleep(7ms);
    context.submit({.work = 10us});
  };
  CHECK(run().frame(50).cause == frame_cause::paced);
  sources = {};
  options.clock.threads = {};
  CHECK(run().frame(50).missing == missing_data::passes);
}

TEST_CASE_FIXTURE(steady_app, "even frames are not paced if their thread is starved") {
  in_wait = [&](int frame) {
    gpu.machine().preempt(20ms);
    gpu.machine().sleep(frame == 100 ? 20ms : 2ms);
  };
  const judged capture = run();
  CHECK(capture.frame(50).cause == frame_cause::cpu_starved);
  CHECK(capture.worst().missing == missing_data::display);
}

TEST_CASE_FIXTURE(swapping_app, "a frame of no length has no cause") {
  draw = [](int /*frame*/) {};
  CHECK(run().frame(50).missing == missing_data::frame_time);
}

}  // namespace
}  // namespace gputap::test
