// A thread that runs one job at a time while its caller waits, so that a test stays in order.
#pragma once

#include <gputap/scope.hpp>

#include <condition_variable>
#include <functional>
#include <thread>

namespace gputap::test {

class second_thread {
 public:
  ~second_thread() { run({}); }
  void run(std::function<void()> job) {
    std::unique_lock lock{mutex_};
    job_ = std::move(job);
    is_working_ = true;
    changed_.notify_all();
    changed_.wait(lock, [&] { return !is_working_; });
  }

 private:
  void serve() {
    GPUTAP_SCOPE("worker");
    std::unique_lock lock{mutex_};
    do {
      changed_.wait(lock, [&] { return is_working_; });
      if (job_) job_();
      is_working_ = false;
      changed_.notify_all();
    } while (job_);
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> job_;
  bool is_working_ = false;
  std::jthread thread_{[this] { serve(); }};
};

}  // namespace gputap::test
