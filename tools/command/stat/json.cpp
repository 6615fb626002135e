// The JSON of stat. Keys are only ever added; docs/reference/monitoring.md lists them.
#include "../json_rows.hpp"
#include "record.hpp"

namespace gputap::command {
namespace {

json figure_row(const stat_figure& figure) {
  json row;
  add_counter(row, figure.counter);
  row["statistic"] = figure.statistic;
  add_value(row, figure.reading);
  return row;
}

}  // namespace

void print_json(std::ostream& out, const stat_record& record) {
  json row;
  row["simulated"] = record.simulated;
  row["whole_run"] = record.whole_run;
  row["command"] = record.command.empty() ? json(nullptr) : json(record.command);
  row["pid"] = or_null(record.pid);
  row["exit_status"] = or_null(record.exit_status);
  row["begin_ns"] = record.begin_ns;
  row["elapsed_ns"] = record.elapsed_ns;
  row["counters"] = json_array(record.figures, figure_row);
  row["problems"] = json_array(record.problems, error_row);
  out << to_ascii(row) << '\n';
}

}  // namespace gputap::command
