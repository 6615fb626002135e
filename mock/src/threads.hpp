// The threads of the process under test: the app's own, which is all callers as one, and those of
// its drivers. Every total is right at any instant, also in the middle of a call that passes time.
#pragma once

#include <gputap/core/clock.hpp>

#include "units.hpp"

#include <unistd.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace gputap::inline v2::mock::internal {

// How the app's thread lets time pass.
enum class pastime { running, preempted, sleeping, asleep_on_fence, waiting_for_thread };

// Thread-safe. Its lock is taken last.
class thread_table {
 public:
  // The calling thread spends the time from now in this way, up to `until_ns` or to `end`.
  void begin(pastime how, std::uint64_t now_ns, std::uint64_t until_ns) {
    const std::scoped_lock lock{mutex_};
    tid_ = gettid();
    how_ = how;
    since_ns_ = now_ns;
    until_ns_ = until_ns;
  }

  void end(std::uint64_t now_ns) {
    const std::scoped_lock lock{mutex_};
    (how_ == pastime::running ? running_ns_ : run_queue_ns_) += runnable_ns(now_ns);
    how_ = pastime::running;
    until_ns_ = since_ns_;
  }

  thread_times times(std::uint64_t now_ns) const {
    const std::scoped_lock lock{mutex_};
    return app_times(now_ns);
  }

  std::int32_t add_driver_thread() {
    const std::scoped_lock lock{mutex_};
    return drivers_.try_emplace(next_made_up_tid_++).first->first;
  }

  void remove_driver_thread(std::int32_t tid) {
    const std::scoped_lock lock{mutex_};
    drivers_.erase(tid);
  }

  // Queues CPU work behind what the thread already has, and returns when it will have done it all.
  std::uint64_t give_work(std::int32_t tid, std::uint64_t now_ns, std::chrono::nanoseconds work) {
    const std::scoped_lock lock{mutex_};
    driver_thread& thread = drivers_.at(tid);
    const std::uint64_t start_ns = std::max(thread.done_ns, now_ns);
    thread.done_ns = later(start_ns, work);
    thread.given_ns += thread.done_ns - start_ns;
    return thread.done_ns;
  }

  std::vector<thread_status> list(std::uint64_t now_ns, const std::string& process) const {
    const std::scoped_lock lock{mutex_};
    std::vector<thread_status> all{{tid_, process, app_times(now_ns), app_activity()}};
    for (const auto& [tid, thread] : drivers_) {
      const std::uint64_t left_ns = thread.done_ns - std::min(thread.done_ns, now_ns);
      // Mesa cuts the process's name, so that the whole fits in the kernel's 15 bytes.
      all.push_back({tid,
                     process.substr(0, 9) + ":gdrv0",
                     {thread.given_ns - std::min(thread.given_ns, left_ns), 0},
                     left_ns > 0 ? thread_activity::runnable : thread_activity::lock});
    }
    return all;
  }

 private:
  struct driver_thread {
    std::uint64_t given_ns = 0;
    std::uint64_t done_ns = 0;
  };

  // Of the call under way.
  std::uint64_t runnable_ns(std::uint64_t now_ns) const {
    if (app_activity() != thread_activity::runnable) return 0;
    return std::clamp(now_ns, since_ns_, until_ns_) - since_ns_;
  }

  thread_times app_times(std::uint64_t now_ns) const {
    if (how_ == pastime::running) return {running_ns_ + runnable_ns(now_ns), run_queue_ns_};
    return {running_ns_, run_queue_ns_ + runnable_ns(now_ns)};
  }

  thread_activity app_activity() const {
    if (how_ == pastime::sleeping) return thread_activity::sleep;
    if (how_ == pastime::asleep_on_fence) return thread_activity::driver;
    return how_ == pastime::waiting_for_thread ? thread_activity::lock : thread_activity::runnable;
  }

  mutable std::mutex mutex_;
  std::int32_t tid_ = gettid();
  pastime how_ = pastime::running;
  std::uint64_t since_ns_ = 0;
  std::uint64_t until_ns_ = 0;
  std::uint64_t running_ns_ = 0;
  std::uint64_t run_queue_ns_ = 0;
  std::map<std::int32_t, driver_thread> drivers_;
  std::int32_t next_made_up_tid_ = 5'000'000;  // Linux gives none above 4,194,304.
};

}  // namespace gputap::inline v2::mock::internal
