#include "frame_workload.hpp"

#include <gputap/scope.hpp>

#include <benchmark/benchmark.h>

namespace gputap::bench {

#ifdef GPUTAP_DISABLE
void compiled_out_frame(const mock::gpu& gpu) {
#else
void instrumented_frame(const mock::gpu& gpu) {
#endif
  using namespace std::chrono_literals;
  GPUTAP_FRAME();
  std::uint64_t state = 1;
  for (int draw = 1; draw < scopes_per_frame; ++draw) {
    GPUTAP_SCOPE("draw");
    for (int step = 0; step < 100; ++step) state = state * 6364136223846793005 + 1;
    benchmark::DoNotOptimize(state);
  }
  GPUTAP_SCOPE("submit");
  gpu.submit({.work = 2ms});
  gpu.submit({.work = 6ms}).wait();
}

}  // namespace gputap::bench
