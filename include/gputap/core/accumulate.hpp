// Adds 32-bit dump words into 64-bit totals.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gputap::inline v1::detail {

// GCC's -O2 vectorises only loops of a fixed length, so dumps are padded to whole blocks.
inline constexpr std::size_t words_per_block = 64;
inline constexpr std::uint32_t saturated_word = 0xffff'ffff;

// Returns whether any word was saturated.
inline bool accumulate_blocks(std::uint64_t* __restrict totals,
                              const std::uint32_t* __restrict words, std::size_t blocks) noexcept {
  std::uint32_t saturated = 0;
  for (; blocks != 0; --blocks, totals += words_per_block, words += words_per_block) {
    for (std::size_t i = 0; i < words_per_block; ++i) {
      totals[i] += words[i];
      saturated |= words[i] == saturated_word ? saturated_word : 0;
    }
  }
  return saturated != 0;
}

}  // namespace gputap::inline v1::detail
