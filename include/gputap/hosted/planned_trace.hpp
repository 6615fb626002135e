// The hosted recording's one-shot trace, which all modules share: one may swap and another flush.
#pragma once

#include <gputap/hosted/calls.hpp>
#include <gputap/one_shot.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>
#include <gputap/sources/budget/polled_sources.hpp>

#include <thread>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// What GPUTAP_SOURCES names. The profiler and the trace share one instance of each, since some can
// be opened only once. Each has its own lock, so a poll never waits for the read of a slow one.
class named_sources {
 public:
  explicit named_sources(std::vector<std::string> names) noexcept : names_{std::move(names)} {}

  bool empty() const noexcept { return names_.empty(); }

  any_source open() {
    any_source all;
    for (const shared_source& each : opened()) all.add(each);
    return all;
  }

  polled_sources open_for_polling() {
    polled_sources all;
    for (const shared_source& each : opened()) all.add_if_quick(each, slowest_named_poll_ns);
    return all;
  }

 private:
  std::span<const shared_source> opened() {
    if (!opened_.empty()) return opened_;
    std::vector<shared_source> all;
    for (any_source& each : select_anywhere(names_).detail_split()) {
      all.push_back(share(std::move(each)));
    }
    return opened_ = std::move(all);
  }

  std::vector<std::string> names_;
  std::vector<shared_source> opened_;
};

// Thread-safe. Use it through `process_local`. A driver's frame is only its swap, and its batches
// come between swaps, so a frame is traced for as long as it is the current one. An app's own
// frames begin without a call to this class, which therefore goes by their numbers.
class planned_trace {
 public:
  // Plans a trace of that frame, unless it is 0.
  void open(named_sources sources, std::uint64_t frame) noexcept {
    const std::lock_guard lock{mutex_};
    sources_.emplace(std::move(sources));
    if (frame == 0) return;
    const result<> planned = catching("plan the one-shot trace", [&]() -> result<> {
      make_shot(*sources_);
      return {};
    });
    if (!planned) return report_problem(planned.error());
    planned_frame_ = frame;
    update_interest();
  }

  void close() noexcept {
    std::unique_ptr<one_shot> ended;  // Its thread is joined once the lock is free.
    const std::lock_guard lock{mutex_};
    traced_frame_.reset();
    ended = std::move(shot_);
    sources_.reset();
    planned_frame_ = 0;
    is_wanted_ = is_under_way_ = false;
    update_interest();
  }

  result<> arm() {
    const std::lock_guard lock{mutex_};
    if (!sources_ || active_recorder() == nullptr) return nothing_to_arm();
    if (shot_ == nullptr) make_shot(*sources_);
    advance();
    is_wanted_ = true;
    update_interest();
    return {};
  }

  // Returns whether the current frame is being traced.
  bool follow_frame() {
    if (!follows_frames_.load(std::memory_order_relaxed)) return false;
    const std::lock_guard lock{mutex_};
    advance();
    if (!is_under_way_) return false;
    // This does nothing unless the trace is armed and nobody has begun it.
    if (!traced_frame_) traced_frame_.emplace(*shot_, /*asks_fences=*/false);
    return shot_->detail_takes_flags();
  }

  // For a caller that begins and ends the traced frame itself. Null if no trace is asked for.
  one_shot* arm_if_due() {
    const std::lock_guard lock{mutex_};
    advance();
    return shot_.get();
  }

  void flag(std::string_view name, const std::function<bool()>& signaled, fence_kind kind) {
    const std::lock_guard lock{mutex_};
    if (shot_ != nullptr) shot_->detail_flag(name, signaled, kind);
  }

  // A trace ends by itself at its timeout. Twice that is reached only if a fence blocks.
  void finish() noexcept {
    constexpr std::chrono::milliseconds period{1};
    const cancellation_block whole;
    std::unique_lock lock{mutex_};
    traced_frame_.reset();
    for (auto waits = 2 * one_shot_options{}.timeout / period; waits != 0 && !collect(); --waits) {
      lock.unlock();
      std::this_thread::sleep_for(period);
      lock.lock();
    }
  }

 private:
  void make_shot(named_sources& named) {
    polled_sources polled = named.empty() ? one_shot_sources() : named.open_for_polling();
    shot_ = std::make_unique<one_shot>(std::move(polled.quick));
    left_out_ = std::move(polled.left_out);
  }

  // If a new frame has begun, ends the traced one, and arms the trace that is due.
  void advance() {
    if (shot_ == nullptr) return;
    const std::uint64_t session = current_session();
    const std::uint64_t frame = current_frame().number;
    // Another thread may have shown a later frame before this one shows the planned frame.
    const bool is_planned = frame != 0 && frame == planned_frame_;
    if (session == session_ && frame <= frame_ && !is_planned) return;
    frame_ = session == session_ ? std::max(frame_, frame) : frame;
    session_ = session;
    traced_frame_.reset();
    if (is_planned) planned_frame_ = 0;
    is_wanted_ |= is_planned;
    if (collect() && is_wanted_ && frame != 0) arm_shot();
    update_interest();
  }

  void arm_shot() {
    is_wanted_ = false;
    while (shot_->detail_take())
      continue;  // Finished traces are in the capture, and only hold buffers.
    if (const result<> armed = shot_->arm(); !armed) return report_problem(armed.error());
    is_under_way_ = true;
    std::ranges::for_each(left_out_, report_problem);
    // Exit handlers run in reverse order, so this precedes those of the drivers that own the
    // fences, even if the recording began before they were loaded.
    [[maybe_unused]] static const int at_exit =
        std::atexit([] { process_local<planned_trace>().finish(); });
  }

  // Reports a finished trace's problems. Returns false while a trace is being recorded.
  bool collect() noexcept {
    if (shot_ != nullptr && shot_->detail_is_recording()) return false;
    if (std::exchange(is_under_way_, false)) {
      ran_without_throwing([&] { std::ranges::for_each(shot_->problems(), report_problem); });
    }
    return true;
  }

  void update_interest() noexcept {
    follows_frames_ = planned_frame_ != 0 || is_wanted_ || is_under_way_;
  }

  std::atomic<bool> follows_frames_{false};  // While it is false, frames and batches take no lock.

  std::mutex mutex_;                      // For all below.
  std::optional<named_sources> sources_;  // Empty while the recording has no holder.
  std::unique_ptr<one_shot> shot_;
  std::vector<error> left_out_;  // Why it lacks the sources that it does.
  std::optional<one_shot::frame_scope> traced_frame_;
  std::uint64_t planned_frame_ = 0;              // 0 once it has come.
  std::uint64_t session_ = session_state::idle;  // With `frame_`, the latest frame that was seen.
  std::uint64_t frame_ = 0;
  bool is_wanted_ = false;     // The next frame that can be traced is to be.
  bool is_under_way_ = false;  // From the arming until the finished trace is collected.
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
