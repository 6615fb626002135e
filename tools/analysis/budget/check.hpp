// Holds the frames of a capture, or of a range of it, to budgets.
#pragma once

#include <analysis/budget/frame_figures.hpp>
#include <analysis/budget/outcome.hpp>

#include <numeric>

namespace gputap::inline v2::detail::budgets {

// Empty if there are too few values. It reorders them.
inline std::optional<double> reduce(std::vector<double>& values, const statistic& how) {
  if (how.kind == reduction::total) return std::accumulate(values.begin(), values.end(), 0.0);
  const std::uint64_t scaled = how.share * values.size();
  const bool is_mean = how.kind == reduction::mean;
  const auto count = static_cast<std::ptrdiff_t>(
      is_mean ? scaled / statistic::whole : (scaled + statistic::whole - 1) / statistic::whole);
  if (count == 0) return std::nullopt;
  const auto nth = is_mean ? values.end() - count : values.begin() + count - 1;
  std::ranges::nth_element(values, nth);
  return is_mean ? std::accumulate(nth, values.end(), 0.0) / static_cast<double>(count) : *nth;
}

class checker {
 public:
  checker(const capture& source, const diagnosis& judged, const frame_figures& figures,
          const budget& wanted)
      : source_{source},
        judged_{judged},
        figures_{figures},
        wanted_{wanted},
        is_total_{wanted.over_frames.kind == reduction::total},
        first_{is_total_ ? 0 : figures.first},
        end_{is_total_ ? figures.frames.size() : figures.end} {}

  outcome check() const {
    outcome out{.wanted = wanted_, .frames = figures_.end - figures_.first};
    if (out.frames == 0) {
      out.why_unknown =
          judged_.summary.range ? "Its range has no whole frame" : "The capture has no whole frame";
      return out;
    }
    const std::optional<double> least = figure(&bounds::least);
    const std::optional<double> most = figure(&bounds::most);
    if (!least || !most) {
      out.why_unknown =
          concat("It takes ", std::to_string(statistic::whole / wanted_.over_frames.share),
                 " frames, and there are ", std::to_string(out.frames));
      return out;
    }
    if (*least != 0 || *most == 0) out.best = wanted_.in_unit(*least);
    if (std::isfinite(*most)) out.worst = wanted_.in_unit(*most);
    if (least != most) out.why_unknown = why_unknown(out);
    if (wanted_.allows(*most)) {
      out.status = status::met;
    } else if (!wanted_.allows(*least)) {
      out.status = status::broken;
      find_offenders(out);
    }
    return out;
  }

 private:
  static constexpr std::size_t most_offenders = 3;
  static constexpr std::size_t most_searched = 200;  // For offenders with other culprits.

  std::string why_unknown(const outcome& out) const {
    const auto all = std::span{figures_.frames}.subspan(first_, end_ - first_);
    const auto open = static_cast<std::uint64_t>(std::ranges::count(all, HUGE_VAL, &bounds::most));
    if (figures_.why_unknown.empty() || (!out.worst && open <= lost_frames()))
      return "Some frames were lost; the report's table of losses gives the remedy";
    if (out.worst || open * 2 > all.size()) return figures_.why_unknown;
    const auto first = std::ranges::find(all, HUGE_VAL, &bounds::most) - all.begin();
    return concat(
        figures_.why_unknown, " (", std::to_string(open), " of them, the first being frame ",
        std::to_string(judged_.frames().stream.number(first_ + static_cast<std::size_t>(first))),
        "). A percentile can do without a few");
  }

  // A lost frame may have had any figure.
  std::optional<double> figure(double bounds::* side) const {
    std::vector<double> values;
    values.reserve(end_ - first_);
    for (std::size_t at = first_; at < end_; ++at) values.push_back(figures_.frames[at].*side);
    if (is_total_) values.push_back(figures_.before_frames.*side);
    values.insert(values.end(), lost_frames(), bounds{}.*side);
    return reduce(values, wanted_.over_frames);
  }

  // A damaged file may claim any number, and beyond this many no figure is known anyway.
  std::size_t lost_frames() const {
    const frame_stream& stream = judged_.frames().stream;
    std::uint64_t lost = 0;
    for (std::size_t at = first_; at < end_ && at + 1 < stream.size(); ++at) {
      if (!stream.has_successor(at)) lost += stream.number(at + 1) - stream.number(at) - 1;
    }
    if (!judged_.summary.range)
      lost = std::max(lost, count_lost(judged_.summary.losses, lost_item::frame));
    return static_cast<std::size_t>(std::min<std::uint64_t>(lost, 2 * stream.size()));
  }

  void find_offenders(outcome& out) const {
    const frame_table& table = judged_.frames();
    std::vector<std::size_t> over;
    std::vector<std::size_t> typical;
    for (std::size_t at = first_; at < end_; ++at) {
      const double least = figures_.frames[at].least;
      if (is_total_ ? least == 0 : wanted_.allows(least)) continue;
      const bool is_typical = wanted_.of.subject == subject::frame && !table.is_longer(at);
      (is_typical ? typical : over).push_back(at);
    }
    out.offending_frames = over.size() + typical.size();
    out.typical_offending_frames = typical.size();
    if (is_total_ && figures_.before_frames.least != 0)
      out.before_frames = figures_.before_frames.least;

    if (!typical.empty()) {
      // Only some typical frames have their scopes and passes kept.
      const auto middle = typical.begin() + std::ssize(typical) / 2;
      const auto kept = std::find_if(middle, typical.end(),
                                     [&](std::size_t at) { return table.is_detailed(at); });
      out.offenders.push_back(offender_at(kept != typical.end() ? *kept : *middle, true));
      out.offenders.back().is_typical = true;
    }
    add_worst(std::move(over), out.offenders);
  }

  void add_worst(std::vector<std::size_t> over, std::vector<offender>& out) const {
    const frame_stream& stream = judged_.frames().stream;
    const auto searched = over.begin() + std::min<std::ptrdiff_t>(std::ssize(over), most_searched);
    // One long compile matters more than many quick ones.
    std::ranges::partial_sort(over, searched, std::greater{}, [&](std::size_t at) {
      const auto time_ns = static_cast<double>(stream.time_ns(at).value_or(0));
      return std::pair{wanted_.unit == unit::count ? time_ns : figures_.frames[at].least, ~at};
    });
    std::set<std::string> culprits;
    for (auto at = over.begin(); at != searched && culprits.size() < most_offenders; ++at) {
      const bool is_worst = at == over.begin();
      if (!is_worst && !judged_.frames().is_detailed(*at) && has_parts()) continue;
      offender one = offender_at(*at, is_worst);
      if (culprits.insert(culprit_key(one)).second) out.push_back(std::move(one));
    }
  }

  static std::string culprit_key(const offender& one) {
    std::string key = one.largest_part ? one.largest_part->name : "";
    if (!one.verdict || !one.verdict->is_slow) return key;
    const culprit& last = one.verdict->culprit.last();
    const stack_frame* const own = last.detail ? last.detail->own_frame() : nullptr;
    return concat(key, words_for(one.verdict->cause).key, one.verdict->subject, last.activity,
                  own != nullptr ? own->function : "");
  }

  bool has_parts() const { return wanted_.of.subject <= subject::gpu; }

  // With `may_reread`, it reads the capture again for a frame whose details were not kept.
  offender offender_at(std::size_t at, bool may_reread) const {
    if (may_reread && has_parts() && !judged_.frames().is_detailed(at)) {
      const auto again = diagnosis::of(source_, {.frame = judged_.frames().stream.number(at)});
      if (again) return offender_in(*again, at);
    }
    return offender_in(judged_, at);
  }

  offender offender_in(const diagnosis& judged, std::size_t at) const {
    const frame_row row = judged.frames()[at];
    const std::uint64_t begin_ns = source_.info().begin_ns;
    offender out{.frame = row.number,
                 .begin_ns = row.begin_ns - std::min(row.begin_ns, begin_ns),
                 .figure = figures_.frames[at].least,
                 .is_lower_bound = figures_.frames[at].least != figures_.frames[at].most,
                 .largest_part = largest_part(judged.facts(), at)};
    if (out.is_lower_bound && out.largest_part && wanted_.of.subject == subject::gpu)
      out.figure = std::max(out.figure, out.largest_part->ns);
    if (row.has_time) out.verdict = judged.verdict(at);
    return out;
  }

  std::optional<evidence> largest_part(const frame_facts& facts, std::size_t at) const {
    const std::vector<std::string>& names = facts.info.names;
    if (wanted_.of.subject == subject::cpu) {
      const scope_share* largest = nullptr;
      for (const scope_share& scope : facts.scopes.in(at)) {
        if (!is_wait(scope.role) && (largest == nullptr || scope.ns > largest->ns))
          largest = &scope;
      }
      if (largest != nullptr && largest->name != 0)
        return evidence{"scope", names[largest->name], largest->ns};
    } else if (wanted_.of.subject == subject::gpu) {
      for (const pass_share& pass : facts.passes.in(at)) {
        if (pass.is_leaf && !pass.may_hold_idle) return evidence{"pass", names[pass.name], pass.ns};
      }
    } else if (const auto call = figures_.longest_calls.find(at);
               call != figures_.longest_calls.end()) {
      return evidence{"call", call->second.name, static_cast<double>(call->second.ns)};
    }
    return std::nullopt;
  }

  const capture& source_;
  const diagnosis& judged_;
  const frame_figures& figures_;
  const budget& wanted_;
  bool is_total_;
  std::size_t first_;
  std::size_t end_;
};

// Fills in each of `results`, whose budgets all have the range of `source` and of `judged`.
inline result<> check(const capture& source, const diagnosis& judged,
                      std::span<outcome* const> results) {
  std::set<measure> measures;
  for (const outcome* const one : results) measures.insert(one->wanted.of);
  figure_collector collector{judged, measures};
  if (collector.needs_visit()) {
    if (const auto visited = source.visit(collector); !visited) return visited.error();
  }
  const std::map<measure, frame_figures> figures = collector.finish();
  for (outcome* const one : results)
    *one = checker{source, judged, figures.at(one->wanted.of), one->wanted}.check();
  return {};
}

}  // namespace gputap::inline v2::detail::budgets
