// The main stream's frames as the verdicts see them: which are slow, and which are typical.
#pragma once

#include <gputap/analysis/nearby_frames.hpp>

#include <algorithm>
#include <unordered_map>

namespace gputap::inline v2::detail {

// How many frames the GPU may be behind the CPU.
inline constexpr std::size_t most_in_flight = 4;

// The middle of `count` values, of which those not given are 0.
inline double median_of(std::vector<double>& values, std::size_t count) {
  const std::size_t zeros = count - std::min(count, values.size());
  if (count / 2 < zeros || values.empty()) return 0;
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(count / 2 - zeros);
  std::ranges::nth_element(values, middle);
  return *middle;
}
inline double median_of(std::vector<double> values) { return median_of(values, values.size()); }

inline double overlap_ns(std::uint64_t begin_ns, std::uint64_t end_ns, std::uint64_t from_ns,
                         std::uint64_t to_ns) noexcept {
  const std::uint64_t last_ns = std::min(end_ns, to_ns);
  return static_cast<double>(last_ns - std::min(last_ns, std::max(begin_ns, from_ns)));
}

struct frame_row : indexed_frame {
  bool is_slow = false;
};

// Some seconds of frames at one pace. A slow frame is compared with the typical ones of its own.
struct frame_stretch {
  std::size_t first = 0;
  std::size_t end = 0;
  usual_pace usual{};
  std::vector<std::size_t> baseline{};  // Typical frames, spread over it.

  // The median over the baseline frames that have such a figure.
  template <class Figure>
  std::optional<double> typical(Figure figure) const {
    std::vector<double> values;
    for (const std::size_t at : baseline) {
      if (const std::optional<double> value = figure(at)) values.push_back(*value);
    }
    return values.empty() ? std::nullopt : std::optional{median_of(std::move(values))};
  }
};

class frame_table {
 public:
  // `wanted` is a frame to keep the details of, whether or not it is slow. A frame over `budget_ns`
  // is slow even if nobody would notice it.
  frame_table(const frame_stream& frames, std::uint64_t wanted, double budget_ns = HUGE_VAL)
      : stream{frames}, budget_ns_{budget_ns}, blocks_{blocks_of(frames)}, flags_(frames.size()) {
    join_blocks();
    const std::size_t most = std::max(fewest_in_baseline, baseline_frames / stretches.size());
    auto block = blocks_.begin();
    for (frame_stretch& stretch : stretches) {
      std::vector<std::size_t> near;
      for (; block != blocks_.end() && block->first < stretch.end; ++block)
        classify(*block, block + 1 == blocks_.end() ? size() : block[1].first, near);
      for (std::size_t i = 0, count = std::min(near.size(), most); i < count; ++i)
        flags_[stretch.baseline.emplace_back(near[i * near.size() / count])] |= baseline | detailed;
    }
    if (size() != 0) flags_.back() |= detailed;
    if (const std::optional<std::size_t> at = frames.numbered(wanted)) flags_[*at] |= detailed;
  }

  std::size_t size() const noexcept { return stream.size(); }
  frame_row operator[](std::size_t at) const noexcept { return {stream[at], is_slow(at)}; }

  bool is_slow(std::size_t at) const noexcept { return (flags_[at] & slow) != 0; }
  // Longer than the frames nearby, if perhaps by too little to be slow.
  bool is_longer(std::size_t at) const noexcept { return (flags_[at] & longer) != 0; }
  bool is_pause(std::size_t at) const noexcept { return (flags_[at] & pause) != 0; }
  bool is_baseline(std::size_t at) const noexcept { return (flags_[at] & baseline) != 0; }
  // Whether its scopes and passes are kept by name.
  bool is_detailed(std::size_t at) const noexcept { return (flags_[at] & detailed) != 0; }

  void call_pause(std::size_t at) noexcept { flags_[at] = longer | pause | detailed; }

  // Of the frames nearby. 0 if there are none.
  double usual_ns(std::size_t at) const noexcept {
    return std::ranges::upper_bound(blocks_, at, {}, &frame_block::first)[-1].usual.frame_ns;
  }
  double slow_above_ns(double usual_ns) const noexcept {
    return std::max(longer_above_ns(usual_ns),
                    std::min(hitch_above_ns(usual_ns, threshold::slow_ratio), budget_ns_));
  }

  // A position in `stretches`.
  std::size_t stretch_of(std::size_t at) const noexcept {
    if (at < stretches[hint_].first || at >= stretches[hint_].end) {
      const auto after = std::ranges::upper_bound(stretches, at, {}, &frame_stretch::first);
      hint_ = static_cast<std::size_t>(after - stretches.begin()) - 1;
    }
    return hint_;
  }

  // How much of that time fell in frames that were longer than usual.
  double longer_within_ns(std::uint64_t from_ns, std::uint64_t to_ns) const {
    double total_ns = 0;
    stream.for_each_overlap(from_ns, to_ns,
                            [&](std::size_t at, double ns) { total_ns += is_longer(at) ? ns : 0; });
    return total_ns;
  }

  const frame_stream& stream;
  std::vector<frame_stretch> stretches;  // In order. There is at least one.

 private:
  // These bound the memory for details.
  static constexpr std::size_t baseline_frames = 200;
  static constexpr std::size_t fewest_in_baseline = 24;
  static constexpr std::size_t most_stretches_at_one_pace = 128;
  static constexpr std::size_t blocks_in_stretch = 10;

  static constexpr std::uint8_t slow = 1, longer = 2, pause = 4, baseline = 8, detailed = 16;

  static double longer_above_ns(double usual_ns) noexcept {
    return std::max(threshold::slow_ratio * usual_ns, usual_ns + threshold::least_compared_ns);
  }

  void join_blocks() {
    const std::size_t enough =
        std::max(blocks_in_stretch, blocks_.size() / most_stretches_at_one_pace);
    for (auto from = blocks_.begin(); from != blocks_.end();) {
      std::vector<usual_pace> paces;
      auto to = from;
      for (; to != blocks_.end() && !differ_in_pace(from->usual.frame_ns, to->usual.frame_ns);
           ++to) {
        if (to->is_slowdown) continue;
        const bool leaves_enough = blocks_.end() - to > std::ssize(paces) / 2;
        if (paces.size() >= enough && leaves_enough) break;
        paces.push_back(to->usual);
      }
      std::ranges::sort(paces, {}, &usual_pace::frame_ns);
      stretches.push_back({from->first, to == blocks_.end() ? size() : to->first,
                           paces.empty() ? from->usual : paces[paces.size() / 2]});
      from = to;
    }
  }

  // Adds those that could stand for typical frames to `near`.
  void classify(const frame_block& block, std::size_t end, std::vector<std::size_t>& near) {
    const double usual_ns = block.usual.frame_ns;
    const double slow_ns = slow_above_ns(usual_ns);
    for (std::size_t at = block.first; at < end; ++at) {
      const std::optional<std::uint64_t> time_ns = stream.time_ns(at);
      if (!time_ns) continue;
      const auto ns = static_cast<double>(*time_ns);
      const bool is_last = at + 1 == size();
      if (ns > longer_above_ns(usual_ns) && (!is_last || usual_ns != 0)) {
        flags_[at] = longer | detailed | (ns > slow_ns ? slow : 0);
      } else if (!is_last && std::abs(ns - usual_ns) <= threshold::near_usual * usual_ns) {
        near.push_back(at);
      }
    }
  }

  double budget_ns_;
  std::vector<frame_block> blocks_;
  std::vector<std::uint8_t> flags_;  // By frame.
  mutable std::size_t hint_ = 0;
};

// The typical time of each scope or pass, in each stretch.
class typical_times {
 public:
  explicit typical_times(const frame_table& frames) : frames_{frames} {}

  // Once for each name in a baseline frame.
  void add(std::size_t frame, std::uint32_t name, double ns) {
    values_[key_of(frame, name)].push_back(ns);
  }

  // `count(stretch)` is the number of its baseline frames in which a name could have been seen.
  template <class Count>
  void finish(Count count) {
    for (auto& [key, values] : values_) {
      const std::size_t frames = count(frames_.stretches[static_cast<std::size_t>(key >> 32)]);
      values = std::vector{median_of(values, std::max(frames, values.size()))};
    }
  }

  // Empty if no baseline frame nearby has the name.
  std::optional<double> find(std::size_t frame, std::uint32_t name) const {
    const auto found = values_.find(key_of(frame, name));
    return found == values_.end() ? std::nullopt : std::optional{found->second.front()};
  }
  double near(std::size_t frame, std::uint32_t name) const { return find(frame, name).value_or(0); }

 private:
  std::uint64_t key_of(std::size_t frame, std::uint32_t name) const noexcept {
    return std::uint64_t{frames_.stretch_of(frame)} << 32 | name;
  }

  const frame_table& frames_;
  std::unordered_map<std::uint64_t, std::vector<double>> values_;
};

}  // namespace gputap::inline v2::detail
