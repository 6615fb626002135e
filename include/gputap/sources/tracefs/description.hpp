// `tracefs_stream` and its reducers in the table of sources. Where it is denied, the broker stands
// in.
#pragma once

#include <gputap/sources/broker/fallback.hpp>
#include <gputap/sources/fdinfo/device_totals.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/gpu_memory.hpp>
#include <gputap/sources/table/description.hpp>
#include <gputap/sources/tracefs_stream.hpp>

namespace gputap::inline v2::detail {

// Reduces the kernel's tracepoints, or else the broker's.
template <kernel_policy Kernel, stream_reducer Reducer>
any_source reduce_tracepoints(const Kernel& kernel, bool may_ask_broker, const Reducer& reducer) {
  return broker::fall_back(reduce(tracefs_stream{kernel}, reducer), may_ask_broker,
                           [&] { return reduce(broker_stream{}, reducer); });
}

// For the first GPU whose driver emits the event, under the name that other sources give it.
template <kernel_policy Kernel>
gpu_memory memory_reducer(const Kernel& kernel, std::optional<int> pid) {
  gpu_memory_options options{.pid = pid.value_or(kernel.getpid())};
  for (const drm_device& device : list_drm_devices(kernel)) {
    const known_driver* const driver = find_known_driver(device.driver);
    if (driver == nullptr || (driver->name != "xe" && driver->name != "msm")) continue;
    const std::string_view card =
        std::string_view{device.folder}.substr(device.folder.find_last_not_of("0123456789") + 1);
    if (driver->name == "xe") options.gpu_id = parse_number<std::uint32_t>(card).value_or(0);
    options.device = device.name;
    options.per_file = driver->name == "msm";
    break;
  }
  return gpu_memory{options};
}

struct tracefs_description {
  static constexpr source_traits traits{
      .name = "tracefs_stream", .cost = read_cost::medium, .turn = claim_turn::last_resort};

  template <kernel_policy Kernel>
  static std::optional<source_listing> list(const Kernel& kernel) {
    if (const result<std::string> root = find_tracefs(kernel); !root) {
      return source_listing{.problems = {root.error()}};
    }
    const std::vector<counter_info> events = tracefs_stream{kernel}.counters();
    source_listing listing{.counters = counters(kernel, gpu_jobs{}, events)};
    append_counters(listing.counters,
                    counters(kernel, memory_reducer(kernel, std::nullopt), events));
    if (listing.counters.empty()) {
      listing.problems.push_back(make_error(std::errc::no_such_device, "find a GPU's tracepoints",
                                            "the kernel has none for jobs or memory",
                                            "Use another source"));
    }
    return listing;
  }

  static void claim(auto& request) {
    const std::vector<counter_info> events = tracefs_stream{request.kernel}.counters();
    const auto trace = [&](const auto& reducer) {
      request.chosen.add(reduce_tracepoints(request.kernel, request.may_ask_broker(), reducer));
    };
    const auto trace_if_wanted = [&](const auto& reducer) {
      if (!request.names.claim(counters(request.kernel, reducer, events)).empty()) trace(reducer);
    };
    trace_if_wanted(gpu_jobs{});
    trace_if_wanted(memory_reducer(request.kernel, request.task.fdinfo.pid));
    if (const selection raw = request.names.claim(events); !raw.empty()) trace(event_count{raw});
  }

  static void add_defaults(any_source& /*all*/, default_set /*set*/, const auto& /*kernel*/,
                           const task_options& /*task*/) {}

 private:
  template <kernel_policy Kernel, class Reducer>
  static std::vector<counter_info> counters(const Kernel& kernel, const Reducer& reducer,
                                            std::span<const counter_info> events) {
    const result<std::string> root = find_tracefs(kernel);
    if (!root || events.empty()) return {};
    const selection needed = Reducer{reducer}.events(events);
    std::vector<event_type> types;
    std::string text;
    for (const std::string& name : needed.names()) {
      if (read_file(kernel, concat(*root, "/events/", name, "/format"), text) < 0) continue;
      if (auto format = parse_event_format(text, name)) types.push_back({name, format->fields});
    }
    return reduced_counters(reducer, events, types);
  }
};

}  // namespace gputap::inline v2::detail
