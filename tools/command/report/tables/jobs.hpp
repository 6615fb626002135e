// The tables of the kernel's GPU jobs, by engine.
#pragma once

#include "cells.hpp"

namespace gputap::command {

inline void jobs_table(const table_context& report) {
  const std::vector<detail::engine_summary>& engines = report.summary.engines;
  const std::uint64_t gaps = report.summary.job_gaps;
  if (engines.empty() && gaps == 0) return;
  report_table out{"GPU jobs",
                   {text_column("engine"),
                    {"count"},
                    {"own"},
                    {"estimated"},
                    {"busy"},
                    {"mean"},
                    {"p99"},
                    {"max"}}};
  out.set_rows(engines, report.limits.rows, [&](const detail::engine_summary& one) {
    const auto total = [&](table_cell cell) { return lower_bound_if(gaps != 0, std::move(cell)); };
    const spread_cells times{one.spans, one.estimated != 0};
    return table_row{{text_cell(detail::engine_label(one.device, one.engine)),
                      total(count_cell(one.count)), total(count_cell(one.own)),
                      count_cell(one.estimated),
                      total(estimate_if(one.estimated != 0, time_cell(one.busy_ns))), times.mean(),
                      times.p99(), times.max()}};
  });
  if (gaps != 0) {
    out.notes.push_back(
        fmt::format("Job events were lost {}, so counts and busy times are lower bounds. Raise "
                    "`buffer_bytes`, or lower `sample_period`.",
                    format_count(gaps, "time")));
  }
  if (!engines.empty()) {
    out.notes.emplace_back(
        "These are the jobs of all processes. `own` counts those from the app's main or recorded "
        "threads.");
  }
  if (std::ranges::any_of(engines, &detail::engine_summary::estimated)) {
    out.notes.emplace_back(
        "~ includes jobs whose start or end the kernel's events give only roughly.");
  }
  report.draw(out);
}

inline void queue_waits_table(const table_context& report) {
  if (report.summary.engines.empty()) return;
  report_table out{"Queue wait", {text_column("engine"), {"unknown"}, {"mean"}, {"p99"}, {"max"}}};
  out.set_rows(report.summary.engines, report.limits.rows, [](const detail::engine_summary& one) {
    const spread_cells times{one.waits, one.estimated != 0};
    return table_row{{text_cell(detail::engine_label(one.device, one.engine)),
                      count_cell(one.unknown_wait), times.mean(), times.p99(), times.max()}};
  });
  report.draw(out);
}

}  // namespace gputap::command
