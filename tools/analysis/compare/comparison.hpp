// What changed between two sides' runs, and whether that is a regression. docs/reference/command.md
// defines each figure, and gives the main rules.
#pragma once

#include <analysis/compare/causes.hpp>
#include <analysis/compare/fitness.hpp>

namespace gputap::inline v2::detail::compare {

class comparer {
 public:
  // Each side has a run or more.
  comparer(std::span<const run> base, std::span<const run> next, const settings& wanted)
      : base_{in_order(base)}, next_{in_order(next)}, wanted_{wanted}, all_{base_} {
    all_.insert(all_.end(), next_.begin(), next_.end());
  }

  result<comparison> compare() && {
    out_.failure = first_failure(next_, wanted_.force);
    if (out_.failure) {
      out_.outcome = finding::higher;
      out_.is_decided = true;
      return std::move(out_);
    }
    if (const result<> fit = check_runs(); !fit) return fit.error();
    out_.by_runs = runs_show_spread(base_.size(), next_.size());
    out_.is_paired = out_.by_runs && took_turns(base_, next_);
    std::map<metric, const figure*> metrics;
    for (const run* one : all_) {
      for (const auto& [what, its] : one->figures) metrics[what] = &its;
    }
    for (const auto& [what, its] : metrics)
      judge(out_.rows.emplace_back(
          compared{.what = what, .is_wait = its->is_wait, .pass = its->pass}));
    if (const result<> chosen = choose_gates(); !chosen) return chosen.error();
    decide();
    cause_finder{base_, next_, wanted_.threshold, out_}.find();
    std::ranges::sort(out_.rows, {}, [](const compared& row) {
      const double shrunk =
          is_cost(row.what.kind) ? row.base.value_or(0) - row.next.value_or(0) : 0;
      return std::tuple<metric_kind, double, const metric&>{row.what.kind, shrunk, row.what};
    });
    for (const run* one : all_) note_losses(*one, out_.notes);
    note_machine(base_, next_, out_.notes);
    scale_.note(out_.notes);
    note_origins(all_, out_.notes);
    return std::move(out_);
  }

 private:
  // Empty for the gates that share one chance of a false rise.
  std::optional<double> own_confidence(const metric& what) const {
    // Working times vary by less than the threshold, which is then what keeps chance out. But one
    // run cannot show that they do.
    if (is_working_time(what) && !out_.by_runs) return 0.999;
    // On a busy machine, other work evicts the app's caches in most frames, by varying amounts.
    const bool is_typical_cpu_time = what.kind == metric_kind::cpu && what.name != "least";
    const auto was_busy = [](const run* one) { return one->machine.is_busy(); };
    if (is_typical_cpu_time && std::ranges::any_of(all_, was_busy)) return 0.99;
    if (is_working_time(what)) return 0.8;
    return what.kind == metric_kind::hitch ? std::optional{0.99} : std::nullopt;
  }

  static side in_order(std::span<const run> runs) {
    side out;
    for (const run& one : runs) out.push_back(&one);
    std::ranges::sort(out, {}, [](const run* one) { return std::pair{one->origin.second, one}; });
    return out;
  }

  result<> check_runs() {
    if (const std::optional<failed_capture> failed = first_failure(base_, wanted_.force)) {
      return refusal(concat(failed->path, " cannot be the base, since ", failed->reason),
                     failed->reason == drew_no_frame
                         ? no_frames_remedy
                         : "Record it again; or compare all the same with --force");
    }
    for (error& objection : objections_to(all_)) {
      if (!wanted_.force) {
        objection.remedy += "; or compare all the same with --force";
        return objection;
      }
      out_.notes.push_back("Compared although " + objection.cause + ".");
    }
    for (const side* runs : {&base_, &next_}) {
      if (result<> distinct = check_no_copies(*runs); !distinct) return distinct;
    }
    for (const run* one : all_) {
      if (one->frames >= fewest_frames) continue;
      return refusal(concat(one->path, " has too few frames: ", std::to_string(one->frames),
                            " are timed after a warm-up of ", std::to_string(one->skipped),
                            ", and ", std::to_string(fewest_frames), " are needed"),
                     one->frames + one->skipped == 0 ? no_frames_remedy
                     : one->frames + one->skipped < fewest_frames
                         ? "Record for longer"
                         : "Record for longer, or shorten --warm-up");
    }
    return {};
  }

  void judge(compared& row) const {
    const side_figures base{base_, row, scale_};
    const side_figures next{next_, row, scale_};
    if (base.is_present && !base.amounts.empty()) row.base = mean_of_runs(base.amounts);
    if (next.is_present && !next.amounts.empty()) row.next = mean_of_runs(next.amounts);
    row.is_base_upper_bound = base.is_upper_bound;
    row.is_next_upper_bound = next.is_upper_bound;
    row.work = {next.mean(&pass_facts::work), base.mean(&pass_facts::work)};
    if (!row.base || !row.next) {
      // A scope may be missing only because it was lost.
      const bool may_be_lost =
          row.what.kind == metric_kind::scope && (base.amounts.empty() || next.amounts.empty());
      if (!base.is_present && !may_be_lost) row.finding = finding::only_new;
      if (!next.is_present && !may_be_lost) row.finding = finding::only_base;
      return;
    }
    if (row.has_upper_bound()) return;
    const bool is_hitch = row.what.kind == metric_kind::hitch;
    const bool has_all_runs = base.amounts.size() + next.amounts.size() == all_.size();
    change found =
        change_between(base.amounts, next.amounts, row.confidence, wanted_.run_noise,
                       {.is_paired = out_.is_paired && has_all_runs, .by_difference = is_hitch});
    if (scale_.applies_to(row.what)) doubt_unless_measured(row, found);
    row.relative = found.relative;
    const auto is_short = [](const estimate& one) { return !one.error; };
    const bool short_tail =
        row.what.kind <= metric_kind::gpu && (std::ranges::any_of(base.amounts, is_short) ||
                                              std::ranges::any_of(next.amounts, is_short));
    if (!found.has_test || short_tail) {
      row.finding = finding::too_few;
      return;
    }
    row.bounds = found.bounds;
    const double limit = wanted_.threshold * std::max(found.base, least_base(row.what));
    row.is_surely_below = found.most_rise <= limit || (!found.bounds && found.next <= found.base);
    if (found.next > found.base + limit) {
      row.finding = found.significant ? finding::higher : finding::unsure;
      row.work = work_behind(row.work, found.next, found.base);
    } else {
      const bool fell = found.significant && found.next < found.base - limit;
      row.finding = fell ? finding::lower : finding::same;
    }
  }

  // Waits for memory do not follow the CPU's clock, and their share is unknown. So scaling alone
  // shows no change: the times as measured must have moved by half the threshold, in the same way.
  void doubt_unless_measured(const compared& row, change& scaled) const {
    const double base = mean_of_runs(side_figures{base_, row}.amounts);
    const double rise = mean_of_runs(side_figures{next_, row}.amounts) - base;
    const double along = scaled.next > scaled.base ? rise : -rise;
    if (along >= wanted_.threshold / 2 * base || !scaled.bounds) return;
    scaled.significant = false;
    scaled.bounds = {std::min(scaled.bounds->low, 0.0), std::max(scaled.bounds->high, 0.0)};
  }

  // The threshold applies to at least this much. A base may have no hitch, or do next to no work,
  // and a large share of that is still nothing.
  double least_base(const metric& what) const {
    constexpr double share_of_frame = 0.1;
    if (what.kind != metric_kind::hitch && !is_working_time(what)) return 0;
    return share_of_frame *
           mean_of_runs(side_figures{base_, {{metric_kind::frame, "mean"}}}.amounts);
  }

  static bool is_judged(const compared& row) { return row.finding > finding::too_few; }

  // Marks the rows that `pattern` names and that can be judged.
  struct matches {
    bool named = false;
    bool judged = false;
    bool bounded = false;
  };
  matches gate(std::string_view pattern) {
    const bool is_prefix = pattern.ends_with('*');
    matches found;
    for (compared& row : out_.rows) {
      const std::string id = id_of(row.what);
      if (is_prefix ? !id.starts_with(pattern.substr(0, pattern.size() - 1)) : id != pattern) {
        continue;
      }
      found.named = true;
      found.judged |= is_judged(row);
      found.bounded |= row.has_upper_bound();
      row.gates |= is_judged(row);
    }
    return found;
  }

  void gate_defaults() {
    std::vector<std::string> lacking;
    std::vector<std::string> bounded;
    const auto add = [&](const char* id) {
      const matches found = gate(id);
      if (found.named && !found.judged) (found.bounded ? bounded : lacking).emplace_back(id);
      return found.judged;
    };
    for (const char* id : {"frame.median", "frame.p95", "frame.p99", "hitch.time", "cpu.work",
                           "cpu.least", "cpu.total"})
      add(id);
    bool has_gpu_gate = add("gpu.work");
    has_gpu_gate |= add("gpu.median") || add("gpu.span") || add("gpu.jobs") || add("gpu.engine");
    if (!bounded.empty()) {
      out_.notes.push_back(concat(has_gpu_gate ? "" : "GPU time is not known. ",
                                  "Not gated, since the GPU may have been idle for part of it: ",
                                  join(bounded, ", "), "."));
    }
    if (!lacking.empty()) {
      out_.notes.push_back(
          "Not gated, for lack of data on one side or both: " + join(lacking, ", ") + ".");
    }
  }

  // A gate that was asked for never passes merely because it could not be judged.
  result<> choose_gates() {
    if (wanted_.gates.empty()) gate_defaults();
    for (const std::string& pattern : wanted_.gates) {
      if (pattern == "default") {
        gate_defaults();
      } else if (const matches found = gate(pattern); !found.named) {
        std::vector<std::string> ids{"default"};
        for (const compared& row : out_.rows) ids.push_back(id_of(row.what));
        return refusal("--gate `" + pattern + "` names nothing in them",
                       suggest_names(pattern, ids));
      } else if (!found.judged && found.bounded) {
        return refusal("--gate `" + pattern + "` may hold idle time, so it is only an upper bound",
                       "Leave the gate out, or gate on gpu.engine if the driver reports it");
      } else if (!found.judged) {
        return refusal("--gate `" + pattern + "` has too little data on one side or both",
                       "Record it on both sides and for longer, or leave the gate out");
      }
    }
    return {};
  }

  // The other gates share a 5% chance that any of their intervals lies wholly above the truth.
  void decide() {
    const auto others = static_cast<double>(std::ranges::count_if(
        out_.rows, [&](const compared& row) { return row.gates && !own_confidence(row.what); }));
    const double shared = std::max(plain_confidence, 1 - 2 * 0.05 / std::max(others, 1.0));
    bool any_lower = false;
    for (compared& row : out_.rows) {
      if (!row.gates) continue;
      row.confidence = own_confidence(row.what).value_or(shared);
      judge(row);
      out_.outcome = std::max(out_.outcome, row.finding);
      any_lower |= row.finding == finding::lower;
    }
    if (out_.outcome == finding::same && any_lower) out_.outcome = finding::lower;
    out_.is_decided = out_.by_runs && is_settled();
  }

  // Each look is one more chance of a false alarm, so an early stop needs a wider interval.
  bool is_settled() const {
    bool all_are_below = true;
    for (compared row : out_.rows) {
      if (!row.gates) continue;
      all_are_below &= row.is_surely_below;
      row.confidence = 1 - (1 - row.confidence) / static_cast<double>(wanted_.looks);
      judge(row);
      if (row.finding == finding::higher) return true;
    }
    return all_are_below;
  }

  side base_;
  side next_;
  const settings& wanted_;
  side all_;
  speed_scale scale_{base_, next_};
  comparison out_;
};

inline result<comparison> compare_runs(std::span<const run> base, std::span<const run> next,
                                       const settings& wanted) {
  return comparer{base, next, wanted}.compare();
}

}  // namespace gputap::inline v2::detail::compare
