#include "findings.hpp"

namespace gputap::command {
namespace {

constexpr std::uint64_t farthest_neighbor = 4;  // In frames.

std::size_t slot_of(frame_cause cause) { return static_cast<std::size_t>(cause); }

// Only the baseline frames' verdicts name a scope or a pass.
std::optional<frame_verdict> typical_verdict(const findings& found) {
  if (found.other_frames == 0) return std::nullopt;
  const frame_cause cause = std::ranges::max(found.counts, {}, &cause_count::other).cause;
  const detail::frame_table& table = found.diagnosis.facts().frames;
  std::vector<frame_verdict> alike;
  for (const std::size_t index : table.baseline) {
    if (found.causes[index] == cause) alike.push_back(found.diagnosis.verdict(index));
  }
  for (std::size_t i = 0; alike.empty() && i < table.size(); ++i) {
    if (table[i].has_time && !table.is_slow(i) && found.causes[i] == cause)
      alike.push_back(found.diagnosis.verdict(i));
  }
  std::map<std::pair<std::string_view, std::string_view>, std::int64_t> votes;
  for (const frame_verdict& one : alike) ++votes[{one.subject, one.missing}];
  return *std::ranges::min_element(alike, {}, [&](const frame_verdict& one) {
    return std::pair{-votes[{one.subject, one.missing}],
                     std::abs(static_cast<double>(one.time_ns) - table.median_ns)};
  });
}

}  // namespace

findings::findings(const capture_info& of, const detail::diagnosis& from)
    : info{of}, diagnosis{from}, causes(from.frames().size(), frame_cause::inconclusive) {
  for (std::size_t i = 0; i < counts.size(); ++i) counts[i].cause = static_cast<frame_cause>(i);
  std::array<std::optional<std::size_t>, detail::causes.size()> latest_streaks;
  for (std::size_t i = 0; i < causes.size(); ++i) {
    if (!from.frames().stream.time_ns(i)) continue;
    frame_verdict verdict = from.verdict(i);
    causes[i] = verdict.cause;
    cause_count& count = counts[slot_of(verdict.cause)];
    ++(verdict.is_slow ? count.slow : count.other);
    ++(verdict.is_slow ? slow_frames : other_frames);
    if (!verdict.is_slow) continue;

    std::optional<std::size_t>& latest = latest_streaks[slot_of(verdict.cause)];
    const auto continues = [&](const slow_streak& streak) {
      const std::string& blamed = streak.verdict.subject;
      return verdict.frame - streak.last <= farthest_neighbor &&
             (blamed == verdict.subject || blamed.empty() || verdict.subject.empty());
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
    streak.verdict = std::move(verdict);
  }
  std::ranges::sort(streaks, [](const slow_streak& a, const slow_streak& b) {
    return std::pair{b.verdict.time_ns, a.index} < std::pair{a.verdict.time_ns, b.index};
  });
  typical = typical_verdict(*this);
}

std::vector<slow_streak> findings::worst(std::size_t count) const {
  auto unseen = static_cast<std::size_t>(
      std::ranges::count_if(counts, [](const cause_count& one) { return one.slow != 0; }));
  std::array<bool, detail::causes.size()> seen{};
  std::vector<slow_streak> chosen;
  for (const slow_streak& streak : streaks) {
    if (chosen.size() == count) break;
    if (!std::exchange(seen[slot_of(streak.verdict.cause)], true)) {
      --unseen;
    } else if (chosen.size() + unseen >= count) {
      continue;
    }
    chosen.push_back(streak);
  }
  return chosen;
}

// A frame that got over its hang is a slow one like any other, and what is open is a later one's.
bool findings::ends_stuck() const {
  const detail::frame_table& table = diagnosis.facts().frames;
  return std::ranges::any_of(info.triggers, [&](const captured_trigger& trigger) {
    if (trigger.kind != trigger_kind::hang) return detail::is_ending(trigger.kind);
    const std::optional<std::size_t> index = table.stream.numbered(trigger.frame);
    return !index || !table[*index].has_time;
  });
}

frame_detail::frame_detail(const findings& found, std::size_t index)
    : row{found.diagnosis.frames()[index]} {
  const detail::frame_facts& facts = found.diagnosis.facts();
  if (row.has_time) verdict = found.diagnosis.verdict(index);
  const auto if_known = [](bool is_known, double ns) {
    return is_known ? std::optional{ns} : std::nullopt;
  };

  if (const std::optional<detail::thread_split> split = facts.split(index)) {
    using detail::thread_split;
    const thread_split usual = facts.usual_split.value_or(thread_split{});
    const auto add = [&](std::string_view what, double thread_split::* part) {
      thread.push_back(
          {what, {}, (*split).*part, if_known(facts.usual_split.has_value(), usual.*part)});
    };
    add("CPU time", &thread_split::cpu_ns);
    if (row.spent.run_queue_ns) add("waiting for a CPU", &thread_split::starved_ns);
    add(row.spent.run_queue_ns ? "blocked" : "blocked, or waiting for a CPU",
        &thread_split::blocked_ns);
    add("waiting to present, or for the GPU", &thread_split::waiting_ns);
  }

  if (const std::optional<detail::frame_work> work = facts.gpu.work(index)) {
    const bool has_usual = facts.usual_gpu_ns.has_value();
    gpu.push_back({work->includes_idle ? "GPU time, with any idle time" : "GPU time",
                   {},
                   work->busy_ns,
                   facts.usual_gpu_ns});
    gpu.push_back(
        {"GPU work held up", {}, work->held_up_ns(), if_known(has_usual, facts.usual_held_up_ns)});
    if (work->is_from_jobs && row.has_time) {
      gpu.push_back({"other clients' jobs",
                     {},
                     facts.gpu.others_ns(index),
                     if_known(has_usual, facts.usual_others_ns)});
    }
  }

  const bool has_baseline = !facts.frames.baseline.empty();
  for (const detail::scope_share& scope : facts.scopes.in(index)) {
    scopes.push_back({"scope", found.info.names[scope.name], scope.ns,
                      if_known(has_baseline, facts.scopes.typical_ns(scope.name))});
  }
  for (const detail::pass_share& pass : facts.gpu.passes(index)) {
    passes.push_back({"pass", found.info.names[pass.name], pass.ns,
                      if_known(facts.usual_gpu_ns.has_value(), pass.typical_ns)});
  }
}

}  // namespace gputap::command
