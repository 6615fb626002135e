// Puts the runs' working times at one CPU clock speed. Turbo, heat and a governor move the clock by
// as much as a small regression, and a governor even answers more work with a faster clock.
#pragma once

#include <analysis/compare/run.hpp>

namespace gputap::inline v2::detail::compare {

class speed_scale {
 public:
  speed_scale() = default;

  // It changes nothing unless all the runs were probed, on one model of processor.
  speed_scale(const side& base, const side& next) {
    const auto is_comparable = [&](const run* one) {
      return one->probe_ns && one->processor == base.front()->processor;
    };
    if (!std::ranges::all_of(base, is_comparable) || !std::ranges::all_of(next, is_comparable))
      return;
    base_ns_ = mean_probe_ns(base);
    next_ns_ = mean_probe_ns(next);
    for (const auto& [what, its] : base.front()->figures) {
      const bool is_on_cpu =
          what.kind == metric_kind::cpu || base.front()->devices.in_software.value_or(false);
      if (is_working_time(what) && is_on_cpu && follows_clock(what, base, next))
        scaled_.insert(what);
    }
  }

  // As it would be at the mean speed of the base's runs.
  estimate operator()(const run& one, const metric& what, estimate amount) const {
    if (applies_to(what)) amount.value *= factor_of(one);
    return amount;
  }

  bool applies_to(const metric& what) const { return scaled_.contains(what); }

  void note(std::vector<std::string>& notes) const {
    if (scaled_.empty()) return;
    const long percent = std::lround(100 * (base_ns_ / next_ns_ - 1));
    if (percent == 0) return;
    std::vector<std::string> ids;
    ids.reserve(scaled_.size());
    for (const metric& what : scaled_) ids.push_back(id_of(what));
    notes.push_back(concat("The CPU's clock was ", std::to_string(std::abs(percent)),
                           percent > 0 ? "% faster" : "% slower",
                           " in the new runs, so these are scaled to its speed in the base's: ",
                           join(ids, ", "), "."));
  }

 private:
  static double mean_probe_ns(const side& runs) {
    double sum = 0;
    for (const run* one : runs) sum += one->probe_ns.value_or(0);
    return sum / static_cast<double>(runs.size());
  }

  double factor_of(const run& one) const { return base_ns_ / one.probe_ns.value_or(base_ns_); }

  // A thread that spins until a deadline takes as long at any speed. The runs of one build show
  // that, by agreeing at least twice as well without the scaling.
  bool follows_clock(const metric& what, const side& base, const side& next) const {
    const auto variation = [&](bool is_scaled) {
      double squares = 0;
      for (const side* runs : {&base, &next}) {
        std::vector<estimate> amounts;
        for (const run* one : *runs) {
          const auto found = one->figures.find(what);
          if (const auto amount = found == one->figures.end() ? std::nullopt : found->second.amount)
            amounts.push_back({amount->value * (is_scaled ? factor_of(*one) : 1)});
        }
        for (const estimate& one : amounts)
          squares += std::pow(one.value - mean_of_runs(amounts), 2);
      }
      return std::sqrt(squares);
    };
    return !runs_show_spread(base.size(), next.size()) ||
           variation(/*is_scaled=*/true) <= 2 * variation(/*is_scaled=*/false);
  }

  double base_ns_ = 0;  // The mean length of a probe on each side.
  double next_ns_ = 0;
  std::set<metric> scaled_;
};

}  // namespace gputap::inline v2::detail::compare
