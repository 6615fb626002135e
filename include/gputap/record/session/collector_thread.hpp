// Drives a session in real time, on a thread of its own.
#pragma once

#include <gputap/os/signals.hpp>
#include <gputap/record/session/shared_collector.hpp>

#include <chrono>
#include <condition_variable>
#include <thread>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

class collector_thread {
 public:
  // Throws when the process has no thread to spare.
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
  void ask_to_finish() noexcept { loop_->stop(); }
  void join() {
    thread_.join();
    id_ = std::thread::id{};
    loop_.reset();
  }

 private:
  class loop {
   public:
    loop(std::shared_ptr<shared_collector> work, std::shared_ptr<const tick_clock> clock)
        : work_{std::move(work)}, clock_{std::move(clock)} {}

    void run() noexcept {
      pthread_setname_np(pthread_self(), "gputap");
      while (wait_for(step())) {
      }
      work_->finish();
    }

    void stop() noexcept {
      const std::lock_guard lock{mutex_};
      is_stopping_ = true;
      stopped_.notify_one();
    }

   private:
    // Returns how long to wait before the next step, or nothing if none is left.
    std::optional<std::uint64_t> step() noexcept {
      try {
        const std::optional<std::uint64_t> deadline_ns = work_->step(clock_->now_ns());
        if (!deadline_ns) return std::nullopt;
        return *deadline_ns - std::min(*deadline_ns, clock_->now_ns());
      } catch (const std::exception&) {  // A virtual clock is the user's code.
        return drain_pace::shortest_ns;
      }
    }

    // False once it has been stopped. With no time given, it waits for that.
    bool wait_for(std::optional<std::uint64_t> wait_ns) {
      const auto is_stopping = [this] { return is_stopping_; };
      std::unique_lock lock{mutex_};
      if (wait_ns) {
        stopped_.wait_for(lock, std::chrono::nanoseconds{static_cast<std::int64_t>(*wait_ns)},
                          is_stopping);
      } else {
        stopped_.wait(lock, is_stopping);
      }
      return !is_stopping_;
    }

    std::shared_ptr<shared_collector> work_;
    std::shared_ptr<const tick_clock> clock_;
    std::mutex mutex_;
    std::condition_variable stopped_;
    bool is_stopping_ = false;
  };

  std::shared_ptr<loop> loop_;
  std::thread thread_;
  std::atomic<std::thread::id> id_{};
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
