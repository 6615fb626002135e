// What the parts of gputap that a profiler does not own ask of it, whichever module it is in.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/record/scopes/hot_path.hpp>

namespace gputap::inline v2::detail {

// The running profiler's time, or 0.
GPUTAP_DETAIL_LOCAL inline std::uint64_t profiler_now_ns() noexcept {
  recorder_table* const recorder = active_recorder();
  return recorder == nullptr ? 0 : recorder->read_clock(recorder, &this_thread);
}

// Differs between runs.
GPUTAP_DETAIL_LOCAL inline std::uint64_t current_session() noexcept {
  return active_recorder() == nullptr ? session_state::idle
                                      : __atomic_load_n(&this_module.state, __ATOMIC_RELAXED);
}

// Puts it among the running profiler's `problems()`, and in its capture.
GPUTAP_DETAIL_LOCAL inline void report_problem(const error& problem) noexcept {
  if (recorder_table* const recorder = active_recorder()) {
    recorder->give_problem(recorder, problem.operation.c_str(), problem.cause.c_str(),
                           problem.remedy.c_str());
  }
}

}  // namespace gputap::inline v2::detail
