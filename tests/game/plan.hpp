// Which hitches a seed plants. It uses no distribution, since those differ between libraries.
#pragma once

#include <random>

#include "clock.hpp"
#include "options.hpp"

namespace game {

// A hitch shows within this many frames, however many are queued. Hitches are further apart.
inline constexpr std::uint32_t reach_frames = 8;
inline constexpr std::uint32_t least_gap_frames = 20;

inline constexpr std::int64_t least_hitch_ns = 40 * millisecond;

struct hitch {
  hitch_cause cause{};
  std::uint32_t frame = 0;  // Counted from 1.
  std::int64_t size_ns = 0;
  std::uint32_t place = 0;  // Chooses among the threads, the workers or the passes.

  // These are filled in as it happens.
  const char* culprit = "";  // A function or a pass.
  const char* thread = "";
  int tid = 0;
  std::int64_t begin_ns = 0, end_ns = 0, cpu_ns = 0;
};

// Enough for the longest gaps, and for the last hitch to show.
inline std::uint32_t frames_for(const options& chosen) {
  return std::max(chosen.least_frames,
                  chosen.hitches * (least_gap_frames + reach_frames) + reach_frames);
}

inline std::vector<hitch_cause> causes_for(const options& chosen, bool on_hardware) {
  if (!chosen.causes.empty()) return chosen.causes;
  using enum hitch_cause;
  std::vector causes{cpu_work, sleep, heavy_pass, readback, starved};
  if (chosen.workers != 0) causes.push_back(slow_job);
  if (on_hardware) causes.push_back(other_process);
  return causes;
}

// Every cause comes once before any comes again. The gaps vary so that hitches have no period.
inline std::vector<hitch> plan_hitches(const options& chosen, bool on_hardware) {
  std::mt19937 random{chosen.seed};
  const auto below = [&](std::size_t end) { return static_cast<std::uint32_t>(random() % end); };
  std::vector<hitch> planned(chosen.hitches);
  std::vector<hitch_cause> left;
  std::uint32_t frame = 0;
  for (hitch& one : planned) {
    if (left.empty()) left = causes_for(chosen, on_hardware);
    const auto drawn = left.begin() + below(left.size());
    one.cause = *drawn;
    left.erase(drawn);
    frame += least_gap_frames + below(reach_frames + 1);
    one.frame = frame;
    one.size_ns = least_hitch_ns + below(31) * millisecond;
    one.place = below(1'000);
  }
  return planned;
}

}  // namespace game
