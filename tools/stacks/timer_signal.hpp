// Timers that call a function on a thread, through a signal that the app cannot know of.
//
// glibc keeps signal 33 for `setuid`, and lets no app block, handle, query or wait for it.
// Debuggers pass it on in silence. gputap's handler goes in front of glibc's, and leaves to that
// whatever is not from one of these timers.
#pragma once

#include <csignal>
#include <cstdint>
#include <ctime>
#include <optional>

namespace gputap::stacks {

// It must never be destroyed, since a signal may still be on its way.
struct timer_target {
  // Runs in the handler, with all signals blocked. `expiries` is 1, or more if some came together.
  void (*fire)(timer_target& self, ucontext_t& interrupted, std::uint64_t expiries) noexcept;
};

// False if the C library does not use the signal in that way. Call it on a thread other than the
// process's first, since glibc sets its own handler when the second is made.
bool install_timer_handler();

// CLOCK_MONOTONIC, by the C library's own function and not a sanitizer's. Safe in the handler.
std::uint64_t handler_now_ns() noexcept;

// A forked child inherits no timer, so it must not use or destroy its parent's.
class thread_timer {
 public:
  thread_timer(clockid_t clock, std::int32_t tid, timer_target& target) noexcept;
  thread_timer(const thread_timer&) = delete;
  thread_timer& operator=(const thread_timer&) = delete;
  ~thread_timer();

  // A delay of 0 stops it, and a period of 0 makes it fire once. Thread-safe.
  void set(std::uint64_t delay_ns, std::uint64_t period_ns = 0) const noexcept;

 private:
  std::optional<timer_t> id_;
};

}  // namespace gputap::stacks
