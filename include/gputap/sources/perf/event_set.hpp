// Opens events into groups, and keeps the list of counters that they deliver.
#pragma once

#include <gputap/os/privilege.hpp>
#include <gputap/sources/perf/event_group.hpp>
#include <gputap/sources/perf/event_meaning.hpp>
#include <gputap/sources/perf/open_errors.hpp>

namespace gputap::inline v2 {

// Whose task events (task-clock, page-faults, cycles) are counted. Device events ignore it.
// Members are only ever appended.
struct perf_options {
  std::optional<int> pid{};    // A process or thread. Empty: the thread that enables the events.
  bool inherit = false;        // Also count the threads and children that it starts afterwards.
  bool start_on_exec = false;  // Count task events from its next exec, not from now.
};

namespace detail {

struct event_request {
  encoded_event event{};
  bool user = true;
  bool kernel = true;
  bool in_kernel_only = false;
};

template <kernel_policy Kernel>
class event_set {
 public:
  // When `listing`, counters are described and nothing is opened.
  event_set(Kernel kernel, perf_options options, bool listing)
      : kernel_{std::move(kernel)}, options_{options}, listing_{listing} {}

  bool listing() const noexcept { return listing_; }
  std::vector<counter_info>& counters() noexcept { return counters_; }

  std::uint32_t add_counter(counter_info info) {
    info.simulated = kernel_.simulated();
    counters_.push_back(std::move(info));
    return static_cast<std::uint32_t>(counters_.size() - 1);
  }

  // Returns the new counter's position. The error's operation is left for the caller to fill in.
  result<std::uint32_t> add_event(const pmu_description& pmu, const event_request& request,
                                  event_meaning meaning) {
    if (listing_) return add_counter(std::move(meaning.info));
    perf_event_attr attr = attributes(pmu, request);
    const auto slot = static_cast<std::uint32_t>(counters_.size());
    const bool adds_level = meaning.behaviour == perf_behaviour::adds_level;
    int refusal = open_in_group(pmu, attr, slot, adds_level);

    // As perf does, an unprivileged user counts the user-space part, and is told so.
    const bool may_narrow = !pmu.cpu && request.user && request.kernel && !request.in_kernel_only;
    bool needs_kernel = request.kernel && !may_narrow;
    if (may_narrow && (refusal == EACCES || refusal == EPERM)) {
      attr.exclude_kernel = attr.exclude_hv = 1;
      const int again = open_in_group(pmu, attr, slot, adds_level);
      needs_kernel = again == EINVAL || pmu.name == "msr";
      if (again != EINVAL) refusal = again;
      if (meaning.info.unit != "ns") meaning.info.description = "User space only";
    }
    if (refusal == 0) return add_counter(std::move(meaning.info));
    return explain_refusal(
        {.number = refusal,
         .paranoid = read_number<int>(kernel_, "/proc/sys/kernel/perf_event_paranoid"),
         .device_wide = pmu.cpu.has_value(),
         .needs_kernel = needs_kernel,
         .other_process = !pmu.cpu && options_.pid.value_or(0) != 0,
         .cpu_hardware = pmu.type == PERF_TYPE_HARDWARE,
         .is_root = is_root(kernel_)});
  }

  // The position of the seconds that the PMU's latest group has been counting. Read in the same
  // call as the counts, it is a truer divisor than a clock read afterwards.
  std::uint32_t add_clock(const pmu_description& pmu) {
    event_group<Kernel>* const group = latest_group(pmu);
    const std::optional<std::uint32_t> existing =
        group == nullptr ? std::nullopt : group->clock_slot();
    if (existing) return *existing;
    const std::uint32_t slot = add_counter({.device = device_of(pmu),
                                            .name = pmu.name + " time",
                                            .unit = "s",
                                            .scale = 1e-9,
                                            .internal = true});
    if (group != nullptr) group->clock_slot() = slot;
    return slot;
  }

  // Takes back every counter from position `first` on.
  void truncate(std::size_t first) {
    counters_.resize(first);
    for (event_group<Kernel>& group : groups_) group.truncate(first);
    while (!groups_.empty() && groups_.back().empty()) groups_.pop_back();
  }

  result<std::vector<event_group<Kernel>>> start() && {
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      const result<> started = groups_[i].start(!waits_for_exec_[i]);
      if (!started) return started.error();
    }
    return std::move(groups_);
  }

 private:
  // There is never a sample period: GPU PMUs cannot interrupt, and refuse one.
  perf_event_attr attributes(const pmu_description& pmu, const event_request& request) const {
    perf_event_attr attr{};
    attr.size = sizeof attr;
    attr.type = pmu.type;
    attr.config = request.event.config[0];
    attr.config1 = request.event.config[1];
    attr.config2 = request.event.config[2];
    attr.read_format = perf_read_format;
    attr.exclude_user = !request.user;
    attr.exclude_kernel = attr.exclude_hv = !request.kernel;
    attr.inherit = !pmu.cpu && options_.inherit;
    return attr;
  }

  event_group<Kernel>* latest_group(const pmu_description& pmu) {
    const auto found = std::find_if(groups_.rbegin(), groups_.rend(), [&](const auto& group) {
      return group.pmu_type() == pmu.type;
    });
    return found == groups_.rend() ? nullptr : &*found;
  }

  descriptor<Kernel> open(const pmu_description& pmu, const perf_event_attr& attr, int leader) {
    return {kernel_, kernel_.perf_event_open(attr, pmu.cpu ? -1 : options_.pid.value_or(0),
                                             pmu.cpu.value_or(-1), leader, PERF_FLAG_FD_CLOEXEC)};
  }

  descriptor<Kernel> watch(const pmu_description& pmu) {
    if (!is_gpu_pmu(pmu)) return {kernel_, -ENOENT};
    return {kernel_, kernel_.open(concat(pmu_folder, pmu.name, "/type").c_str(), O_RDONLY)};
  }

  // Returns 0 or the errno. An event that does not fit in the PMU's group leads another, and the
  // kernel multiplexes the two.
  int open_in_group(const pmu_description& pmu, perf_event_attr attr, std::uint32_t slot,
                    bool adds_level) {
    if (event_group<Kernel>* const group = latest_group(pmu)) {
      descriptor<Kernel> fd = open(pmu, attr, group->leader());
      if (fd) {
        group->add(std::move(fd), slot, adds_level);
        return 0;
      }
      if (fd.error_number() != EINVAL && fd.error_number() != ENOSPC) return fd.error_number();
    }
    attr.disabled = 1;
    attr.enable_on_exec = !pmu.cpu && options_.start_on_exec;
    descriptor<Kernel> fd = open(pmu, attr, -1);
    if (!fd) return fd.error_number();
    groups_.emplace_back(kernel_, pmu.type, pmu.name, watch(pmu));
    groups_.back().add(std::move(fd), slot, adds_level);
    waits_for_exec_.resize(groups_.size());
    waits_for_exec_.back() = attr.enable_on_exec != 0;
    return 0;
  }

  [[no_unique_address]] Kernel kernel_;
  perf_options options_;
  bool listing_;
  std::vector<counter_info> counters_;
  std::vector<event_group<Kernel>> groups_;
  std::vector<bool> waits_for_exec_;
};

}  // namespace detail
}  // namespace gputap::inline v2
