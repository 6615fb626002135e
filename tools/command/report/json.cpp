// The report for programs. Keys are only ever added; docs/reference/output.md lists them.
#include "budgets/check.hpp"
#include "frames_json.hpp"
#include "render.hpp"

namespace gputap::command {
namespace {

void add_times(json& row, const std::optional<duration_spread>& times) {
  using spread = duration_spread;
  const auto field = [&](auto member) { return times ? json((*times).*member) : json(nullptr); };
  row["mean_ns"] = field(&spread::mean_ns);
  row["min_ns"] = field(&spread::min_ns);
  row["p50_ns"] = field(&spread::p50_ns);
  row["p90_ns"] = field(&spread::p90_ns);
  row["p99_ns"] = field(&spread::p99_ns);
  row["max_ns"] = field(&spread::max_ns);
}

void add_range(json& row, const detail::value_range& range) {
  row["min"] = or_null(range.min());
  row["mean"] = or_null(range.mean());
  row["max"] = or_null(range.max());
}

json capture_row(const capture_info& info, const std::optional<detail::capture_range>& range) {
  json row;
  row["process"] = info.process;
  row["pid"] = info.pid;
  row["started_unix_ns"] = info.started_unix_ns;
  row["duration_ns"] = range ? range->whole_ns : info.end_ns - info.begin_ns;
  row["threads"] = info.threads.size();
  return row;
}

json range_row(const std::optional<detail::capture_range>& range) {
  if (!range) return nullptr;
  json row;
  row["begin_ns"] = range->from_ns;
  row["end_ns"] = range->to_ns;
  row["first_frame"] = range->first_frame == 0 ? json(nullptr) : json(range->first_frame);
  row["last_frame"] = range->last_frame == 0 ? json(nullptr) : json(range->last_frame);
  return row;
}

json stream_row(const capture_info& info, const detail::frame_summary& frames) {
  json row;
  row["kind"] = to_string(frames.kind);
  row["name"] = frames.name == 0 ? json(nullptr) : json(info.names[frames.name]);
  row["tid"] = info.threads[frames.thread].tid;
  return row;
}

json site_row(const captured_site& site) {
  json row;
  row["role"] = to_string(site.role);
  row["file"] = site.file.empty() ? json(nullptr) : json(site.file);
  row["line"] = site.line == 0 ? json(nullptr) : json(site.line);
  return row;
}

json frames_row(const capture_info& info, const detail::frame_summary& frames) {
  json row;
  row["count"] = frames.count;
  row["unfinished"] = frames.unfinished;
  row["unknown_time"] = frames.unknown_time;
  add_times(row, frames.times);
  row["slowest"] = or_null(frames.slowest);
  row["fps"] = or_null(frames.fps);
  row["low_1_percent_fps"] = or_null(frames.low_1_percent_fps);
  row["low_0_1_percent_fps"] = or_null(frames.low_0_1_percent_fps);
  row["stream"] = frames.count == 0 ? json(nullptr) : stream_row(info, frames);
  return row;
}

json gpu_frames_row(const detail::gpu_frames_summary& frames) {
  json row;
  row["count"] = frames.count;
  row["unknown"] = frames.unknown;
  row["estimated"] = frames.estimated;
  row["whole_frame"] = frames.whole_frame;
  row["upper_bounds"] = frames.upper_bounds;
  add_times(row, frames.times);
  row["slowest"] = or_null(frames.slowest);
  row["passes"]["count"] = frames.with_passes;
  row["passes"]["upper_bounds"] = frames.pass_upper_bounds;
  add_times(row["passes"], frames.pass_times);
  return row;
}

void add_measured(json& row, const detail::measurement_summary& one) {
  add_counter(row, *one.counter);
  row["count"] = one.count;
  row["unknown"] = one.unknown;
  row["sum"] = or_null(one.sum());
  add_range(row, one.values);
  row["quality"] = to_string(one.quality);
}

json gpu_pass_row(const capture_info& info, const detail::gpu_pass_summary& pass) {
  json row;
  row["name"] = info.names[pass.name];
  row["queue"] = info.names[pass.queue];
  row["count"] = pass.count;
  row["unknown"] = pass.unknown;
  row["roughly_placed"] = pass.roughly_placed;
  row["whole_frame"] = pass.whole_frame;
  row["wrapper"] = pass.is_wrapper;
  row["may_hold_idle"] = pass.may_hold_idle;
  row["upper_bounds"] = pass.upper_bounds;
  row["total_ns"] = or_null(pass.total_ns);
  add_times(row, pass.times);
  row["why_unknown"] = json::array();
  for (const auto& [why, count] : pass.why_unknown) {
    json& item = row["why_unknown"].emplace_back();
    item["cause"] = to_string(why);
    item["count"] = count;
    item["remedy"] = detail::remedy_for(why);
  }
  row["automatic"] = pass.is_found;
  row["group"] = pass.is_group;
  row["named_by_app"] = pass.is_named_by_app;
  row["labels"] = json_array(pass.labels, [&](std::uint32_t label) { return info.names[label]; });
  json& counters = row["counters"] = json::array();
  for (const detail::measurement_summary& one : pass.counters)
    add_measured(counters.emplace_back(), one);
  return row;
}

json driver_call_row(const detail::driver_call_summary& calls) {
  json row;
  row["name"] = calls.name;
  row["kind"] = to_string(calls.kind);
  row["count"] = calls.count;
  row["long"] = calls.long_count;
  row["total_ns"] = calls.total_ns;
  row["max_ns"] = or_null(calls.longest_ns);
  row["max_object"] = calls.longest_object.empty() ? json(nullptr) : json(calls.longest_object);
  row["bytes"] = or_null(calls.bytes);
  row["unknown_bytes"] = calls.unknown_bytes;
  return row;
}

json counter_row(const detail::counter_summary& one) {
  json row;
  add_counter(row, *one.counter);
  add_value(row, one.run);
  row["known_share"] = one.known_share;
  json& intervals = row["intervals"];
  intervals["unit"] = one.counter->unit + (one.counter->kind == counter_kind::total ? "/s" : "");
  add_range(intervals, one.intervals);
  intervals["quality"] = to_string(one.interval_quality);
  return row;
}

json lost_row(std::span<const loss> losses) {
  using enum lost_item;
  json row;
  for (const lost_item item : {scope, frame, mark, plot, measurement, name}) {
    row[detail::concat(to_string(item), "s")] = detail::count_lost(losses, item);
  }
  row["gpu_spans"] = detail::count_lost(losses, lost_item::gpu_span);
  row["gpu_passes"] = detail::count_lost(losses, lost_item::gpu_pass);
  return row;
}

json loss_row(const loss& one) {
  json row;
  row["item"] = to_string(one.item);
  row["cause"] = to_string(one.cause);
  row["count"] = one.count;
  row["remedy"] = detail::remedy_for(one.cause);
  return row;
}

json engine_row(const detail::engine_summary& one) {
  json row;
  row["device"] = one.device;
  row["engine"] = one.engine;
  row["count"] = one.count;
  row["own"] = one.own;
  row["estimated"] = one.estimated;
  row["busy_ns"] = one.busy_ns;
  add_times(row["span"], one.spans);
  add_times(row["queue_wait"], one.waits);
  row["queue_wait"]["unknown"] = one.unknown_wait;
  return row;
}

json values_list(const detail::one_shot_summary& shot, std::span<const counter_value> values) {
  json list = json::array();
  for (std::size_t i = 0; i < values.size(); ++i) {
    json& row = list.emplace_back();
    add_counter(row, *shot.counters[i]);
    add_value(row, values[i]);
    row["upper_bound"] = detail::is_upper_bound(*shot.counters[i], values[i]);
  }
  return list;
}

json one_shot_row(const detail::one_shot_summary& one) {
  const one_shot_trace& trace = one.trace;
  const auto since_begin = [&](std::optional<std::uint64_t> ns) {
    return ns ? json(static_cast<std::int64_t>(*ns - trace.begin_ns)) : json(nullptr);
  };
  json row;
  row["sequence"] = trace.sequence;
  row["frame"] = trace.frame == 0 ? json(nullptr) : json(trace.frame);
  row["duration_ns"] = or_null(detail::time_between(trace.begin_ns, trace.end_ns));
  row["polls"] = one.polls;
  row["cut"] = to_string(trace.cut);
  row["counters"] = values_list(one, one.whole);
  row["batches"] = json::array();
  for (std::size_t i = 0; i < trace.batches.size(); ++i) {
    const traced_batch& batch = trace.batches[i];
    json& item = row["batches"].emplace_back();
    item["name"] = batch.name;
    item["tid"] = batch.tid;
    item["engine"] = batch.engine.empty() ? json(nullptr) : json(batch.engine);
    item["begin_ns"] = since_begin(batch.begin_ns);
    item["gpu_ns"] = or_null(detail::time_between(batch.begin_ns, batch.end_ns));
    item["estimated"] = batch.estimated;
    item["is_pass"] = batch.is_pass;
    item["label"] = batch.label.empty() ? json(nullptr) : json(batch.label);
    item["may_hold_idle"] = batch.may_hold_idle;
    item["overlapped_ns"] = or_null(batch.overlapped_ns);
    item["counters"] = values_list(one, one.batches[i]);
    for (const batch_statistic& statistic : batch.statistics) {
      json& counted = item["counters"].emplace_back();
      add_counter(counted, *statistic.counter);
      add_value(counted, statistic.value);
      counted["upper_bound"] = false;
    }
  }
  row["unflagged"] = trace.unflagged ? json::array() : json(nullptr);
  if (!trace.unflagged) return row;
  for (const gpu_job& job : *trace.unflagged) {
    json& item = row["unflagged"].emplace_back();
    item["device"] = job.device;
    item["engine"] = job.engine;
    item["tid"] = job.tid == 0 ? json(nullptr) : json(job.tid);
    item["begin_ns"] = since_begin(job.start_ns);
    item["gpu_ns"] = or_null(detail::time_between(job.start_ns, job.end_ns));
    item["estimated"] = job.estimated;
  }
  return row;
}

json client_row(const detail::client_stay& stay, std::uint64_t begin_ns) {
  const auto text = [](const std::string& value) { return value.empty() ? json() : json(value); };
  const auto since_begin = [&](std::optional<std::uint64_t> time_ns) {
    return time_ns ? json(*time_ns - std::min(*time_ns, begin_ns)) : json(nullptr);
  };
  json row;
  row["driver"] = stay.client.driver;
  row["device"] = text(stay.client.device);
  row["id"] = or_null(stay.client.id);
  row["process"] = text(stay.client.process);
  row["name"] = text(stay.client.name);
  row["pid"] = or_null(stay.client.user_pid);
  row["pids"] = stay.client.pids;
  row["arrived_ns"] = since_begin(stay.arrived_ns);
  row["left_ns"] = since_begin(stay.left_ns);
  return row;
}

json ending_row(const findings& found) {
  if (!found.diagnosis.summary.ending) return nullptr;
  json row;
  row["kind"] = found.was_frozen() ? "hung" : "may_have_crashed";
  row["frame"] = found.info.frames_begun == 0 ? json(nullptr) : json(found.info.frames_begun);
  return row;
}

}  // namespace

void print_json_report(std::ostream& out, const findings& found,
                       const std::optional<frame_detail>& frame,
                       const std::optional<budgeting::outcomes>& budgets, bool all_rows) {
  const capture_info& info = found.info;
  const detail::capture_summary& summary = found.diagnosis.summary;
  const auto counted = [&](const auto& one) {
    json row;
    row["name"] = info.names[one.name];
    row["count"] = one.count;
    return row;
  };
  document report{out};
  report.member("simulated", info.simulated);
  report.member("damage", info.damage ? error_row(*info.damage) : json(nullptr));
  report.member("bad_ending", ending_row(found));
  report.member("capture", capture_row(info, summary.range));
  report.member("range", range_row(summary.range));
  if (budgets) budgeting::add_outcomes(report, *budgets);
  report.member("frames", frames_row(info, summary.frames));
  report.list("other_frame_streams", summary.other_streams,
              [&](const detail::frame_summary& one) { return frames_row(info, one); });
  report.member("frame_streams_left_out", summary.streams_left_out);
  add_verdicts(report, found, frame, all_rows);
  std::multimap<std::uint32_t, const captured_site*> sites;
  for (const captured_site& site : info.sites) sites.emplace(site.name, &site);
  report.list("scopes", summary.scopes, [&](const detail::scope_summary& scope) {
    json row = counted(scope);
    row["unfinished"] = scope.unfinished;
    row["total_ns"] = or_null(scope.total_ns);
    row["self_ns"] = or_null(scope.self_ns);
    add_times(row, scope.times);
    for (auto [site, end] = sites.equal_range(scope.name); site != end; ++site) {
      row["sites"].push_back(site_row(*site->second));
    }
    return row;
  });
  report.list("driver_calls", summary.driver_calls, driver_call_row);
  report.member("gpu_frames", gpu_frames_row(summary.gpu_frames));
  report.list("gpu_passes", summary.gpu_passes,
              [&](const detail::gpu_pass_summary& pass) { return gpu_pass_row(info, pass); });
  report.list("counters", summary.counters, counter_row);
  report.list("measurements", summary.measurements, [&](const detail::measurement_summary& one) {
    json row;
    row["scope"] = info.names[one.scope];
    add_measured(row, one);
    return row;
  });
  report.list("jobs", summary.engines, engine_row);
  report.member("job_gaps", summary.job_gaps);
  report.list("one_shots", summary.one_shots, one_shot_row);
  report.list("clients", summary.clients.stays,
              [&](const detail::client_stay& stay) { return client_row(stay, info.begin_ns); });
  report.member("clients_arrived", summary.clients.arrived);
  report.member("clients_left", summary.clients.left);
  report.list("plots", summary.plots, [&](const detail::plot_summary& plot) {
    json row = counted(plot);
    row["not_finite"] = plot.not_finite;
    add_range(row, plot.values);
    row["last"] = or_null(plot.last);
    return row;
  });
  report.list("marks", summary.marks, counted);
  report.member("lost", lost_row(summary.losses));
  report.list("losses", summary.losses, loss_row);
  report.list("problems", info.problems, error_row);
  report.end();
}

}  // namespace gputap::command
