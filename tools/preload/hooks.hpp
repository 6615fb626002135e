// The GL functions that gputap stands in for.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

namespace gputap::preload {

struct hook {
  const char* name;
  std::span<std::atomic<void*>> reals;  // The function that each slot stands in for.
  void* (*stand_in_at)(std::size_t slot);

  // Gives the function to call in place of `real`, the same one each time. A stand-in is its own.
  // With none to spare it gives `real`, so the app works and those calls go unseen.
  void* stand_in_for(void* real) const;
  // The same, but null unless `real` has one already.
  void* known_stand_in_for(void* real) const;
};

// This runs before constructors, so it is not strcmp, which the app may have replaced.
constexpr bool comes_before(const char* name, const char* other) {
  for (; *name == *other && *name != '\0'; ++name) ++other;
  return *name < *other;
}

template <std::size_t Size>
consteval std::array<hook, Size> by_name(std::array<hook, Size> hooks) {
  std::ranges::sort(hooks, comes_before, &hook::name);
  return hooks;
}

// Each is in order of name.
std::span<const hook> frame_hooks();
std::span<const hook> call_hooks();
std::span<const hook> pass_hooks();

inline std::array<std::span<const hook>, 3> hook_tables() {
  return {frame_hooks(), call_hooks(), pass_hooks()};
}

// Null for a name that is not hooked.
const hook* hook_named(const char* name);

}  // namespace gputap::preload
