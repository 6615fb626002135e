// Asks a flight recorder to save the frames around now. Also C++17.
#pragma once

#include <gputap/record/scopes/modules.hpp>

namespace gputap {
inline namespace v2 {
namespace detail {

// A module looks for the profiler once, under the loader's lock, which a signal handler must not
// take. So one that may trigger looks as it is loaded.
GPUTAP_DETAIL_LOCAL inline const bool has_looked_for_session = (active_recorder(), true);

}  // namespace detail

// Safe in a signal handler, on any thread and in any module. It does nothing unless a flight
// recorder runs.
GPUTAP_DETAIL_LOCAL inline void trigger() noexcept {
  if (!detail::has_looked_for_session) return;
  if (detail::recorder_table* const recorder = detail::active_recorder())
    recorder->trigger(recorder);
}

}  // namespace v2
}  // namespace gputap
