// Converts a capture's ticks to nanoseconds, along straight lines between its anchors.
#pragma once

#include <gputap/capture/records.hpp>

#include <deque>

#include <algorithm>
#include <limits>

namespace gputap::inline v2::detail {

class timebase {
 public:
  // Holds for `length` ticks from `first`.
  struct segment {
    std::uint64_t first = 0;
    std::uint64_t length = 0;
    std::uint64_t first_ns = 0;
    double ns_per_tick = 0;

    bool holds(std::uint64_t ticks) const noexcept { return ticks - first < length; }
    std::uint64_t to_ns(std::uint64_t ticks) const noexcept {
      const auto offset = static_cast<double>(static_cast<std::int64_t>(ticks - first));
      return first_ns + static_cast<std::uint64_t>(static_cast<std::int64_t>(offset * ns_per_tick));
    }
  };

  // Converts ticks that mostly follow each other, without a search for each.
  class cursor {
   public:
    std::uint64_t to_ns(const timebase& clock, std::uint64_t ticks) noexcept {
      if (!segment_.holds(ticks)) [[unlikely]] {
        segment_ = clock.around(ticks, hint_);
      }
      return segment_.to_ns(ticks);
    }

   private:
    segment segment_;
    std::size_t hint_ = 0;
  };

  // An anchor is off by tens of nanoseconds, so close ones would only add noise to the slope.
  void add(const clock_anchor& next) {
    constexpr std::uint64_t closest_ns = 100'000'000;
    constexpr std::uint64_t largest = std::uint64_t{1} << 62;  // Keeps the arithmetic in range.
    if (next.ns > largest) return;
    if (!anchors_.empty()) {
      const clock_anchor& last = anchors_.back();
      if (next.ticks <= last.ticks || next.ns < last.ns) return;
      if (next.ticks - anchors_.front().ticks > largest) return;
      const std::size_t count = anchors_.size();
      if (count >= 2 && last.ns - anchors_[count - 2].ns < closest_ns) anchors_.pop_back();
    }
    anchors_.push_back(next);
  }

  // For a reader that follows a session for as long as it lasts. Earlier times are then wrong.
  void keep_latest(std::size_t anchors) {
    while (anchors_.size() > anchors) anchors_.pop_front();
  }

  // A session has at most one, since it then leaves the counter for CLOCK_MONOTONIC.
  void set_jump(const counter_jump& jump) noexcept { jump_ = jump; }

  bool empty() const noexcept { return anchors_.empty(); }
  std::uint64_t begin_ns() const noexcept { return anchors_.front().ns; }
  std::uint64_t end_ns() const noexcept { return anchors_.back().ns; }

 private:
  // Anchors are written on both sides of every event, so ticks outside them take the nearest's
  // time. `hint` is the position of the anchor that ended the caller's last segment.
  segment around(std::uint64_t ticks, std::size_t& hint) const noexcept {
    const auto is_before = [&](const clock_anchor& anchor) { return anchor.ticks <= ticks; };
    const bool is_next =
        hint + 1 < anchors_.size() && is_before(anchors_[hint]) && !is_before(anchors_[hint + 1]);
    const auto after = is_next ? anchors_.begin() + static_cast<std::ptrdiff_t>(hint + 1)
                               : std::partition_point(anchors_.begin(), anchors_.end(), is_before);
    hint = static_cast<std::size_t>(after - anchors_.begin());
    if (after == anchors_.begin()) return {ticks, 1, begin_ns(), 0};
    if (after == anchors_.end()) return {ticks, 1, end_ns(), 0};
    const clock_anchor& before = *(after - 1);
    const std::uint64_t length = after->ticks - before.ticks;
    const std::uint64_t awake = length - jump_.slept_between(before.ticks, after->ticks);
    const double ns_per_tick = static_cast<double>(after->ns - before.ns) /
                               static_cast<double>(std::max<std::uint64_t>(awake, 1));
    if (awake == length) return {before.ticks, length, before.ns, ns_per_tick};

    // Events before the jump are counted on from one anchor, and those after it back from the
    // other. No clock was read in between.
    const segment early{before.ticks, std::min(awake, jump_.split_ticks - before.ticks), before.ns,
                        ns_per_tick};
    if (early.holds(ticks)) return early;
    const std::uint64_t rest = std::min(awake, after->ticks - jump_.split_ticks);
    const auto rest_ns = static_cast<std::uint64_t>(static_cast<double>(rest) * ns_per_tick);
    const segment late{after->ticks - rest, rest, after->ns - rest_ns, ns_per_tick};
    return late.holds(ticks) ? late : segment{ticks, 1, late.first_ns, 0};
  }

  std::deque<clock_anchor> anchors_;
  counter_jump jump_;
};

}  // namespace gputap::inline v2::detail
