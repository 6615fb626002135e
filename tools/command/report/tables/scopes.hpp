// The tables of what the app's threads recorded: scopes, plots and marks.
#pragma once

#include "cells.hpp"

namespace gputap::command {

// The scopes whose `count` is not 0.
inline std::vector<const detail::scope_summary*> scopes_with(
    const table_context& report, std::uint64_t detail::scope_summary::* count) {
  std::vector<const detail::scope_summary*> scopes;
  for (const detail::scope_summary& scope : report.summary.scopes) {
    if (scope.*count != 0) scopes.push_back(&scope);
  }
  return scopes;
}

inline void scopes_table(const table_context& report) {
  const auto scopes = scopes_with(report, &detail::scope_summary::count);
  if (scopes.empty()) return;
  const std::uint64_t frames = report.summary.frames.count;
  const bool frames_lost = detail::count_lost(report.summary.losses, lost_item::frame) != 0;
  const auto per_frame = [&](std::optional<std::uint64_t> total_ns) {
    if (!total_ns || frames == 0 || frames_lost) return unknown_cell();
    return quantity_cell(static_cast<double>(*total_ns) / static_cast<double>(frames), "ns");
  };
  report_table out{"Scopes",
                   {text_column("name"),
                    {"count"},
                    {"total"},
                    {"self"},
                    {"per frame"},
                    {"mean"},
                    {"p50"},
                    {"p99"},
                    {"max"}}};
  out.set_rows(scopes, report.limits.rows, [&](const detail::scope_summary* scope) {
    const spread_cells times{scope->times};
    return table_row{{text_cell(report.info.names[scope->name]), count_cell(scope->count),
                      time_cell(scope->total_ns), time_cell(scope->self_ns),
                      per_frame(scope->total_ns), times.mean(), times.p50(), times.p99(),
                      times.max()}};
  });
  report.draw(out);
}

inline void unfinished_scopes_table(const table_context& report) {
  const auto scopes = scopes_with(report, &detail::scope_summary::unfinished);
  if (scopes.empty()) return;
  report_table out{"Scopes that never ended", {text_column("name"), {"count"}}};
  out.set_rows(scopes, report.limits.rows, [&](const detail::scope_summary* scope) {
    return table_row{{text_cell(report.info.names[scope->name]), count_cell(scope->unfinished)}};
  });
  report.draw(out);
}

inline void plots_table(const table_context& report) {
  if (report.summary.plots.empty()) return;
  report_table out{
      "Plots",
      {text_column("name"), {"count"}, {"min"}, {"mean"}, {"max"}, {"last"}, text_column("")}};
  out.set_rows(report.summary.plots, report.limits.rows, [&](const detail::plot_summary& plot) {
    const std::string others =
        plot.not_finite == 0 ? "" : fmt::format("and {} not finite", format_count(plot.not_finite));
    return table_row{{text_cell(report.info.names[plot.name]), count_cell(plot.count),
                      quantity_cell(plot.values.min()), quantity_cell(plot.values.mean()),
                      quantity_cell(plot.values.max()), quantity_cell(plot.last),
                      text_cell(others)}};
  });
  report.draw(out);
}

inline void marks_table(const table_context& report) {
  if (report.summary.marks.empty()) return;
  report_table out{"Marks", {text_column("name"), {"count"}}};
  out.set_rows(report.summary.marks, report.limits.rows, [&](const detail::mark_summary& mark) {
    return table_row{{text_cell(report.info.names[mark.name]), count_cell(mark.count)}};
  });
  report.draw(out);
}

}  // namespace gputap::command
