// Puts the runs' working times at one CPU clock speed. Turbo, heat and a governor move the clock by
// as much as a small regression, and a governor even answers more work with a faster clock.
#pragma once

#include <analysis/compare/run.hpp>

namespace gputap::inline v2::detail::compare {

// Empty unless every run has it.
inline std::optional<double> mean_probe_ns(const side& runs) {
  double sum = 0;
  for (const run* one : runs) {
    if (!one->probe_ns) return std::nullopt;
    sum += *one->probe_ns;
  }
  return sum / static_cast<double>(runs.size());
}

class speed_scale {
 public:
  speed_scale() = default;

  // It changes nothing unless all the runs were probed, on one model of processor.
  speed_scale(const side& base, const side& next)
      : base_ns_{mean_probe_ns(base)}, next_ns_{mean_probe_ns(next)} {
    for (const side* runs : {&base, &next}) {
      for (const run* one : *runs) {
        if (!next_ns_ || one->processor != base.front()->processor) base_ns_.reset();
      }
    }
  }

  // As it would be at the mean speed of the base's runs.
  estimate operator()(const run& one, const metric& what, estimate amount) const {
    const bool is_on_cpu = what.kind == metric_kind::cpu || one.devices.in_software.value_or(false);
    if (!base_ns_ || !one.probe_ns || !is_working_time(what) || !is_on_cpu) return amount;
    const double factor = *base_ns_ / *one.probe_ns;
    // Time spent waiting for memory does not follow the clock, and its share is unknown.
    constexpr double doubtful_share = 0.3;
    amount.disturbance =
        std::hypot(amount.disturbance, doubtful_share * (factor - 1) * amount.value);
    amount.value *= factor;
    return amount;
  }

  void note(std::vector<std::string>& notes) const {
    if (!base_ns_ || !next_ns_) return;
    const long percent = std::lround(100 * (*base_ns_ / *next_ns_ - 1));
    if (percent == 0) return;
    notes.push_back(concat("The CPU's clock was ", std::to_string(std::abs(percent)),
                           percent > 0 ? "% faster" : "% slower",
                           " in the new runs. Working times are scaled to the base's speed."));
  }

 private:
  std::optional<double> base_ns_;
  std::optional<double> next_ns_;
};

}  // namespace gputap::inline v2::detail::compare
