#include "perf.hpp"

#include <gputap/core/text.hpp>

#include "machine_state.hpp"
#include "perf_event.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;

constexpr std::size_t most_opens_kept = 4096;
constexpr std::uint32_t largest_attr = 4096;
constexpr std::uint64_t first_unknown_sample = 1U << 25;
constexpr std::array event_clocks{CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,
                                  CLOCK_BOOTTIME, CLOCK_TAI};
constexpr unsigned long known_flags =
    PERF_FLAG_FD_NO_GROUP | PERF_FLAG_FD_OUTPUT | PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_CLOEXEC;

std::string folder_of(const pmu& owner) { return concat("/sys/devices/", owner.name); }
std::string link_to(const pmu& owner) {
  return concat("/sys/bus/event_source/devices/", owner.name);
}

bool may_monitor(const permissions& allowed, int highest_open_level) {
  return allowed.root || allowed.cap_perfmon || allowed.paranoid <= highest_open_level;
}

// The checks that the kernel makes before it asks the PMU, in its order.
int check_request(const perf_open& request, const permissions& allowed) {
  const perf_event_attr& attr = request.attr;
  if ((request.flags & ~known_flags) != 0) return -EINVAL;
  if (allowed.paranoid >= 3 && !allowed.root) return -EACCES;
  if (attr.size != 0 && (attr.size < PERF_ATTR_SIZE_VER0 || attr.size > largest_attr)) {
    return -E2BIG;
  }
  if (attr.__reserved_1 != 0 || attr.sample_type >= first_unknown_sample) return -EINVAL;
  if ((attr.read_format & ~known_read_formats) != 0) return -EINVAL;
  if (!attr.exclude_kernel && !may_monitor(allowed, 1)) return -EACCES;
  return 0;
}

}  // namespace

perf_core::perf_core(machine_state& machine) : host_{&machine} {
  host_->files.add_generated("/proc/sys/kernel/perf_event_paranoid", [this] {
    return concat(std::to_string(host_->allowed.paranoid), "\n");
  });
  const auto init = [this](const perf_event_attr& attr, int /*cpu*/, counter& out) {
    if (attr.config >= PERF_COUNT_SW_MAX) return -ENOENT;
    if (attr.config == PERF_COUNT_SW_TASK_CLOCK || attr.config == PERF_COUNT_SW_CPU_CLOCK) {
      out.total = [this] { return host_->time_ns; };
    } else {
      out = counted(attr);
    }
    return 0;
  };
  register_pmu({.name = "software", .type = PERF_TYPE_SOFTWARE, .init = init});
}

pmu& perf_core::register_pmu(pmu added) {
  for (pmu& other : pmus_) {
    if (other.registered && other.name == added.name) remove_pmu(other);
  }
  const std::string folder = folder_of(added);
  host_->files.add_file(concat(folder, "/type"), concat(std::to_string(added.type), "\n"));
  if (added.device_wide) host_->files.add_file(concat(folder, "/cpumask"), "0\n");
  host_->files.add_relative_link(link_to(added), folder);
  return pmus_.emplace_back(std::move(added));
}

pmu& perf_core::add_pmu(std::string_view name, bool device_wide, pmu::initialiser init) {
  return register_pmu({.name = std::string{name},
                       .type = next_type_++,
                       .init = std::move(init),
                       .device_wide = device_wide});
}

void perf_core::add_format(const pmu& owner, std::string_view term, std::string_view bits) {
  host_->files.add_file(concat(folder_of(owner), "/format/", term), concat("config:", bits, "\n"));
}

void perf_core::add_event(const pmu& owner, std::string_view name, std::string_view terms,
                          std::string_view unit, std::string_view scale) {
  const std::string path = concat(folder_of(owner), "/events/", name);
  host_->files.add_file(path, concat(terms, "\n"));
  if (!unit.empty()) host_->files.add_file(concat(path, ".unit"), concat(unit, "\n"));
  if (!scale.empty()) host_->files.add_file(concat(path, ".scale"), concat(scale, "\n"));
}

void perf_core::remove_pmu(pmu& owner) {
  if (!std::exchange(owner.registered, false)) return;
  host_->files.remove(link_to(owner));
  host_->files.remove(folder_of(owner));
}

counter perf_core::counted(const perf_event_attr& attr) {
  return {.total = [count = &counts_[{attr.type, attr.config}]] { return *count; }};
}

pmu& perf_core::add_counting_pmu(std::string_view name) {
  return add_pmu(name, false, [this](const perf_event_attr& attr, int /*cpu*/, counter& out) {
    out = counted(attr);
    return 0;
  });
}

void perf_core::count_event(std::uint32_t type, std::uint64_t config, std::uint64_t amount) {
  counts_[{type, config}] += amount;
}

bool perf_core::multiplex(std::string_view name, double running_share) {
  const auto found = std::find_if(pmus_.begin(), pmus_.end(), [&](const pmu& each) {
    return each.registered && each.name == name;
  });
  if (found == pmus_.end()) return false;
  found->running_share = running_share > 0 ? std::min(running_share, 1.0) : 0;
  for (const auto& [fd, file] : host_->descriptors) {
    if (perf_event* event = perf_event::from(file.get())) event->reschedule_group();
  }
  return true;
}

int perf_core::open(const perf_event_attr& attr, int pid, int cpu, int group_fd,
                    unsigned long flags) {
  const pmu* owner = nullptr;
  for (const pmu& each : pmus_) {
    if (each.registered && each.type == attr.type) owner = &each;
  }
  perf_open request{attr, pid, cpu, group_fd, flags, owner != nullptr ? owner->name : ""};
  request.result = host_->calls.enter(call::perf_event_open, {.pmu = request.pmu});
  if (request.result == 0) request.result = open_event(request, owner);
  if (opens.size() == most_opens_kept) opens.pop_front();
  return opens.emplace_back(std::move(request)).result;
}

int perf_core::open_event(const perf_open& request, const pmu* owner) {
  if (const int failed = check_request(request, host_->allowed)) return failed;

  perf_event* leader = nullptr;
  if (request.group_fd != -1) {
    leader = perf_event::from(host_->find_file(request.group_fd));
    if (leader == nullptr) return -EBADF;
    if ((request.flags & PERF_FLAG_FD_NO_GROUP) != 0) leader = nullptr;
  }

  const int pid = request.pid == 0 ? host_->options.pid : request.pid;
  const bool per_task = request.pid != -1;
  const process* const task = per_task ? host_->processes.find(pid) : nullptr;
  if (per_task && task == nullptr) return -ESRCH;
  if (request.cpu < (per_task ? -1 : 0) || request.cpu >= std::max(host_->options.cpus, 1)) {
    return -EINVAL;
  }

  if (owner == nullptr) return -ENOENT;
  counter source;
  if (const int failed = owner->init(request.attr, request.cpu, source)) return failed;
  if (request.attr.use_clockid && std::ranges::count(event_clocks, request.attr.clockid) == 0) {
    return -EINVAL;
  }
  if (per_task && owner->device_wide) return -EINVAL;
  const bool privileged = host_->allowed.root || host_->allowed.cap_perfmon;
  if (per_task && task->options.other_user && !privileged) return -EACCES;
  if (!per_task && !may_monitor(host_->allowed, 0)) return -EACCES;

  auto event = std::make_unique<perf_event>(*host_, *owner, request.attr, pid, request.cpu,
                                            ++last_event_id_, std::move(source));
  if (leader != nullptr && !leader->can_lead(*event)) return -EINVAL;
  event->start(leader);
  return host_->install(std::move(event));
}

}  // namespace gputap::inline v2::mock::internal
