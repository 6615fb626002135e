// Each pass is a label around a render pass. A frame is one command buffer, which is recorded anew.
#include "../../tests/game/vulkan_scene.hpp"
#include "frames.hpp"

namespace gputap::bench {

void with_vulkan_frames(const std::function<void(const frame_drawer&)>& use) {
  using game::info_of;
  using game::require;
  game::vulkan_device device{true};
  const game::vulkan_scene scene{device, target_side};
  auto pool = info_of<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  pool.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
  pool.queueFamilyIndex = device.family;
  const VkCommandBufferAllocateInfo request{
      VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
      device.make(vkCreateCommandPool, vkDestroyCommandPool, pool), VK_COMMAND_BUFFER_LEVEL_PRIMARY,
      1};
  VkCommandBuffer commands{};
  require(vkAllocateCommandBuffers(device.handle, &request, &commands), "vkAllocateCommandBuffers");
  VkFence done = device.make(vkCreateFence, vkDestroyFence,
                             info_of<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO));
  const auto wait = [&] {
    require(vkWaitForFences(device.handle, 1, &done, VK_TRUE, UINT64_MAX), "vkWaitForFences");
    require(vkResetFences(device.handle, 1, &done), "vkResetFences");
  };
  const auto push_label = device.function<PFN_vkCmdBeginDebugUtilsLabelEXT>(
      VK_EXT_DEBUG_UTILS_EXTENSION_NAME, "vkCmdBeginDebugUtilsLabelEXT");
  const auto pop_label = device.function<PFN_vkCmdEndDebugUtilsLabelEXT>(
      VK_EXT_DEBUG_UTILS_EXTENSION_NAME, "vkCmdEndDebugUtilsLabelEXT");
  if (push_label == nullptr) throw std::runtime_error{"Vulkan has no VK_EXT_debug_utils"};

  use([&, labels = pass_labels()](unsigned draws) {
    std::uint32_t image = 0;
    require(vkAcquireNextImageKHR(device.handle, device.swapchain, UINT64_MAX, {}, done, &image),
            "vkAcquireNextImageKHR");
    wait();
    const auto usage =
        info_of<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
    require(vkBeginCommandBuffer(commands, &usage), "vkBeginCommandBuffer");
    auto label = info_of<VkDebugUtilsLabelEXT>(VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT);
    for (const std::string& name : labels) {
      label.pLabelName = name.c_str();
      push_label(commands, &label);
      scene.begin(commands, {target_side});
      for (unsigned i = 0; i < draws; ++i) vkCmdDraw(commands, 3, 1, 3, 0);
      vkCmdEndRenderPass(commands);
      pop_label(commands);
    }
    device.paint(commands, image, 0);
    require(vkEndCommandBuffer(commands), "vkEndCommandBuffer");
    auto batch = info_of<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
    batch.commandBufferCount = 1;
    batch.pCommandBuffers = &commands;
    require(vkQueueSubmit(device.queue, 1, &batch, done), "vkQueueSubmit");
    wait();
    auto shown = info_of<VkPresentInfoKHR>(VK_STRUCTURE_TYPE_PRESENT_INFO_KHR);
    shown.swapchainCount = 1;
    shown.pSwapchains = &device.swapchain;
    shown.pImageIndices = &image;
    require(vkQueuePresentKHR(device.queue, &shown), "vkQueuePresentKHR");
  });
}

}  // namespace gputap::bench
