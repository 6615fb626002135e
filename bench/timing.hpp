// CPU time per call, and the floor that it is compared with. Shared with the peers' programs.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/record/scopes/cpu.hpp>

#include <cstdint>

namespace gputap::bench {

// Whatever is measured is called through a pointer, so nothing is hoisted out of the loop.
using subject = void (*)();

[[gnu::noinline]] inline void repeat(subject call, std::uint64_t count) {
  for (; count != 0; --count) {
    asm volatile("" : "+r"(call));
    call();
  }
}

template <class Work>
double cpu_ns(clockid_t clock, Work work) {
  const std::uint64_t before = detail::clock_ns(clock);
  work();
  return static_cast<double>(detail::clock_ns(clock) - before);
}

inline double thread_ns_per_call(subject call, std::uint64_t count) {
  return cpu_ns(CLOCK_THREAD_CPUTIME_ID, [&] { repeat(call, count); }) / static_cast<double>(count);
}

// The floor: no scope can cost less than its two timestamps.
inline void two_timestamps() {
  asm volatile("" : : "r"(detail::read_ticks()));
  asm volatile("" : : "r"(detail::read_ticks()));
}

inline double floor_ns() { return thread_ns_per_call(two_timestamps, 200'000); }

struct cost {
  double ns = 0;
  double floors = 0;
};

// A machine's speed drifts, so the floor is taken on both sides of the measurement.
template <class Measure>
cost against_floor(Measure measure_ns) {
  const double before = floor_ns();
  const double ns = measure_ns();
  return {ns, ns / ((before + floor_ns()) / 2)};
}

}  // namespace gputap::bench
