// The tables of counters: those that were sampled, and those that were measured on scopes.
#pragma once

#include "cells.hpp"

#include <gputap/core/throttle.hpp>

#include <map>
#include <set>

namespace gputap::command {

inline table_cell counter_cell(const counter_info& counter, std::optional<double> value,
                               quality how, std::string_view suffix = {}) {
  const std::string text =
      is_share(counter) ? format_share(value) : format_quantity(value, counter.unit);
  return lower_bound_if(
      how == quality::saturated,
      estimate_if(how == quality::estimated, figure_cell(detail::concat(text, suffix), value)));
}

// Whether a limit held at the end says little, so a throttle reason gives its share of the time.
inline bool is_share_of_time(const detail::counter_summary& one) {
  return one.intervals.mean() &&
         one.counter->name.starts_with(detail::counter_of(detail::throttle_reason::any).name);
}

inline table_cell whole_run_cell(const detail::counter_summary& one) {
  if (!is_share_of_time(one)) return counter_cell(*one.counter, one.run.value, one.run.quality);
  const std::optional<double> mean = one.intervals.mean();
  return estimate_if(true, figure_cell(format_share(mean), mean));
}

inline std::string name_with_device(const counter_info& counter) {
  return counter.device.empty() ? counter.name : counter.name + " (" + counter.device + ")";
}

// Explains the signs that `counter_cell` gives to values of these qualities.
inline void explain_signs(report_table& out, const std::set<quality>& qualities) {
  if (qualities.contains(quality::estimated)) {
    out.notes.emplace_back("~ is estimated: sampled, or scaled up from part of the time.");
  }
  if (qualities.contains(quality::saturated)) {
    out.notes.emplace_back(">= is a lower bound: the counter saturated, or saw only a part.");
  }
}

inline void counters_table(const table_context& report) {
  if (report.summary.counters.empty()) return;
  report_table out{"Counters",
                   {text_column("name"),
                    {"whole run"},
                    {"min"},
                    {"max"},
                    {"known"},
                    text_column("owner"),
                    text_column("class")},
                   "device"};
  const auto to_row = [](const detail::counter_summary& one) {
    const counter_info& counter = *one.counter;
    const char* const rate = counter.kind == counter_kind::total ? "/s" : "";
    return table_row{{text_cell(counter.name), whole_run_cell(one),
                      counter_cell(counter, one.intervals.min(), one.interval_quality, rate),
                      counter_cell(counter, one.intervals.max(), one.interval_quality, rate),
                      figure_cell(format_share(one.known_share), one.known_share),
                      text_cell(to_string(counter.owner)), text_cell(to_string(counter.counting))},
                     counter.device.empty() ? "(no device)" : counter.device};
  };
  std::set<quality> qualities;
  std::map<std::string_view, std::vector<std::string>> unknown_by_reason;
  for (const auto& one : out.set_rows(report.summary.counters, report.limits.rows, to_row)) {
    qualities.insert({one.run.quality, one.interval_quality});
    if (!one.run.value && !is_share_of_time(one))
      unknown_by_reason[one.run.why_unknown].push_back(one.counter->name);
  }
  explain_signs(out, qualities);
  for (const auto& [reason, names] : unknown_by_reason) {
    out.notes.push_back(fmt::format("Unknown, as {}: {}.", reason, detail::join(names, ", ")));
  }
  report.draw(out);
}

inline void draw_measurements(const table_context& report, const char* title, const char* group,
                              const std::vector<detail::measurement_summary>& rows) {
  if (rows.empty()) return;
  report_table out{
      title,
      {text_column("counter"), {"count"}, {"unknown"}, {"sum"}, {"mean"}, {"min"}, {"max"}},
      group};
  const auto to_row = [&](const detail::measurement_summary& one) {
    const auto cell = [&](std::optional<double> value) {
      return counter_cell(*one.counter, value, one.quality);
    };
    return table_row{
        {text_cell(name_with_device(*one.counter)), count_cell(one.count), count_cell(one.unknown),
         one.counter->kind == counter_kind::total ? cell(one.sum()) : text_cell(""),
         cell(one.values.mean()), cell(one.values.min()), cell(one.values.max())},
        report.info.names[one.scope]};
  };
  std::set<quality> qualities;
  for (const auto& one : out.set_rows(rows, report.limits.rows, to_row)) {
    qualities.insert(one.quality);
  }
  explain_signs(out, qualities);
  report.draw(out);
}

inline void measurements_table(const table_context& report) {
  draw_measurements(report, "Measured on scopes", "scope", report.summary.measurements);
}

}  // namespace gputap::command
