#include "counter_sources.hpp"

#include "command_line.hpp"

#include <gputap/discovery.hpp>

namespace gputap::command {
namespace {

// A replay cannot open devices or perf events, so those failures say nothing about the machine that
// the snapshot was taken on.
void explain_replay(listed_source& source) {
  if (!source.counters.empty()) {
    std::erase_if(source.problems, [](const error& problem) {
      return problem.code == std::errc::function_not_supported;
    });
    return;
  }
  source.problems = {detail::make_error(std::errc::not_supported, "replay " + source.name,
                                        "the snapshot does not include it",
                                        "Run `gputap list` on the machine itself")};
}

void add_missing_devices(const listed_source& source, std::string_view driver,
                         std::vector<detail::drm_device>& devices) {
  for (const counter_info& counter : source.counters) {
    if (std::ranges::count(devices, counter.device, &detail::drm_device::name) == 0) {
      devices.push_back({counter.device, std::string{driver}});
    }
  }
}

bool is_cpu_event(const std::string& name) {
  const detail::event_name parts = detail::split_event_name(name);
  return parts.pmu.empty() && detail::find_builtin_event(parts.terms) != nullptr;
}

// A universal name that nothing provides is not a misspelling.
error explain_missing(const std::string& name, error reason) {
  const bool is_universal =
      std::ranges::count(detail::universal::names, name) != 0 ||
      std::ranges::count(detail::throttle_counters, name, &detail::throttle_counter::name) != 0;
  if (reason.code == std::errc::no_such_file_or_directory && is_universal) {
    reason.cause = "no GPU here provides it";
    reason.remedy = "`gputap list` says what each source lacks";
  }
  return reason;
}

// The broker might have had the counter.
error with_broker_failure(error reason, std::span<const error> all) {
  const auto failure = std::ranges::find(all, error_kind::broker_unavailable, &error::kind);
  if (failure != all.end() && *failure != reason) {
    reason.remedy += detail::concat(
        ". ", detail::failure_sentence(failure->operation, failure->cause), " ", failure->remedy);
  }
  return reason;
}

}  // namespace

machine_listing list_machine(const any_kernel& kernel) {
  machine_listing listing{kernel.simulated(), detail::list_sensor_devices(kernel)};
  detail::list_from<detail::full_table>(
      kernel, [&](const detail::source_traits& traits, source_listing found) {
        std::erase_if(found.counters, [](const counter_info& counter) { return counter.internal; });
        listed_source source{found.name, std::move(found.counters), std::move(found.problems)};
        if (kernel.replays() && !traits.is_in_snapshots) explain_replay(source);
        if (!traits.non_drm_driver.empty())
          add_missing_devices(source, traits.non_drm_driver, listing.devices);
        listing.sources.push_back(std::move(source));
      });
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
  if (names.empty()) {
    if (on_gpu.fdinfo.pid)
      detail::default_table::add_defaults(all, detail::default_set::task, kernel, on_gpu);
    all.add(device_sources(kernel));
  } else if (!others.empty()) {
    all = select_anywhere(others, kernel, on_gpu);
  }
  if (!cpu_events.empty()) {
    const any_kernel host = task_is_real ? any_kernel{linux_kernel{}} : kernel;
    all.add(select(perf_pmu{host, on_cpu}, cpu_events));
  }
  return all;
}

result<> check_enabled(const std::vector<std::string>& names, any_source& source, bool has_task) {
  const std::vector<counter_info>& enabled = source.layout()->counters;
  const std::vector<error> reasons = source.problems();
  for (const std::string& name : names) {
    bool found = false;
    for (const counter_info& counter : enabled) {
      if (counter.internal || !detail::name_matches(name, counter.name)) continue;
      found = true;
      if (has_task || counter.owner != counter_owner::client) continue;
      return argument_error(counter.name + " is counted for one process, and none is given",
                            "Add -p PID, or -- COMMAND");
    }
    if (found) continue;
    if (const error* const named = detail::find_problem(reasons, name)) {
      return with_broker_failure(explain_missing(name, *named), reasons);
    }
    if (!reasons.empty()) return with_broker_failure(reasons.front(), reasons);
    return detail::no_such_counter("enable " + name, name, enabled);
  }
  return {};
}

}  // namespace gputap::command
