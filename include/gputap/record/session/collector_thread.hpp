// Drives a session in real time, on a thread of its own.
#pragma once

#include <gputap/os/signals.hpp>
#include <gputap/record/session/shared_collector.hpp>

#include <utility>  // Boost 1.74 uses std::exchange without it.

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

#include <chrono>
#include <thread>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

class collector_thread {
 public:
  // Throws when the process has no descriptor or thread to spare.
  collector_thread(std::shared_ptr<shared_collector> work, std::shared_ptr<const tick_clock> clock)
      : loop_{std::make_shared<loop>(std::move(work), std::move(clock))} {
    const signal_block inherited{asynchronous_signals()};
    thread_ = std::thread{[own = loop_] { own->run(); }};
    id_ = thread_.get_id();
  }

  collector_thread(const collector_thread&) = delete;
  collector_thread& operator=(const collector_thread&) = delete;

  // A thread that has not been joined is stuck in a write, and owns all that it needs.
  ~collector_thread() {
    if (thread_.joinable()) thread_.detach();
  }

  bool is_current() const noexcept { return id_ == std::this_thread::get_id(); }

  // The thread finishes the session, and ends.
  void ask_to_finish() noexcept { loop_->context.stop(); }
  void join() {
    thread_.join();
    id_ = std::thread::id{};
    loop_.reset();
  }

 private:
  using executor = boost::asio::io_context::executor_type;
  using steady_clock = std::chrono::steady_clock;

  struct loop {
    loop(std::shared_ptr<shared_collector> its_work, std::shared_ptr<const tick_clock> its_clock)
        : work{std::move(its_work)}, clock{std::move(its_clock)} {}

    void run() noexcept {
      pthread_setname_np(pthread_self(), "gputap");
      while (!context.stopped()) {
        try {
          step();
          context.run();
        } catch (const std::exception&) {  // There was no memory for the timer.
          std::this_thread::sleep_for(std::chrono::nanoseconds{drain_pace::shortest_ns});
        }
      }
      work->finish();
    }

    void step() {
      const std::optional<std::uint64_t> deadline_ns = work->step(clock->now_ns());
      if (!deadline_ns) return;
      const std::uint64_t wait_ns = *deadline_ns - std::min(*deadline_ns, clock->now_ns());
      timer.expires_after(std::chrono::nanoseconds{static_cast<std::int64_t>(wait_ns)});
      timer.async_wait([this](const boost::system::error_code& cancelled) {
        if (!cancelled) step();
      });
    }

    std::shared_ptr<shared_collector> work;
    std::shared_ptr<const tick_clock> clock;
    boost::asio::io_context context{1};
    boost::asio::executor_work_guard<executor> keep_running{context.get_executor()};
    boost::asio::basic_waitable_timer<steady_clock, boost::asio::wait_traits<steady_clock>,
                                      executor>
        timer{context.get_executor()};
  };

  std::shared_ptr<loop> loop_;
  std::thread thread_;
  std::atomic<std::thread::id> id_{};
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
