// The JSON of list, snapshot and stat, in one file because the JSON library is slow to compile.
// Keys are only ever added; docs/list.md and docs/stat.md list them.
#pragma once

#include <ostream>
#include <string>

namespace gputap::command {

struct machine_listing;
struct snapshot_contents;
struct stat_record;

void print_json(std::ostream& out, const machine_listing& listing);
void print_json(std::ostream& out, const snapshot_contents& saved, const std::string& folder);
void print_json(std::ostream& out, const stat_record& record);  // On one line.

}  // namespace gputap::command
