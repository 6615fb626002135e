// A swapchain for the benchmarks' apps. A frame is one command buffer, which is recorded anew.
#pragma once

#include "../tests/game/vulkan_device.hpp"

namespace gputap::bench {

// Failures are thrown.
class vulkan_window {
 public:
  vulkan_window() {
    using game::info_of;
    auto pool = info_of<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
    pool.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
    pool.queueFamilyIndex = device.family;
    const VkCommandBufferAllocateInfo request{
        VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
        device.make(vkCreateCommandPool, vkDestroyCommandPool, pool),
        VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    game::require(vkAllocateCommandBuffers(device.handle, &request, &commands_),
                  "vkAllocateCommandBuffers");
    done_ = device.make(vkCreateFence, vkDestroyFence,
                        info_of<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO));
  }

  // Runs what `record` puts in the command buffer, clears an image, waits for both, and presents.
  template <class Record>
  void draw(Record record) const {
    using game::info_of;
    using game::require;
    std::uint32_t image = 0;
    require(vkAcquireNextImageKHR(device.handle, device.swapchain, UINT64_MAX, {}, done_, &image),
            "vkAcquireNextImageKHR");
    wait();
    const auto usage =
        info_of<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
    require(vkBeginCommandBuffer(commands_, &usage), "vkBeginCommandBuffer");
    record(commands_);
    device.paint(commands_, image, 0);
    require(vkEndCommandBuffer(commands_), "vkEndCommandBuffer");
    auto batch = info_of<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
    batch.commandBufferCount = 1;
    batch.pCommandBuffers = &commands_;
    require(vkQueueSubmit(device.queue, 1, &batch, done_), "vkQueueSubmit");
    wait();
    auto shown = info_of<VkPresentInfoKHR>(VK_STRUCTURE_TYPE_PRESENT_INFO_KHR);
    shown.swapchainCount = 1;
    shown.pSwapchains = &device.swapchain;
    shown.pImageIndices = &image;
    require(vkQueuePresentKHR(device.queue, &shown), "vkQueuePresentKHR");
  }

  game::vulkan_device device{true};

 private:
  void wait() const {
    game::require(vkWaitForFences(device.handle, 1, &done_, VK_TRUE, UINT64_MAX),
                  "vkWaitForFences");
    game::require(vkResetFences(device.handle, 1, &done_), "vkResetFences");
  }

  VkCommandBuffer commands_{};
  VkFence done_{};
};

}  // namespace gputap::bench
