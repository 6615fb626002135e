// For the benchmarks' apps. Under `gputap record`, an app's other threads and its parent are
// gputap's.
#pragma once

#include "../tests/apps/window.hpp"

#include <time.h>
#include <unistd.h>

namespace gputap::bench {

inline long long read_ns(clockid_t clock) {
  timespec now{};
  test::expect(clock_gettime(clock, &now) == 0, "a clock can be read");
  return now.tv_sec * 1'000'000'000LL + now.tv_nsec;
}

// The CPU time of those threads and that parent, so far.
inline long long others_cpu_ns() {
  clockid_t parent{};
  test::expect(clock_getcpuclockid(getppid(), &parent) == 0, "its parent has a clock");
  const long long own_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
  return read_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns + read_ns(parent);
}

}  // namespace gputap::bench
