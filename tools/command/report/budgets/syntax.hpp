// Budgets as people type them. docs/reference/command.md gives the syntax.
#pragma once

#include <analysis/budget/budget.hpp>

namespace gputap::command::budgeting {

using detail::budgets::budget;

// Adds one budget, or several with commas or semicolons between them.
result<> add_budgets(const std::string& text, std::vector<budget>& all);

// A file has such a text on each line, and may have comments. It must hold a budget.
result<> add_budgets_in_file(const std::string& path, std::vector<budget>& all);

}  // namespace gputap::command::budgeting
