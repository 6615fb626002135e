// `drm_fdinfo` in the table of sources.
#pragma once

#include <gputap/sources/drm_fdinfo.hpp>
#include <gputap/sources/table/description.hpp>

namespace gputap::inline v2::detail {

struct fdinfo_description {
  static constexpr source_traits traits{
      .name = "drm_fdinfo", .cost = read_cost::medium, .is_in_snapshots = true};

  template <kernel_policy Kernel>
  static std::optional<source_listing> list(const Kernel& kernel) {
    return source_listing{
        .counters = drm_fdinfo{kernel}.counters(),
        .problems = select(drm_fdinfo<Kernel>::detail_as_default(kernel)).problems()};
  }

  static void claim(auto& request) {
    request.enable_listed(drm_fdinfo{request.kernel, request.task.fdinfo});
  }

  template <kernel_policy Kernel>
  static void add_defaults(any_source& all, default_set set, const Kernel& kernel,
                           const task_options& task) {
    if (set != default_set::task) return;
    // Only enabling tells, since a container may have clients and no /sys.
    auto source = select(drm_fdinfo<Kernel>::detail_as_default(kernel, task.fdinfo));
    const std::vector<error>& skipped = source.layout()->skipped;
    if (skipped.empty() || skipped[0].code != std::errc::no_such_device) all.add(std::move(source));
  }
};

}  // namespace gputap::inline v2::detail
