// Decides when to look at the app's threads: closely while a frame is overdue, since one of them
// may be holding it up, and otherwise rarely, to learn what is usual for each.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/core/hitch_rule.hpp>

#include <array>
#include <utility>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// The app's threads never wake it, so it has to poll unless it is alerted. Not thread-safe.
class overdue_watch {
 public:
  enum class look : std::uint8_t {
    none,
    routine,  // Also once an overdue frame has ended.
    first,    // At a frame that has become overdue.
    again,
  };

  struct frames_so_far {
    std::uint64_t count = 0;
    std::uint64_t latest_age_ns = 0;   // Since the latest began.
    std::uint64_t longest_gap_ns = 0;  // Between two, since the previous step.
    bool is_alerted = false;           // Since the previous step.
  };

  // For this long after an alert, it relies on another whenever a frame is about to be overdue.
  static constexpr std::uint64_t alert_lasts_ns = 4 * ns_per_second;

  // Returns what to do now.
  look step(std::uint64_t now_ns, const frames_so_far& frames) noexcept {
    if (frames.is_alerted) alerted_until_ns_ = now_ns + alert_lasts_ns;
    if (frames.count == 0) {
      due_ns_ = UINT64_MAX;
      return look::none;
    }
    learn(now_ns, frames);
    const bool has_ended = watched_ != 0 && watched_ != frames.count;
    if (has_ended) watched_ = 0;
    if (paid_until_ns_ > now_ns + most_debt_ns) {
      due_ns_ = paid_until_ns_ - most_debt_ns;
      return look::none;
    }
    if (limit_ns_ != 0 && frames.latest_age_ns >= limit_ns_) return look_at_overdue(now_ns, frames);

    const std::uint64_t left_ns = limit_ns_ - std::min(limit_ns_, frames.latest_age_ns);
    const std::uint64_t least_wait_ns = now_ns < wary_until_ns_ ? wary_poll_ns : calm_poll_ns;
    due_ns_ = now_ns + std::max(least_wait_ns, left_ns);
    if (now_ns < alerted_until_ns_) {
      const bool is_late =
          limit_ns_ != 0 && static_cast<double>(frames.latest_age_ns) > late_ratio * usual_ns_;
      due_ns_ = is_late ? now_ns + left_ns : UINT64_MAX;
    }
    const bool is_routine = now_ns >= next_routine_ns_;
    if (is_routine) {
      routine_period_ns_ = std::min(2 * routine_period_ns_, longest_period_ns);
      next_routine_ns_ = now_ns + routine_period_ns_;
    }
    due_ns_ = std::min(due_ns_, next_routine_ns_);
    return is_routine || has_ended ? look::routine : look::none;
  }

  std::uint64_t due_ns() const noexcept { return due_ns_; }

  // Whether a frame has run late by enough to be seen, since the last call.
  bool take_saw_hitch() noexcept { return std::exchange(saw_hitch_, false); }

  // Looks are paid for out of a small share of the time that passes.
  void charge(std::uint64_t now_ns, std::uint64_t cost_ns) noexcept {
    paid_until_ns_ = std::max(paid_until_ns_, now_ns) + cost_ns * time_per_cost;
  }

 private:
  // Waking costs CPU time, so while frames are steady it is rare, and a short hitch may pass
  // unseen. Hitches come in groups, so after one, and at the start, every frame is checked for a
  // while.
  static constexpr std::uint64_t calm_poll_ns = 25'000'000;
  static constexpr std::uint64_t wary_poll_ns = 4'000'000;
  static constexpr std::uint64_t wary_for_ns = 5 * ns_per_second;

  static constexpr std::uint64_t shortest_period_ns = 2'000'000;
  // Not a whole second, or each look would fall at the same point of a frame.
  static constexpr std::uint64_t longest_period_ns = 993'700'000;
  static constexpr std::uint64_t time_per_cost = 100;
  static constexpr std::uint64_t most_debt_ns = 5 * ns_per_second;

  // Earlier than the report calls a frame slow, so that two looks fit into a short hitch.
  static constexpr double overdue_ratio = 1.2;
  // An alert comes later than this, but the frames that are usual here may be others.
  static constexpr double late_ratio = 0.9;
  static constexpr std::uint64_t frames_per_gap = 4;

  // What is usual is the median of the longest gaps among a few frames each. So frames that come in
  // bursts, or from two windows, are not overdue.
  void learn(std::uint64_t now_ns, const frames_so_far& frames) noexcept {
    if (wary_until_ns_ == 0) wary_until_ns_ = now_ns + wary_for_ns;
    if (usual_ns_ != 0 &&
        static_cast<double>(frames.longest_gap_ns) > hitch_above_ns(usual_ns_, overdue_ratio)) {
      saw_hitch_ = true;
      wary_until_ns_ = now_ns + wary_for_ns;
    }
    longest_gap_ns_ = std::max(longest_gap_ns_, frames.longest_gap_ns);
    if (frames.count < counted_ + frames_per_gap) return;
    counted_ = frames.count;
    gaps_ns_[gaps_seen_++ % gaps_ns_.size()] = std::exchange(longest_gap_ns_, 0);
    auto sorted = gaps_ns_;
    const auto known = std::span{sorted}.first(std::min(gaps_seen_, sorted.size()));
    const auto middle = known.begin() + (std::ssize(known) - 1) / 2;
    std::nth_element(known.begin(), middle, known.end());
    usual_ns_ = static_cast<double>(*middle);
    limit_ns_ = static_cast<std::uint64_t>(
        std::max(overdue_ratio * usual_ns_, usual_ns_ + least_noticed_ns / 2));
  }

  // The looks grow further apart, so that a frame of any length takes few.
  look look_at_overdue(std::uint64_t now_ns, const frames_so_far& frames) noexcept {
    const bool is_first = watched_ != frames.count;
    if (is_first) {
      watched_ = frames.count;
      first_look_ns_ = now_ns;
    } else if (now_ns < due_ns_) {
      return look::none;
    }
    const std::uint64_t watched_for_ns = now_ns - first_look_ns_;
    due_ns_ = now_ns + std::max(watched_for_ns / 2, shortest_period_ns);
    return is_first ? look::first : look::again;
  }

  std::uint64_t due_ns_ = UINT64_MAX;
  std::uint64_t wary_until_ns_ = 0;
  std::uint64_t alerted_until_ns_ = 0;
  std::uint64_t next_routine_ns_ = 0;
  std::uint64_t routine_period_ns_ = calm_poll_ns;
  std::uint64_t paid_until_ns_ = 0;
  bool saw_hitch_ = false;

  std::uint64_t watched_ = 0;  // The overdue frame, or 0.
  std::uint64_t first_look_ns_ = 0;

  std::array<std::uint64_t, 9> gaps_ns_{};
  std::size_t gaps_seen_ = 0;
  std::uint64_t longest_gap_ns_ = 0;
  std::uint64_t counted_ = 0;
  double usual_ns_ = 0;  // These two are 0 until there are enough frames.
  std::uint64_t limit_ns_ = 0;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
