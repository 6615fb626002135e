// Work for the functions that the tests look for. Their names all begin with "in_".
#pragma once

#include <cstdint>
#include <ctime>

#ifdef __clang__
#define PLANTED extern "C" [[gnu::noinline]]
#else
#define PLANTED extern "C" [[gnu::noipa]]  // Or it would merge those that have the same code.
#endif

namespace gputap::test {

inline constexpr std::uint64_t hitch_ms = 120;

inline std::uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<std::uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

// For that much CPU time, nearly all of it in the caller's own code.
[[gnu::always_inline]] inline void spin(std::uint64_t ms = hitch_ms) {
  const std::uint64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1'000'000;
  while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
    for (int i = 0; i < 200'000; ++i) asm volatile("");
  }
}

// The compiler must take it that the memory is used.
[[gnu::always_inline]] inline void keep(const void* memory) {
  asm volatile("" : : "r"(memory) : "memory");
}

}  // namespace gputap::test
