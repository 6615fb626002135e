// The clock that a Vulkan queue writes its timestamps from.
#pragma once

#include <gputap/graphics/span_tracker.hpp>

#include <vulkan/vulkan_core.h>

#include <array>

namespace gputap::inline v2 {

// Where a timer's commands will run. Members are only ever appended.
struct vulkan_queue {
  PFN_vkGetInstanceProcAddr get_instance_proc_addr = nullptr;
  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physical_device = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  std::uint32_t family = 0;
  bool host_query_reset = false;  // The device was made with the feature `hostQueryReset`.
};

namespace detail {

inline error vulkan_error(std::errc code, std::string_view cause, std::string_view remedy) {
  return make_error(code, "time the GPU with Vulkan", cause, remedy);
}

inline error vulkan_failure(VkResult code) {
  if (code == VK_ERROR_DEVICE_LOST) {
    return vulkan_error(std::errc::no_such_device, "the device was lost",
                        "Times resume with a new device and timer");
  }
  return vulkan_error(std::errc::not_enough_memory,
                      concat("the driver failed with VkResult ", std::to_string(code)),
                      "Free some memory, or time fewer scopes");
}

// Sets a function pointer from its name, and says whether there is one.
template <class Handle>
struct vulkan_finder {
  PFN_vkVoidFunction(VKAPI_PTR* get)(Handle, const char*);
  Handle handle;

  template <class Function>
  bool operator()(Function& function, const char* name) const {
    function = reinterpret_cast<Function>(get(handle, name));
    return function != nullptr;
  }
};

class vulkan_clock {
 public:
  static result<vulkan_clock> open(const vulkan_queue& queue,
                                   PFN_vkGetDeviceProcAddr get_device_proc_addr) {
    const vulkan_finder<VkInstance> in_instance{queue.get_instance_proc_addr, queue.instance};
    PFN_vkGetPhysicalDeviceProperties describe = nullptr;
    PFN_vkGetPhysicalDeviceQueueFamilyProperties list_families = nullptr;
    if (!in_instance(describe, "vkGetPhysicalDeviceProperties") ||
        !in_instance(list_families, "vkGetPhysicalDeviceQueueFamilyProperties")) {
      return missing_functions();
    }
    std::uint32_t count = 0;
    list_families(queue.physical_device, &count, nullptr);
    std::vector<VkQueueFamilyProperties> families(count);
    list_families(queue.physical_device, &count, families.data());
    const std::string family_name = concat("queue family ", std::to_string(queue.family));
    if (queue.family >= count) {
      return vulkan_error(std::errc::invalid_argument, concat("the device has no ", family_name),
                          "Give the index that you gave to vkGetDeviceQueue");
    }
    VkPhysicalDeviceProperties properties{};
    describe(queue.physical_device, &properties);

    vulkan_clock clock;
    clock.device_ = queue.device;
    clock.abilities_ = families[queue.family].queueFlags;
    clock.format_ = {static_cast<double>(properties.limits.timestampPeriod),
                     families[queue.family].timestampValidBits,
                     properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU};
    if (clock.format_.valid_bits == 0 || !(clock.format_.ns_per_tick > 0)) {
      return vulkan_error(std::errc::not_supported, concat(family_name, " has no timestamps"),
                          "Use another family or driver; CPU scopes are recorded all the same");
    }
    clock.find_calibration(queue, {get_device_proc_addr, queue.device});
    return clock;
  }

  static error missing_functions() {
    return vulkan_error(std::errc::invalid_argument,
                        "a handle is null, or the loader lacks a function of Vulkan's",
                        "Give vkGetInstanceProcAddr, the instance and both devices");
  }

  const timestamp_format& format() const noexcept { return format_; }
  VkQueueFlags abilities() const noexcept { return abilities_; }

  // A queue that only transfers can write timestamps, but cannot reset or copy them.
  bool can_reset_queries() const noexcept {
    return (abilities_ & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)) != 0;
  }

  std::optional<std::uint64_t> ticks() const {
    const VkCalibratedTimestampInfoEXT wanted{VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT,
                                              nullptr, VK_TIME_DOMAIN_DEVICE_EXT};
    std::uint64_t now = 0;
    std::uint64_t deviation = 0;
    if (read_ == nullptr || read_(device_, 1, &wanted, &now, &deviation) != VK_SUCCESS) return {};
    return now;
  }

 private:
  // A device gives no function of an extension that was not enabled.
  void find_calibration(const vulkan_queue& queue, const vulkan_finder<VkDevice>& in_device) {
    const vulkan_finder<VkInstance> in_instance{queue.get_instance_proc_addr, queue.instance};
    for (const char* const suffix : {"KHR", "EXT"}) {
      PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT list = nullptr;
      if (!in_device(read_, concat("vkGetCalibratedTimestamps", suffix).c_str()) ||
          !in_instance(list,
                       concat("vkGetPhysicalDeviceCalibrateableTimeDomains", suffix).c_str())) {
        continue;
      }
      std::array<VkTimeDomainEXT, 16> domains{};
      auto count = static_cast<std::uint32_t>(domains.size());
      if (list(queue.physical_device, &count, domains.data()) < VK_SUCCESS) continue;
      if (std::count(domains.begin(), domains.begin() + count, VK_TIME_DOMAIN_DEVICE_EXT) != 0) {
        return;
      }
    }
    read_ = nullptr;
  }

  VkDevice device_ = VK_NULL_HANDLE;
  VkQueueFlags abilities_ = 0;
  timestamp_format format_;
  PFN_vkGetCalibratedTimestampsEXT read_ = nullptr;
};

inline result<vulkan_finder<VkDevice>> device_finder(const vulkan_queue& queue) {
  vulkan_finder<VkDevice> in_device{nullptr, queue.device};
  if (queue.get_instance_proc_addr == nullptr || queue.instance == VK_NULL_HANDLE ||
      queue.physical_device == VK_NULL_HANDLE || queue.device == VK_NULL_HANDLE ||
      !vulkan_finder<VkInstance>{queue.get_instance_proc_addr, queue.instance}(
          in_device.get, "vkGetDeviceProcAddr")) {
    return vulkan_clock::missing_functions();
  }
  return in_device;
}

// A Vulkan structure that is zero but for its type.
template <class Info>
Info vulkan_info(VkStructureType type) noexcept {
  Info info{};
  info.sType = type;
  return info;
}

// A vkCreate function that fails leaves its handle undefined. This leaves it null.
template <class Create, class Info, class Handle>
VkResult vulkan_make(Create create, VkDevice device, const Info& info, Handle& handle) {
  const VkResult code = create(device, &info, nullptr, &handle);
  if (code != VK_SUCCESS) handle = VK_NULL_HANDLE;
  return code;
}

}  // namespace detail
}  // namespace gputap::inline v2
