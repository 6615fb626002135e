// What a session samples when it is given no sources, and within what budget.
#pragma once

#include <gputap/record/options.hpp>
#include <gputap/sources/budget/sampled_sources.hpp>

namespace gputap::inline v2::detail {

// A period that the user chose, and a counter that has a threshold, keep their rate.
template <kernel_policy Kernel>
any_source sources_for(const profiler_options& options, const Kernel& kernel) {
  budget_options budget;
  if (options.sample_period == profiler_options{}.sample_period) {
    budget.share_of_core = sampling_share_of_core;
  }
  if (options.flight) {
    for (const counter_threshold& threshold : options.flight->thresholds) {
      budget.watched.push_back(threshold.counter);
    }
  }
  return sampled_sources(kernel, std::move(budget), options.other_clients);
}

}  // namespace gputap::inline v2::detail
