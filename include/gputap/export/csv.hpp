// Exports a capture as one table of comma-separated values. See docs/reference/output.md.
#pragma once

#include <gputap/analysis/intervals.hpp>
#include <gputap/analysis/jobs.hpp>
#include <gputap/analysis/one_shots.hpp>
#include <gputap/capture/driver_calls.hpp>
#include <gputap/capture/reader.hpp>
#include <gputap/export/csv_writer.hpp>
#include <gputap/export/labels.hpp>
#include <gputap/export/whole_frames.hpp>

namespace gputap::inline v2 {
namespace detail {

class table_walk : public capture_visitor {
 public:
  using detail_records = record_list<driver_call, call_totals>;

  table_walk(const capture_info& info, whole_frames& frames, csv_writer& out)
      : info_{info}, frames_{frames}, out_{out}, shown_{shown_counters(info)}, intervals_{info} {
    for (const std::string& name : info.names) names_.emplace_back(name);
    for (const captured_thread& thread : info.threads) threads_.push_back({csv_text{thread.name}});
    const csv_text process{process_label(info)};
    out_.write({.kind = "capture",
                .name = &process,
                .begin_ns = 0,
                .duration_ns = info.end_ns - info.begin_ns});
  }

  void frame_start(const captured_frame_start& /*start*/) { frames_.index(); }

  void scope_begin(const captured_scope& scope) {
    std::vector<std::uint64_t>& frames = threads_[scope.thread].frames;
    if (scope.frame != 0) frames.push_back(scope.frame);
  }

  void scope_end(const captured_scope& scope) {
    csv_row row = scope_row(scope.frame != 0 ? "frame" : "scope", scope);
    row.self_ns = scope.self_ns;
    if (scope.ending == scope_ending::ended) row.duration_ns = scope.end_ns - scope.begin_ns;
    if (scope.ending == scope_ending::lost) row.note = "its end was lost";
    if (scope.ending == scope_ending::begun_earlier) row.note = "it began before the capture";
    if (scope.ending == scope_ending::unfinished) row.note = "unfinished";
    if (scope.frame != 0) end_frame(scope, row);
    out_.write(row);
  }

  void measured(const captured_scope& scope, std::span<const captured_value> values) {
    for (const captured_value& value : values) {
      if (!shown_[value.set][value.counter]) continue;
      csv_row row = scope_row("measurement", scope);
      row.note = info_.names[scope.name];
      write_counter(row, info_.counter_sets[value.set][value.counter], value.value);
    }
  }

  void mark(const captured_point& point) { out_.write(point_row("mark", point)); }

  void plot(const captured_point& point) {
    csv_row row = point_row("plot", point);
    if (std::isfinite(point.value)) {
      row.value = point.value;
    } else {
      row.note = non_finite_label(point.value);
    }
    out_.write(row);
  }

  void gap(const captured_gap& lost) {
    csv_row row = thread_row("gap", lost.thread, lost.begin_ns);
    row.frame.reset();
    row.duration_ns = lost.end_ns - lost.begin_ns;
    row.value = static_cast<double>(lost.events);
    out_.write(row);
  }

  void sampled(std::uint32_t set, std::span<const sample> samples) {
    const std::optional<window> interval = intervals_.next(set, samples);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (shown_[set][i] && was_read(samples[i])) write_step("counter", set, i, interval, samples);
    }
  }

  void gpu_span(const captured_gpu_span& span) {
    csv_row row = span_row("gpu_span", span);
    if (span.failure) {
      row.note = to_string(*span.failure);
      return write_span(row, std::nullopt, /*estimated=*/false);
    }
    if (span.whole_frame) row.note = "whole frame";
    write_span(row, time_between(span.issued_ns, span.begin_ns), span.roughly_placed);
    write_span_counters(row, span);
  }

  void gpu_pass(const captured_gpu_pass& pass) {
    csv_row row = span_row("gpu_pass", pass);
    row.depth = pass.depth;
    if (pass.parent != 0) row.note = info_.names[pass.parent];
    write_span(row, std::nullopt, pass.roughly_placed);
    write_span_counters(row, pass);
  }

  void called(const driver_call& call) {
    write_call({.kind = "driver_call",
                .begin_ns = since_start(call.begin_ns),
                .duration_ns = call.end_ns - call.begin_ns,
                .value = 1},
               call);
  }

  void called(const call_totals& all) {
    for (const call_total& total : all.totals) {
      write_call({.kind = "short_driver_calls",
                  .begin_ns = since_start(all.time_ns),
                  .duration_ns = total.ns,
                  .value = static_cast<double>(total.count)},
                 total);
    }
  }

  void job(const gpu_job& one) { write_job("job", one); }
  void jobs_lost(std::uint64_t time_ns) {
    out_.write({.kind = "jobs_lost", .begin_ns = since_start(time_ns)});
  }

  void one_shot(std::uint32_t set, const one_shot_trace& trace) {
    const std::string note =
        concat(trace.cut == trace_cut::none ? "whole" : concat("cut by ", to_string(trace.cut)),
               trace.unflagged ? "" : ", unflagged work unknown");
    const std::optional<std::uint64_t> frame =
        trace.frame == 0 ? std::nullopt : std::optional{trace.frame};
    out_.write({.kind = "one_shot",
                .frame = frame,
                .begin_ns = since_start(trace.begin_ns),
                .duration_ns = time_between(trace.begin_ns, trace.end_ns),
                .value = static_cast<double>(trace.sequence),
                .note = note});
    for (const traced_batch& batch : trace.batches) {
      write_batch({.tid = batch.tid, .frame = frame}, set, batch, polled_values(trace, &batch));
    }
    if (trace.unflagged) {
      for (const gpu_job& other : *trace.unflagged) write_job("unflagged_job", other);
    }
    for_each_step(trace.polls, [&](std::size_t index, const std::optional<window>& step,
                                   std::span<const sample> samples) {
      write_step("polled_counter", set, index, step, samples);
    });
  }

  void finish(std::span<const loss> losses, const std::optional<capture_range>& range) {
    if (range) {
      const csv_text name{range_label(*range)};
      out_.write({.kind = "range",
                  .name = &name,
                  .begin_ns = static_cast<std::int64_t>(range->from_ns),
                  .duration_ns = range->to_ns - range->from_ns});
    }
    for (const error& problem : info_.problems) {
      out_.write({.kind = "problem", .note = problem.message()});
    }
    for (const captured_trigger& why : info_.triggers) {
      const csv_text name{trigger_label(why)};
      csv_row row{.kind = "trigger", .name = &name, .begin_ns = since_start(why.time_ns)};
      if (why.frame != 0) row.frame = why.frame;
      if (has_values(why)) row.value = why.value;
      out_.write(row);
    }
    for (const loss& lost : losses) {
      const csv_text name{loss_label(lost)};
      out_.write({.kind = "loss", .name = &name, .value = static_cast<double>(lost.count)});
    }
    if (info_.damage) out_.write({.kind = "damage", .note = info_.damage->message()});
  }

 private:
  struct thread_state {
    csv_text name;
    std::vector<std::uint64_t> frames{};  // Those whose scopes are open.
    std::uint64_t latest = 0;  // The last whose scope ended, and the time until which it lasts.
    std::uint64_t latest_end_ns = 0;
  };

  void end_frame(const captured_scope& scope, csv_row& row) {
    thread_state& thread = threads_[scope.thread];
    thread.frames.pop_back();
    const auto whole = frames_.find(scope.frame);
    if (!whole) return;
    thread.latest = scope.frame;
    thread.latest_end_ns = whole->has_time || !whole->is_presented ? whole->end_ns : UINT64_MAX;
    if (whole->is_presented) row.self_ns.reset();
    if (!whole->has_time && scope.ending != scope_ending::ended) return;
    row.begin_ns = since_start(whole->begin_ns);
    row.duration_ns =
        whole->has_time ? std::optional{whole->end_ns - whole->begin_ns} : std::nullopt;
    row.note = whole->has_time ? "" : "the next frame was not recorded";
  }

  // A spreadsheet keeps 15 digits, which the clock's own nanoseconds outgrow in 12 days.
  std::int64_t since_start(std::uint64_t time_ns) const {
    return static_cast<std::int64_t>(time_ns - info_.begin_ns);
  }

  csv_row thread_row(std::string_view kind, std::uint32_t index, std::uint64_t time_ns) const {
    const thread_state& thread = threads_[index];
    csv_row row{.kind = kind,
                .thread = &thread.name,
                .tid = info_.threads[index].tid,
                .begin_ns = since_start(time_ns)};
    if (time_ns < thread.latest_end_ns) row.frame = thread.latest;
    if (!thread.frames.empty()) row.frame = thread.frames.back();
    return row;
  }

  csv_row scope_row(std::string_view kind, const captured_scope& scope) const {
    csv_row row = thread_row(kind, scope.thread, scope.begin_ns);
    row.name = &names_[scope.name];
    row.depth = scope.depth;
    return row;
  }

  csv_row point_row(std::string_view kind, const captured_point& point) const {
    csv_row row = thread_row(kind, point.thread, point.time_ns);
    row.name = &names_[point.name];
    return row;
  }

  csv_row span_row(std::string_view kind, const captured_gpu_span& span) const {
    csv_row row = thread_row(kind, span.thread, span.failure ? span.issued_ns : span.begin_ns);
    row.name = &names_[span.name];
    row.device = &names_[span.queue];
    row.frame = span.frame == 0 ? std::nullopt : std::optional{span.frame};
    if (span.failure) return row;
    row.duration_ns = span.end_ns - span.begin_ns;
    if (span.may_hold_idle) row.quality = "upper_bound";
    return row;
  }

  void write_span_counters(csv_row row, const captured_gpu_span& span) {
    row.kind = "gpu_counter";
    row.note = info_.names[span.name];
    for (const auto& [set, counter, value] : span.values) {
      if (shown_[set][counter]) write_counter(row, info_.counter_sets[set][counter], value);
    }
  }

  void write_step(std::string_view kind, std::uint32_t set, std::size_t i,
                  const std::optional<window>& interval, std::span<const sample> samples) {
    const std::vector<counter_info>& counters = info_.counter_sets[set];
    const bool gauge = counters[i].kind == counter_kind::gauge;
    if (!gauge && !interval) return;
    const window between = interval.value_or(window{counters, samples, samples});
    const std::uint64_t end_ns = samples[i].time_ns;
    const std::uint64_t begin_ns = gauge ? end_ns : std::min(between.begin[i].time_ns, end_ns);
    const counter_value reading = finite_or_unknown(between[i]);
    csv_row row{.kind = kind, .begin_ns = since_start(begin_ns)};
    if (!gauge) row.duration_ns = end_ns - begin_ns;
    row.note = reading.why_unknown;
    write_counter(row, counters[i], reading);
  }

  // A span on the GPU, whose value is another length of time. A quality that it has stays.
  void write_span(csv_row row, std::optional<std::uint64_t> value_ns, bool estimated) {
    const csv_text unit{"ns"};
    row.unit = &unit;
    if (value_ns) row.value = static_cast<double>(*value_ns);
    if (row.quality.empty())
      row.quality = !row.duration_ns ? "unknown" : estimated ? "estimated" : "exact";
    out_.write(row);
  }

  void write_call(csv_row row, const auto& call) {
    const csv_text name{call.name};
    row.name = &name;
    row.tid = call.tid;
    row.note = to_string(call.kind);
    out_.write(row);
  }

  void write_job(std::string_view kind, const gpu_job& one) {
    const csv_text engine{one.engine};
    const csv_text device{one.device};
    const std::string note = one.client_id ? "client " + std::to_string(*one.client_id) : "";
    write_span({.kind = kind,
                .name = &engine,
                .tid = one.tid == 0 ? std::nullopt : std::optional{one.tid},
                .begin_ns = since_start(one.start_ns),
                .duration_ns = time_between(one.start_ns, one.end_ns),
                .device = &device,
                .note = note},
               queue_wait_ns(one), one.estimated);
  }

  void write_batch(csv_row row, std::uint32_t set, const traced_batch& batch,
                   std::span<const counter_value> polled) {
    const csv_text name{batch.name};
    row.kind = "batch";
    row.name = &name;
    if (batch.begin_ns) row.begin_ns = since_start(*batch.begin_ns);
    row.duration_ns = time_between(batch.begin_ns, batch.end_ns);
    row.note = batch.engine;
    if (batch.may_hold_idle) row.quality = "upper_bound";
    write_span(row, batch.overlapped_ns, batch.estimated);
    row.kind = "batch_counter";
    row.note = batch.name;
    for (const batch_statistic& one : batch.statistics) write_counter(row, *one.counter, one.value);
    for (std::size_t i = 0; i < shown_[set].size(); ++i) {
      const counter_info& counter = info_.counter_sets[set][i];
      if (shown_[set][i])
        write_counter(row, counter, polled[i], is_upper_bound(counter, polled[i]));
    }
  }

  void write_counter(csv_row row, const counter_info& counter, const counter_value& given,
                     bool is_bound = false) {
    const counter_value reading = finite_or_unknown(given);
    const csv_text name{counter.name};
    const csv_text device{counter.device};
    const csv_text unit{counter.unit};
    row.name = &name;
    row.device = &device;
    row.value = reading.value;
    row.unit = &unit;
    row.quality = is_bound && reading.value ? "upper_bound" : to_string(reading.quality);
    out_.write(row);
  }

  const capture_info& info_;
  whole_frames& frames_;
  csv_writer& out_;
  std::vector<std::vector<bool>> shown_;
  interval_tracker intervals_;
  std::vector<csv_text> names_;
  std::vector<thread_state> threads_;
};

}  // namespace detail

// Writes and flushes the whole table, in memory that does not grow with the number of scopes. After
// an error, what the stream holds is incomplete.
inline result<> export_csv(const capture& from, std::ostream& stream) {
  detail::whole_frames frames{from};
  detail::export_output output{stream};
  detail::csv_writer writer{output};
  detail::table_walk walk{from.info(), frames, writer};
  const result<std::vector<loss>> losses = from.visit(walk);
  if (!losses) return losses.error();
  if (!frames.status()) return frames.status();
  walk.finish(*losses, from.detail_range());
  return output.finish("write the CSV table");
}

}  // namespace gputap::inline v2
