#include "summary.hpp"

#include "../json_rows.hpp"
#include "../output.hpp"
#include "../units.hpp"

namespace gputap::command {

void print_note(const std::string& text) {
  std::fprintf(stderr, "gputap: %s\n", detail::printable(text).c_str());
}

namespace {

// What was open matters where the app got no further.
bool shows_open_scopes(const process_capture& capture) {
  return std::ranges::any_of(capture.info.triggers, [](const captured_trigger& why) {
    return why.kind == trigger_kind::crash || why.kind == trigger_kind::hang;
  });
}

json capture_row(const process_capture& capture) {
  json row;
  row["path"] = capture.path.native();
  row["process"] = capture.info.process;
  row["pid"] = capture.info.pid;
  row["frames"] = capture.frames;
  row["frames_with_gpu_time"] = capture.timed_frames;
  row["duration_ns"] = capture.info.end_ns - capture.info.begin_ns;
  row["finished"] = !capture.info.damage;
  row["triggers"] = json::array();
  for (const captured_trigger& why : capture.info.triggers) {
    json& one = row["triggers"].emplace_back();
    one["kind"] = std::string{to_string(why.kind)};
    one["frame"] = why.frame;
  }
  row["open_scopes"] = json::array();
  for (const auto& [thread, names] : capture.open_scopes) {
    json& one = row["open_scopes"].emplace_back();
    one["thread"] = capture.info.threads[thread].name;
    one["tid"] = capture.info.threads[thread].tid;
    one["scopes"] = names;
  }
  return row;
}

}  // namespace

std::vector<std::string> lines_about(const process_capture& capture) {
  const capture_info& info = capture.info;
  std::vector<std::string> lines{
      detail::concat("wrote ", capture.path.native(), ": ", format_count(capture.frames, "frame"),
                     " (", format_count(capture.timed_frames), " with GPU time) in ",
                     format_duration(static_cast<double>(info.end_ns - info.begin_ns)), ", from ",
                     info.process, " (pid ", std::to_string(info.pid), ")")};
  if (info.triggers.empty()) return lines;
  const captured_trigger& why = info.triggers[0];
  lines.push_back(detail::concat(
      "  trigger: ", to_string(why.kind),
      why.frame == 0 ? "" : ", at frame " + std::to_string(why.frame),
      why.kind <= trigger_kind::hang ? " (" + format_duration(why.value) + ")" : "",
      info.triggers.size() == 1 ? ""
                                : ", and " + std::to_string(info.triggers.size() - 1) + " more"));
  if (!shows_open_scopes(capture)) return lines;
  for (const auto& [thread, names] : capture.open_scopes) {
    lines.push_back(
        detail::concat("  open on ", info.threads[thread].name, ": ", detail::join(names, " > ")));
  }
  if (capture.open_scopes.empty()) lines.emplace_back("  no scope was open");
  return lines;
}

void print_text(const record_summary& summary) {
  for (const error& problem : summary.problems) print_warning(problem);
  for (const process_capture& capture : summary.captures) {
    for (const std::string& line : lines_about(capture)) print_note(line);
  }
}

void print_json(std::ostream& out, const process_capture& capture) {
  out << to_ascii(capture_row(capture)) << '\n';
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
