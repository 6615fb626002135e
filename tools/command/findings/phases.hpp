// How a run's pace changed over time, and whether its hitches came regularly.
#pragma once

#include <analysis/verdict/verdict.hpp>
#include <gputap/analysis/frame_table.hpp>

#include <numeric>

namespace gputap::command {

// A part of the run at one pace, such as a menu or play.
struct phase {
  std::size_t first = 0;  // Positions of frames.
  std::size_t end = 0;
  detail::usual_pace usual{};
  std::uint64_t frames = 0;  // That have a time, and are no pause, as is the next.
  double length_ns = 0;
  std::optional<detail::frame_verdict> typical{};  // Of its commonest cause and subject.
  double typical_share = 0;                        // Of the time of frames that were not slow.

  std::optional<double> fps() const {
    return length_ns == 0 ? std::nullopt
                          : std::optional{static_cast<double>(frames) * 1e9 / length_ns};
  }
};

// In order, and at least one. A brief change of pace counts for the phase before it.
inline std::vector<phase> phases_of(const detail::frame_table& table) {
  std::vector<phase> phases;
  const auto join = [](phase& to, const phase& next) {
    if (next.length_ns > to.length_ns) to.usual = next.usual;
    to.end = next.end;
    to.frames += next.frames;
    to.length_ns += next.length_ns;
  };
  const auto is_brief = [](const phase& one) {
    return one.length_ns < detail::threshold::shortest_phase_ns;
  };
  for (const detail::frame_stretch& stretch : table.stretches) {
    phase next{stretch.first, stretch.end, stretch.usual};
    for (std::size_t at = stretch.first; at < stretch.end; ++at) {
      const std::optional<std::uint64_t> time_ns = table.stream.time_ns(at);
      if (!time_ns || table.is_pause(at)) continue;
      ++next.frames;
      next.length_ns += static_cast<double>(*time_ns);
    }
    const bool carries_on =
        !phases.empty() &&
        (is_brief(next) || is_brief(phases.back()) ||
         !detail::differ_in_pace(phases.back().usual.frame_ns, next.usual.frame_ns));
    if (carries_on) {
      join(phases.back(), next);
    } else {
      phases.push_back(next);
    }
  }
  return phases;
}

// The time between hitches that began at these times, in order, if nearly all keep to it. Each may
// be early or late by a frame.
inline std::optional<double> period_of(std::span<const std::uint64_t> times_ns, double frame_ns) {
  constexpr std::size_t fewest_hitches = 4;
  constexpr double jitter = 0.02;
  constexpr double least_regular_share = 0.8;
  if (times_ns.size() < fewest_hitches) return std::nullopt;
  std::vector<double> gaps_ns;
  for (std::size_t i = 1; i < times_ns.size(); ++i)
    gaps_ns.push_back(static_cast<double>(times_ns[i] - times_ns[i - 1]));
  const double median_ns = detail::median_of(gaps_ns);
  const double slack_ns = jitter * median_ns + std::min(frame_ns, jitter * median_ns);
  const auto all = static_cast<double>(gaps_ns.size());
  std::erase_if(gaps_ns, [&](double ns) { return std::abs(ns - median_ns) > slack_ns; });
  const auto regular = static_cast<double>(gaps_ns.size());
  if (regular < least_regular_share * all) return std::nullopt;
  return std::accumulate(gaps_ns.begin(), gaps_ns.end(), 0.0) / regular;
}

}  // namespace gputap::command
