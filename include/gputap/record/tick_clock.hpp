// The clock that stamps a run's events.
#pragma once

#include <gputap/capture/encoding.hpp>
#include <gputap/core/clock.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/scheduler_statistics.hpp>
#include <gputap/record/cpu.hpp>

namespace gputap::inline v1::detail {

// Ticks are the CPU's counter where the kernel trusts it, and nanoseconds otherwise.
class tick_clock {
 public:
  explicit tick_clock(const virtual_clock& given)
      : virtual_now_ns_{given.now_ns},
        virtual_times_{given.times},
        is_cpu_counter_{!virtual_now_ns_ && kernel_uses_cpu_counter()} {}

  bool is_cpu_counter() const noexcept { return is_cpu_counter_; }
  std::uint64_t now_ns() const { return virtual_now_ns_ ? virtual_now_ns_() : monotonic_ns(); }
  std::uint64_t ticks() const { return is_cpu_counter_ ? read_ticks() : now_ns(); }

  // The calling thread's.
  thread_times times(scheduler_statistics& own) const {
    if (!virtual_now_ns_) return own.read();
    return virtual_times_ ? virtual_times_() : thread_times{};
  }

  // The tightest of a few tries, since any one may be interrupted.
  clock_anchor anchor() const {
    if (!is_cpu_counter_) {
      const std::uint64_t now = now_ns();
      return {now, now};
    }
    clock_anchor best;
    std::uint64_t best_width = UINT64_MAX;
    for (int attempt = 0; attempt < 4; ++attempt) {
      const std::uint64_t before = read_ticks();
      const std::uint64_t ns = monotonic_ns();
      const std::uint64_t width = read_ticks() - before;
      if (width > best_width) continue;
      best_width = width;
      best = {before + width / 2, ns};
    }
    return best;
  }

 private:
  static bool kernel_uses_cpu_counter() {
    const char* const path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    const char* const wanted = tick_clocksource;
    return wanted != nullptr && read_attribute(linux_kernel{}, path) == wanted;
  }

  std::function<std::uint64_t()> virtual_now_ns_;
  std::function<thread_times()> virtual_times_;
  bool is_cpu_counter_;
};

}  // namespace gputap::inline v1::detail
