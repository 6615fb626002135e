// `amdgpu_idle_flags` in the table of sources.
#pragma once

#include <gputap/sources/amdgpu_idle_flags.hpp>
#include <gputap/sources/table/description.hpp>

namespace gputap::inline v2::detail {

struct amdgpu_description {
  static constexpr source_traits traits{.name = "amdgpu_idle_flags"};

  template <kernel_policy Kernel>
  static std::optional<source_listing> list(const Kernel& kernel) {
    source_listing listing{.counters = counters(kernel)};
    return listing.counters.empty() ? no_device_for(traits.name, "amdgpu") : listing;
  }

  static void claim(auto& request) {
    request.enable(amdgpu_idle_flags{request.kernel},
                   request.names.claim(counters(request.kernel)));
  }

  template <kernel_policy Kernel>
  static void add_defaults(any_source& all, default_set set, const Kernel& kernel,
                           const task_options& /*task*/) {
    if (set != default_set::one_shot) return;
    amdgpu_idle_flags flags{kernel};
    if (!flags.counters().empty()) all.add(select(std::move(flags)));
  }

 private:
  template <kernel_policy Kernel>
  static std::vector<counter_info> counters(const Kernel& kernel) {
    const amdgpu_idle_flags flags{kernel};
    const std::vector<counter_info> events = flags.counters();
    if (events.empty()) return {};
    return reduced_counters(flags.detail_default_reducer({}), events, flags.event_types());
  }
};

}  // namespace gputap::inline v2::detail
