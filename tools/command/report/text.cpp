// The report for people.
#include "render.hpp"
#include "text_section.hpp"
#include "wording.hpp"

#include <fmt/core.h>

namespace gputap::command {
namespace {

class text_report : text_section {
 public:
  text_report(std::ostream& out, const capture_info& info, const detail::capture_summary& summary,
              bool all_rows)
      : text_section{out, all_rows}, info_{info}, summary_{summary} {}

  void print() const {
    print_frames();
    print_scopes();
    print_unfinished_scopes();
    print_gpu_spans(*this, info_, summary_);
    print_counters();
    print_measurements();
    print_gpu_work(*this, summary_);
    print_clients();
    print_plots();
    print_marks();
    print_losses();
    print_problems();
  }

 private:
  void print_frames() const {
    const detail::frame_summary& frames = summary_.frames;
    if (frames.count == 0) {
      if (info_.frames_begun == 0) {
        out_ << "\nNo frames. GPUTAP_FRAME() in the main loop gives frame times.\n";
      }
      return;
    }
    table rows{
        "Frames",
        {{"fps"}, {"1% low"}, {"0.1% low"}, {"mean"}, {"min"}, {"p50"}, {"p90"}, {"p99"}, {"max"}},
        all_rows_};
    rows.add_row({format_count(frames.count), frame_rate(frames.fps),
                  frame_rate(frames.low_1_percent_fps), frame_rate(frames.low_0_1_percent_fps),
                  duration(frames.times, &duration_spread::mean_ns),
                  duration(frames.times, &duration_spread::min_ns),
                  duration(frames.times, &duration_spread::p50_ns),
                  duration(frames.times, &duration_spread::p90_ns),
                  duration(frames.times, &duration_spread::p99_ns),
                  duration(frames.times, &duration_spread::max_ns)});
    print_table(rows, 1);
    if (frames.slowest && frames.times && frames.times->min_ns != frames.times->max_ns) {
      note(fmt::format("The slowest is frame {}.", *frames.slowest));
    }
    if (frames.unknown_time != 0) {
      note(fmt::format("The times leave out {} whose end the capture does not show.",
                       format_count(frames.unknown_time, "frame")));
    }
  }

  std::string per_frame(std::optional<std::uint64_t> total_ns) const {
    const bool frames_lost = detail::count_lost(summary_.losses, lost_item::frame) != 0;
    if (!total_ns || summary_.frames.count == 0 || frames_lost) return unknown_text;
    return format_duration(static_cast<double>(*total_ns) /
                           static_cast<double>(summary_.frames.count));
  }

  // Those for which `figure` is not 0.
  std::vector<detail::scope_summary> scopes_with(
      std::uint64_t detail::scope_summary::* figure) const {
    std::vector<detail::scope_summary> scopes = summary_.scopes;
    std::erase_if(scopes, [&](const detail::scope_summary& scope) { return scope.*figure == 0; });
    return scopes;
  }

  void print_scopes() const {
    const std::vector<detail::scope_summary> scopes = scopes_with(&detail::scope_summary::count);
    if (scopes.empty()) return;
    table rows{"Scopes",
               {{"count"}, {"total"}, {"self"}, {"per frame"}, {"mean"}, {"p50"}, {"p99"}, {"max"}},
               all_rows_};
    for (const detail::scope_summary& scope : shown(scopes)) {
      rows.add_row({info_.names[scope.name], format_count(scope.count), duration(scope.total_ns),
                    duration(scope.self_ns), per_frame(scope.total_ns),
                    duration(scope.times, &duration_spread::mean_ns),
                    duration(scope.times, &duration_spread::p50_ns),
                    duration(scope.times, &duration_spread::p99_ns),
                    duration(scope.times, &duration_spread::max_ns)});
    }
    print_table(rows, scopes.size());
  }

  void print_unfinished_scopes() const {
    const std::vector<detail::scope_summary> scopes =
        scopes_with(&detail::scope_summary::unfinished);
    if (scopes.empty()) return;
    table rows{"Scopes that never ended", {{"count"}}, all_rows_};
    for (const detail::scope_summary& scope : shown(scopes)) {
      rows.add_row({info_.names[scope.name], format_count(scope.unfinished)});
    }
    print_table(rows, scopes.size());
  }

  void print_counters() const {
    if (summary_.counters.empty()) return;
    table rows{"Counters",
               {{"whole run"},
                {"min"},
                {"max"},
                {"known"},
                {"owner", table::align::left},
                {"class", table::align::left}},
               all_rows_};
    const std::string* device = nullptr;
    bool estimated = false;
    bool saturated = false;
    for (const detail::counter_summary& one : shown(summary_.counters)) {
      const counter_info& counter = *one.counter;
      if (device == nullptr || *device != counter.device) {
        device = &counter.device;
        rows.add_heading(device->empty() ? "(no device)" : *device);
      }
      const char* rate = counter.kind == counter_kind::total ? "/s" : "";
      rows.add_row({counter.name, counter_figure(counter, one.run.value, one.run.quality),
                    counter_figure(counter, one.intervals.min(), one.interval_quality, rate),
                    counter_figure(counter, one.intervals.max(), one.interval_quality, rate),
                    format_share(one.known_share), std::string{to_string(counter.owner)},
                    std::string{to_string(counter.counting)}});
      for (const quality how : {one.run.quality, one.interval_quality}) {
        estimated |= how == quality::estimated;
        saturated |= how == quality::saturated;
      }
    }
    print_table(rows, summary_.counters.size());
    note_qualities(estimated, saturated);
    note_unknown_counters();
  }

  void note_unknown_counters() const {
    std::map<std::string_view, std::vector<std::string>> names_by_reason;
    for (const detail::counter_summary& one : shown(summary_.counters)) {
      if (!one.run.value) names_by_reason[one.run.why_unknown].push_back(one.counter->name);
    }
    for (const auto& [reason, names] : names_by_reason) {
      note(fmt::format("Unknown, as {}: {}.", reason, detail::join(names, ", ")));
    }
  }

  void print_measurements() const {
    if (summary_.measurements.empty()) return;
    table rows{"Measured on scopes",
               {{"count"}, {"unknown"}, {"sum"}, {"mean"}, {"min"}, {"max"}},
               all_rows_};
    std::optional<std::uint32_t> scope;
    bool estimated = false;
    bool saturated = false;
    for (const detail::measurement_summary& one : shown(summary_.measurements)) {
      if (std::exchange(scope, one.scope) != one.scope) rows.add_heading(info_.names[one.scope]);
      const auto figure = [&](std::optional<double> value) {
        return counter_figure(*one.counter, value, one.quality);
      };
      rows.add_row({name_with_device(*one.counter), format_count(one.count),
                    format_count(one.unknown),
                    one.counter->kind == counter_kind::total ? figure(one.sum()) : "",
                    figure(one.values.mean()), figure(one.values.min()), figure(one.values.max())});
      estimated |= one.quality == quality::estimated;
      saturated |= one.quality == quality::saturated;
    }
    print_table(rows, summary_.measurements.size());
    note_qualities(estimated, saturated);
  }

  std::string time_into_capture(std::optional<std::uint64_t> time_ns) const {
    return time_ns && *time_ns <= info_.begin_ns ? "start"
           : time_ns                             ? duration(*time_ns - info_.begin_ns)
                                                 : unknown_text;
  }

  void print_clients() const {
    const detail::client_summary& clients = summary_.clients;
    if (clients.stays.empty()) return;
    table rows{"GPU clients",
               {{"pid"}, {"device", table::align::left}, {"id"}, {"arrived"}, {"left"}},
               all_rows_};
    const auto number = [](const auto& value) {
      return value ? std::to_string(*value) : unknown_text;
    };
    for (const detail::client_stay& stay : shown(clients.stays)) {
      const gpu_client& client = stay.client;
      std::string name = client.process.empty() ? unknown_text : client.process;
      if (!client.name.empty()) name += " (" + client.name + ")";
      rows.add_row({name, number(client.user_pid),
                    client.device.empty() ? client.driver : client.device, number(client.id),
                    time_into_capture(stay.arrived_ns), time_into_capture(stay.left_ns)});
    }
    print_table(rows, clients.stays.size());
    if (clients.arrived > clients.stays.size()) {
      note(fmt::format("{} arrived and {} left; only the first {} are kept.",
                       format_count(clients.arrived), format_count(clients.left),
                       format_count(clients.stays.size())));
    }
  }

  void print_plots() const {
    if (summary_.plots.empty()) return;
    table rows{"Plots",
               {{"count"}, {"min"}, {"mean"}, {"max"}, {"last"}, {"", table::align::left}},
               all_rows_};
    for (const detail::plot_summary& plot : shown(summary_.plots)) {
      rows.add_row(
          {info_.names[plot.name], format_count(plot.count), format_quantity(plot.values.min()),
           format_quantity(plot.values.mean()), format_quantity(plot.values.max()),
           format_quantity(plot.last),
           plot.not_finite == 0 ? "" : "and " + format_count(plot.not_finite) + " not finite"});
    }
    print_table(rows, summary_.plots.size());
  }

  void print_marks() const {
    if (summary_.marks.empty()) return;
    table rows{"Marks", {{"count"}}, all_rows_};
    for (const detail::mark_summary& mark : shown(summary_.marks)) {
      rows.add_row({info_.names[mark.name], format_count(mark.count)});
    }
    print_table(rows, summary_.marks.size());
  }

  void print_losses() const {
    if (summary_.losses.empty()) {
      if (!info_.damage) out_ << "\nNo frames or scopes were lost.\n";
      return;
    }
    table rows{
        "Losses", {{"cause", table::align::left}, {"remedy", table::align::left}}, all_rows_};
    for (const loss& one : summary_.losses) {
      rows.add_row({format_count(one.count, to_string(one.item)), std::string{to_string(one.cause)},
                    std::string{detail::remedy_for(one.cause)}});
    }
    print_table(rows, 0);
  }

  void print_problems() const {
    if (info_.problems.empty()) return;
    out_ << "\nProblems\n";
    for (const error& problem : shown(info_.problems)) note(problem.message());
    note_rows_left_out(info_.problems.size());
  }

  const capture_info& info_;
  const detail::capture_summary& summary_;
};

}  // namespace

void print_text_report(std::ostream& out, const findings& found, bool all_rows) {
  print_lead(out, found, all_rows);
  text_report{out, found.info, found.diagnosis.summary, all_rows}.print();
}

}  // namespace gputap::command
