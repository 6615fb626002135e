// When the recent frames began, and how long one may take before it is late.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/core/hitch_rule.hpp>

#include <array>
#include <atomic>

namespace gputap::stacks {

// `learn` is for the sampler's thread, and the rest for any. Frames count from
// 1, over all windows.
class frame_clock {
 public:
  void note_frame(std::uint64_t now_ns) noexcept {
    begins_ns_[slot_of(++begun_)].store(now_ns, std::memory_order_relaxed);
    ++count_;
  }

  std::uint64_t limit_ns() const noexcept { return limit_ns_.load(std::memory_order_relaxed); }

  // How far into the latest frame to begin watching it. A sleep can be seen only while it lasts,
  // and slow frames come in runs, so those just after one are watched from early on.
  std::uint64_t watch_after_ns() const noexcept {
    const std::uint64_t latest = count();
    for (std::uint64_t back = 1; back <= wary_frames && back < latest && may_be_wary; ++back) {
      if (time_ns(latest - back) > limit_ns() + limit_ns() / 8) return limit_ns() / 3;
    }
    return limit_ns();
  }

  std::atomic<bool> may_be_wary{true};

  std::uint64_t count() const noexcept { return count_; }
  std::uint64_t oldest() const noexcept { return count() - std::min(count(), most_kept) + 1; }
  std::uint64_t begin_ns(std::uint64_t frame) const noexcept {
    return begins_ns_[slot_of(frame)].load(std::memory_order_relaxed);
  }
  // Of a frame that has ended. Two threads may note theirs out of order.
  std::uint64_t time_ns(std::uint64_t frame) const noexcept {
    return std::max(begin_ns(frame + 1), begin_ns(frame)) - begin_ns(frame);
  }

  // The limit follows quicker frames at once, and slower ones only when the report would take them
  // for a new phase.
  void learn() noexcept {
    std::array<double, most_kept> times_ns{};
    std::size_t size = 0;
    double total_ns = 0;
    const std::uint64_t latest = count();
    for (std::uint64_t frame = latest; frame > oldest() && size < most_kept; --frame) {
      total_ns += times_ns[size++] = static_cast<double>(time_ns(frame - 1));
      if (total_ns > remembered_ns && size >= fewest_remembered) break;
    }
    if (size < fewest_frames) return;
    const std::span all = std::span{times_ns}.first(size);
    const double recent_ns = detail::pace_of(all.first(std::min(size, recent_frames))).frame_ns;
    const double usual_ns = std::min(recent_ns, detail::pace_of(all).frame_ns);
    limit_ns_ =
        static_cast<std::uint64_t>(usual_ns + std::max(late_share * usual_ns, least_late_ns));
  }

 private:
  static constexpr std::uint64_t most_kept = 480;
  static constexpr double remembered_ns = 6e9;
  static constexpr std::size_t fewest_remembered = 80;
  static constexpr std::size_t recent_frames = 32;
  static constexpr std::size_t fewest_frames = 4;
  static constexpr std::uint64_t wary_frames = 12;

  // Well before the report calls a frame slow, since a sleep can be seen only while it lasts.
  static constexpr double late_share = 0.12;
  static constexpr double least_late_ns = detail::least_noticed_ns / 2;

  std::size_t slot_of(std::uint64_t frame) const noexcept {
    return static_cast<std::size_t>(frame % begins_ns_.size());
  }

  std::array<std::atomic<std::uint64_t>, 512> begins_ns_{};
  std::atomic<std::uint64_t> begun_{0};
  std::atomic<std::uint64_t> count_{0};  // It follows `begun_`, once the time is stored.
  std::atomic<std::uint64_t> limit_ns_{20'000'000};
};

}  // namespace gputap::stacks
