// Keeps calls out of another vendor's library once `exit` may have run its destructors. gputap's
// threads go on sampling until the very end of the process, so they would otherwise meet those.
#pragma once

#include <gputap/os/fork.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Thread-safe. Each module has its own.
class exit_gate {
 public:
  static bool is_closed() noexcept { return process_local<exit_gate>().is_closed_; }

  // Exit handlers run last first, so the gate closes before all that are registered by now. Call
  // it once the library is loaded.
  static void close_before_earlier_handlers() noexcept {
    std::atexit(close);
    // Before `main`, that is too soon: the handler would run among the modules' finalizers, in the
    // loader's order. But `exit` begins by destroying its caller's thread-local objects.
    if (::syscall(SYS_gettid) == ::getpid()) [[maybe_unused]]
      thread_local const closer at_exit;
  }

  // Returns `if_closed` in place of the call's result.
  template <class Result, class... Arguments>
  static Result call(Result if_closed, Result (*function)(Arguments...), Arguments... arguments) {
    exit_gate& self = process_local<exit_gate>();
    ++self.callers_;
    const bool may_call = !self.is_closed_;
    const Result made = may_call ? function(arguments...) : if_closed;
    // A function's first call may have made static objects.
    if (may_call && self.is_new(reinterpret_cast<const void*>(function))) {
      close_before_earlier_handlers();
    }
    --self.callers_;
    return made;
  }

 private:
  struct closer {
    ~closer() { close(); }
  };

  // It waits for the calls that have begun, but a library that hangs must not hang the exit.
  static void close() noexcept {
    constexpr int longest_wait_ms = 2000;
    exit_gate& self = process_local<exit_gate>();
    if (self.is_closed_.exchange(true)) return;
    for (int waited_ms = 0; waited_ms < longest_wait_ms && self.callers_ != 0; ++waited_ms) {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
  }

  // Allocates nothing, since destructors call it. Beyond the table's size, no function is new.
  bool is_new(const void* function) noexcept {
    for (std::atomic<const void*>& slot : called_) {
      const void* known = nullptr;
      if (slot.compare_exchange_strong(known, function)) return true;
      if (known == function) break;
    }
    return false;
  }

  std::atomic<bool> is_closed_{false};
  std::atomic<int> callers_{0};
  std::array<std::atomic<const void*>, 64> called_{};
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
