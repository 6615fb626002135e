// What the parts of gputap that a profiler does not own ask of it, whichever module it is in.
#pragma once

#include <gputap/capture/records.hpp>
#include <gputap/core/exceptions.hpp>
#include <gputap/record/scopes/hot_path.hpp>

namespace gputap::inline v2::detail {

// The running profiler's time, or 0.
GPUTAP_DETAIL_LOCAL inline std::uint64_t profiler_now_ns() noexcept {
  recorder_table* const recorder = active_recorder();
  return recorder == nullptr ? 0 : recorder->read_clock(recorder, &this_thread);
}

// Differs between sessions.
GPUTAP_DETAIL_LOCAL inline std::uint64_t current_session() noexcept {
  return active_recorder() == nullptr ? session_state::idle
                                      : __atomic_load_n(&this_module.state, __ATOMIC_RELAXED);
}

// A scope that is known only in hindsight, as `recorder_table::extend_scope` describes.
GPUTAP_DETAIL_LOCAL inline void extend_scope(const given_name& name,
                                             std::uint64_t length_ns) noexcept {
  recorder_table* const recorder = active_recorder();
  if (recorder != nullptr && recorder->size > offsetof(recorder_table, extend_scope)) {
    recorder->extend_scope(recorder, &this_thread, &name, length_ns);
  }
}

// As `recorder_table::alert` describes.
GPUTAP_DETAIL_LOCAL inline void alert_profiler() noexcept {
  recorder_table* const recorder = active_recorder();
  if (recorder != nullptr && recorder->size > offsetof(recorder_table, alert))
    recorder->alert(recorder);
}

// Adds a record of any kind that has a chunk of its own to the running profiler's capture. It takes
// a lock and allocates, so it suits what happens a few times a frame.
template <class Record>
GPUTAP_DETAIL_LOCAL void add_record(const Record& record) noexcept {
  recorder_table* const recorder = active_recorder();
  if (recorder == nullptr) return;
  ran_without_throwing([&] {
    const std::string bytes = encode_record(record);
    recorder->add_records(recorder, static_cast<std::uint32_t>(record_kind<Record>::type),
                          bytes.data(), bytes.size());
  });
}

// Puts it among the running profiler's `problems()`, and in its capture.
GPUTAP_DETAIL_LOCAL inline void report_problem(const error& problem) noexcept {
  add_record(problem);
}

}  // namespace gputap::inline v2::detail
