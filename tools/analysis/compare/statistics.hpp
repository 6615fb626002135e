// A figure of one run with its error, and the change between two sides' runs. Nothing is random,
// so results repeat. docs/reference/command.md gives the method.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>
#include <vector>

namespace gputap::inline v2::detail::compare {

// Neighbouring frames are alike, so errors come from how far long blocks of frames differ.
inline constexpr std::size_t block_count = 20;
inline constexpr std::size_t fewest_blocks = 5;

// The share of Student's t distribution between -t and t.
inline double student_share(double t, std::size_t freedom) {
  const double angle = std::atan(t / std::sqrt(static_cast<double>(freedom)));
  const double cosine = std::cos(angle);
  const bool odd = freedom % 2 == 1;
  double sum = 0;
  double term = odd ? cosine : 1;
  for (std::size_t power = odd ? 1 : 0; power + 2 <= freedom; power += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  return odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
}

// How many standard errors an interval reaches to either side.
inline double student_reach(double confidence, std::size_t freedom) {
  double low = 0;
  double high = 1;
  while (high < 1e9 && student_share(high, freedom) < confidence) high *= 2;
  for (int step = 0; step < 24; ++step) {
    const double middle = (low + high) / 2;
    (student_share(middle, freedom) < confidence ? low : high) = middle;
  }
  return high;
}

// Standard errors. A percentile's are uneven: the tail thins out above it.
struct error_bars {
  double below = 0;
  double above = 0;
};

struct estimate {
  double value = 0;
  std::optional<error_bars> error{};  // Empty if the run is too short to tell.
  std::size_t blocks = block_count;   // How many `error` rests on.
  error_bars least_error{};           // If frames were independent.
  double disturbance = 0;  // The standard deviation that other work on the machine may have added.
};

struct block {
  double sum = 0;
  double weight = 0;
};
using blocks = std::array<block, block_count>;

// The weighted mean. Empty if no block has weight.
inline std::optional<estimate> mean_of(const blocks& parts) {
  block all;
  std::size_t used = 0;
  for (const block& part : parts) {
    if (part.weight == 0) continue;
    all.sum += part.sum;
    all.weight += part.weight;
    ++used;
  }
  if (used == 0) return std::nullopt;
  estimate out{.value = all.sum / all.weight, .blocks = used};
  if (used < fewest_blocks) return out;
  double squares = 0;
  double products = 0;
  double previous = 0;
  for (const block& part : parts) {
    if (part.weight == 0) continue;
    const double residual = (part.sum - out.value * part.weight) / all.weight;
    squares += residual * residual;
    products += residual * previous;
    previous = residual;
  }
  // A slow drift makes even neighbouring blocks alike, and then they count as fewer.
  const auto count = static_cast<double>(used);
  const double alike = squares == 0 ? 0 : std::clamp(products / squares + 1 / count, 0.0, 0.8);
  const double error = std::sqrt(squares * count / (count - 1) * (1 + alike) / (1 - alike));
  out.error = {error, error};
  return out;
}

// One value for each frame, in time order. There is at least one.
class series {
 public:
  explicit series(std::vector<double> values) : values_{std::move(values)}, sorted_{values_} {
    std::sort(sorted_.begin(), sorted_.end());
  }

  estimate mean() const {
    return mean_by([](double value) { return value; });
  }

  // By nearest rank.
  double at(double share) const {
    const double rank = std::clamp(std::ceil(share * size() - 1e-9), 1.0, size());
    return sorted_[static_cast<std::size_t>(rank) - 1];
  }

  // The share of frames above a percentile is a mean, and so has an error. The percentiles at the
  // two ends of that share's interval bound the one that is wanted (Woodruff's method).
  estimate percentile(double share) const {
    constexpr double fewest_above = 5;
    constexpr double reach = 2.43;  // That of the default gates' intervals.
    estimate out{.value = at(share)};
    const estimate above = mean_by([&](double value) { return value > out.value ? 1.0 : 0.0; });
    if (!above.error || size() * (1 - share) < fewest_above - 1e-9) return out;
    // Changes are ratios, so half the value is as far off as twice the value.
    const auto error_to = [&](double end) {
      const bool as_ratio = end > 0 && out.value > 0;
      return std::abs(as_ratio ? out.value * std::log(end / out.value) : end - out.value) / reach;
    };
    const auto bars = [&](double error) {
      return error_bars{error_to(at(share - reach * error)), error_to(at(share + reach * error))};
    };
    const double independent = std::sqrt(share * (1 - share) / size());
    // Where many frames tie, none may be above.
    const estimate below = mean_by([&](double value) { return value < out.value ? 1.0 : 0.0; });
    out.error =
        bars(std::max({above.error->above, below.error.value_or(error_bars{}).below, independent}));
    out.least_error = bars(independent);
    return out;
  }

 private:
  double size() const { return static_cast<double>(values_.size()); }

  estimate mean_by(const auto& transform) const {
    blocks parts{};
    for (std::size_t i = 0; i < values_.size(); ++i) {
      block& part = parts[i * block_count / values_.size()];
      part.sum += transform(values_[i]);
      ++part.weight;
    }
    return mean_of(parts).value_or(estimate{});
  }

  std::vector<double> values_;
  std::vector<double> sorted_;
};

// Other work on a machine only ever adds time, and to most frames. So the least of a few
// neighbouring values is steadier than their median, and the median of those still follows every
// part of the run. There is at least one value.
inline estimate typical_least(std::span<const double> values) {
  const std::size_t neighbours = std::clamp<std::size_t>(values.size() / block_count, 1, 16);
  std::vector<double> least;
  for (; values.size() >= neighbours; values = values.subspan(neighbours))
    least.push_back(std::ranges::min(values.first(neighbours)));
  return series{std::move(least)}.percentile(0.5);
}

// With fewer, the spread between runs rests on one difference at most, and says nearly nothing.
constexpr bool runs_show_spread(std::size_t base_runs, std::size_t new_runs) {
  return base_runs + new_runs >= 4;
}

struct interval {
  double low = 0;
  double high = 0;
};

struct change {
  double base = 0;  // The mean of the side's runs.
  double next = 0;
  std::optional<double> relative{};  // 0.1 is 10% more. Empty for a rise from 0.
  std::optional<interval> bounds{};  // Of `relative`. Empty too if the new value is 0.
  double most_rise = 0;              // The interval's upper end, in the figure's own unit.
  bool has_test = false;             // Or else there was too little to tell it from chance.
  bool significant = false;
};

inline double mean_of_runs(std::span<const estimate> runs) {
  double sum = 0;
  for (const estimate& run : runs) sum += run.value;
  return sum / static_cast<double>(runs.size());
}

// The median, since one run's percentile may lie at the foot of a few hitches.
inline error_bars usual_least_error(std::span<const estimate> runs) {
  const auto median = [&](double error_bars::* which) {
    std::vector<double> errors;
    errors.reserve(runs.size());
    for (const estimate& run : runs) errors.push_back(run.least_error.*which);
    return series{std::move(errors)}.at(0.5);
  };
  return {median(&error_bars::below), median(&error_bars::above)};
}

// The standard error of the change, from how the change differs between pairs of runs.
inline double paired_error(std::span<const estimate> base, std::span<const estimate> next,
                           double base_unit, double next_unit) {
  const double mean = mean_of_runs(next) / next_unit - mean_of_runs(base) / base_unit;
  double squares = 0;
  for (std::size_t i = 0; i < base.size(); ++i)
    squares += std::pow(next[i].value / next_unit - base[i].value / base_unit - mean, 2);
  const auto count = static_cast<double>(base.size());
  return std::sqrt(squares / (count - 1) / count);
}

struct method {
  bool is_paired = false;      // The sides have as many runs, and those at one position took turns.
  bool by_difference = false;  // For a figure that is often 0 or near it, where ratios mean little.
};

// Each side has a run or more, and no value is negative. `run_noise` is the relative deviation
// between runs that is assumed where they are too few to show it.
inline change change_between(std::span<const estimate> base, std::span<const estimate> next,
                             double confidence, double run_noise, method how = {}) {
  change out{mean_of_runs(base), mean_of_runs(next)};
  if (out.base > 0) out.relative = out.next / out.base - 1;
  if (out.base == out.next) out.relative = 0;
  const bool as_ratio = out.base > 0 && out.next > 0 && !how.by_difference;
  const bool by_runs = runs_show_spread(base.size(), next.size());
  const std::size_t freedom = base.size() + next.size() - 2;
  // A few runs can agree by chance, so the assumed noise stays as a floor that more runs lower.
  const double share_assumed = by_runs ? 1 / std::sqrt(static_cast<double>(freedom)) : 1;

  double squares = 0;  // Of the runs about their side's mean.
  double shares = 0;   // What turns one run's variance into the change's.
  error_bars variance;
  std::size_t fewest = block_count;
  for (const bool is_new : {false, true}) {
    const std::span<const estimate> runs = is_new ? next : base;
    const double mean = is_new ? out.next : out.base;
    const double unit = as_ratio ? mean : 1;
    const auto count = static_cast<double>(runs.size());
    const error_bars least = usual_least_error(runs);
    shares += 1 / count;
    for (const estimate& run : runs) {
      if (!by_runs && !run.error) return out;
      squares += std::pow((run.value - mean) / unit, 2);
      fewest = std::min(fewest, run.blocks);
      // Where runs are the units, a scene that varies alike in each must not count as noise.
      const error_bars own = by_runs ? least : run.error.value_or(error_bars{});
      const double assumed = share_assumed * std::hypot(run_noise * mean, run.disturbance);
      const auto part = [&](double error) {
        return std::pow(std::hypot(error, assumed) / unit / count, 2);
      };
      variance.below += part(is_new ? own.below : own.above);
      variance.above += part(is_new ? own.above : own.below);
    }
  }

  const double within = student_reach(confidence, (by_runs ? block_count : fewest) - 1);
  double between = freedom == 0 ? 0
                                : (by_runs ? student_reach(confidence, freedom) : within) *
                                      std::sqrt(squares / static_cast<double>(freedom) * shares);
  // Pairing takes out a drift of the machine, but halves what is known of the spread.
  if (how.is_paired && by_runs) {
    between = std::min(
        between, student_reach(confidence, base.size() - 1) *
                     paired_error(base, next, as_ratio ? out.base : 1, as_ratio ? out.next : 1));
  }
  const double centre = as_ratio ? std::log(out.next / out.base) : out.next - out.base;
  const double low = centre - std::max(between, within * std::sqrt(variance.below));
  const double high = centre + std::max(between, within * std::sqrt(variance.above));
  if (as_ratio) out.bounds = {std::expm1(low), std::expm1(high)};
  if (!as_ratio && out.base > 0 && out.next > 0)
    out.bounds = {std::max(low / out.base, -1.0), high / out.base};
  out.most_rise = as_ratio ? out.base * std::expm1(high) : high;
  out.has_test = true;
  out.significant = low > 0 || high < 0;
  return out;
}

}  // namespace gputap::inline v2::detail::compare
