// Percentiles of any number of durations, in bounded memory.
#pragma once

#include <gputap/version.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace gputap::inline v2 {

// Members are only ever appended.
struct duration_spread {
  double mean_ns = 0;
  std::uint64_t min_ns = 0;
  std::uint64_t p50_ns = 0;
  std::uint64_t p90_ns = 0;
  std::uint64_t p99_ns = 0;
  std::uint64_t max_ns = 0;
};

namespace detail {

// The position, from 1, of the smallest value that `percent` of `count` values do not exceed.
constexpr std::uint64_t nearest_rank(std::uint64_t percent, std::uint64_t count) {
  return (percent * count + 99) / 100;
}

// Each power of two has 64 buckets, and a bucket stands for its middle, so a percentile is within
// 1/128 of the true one. A capture may have very many names with few calls each, so the first
// values are only listed, in 2 bytes each; after that it takes 512 bytes per power of two in use.
class duration_histogram {
 public:
  void add(std::uint64_t ns) {
    ++count_;
    sum_ns_ += ns;
    min_ns_ = std::min(min_ns_, ns);
    max_ns_ = std::max(max_ns_, ns);
    const std::size_t bucket = bucket_of(ns);
    if (bucket - first_bucket_ < counts_.size()) [[likely]] {
      ++counts_[bucket - first_bucket_];
    } else if (count_ <= longest_list) {
      listed_.push_back(static_cast<std::uint16_t>(bucket));
    } else {
      widen_and_count(bucket);
    }
  }

  std::uint64_t count() const noexcept { return count_; }

  // The mean, the least and the greatest are exact.
  std::optional<duration_spread> spread() {
    if (count_ == 0) return std::nullopt;
    return duration_spread{static_cast<double>(sum_ns_) / static_cast<double>(count_),
                           min_ns_,
                           percentile(50),
                           percentile(90),
                           percentile(99),
                           max_ns_};
  }

  // There must be a value.
  std::uint64_t percentile(std::uint64_t percent) {
    const std::uint64_t rank = nearest_rank(percent, count_);
    if (rank == 1) return min_ns_;
    if (rank == count_) return max_ns_;
    return std::clamp(middle_of(bucket_at(rank)), min_ns_, max_ns_);
  }

 private:
  static constexpr std::size_t fine_bits = 6;
  static constexpr std::size_t per_octave = std::size_t{1} << fine_bits;
  static constexpr std::uint64_t longest_list = 1024;

  static constexpr std::size_t bucket_of(std::uint64_t ns) {
    const auto shift = static_cast<std::size_t>(63 - std::countl_zero(ns | per_octave)) - fine_bits;
    return shift * per_octave + (ns >> shift);
  }

  static constexpr std::uint64_t middle_of(std::size_t bucket) {
    if (bucket < 2 * per_octave) return bucket;
    const std::size_t shift = bucket / per_octave - 1;
    return (2 * std::uint64_t{bucket % per_octave + per_octave} + 1) << (shift - 1);
  }

  [[gnu::noinline]] void widen_and_count(std::size_t bucket) {
    const std::size_t first = bucket_of(min_ns_) / per_octave * per_octave;
    std::vector<std::uint64_t> wider((bucket_of(max_ns_) / per_octave + 1) * per_octave - first);
    for (std::size_t i = 0; i < counts_.size(); ++i) wider[first_bucket_ + i - first] = counts_[i];
    for (const std::uint16_t listed : listed_) ++wider[listed - first];
    ++wider[bucket - first];
    listed_ = std::vector<std::uint16_t>{};
    counts_ = std::move(wider);
    first_bucket_ = first;
  }

  std::size_t bucket_at(std::uint64_t rank) {
    if (!listed_.empty()) {
      const auto nth = listed_.begin() + static_cast<std::ptrdiff_t>(rank - 1);
      std::nth_element(listed_.begin(), nth, listed_.end());
      return *nth;
    }
    std::size_t at = 0;
    while (counts_[at] < rank) rank -= counts_[at++];
    return first_bucket_ + at;
  }

  std::uint64_t count_ = 0;
  std::uint64_t sum_ns_ = 0;
  std::uint64_t min_ns_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t max_ns_ = 0;
  std::size_t first_bucket_ = 0;
  std::vector<std::uint64_t> counts_;
  std::vector<std::uint16_t> listed_;
};

}  // namespace detail
}  // namespace gputap::inline v2
