// Drives a session's collector in real time, on a thread of its own. That thread has its own
// descriptors, so whatever the app closes, the capture is written to its end and to no other file.
#pragma once

#include <gputap/os/sandbox.hpp>
#include <gputap/record/session/shared_collector.hpp>

#include <condition_variable>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Thread-safe. The thread shares it, since it may be left behind in a write that hangs.
class collector_loop {
 public:
  using opened_collector = result<std::shared_ptr<shared_collector>>;

  collector_loop(std::shared_ptr<doorbells> bells, std::shared_ptr<const tick_clock> clock) noexcept
      : bells_{std::move(bells)}, clock_{std::move(clock)} {}

  // `open` makes the collector, and so its files. It is not used after `await_opening` has
  // returned.
  void run(const std::function<opened_collector()>& open) noexcept {
    pthread_setname_np(pthread_self(), "gputap");
    const own_descriptor_table descriptors;
    opened_collector opened = catching("start the profiler", std::ref(open));
    const std::shared_ptr<shared_collector> work = opened ? *opened : nullptr;
    {
      const std::lock_guard lock{mutex_};
      opened_ = std::move(opened);
      has_opened_.notify_one();
    }
    if (work == nullptr) return;
    for (bool is_urgent = false; !is_stopping_ && !work->is_finished();)
      is_urgent = bells_->collector.wait(step(*work, is_urgent));
    work->finish();
  }

  // Call it once.
  opened_collector await_opening() noexcept {
    std::unique_lock lock{mutex_};
    has_opened_.wait(lock, [&] { return opened_.has_value(); });
    return *std::move(opened_);  // NOLINT(bugprone-unchecked-optional-access): awaited above.
  }

  // The thread finishes the session, and ends.
  void ask_to_finish() noexcept {
    is_stopping_ = true;
    bells_->collector.ring();
  }

 private:
  // Returns how long to wait before the next step.
  std::uint64_t step(shared_collector& work, bool is_urgent) noexcept {
    try {
      const std::optional<std::uint64_t> deadline_ns = work.step(clock_->now_ns(), is_urgent);
      if (!deadline_ns) return work.is_finished() ? 0 : UINT64_MAX;
      return *deadline_ns - std::min(*deadline_ns, clock_->now_ns());
    } catch (const std::exception&) {  // A virtual clock is the user's code.
      return drain_pace::shortest_ns;
    }
  }

  std::shared_ptr<doorbells> bells_;
  std::shared_ptr<const tick_clock> clock_;
  std::atomic<bool> is_stopping_{false};
  std::mutex mutex_;
  std::condition_variable has_opened_;
  std::optional<opened_collector> opened_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
