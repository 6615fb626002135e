// Watches the frames for what a flight recorder should save.
#pragma once

#include <gputap/capture/records.hpp>
#include <gputap/capture/ring_tracker.hpp>
#include <gputap/record/options.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

class trigger_watch {
 public:
  explicit trigger_watch(flight_options options) : options_{std::move(options)} {}

  bool times_frames() const noexcept {
    return options_.budget.count() != 0 || options_.times_median != 0 || options_.hang.count() != 0;
  }

  // The frames that have begun since the last call, on any thread.
  void see_frames(std::vector<frame_tick>& frames, const clock_anchor& now, double ns_per_tick) {
    std::ranges::sort(frames, {}, &frame_tick::number);
    ns_per_tick_ = ns_per_tick;
    for (const frame_tick& next : frames) {
      if (next.number <= latest_.number) continue;
      // A frame that was lost may have been any stream's, so no time can be taken across it.
      if (next.number != latest_.number + 1) unbroken_since_ = next.number;
      const frame_tick before = std::exchange(latest_, next);
      const auto end_ns = now.ns - static_cast<std::uint64_t>(ns_between(next.ticks, now.ticks));
      // A new stream may have replaced the latest one, as a new swapchain does. Whether or not it
      // has, that one's frame has lasted this long.
      if (const stream_history* const replaced = find(before.stream);
          replaced != nullptr && find(next.stream) == nullptr && before.number >= unbroken_since_) {
        judge(*replaced, ns_between(before.ticks, next.ticks), end_ns);
      }
      stream_history& stream = history_of(next.stream);
      if (stream.latest.number >= unbroken_since_) {
        const double frame_ns = ns_between(stream.latest.ticks, next.ticks);
        stream.recent_ns[stream.judged++ % recent_frames] = frame_ns;
        judge(stream, frame_ns, end_ns);
      }
      stream.latest = next;
    }
    if (frames.empty()) return;
    for (stream_history& stream : streams_) update_median(stream);
  }

  // `frames_begun` was read after `then`, and counts frames whose records were lost too.
  void look_for_hang(std::uint64_t frames_begun, const clock_anchor& then) {
    if (frames_begun != running_.number) {
      running_ = frames_begun == latest_.number ? latest_ : frame_tick{frames_begun, then.ticks};
      hung_.reset();
      next_hang_ns_ = static_cast<double>(options_.hang.count());
    }
    const double lasted_ns = ns_between(running_.ticks, then.ticks);
    if (hung_) hung_->value = lasted_ns;
    if (next_hang_ns_ == 0 || lasted_ns <= next_hang_ns_) return;
    const auto limit_ns = static_cast<double>(options_.hang.count());
    fired_.push_back(hung_.emplace(
        captured_trigger{trigger_kind::hang, frames_begun, then.ns, lasted_ns, limit_ns}));
    next_hang_ns_ = 0;
  }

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
  static constexpr std::size_t most_streams = 16;

  struct stream_history {
    frame_tick latest{};
    std::uint64_t judged = 0;
    std::array<double, recent_frames> recent_ns{};
    double median_limit_ns = 0;
  };

  double ns_between(std::uint64_t from_ticks, std::uint64_t to_ticks) const noexcept {
    return static_cast<double>(to_ticks - std::min(from_ticks, to_ticks)) * ns_per_tick_;
  }

  stream_history* find(std::uint64_t stream) noexcept {
    for (stream_history& known : streams_) {
      if (known.latest.stream == stream) return &known;
    }
    return nullptr;
  }

  // Beyond the limit, a new stream takes the place of the one that has been quiet longest.
  stream_history& history_of(std::uint64_t stream) {
    if (stream_history* const known = find(stream)) return *known;
    stream_history* quietest = nullptr;
    for (stream_history& known : streams_) {
      if (quietest == nullptr || known.latest.number < quietest->latest.number) quietest = &known;
    }
    if (quietest == nullptr || streams_.size() < most_streams) return streams_.emplace_back();
    return *quietest = {};
  }

  // A window that is drawn only now and then, beside a busier one, has no slow frames.
  bool is_minor(const stream_history& stream) const noexcept {
    for (const stream_history& other : streams_) {
      if (other.latest.number > stream.latest.number && other.judged / 2 > stream.judged)
        return true;
    }
    return false;
  }

  void update_median(stream_history& stream) const {
    if (options_.times_median == 0 || stream.judged < fewest_for_median) return;
    std::array sorted = stream.recent_ns;
    const auto known =
        std::span{sorted}.first(std::min<std::uint64_t>(stream.judged, recent_frames));
    const auto middle = known.begin() + std::ssize(known) / 2;
    std::nth_element(known.begin(), middle, known.end());
    stream.median_limit_ns = *middle * options_.times_median;
  }

  void judge(const stream_history& stream, double frame_ns, std::uint64_t end_ns) {
    const auto fire = [&](trigger_kind kind, double limit_ns) {
      if (limit_ns == 0 || frame_ns <= limit_ns || is_minor(stream)) return false;
      fired_.push_back({kind, stream.latest.number, end_ns, frame_ns, limit_ns});
      return true;
    };
    if (!fire(trigger_kind::over_budget, static_cast<double>(options_.budget.count()))) {
      fire(trigger_kind::over_median, stream.median_limit_ns);
    }
  }

  flight_options options_;
  double ns_per_tick_ = 1;
  frame_tick latest_;   // Of those whose records have arrived.
  frame_tick running_;  // The latest of all; it began no later than this.
  std::optional<captured_trigger> hung_;
  double next_hang_ns_ = 0;           // 0 if the running frame is not to fire.
  std::uint64_t unbroken_since_ = 1;  // No frame has been lost from this number on.
  std::vector<stream_history> streams_;
  std::vector<captured_trigger> fired_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
