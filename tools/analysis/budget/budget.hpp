// A limit on one figure of a capture. docs/reference/command.md defines each figure.
#pragma once

#include <analysis/range.hpp>
#include <gputap/capture/driver_calls.hpp>

namespace gputap::inline v2::detail::budgets {

enum class subject : std::uint8_t { frame, cpu, gpu, hitch, calls, scope, pass, memory };
enum class unit : std::uint8_t { ns, count, bytes, fps };

// A figure that each frame has.
struct measure {
  budgets::subject subject{};
  budgets::unit unit{};  // Never `fps`: a rate is made of the frames' times.
  call_kind calls{};
  std::string name{};  // Of a scope, a pass or a counter.

  auto operator<=>(const measure&) const = default;
};

enum class reduction : std::uint8_t { percentile, mean, total };

// How the frames' figures become one.
struct statistic {
  static constexpr std::uint64_t whole = 1'000'000;

  reduction kind = reduction::percentile;
  // In millionths of the frames: where a percentile lies, or the slowest part that a mean is of.
  std::uint64_t share = whole;
};

// A rate must stay above its limit, and anything else below.
struct budget {
  std::string text{};  // As it was typed.
  measure of{};
  statistic over_frames{};
  budgets::unit unit{};
  double limit = 0;
  bool is_strict = false;  // The limit itself breaks it.
  range_request range{};

  bool is_rate() const noexcept { return unit == unit::fps; }

  // Turns a frame's time into a rate, if that is what the limit is.
  double in_unit(double figure) const noexcept { return is_rate() ? 1e9 / figure : figure; }

  // `figure` is in the unit of `of`.
  bool allows(double figure) const noexcept {
    const double value = in_unit(figure);
    if (value == limit) return !is_strict;
    return is_rate() ? value > limit : value < limit;
  }
};

}  // namespace gputap::inline v2::detail::budgets
