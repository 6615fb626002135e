// The framing of a capture file. See docs/reference/capture-format.md.
#pragma once

#include <gputap/capture/crc32c.hpp>
#include <gputap/core/fields.hpp>

namespace gputap::inline v2::detail {

inline constexpr std::uint32_t capture_version = 2;
inline constexpr std::array<char, 8> capture_magic{'\x89', 'G', 'P', 'U', 'T', 'A', 'P', '\n'};
inline constexpr std::array<char, 8> history_magic{'\x89', 'G', 'P', 'U', 'R', 'N', 'G', '\n'};
inline constexpr std::uint32_t largest_chunk = 64 << 20;

struct file_header {
  std::array<char, 8> magic = capture_magic;
  std::uint32_t version = capture_version;
  std::uint32_t salt = 0;  // Seeds every checksum, so an older capture's chunks never pass.
};
static_assert(sizeof(file_header) == 16);

// The chunks that the reader treats each in its own way. A kind of record that is simply played to
// a visitor gives its own type, in records.hpp.
enum class chunk_type : std::uint32_t {
  info = four_letters("INFO"),
  anchor = four_letters("CLCK"),
  names = four_letters("NAME"),
  thread = four_letters("THRD"),
  counter_set = four_letters("CNTR"),
  samples = four_letters("SMPL"),
  events = four_letters("EVNT"),
  packed_events = four_letters("EVN!"),
  ended_elsewhere = four_letters("AWAY"),
  one_shot_part = four_letters("PART"),
  one_shot = four_letters("SHOT"),
  trigger = four_letters("TRIG"),
  problem = four_letters("NOTE"),
  losses = four_letters("LOSS"),
  done = four_letters("DONE"),
};

// A reader skips a type that it does not know, unless its last letter is "!". That marks a chunk
// without which the rest would mislead, such as one that holds events in another encoding.
constexpr bool is_essential_and_unknown(chunk_type type) {
  return static_cast<std::uint32_t>(type) >> 24 == '!' && type != chunk_type::packed_events;
}

struct chunk_header {
  std::uint32_t checksum = 0;  // Of the rest of the header, and the payload.
  chunk_type type{};
  std::uint32_t subject = 0;  // The ring, thread, counter set or first site that it is about.
  std::uint32_t size = 0;

  std::uint32_t checksum_for(std::uint32_t salt, std::string_view payload) const noexcept {
    return crc32c(payload, crc32c(bytes_of(*this).substr(sizeof checksum), salt));
  }
};
static_assert(sizeof(chunk_header) == 16);

}  // namespace gputap::inline v2::detail
