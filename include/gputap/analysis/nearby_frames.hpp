// How long frames usually take at each point of a capture. It follows a drift or a lasting change,
// such as from a menu to play, and passes over a slowdown that is soon over.
#pragma once

#include <gputap/analysis/frame_stream.hpp>
#include <gputap/analysis/thresholds.hpp>
#include <gputap/core/hitch_rule.hpp>

#include <cmath>

namespace gputap::inline v2::detail {

// It reaches to the next block's first frame.
struct frame_block {
  std::size_t first = 0;
  usual_pace usual{};
  double usual_length_ns = 0;  // Had it no hitches.
  bool is_slowdown = false;    // Most of its frames are slow, and `usual` is a neighbour's.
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
  const auto add_block = [&] {
    const usual_pace usual = pace_of(times_ns);
    blocks.push_back(
        {first, usual, std::min(length_ns, usual.frame_ns * static_cast<double>(times_ns.size()))});
  };
  for (std::size_t at = 0; at + 1 < frames.size(); ++at) {
    if (const std::optional<std::uint64_t> time_ns = frames.time_ns(at))
      length_ns += times_ns.emplace_back(static_cast<double>(*time_ns));
    if (times_ns.size() < threshold::block_frames || length_ns < threshold::block_ns) continue;
    add_block();
    first = at + 1;
    times_ns.clear();
    length_ns = 0;
  }
  if (blocks.empty() || times_ns.size() >= threshold::block_frames) add_block();
  return blocks;
}

// A block is a slowdown if every run of blocks that holds it, and is long enough for a phase, has a
// much quicker one. The runs that begin too late to be so long reach back instead.
inline void pass_over_slowdowns(std::vector<frame_block>& blocks) {
  std::vector<double> lasting_ns(blocks.size());
  for (std::size_t start = 0; start < blocks.size(); ++start) {
    std::size_t first = start;
    std::size_t end = start;
    double length_ns = 0;
    double least_ns = HUGE_VAL;
    while ((length_ns < threshold::phase_ns || end - first < threshold::blocks_in_phase) &&
           end - first < std::min(blocks.size(), threshold::most_blocks_for_phase)) {
      const frame_block& next = blocks[end < blocks.size() ? end++ : --first];
      length_ns += next.usual_length_ns;
      least_ns = std::min(least_ns, next.usual.frame_ns);
    }
    for (std::size_t i = first; i < end; ++i) lasting_ns[i] = std::max(lasting_ns[i], least_ns);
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
    std::int64_t most = 0;
    blocks[i].first = blocks[i - 1].first;
    for (std::size_t at = blocks[i - 1].first; at + 1 < end; ++at) {
      const bool is_long = static_cast<double>(frames.time_ns(at).value_or(0)) > between_ns;
      lead += (is_long == (before_ns > after_ns) ? 1 : -1) * (is_long ? long_weight : 1);
      if (lead <= most) continue;
      most = lead;
      blocks[i].first = at + 1;
    }
  }
  // A block that held only the change has given all its frames to its neighbours.
  const auto same_start = [](const frame_block& a, const frame_block& b) {
    return a.first == b.first;
  };
  blocks.erase(blocks.begin(), std::unique(blocks.rbegin(), blocks.rend(), same_start).base());
}

// There is at least one.
inline std::vector<frame_block> blocks_of(const frame_stream& frames) {
  std::vector<frame_block> blocks = split_into_blocks(frames);
  pass_over_slowdowns(blocks);
  place_changes(blocks, frames);
  return blocks;
}

}  // namespace gputap::inline v2::detail
