// The tables of one-shot traces. Each trace is a section, and its tables are the subsections.
#pragma once

#include "../../findings/wording.hpp"
#include "counters.hpp"

namespace gputap::command {

inline void trace_heading(const table_context& report, const detail::one_shot_summary& one) {
  const one_shot_trace& trace = one.trace;
  report_table out{fmt::format("One-shot trace {}{}: {}, {}, {}", trace.sequence,
                               trace.frame == 0 ? "" : fmt::format(" of frame {}", trace.frame),
                               duration(detail::time_between(trace.begin_ns, trace.end_ns)),
                               format_count(one.polls, "poll"),
                               trace.cut == trace_cut::none ? "not cut" : "CUT")};
  const bool has_passes = !trace.batches.empty() && trace.batches[0].is_pass;
  if (trace.cut == trace_cut::overflow) {
    out.notes.emplace_back(has_passes
                               ? "It overflowed, with too many polls or passes."
                               : "It overflowed. Raise `buffer_bytes`, `period` or `max_batches`.");
  } else if (trace.cut == trace_cut::timeout) {
    out.notes.emplace_back(has_passes ? "It timed out before the frame's GPU work was seen to end."
                                      : "It timed out. Raise `timeout`, unless a batch hung.");
  }
  if (trace.batches.empty()) {
    out.notes.emplace_back("No batch was flagged, and the frame has no GPU work that was timed.");
  }
  if (one.counters.empty()) {
    out.notes.emplace_back("No counter was polled: there was none, or none that is quick to read.");
  }
  report.draw(out);
}

// The first few of which any batch counted some. All of a name are taken to be alike.
inline std::vector<const counter_info*> statistics_among(std::span<const traced_batch> batches) {
  constexpr std::size_t most_columns = 4;
  std::vector<const counter_info*> found;
  for (const traced_batch& batch : batches) {
    for (const batch_statistic& one : batch.statistics) {
      if (found.size() == most_columns || one.value.value.value_or(0) == 0) continue;
      if (std::ranges::count(found, one.counter->name, &counter_info::name) == 0) {
        found.push_back(one.counter.get());
      }
    }
  }
  return found;
}

inline table_cell statistic_cell(const traced_batch& batch, const counter_info& counter) {
  for (const batch_statistic& one : batch.statistics) {
    if (one.counter->name != counter.name) continue;
    return counter_cell(counter, one.value.value, one.value.quality);
  }
  return unknown_cell();
}

inline table_cell gpu_time_cell(const traced_batch& batch) {
  return upper_bound_if(
      batch.may_hold_idle,
      estimate_if(batch.estimated, time_cell(detail::time_between(batch.begin_ns, batch.end_ns))));
}

inline void explain_gpu_times(report_table& out, const one_shot_trace& trace,
                              std::span<const traced_batch> shown) {
  if (std::ranges::any_of(shown, &table_cell::is_estimate, gpu_time_cell)) {
    out.notes.emplace_back("~ is timed by its fence or by rough events, and may include waiting.");
  }
  if (std::ranges::any_of(shown, &traced_batch::may_hold_idle)) {
    out.notes.emplace_back("<= is an upper bound: the GPU may have waited for its commands.");
  }
  std::set<std::string_view> reasons;
  for (const traced_batch& batch : shown) {
    if (!batch.end_ns) reasons.insert(detail::why_untimed(trace, batch));
  }
  for (const std::string_view why : reasons) {
    out.notes.push_back(fmt::format("A GPU time of - is unknown: {}.", why));
  }
}

inline void batches_table(const table_context& report, const one_shot_trace& trace) {
  if (trace.batches.empty()) return;
  const bool has_passes = trace.batches[0].is_pass;
  const bool shows_overlap = !has_passes || trace.unflagged.has_value();
  const std::vector<const counter_info*> statistics = statistics_among(trace.batches);
  report_table out{.title = "Batches",
                   .columns = {text_column("batch"), {"GPU time"}},
                   .role = report_table::role::subsection};
  for (const counter_info* counter : statistics)
    out.columns.push_back({detail::printable(counter->name)});
  if (shows_overlap) out.columns.push_back({"overlapped"});
  out.columns.push_back(text_column(has_passes ? "queue" : "engine"));
  const auto to_row = [&](const traced_batch& batch) {
    const std::ptrdiff_t number = &batch - trace.batches.data() + 1;
    const std::string within = batch.label.empty() ? "" : batch.label + " > ";
    table_row row{
        {text_cell(fmt::format("{} {}{}", number, within, batch.name)), gpu_time_cell(batch)}};
    for (const counter_info* counter : statistics) {
      row.cells.push_back(statistic_cell(batch, *counter));
    }
    if (shows_overlap) row.cells.push_back(time_cell(batch.overlapped_ns));
    row.cells.push_back(batch.engine.empty() ? unknown_cell() : text_cell(batch.engine));
    return row;
  };
  explain_gpu_times(out, trace, out.set_rows(trace.batches, report.limits.nested_rows, to_row));
  report.draw(out);
}

// Batches count from 1, and 0 is the whole trace.
inline std::string batch_column_title(const one_shot_trace& trace, std::size_t number) {
  constexpr std::size_t widest = 13;
  if (number == 0) return "whole trace";
  const std::string named =
      fmt::format("{} {}", number, detail::printable(trace.batches[number - 1].name));
  return display_width(named) <= widest ? named : fmt::format("batch {}", number);
}

inline table_cell polled_cell(const counter_info& counter, const counter_value& value) {
  const bool is_bound = detail::is_upper_bound(counter, value);
  return upper_bound_if(
      is_bound, counter_cell(counter, value.value, is_bound ? quality::exact : value.quality));
}

// A GPU has more counters than fit across a terminal, so the counters are the rows. The batches
// are the columns, a few to each table.
inline void batch_counters_tables(const table_context& report,
                                  const detail::one_shot_summary& one) {
  constexpr std::size_t per_table = 5;
  if (one.counters.empty()) return;
  const std::size_t count = 1 + std::min(one.batches.size(), report.limits.nested_rows);
  const auto values_of = [&](std::size_t number) {
    return std::span{number == 0 ? one.whole : one.batches[number - 1]};
  };
  const bool has_one_device = std::ranges::all_of(one.counters, [&](const counter_info* counter) {
    return counter->device.empty() || counter->device == one.counters[0]->device;
  });
  std::set<quality> qualities;
  bool has_bounds = false;
  std::set<std::string_view> reasons_unknown;
  for (std::size_t first = 0; first < count; first += per_table) {
    const std::size_t end = std::min(first + per_table, count);
    report_table out{.title = "Counters by batch",
                     .columns = {text_column("counter")},
                     .role = report_table::role::subsection};
    out.row_count = std::min(one.counters.size(), report.limits.nested_rows);
    out.rows_left_out = one.counters.size() - out.row_count;
    out.row = [&](std::size_t at) {
      const counter_info& counter = *one.counters[at];
      table_row row{{text_cell(has_one_device ? counter.name : name_with_device(counter))}};
      for (std::size_t number = first; number < end; ++number) {
        row.cells.push_back(polled_cell(counter, values_of(number)[at]));
      }
      return row;
    };
    for (std::size_t number = first; number < end; ++number) {
      out.columns.push_back({batch_column_title(one.trace, number)});
      for (std::size_t at = 0; at < out.row_count; ++at) {
        const counter_value& value = values_of(number)[at];
        has_bounds |= detail::is_upper_bound(*one.counters[at], value);
        qualities.insert(value.quality);
        if (!value.value) reasons_unknown.insert(value.why_unknown);
      }
    }
    if (end == count) {
      explain_signs(out, qualities);
      if (has_bounds) {
        out.notes.emplace_back(
            "<= is an upper bound: much of it was counted as the batch began or ended, when other "
            "work also ran.");
      }
      for (const std::string_view reason : reasons_unknown) {
        out.notes.push_back(fmt::format("- is unknown: {}.", reason));
      }
    }
    report.draw(out);
  }
}

inline void unflagged_work_table(const table_context& report, const one_shot_trace& trace) {
  report_table out{.role = report_table::role::subsection};
  if (!trace.unflagged) {
    out.notes.emplace_back(
        "Whether other work overlapped is not known. Adding `gpu_jobs` to the one-shot's "
        "sources would tell, as long as none of its events are lost.");
  } else if (trace.unflagged->empty()) {
    out.notes.emplace_back("No other work ran during the trace.");
  } else {
    out.title = "Work that was not flagged";
    out.columns = {text_column("engine"), {"tid"}, {"from"}, {"for"}};
    out.set_rows(*trace.unflagged, report.limits.nested_rows, [&](const gpu_job& job) {
      const std::uint64_t begin_ns = std::max(job.start_ns, trace.begin_ns);
      const std::uint64_t end_ns = std::min(job.end_ns.value_or(trace.end_ns), trace.end_ns);
      return table_row{
          {text_cell(detail::engine_label(job.device, job.engine)),
           job.tid == 0 ? unknown_cell() : id_cell(std::optional{job.tid}),
           estimate_if(job.estimated, time_cell(begin_ns - trace.begin_ns)),
           estimate_if(job.estimated, time_cell(detail::time_between(begin_ns, end_ns)))}};
    });
    out.notes.emplace_back("Times are within the trace. Device-wide counters include this work.");
  }
  report.draw(out);
}

inline void one_shot_tables(const table_context& report) {
  const std::span<const detail::one_shot_summary> traces = report.summary.one_shots;
  const std::size_t count = std::min(traces.size(), report.limits.nested_rows);
  for (const detail::one_shot_summary& one : traces.first(count)) {
    trace_heading(report, one);
    batches_table(report, one.trace);
    batch_counters_tables(report, one);
    unflagged_work_table(report, one.trace);
  }
  if (count < traces.size()) report.draw({.rows_left_out = traces.size() - count});
}

}  // namespace gputap::command
