// Decides when a recording is over.
#pragma once

#include "captures.hpp"
#include "family.hpp"

namespace gputap::command {

// Each process's profiler enforces these itself. 0: none.
struct record_limits {
  std::uint64_t frames = 0;
  std::chrono::nanoseconds duration{};
};

// Waits for the command, and for what it leaves recording. True if it was ended at a limit.
bool follow(process_family& family, capture_folder& folder, const record_limits& limits);

}  // namespace gputap::command
