// Finds out who has the CPUs, from the CPU clocks of all the processes that are visible.
#pragma once

#include <gputap/capture/stacks.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/thread_reader.hpp>

namespace gputap::stacks {

class cpu_census {
 public:
  cpu_census() {
    std::vector<std::string> names;
    linux_kernel::list_directory("/proc", names);
    for (const std::string& name : names) {
      if (const std::optional<std::int32_t> pid = detail::parse_number<std::int32_t>(name))
        running_ns_.emplace_back(*pid, running_ns_of(*pid));
    }
  }

  // The busiest since this was made, busiest first. None once files may not be opened.
  std::vector<detail::cpu_user> busiest(const detail::thread_reader& reader) const {
    std::vector<detail::cpu_user> users;
    for (const auto& [pid, before_ns] : running_ns_) {
      const auto ran_ns = static_cast<double>(std::max(running_ns_of(pid), before_ns) - before_ns);
      const double cpus = ran_ns / static_cast<double>(detail::monotonic_ns() - made_ns_ + lag_ns);
      if (before_ns != 0 && cpus >= least_cpus) users.push_back({pid, {}, cpus});
    }
    std::ranges::sort(users, std::greater{}, &detail::cpu_user::cpus);
    users.resize(std::min(users.size(), most_users));
    for (detail::cpu_user& user : users) {
      const std::string path = detail::concat("/proc/", std::to_string(user.pid), "/comm");
      if (!reader.may_read()) return {};
      user.name = detail::read_attribute(linux_kernel{}, path).value_or("");
    }
    return users;
  }

 private:
  // Another process's clock is up to a tick behind. Allowing for that makes each share a lower
  // bound.
  static constexpr std::uint64_t lag_ns = 4'000'000;
  static constexpr double least_cpus = 0.05;
  static constexpr std::size_t most_users = 8;

  static std::uint64_t running_ns_of(std::int32_t pid) {
    clockid_t clock = 0;
    return ::clock_getcpuclockid(pid, &clock) == 0 ? detail::clock_ns(clock) : 0;
  }

  std::uint64_t made_ns_ = detail::monotonic_ns();
  std::vector<std::pair<std::int32_t, std::uint64_t>> running_ns_;
};

// Empty where the kernel has no cpufreq driver, as in most virtual machines.
inline std::optional<std::uint64_t> frequency_of(int cpu) {
  const std::optional<std::uint64_t> khz = detail::read_number<std::uint64_t>(
      linux_kernel{}, detail::concat("/sys/devices/system/cpu/cpu", std::to_string(cpu),
                                     "/cpufreq/scaling_cur_freq"));
  return khz ? std::optional{*khz * 1000} : std::nullopt;
}

}  // namespace gputap::stacks
