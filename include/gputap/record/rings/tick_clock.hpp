// The clock that stamps a session's events.
#pragma once

#include <gputap/capture/records.hpp>
#include <gputap/core/clock.hpp>
#include <gputap/os/doorbell.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/scheduler_statistics.hpp>
#include <gputap/os/signals.hpp>
#include <gputap/record/rings/steady_counter.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Ticks are the CPU's counter where the kernel trusts it, and nanoseconds otherwise.
class tick_clock {
 public:
  explicit tick_clock(const virtual_clock& given)
      : virtual_now_ns_{given.now_ns}, virtual_times_{given.times} {
    if (!virtual_now_ns_ && kernel_uses_cpu_counter()) counter_.emplace();
  }

  bool is_cpu_counter() const noexcept { return counter_ && counter_->is_raw(); }
  double ns_per_tick() const noexcept { return counter_ ? counter_->ns_per_tick() : 1; }
  std::uint64_t now_ns() const { return virtual_now_ns_ ? virtual_now_ns_() : monotonic_ns(); }
  std::uint64_t ticks() const { return counter_ ? counter_->ticks() : now_ns(); }

  bool is_real() const noexcept { return !virtual_now_ns_; }

  // The calling thread's. `opener` wakes the thread that opens its statistics.
  thread_times times(scheduler_statistics& own, doorbell& opener) const {
    const cancellation_block whole;
    if (!virtual_now_ns_) return own.read([&] { opener.ring(); });
    return virtual_times_ ? virtual_times_() : thread_times{};
  }

  clock_anchor anchor() const {
    if (counter_) return counter_->anchor();
    const std::uint64_t now = now_ns();
    return {now, now};
  }

  std::optional<short_suspend> take_suspend() const noexcept {
    return counter_ ? counter_->take_suspend() : std::nullopt;
  }

 private:
  static bool kernel_uses_cpu_counter() {
    const char* const path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    const char* const wanted = tick_clocksource;
    return wanted != nullptr && read_attribute(linux_kernel{}, path) == wanted;
  }

  std::function<std::uint64_t()> virtual_now_ns_;
  std::function<thread_times()> virtual_times_;
  std::optional<steady_counter<machine_clocks>> counter_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
