// What a comparison is asked for, and what it finds.
#pragma once

#include <analysis/compare/cpu_speed.hpp>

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
  bool is_surely_below = false;  // Its whole interval is below the threshold.
  bool is_wait = false;
  bool is_base_upper_bound = false;
  bool is_next_upper_bound = false;
  pass_facts pass{};  // As the last run that has it tells, but for the work.
  work_change work{};

  // Then nothing is known of its change.
  bool has_upper_bound() const noexcept { return is_base_upper_bound || is_next_upper_bound; }
};

// A scope's self time, or the time of a driver call, a function or a pass, that grew.
struct contribution {
  metric what{};
  double more_ns = 0;  // For each frame.
  bool is_new = false;
  pass_facts pass{};
  work_change work{};
};

// Slow frames that have one culprit, and are not the machine's fault.
struct hitch_change {
  hitch_kind base{};  // The frames and the time are the mean of the side's runs.
  hitch_kind next{};
  bool is_new = false;  // Most of the new runs have it, and no run of the base does.
};

struct failed_capture {
  std::string path{};
  std::string reason{};  // As `run::failure`.
};

struct comparison {
  finding outcome = finding::same;  // The worst of the gates', but `lower` rather than `same`.
  bool by_runs = false;             // The intervals come from the spread between runs.
  bool is_paired = false;           // The sides took turns.
  // The first new run that crashed or drew nothing. The outcome is then `higher`, with no rows.
  std::optional<failed_capture> failure{};
  std::vector<compared> rows{};         // By kind; scopes and passes by how much they grew.
  std::vector<contribution> causes{};   // Of a regression, the largest first.
  bool causes_in_slow_frames = false;   // Only the tail regressed, so they are of the slowest 5%.
  std::vector<hitch_change> hitches{};  // Those that are new, or explain a regression. Worst first.
  std::vector<std::string> notes{};
  // More runs are not needed: a regression stands although `settings::looks` were taken, or every
  // gate's interval lies below the threshold. `outcome` is the same whether or not it is decided.
  bool is_decided = false;
};

// One metric over one side's runs.
class side_figures {
 public:
  side_figures(const side& runs, const compared& row, const speed_scale& scale = {}) {
    static const figure nothing{estimate{0, error_bars{}}, 0, 0};
    const metric& what = row.what;
    const auto saw_all = what.kind == metric_kind::scope  ? &run::saw_all_scopes
                         : what.kind == metric_kind::call ? &run::saw_calls
                         : row.pass.is_found              ? &run::saw_all_found_passes
                                                          : &run::saw_all_passes;
    for (const run* one : runs) {
      const auto found = one->figures.find(what);
      const bool has_it = found != one->figures.end();
      if (!has_it && !(is_cost(what.kind) && one->*saw_all)) continue;
      const figure& its = *figures_.emplace_back(has_it ? &found->second : &nothing);
      is_present |= has_it;
      is_upper_bound |= its.is_upper_bound;
      if (its.amount) amounts.push_back(scale(*one, what, *its.amount));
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

inline work_change work_behind(const work_change& counts, double next_ns, double base_ns) {
  return base_ns > 0 ? compare_work(counts.now, counts.usual, next_ns / base_ns) : counts;
}

}  // namespace gputap::inline v2::detail::compare
