// Finds how much work takes this device a given time.
#pragma once

#include "clock.hpp"
#include "renderer.hpp"

namespace game {

// A pass's time is not in proportion to its work, so this corrects a guess until it is near. Each
// step takes the shorter of two runs, since a busy machine or a slow clock only ever adds time.
inline double work_for(renderer& gpu, std::size_t pass, std::int64_t wanted_ns, double work) {
  for (int step = 0; step < 16; ++step) {
    std::int64_t least_ns = INT64_MAX;
    for (int run = 0; run < 2; ++run) {
      const std::int64_t begin_ns = now_ns();
      gpu.run_alone(pass, pass_load::of(work));
      least_ns = std::min(least_ns, now_ns() - begin_ns);
    }
    const double ratio = static_cast<double>(wanted_ns) / static_cast<double>(least_ns + 1);
    work = std::max(work * std::clamp(ratio, 0.5, 16.0), 256.0);
    if (ratio > 0.8 && ratio < 1.25) break;
  }
  return work;
}

}  // namespace game
