#pragma once

#include <cstdint>

inline constexpr std::uint64_t ms = 1'000'000;  // In the simulation's nanoseconds.
