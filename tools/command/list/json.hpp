// What `gputap list --json` prints.
#pragma once

#include "../counter_sources.hpp"

#include <ostream>

namespace gputap::command {

void print_json(std::ostream& out, const machine_listing& listing);

}  // namespace gputap::command
