// What to look at next, once the captures have their names.
#pragma once

#include "family.hpp"
#include "summary.hpp"

namespace gputap::command {

// Lines with the top problems of the game's capture, or of a flight recorder's worst, and the
// command that opens its page. A request to stop cuts the analysis short, and leaves only that.
std::vector<std::string> advise(const record_summary& summary, process_family& family);

// The last line is the command, which is never wrapped, so that it can be copied.
void print_advice(const std::vector<std::string>& lines);

}  // namespace gputap::command
