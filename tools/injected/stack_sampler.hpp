// The stack sampler's functions, as the GL watcher and the Vulkan layer reach them.
#pragma once

#include "../stacks/sampler.hpp"
#include "own_files.hpp"

namespace gputap::injected {

// If its library is missing, they do nothing.
struct stack_sampler_calls {
  decltype(&gputap_stacks_start) start = []() noexcept {};
  decltype(&gputap_stacks_frame) frame = []() noexcept {};
  decltype(&gputap_stacks_call) call = [](const char*, std::uint64_t, std::uint64_t) noexcept {};
  bool is_loaded = false;
};

// It is loaded with this library, since the loader's lock is held then in any case.
inline const stack_sampler_calls stack_sampler = [] {
  static const char here = 0;
  stack_sampler_calls found;
  void* const library = open_library_beside(&here, "libgputap_stacks.so");
  const auto find = [&]<class Function>(Function& function, const char* name) {
    if (void* const own = ::dlsym(library, name)) function = reinterpret_cast<Function>(own);
  };
  if (library == nullptr) return found;
  find(found.start, "gputap_stacks_start");
  find(found.frame, "gputap_stacks_frame");
  find(found.call, "gputap_stacks_call");
  found.is_loaded = true;
  return found;
}();

}  // namespace gputap::injected
