// What sources of several devices share: choosing counters, and reporting failed reads.
#pragma once

#include <gputap/core/selection.hpp>
#include <gputap/core/tally.hpp>

namespace gputap::inline v2::detail {

// A read returns one error. This picks one not returned before, so that a lasting failure does not
// hide the others.
class read_failures {
 public:
  void add(error failure) {
    if (!chosen_ || is_old(*chosen_)) chosen_ = std::move(failure);
  }

  // Ends a read.
  result<> take() {
    if (!chosen_) return {};
    note_problem(returned_, *chosen_);
    const result<> outcome = *chosen_;
    chosen_.reset();
    return outcome;
  }

 private:
  bool is_old(const error& failure) const {
    return std::ranges::find(returned_, failure) != returned_.end();
  }

  std::optional<error> chosen_;
  std::vector<error> returned_;
};

// As match_selection, where an empty selection means the passive counters.
inline std::vector<bool> match_or_passive(std::span<const counter_info> all,
                                          const selection& wanted, std::vector<error>& skipped) {
  std::vector<bool> asked = match_selection(all, wanted, skipped);
  for (std::size_t i = 0; wanted.empty() && i < all.size(); ++i) {
    asked[i] = all[i].disturbs == disturbance::passive;
  }
  return asked;
}

}  // namespace gputap::inline v2::detail
