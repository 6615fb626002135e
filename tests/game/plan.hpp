// Which hitches a seed plants. It uses no distribution, since those differ between libraries.
#pragma once

#include <random>

#include "clock.hpp"
#include "renderer.hpp"

namespace game {

// A hitch shows within this many frames, however many are queued. Hitches are further apart.
inline constexpr std::uint32_t reach_frames = 8;
inline constexpr std::uint32_t least_gap_frames = 20;

// Queued frames and the scheduler hide part of some hitches, so those are larger.
inline constexpr std::int64_t least_hitch_ns = 20 * millisecond, least_large_ns = 40 * millisecond;

// One hitch draws with at most this many shaders for the first time.
inline constexpr std::uint32_t most_new_materials = 16;

// Where in its frame a hitch falls. The first is just after the frame before was presented.
enum class frame_spot { start, before_update, after_update, before_draw, before_present, job };
inline constexpr std::array spot_names{"start",       "before_update",  "after_update",
                                       "before_draw", "before_present", "job"};

struct lock_holder {
  const char* function = nullptr;
  std::string thread{};
  int tid = 0;
  std::int64_t cpu_ns = 0;
};

// What a hitch did. What does not apply is null or empty.
struct deed {
  const char* function = nullptr;
  call_names calls{};
  std::string path{};
  lock_holder holder{};
  const char* gpu_work = nullptr;  // A pass or a process.
};

struct hitch {
  hitch_cause cause{};
  std::uint32_t frame = 0;  // Counted from 1.
  std::int64_t size_ns = 0;
  frame_spot spot{};
  std::uint32_t place = 0;  // Chooses among the workers or the passes.

  // These are filled in as it happens.
  deed done;
  std::string thread;
  int tid = 0;
  std::int64_t begin_ns = 0;
  thread_times spent;
};

// Enough for the longest gaps, and for the last hitch to show.
inline std::uint32_t frames_for(const options& chosen) {
  return std::max(chosen.least_frames,
                  chosen.hitches * (least_gap_frames + reach_frames) + reach_frames);
}

inline std::vector<hitch_cause> causes_for(const options& chosen, const device_facts& device) {
  if (!chosen.causes.empty()) return chosen.causes;
  using enum hitch_cause;
  std::vector causes{cpu_work,    sleep, heavy_pass,  readback, starved, slow_read,
                     cached_read, lock,  page_faults, compile,  upload};
  if (chosen.workers != 0) causes.push_back(slow_job);
  if (device.compiles_in_draws) causes.push_back(draw_compile);
  if (!device.is_software) causes.push_back(other_process);
  return causes;
}

inline bool is_large(hitch_cause cause) {
  using enum hitch_cause;
  return cause == heavy_pass || cause == other_process || cause == readback || cause == starved;
}

// The two spots around the update are the main thread's, and the others that of the one that draws.
inline std::vector<frame_spot> spots_for(const options& chosen, hitch_cause cause) {
  using enum frame_spot;
  if (cause == hitch_cause::slow_job) return {job};
  if (cause == hitch_cause::starved) {
    return {after_update, chosen.threads == thread_layout::render ? before_draw : after_update};
  }
  if (is_large(cause)) return {before_draw};
  if (calls_driver(cause) && chosen.threads != thread_layout::one) {
    return {start, before_draw, before_present};
  }
  if (chosen.threads == thread_layout::present) return {before_update, after_update};
  return {start, before_update, after_update, before_draw, before_present};
}

// Every cause comes once before any comes again. The gaps vary so that hitches have no period.
inline std::vector<hitch> plan_hitches(const options& chosen, const device_facts& device) {
  std::mt19937 random{chosen.seed};
  const auto below = [&](std::size_t end) { return static_cast<std::uint32_t>(random() % end); };
  std::vector<hitch> planned(chosen.hitches);
  std::vector<hitch_cause> left;
  std::uint32_t frame = 0;
  for (hitch& one : planned) {
    if (left.empty()) left = causes_for(chosen, device);
    const auto drawn = left.begin() + below(left.size());
    one.cause = *drawn;
    left.erase(drawn);
    frame += least_gap_frames + below(reach_frames + 1);
    one.frame = frame;
    one.size_ns = is_large(one.cause) ? least_large_ns + below(31) * millisecond
                                      : least_hitch_ns + below(41) * millisecond;
    const std::vector<frame_spot> spots = spots_for(chosen, one.cause);
    one.spot = spots[below(spots.size())];
    one.place = below(1'000);
  }
  return planned;
}

}  // namespace game
