#include "failure.hpp"

#include "../json_rows.hpp"
#include "../layout.hpp"

#include <fmt/core.h>

namespace gputap::command::comparing {
namespace {

std::string which_run(const failed_run& failure) {
  return fmt::format("in run {} of the {} build,", failure.number, failure.side);
}

// Indented, which makes it a block of code in Markdown too.
void print_transcript(std::ostream& out, const failed_run& failure) {
  print_paragraph(out << '\n', "$ " + failure.command, 4, 2);
  for (const std::string& line : failure.last_lines) print_paragraph(out, line, 4, 2);
  if (failure.kept_log) {
    print_paragraph(out, "(All its output is in " + *failure.kept_log + ", beside any capture.)",
                    4);
  } else {
    out << "\n--keep DIR keeps each run's capture and all its output.\n";
  }
}

}  // namespace

void print_failure_text(std::ostream& out, const failed_run& failure) {
  print_paragraph(out, fmt::format("Failed: {} {}.", which_run(failure), failure.reason), 0, 2);
  print_transcript(out, failure);
}

void print_failure_markdown(std::ostream& out, const failed_run& failure) {
  out << fmt::format("**Failed:** {} {}.\n", which_run(failure), detail::printable(failure.reason));
  print_transcript(out, failure);
}

void print_failure_json(std::ostream& out, const failed_run& failure) {
  json row;
  row["side"] = failure.side;
  row["run"] = failure.number;
  row["command"] = failure.command;
  row["reason"] = failure.reason;
  row["last_lines"] = failure.last_lines;
  row["log"] = or_null(failure.kept_log);
  document whole{out};
  whole.member("verdict", "failed");
  whole.member("failure", row);
  whole.end();
}

}  // namespace gputap::command::comparing
