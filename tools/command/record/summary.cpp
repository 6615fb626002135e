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
  all["problems"] = json::array();
  for (const error& problem : summary.problems) all["problems"].push_back(error_row(problem));
  out << to_ascii(all) << '\n';
}

}  // namespace gputap::command
