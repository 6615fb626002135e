// A flight recorder watches a game for a minute, and writes nothing until one frame is slow. The
// GPU is simulated and time is virtual, so it takes a moment.
//
//   example-slow-frame slow.gputap
//   gputap report slow-1.gputap
#include <gputap/graphics/gl.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/profiler.hpp>
#include <gputap/sources/drm_fdinfo.hpp>

#include <iostream>

using namespace std::chrono_literals;
namespace mock = gputap::mock;

namespace {

constexpr int frames = 3600;
constexpr std::uint64_t refresh_ns = 16'666'667;

void draw(const mock::gl_context& context, gputap::gl_timer& timer) {
  {
    GPUTAP_GL_SCOPE(timer, "shadows");
    context.submit({.fixed = 2ms});
  }
  GPUTAP_GL_SCOPE(timer, "lighting");
  context.submit({.fixed = 5ms});
}

// As a swap does with vsync. A report knows this wait by the scope's name.
void present(const mock::gpu& gpu, const mock::gl_context& context) {
  GPUTAP_SCOPE("present");
  context.finish();
  gpu.machine().sleep(std::chrono::nanoseconds{refresh_ns - gpu.now_ns() % refresh_ns});
}

void play(const mock::gpu& gpu) {
  const mock::client neighbor = gpu.add_client({.name = "thumbnailer"});
  const mock::gl_context context{gpu};
  context.make_current();
  gputap::gl_timer timer{mock::gl_context::load};  // On real hardware: eglGetProcAddress.
  for (int frame = 1; frame <= frames; ++frame) {
    GPUTAP_FRAME();
    if (frame == 2500) neighbor.submit({.fixed = 45ms});  // The game is not to blame.
    {
      GPUTAP_SCOPE("update");
      gpu.advance(4ms + frame % 7 * 100us);  // Stands for work on the CPU.
    }
    draw(context, timer);
    present(gpu, context);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};

  // On real hardware, leave out the clock and the source, and set `other_clients`.
  auto profiler = gputap::profiler::start(
      {.output = argc > 1 ? argv[1] : "slow.gputap",
       .clock = gpu.clock(),
       .flight = {{.budget = 20ms}}},
      gputap::drm_fdinfo{gpu.kernel(), {.scope = gputap::client_scope::everyone}});
  if (!profiler) {
    std::cerr << profiler.error().message() << '\n';
    return EXIT_FAILURE;
  }
  play(gpu);
  for (const gputap::error& problem : profiler->problems()) std::cerr << problem.message() << '\n';
  for (const std::string& path : profiler->saved()) {
    std::cout << "Of " << frames << " frames, saved those around a slow one in " << path << '\n';
  }
  return profiler->saved().empty() ? EXIT_FAILURE : EXIT_SUCCESS;
}
