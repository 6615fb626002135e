// The three forms of a run that failed, which takes the place of a comparison.
#pragma once

#include "turns.hpp"

#include <ostream>

namespace gputap::command::comparing {

void print_failure_text(std::ostream& out, const failed_run& failure);
void print_failure_markdown(std::ostream& out, const failed_run& failure);
void print_failure_json(std::ostream& out, const failed_run& failure);

}  // namespace gputap::command::comparing
