// The values of options. `option` names the option in errors.
#pragma once

#include <gputap/core/settings_text.hpp>

#include "command_line.hpp"

namespace gputap::command {

// "2s", "1.5ms": from 1 ns to a year.
inline result<std::chrono::nanoseconds> parse_duration(std::string_view option,
                                                       std::string_view text) {
  if (const auto length = detail::duration_from(text)) return *length;
  return argument_error(
      detail::concat(option, " `", text, "` is not a duration from 1 ns to a year"),
      std::string{detail::duration_remedy});
}

inline result<std::uint64_t> parse_count(std::string_view option, std::string_view text) {
  const std::uint64_t count = detail::parse_number<std::uint64_t>(text).value_or(0);
  if (count != 0) return count;
  return argument_error(detail::concat(option, " `", text, "` is not a positive whole number"),
                        "Give one such as 10");
}

// The counters that each -e names.
inline result<std::vector<std::string>> split_events(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    if (detail::add_counter_names(list, names)) continue;
    return argument_error(detail::concat("-e `", list, "` holds an empty name"),
                          "Give names from `gputap list`, with commas between");
  }
  return names;
}

}  // namespace gputap::command
