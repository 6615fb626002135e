// The sources that are safe to enable unasked: they write nothing, and take nothing from others.
#pragma once

#include <gputap/sources/fdinfo/description.hpp>
#include <gputap/sources/nvml/description.hpp>
#include <gputap/sources/perf/description.hpp>
#include <gputap/sources/sysfs/description.hpp>

namespace gputap::inline v2 {
namespace detail {

// The first part of the table of sources: those that a profiler may sample by default. The rest is
// in discovery.hpp, so that a file that only starts a profiler does not compile it.
using default_table =
    source_table<fdinfo_description, sysfs_description, perf_description, nvml_description>;

}  // namespace detail

// Each GPU's passive, device-wide counters. A source with no device is left out, silently; one that
// is refused is among `problems()`, unless a broker provides it. It blocks while it finds and
// enables them. The result is for one thread at a time.
template <detail::kernel_policy Kernel = linux_kernel>
any_source device_sources(const Kernel& kernel = {}) {
  any_source all;
  detail::default_table::add_defaults(all, detail::default_set::device, kernel);
  return all;
}

// What a profiler samples unless it is told otherwise: those, and this process's own use of them.
template <detail::kernel_policy Kernel = linux_kernel>
any_source default_sources(const Kernel& kernel = {}) {
  any_source all = device_sources(kernel);
  detail::default_table::add_defaults(all, detail::default_set::task, kernel);
  return all;
}

}  // namespace gputap::inline v2
