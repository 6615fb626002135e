// A seeded, simulated game, with noise, neighbours on its GPU, and one injected cause of slowness.
#pragma once

#include <analysis/verdict/verdict.hpp>

namespace gputap::test {

using detail::frame_cause;

enum class sources_seen : std::uint8_t {
  full,     // GPU scopes, everyone's fdinfo, the GPU's clock and every job.
  no_root,  // GPU scopes and fdinfo.
};

// What the game's driver does that an ideal one would not. docs/reference/mock.md describes each.
enum class driver_habit : std::uint8_t {
  none,
  waits_spin,
  stamps_at_flush,
  driver_thread,
  last_tile,
  blocks_when_polled,
  time_slices,
};

// In the order of `driver_habit`.
inline constexpr std::array habit_names{"no habit",      "waits spin", "stamps at the flush",
                                        "driver thread", "last tile",  "blocks when polled",
                                        "time slices"};

// The causes up to `paced`, and with a driver thread also a stall on it, which is CPU-bound.
constexpr std::size_t injected_causes(driver_habit habit) {
  return habit == driver_habit::driver_thread ? 8 : 7;
}

struct injection {
  frame_cause cause{};
  std::string subject{};  // The scope, pass or client that a right verdict names, if any.
  std::string thread{};   // The driver's, if that stalled. A right verdict may name it.
  std::optional<frame_cause> usual{};  // Of the other frames, where that is clear-cut.
  std::string setting{};               // In words, for a failed test's message.
};

// The seed decides everything, so both kinds of source see the same run. Causes take turns, and
// each has at least a second of ordinary frames before it and after it.
injection play_game(std::uint64_t seed, sources_seen sources, driver_habit habit,
                    const std::string& output);

}  // namespace gputap::test
