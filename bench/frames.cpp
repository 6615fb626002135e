// What profiling adds to a frame. The GPU is simulated, in virtual time; the CPU time is real.
#include <gputap/scope.hpp>

#include <malloc.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "frame_workload.hpp"
#include "harness.hpp"

namespace gputap::bench {
namespace {

using frame_function = void (*)(const mock::gpu&);

constexpr std::chrono::nanoseconds period_at_60_hz{16'666'667};

void run_frames(frame_function frame, const mock::gpu& gpu, int frames,
                std::chrono::nanoseconds period) {
  auto due = std::chrono::steady_clock::now();
  for (int i = 0; i < frames; ++i) {
    frame(gpu);
    std::this_thread::sleep_until(due += period);
  }
}

// The whole process's CPU time for each frame, the sampler's included.
double ns_per_frame(frame_function frame, bool record, int frames, std::chrono::nanoseconds period,
                    bool in_flight = false) {
  const mock::gpu gpu;
  std::optional<recording> run;
  profiler_options options{.output = "frames.gputap"};
  if (in_flight) options.flight = {.budget = std::chrono::seconds{1}, .times_median = 50};
  if (record) run.emplace(options);
  const double ns = cpu_ns(CLOCK_PROCESS_CPUTIME_ID, [&] {
    run_frames(frame, gpu, frames, period);
    if (run) run->stop();
  });
  if (run && !in_flight) run->require_scopes(static_cast<std::uint64_t>(frames) * scopes_per_frame);
  return ns / frames;
}

outcome flat_out(frame_function frame, bool record) {
  const double ns = ns_per_frame(frame, record, 200, {});
  return {ns, ns / 1e3};
}

// The figure is the percentage of one core that profiling adds.
outcome share_at_60_hz(double profiled_ns) {
  const double added = profiled_ns - ns_per_frame(compiled_out_frame, false, 120, period_at_60_hz);
  return {added, 100 * added / period_at_60_hz.count()};
}

outcome at_60_hz(bool in_flight) {
  return share_at_60_hz(ns_per_frame(instrumented_frame, true, 120, period_at_60_hz, in_flight));
}

// For its first 5 s the profiler checks every frame for a hitch. This leaves those out, and the
// stop.
double steady_ns_per_frame() {
  constexpr int first_frames = 320, frames = 180;
  const mock::gpu gpu;
  recording run{{.output = "frames.gputap"}};
  run_frames(instrumented_frame, gpu, first_frames, period_at_60_hz);
  const double ns = cpu_ns(CLOCK_PROCESS_CPUTIME_ID,
                           [&] { run_frames(instrumented_frame, gpu, frames, period_at_60_hz); });
  run.stop();
  run.require_scopes(std::uint64_t{first_frames + frames} * scopes_per_frame);
  return ns / frames;
}

struct memory_use {
  double resident = 0;
  double heap = 0;
};

memory_use memory_now() {
  double pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  const struct mallinfo2 heap = ::mallinfo2();
  return {pages * static_cast<double>(::getpagesize()),
          static_cast<double>(heap.uordblks + heap.hblkhd)};
}

// A day of 60 frames/s in virtual time, with 10 scopes in each and a slow one twice an hour.
// Gives the memory after the first hour, and at the end.
std::array<memory_use, 2> simulate_day() {
  using namespace std::chrono_literals;
  constexpr int frames_an_hour = 216'000;
  const mock::machine machine;
  recording run{{.output = "day.gputap",
                 .clock = machine.clock(),
                 .flight = {{.budget = 20ms, .max_files = 48}}}};
  std::array<memory_use, 2> use;
  for (int frame = 1; frame <= 24 * frames_an_hour; ++frame) {
    GPUTAP_FRAME();
    for (int draw = 0; draw < 10; ++draw) {
      GPUTAP_SCOPE("draw");
    }
    machine.advance(frame % (frames_an_hour / 2) == 1000 ? 50ms : 16'666'667ns);
    if (frame == frames_an_hour) use[0] = memory_now();
  }
  use[1] = memory_now();
  run.stop();
  if (!std::filesystem::exists(scratch_path("day-48.gputap"))) {
    throw std::runtime_error{"the flight recorder missed a slow frame"};
  }
  return use;
}

bool add_day(const std::string& name, std::size_t when, double memory_use::* part) {
  const auto bytes = [=] {
    static const std::array<memory_use, 2> day = simulate_day();
    return outcome{day[when].*part, day[when].*part / 1024};
  };
  return add(name, bytes, 1);
}

[[maybe_unused]] const bool frame_benchmarks[] = {
    add("frame/compiled_out", [] { return flat_out(compiled_out_frame, false); }),
    add("frame/idle", [] { return flat_out(instrumented_frame, false); }),
    add("frame/on", [] { return flat_out(instrumented_frame, true); }),
    add(
        "frame/at_60_hz", [] { return at_60_hz(false); }, 11),
    add(
        "frame/steady_at_60_hz", [] { return share_at_60_hz(steady_ns_per_frame()); }, 3),
    add(
        "flight/at_60_hz", [] { return at_60_hz(true); }, 11),
    add_day("flight/resident_hour", 0, &memory_use::resident),
    add_day("flight/resident_day", 1, &memory_use::resident),
    add_day("flight/heap_hour", 0, &memory_use::heap),
    add_day("flight/heap_day", 1, &memory_use::heap),
};

}  // namespace
}  // namespace gputap::bench
