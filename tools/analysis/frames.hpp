// Frame times. The frames of all threads are one numbered sequence.
#pragma once

#include <gputap/analysis/histogram.hpp>
#include <gputap/capture/contents.hpp>

namespace gputap::inline v2::detail {

struct frame_summary {
  std::uint64_t count = 0;         // All that were not lost.
  std::uint64_t unfinished = 0;    // Of those.
  std::uint64_t unknown_time = 0;  // Of those. What follows leaves them out.
  bool last_is_partial = false;    // Its scope was only a part of it, so it is one of those.

  std::optional<duration_spread> times{};  // Exact.
  std::optional<std::uint64_t> slowest{};  // Its number.
  std::optional<double> fps{};
  std::optional<double> low_1_percent_fps{};  // The rate over the slowest hundredth of the frames.
  std::optional<double> low_0_1_percent_fps{};
};

// Two threads can take their numbers in one order and read the clock in the other, so time decides
// the order within each run of consecutive numbers.
template <class Frame>
void put_frames_in_order(std::span<Frame> frames) {
  const auto sort_by = [](std::span<Frame> part, std::uint64_t Frame::* key) {
    const auto order = [key](const Frame& frame) { return std::pair{frame.*key, frame.number}; };
    if (!std::ranges::is_sorted(part, {}, order)) std::ranges::sort(part, {}, order);
  };
  sort_by(frames, &Frame::number);
  for (std::size_t first = 0, last = 0; last < frames.size(); ++last) {
    if (last + 1 < frames.size() && frames[last + 1].number == frames[last].number + 1) continue;
    const std::span<Frame> run = frames.subspan(first, last + 1 - first);
    std::uint64_t number = run.front().number;
    sort_by(run, &Frame::begin_ns);
    for (Frame& frame : run) frame.number = number++;
    first = last + 1;
  }
}

class frame_summarizer {
 public:
  [[gnu::noinline]] void add(const captured_scope& frame) {
    frames_.push_back({frame.frame, frame.begin_ns, frame.end_ns, frame.ending});
  }

  frame_summary finish(std::uint64_t frames_begun) {
    put_frames_in_order(std::span{frames_});
    frame_summary out;
    out.last_is_partial = last_is_partial();
    std::vector<std::uint64_t> times;
    std::uint64_t longest = 0;
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      if (frames_[i].ending == scope_ending::lost) continue;
      ++out.count;
      if (frames_[i].ending == scope_ending::unfinished) ++out.unfinished;
      const std::optional<std::uint64_t> time = time_of(i, frames_begun);
      if (!time || (out.last_is_partial && i + 1 == frames_.size())) continue;
      if (times.empty() || *time > longest) {
        longest = *time;
        out.slowest = frames_[i].number;
      }
      times.push_back(*time);
    }
    out.unknown_time = out.count - times.size();
    if (!times.empty()) describe(std::move(times), out);
    return out;
  }

 private:
  struct numbered_frame {
    std::uint64_t number;
    std::uint64_t begin_ns;
    std::uint64_t end_ns;
    scope_ending ending;
  };

  bool has_successor(std::size_t i) const {
    return i + 1 < frames_.size() && frames_[i + 1].number == frames_[i].number + 1;
  }

  // Where frames' scopes hold only a part of their time, such as the swap, the last one's length
  // would pass for a very quick frame. One that is long already is still worth showing.
  bool last_is_partial() const {
    constexpr std::size_t fewest = 10;
    if (frames_.empty()) return false;
    const std::uint64_t last_ns = frames_.back().end_ns - frames_.back().begin_ns;
    std::size_t timed = 0;
    std::size_t partial = 0;
    std::size_t longer = 0;
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      if (!has_successor(i) || frames_[i].ending != scope_ending::ended) continue;
      const std::uint64_t time_ns = frames_[i + 1].begin_ns - frames_[i].begin_ns;
      ++timed;
      if (frames_[i].end_ns - frames_[i].begin_ns < time_ns - time_ns / 10) ++partial;
      if (time_ns > last_ns) ++longer;
    }
    return timed >= fewest && 2 * partial > timed && 2 * longer > timed;
  }

  std::optional<std::uint64_t> time_of(std::size_t i, std::uint64_t frames_begun) const {
    const numbered_frame& frame = frames_[i];
    if (has_successor(i)) return frames_[i + 1].begin_ns - frame.begin_ns;
    const bool is_last = i + 1 == frames_.size() && frame.number >= frames_begun;
    if (is_last && frame.ending == scope_ending::ended) return frame.end_ns - frame.begin_ns;
    return std::nullopt;
  }

  static void describe(std::vector<std::uint64_t> times, frame_summary& out) {
    std::sort(times.begin(), times.end());
    const std::size_t count = times.size();
    const auto percentile = [&](std::uint64_t p) { return times[nearest_rank(p, count) - 1]; };
    const auto slowest_ns = [&](std::size_t frames) {
      double sum = 0;
      for (const std::uint64_t ns : std::span{times}.last(frames)) sum += static_cast<double>(ns);
      return sum;
    };
    const auto rate_over_slowest = [&](std::size_t frames) -> std::optional<double> {
      const double ns = slowest_ns(frames);
      if (ns == 0) return std::nullopt;
      return static_cast<double>(frames) * ns_per_second / ns;
    };
    out.times = {slowest_ns(count) / static_cast<double>(count),
                 times.front(),
                 percentile(50),
                 percentile(90),
                 percentile(99),
                 times.back()};
    out.fps = rate_over_slowest(count);
    out.low_1_percent_fps = rate_over_slowest(count / 100);
    out.low_0_1_percent_fps = rate_over_slowest(count / 1000);
  }

  std::vector<numbered_frame> frames_;
};

}  // namespace gputap::inline v2::detail
