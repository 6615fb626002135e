// A named thread that does jobs in order.
#pragma once

#include <pthread.h>

#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <string>
#include <thread>

namespace game {

// The kernel's name for the calling thread. The main one has the program's.
inline std::string thread_name() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

class job_thread {
 public:
  explicit job_thread(const char* name) : thread_{[this, name] { serve(name); }} {}
  job_thread(const job_thread&) = delete;
  job_thread& operator=(const job_thread&) = delete;
  ~job_thread() {
    {
      const std::lock_guard lock{mutex_};
      is_ending_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  // The future carries what the job throws.
  std::future<void> post(std::function<void()> job) {
    std::future<void> done;
    {
      const std::lock_guard lock{mutex_};
      done = jobs_.emplace_back(std::move(job)).get_future();
    }
    changed_.notify_one();
    return done;
  }

 private:
  void serve(const char* name) {
    pthread_setname_np(pthread_self(), name);
    for (;;) {
      std::unique_lock lock{mutex_};
      changed_.wait(lock, [&] { return is_ending_ || !jobs_.empty(); });
      if (is_ending_) return;
      std::packaged_task<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<void()>> jobs_;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace game
