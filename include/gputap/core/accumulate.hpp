// Adds 32-bit dump words into 64-bit totals.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gputap::inline v2::detail {

// Dumps are padded to whole blocks, so the loops have no remainder.
inline constexpr std::size_t words_per_block = 64;
inline constexpr std::uint32_t saturated_word = 0xffff'ffff;

// The totals of one block. Each pair of words is read as one 64-bit lane, whose halves are summed
// apart: that widens them with a mask and a shift, and no shuffle.
struct alignas(64) block_totals {
  std::uint64_t low[words_per_block / 2]{};
  std::uint64_t high[words_per_block / 2]{};

  std::uint64_t operator[](std::size_t word) const noexcept {
    constexpr std::size_t low_word = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : 1;
    return (word % 2 == low_word ? low : high)[word / 2];
  }
};

// The compiler's own vectors become SSE2 or NEON whatever its optimiser would do with a plain loop,
// and spare every user of regions the time that <immintrin.h> takes to compile.
using lanes_128 = std::uint64_t __attribute__((vector_size(16)));
using words_128 = std::uint32_t __attribute__((vector_size(16)));

template <class Lanes, class Words>
[[gnu::always_inline]] inline bool accumulate_with(block_totals* totals, const std::uint32_t* words,
                                                   std::size_t blocks) noexcept {
  constexpr std::size_t lanes = sizeof(Lanes) / sizeof(std::uint64_t);
  Lanes saturated{};
  for (; blocks != 0; --blocks, ++totals, words += words_per_block) {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < words_per_block / 2; i += lanes) {
      Lanes pairs, low, high;
      __builtin_memcpy(&pairs, words + 2 * i, sizeof pairs);
      __builtin_memcpy(&low, totals->low + i, sizeof low);
      __builtin_memcpy(&high, totals->high + i, sizeof high);
      low += pairs & saturated_word;
      high += pairs >> 32;
      __builtin_memcpy(totals->low + i, &low, sizeof low);
      __builtin_memcpy(totals->high + i, &high, sizeof high);
      saturated |= reinterpret_cast<Lanes>(reinterpret_cast<Words>(pairs) == saturated_word);
    }
  }
  std::uint64_t any = 0;
  for (std::size_t i = 0; i < lanes; ++i) any |= saturated[i];
  return any != 0;
}

inline bool accumulate_128(block_totals* totals, const std::uint32_t* words,
                           std::size_t blocks) noexcept {
  return accumulate_with<lanes_128, words_128>(totals, words, blocks);
}

#if defined(__x86_64__)
inline bool has_avx2() noexcept {
  __builtin_cpu_init();  // A region may run in a static constructor, before the runtime's own.
  return __builtin_cpu_supports("avx2");
}

[[gnu::target("avx2")]] inline bool accumulate_avx2(block_totals* totals,
                                                    const std::uint32_t* words,
                                                    std::size_t blocks) noexcept {
  using lanes_256 = std::uint64_t __attribute__((vector_size(32)));
  using words_256 = std::uint32_t __attribute__((vector_size(32)));
  return accumulate_with<lanes_256, words_256>(totals, words, blocks);
}
#endif

// Returns whether any word was saturated.
inline bool accumulate_blocks(block_totals* totals, const std::uint32_t* words,
                              std::size_t blocks) noexcept {
#if defined(__x86_64__)
  if (has_avx2()) return accumulate_avx2(totals, words, blocks);
#endif
  return accumulate_128(totals, words, blocks);
}

}  // namespace gputap::inline v2::detail
