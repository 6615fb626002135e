// What the command's processes have told in their logs: see <gputap/capture/session_log.hpp>.
#pragma once

#include <gputap/capture/contents.hpp>

#include <filesystem>

namespace gputap::command {

struct process_log {
  capture_info info;          // With its problems, and every trigger.
  std::uint64_t settled = 0;  // The triggers after this many were still waiting to be saved.
  std::vector<error> failures{};
};

// Oldest first. One that cannot be read is left out.
std::vector<process_log> read_logs(const std::vector<std::filesystem::path>& paths);

}  // namespace gputap::command
