// The GL functions that gputap stands in for.
#pragma once

#include <span>

namespace gputap::preload {

struct hook {
  const char* name;
  // Gives the function to call in place of `real`, the same one each time. A stand-in is its own.
  void* (*stand_in_for)(void* real);
  // The same, but null unless `real` has one already.
  void* (*known_stand_in_for)(void* real);
};

std::span<const hook> all_hooks();

// Null for a name that is not hooked.
const hook* hook_named(const char* name);

}  // namespace gputap::preload
