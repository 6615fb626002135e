// A device's command buffers, each with the recorder of its passes.
#pragma once

#include "../batches.hpp"
#include "pass_recorder.hpp"

#include <map>
#include <unordered_set>

namespace gputap::vulkan_layer {

// Thread-safe, given that the app holds a pool while it uses the pool's buffers. It knows only the
// pools whose buffers can have passes, and none before `open`.
class command_buffers {
 public:
  pass_queries queries;

  // `queues` has, for each family, how many the app made; or 0 if their passes cannot be timed.
  void open(std::vector<std::uint32_t> queues) { queues_ = std::move(queues); }
  bool is_open() const noexcept { return !queues_.empty(); }

  // No batch holds a list any more.
  void close() {
    ++removals;
    recorders_.clear();
    queries.blocks.close();
  }

  void add_pool(VkCommandPool handle, const VkCommandPoolCreateInfo& info) {
    const std::uint32_t family = info.queueFamilyIndex;
    if (family >= queues_.size() || queues_[family] == 0 ||
        (info.flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT) != 0)
      return;
    const std::lock_guard lock{mutex_};
    pools_[handle].has_several_queues = queues_[family] > 1;
  }

  void reset_pool(VkCommandPool handle) {
    const std::shared_lock lock{mutex_};
    const auto found = pools_.find(handle);
    if (found == pools_.end()) return;
    for (VkCommandBuffer buffer : found->second.buffers) {
      if (pass_recorder* const recorder = find(buffer)) recorder->reset();
    }
  }

  void remove_pool(VkCommandPool handle) {
    const std::lock_guard lock{mutex_};
    const auto removed = pools_.extract(handle);
    if (!removed) return;
    ++removals;
    for (VkCommandBuffer buffer : removed.mapped().buffers) recorders_.erase(buffer);
  }

  void add(const VkCommandBufferAllocateInfo& info, const VkCommandBuffer* buffers) {
    const std::lock_guard lock{mutex_};
    const auto found = pools_.find(info.commandPool);
    if (found == pools_.end()) return;
    for (VkCommandBuffer buffer : std::span{buffers, info.commandBufferCount}) {
      found->second.buffers.insert(buffer);
      recorders_.try_emplace(buffer, queries, buffer, info.level != VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                             found->second.has_several_queues);
    }
  }

  void remove(VkCommandPool handle, std::span<const VkCommandBuffer> buffers) {
    const std::lock_guard lock{mutex_};
    const auto found = pools_.find(handle);
    if (found == pools_.end()) return;
    ++removals;
    for (VkCommandBuffer buffer : buffers) {
      found->second.buffers.erase(buffer);
      recorders_.erase(buffer);
    }
  }

  // Null if it has none. A thread mostly asks about the same buffer again, which takes no lock.
  pass_recorder* recorder_of(VkCommandBuffer buffer) {
    static constinit thread_local found_recorder latest;
    if (!is_open()) return nullptr;
    const std::uint64_t now = removals.load(std::memory_order_relaxed);
    if (latest.buffer != buffer || latest.removals != now || latest.recorder == nullptr) {
      const std::shared_lock lock{mutex_};
      latest = {buffer, now, find(buffer)};
    }
    return latest.recorder;
  }

  // Null if it has neither passes nor labels.
  shared_pass_list list_of(VkCommandBuffer buffer) const {
    const std::shared_lock lock{mutex_};
    const auto found = recorders_.find(buffer);
    return found == recorders_.end() ? nullptr : found->second.list();
  }

  template <class Entry>
  void find_lists(std::span<const Entry> buffers, std::vector<shared_pass_list>& out) const {
    for (const Entry& each : buffers) {
      if (shared_pass_list list = list_of(handle_of(each))) out.push_back(std::move(list));
    }
  }

 private:
  struct pool {
    bool has_several_queues = false;
    std::unordered_set<VkCommandBuffer> buffers;
  };

  struct found_recorder {
    VkCommandBuffer buffer = VK_NULL_HANDLE;
    std::uint64_t removals = 0;  // A new buffer may have an old one's handle.
    pass_recorder* recorder = nullptr;
  };

  static inline std::atomic<std::uint64_t> removals{0};

  pass_recorder* find(VkCommandBuffer buffer) {
    const auto found = recorders_.find(buffer);
    return found == recorders_.end() ? nullptr : &found->second;
  }

  std::vector<std::uint32_t> queues_;
  mutable std::shared_mutex mutex_;
  std::map<VkCommandPool, pool> pools_;
  std::unordered_map<VkCommandBuffer, pass_recorder> recorders_;
};

}  // namespace gputap::vulkan_layer
