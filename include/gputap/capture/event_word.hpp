// The 64-bit words of a thread's events, the same in its ring and in a capture. Also C++17.
//
//   63            24 23                  2 1    0
//   | signed ticks  | name                | kind |   begin, end, mark
//   | since `sync`  | length 16 | type 6  |  3   |   a long record; `length` words follow
#pragma once

#include <stdint.h>

namespace gputap {
inline namespace v1 {
namespace detail {
namespace word {

inline constexpr uint32_t begin = 0;
inline constexpr uint32_t end = 1;
inline constexpr uint32_t mark = 2;
inline constexpr uint32_t long_record = 3;
inline constexpr uint32_t kind_mask = 3;

inline constexpr int name_shift = 2;
inline constexpr int time_shift = 24;
inline constexpr uint32_t tag_limit = uint32_t{1} << time_shift;  // A tag is all but the time.
inline constexpr uint32_t name_limit = tag_limit >> name_shift;

enum class record_type : uint32_t { sync, thread, frame, plot, gap, measurement };

inline constexpr int length_shift = 8;
inline constexpr uint32_t length_limit = tag_limit >> length_shift;

constexpr uint32_t long_tag(record_type type, uint32_t length) {
  return length << length_shift | static_cast<uint32_t>(type) << name_shift | long_record;
}
constexpr record_type type_of(uint64_t word) {
  return static_cast<record_type>((word & 0xff) >> name_shift);
}
constexpr uint32_t length_of(uint64_t word) { return (word % tag_limit) >> length_shift; }
constexpr uint32_t name_of(uint64_t word) { return (word % tag_limit) >> name_shift; }

// Makes a word with no tag. False when `ticks` is too far from `base`, and a sync is due.
[[gnu::always_inline]] inline bool encode_time(uint64_t ticks, uint64_t base,
                                               uint64_t& word) noexcept {
  int64_t shifted = 0;
  const bool too_far =
      __builtin_mul_overflow(static_cast<int64_t>(ticks - base), int64_t{tag_limit}, &shifted);
  word = static_cast<uint64_t>(shifted);
  return !too_far;
}

constexpr uint64_t decode_time(uint64_t word, uint64_t base) {
  return base + static_cast<uint64_t>(static_cast<int64_t>(word) >> time_shift);
}

}  // namespace word
}  // namespace detail
}  // namespace v1
}  // namespace gputap
