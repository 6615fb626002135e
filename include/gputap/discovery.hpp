// What this machine can tell, and ready-made choices among it.
#pragma once

#include <gputap/core/any_source.hpp>
#include <gputap/sources/amdgpu_idle_flags.hpp>
#include <gputap/sources/broker/share.hpp>
#include <gputap/sources/defaults.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/gpu_memory.hpp>
#include <gputap/sources/panfrost_perfcnt.hpp>
#include <gputap/sources/tracefs_stream.hpp>

namespace gputap::inline v2 {

// Members are only ever appended.
struct source_listing {
  std::string name{};                    // Its class: "perf_pmu".
  std::vector<counter_info> counters{};  // What it offers. It may still be refused.
  std::vector<error> problems{};         // Why it, or a part of it, cannot be had, and the fix.
};

namespace detail {

// A stream's counters are its reducers'. They are worked out here without enabling it.
template <class Reducer>
std::vector<counter_info> counters_after(Reducer reducer, std::span<const counter_info> events,
                                         std::span<const event_type> types) {
  result<std::vector<counter_info>> bound = reducer.bind(events, types);
  if (!bound) return {};
  for (counter_info& counter : *bound) counter.simulated = events[0].simulated;
  return *std::move(bound);
}

template <kernel_policy Kernel>
std::vector<counter_info> idle_flag_counters(const Kernel& kernel) {
  const amdgpu_idle_flags flags{kernel};
  const std::vector<counter_info> events = flags.counters();
  if (events.empty()) return {};
  return counters_after(flags.detail_default_reducer({}), events, flags.event_types());
}

template <kernel_policy Kernel, class Reducer>
std::vector<counter_info> traced_counters(const Kernel& kernel, const Reducer& reducer,
                                          std::span<const counter_info> events) {
  const result<std::string> root = find_tracefs(kernel);
  if (!root || events.empty()) return {};
  const selection needed = reducer.events(events);
  std::vector<event_type> types;
  std::string text;
  for (const std::string& name : needed.names()) {
    if (read_file(kernel, concat(*root, "/events/", name, "/format"), text) < 0) continue;
    if (auto format = parse_event_format(text, name)) types.push_back({name, format->fields});
  }
  return counters_after(reducer, events, types);
}

// For the first GPU whose driver emits the event, under the name that other sources give it.
template <kernel_policy Kernel>
gpu_memory memory_reducer(const Kernel& kernel, int pid) {
  gpu_memory_options options{.pid = pid};
  for (const drm_device& device : list_drm_devices(kernel)) {
    const known_driver* const driver = find_known_driver(device.driver);
    if (driver == nullptr || (driver->name != "xe" && driver->name != "msm")) continue;
    const std::string_view card =
        std::string_view{device.folder}.substr(device.folder.find_last_not_of("0123456789") + 1);
    if (driver->name == "xe") options.gpu_id = parse_number<std::uint32_t>(card).value_or(0);
    options.device = device.name;
    break;
  }
  return gpu_memory{options};
}

inline error no_device_for(std::string_view source, std::string_view driver) {
  return make_error(std::errc::no_such_device, concat("find a GPU for ", source),
                    concat("none has the ", driver, " driver"), "Use another source");
}

// Only enabling its defaults tells what a source will refuse.
template <class Source>
source_listing list_and_try(std::string name, Source source) {
  source_listing listing{std::move(name), source.counters()};
  listing.problems = select(std::move(source)).problems();
  return listing;
}

template <kernel_policy Kernel>
source_listing list_perf(const Kernel& kernel) {
  source_listing listing = list_and_try("perf_pmu", perf_pmu{kernel});
  if (std::ranges::count(listing.counters, universal::busy, &counter_info::name) == 0) {
    listing.problems.push_back(make_error(std::errc::no_such_device, "find a GPU's PMU",
                                          "there is none; only i915 and xe have one",
                                          "Use another source for the GPU; xe needs Linux 6.15"));
  }
  return listing;
}

template <kernel_policy Kernel>
source_listing list_panfrost(const Kernel& kernel) {
  source_listing listing{"panfrost_perfcnt", panfrost_perfcnt{kernel}.counters()};
  if (listing.counters.empty()) {  // Or else the node has just been opened.
    if (const auto opened = open_drm_node(kernel, "panfrost"); !opened) {
      listing.problems.push_back(opened.error());
      return listing;
    }
  }
  const std::string parameter = "/sys/module/panfrost/parameters/unstable_ioctls";
  if (read_attribute(kernel, parameter) == "N") {
    listing.problems.push_back(make_error(std::errc::function_not_supported, "enable Mali counters",
                                          "panfrost's `unstable_ioctls` is off",
                                          "As root, run `echo Y > " + parameter + "`"));
  }
  return listing;
}

template <kernel_policy Kernel>
source_listing list_tracefs(const Kernel& kernel) {
  source_listing listing{"tracefs_stream"};
  if (const result<std::string> root = find_tracefs(kernel); !root) {
    listing.problems.push_back(root.error());
    return listing;
  }
  const std::vector<counter_info> events = tracefs_stream{kernel}.counters();
  listing.counters = traced_counters(kernel, gpu_jobs{}, events);
  append_counters(listing.counters,
                  traced_counters(kernel, memory_reducer(kernel, kernel.getpid()), events));
  if (listing.counters.empty()) {
    listing.problems.push_back(make_error(std::errc::no_such_device, "find a GPU's tracepoints",
                                          "the kernel has none for jobs or memory",
                                          "Load the GPU's driver"));
  }
  return listing;
}

inline bool is_mali_name(std::string_view name) { return name.starts_with("mali/"); }

inline bool is_raw_perf_name(std::string_view name) {
  return std::ranges::count(name, '/') >= 2 || name.find(':') != std::string_view::npos;
}

// A source that only has something to complain of.
struct refusals : no_counters {
  std::vector<error> reasons;
  result<lease> enable(const selection& /*wanted*/) const { return lease{{}, {}, reasons}; }
};

// The broker's counters and events, or why it cannot be reached.
inline source_listing list_broker() {
  source_listing listing{"broker"};
  using enum broker::service;
  for (const broker::service which : {pmu, perfcnt, events}) {
    const auto offered = broker::list(broker::socket_from_environment(), which);
    if (offered) {
      append_counters(listing.counters, *offered);
    } else {
      note_problem(listing.problems, offered.error());
    }
  }
  return listing;
}

// What a one-shot trace polls unless it is told otherwise.
template <kernel_policy Kernel = linux_kernel>
any_source one_shot_sources(const Kernel& kernel = {}) {
  any_source all = device_sources(kernel);
  if (!amdgpu_idle_flags{kernel}.counters().empty()) all.add(amdgpu_idle_flags{kernel});
  return all;
}

}  // namespace detail

// Every source, with its counters or the reason that it has none. To learn whether they are allowed
// it enables passive counters for a moment, and opens a Mali's node. It changes nothing. It
// blocks for some milliseconds, and longer where it starts NVML.
template <detail::kernel_policy Kernel = linux_kernel>
std::vector<source_listing> discover(const Kernel& kernel = {}) {
  std::vector<source_listing> all;
  all.push_back(detail::list_and_try("drm_fdinfo", drm_fdinfo{kernel}));
  all.push_back(detail::list_and_try("sysfs_sensors", sysfs_sensors{kernel}));
  all.push_back(detail::list_perf(kernel));
  all.push_back(
      detail::has_nvidia_driver(kernel)
          ? detail::list_and_try("nvml_device", nvml_device{kernel})
          : source_listing{"nvml_device", {}, {detail::no_device_for("nvml_device", "nvidia")}});
  source_listing& flags =
      all.emplace_back(source_listing{"amdgpu_idle_flags", detail::idle_flag_counters(kernel)});
  if (flags.counters.empty()) flags.problems = {detail::no_device_for(flags.name, "amdgpu")};
  all.push_back(detail::list_panfrost(kernel));
  all.push_back(detail::list_tracefs(kernel));
  if (detail::broker::may_ask(kernel)) all.push_back(detail::list_broker());
  return all;
}

// Whose work the counters that can tell one client from another are for. Members are only ever
// appended.
struct task_options {
  fdinfo_options fdinfo{};
  perf_options perf{};
};

// Enables each name in every source that has it, whatever that disturbs. Names may also be perf's
// raw events and "system/event" tracepoints. What is refused comes from the broker, if there is
// one. What cannot be had is among `problems()`. It blocks as `discover` does.
template <detail::kernel_policy Kernel = linux_kernel>
any_source select_anywhere(const selection& wanted, const Kernel& kernel = {},
                           const task_options& task = {}) {
  any_source chosen;
  detail::wanted_names names{wanted};
  const auto enable = [&](auto source, const selection& claimed) {
    if (!claimed.empty()) chosen.add(select(std::move(source), claimed));
  };
  const auto offer = [&](auto source) {
    const selection claimed = names.claim(source.counters());
    enable(std::move(source), claimed);
  };

  offer(drm_fdinfo{kernel, task.fdinfo});
  offer(sysfs_sensors{kernel});
  if (detail::has_nvidia_driver(kernel)) offer(nvml_device{kernel, {.pid = task.fdinfo.pid}});
  enable(amdgpu_idle_flags{kernel}, names.claim(detail::idle_flag_counters(kernel)));
  const std::vector<counter_info> perf_counters = perf_pmu{kernel, task.perf}.counters();
  std::vector<std::string> for_perf = names.claim(perf_counters);

  // These two take names that they do not list. A Mali's counters have one owner, so taking them
  // here would shut out the broker and all its clients.
  detail::broker_share shared{detail::broker::may_ask(kernel), chosen};
  std::vector<std::string> for_mali = names.claim_unlisted(detail::is_mali_name);
  shared.take(detail::broker::service::perfcnt, for_mali);
  enable(panfrost_perfcnt{kernel}, std::move(for_mali));
  for (std::string& raw : names.claim_unlisted(detail::is_raw_perf_name))
    for_perf.push_back(std::move(raw));
  shared.enable_unless_refused(std::move(for_perf), perf_counters, [&](const selection& claimed) {
    return select(perf_pmu{kernel, task.perf}, claimed);
  });

  // Tracing is system-wide and privileged, so it is only for what nothing else has.
  names.drop_claimed();
  shared.claim_counters(names);
  if (!names.empty()) {
    const std::vector<counter_info> events = tracefs_stream{kernel}.counters();
    const gpu_memory memory =
        detail::memory_reducer(kernel, task.fdinfo.pid.value_or(kernel.getpid()));
    const auto trace = [&](const auto& reducer) {
      chosen.add(detail::broker::instead_of(reduce(tracefs_stream{kernel}, reducer), kernel,
                                            [&] { return reduce(broker_stream{}, reducer); }));
    };
    if (!names.claim(detail::traced_counters(kernel, gpu_jobs{}, events)).empty())
      trace(gpu_jobs{});
    if (!names.claim(detail::traced_counters(kernel, memory, events)).empty()) trace(memory);
    if (const selection raw = names.claim(events); !raw.empty()) trace(event_count{raw});
    names.drop_claimed();
    if (events.empty()) shared.claim_traced(names, memory);
  }

  std::vector<error> problems = names.errors();
  if (!problems.empty() || !chosen.layout()->skipped.empty()) {
    problems.insert(problems.end(), shared.problems().begin(), shared.problems().end());
  }
  chosen.add(detail::pmu_adapter<detail::refusals>{{{}, std::move(problems)}, {}});
  return chosen;
}

#ifdef GPUTAP_SEPARATE_COMPILATION  // Link gputap::compiled, or see <gputap/implementation.hpp>.
extern template any_source device_sources(const linux_kernel&);
extern template any_source default_sources(const linux_kernel&);
extern template any_source select_anywhere(const selection&, const linux_kernel&,
                                           const task_options&);
extern template std::vector<source_listing> discover(const linux_kernel&);
#endif

}  // namespace gputap::inline v2
