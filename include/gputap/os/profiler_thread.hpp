// A thread of gputap's own, inside someone else's program.
#pragma once

#include <gputap/os/fork.hpp>
#include <gputap/os/signals.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <thread>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Counts a thread among this module's own, for as long as it lives.
class own_thread {
 public:
  own_thread() noexcept { ++count(); }
  own_thread(const own_thread&) = delete;
  own_thread& operator=(const own_thread&) = delete;
  ~own_thread() { --count(); }

  // A process ends when its last thread does, which gputap's must not prevent. If `main` has called
  // `pthread_exit` and only they are left, this has another thread call `exit`, and returns true.
  static bool exit_if_app_has_ended() {
    struct stat64 status{};
    char letter = 0;
    // The first thread is listed until the end, but once it has ended it has no working folder. The
    // list has a link for each thread, and two more.
    if (::readlink("/proc/self/cwd", &letter, 1) >= 0 || errno != ENOENT) return false;
    const unsigned own = count();
    if (::stat64("/proc/self/task", &status) != 0 || status.st_nlink != 3 + own) return false;
    if (count() != own) return false;  // One of gputap's may have ended, and left one of the app's.
    std::thread{[] { std::exit(0); }}.detach();
    return true;
  }

 private:
  static std::atomic<unsigned>& count() noexcept {
    struct counter : std::atomic<unsigned> {};
    return process_local<counter>();
  }
};

// It blocks the signals that are the app's to handle.
class profiler_thread {
 public:
  // Throws when the process has no thread to spare.
  explicit profiler_thread(std::function<void()> body) {
    const signal_block inherited{asynchronous_signals()};
    thread_ = std::thread{[run = std::move(body)] {
      const own_thread counted;
      run();
    }};
    id_ = thread_.get_id();
  }

  profiler_thread(const profiler_thread&) = delete;
  profiler_thread& operator=(const profiler_thread&) = delete;

  // A thread that has not been joined is stuck in a system call, and owns all that it needs.
  ~profiler_thread() {
    if (thread_.joinable()) thread_.detach();
  }

  bool is_current() const noexcept { return id_ == std::this_thread::get_id(); }

  void join() {
    thread_.join();
    id_ = std::thread::id{};
  }

 private:
  std::thread thread_;
  std::atomic<std::thread::id> id_{};
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
