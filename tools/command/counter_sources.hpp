// The library's sources, for list, stat and record. They are slow to compile, so one file does it.
#pragma once

#include "any_kernel.hpp"

#include <gputap/core/any_source.hpp>
#include <gputap/os/drm.hpp>

namespace gputap::command {

struct listed_source {
  std::string name;
  std::vector<counter_info> counters;  // None is internal.
  std::vector<error> problems;
};

struct machine_listing {
  bool simulated = false;
  std::vector<detail::drm_device> devices{};
  std::vector<listed_source> sources{};
};

machine_listing list_machine(const any_kernel& kernel);

struct counted_task {
  std::optional<int> pid{};  // Empty: only the devices are counted.
  bool is_command = false;   // It is about to exec, and is real even if the GPU is simulated.
};

// With no names: the task's use of the GPUs and the CPU, and what is passive on each device.
// What cannot be had is among `problems()`.
any_source open_counters(const std::vector<std::string>& names, const any_kernel& kernel,
                         const counted_task& task);

// Fails, with the reason, at the first name that `source` has no counter for, or whose counter
// needs a task when there is none.
result<> check_enabled(const std::vector<std::string>& names, any_source& source, bool has_task);

}  // namespace gputap::command
