#include "check.hpp"

#include <analysis/budget/check.hpp>

namespace gputap::command::budgeting {
namespace {

using detail::budgets::outcome;

result<> check_in_range(const std::string& path, const detail::range_request& range,
                        std::span<outcome* const> results,
                        const std::function<void(double)>& progress) {
  result<capture> opened = capture::open(path);
  if (!opened) return opened.error();
  // A run that was too short has not shown that it keeps the budget.
  if (const result<> narrowed = detail::narrow(*opened, range, path); !narrowed) {
    for (outcome* const one : results)
      one->why_unknown =
          detail::concat("Its range is ", range.text(), ", but ", narrowed.error().cause);
    return {};
  }
  const result<detail::diagnosis> judged = detail::diagnosis::of(*opened, {.progress = progress});
  return judged ? detail::budgets::check(*opened, *judged, results) : judged.error();
}

}  // namespace

result<outcomes> check_budgets(const reported_capture& reported,
                               std::span<const detail::budgets::budget> wanted,
                               const std::function<void(double)>& progress) {
  outcomes all{reported.run_failure};
  std::vector<outcome*> unchecked;
  all.each.reserve(wanted.size());
  for (const detail::budgets::budget& one : wanted) {
    unchecked.push_back(&all.each.emplace_back(outcome{one}));
    detail::range_request& range = unchecked.back()->wanted.range;
    if (!range.from) range.from = reported.range.from;
    if (!range.to) range.to = reported.range.to;
  }
  for (std::span rest{unchecked}; !rest.empty();) {
    const detail::range_request range = rest.front()->wanted.range;
    const auto others = std::ranges::partition(
        rest, [&](const outcome* one) { return one->wanted.range == range; });
    const auto alike = rest.first(rest.size() - others.size());
    const bool is_read =
        range == reported.range && range.empty() != reported.diagnosis.summary.range.has_value();
    const result<> checked =
        is_read ? detail::budgets::check(reported.source, reported.diagnosis, alike)
                : check_in_range(reported.path, range, alike, progress);
    if (!checked) return checked.error();
    rest = rest.last(others.size());
  }
  return all;
}

}  // namespace gputap::command::budgeting
