// `nvml_device` in the table of sources.
#pragma once

#include <gputap/sources/nvml_device.hpp>
#include <gputap/sources/table/description.hpp>

namespace gputap::inline v2::detail {

struct nvml_description {
  static constexpr source_traits traits{
      .name = "nvml_device", .cost = read_cost::high, .non_drm_driver = "nvidia"};

  static nvml_options options_for(const task_options& task) {
    return {.pid = task.fdinfo.pid,
            .with_descendants = task.fdinfo.scope == client_scope::process_tree};
  }

  // Neither a simulation nor a snapshot has this node, and `nvml_device` itself refuses both.
  template <kernel_policy Kernel>
  static bool has_driver(const Kernel& kernel) {
    file_status status;
    return kernel.stat("/dev/nvidiactl", status) >= 0;
  }

  template <kernel_policy Kernel>
  static std::optional<source_listing> list(const Kernel& kernel) {
    if (!has_driver(kernel)) return no_device_for(traits.name, traits.non_drm_driver);
    return source_listing{
        .counters = nvml_device{kernel}.counters(),
        .problems = select(nvml_device<Kernel>::detail_as_default(kernel)).problems()};
  }

  static void claim(auto& request) {
    if (!has_driver(request.kernel)) return;
    request.enable_listed(nvml_device{request.kernel, options_for(request.task)});
  }

  // The device's defaults already count this process, so only another task needs more.
  template <kernel_policy Kernel>
  static void add_defaults(any_source& all, default_set set, const Kernel& kernel,
                           const task_options& task) {
    const bool is_other_task = set == default_set::task && task.fdinfo.pid.has_value();
    if ((set != default_set::device && !is_other_task) || !has_driver(kernel)) return;
    // Where sysfs shows no GPU, as under WSL, nothing tells whether one sleeps.
    if (!is_other_task && nvml::bound_devices(kernel).empty()) return;
    const bool other_clients = task.fdinfo.scope == client_scope::everyone;
    all.add(select(nvml_device<Kernel>::detail_as_default(kernel, options_for(task), other_clients),
                   is_other_task ? selection{"gpu.*.self"} : selection{}));
  }
};

}  // namespace gputap::inline v2::detail
