// Gives the intervals that end in each snapshot of a counter set.
#pragma once

#include <gputap/capture/contents.hpp>
#include <gputap/core/sample_history.hpp>

#include <utility>

namespace gputap::inline v2::detail {

class interval_tracker {
 public:
  explicit interval_tracker(const capture_info& info) : info_{info} {}

  // Takes what `capture_visitor::sampled` was given. Empty for a set's first snapshot. The window
  // is valid until the next call. Each counter's interval reaches back to its own previous sample,
  // and one that fails `was_read` has none.
  std::optional<window> next(std::uint32_t set, std::span<const sample> samples) {
    histories_.resize(info_.counter_sets.size());
    sample_history& history = histories_[set];
    const bool is_first = history.empty();
    history.add(samples);
    if (is_first) return std::nullopt;
    end_.assign(samples.begin(), samples.end());
    return window{info_.counter_sets[set], history.before(), end_};
  }

 private:
  const capture_info& info_;
  std::vector<sample_history> histories_;
  std::vector<sample> end_;
};

}  // namespace gputap::inline v2::detail
