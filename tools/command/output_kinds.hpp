// How each subcommand knows its own earlier output, which is all that it may replace. Every
// release's files must stay known, so each start is spelled out here and not taken from its writer.
#pragma once

#include <gputap/os/replaceable_file.hpp>

namespace gputap::command {

inline bool starts_page(std::string_view start) {
  return start.starts_with("<!DOCTYPE html>\n") &&
         start.find("\n<title>gputap report</title>\n") != std::string_view::npos;
}

// Another program's trace in the same format does not count, since it may be an only copy.
inline bool starts_export(std::string_view start) {
  // After the first packet's tag and length: its sequence, its flags and its default clock.
  constexpr std::string_view first_packet = "\x50\x01\x68\x01\xda\x03\x03\xd0\x03\x03\x32";
  return (start.size() > 2 && start[0] == '\n' && start.substr(2).starts_with(first_packet)) ||
         start.starts_with(
             "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":") ||
         start.starts_with("kind,name,thread,tid,depth,frame,begin_ns,duration_ns,self_ns,") ||
         start.starts_with("frame,begin_ns,time_ns,usual_ns,cpu_ns,gpu_ns,gpu_quality,") ||
         start.starts_with("sampled microseconds of ");
}

// JSON, or else text that begins with the summary or with an interval's row.
inline bool starts_counts(std::string_view start) {
  if (start.starts_with(R"({"simulated":true,"whole_run":)") ||
      start.starts_with(R"({"simulated":false,"whole_run":)")) {
    return true;
  }
  std::string_view line;
  while (!start.empty() && (line.empty() || line.starts_with("SIMULATED: "))) {
    line = detail::take_until(start, '\n');
  }
  if (line.starts_with("Counters for")) {
    return line == "Counters for" || line.starts_with("Counters for `") ||
           line.starts_with("Counters for process ") ||
           line.starts_with("Counters for the devices, ");
  }
  constexpr std::size_t time_width = 10;
  return detail::parse_number<double>(detail::trim(line.substr(0, time_width))) &&
         (line.find(" task         ") != std::string_view::npos ||
          line.find(" device-wide  ") != std::string_view::npos);
}

inline constexpr detail::file_kind page_kind{"a page from `gputap report`", starts_page};
inline constexpr detail::file_kind export_kind{"an export from gputap", starts_export};
inline constexpr detail::file_kind counts_kind{"the output of `gputap stat`", starts_counts};
inline constexpr detail::file_kind new_file_kind{"empty", [](std::string_view) { return false; }};

}  // namespace gputap::command
