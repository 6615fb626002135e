// The sources that are safe to enable unasked: they write nothing, and take nothing from others.
#pragma once

#include <gputap/core/any_source.hpp>
#include <gputap/sources/broker/fallback.hpp>
#include <gputap/sources/drm_fdinfo.hpp>
#include <gputap/sources/nvml_device.hpp>
#include <gputap/sources/perf_pmu.hpp>
#include <gputap/sources/sysfs_sensors.hpp>

namespace gputap::inline v2 {
namespace detail {

// Neither a simulation nor a snapshot has this node, and `nvml_device` itself refuses both.
template <kernel_policy Kernel>
bool has_nvidia_driver(const Kernel& kernel) {
  file_status status;
  return kernel.stat("/dev/nvidiactl", status) >= 0;
}

}  // namespace detail

// Each GPU's passive, device-wide counters. A source with no device is left out, silently; one that
// is refused is among `problems()`, unless a broker provides it. It blocks while it finds and
// enables them. The result is for one thread at a time.
template <detail::kernel_policy Kernel = linux_kernel>
any_source device_sources(const Kernel& kernel = {}) {
  any_source all =
      detail::broker::instead_of(perf_pmu{kernel}, kernel, [] { return broker_source{}; });
  if (sysfs_sensors sensors{kernel}; !sensors.counters().empty()) all.add(std::move(sensors));
  if (detail::has_nvidia_driver(kernel)) all.add(nvml_device{kernel});
  return all;
}

// What a profiler samples unless it is told otherwise: those, and this process's own use of them.
template <detail::kernel_policy Kernel = linux_kernel>
any_source default_sources(const Kernel& kernel = {}) {
  any_source all = device_sources(kernel);
  all.add(drm_fdinfo{kernel});
  return all;
}

}  // namespace gputap::inline v2
