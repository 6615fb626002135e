// What the keeper keeps: the C modules' one hold on the profiler, and their one-shot trace.
#pragma once

#include <gputap/environment.hpp>

namespace gputap::inline v2::detail {

// Thread-safe. A driver's frame is only its swap, and its batches come between swaps, so a traced
// stretch lasts for as long as its frame is the current one.
class driver_run {
 public:
  static constexpr const char* arming = "arm the one-shot trace";

  static error nothing_to_arm() {
    return make_error(std::errc::operation_not_permitted, arming,
                      "gputap_start holds no running profiler",
                      "Set GPUTAP_OUTPUT, and call gputap_start first");
  }

  // Never destroyed. A forked child starts afresh, since its parent's lock may have been held.
  GPUTAP_DETAIL_LOCAL static driver_run& current() noexcept {
    alignas(driver_run) static std::byte storage[sizeof(driver_run)];
    static driver_run* const run = [] {
      pthread_atfork(nullptr, nullptr, [] {
        if (auto& hold = current().hold_) leak(std::move(hold));
        new (storage) driver_run;
      });
      return new (storage) driver_run;
    }();
    return *std::launder(run);
  }

  GPUTAP_DETAIL_LOCAL result<> retain() {
    const std::lock_guard lock{mutex_};
    if (hold_ == nullptr) {
      // Allocated first, since nothing may fail once the capture has begun.
      auto hold = std::make_unique<environment_profiler>(environment_profiler{});
      result<environment_profiler> started = environment_profiler::start();
      if (!started) return started.error();
      *hold = *std::move(started);
      hold_ = std::move(hold);
      update_interest();
    }
    ++holders_;
    return {};
  }

  void release() noexcept {
    std::unique_ptr<environment_profiler> last;  // Its threads are joined with the lock free.
    const std::lock_guard lock{mutex_};
    if (holders_ == 0) return;
    if (--holders_ != 0) return;
    stretch_.reset();
    last = std::move(hold_);
    is_wanted_ = is_under_way_ = false;
    update_interest();
  }

  GPUTAP_DETAIL_LOCAL result<> arm() {
    const std::lock_guard lock{mutex_};
    if (hold_ == nullptr || active_recorder() == nullptr) return nothing_to_arm();
    if (hold_->shot_ == nullptr) hold_->plan_shot(0);
    advance();
    is_wanted_ = true;
    update_interest();
    return {};
  }

  // Returns whether the current frame is being traced.
  GPUTAP_DETAIL_LOCAL bool follow_frame() {
    if (!follows_frames_.load(std::memory_order_relaxed)) return false;
    const std::lock_guard lock{mutex_};
    advance();
    return stretch_.has_value();
  }

  GPUTAP_DETAIL_LOCAL void flag(std::string_view name, const std::function<bool()>& signaled) {
    const std::lock_guard lock{mutex_};
    if (stretch_) trace().flag(name, signaled);
  }

  // The trace's timeout of a second bounds the wait, unless a fence's callback blocks.
  GPUTAP_DETAIL_LOCAL void finish_trace() {
    constexpr int longest_wait_ms = 5000;
    std::unique_lock lock{mutex_};
    stretch_.reset();
    for (int waited_ms = 0; waited_ms < longest_wait_ms && !collect(); ++waited_ms) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
      lock.lock();
    }
  }

 private:
  one_shot& trace() noexcept { return hold_->shot_->trace; }

  // An app's own frames begin without a call to this, so it goes by their numbers.
  GPUTAP_DETAIL_LOCAL void advance() {
    if (hold_ == nullptr || hold_->shot_ == nullptr) return;
    const std::uint64_t run = current_session();
    std::uint64_t frame = current_frame().number;
    if (run == run_ && frame <= frame_) return;
    run_ = run;
    frame_ = frame;
    stretch_.reset();
    const bool is_free = collect();
    if (frame != 0) {
      is_wanted_ |= hold_->shot_->frame.compare_exchange_strong(frame, 0);
      if (is_wanted_ && is_free) begin_trace();
    }
    update_interest();
  }

  GPUTAP_DETAIL_LOCAL void begin_trace() {
    is_wanted_ = false;
    if (const result<> armed = trace().arm(); !armed) return report_problem(armed.error());
    stretch_.emplace(trace());
    is_under_way_ = true;
    // Registered after the profiler's handler, so it runs before the file is finished.
    [[maybe_unused]] static const int at_exit = std::atexit([] { current().finish_trace(); });
  }

  // A finished trace is in the capture, and only holds a buffer. False while one is unfinished.
  GPUTAP_DETAIL_LOCAL bool collect() {
    if (is_under_way_ && !trace().is_recording()) {
      trace().take();
      is_under_way_ = false;
      for (const error& problem : trace().problems()) report_problem(problem);
    }
    return !is_under_way_;
  }

  void update_interest() noexcept {
    const bool is_planned = hold_ != nullptr && hold_->shot_ != nullptr && hold_->shot_->frame != 0;
    follows_frames_ = is_planned || is_wanted_ || is_under_way_;
  }

  std::atomic<bool> follows_frames_{false};  // Spares frames and flushes the lock.

  std::mutex mutex_;  // For all below.
  std::unique_ptr<environment_profiler> hold_;
  std::uint64_t holders_ = 0;
  std::uint64_t run_ = session_state::idle;  // With `frame_`, the latest frame that was seen.
  std::uint64_t frame_ = 0;
  bool is_wanted_ = false;
  bool is_under_way_ = false;
  std::optional<one_shot::frame_scope> stretch_;
};

}  // namespace gputap::inline v2::detail
