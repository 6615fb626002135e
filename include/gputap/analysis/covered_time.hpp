// How much time some spans cover, counting overlaps once, in bounded memory.
#pragma once

#include <gputap/version.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gputap::inline v2::detail {

// Spans come roughly in order, so only the latest stretches are remembered: at least `Most`, and at
// most twice as many.
template <std::size_t Most>
class covered_time {
 public:
  // Starts again from a total whose stretches, which reached until then, have been forgotten.
  void restart(std::uint64_t total_ns, std::uint64_t forgotten_until_ns) {
    constexpr std::size_t worth_reusing = 16;
    if (stretches_.capacity() > worth_reusing) stretches_ = std::vector<stretch>{};
    stretches_.clear();
    total_ns_ = total_ns;
    forgotten_until_ns_ = forgotten_until_ns;
  }

  // False if the span reaches back among forgotten stretches, where it is cut off.
  bool add(std::uint64_t begin_ns, std::uint64_t end_ns) {
    const bool is_whole = begin_ns >= forgotten_until_ns_;
    stretch joined{std::max(begin_ns, forgotten_until_ns_), end_ns};
    if (joined.end_ns <= joined.begin_ns) return is_whole;
    const auto first =
        std::partition_point(stretches_.begin(), stretches_.end(),
                             [&](const stretch& one) { return one.end_ns < joined.begin_ns; });
    auto last = first;
    for (; last != stretches_.end() && last->begin_ns <= joined.end_ns; ++last) {
      total_ns_ -= last->end_ns - last->begin_ns;
      joined = {std::min(joined.begin_ns, last->begin_ns), std::max(joined.end_ns, last->end_ns)};
    }
    stretches_.insert(stretches_.erase(first, last), joined);
    total_ns_ += joined.end_ns - joined.begin_ns;
    if (stretches_.size() == 2 * Most) {
      forgotten_until_ns_ = stretches_[Most - 1].end_ns;
      stretches_.erase(stretches_.begin(), stretches_.begin() + static_cast<std::ptrdiff_t>(Most));
    }
    return is_whole;
  }

  std::uint64_t total_ns() const noexcept { return total_ns_; }
  std::size_t stretches() const noexcept { return stretches_.size(); }

 private:
  struct stretch {
    std::uint64_t begin_ns;
    std::uint64_t end_ns;
  };

  std::vector<stretch> stretches_;  // In order, and apart.
  std::uint64_t forgotten_until_ns_ = 0;
  std::uint64_t total_ns_ = 0;
};

}  // namespace gputap::inline v2::detail
