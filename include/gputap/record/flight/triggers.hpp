// Watches the frames for what a flight recorder should save.
#pragma once

#include <gputap/capture/records.hpp>
#include <gputap/capture/ring_tracker.hpp>
#include <gputap/core/hitch_rule.hpp>
#include <gputap/record/options.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

class trigger_watch {
 public:
  explicit trigger_watch(flight_options options) : options_{std::move(options)} {}

  bool times_frames() const noexcept {
    return options_.budget.count() != 0 || options_.times_median != 0 || options_.hang.count() != 0;
  }

  // The frames that have begun or ended since the last call, on any thread.
  void see_frames(std::vector<frame_tick>& frames, const clock_anchor& now, double ns_per_tick) {
    std::ranges::sort(frames, {}, &frame_tick::number);
    ns_per_tick_ = ns_per_tick;
    now_ = now;
    for (const frame_tick& next : frames) {
      if (next.end_ticks != 0 || next.number <= latest_.number) continue;
      // A frame that was lost may have been any stream's, so no time can be taken across it.
      if (next.number != latest_.number + 1) unbroken_since_ = next.number;
      const frame_tick before = std::exchange(latest_, next);
      const std::uint64_t end_ns = ns_at(next.ticks);
      // A new stream may have replaced the latest one, as a new swapchain does. Whether or not it
      // has, that one's frame has lasted this long.
      if (const stream_history* const replaced = find(before.stream);
          replaced != nullptr && find(next.stream) == nullptr && before.number >= unbroken_since_) {
        judge(*replaced, before.number, ns_between(before.ticks, next.ticks), end_ns);
      }
      stream_history& stream = history_of(streams_, next.stream);
      if (stream.latest.number >= unbroken_since_) {
        const double frame_ns =
            ns_between(stream.latest.ticks, std::max(next.ticks, stream.latest.end_ticks));
        stream.recent_ns[stream.judged++ % recent_frames] = frame_ns;
        judge(stream, stream.latest.number, frame_ns, end_ns);
        follow_change_of_pace(stream, frame_ns);
      }
      stream.latest = next;
    }
    if (frames.empty()) return;
    for (const frame_tick& ended : frames) {
      if (ended.end_ticks != 0) see_end(ended);
    }
    for (stream_history& stream : streams_) update_median(stream);
  }

  // No frame will follow, so each stream's last is as long as its scope was.
  void see_last_frames() {
    for (const stream_history& stream : streams_) {
      const frame_tick& last = stream.latest;
      if (last.end_ticks == 0) continue;
      judge(stream, last.number, ns_between(last.ticks, last.end_ticks), ns_at(last.end_ticks));
    }
  }

  // `frames_begun` was read after `then`, and counts frames whose records were lost too.
  // `is_idle(frame)` says whether the app has merely had nothing to draw since that frame.
  template <class IsIdle>
  void look_for_hang(std::uint64_t frames_begun, const clock_anchor& then, IsIdle is_idle) {
    if (frames_begun != running_.number) {
      running_ = frames_begun == latest_.number ? latest_ : frame_tick{frames_begun, then.ticks};
      hung_.reset();
      was_idle_ = false;
      next_hang_ns_ = static_cast<double>(options_.hang.count());
    }
    const double lasted_ns = ns_between(running_.ticks, then.ticks);
    if (hung_) hung_->value = lasted_ns;
    if (next_hang_ns_ == 0 || lasted_ns <= next_hang_ns_) return;
    if (!hung_) {
      // Idle time is no part of a hang. An app that was idle at the last look may have only just
      // woken, so its time starts afresh too.
      const bool is_idle_now = frames_begun == latest_.number && is_idle(latest_);
      if (std::exchange(was_idle_, is_idle_now) || is_idle_now) {
        running_.ticks = then.ticks;
        return;
      }
    }
    const auto limit_ns = static_cast<double>(options_.hang.count());
    fired_.push_back(hung_.emplace(
        captured_trigger{trigger_kind::hang, frames_begun, then.ns, lasted_ns, limit_ns}));
    next_hang_ns_ = 0;
  }

  // Before the frames that follow it.
  void see_jump(const counter_jump& jump) noexcept { jump_ = jump; }

  // The frame that hangs now, with how long it has lasted.
  const std::optional<captured_trigger>& hung_frame() const noexcept { return hung_; }

  // It fires again once it has lasted twice as long.
  void repeat_hang_later() noexcept { next_hang_ns_ = hung_ ? 2 * hung_->value : 0; }

  // For a trigger that is about no frame. It is given the latest.
  void see(captured_trigger fired) {
    fired.frame = latest_.number;
    fired_.push_back(std::move(fired));
  }

  std::uint64_t latest_frame() const noexcept { return latest_.number; }
  std::vector<captured_trigger> take_fired() noexcept { return std::exchange(fired_, {}); }

 private:
  static constexpr std::size_t recent_frames = 120;
  static constexpr std::size_t fewest_for_median = 30;
  static constexpr std::size_t frames_in_new_pace = 16;
  static constexpr std::size_t most_streams = 16;

  struct stream_history {
    frame_tick latest{};
    std::uint64_t judged = 0;
    std::array<double, recent_frames> recent_ns{};
    double median_ns = 0;  // 0 until there are enough.
    std::size_t slow_in_a_row = 0;
  };

  double ns_between(std::uint64_t from_ticks, std::uint64_t to_ticks) const noexcept {
    const std::uint64_t ticks = to_ticks - std::min(from_ticks, to_ticks);
    return static_cast<double>(ticks - jump_.slept_between(from_ticks, to_ticks)) * ns_per_tick_;
  }

  std::uint64_t ns_at(std::uint64_t ticks) const noexcept {
    return now_.ns - static_cast<std::uint64_t>(ns_between(ticks, now_.ticks));
  }

  bool has_fired(std::uint64_t frame, double least_ns) const noexcept {
    return std::ranges::any_of(recently_fired_, [&](const auto& each) {
      return each.first == frame && each.second >= least_ns;
    });
  }

  // All threads' own frames are one sequence here, so another thread's may follow each other at the
  // usual pace while this one's is stuck. Then only its scope shows that.
  void see_end(const frame_tick& ended) {
    stream_history* const stream = find(ended.stream);
    if (stream == nullptr) return;
    if (stream->latest.number == ended.number) stream->latest.end_ticks = ended.end_ticks;
    if (ended.stream != 0) return;
    const double scope_ns = ns_between(ended.ticks, ended.end_ticks);
    stream_history& own = history_of(threads_, ended.thread);
    own.latest = {.number = ended.number, .stream = ended.thread};
    own.recent_ns[own.judged++ % recent_frames] = scope_ns;
    if (own.judged % fewest_for_median == 0) update_median(own);
    if (stream->latest.number == ended.number) return;
    const double usual_ns = own.median_ns == 0 ? 0 : std::max(own.median_ns, stream->median_ns);
    judge(*stream, ended.number, scope_ns, ns_at(ended.end_ticks), usual_ns);
  }

  stream_history* find(std::uint64_t stream) noexcept {
    for (stream_history& known : streams_) {
      if (known.latest.stream == stream) return &known;
    }
    return nullptr;
  }

  // Beyond the limit, a new stream takes the place of the one that has been quiet longest.
  static stream_history& history_of(std::vector<stream_history>& all, std::uint64_t stream) {
    stream_history* quietest = nullptr;
    for (stream_history& known : all) {
      if (known.latest.stream == stream) return known;
      if (quietest == nullptr || known.latest.number < quietest->latest.number) quietest = &known;
    }
    if (quietest == nullptr || all.size() < most_streams) return all.emplace_back();
    return *quietest = {};
  }

  // A window that is drawn only now and then, beside a busier one, has no slow frames. A loop that
  // usually keeps to the limit has, however fast another runs.
  bool is_occasional(const stream_history& stream, double limit_ns) const noexcept {
    constexpr double slowest_loop_ns = 100e6;
    if (stream.median_ns != 0 && stream.median_ns <= std::min(limit_ns, slowest_loop_ns))
      return false;
    return std::ranges::any_of(streams_, [&](const stream_history& other) {
      return other.latest.number > stream.latest.number && other.judged / 2 > stream.judged;
    });
  }

  // A budget needs it only to tell a loop from an occasional window.
  void update_median(stream_history& stream) const {
    if (stream.judged < fewest_for_median) return;
    if (options_.times_median == 0 && streams_.size() == 1) return;
    std::array recent = stream.recent_ns;
    const auto known =
        std::span{recent}.first(std::min<std::uint64_t>(stream.judged, recent_frames));
    stream.median_ns = pace_of(known).frame_ns;
  }

  // A run of slow frames has been caught by its first few. If it goes on, it is the new pace.
  void follow_change_of_pace(stream_history& stream, double frame_ns) const {
    if (options_.times_median == 0 || stream.median_ns == 0) return;
    const bool is_slow = frame_ns > hitch_above_ns(stream.median_ns, options_.times_median);
    stream.slow_in_a_row = is_slow ? stream.slow_in_a_row + 1 : 0;
    if (stream.slow_in_a_row < frames_in_new_pace) return;
    std::array<double, frames_in_new_pace> latest_ns{};
    for (std::size_t i = 0; i < latest_ns.size(); ++i)
      latest_ns[i] = stream.recent_ns[(stream.judged - 1 - i) % recent_frames];
    stream.median_ns = pace_of(latest_ns).frame_ns;
    stream.recent_ns.fill(stream.median_ns);
    stream.slow_in_a_row = 0;
  }

  // `usual_ns` is the median to go by, if that is not the stream's.
  void judge(const stream_history& stream, std::uint64_t frame, double frame_ns,
             std::uint64_t end_ns, std::optional<double> usual_ns = {}) {
    const auto fire = [&](trigger_kind kind, double limit_ns) {
      if (limit_ns == 0 || frame_ns <= limit_ns || is_occasional(stream, limit_ns)) return false;
      if (has_fired(frame, 0.99 * frame_ns)) return true;
      fired_.push_back({kind, frame, end_ns, frame_ns, limit_ns});
      recently_fired_[fired_count_++ % recently_fired_.size()] = {frame, frame_ns};
      return true;
    };
    if (!fire(trigger_kind::over_budget, static_cast<double>(options_.budget.count()))) {
      const double median_ns = usual_ns.value_or(stream.median_ns);
      if (median_ns == 0 || options_.times_median == 0) return;
      fire(trigger_kind::over_median, hitch_above_ns(median_ns, options_.times_median));
    }
  }

  flight_options options_;
  double ns_per_tick_ = 1;
  clock_anchor now_;
  counter_jump jump_;
  frame_tick latest_;   // Of those whose records have arrived.
  frame_tick running_;  // The latest of all; it began no later than this.
  std::optional<captured_trigger> hung_;
  bool was_idle_ = false;
  double next_hang_ns_ = 0;           // 0 if the running frame is not to fire.
  std::uint64_t unbroken_since_ = 1;  // No frame has been lost from this number on.
  std::vector<stream_history> streams_;
  std::vector<stream_history> threads_;  // Of their frames' scopes, with the thread as the stream.
  std::array<std::pair<std::uint64_t, double>, 256> recently_fired_{};  // Frames, and their times.
  std::size_t fired_count_ = 0;
  std::vector<captured_trigger> fired_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
