// Decides when a flight recorder has seen something worth saving.
#pragma once

#include <gputap/capture/encoding.hpp>
#include <gputap/capture/stream_tracker.hpp>
#include <gputap/core/measurement.hpp>
#include <gputap/record/options.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

class trigger_watch {
 public:
  explicit trigger_watch(flight_options options)
      : options_{std::move(options)}, is_beyond_(options_.thresholds.size()) {}

  // The frames that have begun since the last call, on any thread.
  void see_frames(std::vector<frame_tick>& frames, const clock_anchor& now, double ns_per_tick) {
    std::ranges::sort(frames, {}, &frame_tick::number);
    ns_per_tick_ = ns_per_tick;
    if (!frames.empty()) update_median();
    for (const frame_tick& next : frames) {
      if (next.number <= latest_.number) continue;
      if (latest_.number != 0 && next.number == latest_.number + 1) {
        const auto ago_ns = static_cast<std::uint64_t>(ns_between(next.ticks, now.ticks));
        judge(ns_between(latest_.ticks, next.ticks), now.ns - ago_ns);
      }
      latest_ = next;
    }
  }

  // `frames_begun` was read after `then`, and counts frames whose records were lost too.
  void look_for_hang(std::uint64_t frames_begun, const clock_anchor& then) {
    if (frames_begun != running_.number) {
      running_ = frames_begun == latest_.number ? latest_ : frame_tick{frames_begun, then.ticks};
      has_hung_ = false;
    }
    const double lasted_ns = ns_between(running_.ticks, then.ticks);
    const auto hang_ns = static_cast<double>(options_.hang.count());
    if (frames_begun != 0 && hang_ns != 0 && lasted_ns > hang_ns &&
        !std::exchange(has_hung_, true)) {
      fired_.push_back({trigger_kind::hang, frames_begun, then.ns, lasted_ns, hang_ns});
    }
  }

  // A counter fires as it crosses its bound, not for as long as it stays beyond.
  void see_counters(const window& interval, std::uint64_t now_ns) {
    for (std::size_t i = 0; i < options_.thresholds.size(); ++i) {
      const counter_threshold& threshold = options_.thresholds[i];
      std::optional<captured_trigger> crossing;
      for (std::size_t at = 0; at < interval.counters.size(); ++at) {
        if (interval.counters[at].name != threshold.counter || !is_shown(interval.counters, at))
          continue;
        const counter_value seen = interval[at];
        if (!seen.value) continue;
        const bool is_above = threshold.above && *seen.value > *threshold.above;
        const bool is_below =
            threshold.below && *seen.value < *threshold.below && seen.quality != quality::saturated;
        if (!is_above && !is_below) continue;
        crossing = {trigger_kind::counter,
                    latest_.number,
                    now_ns,
                    *seen.value,
                    (is_above ? threshold.above : threshold.below).value_or(0),
                    threshold.counter};
      }
      if (crossing && !is_beyond_[i]) fired_.push_back(*crossing);
      is_beyond_[i] = crossing.has_value();
    }
  }

  void see_call(std::uint64_t now_ns) {
    fired_.push_back({trigger_kind::call, latest_.number, now_ns});
  }

  std::uint64_t latest_frame() const noexcept { return latest_.number; }
  std::vector<captured_trigger> take_fired() noexcept { return std::exchange(fired_, {}); }

 private:
  static constexpr std::size_t recent_frames = 120;
  static constexpr std::size_t fewest_for_median = 30;

  double ns_between(std::uint64_t from_ticks, std::uint64_t to_ticks) const noexcept {
    return static_cast<double>(to_ticks - std::min(from_ticks, to_ticks)) * ns_per_tick_;
  }

  void update_median() {
    if (options_.times_median == 0 || judged_ < fewest_for_median) return;
    std::array sorted = recent_ns_;
    const auto known = std::span{sorted}.first(std::min<std::uint64_t>(judged_, recent_frames));
    const auto middle = known.begin() + std::ssize(known) / 2;
    std::ranges::nth_element(known, middle);
    median_limit_ns_ = *middle * options_.times_median;
  }

  void judge(double frame_ns, std::uint64_t end_ns) {
    recent_ns_[judged_++ % recent_frames] = frame_ns;
    const auto budget_ns = static_cast<double>(options_.budget.count());
    if (budget_ns != 0 && frame_ns > budget_ns) {
      fired_.push_back({trigger_kind::over_budget, latest_.number, end_ns, frame_ns, budget_ns});
    } else if (median_limit_ns_ != 0 && frame_ns > median_limit_ns_) {
      fired_.push_back(
          {trigger_kind::over_median, latest_.number, end_ns, frame_ns, median_limit_ns_});
    }
  }

  flight_options options_;
  double ns_per_tick_ = 1;
  frame_tick latest_;   // Of those whose records have arrived.
  frame_tick running_;  // The latest of all; it began no later than this.
  bool has_hung_ = false;
  std::array<double, recent_frames> recent_ns_{};
  std::uint64_t judged_ = 0;
  double median_limit_ns_ = 0;
  std::vector<bool> is_beyond_;
  std::vector<captured_trigger> fired_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
