// What became of a capture's budgets.
#pragma once

#include <analysis/budget/budget.hpp>
#include <analysis/verdict/verdict.hpp>

namespace gputap::inline v2::detail::budgets {

enum class status : std::uint8_t { met, broken, unknown };

// A frame that has a part in breaking a budget.
struct offender {
  std::uint64_t frame = 0;
  std::uint64_t begin_ns = 0;  // Into the capture.
  double figure = 0;           // In the unit of the budget's measure.
  bool is_lower_bound = false;
  bool is_typical = false;  // It stands for those that are no slower than the frames nearby.
  std::optional<evidence>
      largest_part{};  // The scope, pass or driver call with most of the figure.
  std::optional<frame_verdict> verdict{};
};

struct outcome {
  budget wanted{};
  budgets::status status = status::unknown;
  // The figure, in the budget's unit, lies between these. Either is empty if nothing bounds it.
  std::optional<double> best{};
  std::optional<double> worst{};
  std::string why_unknown{};  // Why they differ, in a sentence with no full stop.

  std::uint64_t frames = 0;
  // Of a broken budget: the frames that are over its limit, or that add to its total.
  std::uint64_t offending_frames = 0;
  std::uint64_t typical_offending_frames = 0;
  std::optional<double> before_frames{};  // The part of a total from before the first frame.
  std::vector<offender> offenders{};      // The worst few, each with a culprit of its own.

  bool is_exact() const noexcept { return best && best == worst; }
  // By at least this much.
  std::optional<double> excess() const noexcept {
    if (status != status::broken || !best) return std::nullopt;
    return std::abs(*best - wanted.limit);
  }
};

struct outcomes {
  std::optional<std::string> run_failure{};  // With one, no figure can make the capture pass.
  std::vector<outcome> each{};

  bool passed() const {
    return !run_failure &&
           std::ranges::all_of(each, [](const outcome& one) { return one.status == status::met; });
  }
};

}  // namespace gputap::inline v2::detail::budgets
