// Which of a queue's submits have finished, as fences tell. A fence covers every earlier submit
// too.
//
// A submit has room for one fence. If the app passes its own, that one is polled, until the app is
// about to change it. Otherwise one of the layer's goes with the submit.
#pragma once

#include <gputap/graphics/vulkan_clock.hpp>

namespace gputap::vulkan_layer {

// Not thread-safe. Nothing waits. Only `close` frees what it has made.
class queue_progress {
 public:
  // At most `most_submits` are watched at a time. False if the device lacks a function.
  bool open(const detail::vulkan_finder<VkDevice>& find, std::size_t most_submits) {
    device_ = find.handle;
    watched_.reserve(most_submits);
    own_.reserve(most_submits);
    return find(make_, "vkCreateFence") && find(destroy_, "vkDestroyFence") &&
           find(status_, "vkGetFenceStatus") && find(reset_, "vkResetFences");
  }

  // The queue is idle, or the device lost.
  void close() const {
    for (VkFence fence : own_) destroy_(device_, fence, nullptr);
  }

  // Submits are numbered from 1.
  std::uint64_t next_number() const noexcept { return submitted_ + 1; }

  // True if a submit is unfinished and no fence is left to tell of it, as when the app exports its
  // fences. The next must then have one of the layer's.
  bool is_blind() const noexcept { return watched_.empty() && finished_ != submitted_; }

  // Finds one of the layer's that is unsignalled, and not in use until it is given to `watch`.
  VkResult find_spare(VkFence& fence) {
    const auto spare = std::ranges::find_if(own_, [&](VkFence own) { return !is_watched(own); });
    if (spare != own_.end()) return reset_(device_, 1, &(fence = *spare));
    const VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, nullptr, 0};
    const VkResult code = detail::vulkan_make(make_, device_, info, fence);
    if (code == VK_SUCCESS) own_.push_back(fence);
    return code;
  }

  // The next submit has been made. `fence` is null if it could be given none.
  void watch(VkFence fence) {
    ++submitted_;
    if (fence != VK_NULL_HANDLE) watched_.push_back({fence, submitted_});
  }

  // The app is about to reset, destroy, export or replace this fence, so it gets a last look.
  void let_go(VkFence fence) {
    const auto found = std::ranges::find(watched_, fence, &submit::fence);
    if (found != watched_.end() && !poll(found)) watched_.erase(found);
  }

  bool has_finished(std::uint64_t number) {
    while (finished_ < number && !watched_.empty() && poll(watched_.begin())) {
    }
    return finished_ >= number;
  }

  bool is_lost() const noexcept { return is_lost_; }

 private:
  struct submit {
    VkFence fence;
    std::uint64_t number;
  };

  bool is_watched(VkFence fence) const {
    return std::ranges::find(watched_, fence, &submit::fence) != watched_.end();
  }

  // If it has finished, it and those before it are no longer watched.
  bool poll(std::vector<submit>::iterator asked) {
    const VkResult code = status_(device_, asked->fence);
    is_lost_ |= code == VK_ERROR_DEVICE_LOST;
    if (code != VK_SUCCESS) return false;
    finished_ = asked->number;
    watched_.erase(watched_.begin(), asked + 1);
    return true;
  }

  VkDevice device_ = VK_NULL_HANDLE;
  std::vector<submit> watched_;  // Oldest first.
  std::vector<VkFence> own_;
  std::uint64_t submitted_ = 0;
  std::uint64_t finished_ = 0;
  bool is_lost_ = false;

  PFN_vkCreateFence make_ = nullptr;
  PFN_vkDestroyFence destroy_ = nullptr;
  PFN_vkGetFenceStatus status_ = nullptr;
  PFN_vkResetFences reset_ = nullptr;
};

}  // namespace gputap::vulkan_layer
