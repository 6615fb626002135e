#include "summary.hpp"

#include "../json_rows.hpp"
#include "../output.hpp"

#include <gputap/record/options.hpp>

namespace gputap::command {

void print_note(const std::string& text) {
  std::fprintf(stderr, "gputap: %s\n", detail::printable(text).c_str());
}

std::vector<std::string> lines_about(const record_summary& summary) {
  std::vector<std::string> lines;
  if (summary.killed_by) {
    lines.push_back(detail::concat(summary.command.front(), " was killed by signal ",
                                   std::to_string(*summary.killed_by), " (",
                                   ::strsignal(*summary.killed_by), ")."));
  }
  for (const error& problem : summary.problems) lines.push_back("warning: " + problem.message());
  for (const process_capture& capture : summary.captures)
    std::ranges::move(lines_about(capture), std::back_inserter(lines));
  std::ranges::move(lines_about(summary.triggers), std::back_inserter(lines));
  for (const error& failure : summary.failures) lines.push_back(failure.message());
  return lines;
}

result<> keep_lines(const std::vector<std::string>& lines, const std::string& path) {
  std::string name = path;
  for (std::uint64_t number = 2; ::access(name.c_str(), F_OK) == 0; ++number)
    name = detail::numbered_path(path, number);
  constexpr detail::file_kind never_replaced{"new", [](std::string_view) { return false; }};
  result<output> file = output::open(name, never_replaced);
  if (!file) return file.error();
  for (const std::string& line : lines) file->stream() << detail::printable(line) << '\n';
  return file->commit();
}

void print_json(std::ostream& out, const record_summary& summary) {
  json all;
  all["command"] = summary.command;
  all["exit_status"] = summary.exit_status;
  all["reached_limit"] = summary.reached_limit;
  all["gave_up"] = summary.gave_up;
  all["killed_by"] = summary.killed_by ? json(*summary.killed_by) : json(nullptr);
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
