// The snapshots of the app's threads that the collector has yet to write.
#pragma once

#include <gputap/capture/thread_snapshot.hpp>
#include <gputap/os/thread_reader.hpp>
#include <gputap/record/rings/frame_beat.hpp>
#include <gputap/record/rings/tick_clock.hpp>
#include <gputap/record/session/overdue_watch.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Make it on the collector's thread. Not thread-safe.
class thread_log {
 public:
  explicit thread_log(const virtual_clock& clock) : simulated_threads_{clock.threads} {
    if (!clock.now_ns) reader_.emplace();
  }

  // Returns when the next step is due.
  std::uint64_t step(const tick_clock& clock, frame_beat& beat, std::uint64_t frames) {
    if (!reader_ && !simulated_threads_) return UINT64_MAX;
    const auto ns_in = [&](std::uint64_t ticks) {
      return static_cast<std::uint64_t>(static_cast<double>(ticks) * clock.ns_per_tick());
    };
    const std::uint64_t latest_ticks = beat.latest_ticks();
    const clock_anchor now = clock.anchor();
    const overdue_watch::look look =
        watch_.step(now.ns, {latest_ticks == 0 ? 0 : frames,
                             ns_in(now.ticks - std::min(now.ticks, latest_ticks)),
                             ns_in(beat.take_longest_gap()), beat.take_alert()});
    if (look == overdue_watch::look::none) return watch_.due_ns();
    if (!reader_) {
      unwritten_ += encode_record(thread_snapshot{now.ns, simulated_threads_()});
    } else if (reader_->may_read()) {
      const std::uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
      unwritten_ += encode_record(
          thread_snapshot{now.ns, reader_->read(now.ns, look != overdue_watch::look::again),
                          reader_->unlisted_ns()});
      watch_.charge(now.ns, clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    }
    return watch_.due_ns();
  }

  // Whether that thread waits for an event, and no other runs or waits for storage or a driver.
  bool is_idle(std::int32_t tid, std::uint64_t now_ns) {
    std::vector<thread_status> all;
    if (!reader_ && simulated_threads_) all = simulated_threads_();
    if (reader_ && reader_->may_read()) all = reader_->read_all(now_ns);
    using enum thread_activity;
    bool awaits_event = false;
    for (const thread_status& thread : all) {
      const thread_activity now = thread.activity;
      if (now == runnable || now == file || now == driver) return false;
      awaits_event |= thread.tid == tid && now == event;
    }
    return awaits_event;
  }

  bool take_saw_hitch() noexcept { return watch_.take_saw_hitch(); }

  // Encoded.
  std::string take_snapshots() noexcept { return std::exchange(unwritten_, {}); }

 private:
  std::function<std::vector<thread_status>()> simulated_threads_;
  overdue_watch watch_;
  std::optional<thread_reader> reader_;  // Empty on a virtual clock.
  std::string unwritten_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
