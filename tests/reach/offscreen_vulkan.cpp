// A Vulkan app that never presents: offscreen-vulkan FRAMES [boundaries]. Each frame calls
// vkQueueSubmit twice, and submits or waits once in each other way. Its labelled command buffer is
// recorded only once.
#include <string>

#include "compute_device.hpp"

namespace {

using example::info;
using example::must;

// VK_EXT_frame_boundary, which is newer than Debian 12's headers.
constexpr const char* boundary_extension = "VK_EXT_frame_boundary";
struct boundary_features {
  std::int32_t type = 1'000'375'000;
  void* next = nullptr;
  VkBool32 frame_boundary = VK_FALSE;
};
struct boundary {
  std::int32_t type = 1'000'375'001;
  const void* next = nullptr;
  VkFlags flags = 0;  // 1 ends a frame.
  std::uint64_t frame = 0;
  std::uint32_t image_count = 0;
  const VkImage* images = nullptr;
  std::uint32_t buffer_count = 0;
  const VkBuffer* buffers = nullptr;
  std::uint64_t tag_name = 0;
  std::size_t tag_size = 0;
  const void* tag = nullptr;
};

// As an app would, it asks before it enables the extension.
void make_device_with_boundaries(const example::compute_device& gpu) {
  boundary_features offered;
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &offered, {}};
  vkGetPhysicalDeviceFeatures2(gpu.physical_device, &features);
  must(offered.frame_boundary == VK_TRUE ? VK_SUCCESS : VK_ERROR_FEATURE_NOT_PRESENT,
       "find frameBoundary");
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, gpu.family, 1, &priority};
  const VkDeviceCreateInfo wanted{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  &offered,
                                  0,
                                  1,
                                  &queue,
                                  0,
                                  nullptr,
                                  1,
                                  &boundary_extension,
                                  nullptr};
  VkDevice device = VK_NULL_HANDLE;
  must(vkCreateDevice(gpu.physical_device, &wanted, nullptr, &device), "enable the extension");
  vkDestroyDevice(device, nullptr);
}

template <class Function>
Function find(const example::compute_device& gpu, const char* name) {
  return reinterpret_cast<Function>(vkGetInstanceProcAddr(gpu.instance, name));
}

VkDebugUtilsLabelEXT label(const char* text) {
  return {VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, nullptr, text, {}};
}

void record_commands(const example::compute_device& gpu) {
  const VkDebugUtilsLabelEXT step = label("step");
  gpu.begin_commands(0);
  find<PFN_vkCmdBeginDebugUtilsLabelEXT>(gpu, "vkCmdBeginDebugUtilsLabelEXT")(gpu.commands, &step);
  gpu.churn(1);
  find<PFN_vkCmdEndDebugUtilsLabelEXT>(gpu, "vkCmdEndDebugUtilsLabelEXT")(gpu.commands);
  must(vkEndCommandBuffer(gpu.commands), "end a command buffer");
}

void run_frame(const example::compute_device& gpu, VkFence done, int frame, bool has_boundaries) {
  const std::string name = "Frame " + std::to_string(frame);
  const VkDebugUtilsLabelEXT mark = label(name.c_str());
  find<PFN_vkQueueInsertDebugUtilsLabelEXT>(gpu, "vkQueueInsertDebugUtilsLabelEXT")(gpu.queue,
                                                                                    &mark);
  boundary part{.frame = static_cast<std::uint64_t>(frame)};
  auto batch = info<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  if (has_boundaries) batch.pNext = &part;
  must(vkQueueSubmit(gpu.queue, 1, &batch, VK_NULL_HANDLE), "submit");
  part.flags = 1;
  batch.commandBufferCount = 1;
  batch.pCommandBuffers = &gpu.commands;
  must(vkResetFences(gpu.device, 1, &done), "reset a fence");
  vkWaitForFences(gpu.device, 1, &done, VK_TRUE, 0);  // This one times out.
  must(vkQueueSubmit(gpu.queue, 1, &batch, done), "submit");
  must(vkWaitForFences(gpu.device, 1, &done, VK_TRUE, UINT64_MAX), "wait for a fence");
  must(vkQueueWaitIdle(gpu.queue), "wait for the queue");
  must(vkDeviceWaitIdle(gpu.device), "wait for the device");
}

void signal_and_wait(const example::compute_device& gpu, VkSemaphore timeline,
                     std::uint64_t value) {
  const VkSemaphoreSubmitInfo signal{
      VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, timeline, value,
      VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,    0};
  const VkSubmitInfo2 batch{
      VK_STRUCTURE_TYPE_SUBMIT_INFO_2, nullptr, 0, 0, nullptr, 0, nullptr, 1, &signal};
  must(vkQueueSubmit2(gpu.queue, 1, &batch, VK_NULL_HANDLE), "submit");
  const VkSemaphoreWaitInfo wait{
      VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &timeline, &value};
  must(vkWaitSemaphores(gpu.device, &wait, UINT64_MAX), "wait for a semaphore");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const example::compute_device gpu;
  if (argc > 2) make_device_with_boundaries(gpu);
  record_commands(gpu);
  const VkFenceCreateInfo wanted{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, nullptr, 0};
  VkFence done = VK_NULL_HANDLE;
  must(vkCreateFence(gpu.device, &wanted, nullptr, &done), "make a fence");
  const VkSemaphoreTypeCreateInfo kind{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE, 0};
  const VkSemaphoreCreateInfo counter{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kind, 0};
  VkSemaphore timeline = VK_NULL_HANDLE;
  must(vkCreateSemaphore(gpu.device, &counter, nullptr, &timeline), "make a semaphore");
  for (int frame = 1; frame <= std::stoi(argv[1]); ++frame) {
    signal_and_wait(gpu, timeline, static_cast<std::uint64_t>(frame));
    run_frame(gpu, done, frame, argc > 2);
  }
  vkDestroySemaphore(gpu.device, timeline, nullptr);
  vkDestroyFence(gpu.device, done, nullptr);
}
