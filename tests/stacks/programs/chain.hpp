// What the unwinder's tests ask of their library.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace gputap::test {

struct stack_copy {
  std::uint64_t pc = 0;  // Assembly code knows where these three are.
  std::uint64_t sp = 0;
  std::uint64_t frame_pointer = 0;
  std::uint64_t top = 0;  // The copy ends at the outermost function's return address.
  std::uint64_t size = 0;
  std::array<std::byte, 32 << 10> bytes{};
};

enum class chain : std::uint8_t {
  plain,
  fixed_frame,    // Stale frames lie among a function's variables.
  growing_frame,  // They lie in what it got from `alloca`.
  growing_frame_by_pointer,
  deep,
};

}  // namespace gputap::test
