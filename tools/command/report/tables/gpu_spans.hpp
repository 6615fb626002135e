// The tables of GPU time, by frame and by pass, and of what was counted in passes.
#pragma once

#include "../../pass_work.hpp"
#include "counters.hpp"

#include <ranges>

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
                           const std::optional<duration_spread>& spread) {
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
    out.notes.push_back(fmt::format("Frame {} had the longest GPU time.", *frames.slowest));
  }
  if (frames.upper_bounds != 0)
    out.notes.push_back(upper_bounds_note(frames.upper_bounds, "frame"));
  if (frames.estimated != 0) {
    out.notes.emplace_back(
        "~ includes spans whose lengths are right, but whose start times and overlaps are "
        "approximate.");
  }
  report.draw(out);
}

using pass_list = std::vector<const detail::gpu_pass_summary*>;

// The `most` longest, in the order that they had. A label is no shorter than what it holds.
inline pass_list longest_passes(pass_list passes, std::size_t most) {
  if (passes.size() <= most) return passes;
  std::ranges::sort(passes, [](const auto* a, const auto* b) {
    return std::pair{b->weight_ns, a} < std::pair{a->weight_ns, b};
  });
  passes.resize(most);
  std::ranges::sort(passes);
  return passes;
}

// Gives `out` a row for each of the longest passes: its name, then `cells_of(pass)`.
template <class Cells>
void draw_passes(const table_context& report, report_table out, const pass_list& passes,
                 Cells cells_of) {
  const pass_list shown = longest_passes(passes, report.limits.rows);
  out.set_rows(shown, shown.size(), [&](const detail::gpu_pass_summary* pass) {
    table_row row{cells_of(*pass), report.info.names[pass->queue]};
    std::string name = report.info.names[pass->name];
    if (pass->whole_frame && name != "whole frame") name += " (whole frame)";
    row.cells.insert(row.cells.begin(), text_cell(name));
    for (const std::uint32_t label : pass->labels)
      row.within.emplace_back(report.info.names[label]);
    return row;
  });
  out.rows_left_out = passes.size() - shown.size();
  report.draw(out);
}

inline void gpu_passes_table(const table_context& report) {
  const std::vector<detail::gpu_pass_summary>& passes = report.summary.gpu_passes;
  if (passes.empty()) return;
  const std::uint64_t lost = detail::count_lost(report.summary.losses, lost_item::gpu_span);
  const std::uint64_t lost_inside = detail::count_lost(report.summary.losses, lost_item::gpu_pass);
  report_table out{
      "GPU passes",
      {text_column("name"), {"count"}, {"unknown"}, {"total"}, {"mean"}, {"p50"}, {"p99"}, {"max"}},
      "queue"};
  if (lost != 0) {
    out.notes.push_back(fmt::format("These lack {}, so the totals are lower bounds. See Losses.",
                                    format_count(lost, "lost GPU span")));
  }
  if (lost_inside != 0) {
    out.notes.push_back(
        fmt::format("{} of the passes that were found had no time, or were lost. See Losses.",
                    format_count(lost_inside)));
  }
  pass_list all;
  detail::failure_counts failures;
  std::uint64_t upper_bounds = 0;
  for (const detail::gpu_pass_summary& pass : passes) {
    all.push_back(&pass);
    upper_bounds += pass.upper_bounds;
    for (const auto& [why, count] : pass.why_unknown) failures[why] += count;
  }
  if (upper_bounds != 0) out.notes.push_back(upper_bounds_note(upper_bounds, "span"));
  for (const auto& [why, count] : failures) {
    out.notes.push_back(fmt::format("{} unknown: {}. {}.", format_count(count), to_string(why),
                                    detail::remedy_for(why)));
  }
  draw_passes(report, std::move(out), all, [&](const detail::gpu_pass_summary& pass) {
    // A span that never ran took no time, so the total is exact without it.
    const bool is_partial = lost != 0 || (pass.is_found && lost_inside != 0) ||
                            std::ranges::any_of(pass.why_unknown, [](const auto& why) {
                              return why.first != gpu_span_failure::never_ran;
                            });
    const bool is_bound = pass.upper_bounds != 0;
    const spread_cells times{pass.times, /*is_estimate=*/false, is_bound};
    return std::vector{
        count_cell(pass.count),
        count_cell(pass.unknown),
        upper_bound_if(is_bound, lower_bound_if(is_partial, time_cell(pass.total_ns))),
        times.mean(),
        times.p50(),
        times.p99(),
        times.max()};
  });
}

inline bool is_statistic(const detail::measurement_summary& one) {
  return detail::statistic_named(one.counter->name).has_value();
}

// A label is listed with the passes inside it, even if it lacks counts itself.
inline void pass_statistics_table(const table_context& report) {
  pass_list counted;
  std::set<quality> qualities;
  std::size_t wanted_depth = 0;  // The labels above this depth hold a pass that is listed.
  for (const detail::gpu_pass_summary& pass : report.summary.gpu_passes | std::views::reverse) {
    bool is_listed = pass.labels.size() < wanted_depth;
    for (const detail::measurement_summary& one : pass.counters) {
      if (!is_statistic(one)) continue;
      is_listed = true;
      qualities.insert(one.quality);
    }
    if (!is_listed) continue;
    counted.push_back(&pass);
    wanted_depth = pass.labels.size();
  }
  if (counted.empty()) return;
  std::ranges::reverse(counted);
  report_table out{"Mean work of a pass", {text_column("name")}, "queue"};
  for (const std::string_view word : statistic_words) out.columns.push_back({std::string{word}});
  explain_signs(out, qualities);
  draw_passes(report, std::move(out), counted, [](const detail::gpu_pass_summary& pass) {
    std::vector<table_cell> cells(detail::statistic::count, unknown_cell());
    for (const detail::measurement_summary& one : pass.counters) {
      if (const std::optional<std::size_t> at = detail::statistic_named(one.counter->name))
        cells[*at] = counter_cell(*one.counter, one.values.mean(), one.quality);
    }
    return cells;
  });
}

// Whatever else a driver or a vendor's query counted.
inline void pass_counters_table(const table_context& report) {
  std::vector<detail::measurement_summary> rows;
  for (const detail::gpu_pass_summary& pass : report.summary.gpu_passes)
    std::ranges::remove_copy_if(pass.counters, std::back_inserter(rows), is_statistic);
  draw_measurements(report, "Measured on GPU spans", "span", rows);
}

}  // namespace gputap::command
