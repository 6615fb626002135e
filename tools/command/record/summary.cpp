#include "summary.hpp"

#include "../json_rows.hpp"
#include "../output.hpp"

namespace gputap::command {

void print_note(const std::string& text) {
  std::fprintf(stderr, "gputap: %s\n", detail::printable(text).c_str());
}

void print_text(const record_summary& summary) {
  for (const error& problem : summary.problems) print_warning(problem);
  for (const process_capture& capture : summary.captures) {
    for (const std::string& line : lines_about(capture)) print_note(line);
  }
  for (const std::string& line : lines_about(summary.triggers)) print_note(line);
  for (const error& failure : summary.failures) print_error(failure);
}

void print_json(std::ostream& out, const record_summary& summary) {
  json all;
  all["command"] = summary.command;
  all["exit_status"] = summary.exit_status;
  all["reached_limit"] = summary.reached_limit;
  all["captures"] = json::array();
  for (const process_capture& capture : summary.captures) {
    all["captures"].push_back(capture_row(capture));
  }
  all["triggers"] = json::array();
  for (const process_trigger& one : summary.triggers) {
    json& row = all["triggers"].emplace_back();
    row["kind"] = std::string{to_string(one.kind)};
    row["frame"] = one.frame;
    row["frame_ns"] = one.kind <= trigger_kind::hang ? json(one.value) : json(nullptr);
    row["process"] = one.process;
    row["pid"] = one.pid;
    row["capture"] = one.capture.empty() ? json(nullptr) : json(one.capture);
  }
  all["errors"] = json::array();
  for (const error& failure : summary.failures) all["errors"].push_back(error_row(failure));
  all["problems"] = json::array();
  for (const error& problem : summary.problems) all["problems"].push_back(error_row(problem));
  out << to_ascii(all) << '\n';
}

}  // namespace gputap::command
