// What the two simulated drivers share. They draw nothing, and only answer queries.
#pragma once

#include <cstdint>
#include <ctime>

namespace gputap::bench {

// The simulated GPU's clock.
inline std::uint64_t idle_clock_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 +
         static_cast<std::uint64_t>(now.tv_nsec);
}

// Stands for every function that need not answer. In C's calling conventions the caller cleans up,
// so it can take any arguments. Its 0 is GL_NO_ERROR and VK_SUCCESS.
inline std::uintptr_t do_nothing() { return 0; }

}  // namespace gputap::bench
