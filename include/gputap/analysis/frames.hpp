// Frame times, for one stream of frames.
#pragma once

#include <gputap/analysis/frame_stream.hpp>
#include <gputap/analysis/histogram.hpp>

namespace gputap::inline v2::detail {

struct frame_summary {
  std::uint64_t count = 0;         // All that were not lost.
  std::uint64_t unfinished = 0;    // Of those.
  std::uint64_t unknown_time = 0;  // Of those. What follows leaves them out.

  std::optional<duration_spread> times{};  // Exact.
  std::optional<std::uint64_t> slowest{};  // Its number.
  std::optional<double> fps{};
  std::optional<double> low_1_percent_fps{};  // The rate over the slowest hundredth of the frames.
  std::optional<double> low_0_1_percent_fps{};

  frame_stream_kind kind = frame_stream_kind::thread;
  std::uint32_t name = 0;    // 0 if the stream has none.
  std::uint32_t thread = 0;  // Of its first frame.

  // Only a pass over the scopes shows how a frame's own ended. One whose end was lost is counted
  // among the losses and not here, though its time still counts if both of its boundaries are
  // known.
  void add_unusual_end(scope_ending ending, bool has_time) {
    if (ending == scope_ending::unfinished) ++unfinished;
    if (ending != scope_ending::lost || count == 0) return;
    --count;
    if (!has_time && unknown_time != 0) --unknown_time;
  }
};

// Fills in the times, without the frames at the positions `left_out`, which are in order. Returns
// how many frames have none.
inline std::size_t measure_times(std::span<const std::size_t> left_out, const frame_stream& frames,
                                 frame_summary& out) {
  std::vector<std::uint64_t> times;
  times.reserve(frames.size());
  duration_spread spread{.min_ns = UINT64_MAX};
  for (std::size_t at = 0; at < frames.size(); ++at) {
    const std::optional<std::uint64_t> time_ns = frames.time_ns(at);
    if (!time_ns || std::ranges::binary_search(left_out, at)) continue;
    if (times.empty() || *time_ns > spread.max_ns) out.slowest = frames.number(at);
    spread.min_ns = std::min(spread.min_ns, *time_ns);
    spread.max_ns = std::max(spread.max_ns, *time_ns);
    times.push_back(*time_ns);
  }
  const std::size_t count = times.size();
  const std::size_t unknown = frames.size() - count - left_out.size();
  if (count == 0) return unknown;

  // The times from that position on, were they sorted. Each call must start no earlier than the
  // one before, and then has only its tail to search.
  std::span<std::uint64_t> tail = times;
  const auto from = [&](std::uint64_t position) {
    const std::size_t size = count - static_cast<std::size_t>(position);
    std::nth_element(tail.begin(), tail.end() - static_cast<std::ptrdiff_t>(size), tail.end());
    return tail = tail.last(size);
  };
  const auto sum_of = [](std::span<const std::uint64_t> some) {
    double sum = 0;
    for (const std::uint64_t ns : some) sum += static_cast<double>(ns);
    return sum;
  };
  const auto rate_of = [&](std::span<const std::uint64_t> some) -> std::optional<double> {
    const double ns = sum_of(some);
    if (ns == 0) return std::nullopt;
    return static_cast<double>(some.size()) * ns_per_second / ns;
  };
  spread.mean_ns = sum_of(times) / static_cast<double>(count);
  out.fps = rate_of(times);
  spread.p50_ns = from(nearest_rank(50, count) - 1).front();
  spread.p90_ns = from(nearest_rank(90, count) - 1).front();
  spread.p99_ns = from(nearest_rank(99, count) - 1).front();
  out.low_1_percent_fps = rate_of(from(count - count / 100));
  out.low_0_1_percent_fps = rate_of(from(count - count / 1000));
  out.times = spread;
  return unknown;
}

inline frame_summary summarize_frames(const frame_stream& frames) {
  frame_summary out{
      .count = frames.size(), .kind = frames.kind, .name = frames.name, .thread = frames.thread(0)};
  out.unknown_time = measure_times({}, frames, out);
  return out;
}

}  // namespace gputap::inline v2::detail
