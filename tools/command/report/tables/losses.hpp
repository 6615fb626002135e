// The tables of what went wrong while recording: losses and problems.
#pragma once

#include "cells.hpp"

namespace gputap::command {

inline void losses_table(const table_context& report) {
  if (report.summary.losses.empty()) {
    if (report.info.damage) return;
    return report.draw(
        {.title = "No frames or scopes were lost.", .role = report_table::role::remark});
  }
  // No loss is hidden behind --all. Only a corrupt capture has this many kinds.
  const std::size_t most = std::max<std::size_t>(report.limits.rows, 1000);
  report_table out{"Losses", {text_column("lost"), text_column("cause"), text_column("remedy")}};
  out.set_rows(report.summary.losses, most, [](const loss& one) {
    return table_row{
        {figure_cell(format_count(one.count, to_string(one.item)), static_cast<double>(one.count)),
         text_cell(to_string(one.cause)), text_cell(detail::remedy_for(one.cause))}};
  });
  report.draw(out);
}

inline void problems_table(const table_context& report) {
  if (report.info.problems.empty()) return;
  report_table out{"Problems"};
  out.set_rows(report.info.problems, report.limits.rows,
               [](const error& problem) { return table_row{{text_cell(problem.message())}}; });
  report.draw(out);
}

}  // namespace gputap::command
