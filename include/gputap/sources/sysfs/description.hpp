// `sysfs_sensors` in the table of sources.
#pragma once

#include <gputap/sources/sysfs_sensors.hpp>
#include <gputap/sources/table/description.hpp>

namespace gputap::inline v2::detail {

struct sysfs_description {
  static constexpr source_traits traits{
      .name = "sysfs_sensors", .cost = read_cost::medium, .is_in_snapshots = true};

  template <kernel_policy Kernel>
  static std::optional<source_listing> list(const Kernel& kernel) {
    return list_and_try(sysfs_sensors{kernel});
  }

  static void claim(auto& request) { request.enable_listed(sysfs_sensors{request.kernel}); }

  template <kernel_policy Kernel>
  static void add_defaults(any_source& all, default_set set, const Kernel& kernel,
                           const task_options& /*task*/) {
    if (set != default_set::device) return;
    sysfs_sensors sensors{kernel};
    if (!sensors.counters().empty()) all.add(select(std::move(sensors)));
  }
};

}  // namespace gputap::inline v2::detail
