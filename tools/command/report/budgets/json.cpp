// Keys are only ever added; docs/reference/command.md lists them.
#include "../frames_json.hpp"
#include "check.hpp"

namespace gputap::command::budgeting {
namespace {

using namespace detail::budgets;

json offender_row(const budget& wanted, const offender& one) {
  json row;
  row["frame"] = one.frame;
  row["begin_ns"] = one.begin_ns;
  row["value"] = wanted.in_unit(one.figure);
  row["is_bound"] = one.is_lower_bound;
  row["typical"] = one.is_typical;
  json& part = row["largest_part"];
  if (one.largest_part) {
    part["what"] = one.largest_part->what;
    part["name"] = one.largest_part->name;
    part["ns"] = std::llround(one.largest_part->ns);
  }
  row["verdict"] = one.verdict ? verdict_row(*one.verdict) : json(nullptr);
  return row;
}

json outcome_row(const outcome& one) {
  constexpr std::array statuses{"met", "broken", "unknown"};
  constexpr std::array units{"ns", "count", "bytes", "fps"};
  json row;
  row["budget"] = one.wanted.text;
  row["status"] = statuses[static_cast<std::size_t>(one.status)];
  row["unit"] = units[static_cast<std::size_t>(one.wanted.unit)];
  row["limit"] = one.wanted.limit;
  row["value"] = one.is_exact() ? or_null(one.best) : json(nullptr);
  row["at_best"] = or_null(one.best);
  row["at_worst"] = or_null(one.worst);
  row["why_unknown"] = one.why_unknown.empty() ? json(nullptr) : json(one.why_unknown);
  row["excess"] = or_null(one.excess());
  row["frames"] = one.frames;
  row["offending_frames"] =
      one.status == status::broken ? json(one.offending_frames) : json(nullptr);
  row["offenders"] = json_array(
      one.offenders, [&](const offender& frame) { return offender_row(one.wanted, frame); });
  return row;
}

}  // namespace

void add_outcomes(document& report, const outcomes& all) {
  report.member("passed", all.passed());
  report.member("run_failure", or_null(all.run_failure));
  report.list("budgets", all.each, outcome_row);
}

}  // namespace gputap::command::budgeting
