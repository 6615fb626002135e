// The state of the ring, or the rings, that the events give one name.
#pragma once

#include <algorithm>
#include <cstdint>

namespace gputap::inline v2::detail {

// Before Linux 6.17 the scheduler's events name no device, so two GPUs' rings can have one name.
// That shows when a job is handed to a ring that holds fewer jobs than are running under its name.
class named_ring {
 public:
  // The scheduler takes a job off its count, and traces the job's end within this long.
  static constexpr std::uint64_t tracing_ns = 50'000;

  // `on_ring` counts this job too, and is 0 if unknown.
  void handed_over(std::uint64_t time_ns, std::uint64_t on_ring) noexcept {
    is_several_ = running_ != 0 && (is_several_ || is_overdue(time_ns));
    if (running_++ == 0) busy_since_ns_ = time_ns;
    has_count_ = on_ring != 0 && on_ring <= running_;
    if (on_ring == 0 || running_ <= on_ring + overdue_) return;
    overdue_ = running_ - on_ring;
    overdue_since_ns_ = time_ns;
  }

  // For a job that was `handed_over`.
  void ended(std::uint64_t time_ns) noexcept {
    is_several_ |= is_overdue(time_ns);
    forget();
  }

  void forget() noexcept {
    running_ -= std::min<std::uint64_t>(running_, 1);
    overdue_ -= std::min<std::uint64_t>(overdue_, 1);
  }

  // Whether jobs have run side by side since it was last idle.
  bool is_several() const noexcept { return is_several_; }

  // Whether the latest count was of the jobs that were seen, and so would have shown a second ring.
  // Some events have none, and a job may take several of the scheduler's credits.
  bool has_count() const noexcept { return has_count_; }

  // Whether it still holds a job, and has done since clearly before that time.
  bool is_busy_before(std::uint64_t time_ns) const noexcept {
    return running_ != 0 && busy_since_ns_ + tracing_ns < time_ns;
  }

  std::uint64_t last_end_ns = 0;  // 0 until a job has ended.

 private:
  bool is_overdue(std::uint64_t time_ns) const noexcept {
    return overdue_ != 0 && time_ns > overdue_since_ns_ + tracing_ns;
  }

  std::uint64_t running_ = 0;
  std::uint64_t overdue_ = 0;  // How many of those a single ring would have ended already.
  std::uint64_t overdue_since_ns_ = 0;
  std::uint64_t busy_since_ns_ = 0;
  bool is_several_ = false;
  bool has_count_ = false;
};

}  // namespace gputap::inline v2::detail
