// The 64-bit words of a thread's events, the same in its ring and in a capture. Also C++17.
//
//   63                32 31                  2 1    0
//   | low half of ticks | site                | kind |   begin, mark
//   | low half of ticks | offset of its begin  |  1   |   end
//   | low half of ticks | length 24  | type 6 |  3   |   a long record; `length` words follow
//
// The lower half is the tag. A site is the number of a name's definition. A word's offset is the
// low half of its address in the ring, so a scope knows it for free, and its end can refer to its
// begin. Two records hold something else where the time would be: a sync record holds the high half
// of later ticks, and a ring-offset record the offset of the next word.
#pragma once

#include <stdint.h>

namespace gputap {
inline namespace v2 {
namespace detail {
namespace word {

inline constexpr uint32_t begin = 0;
inline constexpr uint32_t end = 1;
inline constexpr uint32_t mark = 2;
inline constexpr uint32_t long_record = 3;
inline constexpr uint32_t kind_mask = 3;

inline constexpr int site_shift = 2;
inline constexpr int length_shift = 8;
inline constexpr uint32_t site_limit = uint32_t{1} << (32 - site_shift);
inline constexpr uint32_t length_limit = uint32_t{1} << (32 - length_shift);

enum class record_type : uint32_t {
  sync,
  thread,
  frame,
  plot,
  gap,
  measurement,
  ring_offset,
  gpu_issue,
  gpu_result,
  resumed,
  frame_end,
  gpu_passes,
  speed_probe
};

constexpr uint32_t low_half(uint64_t value) { return static_cast<uint32_t>(value); }
constexpr uint32_t high_half(uint64_t value) { return static_cast<uint32_t>(value >> 32); }
constexpr uint64_t from_halves(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

inline uint32_t offset_of(const uint64_t* word) {
  return low_half(reinterpret_cast<uintptr_t>(word));
}

constexpr uint32_t long_tag(record_type type, uint32_t length) {
  return length << length_shift | static_cast<uint32_t>(type) << site_shift | long_record;
}
constexpr record_type type_of(uint64_t word) {
  return static_cast<record_type>((word & 0xff) >> site_shift);
}
constexpr uint32_t length_of(uint64_t word) { return low_half(word) >> length_shift; }
constexpr uint32_t site_of(uint64_t word) { return low_half(word) >> site_shift; }

// Whether `first`, at `offset`, begins a scope that `second` ends. Most scopes are such leaves.
constexpr bool is_leaf(uint64_t first, uint32_t offset, uint64_t second) {
  return (first & kind_mask) == begin && (second & kind_mask) == end &&
         low_half(second) == offset + end;
}

}  // namespace word

// What a GPU span's result says of it.
namespace span_flag {
inline constexpr uint32_t roughly_placed = 1;  // Its length holds, but not its begin.
inline constexpr uint32_t whole_frame = 2;     // It spans its frame, and so is a wrapper.
inline constexpr uint32_t in_software = 4;     // The CPU did the drawing.
inline constexpr uint32_t wrapper = 8;         // It is no pass, but holds whatever passes ran.
inline constexpr uint32_t may_hold_idle = 16;  // The GPU may have been idle for part of it.
inline constexpr uint32_t named_by_app = 32;   // Only of a pass: its name is no description.
inline constexpr uint32_t group = 64;          // Only of a pass: it is a label around others.
}  // namespace span_flag

}  // namespace detail
}  // namespace v2
}  // namespace gputap
