// The budgets' outcomes for a terminal or a CI log.
#include "../../findings/wording.hpp"
#include "../../layout.hpp"
#include "../../units.hpp"
#include "check.hpp"

#include <fmt/core.h>

namespace gputap::command::budgeting {
namespace {

using namespace detail::budgets;

std::string amount(double value, unit in) {
  if (in == unit::fps) return frame_rate(value) + " fps";
  return format_quantity(value, in == unit::ns ? "ns" : in == unit::bytes ? "bytes" : "");
}

// The side that decided it, or both.
std::string measured(const outcome& one) {
  const unit in = one.wanted.unit;
  const bool is_rate = one.wanted.is_rate();
  if (one.best && one.worst && (one.is_exact() || one.status == status::unknown)) {
    const auto [low, high] = std::minmax(*one.best, *one.worst);
    return one.is_exact() ? amount(low, in) : amount(low, in) + " to " + amount(high, in);
  }
  if (one.worst && one.status != status::broken)
    return (is_rate ? ">=" : "<=") + amount(*one.worst, in);
  return one.best ? (is_rate ? "<=" : ">=") + amount(*one.best, in) : unknown_text;
}

std::string status_text(const outcome& one) {
  if (one.status != status::broken) return one.status == status::met ? "met" : "UNKNOWN";
  const double excess = one.excess().value_or(0);
  if (excess == 0) return "BROKEN: at the limit";
  const bool has_share = one.wanted.unit != unit::count && excess < one.wanted.limit;
  return fmt::format("BROKEN by {}{}{}", one.is_exact() ? "" : "at least ",
                     amount(excess, one.wanted.unit),
                     has_share ? " (" + format_share(excess / one.wanted.limit) + ")" : "");
}

// "`draw` took 4.00 ms". Empty where the frame's own time says it all.
std::string figure_clause(const measure& of, double figure, bool is_lower_bound = false) {
  const std::string value = (is_lower_bound ? "at least " : "") + amount(figure, of.unit);
  const auto count = static_cast<std::uint64_t>(std::min(figure, 1e19));
  const bool is_count = of.unit == unit::count;
  switch (of.subject) {
    case subject::frame:
    case subject::hitch: return {};
    case subject::cpu: return "the CPU worked for " + value;
    case subject::gpu: return "the GPU worked for " + value;
    case subject::memory: return fmt::format("{} reached {}", quoted_name(of.name), value);
    case subject::calls:
      return is_count ? format_count(count, fmt::format("{} call", to_string(of.calls)))
                      : fmt::format("{} time came to {}", to_string(of.calls), value);
    case subject::scope:
    case subject::pass: break;
  }
  return quoted_name(of.name) +
         (is_count ? " ran " + format_count(count, "time") : " took " + value);
}

std::string offender_sentences(const outcome& one, const offender& frame) {
  const std::string where = fmt::format("{} {}, at {:.2f} s", frame.is_typical ? "frame" : "Frame",
                                        frame.frame, static_cast<double>(frame.begin_ns) / 1e9);
  const std::string took =
      frame.verdict
          ? fmt::format("took {}: {}.", duration(frame.verdict->time_ns), headline(*frame.verdict))
          : "has no time.";
  if (frame.is_typical) {
    return fmt::format("{} no slower than the frames nearby. For example, {}, {}",
                       one.typical_offending_frames == 1
                           ? "1 is"
                           : format_count(one.typical_offending_frames) + " are",
                       where, took);
  }
  std::string clause = figure_clause(one.wanted.of, frame.figure, frame.is_lower_bound);
  if (clause.empty()) return fmt::format("{}, {}", where, took);
  if (const std::optional<detail::evidence>& part = frame.largest_part) {
    clause += fmt::format(", with {} in the {} {}", format_duration(part->ns), part->what,
                          quoted_name(part->name));
  }
  const bool is_longer = frame.verdict && frame.verdict->usual_ns > 0;
  return fmt::format("{}: {}.{}", where, clause, is_longer ? " The frame " + took : "");
}

std::string why_broken(const outcome& one) {
  const bool is_total = one.wanted.over_frames.kind == reduction::total;
  const bool is_one = one.offending_frames == 1;
  const std::string_view verb = is_total ? (is_one ? "adds to it" : "add to it")
                                         : (is_one ? "is past the limit" : "are past the limit");
  std::vector<std::string> parts;
  if (one.offending_frames != 0) {
    parts.push_back(fmt::format("{} of {} {}", format_count(one.offending_frames),
                                format_count(one.frames, "frame"), verb));
  }
  if (one.before_frames)
    parts.push_back("before the first frame, " + figure_clause(one.wanted.of, *one.before_frames));
  return detail::join(parts, "; ");
}

std::string verdict_sentences(const outcomes& all) {
  const auto count = [&](status wanted) {
    return static_cast<std::uint64_t>(std::ranges::count(all.each, wanted, &outcome::status));
  };
  const std::uint64_t total = all.each.size();
  if (all.run_failure) return fmt::format("Failed: {}.", *all.run_failure);
  if (all.passed())
    return total == 1   ? "Passed: the budget is met."
           : total == 2 ? "Passed: both budgets are met."
                        : fmt::format("Passed: all {} budgets are met.", total);
  const std::uint64_t broken = count(status::broken);
  const std::uint64_t unknown = count(status::unknown);
  const auto are = [](std::uint64_t number) { return number == 1 ? "is" : "are"; };
  const std::uint64_t first = broken != 0 ? broken : unknown;
  return fmt::format(
      "Failed: {} {} {}{}.",
      total == 1 ? "the budget" : fmt::format("{} of {} budgets", first, total), are(first),
      broken != 0 ? "broken" : "unknown",
      broken != 0 && unknown != 0 ? fmt::format(", and {} {} unknown", unknown, are(unknown)) : "");
}

}  // namespace

told_outcomes tell(const outcomes& all) {
  told_outcomes out{verdict_sentences(all), all.passed()};
  for (const outcome& one : all.each) {
    told_outcome& told =
        out.each.emplace_back(told_outcome{one.wanted.text, measured(one), status_text(one)});
    if (one.status == status::unknown) told.reason = one.why_unknown + ".";
    if (one.status != status::broken) continue;
    told.reason = why_broken(one) + ".";
    for (const offender& frame : one.offenders)
      told.offenders.push_back({frame.frame, offender_sentences(one, frame)});
  }
  return out;
}

void print_budgets(std::ostream& out, const outcomes& all, bool whole_names) {
  const told_outcomes told = tell(all);
  print_paragraph(out << '\n', told.verdict);
  table rows{"Budgets", {{"measured"}, {"", table::align::left}}, whole_names};
  for (const told_outcome& one : told.each) rows.add_row({one.budget, one.measured, one.status});
  rows.print(out << '\n');
  bool names_frames = false;
  for (const told_outcome& one : told.each) {
    names_frames |= !one.offenders.empty();
    if (!one.reason.empty()) print_paragraph(out << '\n', one.budget + ": " + one.reason, 0, 4);
    for (const told_offender& frame : one.offenders) print_paragraph(out, frame.sentences, 2, 2);
  }
  if (names_frames) out << "\nAdd --frame N to see one frame in detail.\n";
}

}  // namespace gputap::command::budgeting
