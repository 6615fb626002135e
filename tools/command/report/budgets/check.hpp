// Holds a capture to its budgets, and tells what came of that.
#pragma once

#include "../../findings/findings.hpp"
#include "../../json_rows.hpp"
#include "told.hpp"

#include <analysis/budget/outcome.hpp>

namespace gputap::command::budgeting {

using detail::budgets::outcomes;

// The capture as the report has read it. A budget with a range of its own reads it again.
struct reported_capture {
  const std::string& path;
  const detail::range_request& range;
  const capture& source;
  const detail::diagnosis& diagnosis;
  std::optional<std::string> run_failure;
};

result<outcomes> check_budgets(const reported_capture& reported,
                               std::span<const detail::budgets::budget> wanted,
                               const std::function<void(double)>& progress);

told_outcomes tell(const outcomes& all);
void print_budgets(std::ostream& out, const outcomes& all, bool whole_names);
void add_outcomes(document& report, const outcomes& all);

}  // namespace gputap::command::budgeting
