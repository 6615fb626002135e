// How long frames usually take at each point of a capture. It follows a drift or a lasting change,
// such as from a menu to play, and passes over a slowdown that is soon over.
#pragma once

#include <analysis/verdict/thresholds.hpp>
#include <gputap/analysis/frame_stream.hpp>
#include <gputap/core/hitch_rule.hpp>

#include <cmath>

namespace gputap::inline v2::detail {

// It reaches to the next block's first frame.
struct frame_block {
  std::size_t first = 0;
  usual_pace usual{};
  bool is_slowdown = false;  // Most of its frames are slow, and `usual` is a neighbour's.
};

inline bool differ_in_pace(double one_ns, double other_ns) noexcept {
  return std::max(one_ns, other_ns) > threshold::slow_ratio * std::min(one_ns, other_ns);
}

// The last frame's time lacks whatever comes between frames, so it sets no standard.
inline std::vector<frame_block> split_into_blocks(const frame_stream& frames) {
  std::vector<frame_block> blocks;
  std::vector<double> times_ns;
  std::size_t first = 0;
  double length_ns = 0;
  for (std::size_t at = 0; at + 1 < frames.size(); ++at) {
    if (const std::optional<std::uint64_t> time_ns = frames.time_ns(at))
      length_ns += times_ns.emplace_back(static_cast<double>(*time_ns));
    if (times_ns.size() < threshold::block_frames || length_ns < threshold::block_ns) continue;
    blocks.push_back({std::exchange(first, at + 1), pace_of(times_ns)});
    times_ns.clear();
    length_ns = 0;
  }
  if (blocks.empty() || times_ns.size() >= threshold::block_frames)
    blocks.push_back({first, pace_of(times_ns)});
  return blocks;
}

// A block is a slowdown if every run of `blocks_in_phase` that holds it has a much quicker one.
inline void pass_over_slowdowns(std::vector<frame_block>& blocks) {
  const std::size_t width = std::min(threshold::blocks_in_phase, blocks.size());
  std::vector<double> lasting_ns(blocks.size());
  for (std::size_t first = 0; first + width <= blocks.size(); ++first) {
    double least_ns = blocks[first].usual.frame_ns;
    for (std::size_t i = first; i < first + width; ++i)
      least_ns = std::min(least_ns, blocks[i].usual.frame_ns);
    for (std::size_t i = first; i < first + width; ++i)
      lasting_ns[i] = std::max(lasting_ns[i], least_ns);
  }
  for (std::size_t i = 0; i < blocks.size(); ++i)
    blocks[i].is_slowdown = differ_in_pace(blocks[i].usual.frame_ns, lasting_ns[i]);

  for (auto from = blocks.begin(); from != blocks.end();) {
    const auto to =
        std::find_if(from, blocks.end(), [](const frame_block& one) { return !one.is_slowdown; });
    const usual_pace before = from == blocks.begin() ? usual_pace{} : std::prev(from)->usual;
    const usual_pace after = to == blocks.end() ? usual_pace{} : to->usual;
    const bool slows_for_good = after.frame_ns > threshold::slow_ratio * before.frame_ns;
    for (; from != to; ++from) from->usual = slows_for_good ? after : before;
    if (from != blocks.end()) ++from;
  }
}

// Where the pace changes, moves the boundary between two blocks to the very frame.
inline void place_changes(std::vector<frame_block>& blocks, const frame_stream& frames) {
  for (std::size_t i = 1; i < blocks.size(); ++i) {
    const double before_ns = blocks[i - 1].usual.frame_ns;
    const double after_ns = blocks[i].usual.frame_ns;
    if (!differ_in_pace(before_ns, after_ns)) continue;
    const double between_ns = std::sqrt(before_ns * after_ns);
    const std::size_t end = i + 1 < blocks.size() ? blocks[i + 1].first : frames.size();
    // In bursts, one long frame stands for several short ones.
    const auto long_weight =
        static_cast<std::int64_t>(std::max(blocks[i - 1].usual.burst, blocks[i].usual.burst));
    std::int64_t lead = 0;  // Of frames like those before, over frames like those after.
    std::int64_t most = INT64_MIN;
    for (std::size_t at = blocks[i - 1].first; at + 1 < end; ++at) {
      const bool is_long = static_cast<double>(frames.time_ns(at).value_or(0)) > between_ns;
      lead += (is_long == (before_ns > after_ns) ? 1 : -1) * (is_long ? long_weight : 1);
      if (lead <= most) continue;
      most = lead;
      blocks[i].first = at + 1;
    }
  }
}

// There is at least one.
inline std::vector<frame_block> blocks_of(const frame_stream& frames) {
  std::vector<frame_block> blocks = split_into_blocks(frames);
  pass_over_slowdowns(blocks);
  place_changes(blocks, frames);
  return blocks;
}

}  // namespace gputap::inline v2::detail
