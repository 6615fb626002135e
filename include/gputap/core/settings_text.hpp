// The values of settings, as people type them on a command line or in the environment.
#pragma once

#include <gputap/core/text.hpp>

#include <array>
#include <chrono>
#include <cmath>
#include <vector>

namespace gputap::inline v2::detail {

inline constexpr std::string_view duration_remedy =
    "Give a number and ns, us, ms, s, min or h, such as 2s";

// "2s", "1.5 ms": from 1 ns to a year.
inline std::optional<std::chrono::nanoseconds> duration_from(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 7> units{
      {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}, {"min", 6e10}, {"h", 36e11}}};
  constexpr double year_ns = 365 * 24 * 36e11;
  text = trim(text);
  const std::size_t split = std::min(text.find_first_not_of("0123456789. "), text.size());
  const double number = parse_number<double>(text.substr(0, split)).value_or(0);
  for (const auto& [name, scale] : units) {
    const double ns = number * scale;
    if (name == text.substr(split) && ns >= 1 && ns <= year_ns) {
      return std::chrono::nanoseconds{std::llround(ns)};
    }
  }
  return std::nullopt;
}

// Whether a comma after `name` is among the terms of "pmu/terms/". Other names have one slash too,
// as in "fdinfo/gfx,fdinfo/dma", but there the next slash is followed by more than modifiers.
inline bool is_inside_terms(std::string_view name, std::string_view rest) {
  const std::size_t slash = rest.find('/');
  if (std::ranges::count(name, '/') != 1 || slash == std::string_view::npos) return false;
  rest.remove_prefix(slash + 1);
  const std::string_view after = take_until(rest, ',');
  return after.find_first_not_of("ukhpGHID") == std::string_view::npos;
}

// Adds the names that `names` lacks. False if one is empty.
inline bool add_counter_names(std::string_view list, std::vector<std::string>& names) {
  for (std::size_t begin = 0, end = 0; end <= list.size(); ++end) {
    const std::string_view name = trim(list.substr(begin, end - begin));
    if (end != list.size() && (list[end] != ',' || is_inside_terms(name, list.substr(end))))
      continue;
    if (name.empty()) return false;
    if (std::ranges::count(names, name) == 0) names.emplace_back(name);
    begin = end + 1;
  }
  return true;
}

}  // namespace gputap::inline v2::detail
