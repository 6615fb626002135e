// Pairs each snapshot of a counter set with the one before it.
#pragma once

#include <gputap/capture/contents.hpp>

#include <utility>

namespace gputap::inline v2::detail {

class interval_tracker {
 public:
  explicit interval_tracker(const capture_info& info)
      : info_{info}, previous_(info.counter_sets.size()) {}

  // Takes what `capture_visitor::sampled` was given. Empty for a set's first snapshot. The window
  // is valid until the next call.
  std::optional<window> next(std::uint32_t set, std::span<const sample> samples) {
    begin_.swap(previous_[set]);
    previous_[set].assign(samples.begin(), samples.end());
    if (begin_.empty()) return std::nullopt;
    return window{info_.counter_sets[set], begin_, previous_[set]};
  }

 private:
  const capture_info& info_;
  std::vector<std::vector<sample>> previous_;
  std::vector<sample> begin_;
};

}  // namespace gputap::inline v2::detail
