// The kernel's perf core: PMUs, their sysfs folders, permissions, groups and reads.
#pragma once

#include <gputap/mock/machine.hpp>

#include "file_system.hpp"

#include <linux/perf_event.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gputap::inline v2::mock::internal {

struct machine_state;
class perf_event;

// What a PMU counts for one event. Any member may be empty.
struct counter {
  std::function<std::uint64_t()> total{};     // The event adds its changes while enabled.
  std::function<std::uint64_t()> per_read{};  // Each read of the event adds this.
  std::function<void(bool)> on_open{};        // True on open, false on close.
  std::function<void(bool)> on_enable{};      // True as counting starts, false as it stops.
};

struct pmu {
  // Checks the request and fills in the counter, with no side effect. Returns 0 or -errno.
  using initialiser = std::function<int(const perf_event_attr& attr, int cpu, counter& out)>;

  std::string name{};
  std::uint32_t type = 0;
  initialiser init{};
  bool device_wide = false;  // It cannot follow a task.
  double running_share = 1;
  bool registered = true;
};

class perf_core {
 public:
  explicit perf_core(machine_state& machine);

  // A device-wide PMU also gets a cpumask, of CPU 0.
  pmu& add_pmu(std::string_view name, bool device_wide, pmu::initialiser init);
  void add_format(const pmu& owner, std::string_view term, std::string_view bits);
  void add_event(const pmu& owner, std::string_view name, std::string_view terms,
                 std::string_view unit = {}, std::string_view scale = {});
  void remove_pmu(pmu& owner);

  // A PMU for tests, whose events happen when count_event says so.
  pmu& add_counting_pmu(std::string_view name);
  void count_event(std::uint32_t type, std::uint64_t config, std::uint64_t amount);

  bool multiplex(std::string_view name, double running_share);

  // The system call, with its bookkeeping.
  int open(const perf_event_attr& attr, int pid, int cpu, int group_fd, unsigned long flags);

  std::deque<perf_open> opens;

 private:
  pmu& register_pmu(pmu added);
  counter counted(const perf_event_attr& attr);
  int open_event(const perf_open& request, const pmu* owner);

  machine_state* host_;
  std::list<pmu> pmus_;  // Removed ones stay, for their open events.
  std::uint32_t next_type_ = 10;
  std::uint64_t last_event_id_ = 0;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint64_t> counts_;
};

}  // namespace gputap::inline v2::mock::internal
