// What sources of several devices share: choosing counters, and reporting failed reads.
#pragma once

#include <gputap/core/selection.hpp>
#include <gputap/core/tally.hpp>

namespace gputap::inline v1::detail {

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
    const result<> outcome = std::move(*chosen_);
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

inline error lease_is_held(std::string operation) {
  return make_error(std::errc::device_or_resource_busy, std::move(operation),
                    "this source already has a lease", "Release it first, or use another source");
}

inline error span_is_short(std::string operation) {
  return make_error(std::errc::invalid_argument, std::move(operation),
                    "the span is shorter than the lease's list of counters",
                    "Pass one reading for each of lease.counters()");
}

// For a selection of which nothing could be had: one error, or a lease that holds them all.
inline result<lease> nothing_enabled(std::vector<error> skipped) {
  if (skipped.size() == 1) return skipped.front();
  return lease{{}, {}, std::move(skipped)};
}

}  // namespace gputap::inline v1::detail
