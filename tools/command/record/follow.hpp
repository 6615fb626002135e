// Decides when a recording is over.
#pragma once

#include "limits.hpp"
#include "obstacles.hpp"

namespace gputap::command {

// Waits for the command, and for what it leaves recording. True if it was ended at a limit. It
// calls `on_request` for each SIGUSR1.
bool follow(process_family& family, capture_folder& folder, const record_limits& limits,
            bool is_flight, obstacle_watch& obstacles, const std::function<void()>& on_request);

}  // namespace gputap::command
