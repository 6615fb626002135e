// Steps a one-shot trace in real time.
#pragma once

#include <gputap/os/profiler_thread.hpp>
#include <gputap/record/one_shot/shot_recorder.hpp>

#include <sys/prctl.h>

#include <condition_variable>

namespace gputap::inline v2::detail {

class poll_thread {
 public:
  explicit poll_thread(shot_recorder& recorder) : recorder_{recorder} {
    const signal_block inherited{asynchronous_signals()};
    const auto start = [](void* self) -> void* {
      static_cast<poll_thread*>(self)->run();
      return nullptr;
    };
    failure_ = pthread_create(&thread_, nullptr, start, this);
  }

  poll_thread(const poll_thread&) = delete;
  poll_thread& operator=(const poll_thread&) = delete;
  ~poll_thread() {
    if (failure_ != 0) return;
    set(stopping_);
    pthread_join(thread_, nullptr);
  }

  int failure() const noexcept { return failure_; }  // An errno, or 0.
  void trace_began() { set(has_work_); }

 private:
  // A sleep ends a few microseconds late at best, so a shorter one is spun.
  static constexpr std::uint64_t shortest_sleep_ns = 20'000;

  void set(std::atomic<bool>& flag) {
    const std::lock_guard lock{mutex_};
    flag = true;
    changed_.notify_one();
  }

  void run() {
    pthread_setname_np(pthread_self(), "gputap one-shot");
    const own_thread counted;
    ::prctl(PR_SET_TIMERSLACK, 1);
    while (await_work()) {
      for (std::optional<std::uint64_t> due_ns = recorder_.first_due();
           due_ns && wait_until(*due_ns);) {
        due_ns = recorder_.step();
      }
    }
  }

  bool await_work() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return has_work_ || stopping_; });
    has_work_ = false;
    return !stopping_;
  }

  bool wait_until(std::uint64_t due_ns) {
    for (std::uint64_t now_ns = 0; !stopping_ && (now_ns = recorder_.now_ns()) < due_ns;) {
      if (due_ns - now_ns < shortest_sleep_ns) continue;
      std::unique_lock lock{mutex_};
      changed_.wait_for(lock, std::chrono::nanoseconds{due_ns - now_ns},
                        [&] { return stopping_.load(); });
    }
    return !stopping_;
  }

  shot_recorder& recorder_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> has_work_{false};
  std::atomic<bool> stopping_{false};
  pthread_t thread_{};
  int failure_ = 0;
};

}  // namespace gputap::inline v2::detail
