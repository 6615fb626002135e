// The default sources, as a profiler samples them.
#pragma once

#include <gputap/sources/budget/paced_source.hpp>
#include <gputap/sources/defaults.hpp>

namespace gputap::inline v2::detail {

// What all of a profiler's reads may take, unless the user chooses the sources or the period.
inline constexpr double sampling_share_of_core = 0.0015;

// The counters of `default_sources`, under one budget. With `other_clients`, the fdinfo of everyone
// else is read in the same pass as this process's, and NVML tells who shares its GPU.
template <kernel_policy Kernel>
any_source sampled_sources(const Kernel& kernel, budget_options options, bool other_clients) {
  if (!kernel.simulated()) options.cpu_ns = [] { return clock_ns(CLOCK_THREAD_CPUTIME_ID); };
  const auto budget = std::make_shared<read_budget>(std::move(options));
  any_source all;
  for (const default_set set : {default_set::device, default_set::task}) {
    // With no DRM device, a search of every process's descriptors would find nothing.
    task_options task;
    if (other_clients && (set == default_set::device || !list_drm_devices(kernel).empty())) {
      task.fdinfo.scope = client_scope::everyone;
    }
    default_table::for_each_by_cost([&]<class Description>(Description /*tag*/) {
      any_source one;
      Description::add_defaults(one, set, kernel, task);
      // One with no members has no clock either.
      if (one.layout()->counters.empty() && one.layout()->skipped.empty()) return;
      all.add(paced_source{std::move(one), budget, Description::traits.name});
    });
  }
  return all;
}

}  // namespace gputap::inline v2::detail
