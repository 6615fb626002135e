// Counters' values as the annotations of a slice.
#pragma once

#include <gputap/export/counter_tracks.hpp>

namespace gputap::inline v2::detail {

// One counter of a measurement, as annotations whose keys differ from all those in `notes`.
inline void annotate_counter(std::vector<annotation>& notes, std::span<const counter_info> set,
                             const captured_value& measured, bool is_upper_bound = false) {
  const std::string& unit = set[measured.counter].unit;
  const std::string label = counter_label(set, measured.counter);
  const std::string wanted = unit.empty() ? label : concat(label, " ", trace_text(unit));
  // Perfetto reads dots and brackets in a key as structure, and keeps one of two equal keys.
  const auto add = [&](std::string_view suffix, auto value) {
    std::string base = concat(wanted, suffix);
    std::replace_if(
        base.begin(), base.end(), [](char c) { return c == '.' || c == '[' || c == ']'; }, '_');
    std::string key = base;
    const auto same = [&](const annotation& other) { return other.key == key; };
    const std::string numbered = base + " #";
    auto copy = 2 + std::ranges::count_if(notes, [&](const annotation& other) {
                  return other.key.starts_with(numbered);
                });
    while (std::any_of(notes.begin(), notes.end(), same)) key = numbered + std::to_string(copy++);
    notes.push_back({std::move(key), std::move(value)});
  };
  const counter_value reading = finite_or_unknown(measured.value);
  if (!reading.value) {
    add("", std::string{"unknown"});
  } else {
    add(reading.quality == quality::saturated   ? " (at least)"
        : is_upper_bound                        ? " (at most)"
        : reading.quality == quality::estimated ? " (estimated)"
                                                : "",
        *reading.value);
  }
  if (reading.begin) add(" (at begin)", *reading.begin);
  if (reading.peak) add(" (peak)", *reading.peak);
}

}  // namespace gputap::inline v2::detail
