#include "summary.hpp"

#include "../json_rows.hpp"
#include "../output.hpp"
#include "../units.hpp"

namespace gputap::command {

void print_note(const std::string& text) {
  std::fprintf(stderr, "gputap: %s\n", detail::printable(text).c_str());
}

void print_text(const record_summary& summary) {
  for (const error& problem : summary.problems) print_warning(problem);
  for (const process_capture& capture : summary.captures) {
    const capture_info& info = capture.info;
    print_note(detail::concat("wrote ", capture.path.native(), ": ",
                              format_count(capture.frames, "frame"), " (",
                              format_count(capture.timed_frames), " with GPU time) in ",
                              format_duration(static_cast<double>(info.end_ns - info.begin_ns)),
                              ", from ", info.process, " (pid ", std::to_string(info.pid), ")"));
  }
}

void print_json(std::ostream& out, const record_summary& summary) {
  json all;
  all["command"] = summary.command;
  all["exit_status"] = summary.exit_status;
  all["reached_limit"] = summary.reached_limit;
  all["captures"] = json::array();
  for (const process_capture& capture : summary.captures) {
    json& row = all["captures"].emplace_back();
    row["path"] = capture.path.native();
    row["process"] = capture.info.process;
    row["pid"] = capture.info.pid;
    row["frames"] = capture.frames;
    row["frames_with_gpu_time"] = capture.timed_frames;
    row["duration_ns"] = capture.info.end_ns - capture.info.begin_ns;
    row["finished"] = !capture.info.damage;
  }
  all["problems"] = json::array();
  for (const error& problem : summary.problems) all["problems"].push_back(error_row(problem));
  out << to_ascii(all) << '\n';
}

}  // namespace gputap::command
