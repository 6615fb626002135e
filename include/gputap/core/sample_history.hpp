// Pairs each sample with its counter's previous one, which may be several snapshots back.
#pragma once

#include <gputap/core/counter.hpp>

#include <span>

namespace gputap::inline v2::detail {

class sample_history {
 public:
  bool empty() const noexcept { return latest_.empty(); }

  // Each snapshot must be of the same counters.
  void add(std::span<const sample> snapshot) {
    before_.resize(snapshot.size());
    latest_.resize(snapshot.size());
    for (std::size_t i = 0; i < snapshot.size(); ++i) {
      before_[i] = latest_[i];
      if (!was_read(snapshot[i])) continue;
      if (!was_read(before_[i])) {  // Its first interval is empty.
        before_[i] = snapshot[i];
        before_[i].known = false;
      }
      latest_[i] = snapshot[i];
    }
  }

  // Where each counter's interval begins, if it ends in the last snapshot.
  std::span<const sample> before() const noexcept { return before_; }
  // Each counter's last sample that was read.
  std::span<const sample> latest() const noexcept { return latest_; }

 private:
  std::vector<sample> before_;
  std::vector<sample> latest_;
};

}  // namespace gputap::inline v2::detail
