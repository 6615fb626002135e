// The game's own clocks, and the two ways in which it passes time.
#pragma once

#include <cerrno>
#include <cstdint>
#include <ctime>
#include <fstream>

namespace game {

inline constexpr std::int64_t millisecond = 1'000'000;
inline constexpr std::int64_t second = 1'000 * millisecond;

inline std::int64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * second + time.tv_nsec;
}

// The calling thread's clocks. What is neither CPU time nor queued for a CPU is sleep.
struct thread_times {
  std::int64_t wall_ns = 0, cpu_ns = 0;
  std::int64_t queued_ns = 0;  // It stays 0 on a kernel that does not count it.

  static thread_times now() {
    thread_times times;
    std::int64_t ran_ns = 0;
    std::ifstream{"/proc/thread-self/schedstat"} >> ran_ns >> times.queued_ns;
    times.wall_ns = now_ns();
    times.cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    return times;
  }

  thread_times operator-(const thread_times& before) const {
    return {wall_ns - before.wall_ns, cpu_ns - before.cpu_ns, queued_ns - before.queued_ns};
  }
};

inline void sleep_until(std::int64_t end_ns) {
  const timespec end{static_cast<time_t>(end_ns / second), static_cast<long>(end_ns % second)};
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, nullptr) == EINTR) {
  }
}

// Uses that much of the thread's CPU time. It is inlined so that a sampler finds its caller.
[[gnu::always_inline]] inline void compute_for(std::int64_t length_ns) {
  const std::int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + length_ns;
  volatile std::uint32_t state = 1;
  while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
    for (int i = 0; i < 10'000; ++i) state = state * 1'664'525U + 1'013'904'223U;
  }
}

}  // namespace game
