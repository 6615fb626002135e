// Drives a task in real time, on a thread of its own.
#pragma once

#include <gputap/os/signals.hpp>
#include <gputap/record/tick_clock.hpp>

#include <utility>  // Boost 1.74 uses std::exchange without it.

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <chrono>
#include <thread>

namespace gputap::inline v1::detail {

class timer_thread {
 public:
  // Throws when the process has no descriptor or thread to spare.
  explicit timer_thread(std::shared_ptr<const tick_clock> clock) : clock_{std::move(clock)} {
    const signal_block inherited{asynchronous_signals()};
    thread_ = std::thread{[this] {
      pthread_setname_np(pthread_self(), "gputap");
      run_until_stopped();
    }};
  }

  timer_thread(const timer_thread&) = delete;
  timer_thread& operator=(const timer_thread&) = delete;
  ~timer_thread() {
    context_.stop();
    thread_.join();
  }

  // Once only.
  void schedule(virtual_clock::task task) {
    task_ = std::move(task);
    boost::asio::post(context_, [this] { run_task(); });
  }

 private:
  using executor = boost::asio::io_context::executor_type;
  using steady_clock = std::chrono::steady_clock;
  using timer = boost::asio::basic_waitable_timer<steady_clock,
                                                  boost::asio::wait_traits<steady_clock>, executor>;

  // If even a timer cannot be allocated, the task rests: rings fill, and count what they drop.
  void run_until_stopped() noexcept {
    try {
      context_.run();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  void run_task() {
    const std::optional<std::uint64_t> deadline_ns = task_(clock_->now_ns());
    if (!deadline_ns) return;
    const std::uint64_t wait_ns = *deadline_ns - std::min(*deadline_ns, clock_->now_ns());
    timer_.expires_after(std::chrono::nanoseconds{static_cast<std::int64_t>(wait_ns)});
    timer_.async_wait([this](const boost::system::error_code& cancelled) {
      if (!cancelled) run_task();
    });
  }

  std::shared_ptr<const tick_clock> clock_;
  virtual_clock::task task_;
  boost::asio::io_context context_{1};
  boost::asio::executor_work_guard<executor> keep_running_{context_.get_executor()};
  timer timer_{context_.get_executor()};
  std::thread thread_;
};

}  // namespace gputap::inline v1::detail
