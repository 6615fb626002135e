// A unit test that holds a frame to a budget. The GPU is simulated and time is virtual, so it gives
// the same figures on any machine, at once. It fails if the scene has over 1,500 lights.
//
//   example-frame-budget [LIGHTS]
#include <gputap/graphics/gl.hpp>
#include <gputap/live.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/profiler.hpp>

#include <iostream>

using namespace std::chrono_literals;
namespace mock = gputap::mock;

namespace {

// Stands for the code under test.
void draw_frame(const mock::gpu& gpu, const mock::gl_context& context, gputap::gl_timer& timer,
                int lights) {
  GPUTAP_FRAME();
  {
    GPUTAP_SCOPE("cull");
    gpu.advance(lights * 1us);
  }
  {
    GPUTAP_GL_SCOPE(timer, "lighting");
    context.submit({.fixed = lights * 4us});
  }
  GPUTAP_SCOPE("present");
  context.finish();
}

// It takes no optional, since an empty one is less than any budget and so would pass.
bool holds(const char* what, std::uint64_t ns, std::chrono::nanoseconds budget) {
  const bool is_within = std::cmp_less_equal(ns, budget.count());
  std::cout << (is_within ? "ok    " : "FAIL  ") << what << " takes " << ns / 1000 << " us of "
            << budget.count() / 1000 << " us (simulated)\n";
  return is_within;
}

}  // namespace

int main(int argc, char** argv) {
  const int lights = argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 1000;
  const mock::gpu gpu;
  const mock::gl_context context{gpu};
  context.make_current();

  auto profiler = gputap::profiler::start({.output = "", .clock = gpu.clock()});
  const auto live = gputap::live_monitor::start();
  if (!profiler || !live) {
    std::cerr << (profiler ? live.error() : profiler.error()).message() << '\n';
    return EXIT_FAILURE;
  }
  {
    gputap::gl_timer timer{mock::gl_context::load};  // Takes the last frames' times when it ends.
    for (int frame = 0; frame < 200; ++frame) draw_frame(gpu, context, timer, lights);
  }
  if (!profiler->stop()) return EXIT_FAILURE;  // The figures now hold every frame.

  const auto figures = live->figures();
  const gputap::live_scope* const lighting = figures->pass("lighting");
  if (!figures->frame_times || lighting == nullptr) {
    std::cerr << "Nothing was measured.\n";
    return EXIT_FAILURE;
  }
  const bool frames_hold =
      holds("the 99th percentile of frames", figures->frame_times->p99_ns, 8333us);
  const bool pass_holds = holds("the slowest lighting pass", lighting->max_ns, 6ms);
  return frames_hold && pass_holds ? EXIT_SUCCESS : EXIT_FAILURE;
}
