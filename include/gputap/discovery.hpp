// The counters that this machine has, and enabling them by name.
#pragma once

#include <gputap/sources/amdgpu/description.hpp>
#include <gputap/sources/broker/description.hpp>
#include <gputap/sources/defaults.hpp>
#include <gputap/sources/mali/description.hpp>
#include <gputap/sources/table/request.hpp>
#include <gputap/sources/tracefs/description.hpp>

namespace gputap::inline v2 {
namespace detail {

// Every source, in the order in which they are listed.
using full_table = default_table::with<amdgpu_description, mali_description, tracefs_description,
                                       broker_description>;

}  // namespace detail

// Every source, with its counters or the reason that it has none. To learn whether they are allowed
// it enables passive counters for a moment, and opens a Mali's node. It changes nothing. It
// blocks for some milliseconds, and longer where it starts NVML.
template <detail::kernel_policy Kernel = linux_kernel>
std::vector<source_listing> discover(const Kernel& kernel = {}) {
  std::vector<source_listing> all;
  detail::list_from<detail::full_table>(
      kernel, [&](const detail::source_traits& /*traits*/, source_listing listing) {
        all.push_back(std::move(listing));
      });
  return all;
}

// Enables each name in every source that has it, whatever that disturbs. Names may also be perf's
// raw events and "system/event" tracepoints. What is refused comes from the broker, if there is
// one. What cannot be had is among `problems()`. It blocks as `discover` does.
template <detail::kernel_policy Kernel = linux_kernel>
any_source select_anywhere(const selection& wanted, const Kernel& kernel = {},
                           const task_options& task = {}) {
  return detail::select_from<detail::full_table>(
      detail::counter_request<Kernel>{wanted, kernel, task, detail::broker::may_ask(kernel)});
}

#ifdef GPUTAP_SEPARATE_COMPILATION  // Link gputap::compiled, or see <gputap/implementation.hpp>.
extern template any_source device_sources(const linux_kernel&);
extern template any_source default_sources(const linux_kernel&);
extern template any_source select_anywhere(const selection&, const linux_kernel&,
                                           const task_options&);
extern template std::vector<source_listing> discover(const linux_kernel&);
#endif

}  // namespace gputap::inline v2
