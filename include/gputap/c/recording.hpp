// C's start, stop, frames and one-shot traces, which all go to the hosted recording.
#pragma once

#include <gputap/c/error_text.hpp>
#include <gputap/c/scopes.hpp>
#include <gputap/hosted/holds.hpp>
#include <gputap/trigger.hpp>

#include <atomic>

namespace gputap::inline v2::detail {

// gputap_stop takes no argument, so a module remembers what its starts did. Only the stop of a
// start that took a hold may release one.
GPUTAP_DETAIL_LOCAL inline std::atomic<std::uint32_t> starts_with_hold{0};
GPUTAP_DETAIL_LOCAL inline std::atomic<std::uint32_t> starts_without_hold{0};

inline bool decrement_unless_zero(std::atomic<std::uint32_t>& count) noexcept {
  std::uint32_t seen = count;
  while (seen != 0 && !count.compare_exchange_weak(seen, seen - 1)) continue;
  return seen != 0;
}

// NOLINTBEGIN(misc-definitions-in-headers): one file of each module includes this.

extern "C" bool gputap_start() {
  const hold_outcome hold = acquire_hold();
  ++(hold.is_held ? starts_with_hold : starts_without_hold);
  return to_c(hold.status);
}

extern "C" void gputap_stop() {
  if (!decrement_unless_zero(starts_without_hold) && decrement_unless_zero(starts_with_hold)) {
    release_hold();
  } else {
    finish_trace();
  }
}

extern "C" void gputap_trigger() { gputap::trigger(); }

GPUTAP_DETAIL_LOCAL inline gputap_frame begin_c_frame(const given_stream* stream) noexcept {
  recorder_table* const recorder = active_recorder();
  if (recorder == nullptr) return {};
  const scope_token begun = recorder->begin_frame(recorder, &this_thread, stream);
  follow_frame();
  return {to_c(begun)};
}

extern "C" gputap_frame gputap_begin_frame() { return begin_c_frame(nullptr); }

extern "C" gputap_frame gputap_begin_frame_of(const char* stream) {
  const given_stream named{dynamic_name(stream), static_cast<uint32_t>(frame_stream_kind::named)};
  return begin_c_frame(&named);
}

extern "C" void gputap_end_frame(gputap_frame frame) {
  const scope_token begun = from_c(frame.detail);
  if (begun.ring != nullptr) begun.ring->recorder->end_frame(begun);
}

extern "C" bool gputap_arm_one_shot() {
  const hosted_table* const hosted = find_hosted_table();
  if (hosted != nullptr) return to_c(receive_error(hosted->arm_trace));
  return to_c(catching("arm the one-shot trace", []() -> result<> { return nothing_to_arm(); }));
}

extern "C" bool gputap_is_tracing() { return follow_frame(); }

extern "C" void gputap_flag_batch(const char* name, bool (*signaled)(void* context), void* context,
                                  void (*destroy)(void* context)) {
  flag_batch(name, {signaled, destroy, context});
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace gputap::inline v2::detail
