// Decides when a recording is over.
#pragma once

#include "limits.hpp"
#include "obstacles.hpp"

namespace gputap::command {

enum class run_outcome : std::uint8_t {
  ended,          // By itself, or by a signal that was not record's own.
  reached_limit,  // record ended it at --frames or --duration.
  gave_up,        // record ended it, since nothing was being recorded towards --duration.
};

// Waits for the command, and for what it leaves recording. It calls `on_request` for each SIGUSR1.
run_outcome follow(process_family& family, capture_folder& folder, const record_limits& limits,
                   bool is_flight, obstacle_watch& obstacles,
                   const std::function<void()>& on_request);

}  // namespace gputap::command
