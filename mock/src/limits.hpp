// The ranges that the public headers state. Code is moved into them; a scenario file is refused.
#pragma once

#include "units.hpp"

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace gputap::inline v2::mock::internal {

inline constexpr std::size_t most_engines = 64;
inline constexpr unsigned highest_mhz = 10'000;
inline constexpr unsigned highest_watts = 10'000;
inline constexpr std::uint64_t longest_job_ns = to_ns(std::chrono::hours{24});
inline constexpr std::chrono::nanoseconds shortest_period = std::chrono::microseconds{100};

}  // namespace gputap::inline v2::mock::internal
