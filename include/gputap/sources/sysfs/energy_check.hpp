// Finds the steps of an energy counter that cannot be true. Some firmware gets the unit wrong, or
// counts nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

namespace gputap::inline v2::detail {

enum class energy_fault : std::uint8_t { none, stays_at_zero, too_fast };

class energy_check {
 public:
  // `critical_watts()` gives the card's limit if it has one. Reading that reaches the firmware, so
  // it is called at most once, and only for a step that might exceed it.
  template <class Limit>
  energy_fault step(std::uint64_t microjoules, std::uint64_t now_ns, Limit critical_watts) {
    const std::optional<point> before = std::exchange(last_, point{microjoules, now_ns});
    if (!before || microjoules < before->microjoules || now_ns <= before->time_ns) {
      return energy_fault::none;
    }
    if (microjoules == 0) return energy_fault::stays_at_zero;
    const double watts = static_cast<double>(microjoules - before->microjoules) * 1e3 /
                         static_cast<double>(now_ns - before->time_ns + lateness_ns);
    if (watts <= always_possible_watts) return energy_fault::none;
    if (!most_watts_) most_watts_ = headroom * critical_watts().value_or(largest_card_watts);
    return watts > *most_watts_ ? energy_fault::too_fast : energy_fault::none;
  }

 private:
  struct point {
    std::uint64_t microjoules;
    std::uint64_t time_ns;
  };

  static constexpr std::uint64_t lateness_ns = 10'000'000;  // Of a count, against our clock.
  static constexpr double always_possible_watts = 100;
  static constexpr double largest_card_watts = 1000;
  static constexpr double headroom = 2;  // A card may pass its limit for a moment.

  std::optional<point> last_;
  std::optional<double> most_watts_;
};

}  // namespace gputap::inline v2::detail
