// The text report's jobs and one-shot traces.
#include "text_section.hpp"

namespace gputap::command {
namespace {

using detail::engine_summary;
using detail::one_shot_summary;

std::string marked(bool estimated, const std::string& figure) {
  return estimated && figure != unknown_text ? "~" + figure : figure;
}

class gpu_work : text_section {
 public:
  explicit gpu_work(const text_section& page) : text_section{page} {}

  void print(const detail::capture_summary& summary) const {
    print_jobs(summary.engines, summary.job_gaps);
    for (const one_shot_summary& one : shown(summary.one_shots)) {
      print_heading(one);
      print_batches(one.trace);
      print_counters(one);
      print_unflagged(one.trace);
    }
    note_rows_left_out(summary.one_shots.size());
  }

 private:
  void print_jobs(const std::vector<engine_summary>& engines, std::uint64_t gaps) const {
    if (engines.empty() && gaps == 0) return;
    table spans{"GPU jobs",
                {{"count"}, {"own"}, {"estimated"}, {"busy"}, {"mean"}, {"p99"}, {"max"}},
                all_rows_};
    table waits{"Queue wait", {{"unknown"}, {"mean"}, {"p99"}, {"max"}}, all_rows_};
    for (const engine_summary& one : shown(engines)) {
      const std::string name = detail::engine_label(one.device, one.engine);
      const std::string bound = gaps == 0 ? "" : ">=";
      const auto add = [&](table& rows, std::vector<std::string> cells,
                           const std::optional<duration_spread>& times) {
        cells.push_back(marked(one.estimated != 0, duration(times, &duration_spread::mean_ns)));
        cells.push_back(marked(one.estimated != 0, duration(times, &duration_spread::p99_ns)));
        cells.push_back(marked(one.estimated != 0, duration(times, &duration_spread::max_ns)));
        rows.add_row(std::move(cells));
      };
      add(spans,
          {name, bound + format_count(one.count), bound + format_count(one.own),
           format_count(one.estimated), bound + marked(one.estimated != 0, duration(one.busy_ns))},
          one.spans);
      add(waits, {name, format_count(one.unknown_wait)}, one.waits);
    }
    print_table(spans, engines.size());
    if (gaps != 0) {
      note(
          fmt::format("Job events were lost {}, so counts and busy times are lower bounds. Raise "
                      "`buffer_bytes`, or lower `sample_period`.",
                      format_count(gaps, "time")));
    }
    if (engines.empty()) return;
    note("These are all processes' jobs; own ones came from this one's main or recorded threads.");
    if (std::ranges::any_of(engines, &engine_summary::estimated)) {
      note("~ includes jobs whose start or end the kernel's events give only roughly.");
    }
    print_table(waits, engines.size());
  }

  void print_heading(const one_shot_summary& one) const {
    const one_shot_trace& trace = one.trace;
    out_ << fmt::format("\nOne-shot trace {}{}: {}, {}, {}\n", trace.sequence,
                        trace.frame == 0 ? "" : fmt::format(" of frame {}", trace.frame),
                        duration(detail::time_between(trace.begin_ns, trace.end_ns)),
                        format_count(one.polls, "poll"),
                        trace.cut == trace_cut::none ? "not cut" : "CUT");
    if (trace.cut == trace_cut::overflow) {
      note("It overflowed. Raise `buffer_bytes`, `period` or `max_batches`.");
    } else if (trace.cut == trace_cut::timeout) {
      note("It timed out. Raise `timeout`, unless a batch hung.");
    }
    if (trace.batches.empty()) note("No batch was flagged.");
  }

  void print_batches(const one_shot_trace& trace) const {
    if (trace.batches.empty()) return;
    table rows{
        "Batches", {{"GPU time"}, {"overlapped"}, {"engine", table::align::left}}, all_rows_};
    std::size_t number = 0;
    bool estimated = false;
    for (const traced_batch& batch : shown(trace.batches)) {
      const std::optional<std::uint64_t> ns = detail::time_between(batch.begin_ns, batch.end_ns);
      rows.add_row({fmt::format("{} {}", ++number, batch.name),
                    marked(batch.estimated, duration(ns)), duration(batch.overlapped_ns),
                    batch.engine.empty() ? unknown_text : batch.engine});
      estimated |= ns && batch.estimated;
    }
    print_table(rows, trace.batches.size());
    if (estimated) note("~ is timed by its fence or by rough events, and may include waiting.");
  }

  static std::string batch_title(const one_shot_trace& trace, std::size_t number) {
    constexpr std::size_t widest = 13;
    if (number == 0) return "whole trace";
    const std::string named =
        fmt::format("{} {}", number, detail::printable(trace.batches[number - 1].name));
    return display_width(named) <= widest ? named : fmt::format("batch {}", number);
  }

  // There are more counters than fit across a page, so the batches are the columns, a few at a
  // time.
  void print_counters(const one_shot_summary& one) const {
    constexpr std::size_t per_table = 5;
    if (one.counters.empty()) return;
    const std::size_t count = 1 + shown(one.batches).size();
    const bool one_device = std::ranges::all_of(one.counters, [&](const counter_info* counter) {
      return counter->device.empty() || counter->device == one.counters[0]->device;
    });
    std::set<quality> qualities;
    std::set<std::string_view> reasons;
    for (std::size_t first = 0; first < count; first += per_table) {
      const std::size_t last = std::min(first + per_table, count);
      std::vector<table::column> columns;
      for (std::size_t at = first; at < last; ++at) columns.push_back({batch_title(one.trace, at)});
      table rows{"Counters by batch", columns, all_rows_};
      for (std::size_t i = 0; i < shown(one.counters).size(); ++i) {
        const counter_info& counter = *one.counters[i];
        std::vector<std::string> cells{one_device ? counter.name : name_with_device(counter)};
        for (std::size_t at = first; at < last; ++at) {
          const counter_value& value = (at == 0 ? one.whole : one.batches[at - 1])[i];
          cells.push_back(counter_figure(counter, value.value, value.quality));
          qualities.insert(value.quality);
          if (!value.value) reasons.insert(value.why_unknown);
        }
        rows.add_row(std::move(cells));
      }
      print_table(rows, one.counters.size());
    }
    note_qualities(qualities.contains(quality::estimated), qualities.contains(quality::saturated));
    for (const std::string_view reason : reasons) note(fmt::format("- is unknown: {}.", reason));
  }

  void print_unflagged(const one_shot_trace& trace) const {
    if (!trace.unflagged) {
      return note(
          "Whether other work overlapped is not known. Adding `gpu_jobs` to the one-shot's "
          "sources would tell, as long as none of its events are lost.");
    }
    if (trace.unflagged->empty()) return note("No other work ran during the trace.");
    table rows{"Work that was not flagged", {{"tid"}, {"from"}, {"for"}}, all_rows_};
    for (const gpu_job& job : shown(*trace.unflagged)) {
      const std::uint64_t begin_ns = std::max(job.start_ns, trace.begin_ns);
      const std::uint64_t end_ns = std::min(job.end_ns.value_or(trace.end_ns), trace.end_ns);
      rows.add_row({detail::engine_label(job.device, job.engine),
                    job.tid == 0 ? unknown_text : std::to_string(job.tid),
                    marked(job.estimated, duration(begin_ns - trace.begin_ns)),
                    marked(job.estimated, duration(detail::time_between(begin_ns, end_ns)))});
    }
    print_table(rows, trace.unflagged->size());
    note("Times are within the trace. Device-wide counters include this work.");
  }
};

}  // namespace

void print_gpu_work(const text_section& page, const detail::capture_summary& summary) {
  gpu_work{page}.print(summary);
}

}  // namespace gputap::command
