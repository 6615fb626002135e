// Keeps gputap out of the app's signals, without installing a handler.
#pragma once

#include <pthread.h>
#include <signal.h>

#include <cerrno>
#include <initializer_list>

namespace gputap::inline v2::detail {

inline sigset_t signal_set(std::initializer_list<int> signals) noexcept {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : signals) sigaddset(&set, number);
  return set;
}

// Every signal but those that a fault raises. Blocking those would bypass the app's crash handler.
inline sigset_t asynchronous_signals() noexcept {
  sigset_t set;
  sigfillset(&set);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&set, fault);
  return set;
}

// Blocks signals on this thread for its lifetime. A thread started meanwhile inherits that.
class signal_block {
 public:
  explicit signal_block(const sigset_t& set) noexcept {
    pthread_sigmask(SIG_BLOCK, &set, &before_);
  }
  signal_block(const signal_block&) = delete;
  signal_block& operator=(const signal_block&) = delete;
  ~signal_block() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// Puts off this thread's cancellation, which would end the app if it unwound a noexcept function.
class cancellation_block {
 public:
  cancellation_block() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  cancellation_block(const cancellation_block&) = delete;
  cancellation_block& operator=(const cancellation_block&) = delete;
  ~cancellation_block() { pthread_setcancelstate(before_, &before_); }

 private:
  int before_ = 0;
};

// A write to a closed pipe, or past the limit on file size, would otherwise kill the app.
class write_signal_guard {
 public:
  // Call this after a write has failed with that errno.
  void discard_signal_for(int error_number) const noexcept {
    if (error_number != EPIPE && error_number != EFBIG) return;
    const sigset_t raised = signal_set({error_number == EPIPE ? SIGPIPE : SIGXFSZ});
    const timespec at_once{};
    sigtimedwait(&raised, nullptr, &at_once);
  }

 private:
  signal_block blocked_{signal_set({SIGPIPE, SIGXFSZ})};
};

}  // namespace gputap::inline v2::detail
