// What record says at the end. JSON keys are only ever added; docs/reference/command.md lists them.
#pragma once

#include "captures.hpp"
#include "trigger_table.hpp"

#include <ostream>

namespace gputap::command {

struct record_summary {
  std::vector<std::string> command;
  int exit_status = 0;  // The command's own.
  bool reached_limit = false;
  bool gave_up = false;
  std::optional<int> killed_by{};  // Unless record sent that signal, or the player's Ctrl+C did.
  std::vector<process_capture> captures{};  // The game's, the rest, then those with triggers.
  std::vector<process_trigger> triggers{};
  std::vector<error> problems{};
  std::vector<error> failures{};  // What could not be recorded or written.
};

void print_note(const std::string& text);
std::vector<std::string> lines_about(const record_summary& summary);  // Each is a note.

// Writes the lines to a new file of that name, or else of the next free number.
result<> keep_lines(const std::vector<std::string>& lines, const std::string& path);

void print_json(std::ostream& out, const record_summary& summary);  // On one line.

}  // namespace gputap::command
