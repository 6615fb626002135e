// What makes a flight recorder save. Members and enumerators are only ever appended.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gputap::inline v2 {

enum class trigger_kind : std::uint8_t {
  over_budget,  // `value` is the frame's time, and `limit` the budget, in nanoseconds.
  over_median,  // The same, with that multiple of the recent median as the limit.
  hang,         // The same, for how long the frame had lasted.
  counter,      // Both are in the counter's unit.
  call,         // The app called `trigger`.
  crash,        // The capture was recovered from a crash ring.
  sudden_end,   // The same, but whether the process crashed is not known.
};

// Why a flight recorder saved a capture.
struct captured_trigger {
  trigger_kind kind{};
  std::uint64_t frame = 0;  // The slow one, or else the latest; 0 if there was none.
  std::uint64_t time_ns = 0;
  double value = 0;
  double limit = 0;
  std::string counter{};
};

struct listed_trigger : captured_trigger {
  std::string capture{};  // The file that has it. Empty if none has, or none has yet.
};

// Every trigger of a run, saved or not.
struct trigger_list {
  static constexpr std::size_t longest = 1000;

  std::uint64_t count = 0;
  std::vector<listed_trigger> triggers{};  // Oldest first. Beyond `longest`, the mildest give way.
};

namespace detail {

// Whether it tells of the process's end, and so marks a capture that was recovered.
constexpr bool is_ending(trigger_kind kind) noexcept {
  return kind == trigger_kind::crash || kind == trigger_kind::sudden_end;
}

// How bad it is: its frame's time, or 0 if it is not about that.
inline double severity_of(const captured_trigger& trigger) noexcept {
  return trigger.kind <= trigger_kind::hang ? trigger.value : 0;
}

}  // namespace detail
}  // namespace gputap::inline v2
