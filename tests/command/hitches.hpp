// A simulated game at 60 frames/s, in which chosen frames are slow for known reasons.
#pragma once

#include <gputap/graphics/gl.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/sources/drm_fdinfo.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/sysfs_sensors.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include <support/recording.hpp>
#include <support/support.hpp>

#include <random>

namespace gputap::test {

struct hitch_names {
  std::string scope = "physics";
  std::string pass = "shadows";
  std::string client = "encoder";
};

// Of its 400 frames, 60 and 330 compute for longer, 110 is blocked, 150 is preempted, 190 has a
// heavy pass, 240 waits for another client, and 280 to 291 run at a low clock.
inline void record_hitches(const std::string& path, const hitch_names& names = {}) {
  using namespace std::chrono_literals;
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  const mock::machine machine = gpu.machine();
  const mock::gl_context context{gpu};
  const mock::client other = gpu.add_client({.name = names.client, .pid = 555});
  context.make_current();
  gpu.self().allocate(std::uint64_t{768} << 20);
  gpu.pin_frequency(1200);
  any_source sources = drm_fdinfo{gpu.kernel(), {.scope = client_scope::everyone}};
  sources.add(sysfs_sensors{gpu.kernel()});
  sources.add(reduce(tracefs_stream{gpu.kernel()}, gpu_jobs{}));
  recording run{{.output = path, .clock = gpu.clock(), .sample_period = 50ms}, std::move(sources)};
  GPUTAP_THREAD_NAME("render");
  gl_timer timer{mock::gl_context::load};
  std::minstd_rand noise;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same game each time.
  const auto about = [&](std::chrono::microseconds usual) { return usual + noise() % 300 * 1us; };
  const auto draw = [&](const char* pass, std::chrono::microseconds work) {
    GPUTAP_SCOPE_DYNAMIC(pass);
    const detail::gl_scope timed{timer, pass};
    context.submit({.work = about(work)});
    machine.advance(about(200us));
  };

  for (int frame = 1; frame <= 400; ++frame) {
    GPUTAP_FRAME();
    const std::uint64_t begin_ns = gpu.now_ns();
    if (frame == 280 || frame == 292) gpu.pin_frequency(frame == 280 ? 400 : 1200);
    {
      GPUTAP_SCOPE("update");
      {
        GPUTAP_SCOPE_DYNAMIC(names.scope);
        machine.advance(about(frame == 60 ? 38ms : frame == 330 ? 20ms : 2ms));
      }
      GPUTAP_SCOPE("stream textures");
      machine.advance(about(800us));
      if (frame == 110) machine.sleep(26ms);
      if (frame == 150) machine.preempt(18ms);
    }
    if (frame == 240) other.submit({.fixed = 48ms});
    draw(names.pass.c_str(), frame == 190 ? 33ms : 3ms);
    draw("lighting", 5ms);
    GPUTAP_SCOPE("present");
    context.finish();
    other.submit({.fixed = 1ms});
    const std::chrono::nanoseconds spent{gpu.now_ns() - begin_ns};
    machine.sleep(std::max(0ns, 16'666'667ns - spent));
  }
  REQUIRE(run.stop());
}

}  // namespace gputap::test
