#include "counter_sources.hpp"

#include <gputap/discovery.hpp>

namespace gputap::command {
namespace {

// What a source says of opening a device or an event is no news about the snapshot's machine.
void explain_replay(listed_source& source) {
  if (source.name == "drm_fdinfo" || source.name == "sysfs_sensors") return;
  if (!source.counters.empty()) {
    std::erase_if(source.problems, [](const error& problem) {
      return problem.code == std::errc::function_not_supported;
    });
    return;
  }
  source.problems = {detail::make_error(std::errc::not_supported, "replay " + source.name,
                                        "the snapshot has nothing of it",
                                        "Run `gputap list` on the machine itself")};
}

// NVIDIA's driver may have no DRM device.
void add_nvidia_devices(const listed_source& source, std::vector<detail::drm_device>& devices) {
  for (const counter_info& counter : source.counters) {
    if (std::ranges::count(devices, counter.device, &detail::drm_device::name) == 0) {
      devices.push_back({counter.device, "nvidia"});
    }
  }
}

bool is_cpu_event(const std::string& name) {
  const detail::event_name parts = detail::split_event_name(name);
  return parts.pmu.empty() && detail::find_builtin_event(parts.terms) != nullptr;
}

any_source default_gpu_counters(const any_kernel& kernel, const fdinfo_options& clients) {
  any_source all;
  if (clients.pid) {
    all.add(drm_fdinfo{kernel, clients});
    if (detail::has_nvidia_driver(kernel)) {
      all.add(select(nvml_device{kernel, {.pid = clients.pid}}, {"gpu.*.self"}));
    }
  }
  all.add(device_sources(kernel));
  return all;
}

}  // namespace

machine_listing list_machine(const any_kernel& kernel) {
  machine_listing listing{kernel.simulated(), detail::list_drm_devices(kernel)};
  for (source_listing& found : discover(kernel)) {
    std::erase_if(found.counters, [](const counter_info& counter) { return counter.internal; });
    listed_source source{found.name, std::move(found.counters), std::move(found.problems)};
    if (kernel.replays()) explain_replay(source);
    if (source.name == "nvml_device") add_nvidia_devices(source, listing.devices);
    listing.sources.push_back(std::move(source));
  }
  return listing;
}

any_source open_counters(const std::vector<std::string>& names, const any_kernel& kernel,
                         const counted_task& task) {
  const bool task_is_real = task.is_command || !kernel.simulated();
  const perf_options on_cpu{task.pid, true, task.is_command};
  task_options on_gpu;
  if (task.pid && !(task.is_command && kernel.simulated())) {
    on_gpu = {{.scope = client_scope::process_tree, .pid = task.pid}, on_cpu};
  }

  std::vector<std::string> cpu_events;
  std::vector<std::string> others;
  for (const std::string& name : names) (is_cpu_event(name) ? cpu_events : others).push_back(name);
  if (names.empty() && task.pid && task_is_real) cpu_events = {"task-clock"};

  any_source all;
  if (names.empty()) all = default_gpu_counters(kernel, on_gpu.fdinfo);
  if (!others.empty()) all = select_anywhere(others, kernel, on_gpu);
  if (!cpu_events.empty()) {
    const any_kernel host = task_is_real ? any_kernel{linux_kernel{}} : kernel;
    all.add(select(perf_pmu{host, on_cpu}, cpu_events));
  }
  return all;
}

}  // namespace gputap::command
