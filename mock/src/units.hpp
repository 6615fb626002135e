// Exact arithmetic on simulated time.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>

namespace gputap::inline v2::mock::internal {

inline constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

// Negative durations count as zero.
constexpr std::uint64_t to_ns(std::chrono::nanoseconds duration) {
  return static_cast<std::uint64_t>(std::max(duration, duration.zero()).count());
}

// Stops short of `never`.
constexpr std::uint64_t later(std::uint64_t time_ns, std::chrono::nanoseconds duration) {
  return time_ns + std::min(to_ns(duration), never - 1 - time_ns);
}

// Sums rate * time / 1000: MHz over ns gives cycles, and mW over ns gives nJ. It carries the
// remainder, so the total does not depend on how time was sliced.
class integral {
 public:
  constexpr void add(std::uint64_t rate, std::uint64_t ns) {
    thousandths_ += rate * (ns % 1000);
    whole_ += rate * (ns / 1000) + thousandths_ / 1000;
    thousandths_ %= 1000;
  }
  constexpr std::uint64_t value() const { return whole_; }

 private:
  std::uint64_t whole_ = 0;
  std::uint64_t thousandths_ = 0;
};

}  // namespace gputap::inline v2::mock::internal
