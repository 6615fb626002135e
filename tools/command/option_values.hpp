// The values of options. `option` names the option in errors.
#pragma once

#include "command_line.hpp"

#include <array>
#include <chrono>
#include <cmath>

namespace gputap::command {

// "2s", "1.5ms": from 1 ns to a year.
inline result<std::chrono::nanoseconds> parse_duration(std::string_view option,
                                                       std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 7> units{
      {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}, {"min", 6e10}, {"h", 36e11}}};
  constexpr double year_ns = 365 * 24 * 36e11;
  const std::size_t split = std::min(text.find_first_not_of("0123456789. "), text.size());
  const double number = detail::parse_number<double>(text.substr(0, split)).value_or(0);
  for (const auto& [name, scale] : units) {
    const double ns = number * scale;
    if (name == text.substr(split) && ns >= 1 && ns <= year_ns) {
      return std::chrono::nanoseconds{std::llround(ns)};
    }
  }
  return argument_error(detail::concat(option, " `", text, "` is no duration from 1 ns to a year"),
                        "Give a number and ns, us, ms, s, min or h, such as 2s");
}

inline result<std::uint64_t> parse_count(std::string_view option, std::string_view text) {
  const std::uint64_t count = detail::parse_number<std::uint64_t>(text).value_or(0);
  if (count != 0) return count;
  return argument_error(detail::concat(option, " `", text, "` is no count"),
                        "Give a whole number from 1 up");
}

}  // namespace gputap::command
