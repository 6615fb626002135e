#include "findings.hpp"

#include <analysis/verdict/problem_key.hpp>

namespace gputap::command {
namespace {

constexpr std::uint64_t farthest_neighbor = 4;  // In frames.

std::size_t slot_of(frame_cause cause) { return static_cast<std::size_t>(cause); }

std::optional<double> if_known(bool is_known, double ns) {
  return is_known ? std::optional{ns} : std::nullopt;
}

// The cause that has most of the phase's time wins. Only the baseline frames' verdicts name a scope
// or a pass.
void find_typical_verdict(const findings& found, phase& part) {
  const detail::frame_table& table = found.diagnosis.frames();
  const auto is_typical = [&](std::size_t i) {
    return table.stream.time_ns(i) && !table.is_longer(i);
  };
  std::array<double, detail::causes.size()> times_ns{};
  std::optional<std::size_t> any;
  for (std::size_t i = part.first; i < part.end; ++i) {
    if (!is_typical(i)) continue;
    any = any.value_or(i);
    times_ns[slot_of(found.causes[i])] += static_cast<double>(table.stream.time_ns(i).value_or(0));
  }
  if (!any) return;
  const auto* const most = std::ranges::max_element(times_ns);
  const frame_cause cause =
      *most == 0 ? found.causes[*any] : static_cast<frame_cause>(most - times_ns.data());
  part.typical_share =
      *most == 0 ? 1 : *most / std::accumulate(times_ns.begin(), times_ns.end(), 0.0);

  std::vector<frame_verdict> alike;
  for (const bool needs_baseline : {true, false}) {
    for (std::size_t i = part.first; i < part.end && (needs_baseline || alike.empty()); ++i) {
      if (found.causes[i] == cause && (needs_baseline ? table.is_baseline(i) : is_typical(i)))
        alike.push_back(found.diagnosis.verdict(i));
    }
  }
  std::map<std::pair<std::string_view, std::string_view>, std::int64_t> votes;
  for (const frame_verdict& one : alike) ++votes[{one.subject, one.missing}];
  part.typical = *std::ranges::min_element(alike, {}, [&](const frame_verdict& one) {
    return std::pair{-votes[{one.subject, one.missing}],
                     std::abs(static_cast<double>(one.time_ns) - part.usual.frame_ns)};
  });
}

// Null unless the problem goes by a function that typical frames are never in.
const detail::culprit_detail* with_origin(const problem& one) {
  const detail::culprit& last = one.worst.culprit.last();
  const bool has_one = last.detail != nullptr && !last.detail->origin.empty();
  return has_one && last.activity != "compile" ? last.detail.get() : nullptr;
}

// Chance decides how deep a frame's samples agree, so hitches that are alike may go by functions of
// which one calls the other. Each problem joins the commonest of those that it is so tied to. So a
// rare frame that is in two callees of one dispatcher does not make one problem of them.
void merge_problems(findings& found, const std::map<std::string, std::size_t>& numbers) {
  std::vector<problem>& all = found.problems;
  std::vector<std::size_t> joined(all.size());
  std::iota(joined.begin(), joined.end(), 0);
  const auto offer = [&](std::size_t to, std::size_t other) {
    if (std::pair{all[other].frames, other} > std::pair{all[joined[to]].frames, joined[to]})
      joined[to] = other;
  };
  for (std::size_t at = 0; at < all.size(); ++at) {
    const detail::culprit_detail* const known = with_origin(all[at]);
    if (known == nullptr) continue;
    for (const detail::stack_frame& frame : known->stack) {
      const auto other = numbers.find(key_in(all[at].worst, frame.function));
      if (other == numbers.end() || with_origin(all[other->second]) == nullptr) continue;
      offer(at, other->second);
      offer(other->second, at);
    }
  }
  for (std::size_t at = 0; at < all.size(); ++at) {
    while (joined[joined[at]] != joined[at]) joined[at] = joined[joined[at]];
    if (joined[at] == at) continue;
    problem part = std::exchange(all[at], {});
    problem& whole = all[joined[at]];
    whole.frames += part.frames;
    whole.lost_ns += part.lost_ns;
    whole.positions.insert(whole.positions.end(), part.positions.begin(), part.positions.end());
    if (part.worst.time_ns > whole.worst.time_ns) whole.worst = std::move(part.worst);
  }
  for (slow_streak& streak : found.streaks) streak.problem = joined[streak.problem];
}

// Puts those that cost most first, drops those that were merged, and has the streaks follow.
void rank_problems(findings& found) {
  std::vector<std::size_t> order(found.problems.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t at) { return std::pair{-found.problems[at].lost_ns, at}; });
  std::vector<problem> ranked;
  std::vector<std::size_t> ranks(order.size());
  for (const std::size_t at : order) {
    if (found.problems[at].frames == 0) continue;
    ranks[at] = ranked.size();
    ranked.push_back(std::move(found.problems[at]));
  }
  found.problems = std::move(ranked);
  for (slow_streak& streak : found.streaks) streak.problem = ranks[streak.problem];
}

// The streaks are in order of time.
std::vector<repeating_hitch> find_repeating(const findings& found) {
  const detail::frame_table& table = found.diagnosis.frames();
  std::map<std::size_t, std::vector<const slow_streak*>> kinds;
  for (const slow_streak& streak : found.streaks) kinds[streak.problem].push_back(&streak);
  std::vector<repeating_hitch> repeating;
  for (const auto& [kind, streaks] : kinds) {
    std::vector<std::uint64_t> times_ns;
    const slow_streak* worst = streaks.front();
    for (const slow_streak* const streak : streaks) {
      times_ns.push_back(table.stream.begin_ns(table.stream.numbered(streak->first).value_or(0)));
      if (streak->verdict.time_ns > worst->verdict.time_ns) worst = streak;
    }
    if (const std::optional<double> period_ns = period_of(times_ns, table.usual_ns(worst->index)))
      repeating.push_back({worst->verdict, streaks.size(), *period_ns});
  }
  std::ranges::sort(repeating, std::greater{}, [](const repeating_hitch& one) {
    return std::pair{one.worst.time_ns, one.worst.frame};
  });
  return repeating;
}

}  // namespace

findings::findings(const capture_info& of, const detail::diagnosis& from)
    : info{of},
      diagnosis{from},
      causes(from.frames().size(), frame_cause::inconclusive),
      phases{phases_of(from.frames())} {
  for (std::size_t i = 0; i < counts.size(); ++i) counts[i].cause = static_cast<frame_cause>(i);
  std::array<std::optional<std::size_t>, detail::causes.size()> latest_streaks;
  std::map<std::string, std::size_t> problem_numbers;
  for (std::size_t i = 0; i < causes.size(); ++i) {
    if (!from.frames().stream.time_ns(i)) continue;
    frame_verdict verdict = from.verdict(i);
    causes[i] = verdict.cause;
    if (from.frames().is_pause(i)) continue;
    cause_count& count = counts[slot_of(verdict.cause)];
    ++(verdict.is_slow ? count.slow : count.other);
    ++(verdict.is_slow ? slow_frames : other_frames);
    if (!verdict.is_slow) continue;

    const std::size_t number =
        problem_numbers.try_emplace(problem_key(verdict), problems.size()).first->second;
    problem& its_problem = number == problems.size() ? problems.emplace_back() : problems[number];
    ++its_problem.frames;
    its_problem.positions.push_back(i);
    its_problem.lost_ns += static_cast<double>(verdict.time_ns) - verdict.usual_ns;
    if (verdict.time_ns > its_problem.worst.time_ns) its_problem.worst = verdict;

    std::optional<std::size_t>& latest = latest_streaks[slot_of(verdict.cause)];
    const auto continues = [&](const slow_streak& streak) {
      const auto is_vague = [](const frame_verdict& one) {
        return one.subject.empty() && one.culprit.last().detail == nullptr;
      };
      return verdict.frame - streak.last <= farthest_neighbor &&
             (streak.problem == number || is_vague(streak.verdict) || is_vague(verdict));
    };
    if (!latest || !continues(streaks[*latest])) {
      latest = streaks.size();
      streaks.push_back({.first = verdict.frame});
    }
    slow_streak& streak = streaks[*latest];
    streak.last = verdict.frame;
    ++streak.frames;
    if (verdict.time_ns <= streak.verdict.time_ns) continue;
    streak.index = i;
    streak.problem = number;
    streak.verdict = std::move(verdict);
  }
  merge_problems(*this, problem_numbers);
  rank_problems(*this);
  repeating = find_repeating(*this);
  std::ranges::sort(streaks, [](const slow_streak& a, const slow_streak& b) {
    return std::pair{b.verdict.time_ns, a.index} < std::pair{a.verdict.time_ns, b.index};
  });
  for (phase& part : phases) find_typical_verdict(*this, part);
}

const phase& findings::main_phase() const {
  return *std::ranges::max_element(phases, {}, &phase::length_ns);
}

double findings::slow_above_ns() const {
  return diagnosis.frames().slow_above_ns(main_phase().usual.frame_ns);
}

std::vector<slow_streak> findings::worst(std::size_t count) const {
  std::set<std::size_t> positions;
  const auto add_first_of_each = [&](auto kind_of) {
    std::set<std::size_t> seen;
    for (std::size_t at = 0; at < streaks.size() && positions.size() < count; ++at) {
      if (seen.insert(kind_of(at)).second) positions.insert(at);
    }
  };
  add_first_of_each([&](std::size_t at) { return slot_of(streaks[at].verdict.cause); });
  add_first_of_each([&](std::size_t at) { return std::min(streaks[at].problem, most_problems); });
  add_first_of_each([](std::size_t at) { return at; });
  std::vector<slow_streak> chosen;
  chosen.reserve(positions.size());
  for (const std::size_t at : positions) chosen.push_back(streaks[at]);
  return chosen;
}

// A frame that got over its hang is a slow one like any other, and what is open is a later one's.
bool findings::ends_stuck() const {
  const std::optional<detail::capture_range>& range = diagnosis.summary.range;
  if (diagnosis.summary.ending) return !range || range->to_ns >= range->whole_ns;
  const detail::frame_table& table = diagnosis.facts().frames;
  return std::ranges::any_of(info.triggers, [&](const captured_trigger& trigger) {
    if (trigger.kind != trigger_kind::hang) return detail::is_ending(trigger.kind);
    const std::optional<std::size_t> index = table.stream.numbered(trigger.frame);
    return !index || !table[*index].has_time;
  });
}

std::vector<detail::evidence> thread_account(const detail::frame_facts& facts, std::size_t index) {
  using detail::thread_split;
  const detail::frame_row row = facts.frames[index];
  const std::optional<thread_split> split = facts.split(index, row);
  if (!split) return {};
  const std::optional<thread_split>& usual = facts.usual(index).split;
  std::vector<detail::evidence> rows;
  rows.reserve(4);
  const auto add = [&, own = *split](std::string_view what, auto part) {
    rows.push_back(
        {what,
         {},
         std::invoke(part, own),
         if_known(usual.has_value(), std::invoke(part, usual.value_or(thread_split{})))});
  };
  add("CPU time", &thread_split::cpu_ns);
  if (row.spent.run_queue_ns) add("waiting for a CPU", &thread_split::starved_ns);
  add(row.spent.run_queue_ns ? "blocked" : "blocked, or waiting for a CPU",
      &thread_split::blocked_ns);
  add("waiting to present, or for the GPU", &thread_split::waiting_ns);
  return rows;
}

std::vector<detail::evidence> gpu_account(const detail::frame_facts& facts, std::size_t index) {
  const std::optional<detail::frame_work> work = facts.gpu.work(index);
  if (!work) return {};
  const detail::usual_frame& usual = facts.usual(index);
  const bool has_usual = usual.gpu_ns.has_value();
  std::vector<detail::evidence> rows;
  rows.push_back({work->label(), {}, work->busy_ns, usual.gpu_ns});
  if (work->is_bound()) {
    rows.push_back({"GPU time, at most", {}, work->most_ns, usual.most_gpu_ns});
  } else {
    rows.push_back(
        {"GPU work held up", {}, work->held_up_ns(), if_known(has_usual, usual.held_up_ns)});
  }
  if (work->is_from_jobs && facts.frames[index].has_time) {
    rows.push_back({"other clients' jobs",
                    {},
                    facts.jobs.others_ns(index),
                    if_known(has_usual, usual.others_ns)});
  }
  return rows;
}

frame_detail::frame_detail(const findings& found, std::size_t position)
    : index{position},
      row{found.diagnosis.frames()[index]},
      thread{thread_account(found.diagnosis.facts(), index)},
      gpu{gpu_account(found.diagnosis.facts(), index)} {
  const detail::frame_facts& facts = found.diagnosis.facts();
  if (row.has_time) verdict = found.diagnosis.verdict(index);
  const bool has_usual = facts.usual(index).gpu_ns.has_value();
  const bool has_baseline =
      !facts.frames.stretches[facts.frames.stretch_of(index)].baseline.empty();
  for (const detail::scope_share& scope : facts.scopes.in(index)) {
    if (scope.name == 0) continue;
    scopes.push_back({"scope", found.info.names[scope.name], scope.ns,
                      if_known(has_baseline, facts.scopes.typical_ns(index, scope))});
  }
  for (const detail::call_share& share : facts.calls.in(index)) {
    calls.push_back({"calls of", share.total.name, static_cast<double>(share.total.ns),
                     if_known(has_baseline, share.typical_ns)});
  }
  stacks = stacks_in(facts, index);
  const std::vector<detail::pass_share> shares = facts.passes.in(index);
  pass_parents = parents_of(shares);
  for (const detail::pass_share& pass : shares) {
    passes.push_back({"pass", found.info.names[pass.name], pass.ns,
                      if_known(has_usual, pass.typical_ns), pass.may_hold_idle});
  }
}

}  // namespace gputap::command
