// The words in which every export format speaks of a capture's process, losses and odd values.
#pragma once

#include <gputap/capture/range.hpp>

#include <cmath>

namespace gputap::inline v2::detail {

inline std::string process_label(const capture_info& info) {
  return concat(info.process, info.simulated ? " (simulated)" : "");
}

inline std::string loss_label(const loss& lost) {
  return concat(to_string(lost.item), "s lost (", to_string(lost.cause), ")");
}

inline std::string range_label(const capture_range& range) {
  if (range.first_frame == 0) return "only a range of the capture";
  return concat("only frames ", std::to_string(range.first_frame), " to ",
                std::to_string(range.last_frame));
}

inline std::string trigger_label(const captured_trigger& why) {
  return concat("trigger: ", to_string(why.kind), why.counter.empty() ? "" : " ", why.counter);
}

inline bool has_values(const captured_trigger& why) {
  return why.kind <= trigger_kind::counter && std::isfinite(why.value) && std::isfinite(why.limit);
}

inline std::string_view non_finite_label(double value) {
  if (std::isnan(value)) return "not a number";
  return value > 0 ? "infinity" : "negative infinity";
}

// A source's scale can be anything, but no format has room for a value that is not finite.
inline counter_value finite_or_unknown(counter_value reading) {
  if (reading.value && !std::isfinite(*reading.value)) {
    reading = {.why_unknown = "the value is not finite"};
  }
  if (reading.begin && !std::isfinite(*reading.begin)) reading.begin.reset();
  if (reading.peak && !std::isfinite(*reading.peak)) reading.peak.reset();
  return reading;
}

// For each set of a capture, whether each of its counters is exported.
inline std::vector<std::vector<bool>> shown_counters(const capture_info& info) {
  std::vector<std::vector<bool>> shown;
  for (const std::vector<counter_info>& set : info.counter_sets) {
    std::vector<bool>& flags = shown.emplace_back(set.size());
    for (std::size_t i = 0; i < set.size(); ++i) flags[i] = is_shown(set, i);
  }
  return shown;
}

}  // namespace gputap::inline v2::detail
