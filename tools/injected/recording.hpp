// How the GL preload and the Vulkan layer record, as code in an app that did not ask for it.
#pragma once

#include "preserving_errno.hpp"
#include "stack_sampler.hpp"
#include "trace_requests.hpp"

#include <gputap/core/settings_text.hpp>
#include <gputap/hosted/holds.hpp>
#include <gputap/os/fork.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

#include <cstdio>
#include <mutex>

namespace gputap::injected {

inline void start_sampling() noexcept {
  stack_sampler.start();
  if (stack_sampler.is_loaded || ::secure_getenv("GPUTAP_STACKS") == nullptr) return;
  detail::report_problem(detail::make_error(
      std::errc::no_such_file_or_directory, "sample call stacks",
      "libgputap_stacks.so could not be loaded", "Install all of gputap's lib/gputap"));
}

// Takes a hold that lasts until the process exits, or says why it cannot.
inline void take_hold() noexcept {
  const detail::hold_outcome hold = detail::acquire_hold();
  if (hold.is_held) trace_requests::get().open();
  if (hold.status) return start_sampling();
  detail::ran_without_throwing(
      [&] { std::fprintf(stderr, "gputap: %s\n", hold.status.error().message().c_str()); });
}

// When a recording that GPUTAP_DELAY has put off is to begin, or 0.
inline std::atomic<std::uint64_t>& delayed_start_ns() noexcept {
  struct due : std::atomic<std::uint64_t> {};
  return detail::process_local<due>();
}

// The first call in each process begins the recording, or its delay.
inline void start_recording() noexcept {
  struct first_call : std::once_flag {};
  std::call_once(detail::process_local<first_call>(), [] {
    const char* const text = ::secure_getenv("GPUTAP_DELAY");
    const auto delay = detail::duration_from(text == nullptr ? "" : text);
    if (!delay) return take_hold();
    delayed_start_ns() = detail::monotonic_ns() + static_cast<std::uint64_t>(delay->count());
  });
}

// Call it just before each frame begins. A delayed recording starts here and on no thread of its
// own, since counters that the user has named may count the thread that opens them.
inline void prepare_frame() noexcept {
  std::atomic<std::uint64_t>& due_ns = delayed_start_ns();
  if (const std::uint64_t ns = due_ns.load(std::memory_order_relaxed); ns != 0) [[unlikely]] {
    if (detail::monotonic_ns() >= ns && due_ns.exchange(0) != 0) take_hold();
  }
  trace_requests::get().serve();
}

}  // namespace gputap::injected
