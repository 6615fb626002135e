// The tables of GPU time, by frame and by pass.
#pragma once

#include "cells.hpp"

namespace gputap::command {

inline std::string upper_bounds_note(std::uint64_t count, const char* noun) {
  return fmt::format(
      "<= includes {} during which the GPU may have been idle, waiting for commands.",
      format_count(count, noun));
}

inline void gpu_frames_table(const table_context& report) {
  const detail::gpu_frames_summary& frames = report.summary.gpu_frames;
  if (frames.count == 0 && frames.unknown == 0) return;
  std::vector<table_row> rows;
  const auto add_row = [&](const char* name, std::uint64_t count, std::uint64_t upper_bounds,
                           const std::optional<detail::duration_spread>& spread) {
    const spread_cells times{spread, frames.estimated != 0, upper_bounds != 0};
    rows.push_back(times.after({text_cell(name), count_cell(count), count_cell(frames.unknown)}));
  };
  if (frames.whole_frame != 0) {
    add_row(frames.whole_frame == frames.count ? "whole frame" : "all spans", frames.count,
            frames.upper_bounds, frames.times);
  }
  if (frames.whole_frame == 0 || frames.pass_times) {
    add_row("in passes", frames.with_passes, frames.pass_upper_bounds, frames.pass_times);
  }

  report_table out{"GPU time per frame",
                   spread_cells::titles_after({text_column("spans"), {"frames"}, {"unknown"}})};
  out.set_rows(rows, rows.size(), std::identity{});
  if (frames.slowest && frames.is_slowest_exact && frames.times &&
      frames.times->min_ns != frames.times->max_ns) {
    out.notes.push_back(fmt::format("The GPU took longest over frame {}.", *frames.slowest));
  }
  if (frames.upper_bounds != 0)
    out.notes.push_back(upper_bounds_note(frames.upper_bounds, "frame"));
  if (frames.estimated != 0) {
    out.notes.emplace_back(
        "~ includes spans whose lengths hold, but whose places, and so overlaps, are rough.");
  }
  report.draw(out);
}

inline void gpu_passes_table(const table_context& report) {
  const std::vector<detail::gpu_pass_summary>& passes = report.summary.gpu_passes;
  if (passes.empty()) return;
  const std::uint64_t lost = detail::count_lost(report.summary.losses, lost_item::gpu_span);
  report_table out{
      "GPU passes",
      {text_column("name"), {"count"}, {"unknown"}, {"total"}, {"mean"}, {"p50"}, {"p99"}, {"max"}},
      "queue"};
  out.set_rows(passes, report.limits.rows, [&](const detail::gpu_pass_summary& pass) {
    // A span that never ran took no time, so the total is exact without it.
    const bool is_partial = lost != 0 || std::ranges::any_of(pass.why_unknown, [](const auto& why) {
                              return why.first != gpu_span_failure::never_ran;
                            });
    std::string name = report.info.names[pass.name];
    if (pass.whole_frame && name != "whole frame") name += " (whole frame)";
    const bool is_bound = pass.upper_bounds != 0;
    const spread_cells times{pass.times, /*is_estimate=*/false, is_bound};
    return table_row{
        {text_cell(name), count_cell(pass.count), count_cell(pass.unknown),
         upper_bound_if(is_bound, lower_bound_if(is_partial, time_cell(pass.total_ns))),
         times.mean(), times.p50(), times.p99(), times.max()},
        report.info.names[pass.queue]};
  });
  if (lost != 0) {
    out.notes.push_back(fmt::format("These lack {}, so the totals are lower bounds. See Losses.",
                                    format_count(lost, "lost GPU span")));
  }
  detail::failure_counts failures;
  std::uint64_t upper_bounds = 0;
  for (const detail::gpu_pass_summary& pass : passes) {
    upper_bounds += pass.upper_bounds;
    for (const auto& [why, count] : pass.why_unknown) failures[why] += count;
  }
  if (upper_bounds != 0) out.notes.push_back(upper_bounds_note(upper_bounds, "span"));
  for (const auto& [why, count] : failures) {
    out.notes.push_back(fmt::format("{} unknown: {}. {}.", format_count(count), to_string(why),
                                    detail::remedy_for(why)));
  }
  report.draw(out);
}

}  // namespace gputap::command
