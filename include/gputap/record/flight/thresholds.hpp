// Watches the counters that a flight recorder has bounds for.
#pragma once

#include <gputap/capture/captured_trigger.hpp>
#include <gputap/core/measurement.hpp>
#include <gputap/record/options.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

class threshold_watch {
 public:
  explicit threshold_watch(std::vector<counter_threshold> thresholds)
      : thresholds_{std::move(thresholds)}, is_beyond_(thresholds_.size()) {}

  // One for each threshold whose counter is not among these.
  std::vector<error> problems_with(const std::vector<counter_info>& counters) const {
    std::vector<error> problems;
    for (const counter_threshold& threshold : thresholds_) {
      if (std::ranges::count(counters, threshold.counter, &counter_info::name) != 0) continue;
      problems.push_back(
          no_such_counter("watch " + threshold.counter, threshold.counter, counters));
    }
    return problems;
  }

  // A counter fires as it crosses its bound, not for as long as it stays beyond. The triggers have
  // no frame.
  void see(const window& interval, std::uint64_t now_ns, std::vector<captured_trigger>& fired) {
    for (std::size_t i = 0; i < thresholds_.size(); ++i) {
      const counter_threshold& threshold = thresholds_[i];
      std::optional<captured_trigger> crossing;
      bool is_known = false;
      for (std::size_t at = 0; at < interval.counters.size(); ++at) {
        if (interval.counters[at].name != threshold.counter || !is_shown(interval.counters, at))
          continue;
        const counter_value seen = interval[at];
        if (!seen.value) continue;
        is_known = true;
        const bool is_above = threshold.above && *seen.value > *threshold.above;
        const bool is_below =
            threshold.below && *seen.value < *threshold.below && seen.quality != quality::saturated;
        if (!is_above && !is_below) continue;
        crossing = {.kind = trigger_kind::counter,
                    .time_ns = now_ns,
                    .value = *seen.value,
                    .limit = (is_above ? threshold.above : threshold.below).value_or(0),
                    .counter = threshold.counter};
      }
      if (crossing && !is_beyond_[i]) fired.push_back(*crossing);
      if (is_known) is_beyond_[i] = crossing.has_value();
    }
  }

 private:
  std::vector<counter_threshold> thresholds_;
  std::vector<bool> is_beyond_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
