// One budget as people type it. docs/reference/command.md gives the syntax.
#pragma once

#include <analysis/budget/budget.hpp>

namespace gputap::command::budgeting {

using detail::budgets::budget;

inline constexpr std::string_view budget_examples =
    "Write one such as 'p99 < 16.7ms' or 'no compile after 5s', in quotes if a shell reads it";

inline bool is_digit_at(std::string_view text, std::size_t at) {
  return at < text.size() && text[at] >= '0' && text[at] <= '9';
}

// An error puts `place`, such as " on line 3 of budgets.txt", after the budget's text.
result<budget> parse_budget(std::string_view text, std::string_view place);

}  // namespace gputap::command::budgeting
