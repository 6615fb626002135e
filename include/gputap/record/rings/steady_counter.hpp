// The CPU's counter, kept in step with CLOCK_MONOTONIC across a suspend.
#pragma once

#include <gputap/capture/records.hpp>
#include <gputap/core/clock.hpp>
#include <gputap/record/scopes/cpu.hpp>

#include <atomic>
#include <optional>
#include <utility>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

struct machine_clocks {
  static std::uint64_t ticks() noexcept { return read_ticks(); }
  static std::uint64_t awake_ns() noexcept { return monotonic_ns(); }
  static std::uint64_t since_boot_ns() noexcept { return clock_ns(CLOCK_BOOTTIME); }
};

// A suspend that scopes did not notice, so that their ticks include it.
struct short_suspend {
  clock_anchor before{};  // The nearest anchors.
  clock_anchor after{};
  std::uint64_t slept_ticks = 0;

  // If it lasted longer than the machine was awake between the anchors, an event's ticks tell on
  // which side of it that lies. Otherwise this is empty.
  std::optional<counter_jump> jump() const noexcept {
    const std::uint64_t half = (after.ticks - before.ticks) / 2;
    if (slept_ticks <= half) return std::nullopt;
    return counter_jump{before.ticks + half, slept_ticks};
  }
};

// While a machine sleeps, CLOCK_MONOTONIC stands still, and the counter runs on or starts afresh.
// So from the first suspend on, ticks are worked out from that clock, at the rate that they had.
// Thread-safe, with no lock, but `anchor` and `take_suspend` are for one thread at a time.
template <class Clocks>
class steady_counter {
 public:
  steady_counter() noexcept : first_{raw_anchor()}, checked_epoch_{epoch_of(first_.ticks)} {
    const std::uint64_t awake_ns = Clocks::awake_ns();
    most_asleep_ns_ = static_cast<std::int64_t>(Clocks::since_boot_ns() - awake_ns);
  }

  // Whether the CPU's own counter still gives the ticks.
  bool is_raw() const noexcept { return offset_.load(std::memory_order_relaxed) == never_slept; }

  double ns_per_tick() const noexcept { return 1 / ticks_per_ns_.load(std::memory_order_relaxed); }

  // Scopes come here whenever the counter's high half has changed, as all but a short suspend
  // makes it do. Short means under 1.4 s at 3 GHz, or under 3 minutes on a 24 MHz arm64 counter.
  std::uint64_t ticks() const noexcept {
    if (is_raw()) {
      const std::uint64_t raw = Clocks::ticks();
      if (epoch_of(raw) == checked_epoch_.load(std::memory_order_relaxed)) return raw;
      if (is_still_raw(raw)) return raw;
    }
    return ticks_at(Clocks::awake_ns());
  }

  // Call it often: it measures the rate, and notices a short suspend.
  clock_anchor anchor() const noexcept {
    if (is_raw()) {
      if (const clock_anchor now = raw_anchor(); is_still_raw(now.ticks)) {
        if (now.ticks > first_.ticks && now.ns > first_.ns) {
          ticks_per_ns_.store(static_cast<double>(now.ticks - first_.ticks) /
                                  static_cast<double>(now.ns - first_.ns),
                              std::memory_order_relaxed);
        }
        return last_raw_ = now;
      }
    }
    const std::uint64_t ns = Clocks::awake_ns();
    const clock_anchor now{ticks_at(ns), ns};
    if (!std::exchange(has_left_raw_, true) && offset_ != 0) suspend_ = {last_raw_, now, offset_};
    return now;
  }

  // Gives it once, after the anchor that has noticed it.
  std::optional<short_suspend> take_suspend() const noexcept { return std::exchange(suspend_, {}); }

 private:
  static constexpr std::uint64_t never_slept = UINT64_MAX;

  static std::uint64_t epoch_of(std::uint64_t ticks) noexcept { return ticks >> 32; }

  // The tightest of a few tries, since any one may be interrupted.
  static clock_anchor raw_anchor() noexcept {
    clock_anchor best;
    std::uint64_t best_width = UINT64_MAX;
    for (int attempt = 0; attempt < 4; ++attempt) {
      const std::uint64_t before = Clocks::ticks();
      const std::uint64_t ns = Clocks::awake_ns();
      const std::uint64_t width = Clocks::ticks() - before;
      if (width > best_width) continue;
      best_width = width;
      best = {before + width / 2, ns};
    }
    return best;
  }

  // The two clocks are read in the other order than at first, so no delay looks like a suspend.
  bool is_still_raw(std::uint64_t raw) const noexcept {
    const std::uint64_t since_boot_ns = Clocks::since_boot_ns();
    const std::uint64_t awake_ns = Clocks::awake_ns();
    if (static_cast<std::int64_t>(since_boot_ns - awake_ns) <= most_asleep_ns_) {
      checked_epoch_.store(epoch_of(raw), std::memory_order_relaxed);
      return true;
    }
    // If it resumed in the same epoch, which may have ended since, scopes may have used the
    // counter, and time must not go back.
    const std::uint64_t now = Clocks::ticks();
    const bool was_used = epoch_of(now) - checked_epoch_.load(std::memory_order_relaxed) <= 1;
    std::uint64_t unset = never_slept;
    offset_.compare_exchange_strong(unset, was_used ? now - std::min(now, on_line(awake_ns)) : 0);
    return false;
  }

  std::uint64_t on_line(std::uint64_t ns) const noexcept {
    return first_.ticks + static_cast<std::uint64_t>(static_cast<double>(ns - first_.ns) *
                                                     ticks_per_ns_.load(std::memory_order_relaxed));
  }
  std::uint64_t ticks_at(std::uint64_t ns) const noexcept { return on_line(ns) + offset_; }

  clock_anchor first_;
  std::int64_t most_asleep_ns_ = 0;  // How long the machine had slept before this was made.
  mutable std::atomic<std::uint64_t> checked_epoch_;
  mutable std::atomic<double> ticks_per_ns_{1};
  mutable std::atomic<std::uint64_t> offset_{never_slept};
  mutable clock_anchor last_raw_ = first_;
  mutable bool has_left_raw_ = false;
  mutable std::optional<short_suspend> suspend_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
