// Says what grew: the scopes, driver calls, functions and passes behind a regression, and the kinds
// of hitch that are new.
#pragma once

#include <analysis/compare/outcome.hpp>

namespace gputap::inline v2::detail::compare {

// The rows of `out` have been judged.
class cause_finder {
 public:
  cause_finder(const side& base, const side& next, double threshold, comparison& out)
      : base_{base}, next_{next}, threshold_{threshold}, out_{out} {}

  void find() {
    add_hitches();
    if (out_.outcome != finding::higher) return;
    out_.causes_in_slow_frames = !has_regressed([](const metric& what) {
      return what.kind != metric_kind::hitch &&
             (what.kind != metric_kind::frame || !what.name.starts_with('p'));
    });
    add_costs();
    if (!out_.causes_in_slow_frames) add_functions();
    drop_holders();
    drop_bystanders();
    std::ranges::sort(out_.causes, [](const contribution& a, const contribution& b) {
      return a.more_ns != b.more_ns ? a.more_ns > b.more_ns : a.what < b.what;
    });
    if (out_.causes.empty()) return;
    const double trifle_ns = out_.causes.front().more_ns / 20;
    std::erase_if(out_.causes, [&](const contribution& one) { return one.more_ns < trifle_ns; });
  }

 private:
  template <class Predicate>
  bool has_regressed(Predicate is_meant) const {
    return std::ranges::any_of(out_.rows, [&](const compared& row) {
      return row.gates && row.finding == finding::higher && is_meant(row.what);
    });
  }

  void add_costs() {
    const auto which = out_.causes_in_slow_frames ? &figure::own_in_slow_ns : &figure::own_ns;
    const auto work = out_.causes_in_slow_frames ? &pass_facts::work_in_slow : &pass_facts::work;
    // Where more work explains it, a longer wait is only the result.
    const bool works_longer = has_regressed(is_working_time);
    std::set<std::string_view> calls;  // A long call is a scope too.
    for (const compared& row : out_.rows) {
      if (row.what.kind == metric_kind::call) calls.insert(row.what.name);
    }
    for (const compared& row : out_.rows) {
      if (row.is_wait && works_longer) continue;
      if (row.what.kind == metric_kind::scope && calls.contains(row.what.name)) continue;
      const side_figures before{base_, row};
      const side_figures after{next_, row};
      const std::optional<double> base = before.mean(which);
      const std::optional<double> next = after.mean(which);
      if (base && next && *next > *base * (1 + threshold_)) {
        out_.causes.push_back({row.what, *next - *base, row.finding == finding::only_new, row.pass,
                               work_behind({after.mean(work), before.mean(work)}, *next, *base)});
      }
    }
  }

  // The mean of the runs that have samples. Empty if none has.
  static std::optional<function_time> time_in(const side& runs, const std::string& function) {
    function_time sum;
    double count = 0;
    for (const run* one : runs) {
      if (!one->functions.unseen) continue;
      const auto found = one->functions.by_name.find(function);
      const function_time time =
          found == one->functions.by_name.end() ? *one->functions.unseen : found->second;
      sum = {sum.ns + time.ns, sum.variance + time.variance};
      ++count;
    }
    if (count == 0) return std::nullopt;
    return function_time{sum.ns / count, sum.variance / count / count};
  }

  void add_functions() {
    std::set<std::string> names;
    for (const run* one : next_) {
      for (const auto& [name, time] : one->functions.by_name) names.insert(name);
    }
    for (const std::string& name : names) {
      const std::optional<function_time> base = time_in(base_, name);
      const std::optional<function_time> next = time_in(next_, name);
      if (!base || !next) return;
      const double noise_ns =
          threshold::sampling_errors * std::sqrt(base->variance + next->variance);
      if (next->ns - base->ns > std::max(threshold_ * base->ns, noise_ns))
        out_.causes.push_back({{metric_kind::function, name, "", "ns", true}, next->ns - base->ns});
    }
  }

  // A label or a wrapper gives way to the passes inside it, if they hold most of its growth.
  void drop_holders() {
    std::map<std::pair<std::string, std::string>, double> inside_ns;  // By queue and label.
    std::map<std::string, double> in_wrappers_ns;
    for (const contribution& one : out_.causes) {
      if (!one.pass.is_found) continue;
      inside_ns[{one.what.place, one.pass.parent}] += one.more_ns;
    }
    // A label may be no cause itself, since it grew by too small a share.
    for (const auto& [label, ns] : inside_ns)
      in_wrappers_ns[label.first] = std::max(in_wrappers_ns[label.first], ns);
    std::erase_if(out_.causes, [&](const contribution& one) {
      if (one.what.kind != metric_kind::pass || one.what.name.empty()) return false;
      const double ns = one.pass.is_wrapper ? in_wrappers_ns[one.what.place]
                                            : inside_ns[{one.what.place, one.what.name}];
      return ns >= threshold::most_of_growth * one.more_ns;
    });
  }

  // If only one of the CPU and the GPU works longer, what seems to have grown on the other is
  // noise.
  void drop_bystanders() {
    const auto has_passed = [&](metric_kind kind) {
      bool is_gated = false;
      for (const compared& row : out_.rows) {
        if (row.what.kind != kind || !row.gates || !is_working_time(row.what)) continue;
        if (row.finding >= finding::unsure) return false;
        is_gated = true;
      }
      return is_gated;
    };
    const bool is_elsewhere = has_regressed([](const metric& what) {
      return what.kind != metric_kind::cpu && what.kind != metric_kind::gpu &&
             what.kind != metric_kind::frame;
    });
    if (is_elsewhere || !has_regressed(is_working_time)) return;
    const bool cpu_passed = has_passed(metric_kind::cpu);
    const bool gpu_passed = has_passed(metric_kind::gpu);
    std::erase_if(out_.causes, [&](const contribution& one) {
      return one.what.kind == metric_kind::pass ? gpu_passed : cpu_passed;
    });
  }

  // Samples decide how deep in a stack a kind is named, so one that a run calls by a caller or a
  // callee is the same.
  static bool are_alike(const frame_verdict& one, const frame_verdict& other) {
    const auto passes_through = [](const frame_verdict& a, const frame_verdict& b) {
      const culprit_detail* const named = a.culprit.last().detail.get();
      const culprit_detail* const seen = b.culprit.last().detail.get();
      return named != nullptr && seen != nullptr && !named->origin.empty() &&
             !seen->origin.empty() &&
             std::ranges::count(seen->stack, named->origin, &stack_frame::function) != 0;
    };
    return passes_through(one, other) || passes_through(other, one);
  }

  void add_hitches() {
    struct tally {
      hitch_change change{};
      std::set<const run*> new_runs{};
    };
    std::map<std::string, tally> kinds;
    const auto count = [](hitch_kind& sum, const hitch_kind& more, std::size_t runs) {
      sum.frames += more.frames / static_cast<double>(runs);
      sum.lost_ns += more.lost_ns / static_cast<double>(runs);
      if (more.worst.time_ns > sum.worst.time_ns) sum.worst = more.worst;
    };
    const auto find_kind = [&](const std::string& key, const hitch_kind& kind) {
      const auto same = kinds.find(key);
      if (same != kinds.end() || kinds.size() > most_kinds_searched) return same;
      return std::ranges::find_if(kinds, [&](const auto& each) {
        return are_alike(each.second.change.next.worst, kind.worst);
      });
    };
    for (const run* one : next_) {
      for (const auto& [key, kind] : one->hitches) {
        const auto found = find_kind(key, kind);
        tally& mine = found == kinds.end() ? kinds[key] : found->second;
        count(mine.change.next, kind, next_.size());
        mine.new_runs.insert(one);
      }
    }
    for (const run* one : base_) {
      for (const auto& [key, kind] : one->hitches) {
        if (const auto found = find_kind(key, kind); found != kinds.end())
          count(found->second.change.base, kind, base_.size());
      }
    }
    const bool loses_more =
        has_regressed([](const metric& what) { return what.kind == metric_kind::hitch; });
    for (auto& [key, mine] : kinds) {
      hitch_change& change = mine.change;
      change.is_new = change.base.frames == 0 && 2 * mine.new_runs.size() > next_.size();
      const bool grew = change.next.lost_ns > change.base.lost_ns * (1 + threshold_);
      // A late wake-up can make one slight hitch anywhere.
      const bool is_worth_telling = change.is_new && has_culprit(change.next.worst) &&
                                    change.next.lost_ns >= 2 * least_noticed_ns;
      if (loses_more ? grew : is_worth_telling) out_.hitches.push_back(std::move(change));
    }
    std::ranges::sort(out_.hitches, {}, [](const hitch_change& one) {
      return std::pair{one.base.lost_ns - one.next.lost_ns, one.next.worst.frame};
    });
  }

  static constexpr std::size_t most_kinds_searched = 256;  // Beyond that, only equal keys match.

  const side& base_;
  const side& next_;
  double threshold_;
  comparison& out_;
};

}  // namespace gputap::inline v2::detail::compare
