// The tables of one-shot traces. Each trace is a section, and its tables are the subsections.
#pragma once

#include "../wording.hpp"
#include "counters.hpp"

namespace gputap::command {

inline void trace_heading(const table_context& report, const detail::one_shot_summary& one) {
  const one_shot_trace& trace = one.trace;
  report_table out{fmt::format("One-shot trace {}{}: {}, {}, {}", trace.sequence,
                               trace.frame == 0 ? "" : fmt::format(" of frame {}", trace.frame),
                               duration(detail::time_between(trace.begin_ns, trace.end_ns)),
                               format_count(one.polls, "poll"),
                               trace.cut == trace_cut::none ? "not cut" : "CUT")};
  if (trace.cut == trace_cut::overflow) {
    out.notes.emplace_back("It overflowed. Raise `buffer_bytes`, `period` or `max_batches`.");
  } else if (trace.cut == trace_cut::timeout) {
    out.notes.emplace_back("It timed out. Raise `timeout`, unless a batch hung.");
  }
  if (trace.batches.empty()) out.notes.emplace_back("No batch was flagged.");
  report.draw(out);
}

inline void batches_table(const table_context& report, const one_shot_trace& trace) {
  if (trace.batches.empty()) return;
  report_table out{
      .title = "Batches",
      .columns = {text_column("batch"), {"GPU time"}, {"overlapped"}, text_column("engine")},
      .role = report_table::role::subsection};
  const auto gpu_time = [](const traced_batch& batch) {
    return estimate_if(batch.estimated,
                       time_cell(detail::time_between(batch.begin_ns, batch.end_ns)));
  };
  const auto shown =
      out.set_rows(trace.batches, report.limits.nested_rows, [&](const traced_batch& batch) {
        const std::ptrdiff_t number = &batch - trace.batches.data() + 1;
        return table_row{{text_cell(fmt::format("{} {}", number, batch.name)), gpu_time(batch),
                          time_cell(batch.overlapped_ns),
                          batch.engine.empty() ? unknown_cell() : text_cell(batch.engine)}};
      });
  if (std::ranges::any_of(shown, &table_cell::is_estimate, gpu_time)) {
    out.notes.emplace_back("~ is timed by its fence or by rough events, and may include waiting.");
  }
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
        const counter_value& value = values_of(number)[at];
        row.cells.push_back(counter_cell(counter, value.value, value.quality));
      }
      return row;
    };
    for (std::size_t number = first; number < end; ++number) {
      out.columns.push_back({batch_column_title(one.trace, number)});
      for (const counter_value& value : values_of(number).first(out.row_count)) {
        qualities.insert(value.quality);
        if (!value.value) reasons_unknown.insert(value.why_unknown);
      }
    }
    if (end == count) {
      explain_signs(out, qualities);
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
