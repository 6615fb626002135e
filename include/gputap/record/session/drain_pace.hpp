// Chooses how long the collector sleeps between two drains of the rings.
#pragma once

#include <algorithm>
#include <cstdint>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Waking costs about 50 us, so rings are drained only as often as their filling calls for.
class drain_pace {
 public:
  static constexpr std::uint64_t shortest_ns = 1'000'000;
  static constexpr std::uint64_t longest_ns = 50'000'000;  // The most that a crash can lose.

  // `fullness` is the share of the fullest ring that filled in `elapsed_ns`. The aim is low, so
  // that the rest of the ring can absorb a stall.
  std::uint64_t next_period(std::uint64_t elapsed_ns, double fullness) noexcept {
    constexpr double aim = 0.125;
    double period = 2 * static_cast<double>(period_ns_);
    if (fullness > 0) period = std::min(period, static_cast<double>(elapsed_ns) * aim / fullness);
    return period_ns_ = std::clamp(static_cast<std::uint64_t>(period), shortest_ns, longest_ns);
  }

 private:
  std::uint64_t period_ns_ = shortest_ns;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
