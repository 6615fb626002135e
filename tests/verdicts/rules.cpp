// What a verdict cites, and what it refuses to say.
#include <gputap/graphics/gl.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/sources/drm_fdinfo.hpp>
#include <gputap/sources/sysfs_sensors.hpp>

#include "judged.hpp"
#include "support/recording.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;
namespace lacking = detail::lacking;

// Each frame is 2 ms of "update", then passes of 1 and 3 ms that "present" waits for.
struct steady_app {
  scratch_folder folder;
  mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  mock::gl_context context{gpu};
  profiler_options options{.output = folder / "run.gputap", .clock = gpu.clock()};
  any_source sources{};
  bool times_gpu = true;
  const char* wait_scope = "present";
  std::function<void(int)> in_update = [](int /*frame*/) {};
  std::function<std::chrono::nanoseconds(int)> more_lighting = [](int /*frame*/) { return 0ms; };

  void see_clients() { sources.add(drm_fdinfo{gpu.kernel(), {.scope = client_scope::everyone}}); }
  void see_clock() { sources.add(select(sysfs_sensors{gpu.kernel()}, {"gpu.frequency"})); }

  void in_frame_100(const std::function<void()>& action) {
    in_update = [action](int frame) {
      if (frame == 100) action();
    };
  }

  judged run(int frames = 300) {
    gpu.pin_frequency(1200);
    context.make_current();
    {
      const recording recorded{options, std::move(sources)};
      gl_timer timer{mock::gl_context::load};
      const auto pass = [&](const char* name, std::chrono::nanoseconds work) {
        const gpu_scope_id scope = times_gpu ? timer.begin(name) : gpu_scope_id{};
        context.submit({.work = work});
        timer.end(scope);
      };
      for (int frame = 1; frame <= frames; ++frame) {
        GPUTAP_FRAME();
        {
          GPUTAP_SCOPE("update");
          gpu.advance(2ms);
          in_update(frame);
        }
        pass("shadows", 1ms);
        pass("lighting", 3ms + more_lighting(frame));
        GPUTAP_SCOPE_DYNAMIC(wait_scope);
        context.finish();
      }
    }
    mock::gl_context::release_current();
    return judged{options.output};
  }
};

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
  CHECK(capture.all().worst(5).size() == 1);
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
  SUBCASE("is named when the wait for it has any name") {
    wait_scope = "read back";
    CHECK(headline(run().worst()) == "GPU-bound: lighting");
  }
  SUBCASE("is not guessed at without GPU times") {
    times_gpu = false;
    const judged capture = run();
    CHECK(capture.worst().missing == lacking::gpu_times);
    CHECK(capture.frame(50).missing == lacking::gpu_times);
  }
  SUBCASE("is not called blocking when nothing says which scope waits") {
    times_gpu = false;
    wait_scope = "flip";
    CHECK(run().worst().missing == lacking::wait_scope);
  }
}

TEST_CASE_FIXTURE(steady_app, "another client's job") {
  bool is_visible = true;
  bool is_recorded = true;
  SUBCASE("is named") {}
  SUBCASE("is unattributed when it is another user's") { is_visible = false; }
  SUBCASE("is unattributed when clients were not recorded") { is_recorded = false; }
  const mock::client rival =
      gpu.add_client({.name = "blender", .process = {.other_user = !is_visible}});
  in_frame_100([&] { rival.submit({.fixed = 20ms}); });
  if (is_recorded) see_clients();
  const frame_verdict verdict = run().worst();
  if (is_visible && is_recorded) {
    CHECK(headline(verdict) == "delayed by another client: blender");
    CHECK(cited(verdict) == "GPU work held up 20/0, in the samples around it, client blender 20/0");
  } else {
    CHECK(headline(verdict) == "inconclusive");
    CHECK(cited(verdict) == "GPU work held up 20/0, unattributed 20");
    CHECK(verdict.missing == (is_recorded ? lacking::jobs : lacking::clients));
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
    CHECK(run().frame(103).missing == lacking::clock_samples);
  }
  SUBCASE("is not taken for more work when the clock was not read") {
    CHECK(run().frame(115).missing == lacking::clock);
  }
}

TEST_CASE_FIXTURE(steady_app, "a frame is inconclusive without its thread's times") {
  in_frame_100([&] { gpu.machine().sleep(20ms); });
  SUBCASE("at all") {
    options.clock.times = {};
    CHECK(run().worst().missing == lacking::thread_times);
  }
  SUBCASE("in the run queue") {
    options.clock.times = [all = options.clock.times] { return thread_times{all().running_ns}; };
    CHECK(run().worst().missing == lacking::run_queue);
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
  CHECK(run().worst().missing == lacking::events);
}

TEST_CASE_FIXTURE(steady_app, "captures of no frame, one and two are judged without fault") {
  for (const int frames : {0, 1, 2}) {
    const judged capture = run(frames);
    sources = {};
    CHECK(std::ssize(capture.all().frames()) == frames);
    CHECK(capture.all().worst(3).empty());
    if (frames != 0) CHECK(capture.frame(static_cast<std::uint64_t>(frames)).time_ns == 6'000'000);
  }
}

TEST_CASE("waits are known by whole words of their names") {
  for (const char* name : {"present", "vkQueuePresentKHR", "eglSwapBuffers", "Swap", "wait for GPU",
                           "wait for the GPU", "vkWaitForFences", "glFinish", "acquire", "vsync"}) {
    CHECK_MESSAGE(detail::names_a_wait(name), name);
  }
  for (const char* name : {"presentation layer", "represent", "swap weapons", "wait for loader",
                           "acquire lock", "gpu cull", ""}) {
    CHECK_MESSAGE(!detail::names_a_wait(name), name);
  }
}

}  // namespace
}  // namespace gputap::test
