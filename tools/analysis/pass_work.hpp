// A pass's pipeline statistics, and what they say of a pass that took longer: more work, or slower.
#pragma once

#include <gputap/analysis/thresholds.hpp>
#include <gputap/capture/contents.hpp>
#include <gputap/core/pipeline_statistics.hpp>

#include <cmath>

namespace gputap::inline v2::detail {

// In the order of `pipeline_statistics()`.
using work_counts = std::array<std::optional<double>, statistic::count>;

// The position of a counter among the statistics, if it is one.
inline std::optional<std::size_t> statistic_named(std::string_view name) {
  const auto* const found = std::ranges::find(statistic_names, name);
  if (found == statistic_names.end()) return std::nullopt;
  return static_cast<std::size_t>(found - statistic_names.begin());
}

// Picks the statistics out of whatever was counted on a span.
class work_reader {
 public:
  explicit work_reader(const capture_info& info) {
    for (const std::vector<counter_info>& set : info.counter_sets) {
      auto& positions = positions_.emplace_back(set.size());
      for (std::size_t i = 0; i < set.size(); ++i) {
        const std::optional<std::size_t> at = statistic_named(set[i].name);
        if (at && is_shown(set, i)) positions[i] = at;
      }
    }
  }

  work_counts counts_of(const captured_gpu_span& span) const {
    work_counts counts;
    for (const auto& [set, counter, read] : span.values) {
      const std::optional<std::size_t> at = positions_[set][counter];
      const double count = read.value.value_or(-1);
      if (at && read.quality != quality::saturated && count >= 0 && count <= most)
        counts[*at] = count;
    }
    return counts;
  }

 private:
  static constexpr double most = 0x1p64;

  std::vector<std::vector<std::optional<std::size_t>>> positions_;  // By set and counter.
};

enum class work_trend : std::uint8_t {
  unknown,
  more,         // Enough more to account for the time.
  partly_more,  // Too little more for that.
  same,
  less,
};

// For JSON, where it never changes. Empty if it is unknown.
constexpr std::string_view key_of(work_trend trend) {
  constexpr std::array<std::string_view, 5> keys{"", "more", "partly_more", "same", "less"};
  return keys[static_cast<std::size_t>(trend)];
}

struct work_change {
  work_counts now{};
  work_counts usual{};
  work_trend trend = work_trend::unknown;
  std::size_t most_grown = 0;  // The statistic that shows more work.

  bool knows(std::size_t at) const noexcept { return now[at] && usual[at]; }
  double more(std::size_t at) const noexcept { return now[at].value_or(0) - usual[at].value_or(0); }
  // Infinite for a count that is usually 0.
  double ratio(std::size_t at) const noexcept {
    const double before = usual[at].value_or(0);
    return before > 0 ? now[at].value_or(0) / before : HUGE_VAL;
  }
};

// Of a pass that took `time_ratio` times as long as usual.
inline work_change compare_work(const work_counts& now, const work_counts& usual,
                                double time_ratio) {
  work_change out{now, usual};
  double total = 0;
  for (std::size_t at = 0; at < statistic::count; ++at)
    total += out.knows(at) ? std::max(now[at].value_or(0), usual[at].value_or(0)) : 0;
  if (total == 0) return out;

  std::optional<std::size_t> grown;
  bool has_fallen = false;
  for (std::size_t at = 0; at < statistic::count; ++at) {
    if (!out.knows(at) || std::abs(out.more(at)) < threshold::trifling_count * total) continue;
    has_fallen |= out.ratio(at) < 1 - threshold::same_work;
    if (out.ratio(at) <= 1 + threshold::same_work) continue;
    // Of counts that grew alike, the larger tells more.
    const double lead = out.more(at) > out.more(grown.value_or(at)) ? 1 - threshold::same_work
                                                                    : 1 + threshold::same_work;
    if (!grown || out.ratio(at) >= lead * out.ratio(*grown)) grown = at;
  }
  if (grown) {
    out.most_grown = *grown;
    const bool is_enough = out.ratio(*grown) - 1 >= threshold::explains * (time_ratio - 1);
    out.trend = is_enough ? work_trend::more : work_trend::partly_more;
  } else if (out.knows(statistic::fragments) || (out.knows(statistic::compute_invocations) &&
                                                 usual[statistic::compute_invocations] > 0.0)) {
    // The same vertices alone would not show that the work was the same.
    out.trend = has_fallen ? work_trend::less : work_trend::same;
  }
  return out;
}

}  // namespace gputap::inline v2::detail
