// Every trigger of a run, and the capture that has it.
#pragma once

#include "../process_capture.hpp"
#include "logs.hpp"

namespace gputap::command {

struct process_trigger : listed_trigger {
  std::string process{};
  std::int32_t pid = 0;
};

// Oldest first. The captures have their final paths.
std::vector<process_trigger> list_triggers(const std::vector<process_log>& logs,
                                           const std::vector<process_capture>& captures);

// A count, and a line for each, or for the worst if there are many.
std::vector<std::string> lines_about(const std::vector<process_trigger>& triggers);

}  // namespace gputap::command
