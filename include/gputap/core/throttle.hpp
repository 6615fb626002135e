// Why a GPU's clock is held down, in the same terms for every vendor.
#pragma once

#include <gputap/version.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace gputap::inline v2::detail {

// `any` also covers the limits that have no name here. Without one, the governor sets the clock.
enum class throttle_reason : std::uint8_t { any, heat, current, power };

// Each reason is a gauge that is 1 while it holds and 0 otherwise, so its mean is a share of time.
struct throttle_counter {
  throttle_reason reason;
  std::string_view word;
  std::string_view name;
  std::string_view description;
};

// In the order of `throttle_reason`.
inline constexpr std::array<throttle_counter, 4> throttle_counters{{
    {throttle_reason::any, "any", "gpu.throttle",
     "1 while a limit holds the clock down, and 0 while only the governor sets it"},
    {throttle_reason::heat, "heat", "gpu.throttle.heat", "1 while heat holds the clock down"},
    {throttle_reason::current, "current", "gpu.throttle.current",
     "1 while a limit on electric current holds the clock down"},
    {throttle_reason::power, "power", "gpu.throttle.power",
     "1 while a power limit holds the clock down"},
}};

// The words for a limit that is none of the named ones, and for no limit.
inline constexpr std::string_view other_throttle = "other";
inline constexpr std::string_view no_throttle = "none";

template <class Value>
struct by_throttle_reason {
  constexpr Value& operator[](throttle_reason at) { return all[static_cast<std::size_t>(at)]; }
  constexpr const Value& operator[](throttle_reason at) const {
    return all[static_cast<std::size_t>(at)];
  }

  std::array<Value, throttle_counters.size()> all{};
};

constexpr const throttle_counter& counter_of(throttle_reason reason) {
  return throttle_counters[static_cast<std::size_t>(reason)];
}

// Whether each reason holds. Empty where the driver does not tell.
using throttle_state = by_throttle_reason<std::optional<bool>>;

// What the bits of a driver's word of reasons mean. Any other bit is a limit with no name.
struct throttle_bits {
  std::uint64_t heat = 0;
  std::uint64_t current = 0;
  std::uint64_t power = 0;
  std::uint64_t vague = 0;  // Limits that may be any of those three.

  constexpr throttle_state decode(std::uint64_t word) const {
    const auto holds = [&](std::uint64_t bits) -> std::optional<bool> {
      if ((word & bits) == 0 && (word & vague) != 0) return std::nullopt;
      return (word & bits) != 0;
    };
    return {{word != 0, holds(heat), holds(current), holds(power)}};
  }
};

}  // namespace gputap::inline v2::detail
