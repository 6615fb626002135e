// What profiling adds to a frame. The GPU is simulated, in virtual time; the CPU time is real.
#include <thread>

#include "frame_workload.hpp"
#include "harness.hpp"

namespace gputap::bench {
namespace {

using frame_function = void (*)(const mock::gpu&);

// The whole process's CPU time for each frame, the sampler's included.
double ns_per_frame(frame_function frame, bool record, int frames,
                    std::chrono::nanoseconds period) {
  const mock::gpu gpu;
  std::optional<recording> run;
  if (record) run.emplace(profiler_options{.output = "frames.gputap"});
  const double ns = cpu_ns(CLOCK_PROCESS_CPUTIME_ID, [&] {
    auto due = std::chrono::steady_clock::now();
    for (int i = 0; i < frames; ++i) {
      frame(gpu);
      std::this_thread::sleep_until(due += period);
    }
    if (run) run->stop();
  });
  if (run) run->require_scopes(static_cast<std::uint64_t>(frames) * scopes_per_frame);
  return ns / frames;
}

outcome flat_out(frame_function frame, bool record) {
  const double ns = ns_per_frame(frame, record, 200, {});
  return {ns, ns / 1e3};
}

// The figure is the percentage of one core that profiling adds.
outcome at_60_hz() {
  constexpr std::chrono::nanoseconds period{16'666'667};
  const double added = ns_per_frame(instrumented_frame, true, 120, period) -
                       ns_per_frame(compiled_out_frame, false, 120, period);
  return {added, 100 * added / period.count()};
}

[[maybe_unused]] const bool frame_benchmarks[] = {
    add("frame/compiled_out", [] { return flat_out(compiled_out_frame, false); }),
    add("frame/idle", [] { return flat_out(instrumented_frame, false); }),
    add("frame/on", [] { return flat_out(instrumented_frame, true); }),
    add("frame/at_60_hz", at_60_hz, 3),
};

}  // namespace
}  // namespace gputap::bench
