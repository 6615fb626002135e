// A simulated Vulkan driver for the real loader, which does nothing. Its device is a discrete GPU
// with one queue, on which a batch is over when it has been submitted.
#include <vulkan/vk_icd.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "idle_driver.hpp"

namespace gputap::bench {
namespace {

constexpr std::size_t word_bytes = sizeof(std::uint64_t);

// It writes a timestamp to `to`, or with a pool, copies that many of its results there.
struct command {
  std::uint64_t* to = nullptr;
  VkQueryPool pool{};
  std::uint32_t first = 0, count = 0;
  VkDeviceSize stride = 0;
};

// Every handle leads to one of these, which lasts as long as the process.
struct object {
  std::uintptr_t loader_data = ICD_LOADER_MAGIC;
  std::vector<std::uint64_t> words{};  // A pool's results, or the contents of memory.
  VkDeviceSize bytes = 0;              // Of a buffer.
  std::uint64_t* memory = nullptr;     // Of a buffer.
  std::uint32_t words_per_query = 1;   // Of a pool.
  std::vector<command> commands{};     // Of a command buffer.
};

template <class Handle>
object& object_of(Handle handle) {
  return *reinterpret_cast<object*>(handle);
}

template <class Handle>
VkResult make(Handle* out, object made = {}) {
  static std::deque<object> all;
  *out = reinterpret_cast<Handle>(&all.emplace_back(std::move(made)));
  return VK_SUCCESS;
}

template <class Handle>
Handle the_only() {
  static object one;
  return reinterpret_cast<Handle>(&one);
}

template <class Item>
VkResult list(std::uint32_t* count, Item* out, std::initializer_list<Item> items) {
  *count = std::min(out == nullptr ? UINT32_MAX : *count, static_cast<std::uint32_t>(items.size()));
  if (out != nullptr) std::copy_n(items.begin(), *count, out);
  return VK_SUCCESS;
}

VkResult make_anything(VkDevice, const void*, const void*, void** out) { return make(out); }

VkResult make_queries(VkDevice, const VkQueryPoolCreateInfo* info, const VkAllocationCallbacks*,
                      VkQueryPool* out) {
  constexpr std::uint64_t any_count = 150;
  object pool;
  if (info->queryType == VK_QUERY_TYPE_PIPELINE_STATISTICS) {
    pool.words_per_query = static_cast<std::uint32_t>(std::popcount(info->pipelineStatistics));
  }
  pool.words.assign(std::size_t{info->queryCount} * pool.words_per_query, any_count);
  return make(out, std::move(pool));
}

// They are always asked for in 64 bits.
VkResult get_results(VkDevice, VkQueryPool handle, std::uint32_t first, std::uint32_t count,
                     std::size_t, void* data, VkDeviceSize stride, VkQueryResultFlags flags) {
  const object& pool = object_of(handle);
  const std::size_t words_apart = stride / word_bytes;
  for (std::size_t i = 0; i < count; ++i) {
    std::uint64_t* const end =
        std::copy_n(&pool.words[(first + i) * pool.words_per_query], pool.words_per_query,
                    static_cast<std::uint64_t*>(data) + i * words_apart);
    if ((flags & VK_QUERY_RESULT_WITH_AVAILABILITY_BIT) != 0) *end = 1;
  }
  return VK_SUCCESS;
}

VkResult submit(VkQueue, std::uint32_t count, const VkSubmitInfo* batches, VkFence) {
  std::uint64_t now_ns = idle_clock_ns();
  for (const VkSubmitInfo& batch : std::span{batches, count}) {
    for (VkCommandBuffer commands : std::span{batch.pCommandBuffers, batch.commandBufferCount}) {
      for (const command& one : object_of(commands).commands) {
        if (one.pool == VkQueryPool{})
          *one.to = ++now_ns;
        else
          get_results({}, one.pool, one.first, one.count, 0, one.to, one.stride, 0);
      }
    }
  }
  return VK_SUCCESS;
}

void describe(VkPhysicalDevice, VkPhysicalDeviceProperties* out) {
  *out = {VK_API_VERSION_1_2, 0,  0,  0, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
          "simulated",        {}, {}, {}};
  out->limits.timestampPeriod = 1;
}

void list_features(VkPhysicalDevice, VkPhysicalDeviceFeatures* out) {
  *out = {};
  out->pipelineStatisticsQuery = VK_TRUE;
}

PFN_vkVoidFunction find(std::string_view name);

std::map<std::string_view, PFN_vkVoidFunction> answering_functions() {
  std::map<std::string_view, PFN_vkVoidFunction> table;
#define PROVIDE(name, ...) \
  table[#name] = reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##name>(__VA_ARGS__))
  PROVIDE(vkGetDeviceProcAddr, [](auto, auto* name) { return find(name); });
  PROVIDE(vkCreateInstance, [](auto, auto, auto* out) { return make(out); });
  PROVIDE(vkEnumerateInstanceVersion, [](auto* out) {
    *out = VK_API_VERSION_1_2;
    return VK_SUCCESS;
  });
  PROVIDE(vkEnumerateInstanceExtensionProperties, [](auto, auto* count, auto* out) {
    return list(count, out, {{"VK_KHR_surface", 1}, {"VK_EXT_headless_surface", 1}});
  });
  PROVIDE(vkEnumerateDeviceExtensionProperties, [](auto, auto, auto* count, auto* out) {
    return list(count, out, {{"VK_KHR_swapchain", 1}, {"VK_EXT_calibrated_timestamps", 1}});
  });
  PROVIDE(vkEnumeratePhysicalDevices, [](auto, auto* count, auto* out) {
    return list(count, out, {the_only<VkPhysicalDevice>()});
  });
  PROVIDE(vkGetPhysicalDeviceProperties, describe);
  PROVIDE(vkGetPhysicalDeviceProperties2,
          [](auto gpu, auto* out) { describe(gpu, &out->properties); });
  PROVIDE(vkGetPhysicalDeviceFeatures, list_features);
  PROVIDE(vkGetPhysicalDeviceQueueFamilyProperties, [](auto, auto* count, auto* out) {
    list(count, out, {{VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, 1, 64, {}}});
  });
  PROVIDE(vkGetPhysicalDeviceMemoryProperties,
          [](auto, auto* out) { *out = {1, {{UINT32_MAX, 0}}, 1, {{1 << 30, 0}}}; });
  PROVIDE(vkGetPhysicalDeviceSurfaceSupportKHR, [](auto, auto, auto, auto* out) {
    *out = VK_TRUE;
    return VK_SUCCESS;
  });
  PROVIDE(vkGetPhysicalDeviceSurfaceFormatsKHR, [](auto, auto, auto* count, auto* out) {
    return list(count, out, {{VK_FORMAT_R8G8B8A8_UNORM, VK_COLOR_SPACE_SRGB_NONLINEAR_KHR}});
  });
  PROVIDE(vkGetSwapchainImagesKHR, [](auto, auto, auto* count, auto* out) {
    return list(count, out, {the_only<VkImage>()});
  });
  PROVIDE(vkGetDeviceQueue, [](auto, auto, auto, auto* out) { *out = the_only<VkQueue>(); });
  PROVIDE(vkGetImageMemoryRequirements, [](auto, auto, auto* out) { *out = {word_bytes, 8, 1}; });
  PROVIDE(vkCreateBuffer,
          [](auto, auto* info, auto, auto* out) { return make(out, {.bytes = info->size}); });
  PROVIDE(vkGetBufferMemoryRequirements,
          [](auto, auto buffer, auto* out) { *out = {object_of(buffer).bytes, 8, 1}; });
  PROVIDE(vkAllocateMemory, [](auto, auto* info, auto, auto* out) {
    return make(out, {.words = std::vector<std::uint64_t>(info->allocationSize / word_bytes)});
  });
  PROVIDE(vkBindBufferMemory, [](auto, auto buffer, auto memory, auto) {
    object_of(buffer).memory = object_of(memory).words.data();
    return VK_SUCCESS;
  });
  PROVIDE(vkMapMemory, [](auto, auto memory, auto, auto, auto, void** out) {
    *out = object_of(memory).words.data();
    return VK_SUCCESS;
  });
  PROVIDE(vkCreateGraphicsPipelines,
          [](auto, auto, auto, auto, auto, auto* out) { return make(out); });
  PROVIDE(vkAllocateCommandBuffers, [](auto, auto* info, auto* out) {
    for (VkCommandBuffer& commands : std::span{out, info->commandBufferCount}) make(&commands);
    return VK_SUCCESS;
  });
  PROVIDE(vkBeginCommandBuffer, [](auto commands, auto) {
    object_of(commands).commands.clear();
    return VK_SUCCESS;
  });
  PROVIDE(vkCmdWriteTimestamp, [](auto commands, auto, auto pool, auto query) {
    object_of(commands).commands.push_back({&object_of(pool).words[query]});
  });
  PROVIDE(vkCmdCopyQueryPoolResults, [](auto commands, auto pool, auto first, auto count,
                                        auto buffer, auto offset, auto stride, auto) {
    object_of(commands).commands.push_back(
        {&object_of(buffer).memory[offset / word_bytes], pool, first, count, stride});
  });
  PROVIDE(vkGetPhysicalDeviceCalibrateableTimeDomainsEXT, [](auto, auto* count, auto* out) {
    return list(count, out, {VK_TIME_DOMAIN_DEVICE_EXT});
  });
  PROVIDE(vkGetCalibratedTimestampsEXT, [](auto, auto, auto, auto* out, auto) {
    *out = idle_clock_ns();
    return VK_SUCCESS;
  });
  PROVIDE(vkCreateQueryPool, make_queries);
  PROVIDE(vkGetQueryPoolResults, get_results);
  PROVIDE(vkQueueSubmit, submit);
#undef PROVIDE
  table["vkGetCalibratedTimestampsKHR"] = nullptr;
  // The loader stands in for these.
  table["vkCreateHeadlessSurfaceEXT"] = table["vkDestroySurfaceKHR"] = nullptr;
  table["vk_icdGetPhysicalDeviceProcAddr"] = table["vk_icdNegotiateLoaderICDInterfaceVersion"] =
      nullptr;
  return table;
}

PFN_vkVoidFunction find(std::string_view name) {
  static const auto functions = answering_functions();
  if (const auto found = functions.find(name); found != functions.end()) return found->second;
  return name.starts_with("vkCreate") ? reinterpret_cast<PFN_vkVoidFunction>(make_anything)
                                      : reinterpret_cast<PFN_vkVoidFunction>(do_nothing);
}

}  // namespace
}  // namespace gputap::bench

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" VkResult vk_icdNegotiateLoaderICDInterfaceVersion(std::uint32_t* version) {
  *version = std::min(*version, 5U);
  return VK_SUCCESS;
}

extern "C" PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance, const char* name) {
  return gputap::bench::find(name);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
