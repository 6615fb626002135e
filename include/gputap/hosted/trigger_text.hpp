// A flight recorder's triggers, as people type them on a command line or in the environment.
#pragma once

#include <gputap/core/settings_text.hpp>
#include <gputap/record/options.hpp>

namespace gputap::inline v2::detail {

inline constexpr std::string_view slow_remedy =
    "Give a duration such as 20ms or a rate such as 50fps, a multiple above 1 such as 2x, both "
    "with a comma, or `call`";

// A duration, or a rate such as "60fps" as the time of one frame.
inline std::optional<std::chrono::nanoseconds> frame_time_from(std::string_view text) {
  constexpr std::string_view unit = "fps";
  if (!text.ends_with(unit)) return duration_from(text);
  text.remove_suffix(unit.size());
  const double fps = parse_number<double>(trim(text)).value_or(0);
  if (!std::isfinite(fps) || fps < 1e-3 || fps > 1e9) return std::nullopt;
  return std::chrono::nanoseconds{std::llround(1e9 / fps)};
}

// Each of these is false for a text that is wrong.
inline bool read_slow(std::string_view text, flight_options& out) {
  if (trim(text) == "call") return true;
  if (trim(text).empty() || trim(text).ends_with(',')) return false;
  while (!text.empty()) {
    const std::string_view part = trim(take_until(text, ','));
    if (const auto budget = frame_time_from(part); budget && out.budget.count() == 0) {
      out.budget = *budget;
      continue;
    }
    if (!part.ends_with('x') || out.times_median != 0) return false;
    out.times_median = parse_number<double>(part.substr(0, part.size() - 1)).value_or(0);
    if (!std::isfinite(out.times_median) || out.times_median <= 1) return false;
  }
  return true;
}

// "gpu.memory>2e9,gpu.frequency<3e8". A comma before the bound is part of the counter's name.
inline bool read_thresholds(std::string_view text, flight_options& out) {
  if (text.ends_with(',')) return false;
  while (!text.empty()) {
    const std::size_t sign = text.find_first_of("<>");
    if (sign == std::string_view::npos) return false;
    counter_threshold threshold{std::string{trim(text.substr(0, sign))}};
    std::optional<double>& bound = text[sign] == '>' ? threshold.above : threshold.below;
    text.remove_prefix(sign + 1);
    bound = parse_number<double>(trim(take_until(text, ',')));
    if (threshold.counter.empty() || !bound || !std::isfinite(*bound)) return false;
    out.thresholds.push_back(std::move(threshold));
  }
  return true;
}

}  // namespace gputap::inline v2::detail
