// A simulated app whose frames are all alike, until a test disturbs them.
#pragma once

#include <gputap/graphics/gl.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/sources/drm_fdinfo.hpp>
#include <gputap/sources/sysfs_sensors.hpp>

#include "judged.hpp"
#include "support/recording.hpp"

namespace gputap::test {

using namespace std::chrono_literals;

// Each frame is 2 ms of "update", then passes of 1 and 3 ms that "present" waits for.
struct [[gnu::visibility("hidden")]] steady_app {
  std::string renderer = "gputap mock";
  scratch_folder folder{};
  mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  mock::gl_context context{gpu, {.renderer = renderer}};
  profiler_options options{.output = folder / "run.gputap", .clock = gpu.clock()};
  any_source sources{};
  bool times_gpu = true;
  const char* wait_scope = "present";
  const char* around_passes = nullptr;
  std::uint32_t flags_around_passes = 0;
  bool more_passes = false;
  std::function<void(int)> in_update = [](int /*frame*/) {};
  std::function<void(int)> in_wait = [](int /*frame*/) {};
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
        const gpu_scope_id both =
            around_passes != nullptr ? timer.begin(around_passes) : gpu_scope_id{};
        pass("shadows", 1ms);
        pass("lighting", 3ms + more_lighting(frame));
        if (more_passes) pass("bloom", 1ms);
        timer.detail_end(both, flags_around_passes);
        GPUTAP_SCOPE_DYNAMIC(wait_scope);
        context.finish();
        in_wait(frame);
      }
    }
    mock::gl_context::release_current();
    return judged{options.output};
  }
};

}  // namespace gputap::test
