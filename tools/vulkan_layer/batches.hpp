// Copies of an app's batches with command buffers added at each end.
//
// A semaphore holds back only the stages that its wait names, so a first timestamp could be written
// while the work still waits. The copies' waits hold back every stage.
#pragma once

#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <span>
#include <vector>

namespace gputap::vulkan_layer {

template <class Info>
const Info* find_in_chain(const void* chain, VkStructureType type) {
  const auto* link = static_cast<const VkBaseInStructure*>(chain);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<const Info*>(link);
}

inline std::span<const VkCommandBuffer> commands_of(const VkSubmitInfo& batch) {
  return {batch.pCommandBuffers, batch.commandBufferCount};
}
inline std::span<const VkCommandBufferSubmitInfo> commands_of(const VkSubmitInfo2& batch) {
  return {batch.pCommandBufferInfos, batch.commandBufferInfoCount};
}

inline VkCommandBuffer handle_of(VkCommandBuffer commands) { return commands; }
inline VkCommandBuffer handle_of(const VkCommandBufferSubmitInfo& info) {
  return info.commandBuffer;
}

// `last` may be null.
struct added_commands {
  VkCommandBuffer before;
  VkCommandBuffer after;
  VkCommandBuffer last;

  std::uint32_t count() const noexcept { return last == VK_NULL_HANDLE ? 2 : 3; }
};

inline bool chain_allows_more(const void* chain) {
  const auto* const protection =
      find_in_chain<VkProtectedSubmitInfo>(chain, VK_STRUCTURE_TYPE_PROTECTED_SUBMIT_INFO);
  return (protection == nullptr || protection->protectedSubmit == VK_FALSE) &&
         find_in_chain<void>(chain, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO) == nullptr &&
         find_in_chain<void>(chain, VK_STRUCTURE_TYPE_PERFORMANCE_QUERY_SUBMIT_INFO_KHR) == nullptr;
}

inline bool can_be_wrapped(const VkSubmitInfo& batch) { return chain_allows_more(batch.pNext); }
inline bool can_be_wrapped(const VkSubmitInfo2& batch) {
  return (batch.flags & VK_SUBMIT_PROTECTED_BIT) == 0 && chain_allows_more(batch.pNext);
}

// Holds the arrays that one copy points to, and is reused so that a steady app allocates nothing.
template <class Batch>
class batch_arrays;

template <>
class batch_arrays<VkSubmitInfo> {
 public:
  // All that can throw.
  void copy(const VkSubmitInfo& batch) {
    commands_.resize(std::size_t{batch.commandBufferCount} + 3);
    std::copy_n(batch.pCommandBuffers, batch.commandBufferCount, commands_.begin() + 1);
    stages_.assign(batch.waitSemaphoreCount, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  }

  void wrap(VkSubmitInfo& batch, const added_commands& added) noexcept {
    commands_.front() = added.before;
    commands_.rbegin()[1] = added.after;
    commands_.back() = added.last;
    batch.commandBufferCount += added.count();
    batch.pCommandBuffers = commands_.data();
    batch.pWaitDstStageMask = stages_.data();
  }

 private:
  std::vector<VkCommandBuffer> commands_;
  std::vector<VkPipelineStageFlags> stages_;
};

template <>
class batch_arrays<VkSubmitInfo2> {
 public:
  void copy(const VkSubmitInfo2& batch) {
    commands_.resize(std::size_t{batch.commandBufferInfoCount} + 3);
    std::copy_n(batch.pCommandBufferInfos, batch.commandBufferInfoCount, commands_.begin() + 1);
    const std::span waits{batch.pWaitSemaphoreInfos, batch.waitSemaphoreInfoCount};
    waits_.assign(waits.begin(), waits.end());
    for (VkSemaphoreSubmitInfo& wait : waits_) {
      wait.stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT;
    }
  }

  void wrap(VkSubmitInfo2& batch, const added_commands& added) noexcept {
    constexpr VkStructureType type = VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO;
    commands_.front() = {type, nullptr, added.before, 0};
    commands_.rbegin()[1] = {type, nullptr, added.after, 0};
    commands_.back() = {type, nullptr, added.last, 0};
    batch.commandBufferInfoCount += added.count();
    batch.pCommandBufferInfos = commands_.data();
    batch.pWaitSemaphoreInfos = waits_.data();
  }

 private:
  std::vector<VkCommandBufferSubmitInfo> commands_;
  std::vector<VkSemaphoreSubmitInfo> waits_;
};

template <class Batch>
struct batch_copies {
  std::vector<Batch> batches;
  std::vector<batch_arrays<Batch>> arrays;

  void copy(std::span<const Batch> originals) {
    batches.assign(originals.begin(), originals.end());
    arrays.resize(std::max(arrays.size(), batches.size()));
    for (std::size_t i = 0; i < batches.size(); ++i) arrays[i].copy(batches[i]);
  }
};

}  // namespace gputap::vulkan_layer
