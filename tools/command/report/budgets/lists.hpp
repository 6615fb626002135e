// Splits the text of --budget, or a file of budgets, into its budgets.
#pragma once

#include "syntax.hpp"

namespace gputap::command::budgeting {

// Adds one budget, or several with commas or semicolons between them.
result<> add_budgets(const std::string& text, std::vector<budget>& all);

// A file has such a text on each line, and may have comments. It must hold a budget.
result<> add_budgets_in_file(const std::string& path, std::vector<budget>& all);

}  // namespace gputap::command::budgeting
