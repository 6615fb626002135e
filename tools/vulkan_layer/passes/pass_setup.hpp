// What a new device needs for its passes to be timed and counted.
#pragma once

#include "../../injected/pass_settings.hpp"
#include "command_buffers.hpp"

#include <vulkan/vk_layer.h>

namespace gputap::vulkan_layer {

template <class Info>
bool enables(const Info& info, std::string_view extension) {
  return std::any_of(info.ppEnabledExtensionNames,
                     info.ppEnabledExtensionNames + info.enabledExtensionCount,
                     [&](const char* name) { return name == extension; });
}

// Enables the feature `pipelineStatisticsQuery` in the layer's copy of a device's description, for
// as long as it lives. The app's structures may be read-only, so one that lies behind others of the
// app's in the chain cannot be replaced.
class statistics_feature {
 public:
  statistics_feature(const detail::vulkan_finder<VkInstance>& find, VkPhysicalDevice physical,
                     VkDeviceCreateInfo& info) {
    PFN_vkGetPhysicalDeviceFeatures describe = nullptr;
    VkPhysicalDeviceFeatures offered{};
    if (find(describe, "vkGetPhysicalDeviceFeatures")) describe(physical, &offered);
    if (offered.pipelineStatisticsQuery == VK_FALSE || counts_in_each_tile(find, physical)) return;
    const auto* const chained = find_in_chain<VkPhysicalDeviceFeatures2>(
        info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
    if (chained == nullptr) {
      if (info.pEnabledFeatures != nullptr) features_.features = *info.pEnabledFeatures;
      info.pEnabledFeatures = &features_.features;
    } else if (chained->features.pipelineStatisticsQuery == VK_FALSE && !replace(*chained, info)) {
      return;
    }
    features_.features.pipelineStatisticsQuery = VK_TRUE;
    is_enabled_ = true;
  }

  statistics_feature(const statistics_feature&) = delete;
  statistics_feature& operator=(const statistics_feature&) = delete;
  ~statistics_feature() {
    if (link_ != nullptr) *link_ = replaced_;
  }

  bool is_enabled() const noexcept { return is_enabled_; }

 private:
  // On Adreno, a query inside a pass stalls each tile twice, and counts its vertices again.
  static bool counts_in_each_tile(const detail::vulkan_finder<VkInstance>& find,
                                  VkPhysicalDevice physical) {
    constexpr std::uint32_t qualcomm = 0x5143;
    PFN_vkGetPhysicalDeviceProperties describe = nullptr;
    VkPhysicalDeviceProperties properties{};
    if (find(describe, "vkGetPhysicalDeviceProperties")) describe(physical, &properties);
    return properties.vendorID == qualcomm;
  }

  bool replace(const VkPhysicalDeviceFeatures2& chained, VkDeviceCreateInfo& info) {
    const void** link = &info.pNext;
    while (*link != &chained) {
      auto* const entry = static_cast<VkLayerDeviceCreateInfo*>(const_cast<void*>(*link));
      if (entry->sType != VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO) return false;
      link = &entry->pNext;
    }
    features_ = chained;
    link_ = link;
    replaced_ = std::exchange(*link, &features_);
    return true;
  }

  VkPhysicalDeviceFeatures2 features_{};
  const void** link_ = nullptr;
  const void* replaced_ = nullptr;
  bool is_enabled_ = false;
};

// A vendor's counter query may demand to be a buffer's last command.
inline bool wants_passes(const VkDeviceCreateInfo& info) {
  return injected::wanted_pass_detail() != injected::pass_detail::none &&
         !enables(info, "VK_KHR_performance_query");
}

// Only a queue that draws or computes can reset queries and copy their results.
inline void open_passes(command_buffers& buffers, queue_below below, const VkDeviceCreateInfo& info,
                        bool has_statistics) {
  buffers.queries.has_statistics = has_statistics;
  const bool has_meshes = enables(info, "VK_EXT_mesh_shader") ||
                          enables(info, "VK_NV_mesh_shader") ||
                          enables(info, "VK_HUAWEI_cluster_culling_shader");
  if (!buffers.queries.open(below, /*counts_geometry=*/!has_meshes)) return;
  std::vector<std::uint32_t> queues;
  for (const auto& wanted : std::span{info.pQueueCreateInfos, info.queueCreateInfoCount}) {
    const std::uint32_t family = below.queue.family = wanted.queueFamilyIndex;
    const auto clock = detail::vulkan_clock::open(below.queue, below.get_device_proc_addr);
    if (!clock || !clock->can_reset_queries()) continue;
    buffers.queries.in_software = clock->format().in_software;
    queues.resize(std::max<std::size_t>(queues.size(), family + 1));
    queues[family] += wanted.queueCount;
  }
  buffers.open(std::move(queues));
}

}  // namespace gputap::vulkan_layer
