// A thread of gputap's own, inside someone else's program.
#pragma once

#include <gputap/os/signals.hpp>

#include <atomic>
#include <functional>
#include <thread>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// It blocks the signals that are the app's to handle.
class profiler_thread {
 public:
  // Throws when the process has no thread to spare.
  explicit profiler_thread(std::function<void()> body) {
    const signal_block inherited{asynchronous_signals()};
    thread_ = std::thread{std::move(body)};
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
