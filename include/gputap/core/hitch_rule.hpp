// When a frame is a hitch. The flight recorder and the report share this rule.
#pragma once

#include <gputap/version.h>

#include <algorithm>
#include <span>

namespace gputap::inline v2::detail {

// A frame that is late by less misses no refresh of a 240 Hz display, so nobody sees it.
inline constexpr double least_noticed_ns = 4'000'000;

// The longest that a frame may take without being a hitch.
constexpr double hitch_above_ns(double usual_ns, double ratio) noexcept {
  return std::max(ratio * usual_ns, usual_ns + least_noticed_ns);
}

struct usual_pace {
  double frame_ns = 0;    // The median; in bursts, that of the frames between two bursts.
  std::size_t burst = 1;  // How many presents come together, as with frame generation.
};

// How many frames make one burst: a long one and some that take next to no time, over and over. 1
// if they do not. A long frame among ordinary ones is a hitch, however regular.
inline std::size_t burst_length(std::span<const double> times_ns) noexcept {
  constexpr std::size_t longest_burst = 4;
  constexpr std::size_t fewest_bursts = 3;
  constexpr double least_contrast = 3;
  constexpr double least_regular_share = 0.8;
  for (std::size_t length = 2; length <= longest_burst; ++length) {
    const std::size_t bursts = times_ns.size() / length;
    std::size_t regular = 0;
    std::ptrdiff_t latest_place = -1;
    for (std::size_t i = 0; i < bursts; ++i) {
      const std::span<const double> burst = times_ns.subspan(i * length, length);
      const auto longest = std::max_element(burst.begin(), burst.end());
      const auto is_long = [&](double ns) {
        return ns >= std::min(least_noticed_ns, *longest / least_contrast);
      };
      const bool stands_out = std::count_if(burst.begin(), burst.end(), is_long) == 1;
      const std::ptrdiff_t place = stands_out ? longest - burst.begin() : -1;
      if (stands_out && (i == 0 || place == latest_place)) ++regular;
      latest_place = place;
      if (static_cast<double>(i + 1 - regular) >
          (1 - least_regular_share) * static_cast<double>(bursts)) {
        regular = 0;
        break;
      }
    }
    if (regular >= fewest_bursts) return length;
  }
  return 1;
}

// Of consecutive frames, which it reorders.
inline usual_pace pace_of(std::span<double> times_ns) noexcept {
  if (times_ns.empty()) return {};
  const std::size_t burst = burst_length(times_ns);
  // The long frames are the last of every `burst`, once sorted, and this is the middle of those.
  const auto middle = times_ns.begin() +
                      static_cast<std::ptrdiff_t>(times_ns.size() * (2 * burst - 1) / (2 * burst));
  std::nth_element(times_ns.begin(), middle, times_ns.end());
  return {*middle, burst};
}

}  // namespace gputap::inline v2::detail
