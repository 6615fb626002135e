// The built layer, between a stand-in for the loader and the simulated driver.
#pragma once

#include <dlfcn.h>
#include <vulkan/vk_layer.h>

#include <bit>

#include "batches.hpp"
#include "support/recording.hpp"
#include "vulkan/simulated_driver.hpp"
#include "vulkan/span_list.hpp"

namespace gputap::test {

struct layered_setup {
  std::uint32_t gpus = 1;
  const char* engine = nullptr;
  bool is_cpu = false;
  bool host_query_reset = false;
  std::uint32_t queues = 1;  // Of the family that draws.
  const char* extension = nullptr;
  std::uint32_t vendor = 0;
  const void* features = nullptr;  // A chain, in place of the usual one.
};

// Its driver offers calibration only under the KHR name.
class layered_app {
  mock::gpu gpu_;

 public:
  explicit layered_app(const layered_setup& setup = {})
      : driver{gpu_, {.is_cpu = setup.is_cpu, .vendor = setup.vendor}} {
    driver.dispatch_key = self = this;
    void* const library = dlopen(LAYER, RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library != nullptr);
    terms_.loaderLayerInterfaceVersion = 2;
    REQUIRE(reinterpret_cast<PFN_vkNegotiateLoaderLayerInterfaceVersion>(
                dlsym(library, "gputap_vulkan_negotiate"))(&terms_) == VK_SUCCESS);
    make_instance(setup.engine);
    make_device(setup);
    find<PFN_vkGetDeviceQueue>("vkGetDeviceQueue")(device, 0, 0, &queue);
  }

  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(terms_.pfnGetDeviceProcAddr(device, name));
  }

  // A present, and then a batch of 1 ms whose semaphore holds back only its last stage.
  void frame(const void* chain = nullptr) {
    present({swapchain(1)});
    submit(chain);
  }

  static VkSwapchainKHR swapchain(std::uint64_t id) { return std::bit_cast<VkSwapchainKHR>(id); }

  void present(const std::vector<VkSwapchainKHR>& swapchains) {
    VkPresentInfoKHR shown{};
    shown.swapchainCount = static_cast<std::uint32_t>(swapchains.size());
    shown.pSwapchains = swapchains.data();
    CHECK(find<PFN_vkQueuePresentKHR>("vkQueuePresentKHR")(queue, &shown) == VK_SUBOPTIMAL_KHR);
  }

  void submit(const void* chain = nullptr) {
    submit_only(VK_NULL_HANDLE, chain);
    advance(std::chrono::milliseconds{2});
  }

  void advance(std::chrono::nanoseconds time) { gpu_.advance(time); }

  void submit_only(VkFence fence, const void* chain = nullptr) {
    VkCommandBuffer commands = driver.new_commands();
    simulated_driver::list(commands).commands = {{{}, "work", std::chrono::milliseconds{1}}};
    VkSemaphore gate = VK_NULL_HANDLE;
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT;
    const VkSubmitInfo batch{
        VK_STRUCTURE_TYPE_SUBMIT_INFO, chain, 1, &gate, &stage, 1, &commands, 0, nullptr};
    CHECK(find<PFN_vkQueueSubmit>("vkQueueSubmit")(queue, 1, &batch, fence) == VK_SUCCESS);
  }

  span_list finish() {
    find<PFN_vkDestroyDevice>("vkDestroyDevice")(device, nullptr);
    in_instance<PFN_vkDestroyInstance>("vkDestroyInstance")(instance_, nullptr);
    CHECK(driver.live_objects == 0);
    CHECK(driver.submitted_while_pending == 0);
    CHECK(driver.misused_fences == 0);
    CHECK(driver.stamps_without_reset == 0);
    CHECK(driver.copies_without_result == 0);
    REQUIRE(static_cast<bool>(run_.stop()));
    return span_list{capture_path()};
  }

  std::string capture_path() const { return folder_ / "run.gputap"; }

  // The loader finds the functions of an instance's extensions here.
  template <class Function>
  Function in_instance(const char* name) const {
    return reinterpret_cast<Function>(terms_.pfnGetInstanceProcAddr(instance_, name));
  }

  simulated_driver driver;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  std::vector<std::string> extensions;     // Those that the driver was asked for.
  VkPipelineStageFlags waited_stages = 0;  // Of the last batch, as the driver saw it.
  VkPhysicalDeviceFeatures enabled_features{};
  int polls_left = 0;  // Until the driver says "done". Each takes 100 us.

  std::chrono::nanoseconds call_time{};  // Of each call that may hitch.
  int names_given = 0;

 private:
  void make_instance(const char* engine) {
    VkLayerInstanceLink below{nullptr, find_below<VkInstance>, nullptr};
    auto link = detail::vulkan_info<VkLayerInstanceCreateInfo>(
        VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    link.u.pLayerInfo = &below;
    auto app = detail::vulkan_info<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
    app.pEngineName = engine;
    app.apiVersion = VK_API_VERSION_1_1;
    auto info = detail::vulkan_info<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
    info.pNext = &link;
    info.pApplicationInfo = &app;
    REQUIRE(in_instance<PFN_vkCreateInstance>("vkCreateInstance")(&info, nullptr, &instance_) ==
            VK_SUCCESS);
  }

  void make_device(const layered_setup& setup) {
    auto features = detail::vulkan_info<VkPhysicalDeviceVulkan12Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    features.hostQueryReset = setup.host_query_reset ? VK_TRUE : VK_FALSE;
    const std::vector physical(setup.gpus, handle<VkPhysicalDevice>());
    const VkDeviceGroupDeviceCreateInfo group{VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO,
                                              &features, setup.gpus, physical.data()};
    VkLayerDeviceLink below{nullptr, find_below<VkInstance>, find_below<VkDevice>};
    constexpr VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
    VkLayerDeviceCreateInfo link{
        type, setup.features == nullptr ? &group : setup.features, VK_LAYER_LINK_INFO, {&below}};
    VkLayerDeviceCreateInfo data{type, &link, VK_LOADER_DATA_CALLBACK, {}};
    data.u.pfnSetDeviceLoaderData = [](VkDevice, void*) { return VK_SUCCESS; };
    auto info = detail::vulkan_info<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
    info.pNext = &data;
    const VkDeviceQueueCreateInfo queues{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, setup.queues, nullptr};
    info.queueCreateInfoCount = 1;
    info.pQueueCreateInfos = &queues;
    info.enabledExtensionCount = setup.extension == nullptr ? 0 : 1;
    info.ppEnabledExtensionNames = &setup.extension;
    REQUIRE(in_instance<PFN_vkCreateDevice>("vkCreateDevice")(physical[0], &info, nullptr,
                                                              &device) == VK_SUCCESS);
  }

  // As the loader's do, each starts with a pointer that its relatives share.
  template <class Handle>
  static Handle handle() {
    return reinterpret_cast<Handle>(&self);
  }

  template <class Handle>
  static PFN_vkVoidFunction find_below(Handle handle, const char* name) {
    static const auto functions = own_functions();
    if (const auto found = functions.find(name); found != functions.end()) return found->second;
    std::string other = name;
    if (other.find("Calibrate") != std::string::npos) {
      if (!other.ends_with("KHR") || self->extensions.empty()) return nullptr;
      other.replace(other.size() - 3, 3, "EXT");
    }
    return simulated_driver::find(handle, other.c_str());
  }

  bool answers_poll() {
    gpu_.advance(std::chrono::microseconds{100});
    return --polls_left == 0;
  }

  static std::map<std::string, PFN_vkVoidFunction> own_functions() {
    std::map<std::string, PFN_vkVoidFunction> table;
#define PROVIDE(name, ...) \
  table[#name] = reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##name>(__VA_ARGS__))
    PROVIDE(vkCreateInstance, [](auto, auto, auto* out) {
      *out = handle<VkInstance>();
      return VK_SUCCESS;
    });
    PROVIDE(vkEnumerateDeviceExtensionProperties, [](auto, auto, auto* count, auto* out) {
      *count = 1;
      if (out != nullptr) *out = {"VK_KHR_calibrated_timestamps", 1};
      return VK_SUCCESS;
    });
    PROVIDE(vkCreateDevice, [](auto, auto* info, auto, auto* out) {
      self->extensions.assign(info->ppEnabledExtensionNames,
                              info->ppEnabledExtensionNames + info->enabledExtensionCount);
      const auto* const chained = vulkan_layer::find_in_chain<VkPhysicalDeviceFeatures2>(
          info->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
      CHECK((chained == nullptr || info->pEnabledFeatures == nullptr));
      if (info->pEnabledFeatures != nullptr) self->enabled_features = *info->pEnabledFeatures;
      if (chained != nullptr) self->enabled_features = chained->features;
      *out = handle<VkDevice>();
      return VK_SUCCESS;
    });
    PROVIDE(vkGetDeviceQueue, [](auto, auto family, auto, auto* out) {
      static std::array<void*, 2> queues;
      queues.at(family) = self;
      *out = reinterpret_cast<VkQueue>(&queues[family]);
    });
    PROVIDE(vkQueueSubmit, [](auto, auto count, auto* batches, auto fence) {
      if (count != 0 && batches->waitSemaphoreCount != 0)
        self->waited_stages = batches->pWaitDstStageMask[0];
      return self->driver.submit({batches, count}, fence);
    });
    PROVIDE(vkAcquireNextImageKHR, [](auto...) { return VK_SUCCESS; });
    PROVIDE(vkDestroySwapchainKHR, [](auto...) {});
    PROVIDE(vkQueuePresentKHR, [](auto...) { return VK_SUBOPTIMAL_KHR; });
    PROVIDE(vkAcquireNextImage2KHR, [](auto, auto* info, auto* image) {
      *image = info->deviceMask;
      return VK_SUBOPTIMAL_KHR;
    });
    PROVIDE(vkWaitSemaphores, [](auto, auto, auto timeout_ns) {
      self->gpu_.advance(std::chrono::nanoseconds{static_cast<std::int64_t>(timeout_ns)});
      return VK_TIMEOUT;
    });
    const auto time_out = [](auto...) {
      return self->polls_left == 0 || self->answers_poll() ? VK_SUCCESS : VK_TIMEOUT;
    };
    PROVIDE(vkWaitSemaphoresKHR, time_out);
    PROVIDE(vkWaitForFences, time_out);
    PROVIDE(vkGetEventStatus,
            [](auto...) { return self->answers_poll() ? VK_EVENT_SET : VK_EVENT_RESET; });
    PROVIDE(vkGetSemaphoreCounterValue, [](auto, auto semaphore, auto* value) {
      *value = (self->answers_poll() ? 8 : 7) + std::bit_cast<std::uint64_t>(semaphore);
      return VK_SUCCESS;
    });
    PROVIDE(vkWaitForPresentKHR, [](auto, auto, auto id, auto timeout_ns) {
      self->gpu_.advance(std::chrono::nanoseconds{static_cast<std::int64_t>(timeout_ns)});
      return id == 3 ? VK_TIMEOUT : VK_SUCCESS;
    });
    const auto take_time = [](auto...) {
      self->gpu_.advance(self->call_time);
      errno = EXDEV;
      return VK_INCOMPLETE;
    };
    PROVIDE(vkCreateGraphicsPipelines, take_time);
    PROVIDE(vkCreateComputePipelines, take_time);
    PROVIDE(vkCreateSwapchainKHR, take_time);
    PROVIDE(vkFlushMappedMemoryRanges, take_time);
    PROVIDE(vkFreeMemory, [](auto...) {
      self->gpu_.advance(self->call_time);
      --self->driver.live_objects;
    });
    PROVIDE(vkDestroyShaderModule, [](auto...) {});
    PROVIDE(vkSetDebugUtilsObjectNameEXT, [](auto...) {
      ++self->names_given;
      return VK_SUCCESS;
    });
    PROVIDE(vkDestroyDevice, [](auto...) {});
    PROVIDE(vkDestroyInstance, [](auto...) {});
#undef PROVIDE
    return table;
  }

  static inline layered_app* self = nullptr;

  scratch_folder folder_;
  recording run_{{.output = folder_ / "run.gputap", .clock = gpu_.clock()}};
  VkNegotiateLayerInterface terms_{};
  VkInstance instance_ = VK_NULL_HANDLE;
};

}  // namespace gputap::test
