// A Vulkan device with one queue and, if it is to present, a swapchain.
#pragma once

#include <vulkan/vulkan.h>

#include <functional>

#include "renderer.hpp"
#include "x_window.hpp"

#include <vulkan/vulkan_xlib.h>

namespace game {

inline void require(VkResult result, const char* call) {
  if (result >= 0) return;
  throw std::runtime_error{std::string{call} + " failed with VkResult " + std::to_string(result)};
}

template <class Info>
Info info_of(VkStructureType type) {
  Info info{};
  info.sType = type;
  return info;
}

// Calls one of the functions that give a count and then a list.
template <class Item, class Function, class... Arguments>
std::vector<Item> list_of(Function function, Arguments... arguments) {
  std::uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  function(arguments..., &count, items.data());
  return items;
}

// Nothing after it starts until everything before it has ended.
inline void barrier(VkCommandBuffer commands, const VkImageMemoryBarrier* image) {
  auto memory = info_of<VkMemoryBarrier>(VK_STRUCTURE_TYPE_MEMORY_BARRIER);
  memory.srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT;
  memory.dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                       VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 1, &memory, 0, nullptr,
                       image != nullptr ? 1 : 0, image);
}

// Undoes things in reverse order, even when a constructor throws.
class undo_list {
 public:
  undo_list() = default;
  undo_list(const undo_list&) = delete;
  undo_list& operator=(const undo_list&) = delete;
  ~undo_list() {
    for (; !steps_.empty(); steps_.pop_back()) steps_.back()();
  }
  void add(std::function<void()> step) { steps_.push_back(std::move(step)); }

 private:
  std::vector<std::function<void()>> steps_;
};

class vulkan_device {
 public:
  explicit vulkan_device(bool presents) {
    make_instance();
    choose_gpu();
    make_device(presents);
    if (presents) make_swapchain();
  }
  vulkan_device(const vulkan_device&) = delete;
  vulkan_device& operator=(const vulkan_device&) = delete;
  ~vulkan_device() { vkDeviceWaitIdle(handle); }

  // Makes an object that lasts as long as the device.
  template <class Info, class Object>
  Object make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Object*),
              void (*destroy)(VkDevice, Object, const VkAllocationCallbacks*), const Info& info) {
    Object object{};
    require(create(handle, &info, nullptr, &object), "creating a Vulkan object");
    undo.add([=, this] { destroy(handle, object, nullptr); });
    return object;
  }

  // The first of those memory types, given as bits, that has a wanted property.
  std::uint32_t memory_type(std::uint32_t types, VkMemoryPropertyFlags wanted) const {
    VkPhysicalDeviceMemoryProperties memory{};
    vkGetPhysicalDeviceMemoryProperties(gpu, &memory);
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((types >> type & 1) != 0 && (memory.memoryTypes[type].propertyFlags & wanted) != 0)
        return type;
    }
    throw std::runtime_error{"the device has no memory type for a buffer"};
  }

  // It lasts as long as the device.
  VkDeviceMemory allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags wanted) {
    return make(vkAllocateMemory, vkFreeMemory,
                VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                     memory_type(needs.memoryTypeBits, wanted)});
  }

  VkShaderModule make_shader(std::span<const std::uint32_t> code) {
    auto info = info_of<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
    info.codeSize = code.size_bytes();
    info.pCode = code.data();
    return make(vkCreateShaderModule, vkDestroyShaderModule, info);
  }

  // Leaves a swapchain's image ready to present.
  void paint(VkCommandBuffer commands, std::uint32_t image, float shade) const {
    auto change = info_of<VkImageMemoryBarrier>(VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER);
    change.image = images[image];
    change.subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    change.srcQueueFamilyIndex = change.dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED;
    change.srcAccessMask = change.dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
    change.newLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    barrier(commands, &change);
    const VkClearColorValue colour{{0, shade, 0.5F, 1}};
    vkCmdClearColorImage(commands, change.image, change.newLayout, &colour, 1,
                         &change.subresourceRange);
    change.oldLayout = change.newLayout;
    change.newLayout = VK_IMAGE_LAYOUT_PRESENT_SRC_KHR;
    barrier(commands, &change);
  }

  // Null if the instance lacks that extension.
  template <class Function>
  Function function(std::string_view extension, const char* name) const {
    if (std::ranges::count(extensions_, extension) == 0) return nullptr;
    return reinterpret_cast<Function>(vkGetInstanceProcAddr(instance_, name));
  }

  device_facts facts{"Vulkan", "", "", "", false, false, true};
  VkPhysicalDevice gpu{};
  VkDevice handle{};
  VkQueue queue{};
  std::uint32_t family = 0, stamp_bits = 0;
  double tick_ns = 0;
  VkSwapchainKHR swapchain{};
  std::vector<VkImage> images;
  undo_list undo;

 private:
  void make_instance() {
    const auto offered =
        list_of<VkExtensionProperties>(vkEnumerateInstanceExtensionProperties, nullptr);
    for (const char* name :
         {VK_KHR_SURFACE_EXTENSION_NAME, VK_EXT_HEADLESS_SURFACE_EXTENSION_NAME,
          VK_KHR_XLIB_SURFACE_EXTENSION_NAME, VK_EXT_DEBUG_UTILS_EXTENSION_NAME}) {
      for (const VkExtensionProperties& one : offered) {
        if (std::string_view{one.extensionName} == name) extensions_.push_back(name);
      }
    }
    auto application = info_of<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
    application.apiVersion = VK_API_VERSION_1_2;
    auto info = info_of<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
    info.pApplicationInfo = &application;
    info.enabledExtensionCount = static_cast<std::uint32_t>(extensions_.size());
    info.ppEnabledExtensionNames = extensions_.data();
    if (vkCreateInstance(&info, nullptr, &instance_) != VK_SUCCESS) {
      throw cannot_run{"Vulkan does not start. Install the GPU's Vulkan driver"};
    }
    undo.add([this] { vkDestroyInstance(instance_, nullptr); });
  }

  // The first GPU, or else a software renderer.
  void choose_gpu() {
    auto all = info_of<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
    for (VkPhysicalDevice one : list_of<VkPhysicalDevice>(vkEnumeratePhysicalDevices, instance_)) {
      gpu = one;
      vkGetPhysicalDeviceProperties(gpu, &all.properties);
      facts.is_software = all.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
      if (!facts.is_software) break;
    }
    if (gpu == nullptr) throw cannot_run{"Vulkan has no device. Install the GPU's Vulkan driver"};
    facts.device = all.properties.deviceName;
    facts.driver = "driver " + std::to_string(all.properties.driverVersion);
    VkPhysicalDeviceFeatures features{};
    vkGetPhysicalDeviceFeatures(gpu, &features);
    facts.has_statistics = features.pipelineStatisticsQuery != VK_FALSE;
    tick_ns = all.properties.limits.timestampPeriod;
    if (all.properties.apiVersion < VK_API_VERSION_1_2) return;
    auto driver = info_of<VkPhysicalDeviceDriverProperties>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
    all.pNext = &driver;
    vkGetPhysicalDeviceProperties2(gpu, &all);
    facts.driver = std::string{driver.driverName} + " " + driver.driverInfo;
  }

  void make_device(bool presents) {
    const auto families =
        list_of<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, gpu);
    constexpr VkQueueFlags needed = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;
    while (family < families.size() && (families[family].queueFlags & needed) != needed) ++family;
    if (family == families.size()) throw cannot_run{facts.device + " has no graphics queue"};
    stamp_bits = families[family].timestampValidBits;

    const float priority = 1;
    const char* extension = VK_KHR_SWAPCHAIN_EXTENSION_NAME;
    auto queues = info_of<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
    queues.queueFamilyIndex = family;
    queues.queueCount = 1;
    queues.pQueuePriorities = &priority;
    auto info = info_of<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
    info.queueCreateInfoCount = 1;
    info.pQueueCreateInfos = &queues;
    info.enabledExtensionCount = presents ? 1 : 0;
    info.ppEnabledExtensionNames = &extension;
    const VkResult result = vkCreateDevice(gpu, &info, nullptr, &handle);
    if (result == VK_ERROR_EXTENSION_NOT_PRESENT) {
      throw cannot_run{facts.device + " cannot present: it has no swapchains"};
    }
    require(result, "vkCreateDevice");
    undo.add([this] { vkDestroyDevice(handle, nullptr); });
    vkGetDeviceQueue(handle, family, 0, &queue);
  }

  void make_swapchain() {
    VkSurfaceKHR surface{};
    if (const auto create = function<PFN_vkCreateHeadlessSurfaceEXT>(
            VK_EXT_HEADLESS_SURFACE_EXTENSION_NAME, "vkCreateHeadlessSurfaceEXT")) {
      const auto info = info_of<VkHeadlessSurfaceCreateInfoEXT>(
          VK_STRUCTURE_TYPE_HEADLESS_SURFACE_CREATE_INFO_EXT);
      facts.surface = "headless surface";
      if (create(instance_, &info, nullptr, &surface) == VK_SUCCESS && present_to(surface)) return;
    }
    const auto create = function<PFN_vkCreateXlibSurfaceKHR>(VK_KHR_XLIB_SURFACE_EXTENSION_NAME,
                                                             "vkCreateXlibSurfaceKHR");
    const std::optional<x_window> window = open_x_window(window_side);
    if (create != nullptr && window) {
      auto info =
          info_of<VkXlibSurfaceCreateInfoKHR>(VK_STRUCTURE_TYPE_XLIB_SURFACE_CREATE_INFO_KHR);
      info.dpy = window->display;
      info.window = window->id;
      facts.surface = "X window";
      if (create(instance_, &info, nullptr, &surface) == VK_SUCCESS && present_to(surface)) return;
    }
    throw cannot_run{facts.device + " cannot present: it has no headless surface, and " +
                     (window ? "no swapchain for this X display" : "there is no X display")};
  }

  bool present_to(VkSurfaceKHR surface) {
    undo.add([=, this] { vkDestroySurfaceKHR(instance_, surface, nullptr); });
    VkBool32 supported = VK_FALSE;
    vkGetPhysicalDeviceSurfaceSupportKHR(gpu, family, surface, &supported);
    if (supported == VK_FALSE) return false;
    VkSurfaceCapabilitiesKHR limits{};
    if (vkGetPhysicalDeviceSurfaceCapabilitiesKHR(gpu, surface, &limits) < 0) return false;
    const auto formats =
        list_of<VkSurfaceFormatKHR>(vkGetPhysicalDeviceSurfaceFormatsKHR, gpu, surface);
    const auto modes =
        list_of<VkPresentModeKHR>(vkGetPhysicalDeviceSurfacePresentModesKHR, gpu, surface);
    if (formats.empty()) return false;

    auto info = info_of<VkSwapchainCreateInfoKHR>(VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR);
    info.surface = surface;
    info.minImageCount = std::max(limits.minImageCount, limits.maxImageCount == 2 ? 2U : 3U);
    info.imageFormat = formats[0].format;
    info.imageColorSpace = formats[0].colorSpace;
    info.imageExtent = {window_side, window_side};
    info.imageArrayLayers = 1;
    info.imageUsage = VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    info.preTransform = limits.currentTransform;
    info.compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR;
    info.presentMode = VK_PRESENT_MODE_FIFO_KHR;
    for (const VkPresentModeKHR mode :
         {VK_PRESENT_MODE_MAILBOX_KHR, VK_PRESENT_MODE_IMMEDIATE_KHR}) {
      if (std::ranges::count(modes, mode) != 0) info.presentMode = mode;
    }
    if (vkCreateSwapchainKHR(handle, &info, nullptr, &swapchain) != VK_SUCCESS) return false;
    undo.add([this] { vkDestroySwapchainKHR(handle, swapchain, nullptr); });
    if (info.presentMode == VK_PRESENT_MODE_FIFO_KHR) facts.surface += " with vsync";
    images = list_of<VkImage>(vkGetSwapchainImagesKHR, handle, swapchain);
    return true;
  }

  VkInstance instance_{};
  std::vector<const char*> extensions_;
};

}  // namespace game
