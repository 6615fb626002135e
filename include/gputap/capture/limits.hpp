// How much of each thing a capture may hold. See docs/reference/capture-format.md. These are only
// ever raised.
#pragma once

#include <cstdint>
#include <string_view>

namespace gputap::inline v2::detail {

struct capture_limit {
  std::uint64_t most;
  std::string_view what;
};

namespace capture_limits {
inline constexpr capture_limit names{1 << 24, "names"};
inline constexpr capture_limit threads{1 << 24, "threads"};
inline constexpr capture_limit rings{1 << 16, "threads that record at once"};
inline constexpr capture_limit name_bytes{1 << 16, "bytes in a name"};
inline constexpr capture_limit counter_sets{1 << 16, "counter sets"};
inline constexpr capture_limit counters{1 << 14, "counters in a set"};
inline constexpr capture_limit ratio_parts{1 << 12, "terms and inputs in a ratio"};
inline constexpr capture_limit loss_kinds{1 << 10, "kinds of loss"};
inline constexpr capture_limit one_shot_bytes{std::uint64_t{2} << 30, "bytes in a one-shot trace"};
}  // namespace capture_limits

}  // namespace gputap::inline v2::detail
