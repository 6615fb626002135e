// Profiles a game's frames on the simulated GPU, in real time.
//
//   example-mock-frames [OUTPUT [FRAMES]]
#include <gputap/gputap.hpp>
#include <gputap/mock/mock.hpp>

#include <chrono>
#include <cstdlib>
#include <iostream>

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  const char* const output = argc > 1 ? argv[1] : "run.gputap";
  const int frames = argc > 2 ? std::atoi(argv[2]) : 240;

  const gputap::mock::gpu gpu{{.driver = gputap::mock::driver::i915}, {.real_time = true}};

  // On real hardware this is `gputap::perf_pmu{}`. Shared, since a scope below reads it too.
  const auto counters =
      gputap::share(gputap::select(gputap::perf_pmu{gpu.kernel()},
                                   {"gpu.busy", "gpu.frequency", "gpu.power", "i915/rcs0-busy/"}));
  auto profiler = gputap::profiler::start({.output = output}, counters);
  if (!profiler) std::cerr << profiler.error().message() << '\n';

  GPUTAP_THREAD_NAME("render");
  gputap::measurement cost;
  for (int frame = 0; frame < frames; ++frame) {
    GPUTAP_FRAME();
    const int triangles = 200'000 + 1'000 * frame;
    GPUTAP_PLOT("triangles", triangles);
    {
      GPUTAP_STAGES(update, "physics");
      gpu.advance(1500us);  // Stands for work on the CPU.
      GPUTAP_STAGE(update, "cull");
      gpu.advance(500us);
    }
    if (frame % 80 == 60) {
      GPUTAP_MARK("new material");
      GPUTAP_SCOPE("compile shader");
      gpu.advance(20ms);
    }
    GPUTAP_MEASURED_SCOPE("render", counters, cost);
    gpu.submit({.name = "shadows", .work = 1500us});
    const auto done = gpu.submit({.name = "lighting", .work = triangles * 15ns});
    GPUTAP_SCOPE("wait for the GPU");
    done.wait();
  }

  if (!profiler) return EXIT_FAILURE;
  if (const auto stopped = profiler->stop(); !stopped) {
    std::cerr << stopped.error().message() << '\n';
    return EXIT_FAILURE;
  }
  std::cout << "Recorded " << frames << " frames on a simulated GPU in " << output << '\n';
}
