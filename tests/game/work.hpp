// What the game's threads spend their time in. Each is a function of its own, for a profiler to
// name.
#pragma once

#include <sys/mman.h>

#include "assets.hpp"
#include "job_thread.hpp"
#include "plan.hpp"

// The optimiser leaves such a function a frame of its own, under its own name.
#ifdef __clang__
#define GAME_OWN_FRAME [[gnu::noinline, clang::disable_tail_calls]] inline
#else
#define GAME_OWN_FRAME [[gnu::noipa]] inline
#endif

namespace game {

// --- In every frame ---

GAME_OWN_FRAME void simulate_world(std::int64_t length_ns) { compute_for(length_ns); }
GAME_OWN_FRAME void step_physics(std::uint32_t thousands) {
  // Each step needs the last one's result, so its speed hardly depends on the core's other thread.
  std::uint64_t state = thousands;
  for (std::uint64_t i = 0; i < std::uint64_t{thousands} * 1000; ++i) state = state * state + i;
  [[maybe_unused]] const volatile std::uint64_t result = state;
}
GAME_OWN_FRAME void build_draw_lists(std::int64_t length_ns) { compute_for(length_ns); }
GAME_OWN_FRAME void animate_crowd(std::int64_t length_ns) { compute_for(length_ns); }
GAME_OWN_FRAME void limit_frame_rate(std::int64_t until_ns) { sleep_until(until_ns); }

// --- Hitches. Each ends by saying what it did, so its last call cannot replace its frame. ---

GAME_OWN_FRAME deed collect_garbage(std::int64_t length_ns) {
  compute_for(length_ns);
  return {__func__};
}

GAME_OWN_FRAME deed find_long_path(std::int64_t length_ns) {
  compute_for(length_ns);
  return {__func__};
}

GAME_OWN_FRAME deed wait_for_asset(std::int64_t length_ns) {
  sleep_until(now_ns() + length_ns);
  return {__func__, {"clock_nanosleep"}};
}

GAME_OWN_FRAME deed stream_music(const assets& files, std::int64_t length_ns) {
  for (const std::int64_t end_ns = now_ns() + length_ns; now_ns() < end_ns;) {
    files.read_slow(end_ns);
  }
  return {__func__, {"read"}, files.slow_path()};
}

GAME_OWN_FRAME deed load_level(const assets& files, std::int64_t length_ns) {
  for (const std::int64_t end_ns = now_ns() + length_ns; now_ns() < end_ns;) files.read_cached();
  return {__func__, {"read"}, files.cached_path()};
}

GAME_OWN_FRAME lock_holder rebuild_cache(std::mutex& cache, std::promise<void>& is_held,
                                         std::int64_t length_ns) {
  const std::lock_guard lock{cache};
  is_held.set_value();
  compute_for(length_ns);
  return {__func__, thread_name(), gettid(), length_ns};
}

GAME_OWN_FRAME deed look_up_asset(job_thread& loader, std::int64_t length_ns) {
  std::mutex cache;
  std::promise<void> is_held;
  const std::future<void> held = is_held.get_future();
  lock_holder holder;
  std::future<void> rebuilt =
      loader.post([&] { holder = rebuild_cache(cache, is_held, length_ns); });
  held.wait();
  const std::lock_guard lock{cache};
  rebuilt.get();
  return {__func__, {"futex"}, {}, holder};
}

// It gives each block back at once, so that a run of any length needs little memory.
GAME_OWN_FRAME deed grow_heap(std::int64_t length_ns) {
  constexpr std::size_t block_bytes = 4 << 20, page_bytes = 4096;
  for (const std::int64_t end_ns = now_ns() + length_ns; now_ns() < end_ns;) {
    void* block =
        mmap(nullptr, block_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::system_error{errno, std::generic_category(), "mmap"};
    madvise(block, block_bytes, MADV_NOHUGEPAGE);
    for (std::size_t at = 0; at < block_bytes; at += page_bytes) {
      static_cast<volatile char*>(block)[at] = 1;
    }
    munmap(block, block_bytes);
  }
  return {__func__};
}

GAME_OWN_FRAME deed load_materials(renderer& gpu, std::int64_t length_ns) {
  call_names calls;
  for (const std::int64_t end_ns = now_ns() + length_ns; now_ns() < end_ns;) {
    calls = gpu.compile_material();
  }
  return {__func__, calls};
}

// It ends early where the driver compiled everything when it linked.
GAME_OWN_FRAME deed draw_new_materials(renderer& gpu, std::int64_t length_ns) {
  call_names calls;
  const std::int64_t end_ns = now_ns() + length_ns;
  for (std::uint32_t i = 0; i < most_new_materials && now_ns() < end_ns; ++i) {
    calls = gpu.draw_unused_material();
  }
  return {__func__, calls};
}

GAME_OWN_FRAME deed upload_textures(renderer& gpu, std::span<const std::uint32_t> pixels,
                                    std::int64_t length_ns) {
  call_names calls;
  for (const std::int64_t end_ns = now_ns() + length_ns; now_ns() < end_ns;) {
    calls = gpu.upload(pixels);
  }
  return {__func__, calls};
}

GAME_OWN_FRAME deed take_screenshots(renderer& gpu, std::int64_t length_ns) {
  call_names calls;
  for (const std::int64_t end_ns = now_ns() + length_ns; now_ns() < end_ns;) {
    calls = gpu.read_back();
  }
  return {__func__, calls};
}

// Without privileges nothing can outrank the thread. So it yields to several spinners on its CPU,
// and stays ready to run throughout.
GAME_OWN_FRAME deed share_cpu(std::span<const neighbour> spinners, std::int64_t length_ns) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  const order spin{now_ns() + length_ns, sched_getcpu(), {}};
  pin_to(spin.cpu);
  for (const neighbour& one : spinners) one.tell(spin);
  while (now_ns() < spin.until_ns) sched_yield();
  sched_setaffinity(0, sizeof allowed, &allowed);
  return {__func__, {"sched_yield"}};
}

}  // namespace game
