// Finishes the recordings of processes that ended without `exit`, from the rings that they left.
#pragma once

#include "captures.hpp"
#include "family.hpp"
#include "logs.hpp"

namespace gputap::command {

// After a crash, the ring becomes a capture of its own, with a trigger that says so. After any
// other ending, it completes the process's capture, or gives the hitches that were not saved yet.
// Those that the process never saw are added to its log. Returns the warnings.
std::vector<error> settle_endings(const capture_folder& folder, const process_family& family,
                                  bool reached_limit, std::vector<process_log>& logs);

// A last frame has no time, so no figure shows that it never ended. This marks the captures of
// processes that had frozen when they were stopped. Returns the warnings.
std::vector<error> note_freezes(const std::vector<process_capture>& captures,
                                const process_family& family, bool reached_limit);

}  // namespace gputap::command
