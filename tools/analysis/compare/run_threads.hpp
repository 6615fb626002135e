// The CPU time for each frame of the app's other threads, from the snapshots of their totals.
#pragma once

#include <analysis/compare/run_frames.hpp>
#include <analysis/verdict/thread_evidence.hpp>

namespace gputap::inline v2::detail::compare {

// It leaves out the threads that begin frames, whose time each frame tells, and a software
// renderer's, whose work counts as the GPU's.
class thread_cpu_times {
 public:
  thread_cpu_times(const capture_info& info, const frame_list& frames) : frames_{frames} {
    for (const run_frame& frame : frames.frames)
      frame_threads_.insert(
          info.threads[frames.index.main().thread(frames.position_of(frame))].tid);
  }

  void add(const thread_snapshot& now) {
    if (now.time_ns <= latest_ns_) return;
    const std::uint64_t from_ns = std::exchange(latest_ns_, now.time_ns);
    const std::optional<double> from = frames_.progress_at(from_ns);
    const std::optional<double> to = frames_.progress_at(now.time_ns);
    block* const part = from && to ? &parts_[frames_.block_of(*frames_.at(from_ns))] : nullptr;
    if (from && to) {
      part->weight += *to - *from;
      frames_seen_ += *to - *from;
    }
    // The process's clock is not read at the same instant as the threads', so this may dip.
    const std::optional<std::uint64_t> before_ns = std::exchange(unlisted_ns_, now.unlisted_ns);
    if (part != nullptr && before_ns && unlisted_ns_)
      part->sum += static_cast<double>(*unlisted_ns_) - static_cast<double>(*before_ns);
    for (const thread_status& thread : now.threads) {
      if (begins_frames(thread.tid)) listed_frame_threads_.insert(thread.tid);
      if (!thread.times.running_ns || begins_frames(thread.tid) ||
          default_thread_role(thread.name) == thread_role::renderer)
        continue;
      const std::uint64_t ns = *thread.times.running_ns;
      thread_total& total = totals_.try_emplace(thread.tid, thread_total{ns}).first->second;
      const auto ran_ns =
          static_cast<double>(ns - std::min(ns, std::exchange(total.latest_ns, ns)));
      if (part == nullptr) continue;
      part->sum += ran_ns;
      total.counted_ns += ran_ns;
    }
  }

  bool has_snapshots() const noexcept { return latest_ns_ != 0; }
  bool begins_frames(std::int32_t tid) const { return frame_threads_.contains(tid); }

  // Both are empty if the snapshots span too few frames.
  std::optional<estimate> of_all() const {
    // Frames that begin on short-lived threads would count twice.
    if (!is_known() || (unlisted_ns_ && listed_frame_threads_ != frame_threads_))
      return std::nullopt;
    std::optional<estimate> all = mean_of(parts_);
    if (all) all->value = std::max(all->value, 0.0);
    return all;
  }
  std::optional<double> of(std::int32_t tid) const {
    const auto found = totals_.find(tid);
    if (found == totals_.end() || !is_known()) return std::nullopt;
    return found->second.counted_ns / frames_seen_;
  }

 private:
  struct thread_total {
    std::uint64_t latest_ns = 0;
    double counted_ns = 0;
  };

  bool is_known() const { return 2 * frames_seen_ >= static_cast<double>(fewest_frames); }

  const frame_list& frames_;
  std::set<std::int32_t> frame_threads_;
  std::set<std::int32_t> listed_frame_threads_;
  std::optional<std::uint64_t> unlisted_ns_;
  std::map<std::int32_t, thread_total> totals_;
  blocks parts_{};
  double frames_seen_ = 0;
  std::uint64_t latest_ns_ = 0;
};

}  // namespace gputap::inline v2::detail::compare
