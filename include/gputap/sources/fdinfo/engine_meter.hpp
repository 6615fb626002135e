// Turns one engine's counters, which dip, wrap and come in three kinds, into busy time.
#pragma once

#include <gputap/sources/fdinfo/parse.hpp>

namespace gputap::inline v2::detail {

struct busy_step {
  std::optional<double> ns{};  // Summed over the engines of the kind. Empty when unknown.
  bool estimated = false;
};

class engine_meter {
 public:
  // The first step counts from 0.
  busy_step step(const engine_fields& now, std::uint64_t elapsed_ns) noexcept {
    const std::optional<std::uint64_t> total_before =
        std::exchange(total_cycles_, now.total_cycles);
    const std::uint64_t count = count_of(now);
    const bool dips = count < high_;
    const bool doubtful =
        dips || low_for_ns_ != 0;  // The step after a dip is too small by the dip.
    low_for_ns_ = dips ? low_for_ns_ + std::max<std::uint64_t>(elapsed_ns, 1) : 0;
    // A dip is small and passes, and the high value is held meanwhile. Anything else is a wrap.
    if (dips && (count < high_ / 2 || (low_for_ns_ > longest_dip_ns && low_for_ns_ > elapsed_ns))) {
      high_ = count;
      low_for_ns_ = 0;
      return {};
    }
    const double more = dips ? 0 : static_cast<double>(count - std::exchange(high_, count));
    if (now.busy_ns) return {more, doubtful};
    // The total cycles are a clock, so a client's share of them is a share of time.
    if (now.total_cycles) {
      if (!total_before || *now.total_cycles <= *total_before) {
        return more == 0 && (!total_before || elapsed_ns == 0) ? busy_step{0} : busy_step{};
      }
      const auto ticks = static_cast<double>(*now.total_cycles - *total_before);
      return {more / ticks * static_cast<double>(elapsed_ns), doubtful};
    }
    if (now.max_hz.value_or(0) == 0) return {};
    return {more * 1e9 / static_cast<double>(now.max_hz.value_or(1)), true};
  }

 private:
  static constexpr std::uint64_t longest_dip_ns = 2'000'000'000;

  static std::uint64_t count_of(const engine_fields& now) noexcept {
    return now.busy_ns.value_or(now.cycles.value_or(0));
  }

  std::uint64_t high_ = 0;
  std::uint64_t low_for_ns_ = 0;
  std::optional<std::uint64_t> total_cycles_;
};

}  // namespace gputap::inline v2::detail
