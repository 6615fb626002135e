// The two registers that a scope reads. Also C++17.
#pragma once

#include <stdint.h>

namespace gputap {
inline namespace v2 {
namespace detail {

struct tick_halves {
  uint32_t low;
  uint32_t high;
};

// The thread pointer is read anew each time, since a fiber may have moved to another thread.
#if defined(__x86_64__) && defined(__LP64__)

// The counter is used only while it is the kernel's clock source, which vouches for it.
inline constexpr const char* tick_clocksource = "tsc";

[[gnu::always_inline]] inline uint64_t read_ticks() noexcept { return __builtin_ia32_rdtsc(); }

[[gnu::always_inline]] inline tick_halves read_tick_halves() noexcept {
  tick_halves ticks{};
  __asm__ volatile("rdtsc" : "=a"(ticks.low), "=d"(ticks.high));
  return ticks;
}

[[gnu::always_inline]] inline uint64_t with_thread(uint64_t state) noexcept {
  __asm__ volatile("xor{q %%fs:0, %0| %0, qword ptr fs:[0]}" : "+r"(state) : : "cc");
  return state;
}

#elif defined(__aarch64__)

inline constexpr const char* tick_clocksource = "arch_sys_counter";

[[gnu::always_inline]] inline uint64_t read_ticks() noexcept {
  uint64_t ticks = 0;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

[[gnu::always_inline]] inline tick_halves read_tick_halves() noexcept {
  const uint64_t ticks = read_ticks();
  return {static_cast<uint32_t>(ticks), static_cast<uint32_t>(ticks >> 32)};
}

[[gnu::always_inline]] inline uint64_t with_thread(uint64_t state) noexcept {
  uint64_t thread = 0;
  __asm__ volatile("mrs %0, tpidr_el0" : "=r"(thread));
  return state ^ thread;
}

#else

// Scopes go through the recorder, which calls clock_gettime; the counter is never read.
inline constexpr const char* tick_clocksource = nullptr;
inline uint64_t read_ticks() noexcept { return 0; }
inline tick_halves read_tick_halves() noexcept { return {}; }

extern "C" uintptr_t gputap_thread_self() noexcept __asm__("pthread_self");
inline uint64_t with_thread(uint64_t state) noexcept { return state ^ gputap_thread_self(); }

#endif

}  // namespace detail
}  // namespace v2
}  // namespace gputap
