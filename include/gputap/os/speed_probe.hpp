// A fixed number of CPU cycles, whose duration tells how fast the calling thread's core is clocked.
// It needs no PMU, which most virtual machines lack and most users may not open.
#pragma once

#include <gputap/version.h>

namespace gputap::inline v2::detail {

#if defined(__x86_64__) || defined(__i386__) || defined(__aarch64__)
inline constexpr bool has_speed_probe = true;

// 1,024 multiplications, which take about 1 µs. Each needs the one before, so neither the caches
// nor the core's other thread matter. It is in assembly so that every build runs the same code, and
// ends with a barrier so that the clock is not read before it has finished.
[[gnu::noinline]] inline void run_speed_probe() noexcept {
  unsigned long value = 3;
  unsigned long rounds = 256;
#ifdef __aarch64__
  asm volatile(".Lprobe%=:\n.rept 4\nmul %0, %0, %0\n.endr\nsubs %1, %1, 1\nb.ne .Lprobe%=\nisb"
               : "+r"(value), "+r"(rounds)::"cc", "memory");
#else
  asm volatile(".Lprobe%=:\n.rept 4\nimul %0, %0\n.endr\ndec %1\njnz .Lprobe%=\nlfence"
               : "+r"(value), "+r"(rounds)::"cc", "memory");
#endif
}
#else
inline constexpr bool has_speed_probe = false;
inline void run_speed_probe() noexcept {}
#endif

}  // namespace gputap::inline v2::detail
