// A function that runs at the very end of an `exit`, after the app's own handlers and static
// destructors, whose scopes a handler given to `atexit` would cut off.
#pragma once

#include <atomic>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Each module has its own.
inline std::atomic<void (*)() noexcept> exit_hook{nullptr};

// The lowest priority that a program may give makes it its module's last.
[[gnu::destructor(101)]] inline void run_exit_hook() noexcept {
  if (const auto hook = exit_hook.exchange(nullptr)) hook();
}

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
