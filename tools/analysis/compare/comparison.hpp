// What changed between two sides' runs, and whether that is a regression. docs/compare.md defines
// each figure and rule.
#pragma once

#include <analysis/compare/fitness.hpp>

namespace gputap::inline v2::detail::compare {

inline constexpr double plain_confidence = 0.95;

struct settings {
  double threshold = 0.05;
  double run_noise = 0.016;
  std::vector<std::string> gates{};  // Ids, which may end in `*`, or "default". None: the default.
  bool force = false;
  // How many times a caller may compare while it adds runs. It affects only `is_decided`.
  std::size_t looks = 1;
};

// From best to worst; the first four are no comparison.
enum class finding : std::uint8_t {
  unknown,
  only_base,
  only_new,
  too_few,  // There are values, but too little to tell their change from chance.
  lower,
  same,    // Not shown to have changed by more than the threshold.
  unsure,  // Higher by more than the threshold, but that may be chance.
  higher,
};

struct compared {
  metric what{};
  std::optional<double> base{};
  std::optional<double> next{};
  std::optional<double> relative{};
  std::optional<interval> bounds{};
  double confidence = plain_confidence;
  compare::finding finding{};
  bool gates = false;
  bool is_base_upper_bound = false;
  bool is_next_upper_bound = false;
  pass_facts pass{};  // As the last run that has it tells, but for the work.
  work_change work{};

  // Then nothing is known of its change.
  bool has_upper_bound() const noexcept { return is_base_upper_bound || is_next_upper_bound; }
};

// A scope's self time, or a pass's time, that grew.
struct contribution {
  metric what{};
  double more_ns = 0;  // For each frame.
  bool is_new = false;
  pass_facts pass{};
  work_change work{};
};

struct comparison {
  finding outcome = finding::same;     // The worst of the gates', but `lower` rather than `same`.
  bool by_runs = false;                // The intervals come from the spread between runs.
  std::vector<compared> rows{};        // By kind; scopes and passes by how much they grew.
  std::vector<contribution> causes{};  // Of a regression, the largest first.
  bool causes_in_slow_frames = false;  // Only the tail regressed, so they are of the slowest 5%.
  std::vector<std::string> notes{};
  // More runs are not needed: a regression stands although `settings::looks` were taken, or every
  // gate's interval lies below the threshold. `outcome` is the same whether or not it is decided.
  bool is_decided = false;
};

constexpr std::string_view to_text(metric_kind kind) {
  constexpr std::array<std::string_view, 7> names{"frame",   "gpu",    "scope", "pass",
                                                  "counter", "memory", "peak"};
  return names[static_cast<std::size_t>(kind)];
}

// "frame.median", "scope:shadows".
inline std::string id_of(const metric& what) {
  return concat(to_text(what.kind), what.kind <= metric_kind::gpu ? "." : ":", what.name);
}

// One metric over one side's runs.
class side_figures {
 public:
  side_figures(std::span<const run> runs, const compared& row) {
    static const figure nothing{estimate{0, error_bars{}}, 0, 0};
    const metric& what = row.what;
    const auto saw_all = row.pass.is_found ? &run::saw_all_found_passes : &run::saw_all_passes;
    for (const run& one : runs) {
      if (const auto found = one.figures.find(what); found != one.figures.end()) {
        is_present = true;
        figures_.push_back(&found->second);
      } else if (what.kind == metric_kind::scope ? one.saw_all_scopes
                                                 : what.kind == metric_kind::pass && one.*saw_all) {
        figures_.push_back(&nothing);
      }
    }
    for (const figure* one : figures_) {
      if (one->amount) amounts.push_back(*one->amount);
      is_upper_bound |= one->is_upper_bound;
    }
  }

  std::optional<double> mean(std::optional<double> figure::* which) const {
    if (is_upper_bound) return std::nullopt;
    block all;
    for (const figure* one : figures_) {
      if (const std::optional<double> value = one->*which) all = {all.sum + *value, all.weight + 1};
    }
    return all.weight == 0 ? std::nullopt : std::optional{all.sum / all.weight};
  }

  // Each count that all the runs know.
  work_counts mean(work_counts pass_facts::* which) const {
    work_counts out;
    for (std::size_t at = 0; at < out.size() && !figures_.empty(); ++at) {
      double sum = 0;
      for (const figure* one : figures_) sum += (one->pass.*which)[at].value_or(std::nan(""));
      if (!std::isnan(sum)) out[at] = sum / static_cast<double>(figures_.size());
    }
    return out;
  }

  bool is_present = false;
  bool is_upper_bound = false;
  std::vector<estimate> amounts;

 private:
  std::vector<const figure*> figures_;
};

class comparer {
 public:
  // Each side has a run or more.
  comparer(std::span<const run> base, std::span<const run> next, const settings& wanted)
      : base_{base}, next_{next}, wanted_{wanted} {
    for (const std::span<const run> side : {base, next}) {
      for (const run& one : side) all_.push_back(&one);
    }
  }

  result<comparison> compare() && {
    if (const result<> fit = check_runs(); !fit) return fit.error();
    out_.by_runs = runs_show_spread(base_.size(), next_.size());
    std::map<metric, const pass_facts*> metrics;
    for (const run* one : all_) {
      for (const auto& [what, its] : one->figures) metrics[what] = &its.pass;
    }
    for (const auto& [what, pass] : metrics)
      judge(out_.rows.emplace_back(compared{.what = what, .pass = *pass}));
    if (const result<> chosen = choose_gates(); !chosen) return chosen.error();
    decide();
    if (out_.outcome == finding::higher) explain();
    std::ranges::sort(out_.rows, {}, [](const compared& row) {
      const bool is_cost =
          row.what.kind == metric_kind::scope || row.what.kind == metric_kind::pass;
      const double shrunk = is_cost ? row.base.value_or(0) - row.next.value_or(0) : 0;
      return std::tuple<metric_kind, double, const metric&>{row.what.kind, shrunk, row.what};
    });
    for (const run* one : all_) note_losses(*one, out_.notes);
    note_origins(all_, out_.notes);
    return std::move(out_);
  }

 private:
  result<> check_runs() {
    for (error& objection : objections_to(all_)) {
      if (!wanted_.force) {
        objection.remedy += "; or compare all the same with --force";
        return objection;
      }
      out_.notes.push_back("Compared although " + objection.cause + ".");
    }
    for (const std::span<const run> side : {base_, next_}) {
      if (result<> distinct = check_no_copies(side); !distinct) return distinct;
    }
    for (const run* one : all_) {
      if (one->frames >= fewest_frames) continue;
      return refusal(concat(one->path, " has too few frames: ", std::to_string(one->frames),
                            " are timed after a warm-up of ", std::to_string(one->skipped),
                            ", and ", std::to_string(fewest_frames), " are needed"),
                     one->frames + one->skipped == 0
                         ? "Mark each frame with GPUTAP_FRAME(), or use `gputap record`"
                     : one->frames + one->skipped < fewest_frames
                         ? "Record for longer"
                         : "Record for longer, or shorten --warm-up");
    }
    return {};
  }

  void judge(compared& row) const {
    const side_figures base{base_, row};
    const side_figures next{next_, row};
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
    const change found =
        change_between(base.amounts, next.amounts, row.confidence, wanted_.run_noise);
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
    if (found.next > found.base * (1 + wanted_.threshold)) {
      row.finding = found.significant ? finding::higher : finding::unsure;
      row.work = work_behind(row.work, found.next, found.base);
    } else {
      const bool fell = found.significant && found.next < found.base * (1 - wanted_.threshold);
      row.finding = fell ? finding::lower : finding::same;
    }
  }

  static work_change work_behind(const work_change& counts, double next_ns, double base_ns) {
    return base_ns > 0 ? compare_work(counts.now, counts.usual, next_ns / base_ns) : counts;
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
    for (const char* id : {"frame.median", "frame.p95", "frame.p99"}) add(id);
    const bool has_gpu_gate = add("gpu.median") || add("gpu.span") || add("gpu.engine");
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

  // The gates share a 5% chance that any of their intervals lies wholly above the truth.
  void decide() {
    const auto gates = static_cast<double>(std::ranges::count(out_.rows, true, &compared::gates));
    bool any_lower = false;
    for (compared& row : out_.rows) {
      if (!row.gates) continue;
      row.confidence = std::max(plain_confidence, 1 - 2 * 0.05 / gates);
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
      all_are_below &= row.bounds ? row.bounds->high <= wanted_.threshold : row.next <= row.base;
      row.confidence = 1 - (1 - row.confidence) / static_cast<double>(wanted_.looks);
      judge(row);
      if (row.finding == finding::higher) return true;
    }
    return all_are_below;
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

  void explain() {
    out_.causes_in_slow_frames = std::ranges::all_of(out_.rows, [](const compared& row) {
      return !row.gates || row.finding != finding::higher ||
             (row.what.kind == metric_kind::frame && row.what.name.starts_with('p'));
    });
    const auto which = out_.causes_in_slow_frames ? &figure::own_in_slow_ns : &figure::own_ns;
    const auto work = out_.causes_in_slow_frames ? &pass_facts::work_in_slow : &pass_facts::work;
    for (const compared& row : out_.rows) {
      const side_figures before{base_, row};
      const side_figures after{next_, row};
      const std::optional<double> base = before.mean(which);
      const std::optional<double> next = after.mean(which);
      if (base && next && *next > *base * (1 + wanted_.threshold)) {
        out_.causes.push_back({row.what, *next - *base, row.finding == finding::only_new, row.pass,
                               work_behind({after.mean(work), before.mean(work)}, *next, *base)});
      }
    }
    drop_holders();
    std::ranges::sort(out_.causes, [](const contribution& a, const contribution& b) {
      return a.more_ns != b.more_ns ? a.more_ns > b.more_ns : a.what < b.what;
    });
    if (out_.causes.empty()) return;
    const double trifle_ns = out_.causes.front().more_ns / 20;
    std::erase_if(out_.causes, [&](const contribution& one) { return one.more_ns < trifle_ns; });
  }

  std::span<const run> base_;
  std::span<const run> next_;
  const settings& wanted_;
  std::vector<const run*> all_;
  comparison out_;
};

inline result<comparison> compare_runs(std::span<const run> base, std::span<const run> next,
                                       const settings& wanted) {
  return comparer{base, next, wanted}.compare();
}

}  // namespace gputap::inline v2::detail::compare
