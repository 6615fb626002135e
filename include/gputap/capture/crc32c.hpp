// CRC-32C (Castagnoli), the checksum of a capture's chunks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace gputap::inline v2::detail {
namespace crc {

// A state is a polynomial with x^0 in its top bit.
constexpr std::uint32_t times_x(std::uint32_t state) {
  return (state >> 1) ^ ((state & 1) != 0 ? 0x82f6'3b78 : 0);
}

constexpr std::uint32_t multiply(std::uint32_t a, std::uint32_t b) {
  std::uint32_t product = 0;
  for (; a != 0; a <<= 1, b = times_x(b)) product ^= (a >> 31) * b;
  return product;
}

inline std::uint32_t advance_portably(std::uint32_t state, std::string_view bytes) noexcept {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> entries{};
    for (std::uint32_t i = 0; i < entries.size(); ++i) {
      entries[i] = i;
      for (int bit = 0; bit < 8; ++bit) entries[i] = times_x(entries[i]);
    }
    return entries;
  }();
  for (const char byte : bytes) {
    state = table[(state ^ static_cast<unsigned char>(byte)) & 0xff] ^ (state >> 8);
  }
  return state;
}

#if defined(__x86_64__)
[[gnu::target("sse4.2")]] inline std::uint64_t advance_word(std::uint64_t state,
                                                            const char* bytes) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return __builtin_ia32_crc32di(state, word);
}

// The instruction takes three cycles and can start on each, so three lanes run side by side.
[[gnu::target("sse4.2")]] inline std::uint32_t advance_with_sse42(std::uint32_t state,
                                                                  std::string_view bytes) noexcept {
  constexpr std::size_t lane = 8192;
  constexpr std::uint32_t skip_a_lane = [] {  // x to the power of a lane's bits.
    std::uint32_t power = 0x4000'0000;
    for (std::size_t bits = 1; bits < lane * 8; bits *= 2) power = multiply(power, power);
    return power;
  }();
  for (; bytes.size() >= 3 * lane; bytes.remove_prefix(3 * lane)) {
    std::uint64_t first = state;
    std::uint64_t second = 0;
    std::uint64_t third = 0;
    for (const char* at = bytes.data(); at != bytes.data() + lane; at += 8) {
      first = advance_word(first, at);
      second = advance_word(second, at + lane);
      third = advance_word(third, at + 2 * lane);
    }
    state = static_cast<std::uint32_t>(first);
    state = multiply(skip_a_lane, state) ^ static_cast<std::uint32_t>(second);
    state = multiply(skip_a_lane, state) ^ static_cast<std::uint32_t>(third);
  }
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    state = static_cast<std::uint32_t>(advance_word(state, &bytes.front()));
  }
  for (const char byte : bytes) {
    state = __builtin_ia32_crc32qi(state, static_cast<unsigned char>(byte));
  }
  return state;
}
#endif

}  // namespace crc

// Continues the checksum `previous` over more bytes.
inline std::uint32_t crc32c(std::string_view bytes, std::uint32_t previous = 0) noexcept {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("sse4.2")) return ~crc::advance_with_sse42(~previous, bytes);
#endif
  return ~crc::advance_portably(~previous, bytes);
}

}  // namespace gputap::inline v2::detail
