// The least, the mean and the greatest of some numbers.
#pragma once

#include <algorithm>
#include <optional>

namespace gputap::inline v2::detail {

// Each is empty until there is a number.
class value_range {
 public:
  void add(double value) {
    stretch_to(value);
    weigh(value, 1);
  }

  void stretch_to(double value) {
    min_ = std::min(min_.value_or(value), value);
    max_ = std::max(max_.value_or(value), value);
  }

  // Counts towards the mean alone.
  void weigh(double value, double weight) {
    sum_ += static_cast<long double>(value) * weight;
    weight_ += weight;
  }

  std::optional<double> min() const { return min_; }
  std::optional<double> max() const { return max_; }
  std::optional<double> sum() const { return sum_over(1); }
  std::optional<double> mean() const { return sum_over(weight_); }

 private:
  std::optional<double> sum_over(double divisor) const {
    if (weight_ == 0) return std::nullopt;
    return static_cast<double>(sum_ / divisor);
  }

  long double sum_ = 0;  // Finite doubles can add up to more than a double holds.
  double weight_ = 0;
  std::optional<double> min_;
  std::optional<double> max_;
};

}  // namespace gputap::inline v2::detail
