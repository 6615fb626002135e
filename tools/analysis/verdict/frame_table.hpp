// The main stream's frames as the verdicts see them: which are slow, and which are typical.
#pragma once

#include <gputap/analysis/frame_stream.hpp>

#include <algorithm>

namespace gputap::inline v2::detail {

// The middle of `count` values, of which those not given are 0.
inline double median_of(std::vector<double>& values, std::size_t count) {
  const std::size_t zeros = count - std::min(count, values.size());
  if (count / 2 < zeros || values.empty()) return 0;
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(count / 2 - zeros);
  std::ranges::nth_element(values, middle);
  return *middle;
}
inline double median_of(std::vector<double> values) { return median_of(values, values.size()); }

struct frame_row : indexed_frame {
  bool is_slow = false;
};

class frame_table {
 public:
  // `wanted` is a frame to keep the details of, whether or not it is slow.
  frame_table(const frame_stream& frames, std::uint64_t wanted)
      : stream{frames}, is_baseline_(frames.size()), is_detailed_(frames.size()) {
    // The last frame's time lacks whatever comes between frames, so it sets no standard.
    std::vector<double> times;
    times.reserve(size());
    for_each_whole_time([&](std::size_t /*at*/, double ns) { times.push_back(ns); });
    median_ns = median_of(std::move(times));
    choose_baseline();
    for (std::size_t at = 0; at < size(); ++at) {
      is_detailed_[at] = is_baseline_[at] || is_slow(at) || at + 1 == size();
    }
    if (const std::optional<std::size_t> at = frames.numbered(wanted)) is_detailed_[*at] = true;
  }

  std::size_t size() const noexcept { return stream.size(); }
  frame_row operator[](std::size_t at) const noexcept {
    const indexed_frame frame = stream[at];
    return {frame, frame.has_time && is_slow(at, frame.time_ns())};
  }

  double slow_above_ns() const noexcept {
    return std::max(slow_ratio * median_ns, median_ns + least_noticed_ns);
  }

  bool is_slow(std::size_t at) const noexcept {
    const std::optional<std::uint64_t> time_ns = stream.time_ns(at);
    return time_ns && is_slow(at, static_cast<double>(*time_ns));
  }
  bool is_baseline(std::size_t at) const noexcept { return is_baseline_[at]; }
  // Whether its scopes and passes are kept by name.
  bool is_detailed(std::size_t at) const noexcept { return is_detailed_[at]; }

  // The median over the baseline frames that have such a figure.
  template <class Figure>
  std::optional<double> typical(Figure figure) const {
    std::vector<double> values;
    for (const std::size_t at : baseline) {
      if (const std::optional<double> value = figure(at)) values.push_back(*value);
    }
    return values.empty() ? std::nullopt : std::optional{median_of(std::move(values))};
  }

  const frame_stream& stream;
  double median_ns = 0;
  // Frames whose time is near the median, spread over the capture. They stand for typical ones.
  std::vector<std::size_t> baseline;

 private:
  static constexpr double slow_ratio = 1.3;
  static constexpr double least_noticed_ns = 500'000;
  static constexpr double near_median = 0.1;
  static constexpr std::size_t most_baseline_frames = 200;

  bool is_slow(std::size_t at, double time_ns) const noexcept {
    return time_ns > slow_above_ns() && (at + 1 != size() || !baseline.empty());
  }

  template <class Visit>
  void for_each_whole_time(Visit visit) const {
    for (std::size_t at = 0; at + 1 < size(); ++at) {
      if (const auto time_ns = stream.time_ns(at)) visit(at, static_cast<double>(*time_ns));
    }
  }

  void choose_baseline() {
    std::vector<std::size_t> near;
    near.reserve(size());
    for_each_whole_time([&](std::size_t at, double ns) {
      if (std::abs(ns - median_ns) <= near_median * median_ns) near.push_back(at);
    });
    const std::size_t count = std::min(near.size(), most_baseline_frames);
    for (std::size_t i = 0; i < count; ++i) {
      is_baseline_[baseline.emplace_back(near[i * near.size() / count])] = true;
    }
  }

  std::vector<bool> is_baseline_;
  std::vector<bool> is_detailed_;
};

}  // namespace gputap::inline v2::detail
