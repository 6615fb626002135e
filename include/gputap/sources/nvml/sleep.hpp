// When NVML may run without waking an NVIDIA GPU, or keeping one awake.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/sources/nvml/library.hpp>
#include <gputap/sources/sysfs/sleep.hpp>

namespace gputap::inline v2::detail::nvml {

inline constexpr const char* driver_folder = "/sys/bus/pci/drivers/nvidia";

template <kernel_policy Kernel>
std::vector<std::string> bound_devices(const Kernel& kernel) {
  std::vector<std::string> names = directory_names(kernel, driver_folder);
  std::erase_if(names, [](const auto& name) { return pci_address(name).empty(); });
  return names;
}

// The `runtime_status` file of each GPU that may sleep.
template <kernel_policy Kernel>
std::vector<std::string> sleepers(const Kernel& kernel) {
  std::vector<std::string> files;
  for (const std::string& device : bound_devices(kernel)) {
    const std::string power = concat(driver_folder, "/", device, "/power");
    if (read_attribute(kernel, power + "/control") != "on")
      files.push_back(power + "/runtime_status");
  }
  return files;
}

// Starting NVML wakes every GPU, so it may run only while all are awake. Its calls may keep them
// awake, so once they idle it rests, unless the process holds one.
template <kernel_policy Kernel>
class sleep_guard {
 public:
  // `process` is its folder in /proc.
  sleep_guard(std::vector<std::string> status_files, const std::string& process)
      : status_files_{std::move(status_files)}, descriptors_{process + "/fd"} {}

  bool all_awake(const Kernel& kernel) const {
    return std::ranges::all_of(status_files_, [&](const std::string& file) {
      return is_awake(read_attribute(kernel, file).value_or(""));
    });
  }

  // NVML must be shut down whenever this is false.
  bool allows_read(const Kernel& kernel) {
    if (status_files_.empty()) return true;
    if (!all_awake(kernel)) {
      last_read_ns_.reset();
      return false;
    }
    const std::uint64_t now_ns = kernel.now_ns();
    if (!last_read_ns_ || now_ns - *last_read_ns_ >= rest_ns) {
      reads_until_ns_ = now_ns + idle_ns;
    } else if (*last_read_ns_ >= reads_until_ns_) {
      if (!finds_holder(kernel, now_ns)) return false;
      reads_until_ns_ = now_ns + held_ns;
    }
    last_read_ns_ = now_ns;
    next_search_ns_.reset();
    return true;
  }

  void saw_work(std::uint64_t now_ns) {
    reads_until_ns_ = std::max(reads_until_ns_, now_ns + idle_ns);
  }

 private:
  static constexpr std::uint64_t idle_ns = 5 * ns_per_second;
  static constexpr std::uint64_t rest_ns = 20 * ns_per_second;
  static constexpr std::uint64_t held_ns = 60 * ns_per_second;

  // NVML holds the GPUs itself, so a rest's first call, which shuts it down, does not search.
  bool finds_holder(const Kernel& kernel, std::uint64_t now_ns) {
    if (next_search_ns_ > now_ns) return false;
    const bool is_first = !next_search_ns_;
    next_search_ns_ = is_first ? now_ns : now_ns + ns_per_second;
    if (is_first) return false;
    return std::ranges::any_of(directory_names(kernel, descriptors_), [&](const std::string& fd) {
      const std::string node = link_name(kernel, concat(descriptors_, "/", fd));
      return node.starts_with("nvidia") && parse_number<unsigned>(std::string_view{node}.substr(6));
    });
  }

  std::vector<std::string> status_files_;
  std::string descriptors_;
  std::optional<std::uint64_t> last_read_ns_;
  std::optional<std::uint64_t> next_search_ns_;
  std::uint64_t reads_until_ns_ = 0;
};

}  // namespace gputap::inline v2::detail::nvml
