#include "json_results.hpp"

#include "counter_sources.hpp"
#include "json_rows.hpp"
#include "snapshot/contents.hpp"
#include "stat/record.hpp"

namespace gputap::command {
namespace {

json rows_of(const auto& items, const auto& to_row) {
  json rows = json::array();
  for (const auto& item : items) rows.push_back(to_row(item));
  return rows;
}

json listed_counter_row(const counter_info& counter) {
  json row;
  add_counter(row, counter);
  row["disturbs"] = to_string(counter.disturbs);
  row["description"] = counter.description;
  return row;
}

json figure_row(const stat_figure& figure) {
  json row;
  add_counter(row, figure.counter);
  row["statistic"] = figure.statistic;
  add_value(row, figure.reading);
  return row;
}

}  // namespace

void print_json(std::ostream& out, const machine_listing& listing) {
  document all{out};
  all.member("simulated", listing.simulated);
  all.list("devices", listing.devices, [](const detail::drm_device& device) {
    json row;
    row["name"] = device.name;
    row["driver"] = device.driver.empty() ? json(nullptr) : json(device.driver);
    row["node"] = device.render_node.empty() ? json(nullptr) : json(device.render_node);
    return row;
  });
  all.list("sources", listing.sources, [](const listed_source& source) {
    json row;
    row["name"] = source.name;
    row["counters"] = rows_of(source.counters, listed_counter_row);
    row["problems"] = rows_of(source.problems, error_row);
    return row;
  });
  all.end();
}

void print_json(std::ostream& out, const snapshot_contents& saved, const std::string& folder) {
  document all{out};
  all.member("simulated", saved.simulated);
  all.member("folder", folder);
  all.member("files", saved.files.size());
  all.member("devices", saved.devices);
  all.member("asleep", saved.asleep);
  all.member("processes", saved.processes);
  all.member("descriptors", saved.descriptors);
  all.member("hidden_processes", saved.hidden_processes);
  all.member("skipped", saved.skipped);
  all.end();
}

void print_json(std::ostream& out, const stat_record& record) {
  json row;
  row["simulated"] = record.simulated;
  row["whole_run"] = record.whole_run;
  row["command"] = record.command.empty() ? json(nullptr) : json(record.command);
  row["pid"] = or_null(record.pid);
  row["exit_status"] = or_null(record.exit_status);
  row["begin_ns"] = record.begin_ns;
  row["elapsed_ns"] = record.elapsed_ns;
  row["counters"] = rows_of(record.figures, figure_row);
  row["problems"] = rows_of(record.problems, error_row);
  out << to_ascii(row) << '\n';
}

}  // namespace gputap::command
