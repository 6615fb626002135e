// What the game's threads spend their time in. Each is a function of its own, for a profiler to
// name.
#pragma once

#include "neighbour.hpp"

namespace game {

// --- In every frame ---

[[gnu::noinline]] inline void simulate_world(std::int64_t length_ns) { compute_for(length_ns); }
[[gnu::noinline]] inline void build_draw_lists(std::int64_t length_ns) { compute_for(length_ns); }
[[gnu::noinline]] inline void animate_crowd(std::int64_t length_ns) { compute_for(length_ns); }
[[gnu::noinline]] inline void limit_frame_rate(std::int64_t until_ns) { sleep_until(until_ns); }

// --- Hitches. Each returns its name, which also keeps its last call from replacing its frame. ---

[[gnu::noinline]] inline const char* collect_garbage(std::int64_t length_ns) {
  compute_for(length_ns);
  return __func__;
}

[[gnu::noinline]] inline const char* find_long_path(std::int64_t length_ns) {
  compute_for(length_ns);
  return __func__;
}

[[gnu::noinline]] inline const char* wait_for_asset(std::int64_t length_ns) {
  sleep_until(now_ns() + length_ns);
  return __func__;
}

[[gnu::noinline]] inline const char* take_screenshots(renderer& gpu, std::int64_t length_ns) {
  for (const std::int64_t end_ns = now_ns() + length_ns; now_ns() < end_ns;) gpu.read_back();
  return __func__;
}

// Without privileges nothing can outrank the thread. So it yields to several spinners on its CPU,
// and stays ready to run throughout.
[[gnu::noinline]] inline const char* share_cpu(std::span<const neighbour> spinners,
                                               std::int64_t length_ns) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  const order spin{now_ns() + length_ns, sched_getcpu(), {}};
  pin_to(spin.cpu);
  for (const neighbour& one : spinners) one.tell(spin);
  while (now_ns() < spin.until_ns) sched_yield();
  sched_setaffinity(0, sizeof allowed, &allowed);
  return __func__;
}

}  // namespace game
