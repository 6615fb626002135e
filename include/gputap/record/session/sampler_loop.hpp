// Drives a session's sampling in real time, on a thread of its own. That thread shares the app's
// descriptors, as the sources do, so it also opens the files that the app's threads read.
#pragma once

#include <gputap/os/profiler_thread.hpp>
#include <gputap/record/rings/recorder.hpp>
#include <gputap/record/session/drain_pace.hpp>
#include <gputap/record/session/sampling_task.hpp>

#include <condition_variable>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Thread-safe. The thread shares it, since it may be left behind in a source that hangs.
class sampler_loop {
 public:
  enum class stage : std::uint8_t { starting, watching, sampling, ended };

  enum class ending : std::uint8_t {
    not_yet,
    by_itself,  // It takes a last sample, and destroys the sources.
    for_stop,   // It leaves them to the stop, whose caller may hold the loader's lock.
    for_exit,   // It leaves them for good, since static objects have been destroyed.
  };

  // How long a capture waits for its first or its last sample.
  static constexpr std::chrono::milliseconds first_sample_wait{50};
  static constexpr std::chrono::milliseconds last_sample_wait{250};

  sampler_loop(std::shared_ptr<sampling_task> task, recorder& events,
               std::shared_ptr<doorbells> bells, std::shared_ptr<const tick_clock> clock) noexcept
      : task_{std::move(task)},
        events_{events},
        bells_{std::move(bells)},
        clock_{std::move(clock)} {}

  void run() noexcept {
    pthread_setname_np(pthread_self(), "gputap sampler");
    task_->watch_sandbox();
    reach(stage::watching);
    for (bool was_rung = true; ending_ == ending::not_yet;) {
      std::uint64_t wait_ns = task_->has_begun() ? drain_pace::longest_ns : UINT64_MAX;
      if (task_->has_begun()) ran_without_throwing([&] { wait_ns = step(was_rung); });
      if (ending_ == ending::not_yet) was_rung = bells_->sampler.wait(wait_ns);
    }
    events_.close_statistics();
    ran_without_throwing([&] { task_->last_step(); });
    std::unique_lock lock{mutex_};
    if (ending_ == ending::by_itself) {
      lock.unlock();
      task_->drop_sources();
      task_->end_sandbox_watch();
      lock.lock();
    }
    stage_ = stage::ended;
    changed_.notify_all();
  }

  // Only the first call counts, and only that one returns true.
  bool ask_to_end(ending how) noexcept {
    ending unasked = ending::not_yet;
    if (!ending_.compare_exchange_strong(unasked, how)) return false;
    bells_->sampler.ring();
    return true;
  }

  // With no limit, it waits for as long as it takes.
  bool await(stage wanted, std::optional<std::chrono::nanoseconds> limit = {}) noexcept {
    const auto has_reached = [&] { return stage_ >= wanted; };
    std::unique_lock lock{mutex_};
    if (limit) return changed_.wait_for(lock, *limit, has_reached);
    changed_.wait(lock, has_reached);
    return true;
  }

  // Returns whether it has ended. If not, it will destroy the sources itself.
  bool give_up_waiting() noexcept {
    const std::lock_guard lock{mutex_};
    if (stage_ != stage::ended && ending_ == ending::for_stop) ending_ = ending::by_itself;
    return stage_ == stage::ended;
  }

 private:
  // Returns how long to wait.
  std::uint64_t step(bool was_rung) {
    if (was_rung) {
      events_.serve_statistics([&](int tid) {
        return task_->check_sandbox() ? scheduler_statistics::open(tid) : checked_descriptor{};
      });
    }
    const std::uint64_t due_ns = task_->step(clock_->now_ns());
    reach(stage::sampling);
    constexpr std::uint64_t look_period_ns = ns_per_second;
    if (const std::uint64_t now_ns = monotonic_ns(); now_ns >= next_look_ns_) {
      const bool is_exiting = task_->may_open_files() && own_thread::exit_if_app_has_ended();
      next_look_ns_ = is_exiting ? UINT64_MAX : now_ns + look_period_ns;
    }
    return std::min(look_period_ns, due_ns - std::min(due_ns, clock_->now_ns()));
  }

  void reach(stage now) noexcept {
    const std::lock_guard lock{mutex_};
    if (std::exchange(stage_, now) != now) changed_.notify_all();
  }

  std::shared_ptr<sampling_task> task_;
  recorder& events_;
  std::shared_ptr<doorbells> bells_;
  std::shared_ptr<const tick_clock> clock_;
  std::atomic<ending> ending_{ending::not_yet};
  std::uint64_t next_look_ns_ =
      monotonic_ns() + ns_per_second / 4;  // For the end of the app's threads.
  std::mutex mutex_;
  std::condition_variable changed_;
  stage stage_ = stage::starting;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
