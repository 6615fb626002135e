#include "../kernel_choice.hpp"
#include "../layout.hpp"
#include "../units.hpp"
#include "record.hpp"

#include <fmt/core.h>

namespace gputap::command {
namespace {

std::string value_text(const stat_figure& figure) {
  const counter_info& counter = figure.counter;
  const std::optional<double> value = figure.reading.value;
  if (!value) return unknown_text;
  const bool is_share = counter.unit.empty() && counter.maximum == 1;
  const quality how = figure.reading.quality;
  const char* sign = how == quality::estimated ? "~" : how == quality::saturated ? "at least " : "";
  return sign + (is_share ? format_share(value) : format_quantity(value, counter.unit));
}

std::string label_of(const stat_figure& figure) {
  if (figure.counter.kind != counter_kind::gauge) return figure.counter.name;
  return fmt::format("{} ({})", figure.counter.name, figure.statistic);
}

void print_notice(std::ostream& out, const stat_record& record) {
  if (!record.simulated) return;
  out << (record.command.empty()
              ? simulated_notice
              : "SIMULATED: the GPU is simulated. The command is real, and does not run on it.\n");
}

void print_interval(std::ostream& out, const stat_record& record) {
  if (record.begin_ns == 0) print_notice(out, record);
  const double seconds = static_cast<double>(record.begin_ns + record.elapsed_ns) / 1e9;
  for (const stat_figure& figure : record.figures) {
    const bool is_task = figure.counter.owner == counter_owner::client;
    out << detail::printable(fmt::format("{:10.3f} {:>20}  {:<26} {:<11}  {}", seconds,
                                         value_text(figure), label_of(figure),
                                         is_task ? "task" : "device-wide", figure.counter.device))
        << '\n';
  }
}

void print_section(std::ostream& out, const stat_record& record, counter_owner owner,
                   std::string title) {
  table rows{std::move(title), {{""}, {"", table::align::left}, {"", table::align::left}}, true};
  bool any = false;
  for (const stat_figure& figure : record.figures) {
    if (figure.counter.owner != owner) continue;
    rows.add_row({label_of(figure), value_text(figure), figure.counter.device,
                  figure.reading.value ? "" : std::string{figure.reading.why_unknown}});
    any = true;
  }
  if (!any) return;
  out << '\n';
  rows.print(out);
}

std::string subject_of(const stat_record& record) {
  if (!record.command.empty()) return "`" + detail::join(record.command, " ") + "`";
  return record.pid ? fmt::format("process {}", *record.pid) : "the devices";
}

}  // namespace

void print_text(std::ostream& out, const stat_record& record) {
  if (!record.whole_run) {
    print_interval(out, record);
    return;
  }
  out << '\n';
  print_notice(out, record);
  print_paragraph(out, fmt::format("Counters for {}, over {}", subject_of(record),
                                   format_duration(static_cast<double>(record.elapsed_ns))));
  print_section(out, record, counter_owner::client, "The process and its children");
  print_section(out, record, counter_owner::device, "Device-wide, for all processes");
  if (!record.problems.empty()) out << '\n';
  for (const error& problem : record.problems) print_paragraph(out, problem.message(), 0, 2);
}

}  // namespace gputap::command
