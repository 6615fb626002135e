// An app that does what the example and vkcube do not. The layer's profiler records it.
#include <gputap/graphics/vulkan.hpp>

#include <bit>
#include <thread>

#include "../support/sandbox.hpp"
#include "compute_device.hpp"

namespace {

using example::must;

// Scopes inside a render pass, with few queries and no host reset.
void draw_in_render_pass(const example::compute_device& gpu) {
  gputap::vulkan_timer timer{
      {vkGetInstanceProcAddr, gpu.instance, gpu.physical_device, gpu.device, gpu.family},
      {.max_scopes = 8, .max_views = 2}};
  auto pass = example::info<VkRenderingInfo>(VK_STRUCTURE_TYPE_RENDERING_INFO);
  pass.renderArea.extent = {16, 16};
  pass.layerCount = 1;
  for (int frame = 0; frame < 20; ++frame) {
    GPUTAP_FRAME();
    timer.reset_queries(gpu.queue);
    gpu.begin_commands();
    vkCmdBeginRendering(gpu.commands, &pass);
    {
      GPUTAP_VULKAN_SCOPE(timer, gpu.commands, "inside");
    }
    vkCmdEndRendering(gpu.commands);
    gpu.submit_and_wait();
  }
}

// A scope around a dispatch that follows a render pass, with no barrier between.
void dispatch_after_render_pass(const example::compute_device& gpu) {
  gputap::vulkan_timer timer{
      {vkGetInstanceProcAddr, gpu.instance, gpu.physical_device, gpu.device, gpu.family, true}};
  auto pass = example::info<VkRenderingInfo>(VK_STRUCTURE_TYPE_RENDERING_INFO);
  pass.renderArea.extent = {16, 16};
  pass.layerCount = 1;
  for (int frame = 0; frame < 21; ++frame) {
    GPUTAP_FRAME();
    gpu.begin_commands();
    vkCmdBeginRendering(gpu.commands, &pass);
    vkCmdEndRendering(gpu.commands);
    {
      GPUTAP_VULKAN_SCOPE(timer, gpu.commands, "dispatch");
      vkCmdDispatch(gpu.commands, 256, 1, 1);
    }
    gpu.submit_and_wait();
  }
}

// Its batch waits for a signal that the host gives later.
void submit_and_signal(const example::compute_device& gpu) {
  const VkSemaphoreTypeCreateInfo kind{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE, 0};
  const VkSemaphoreCreateInfo wanted{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kind, 0};
  VkSemaphore gate = VK_NULL_HANDLE;
  must(vkCreateSemaphore(gpu.device, &wanted, nullptr, &gate), "make a semaphore");
  gpu.begin_commands();
  gpu.churn(1);
  must(vkEndCommandBuffer(gpu.commands), "end a command buffer");
  const VkSemaphoreSubmitInfo wait{VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, gate, 1,
                                   VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT,  0};
  const VkCommandBufferSubmitInfo commands{VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr,
                                           gpu.commands, 0};
  const VkSubmitInfo2 batch{
      VK_STRUCTURE_TYPE_SUBMIT_INFO_2, nullptr, 0, 1, &wait, 1, &commands, 0, nullptr};
  must(vkQueueSubmit2(gpu.queue, 1, &batch, VK_NULL_HANDLE), "submit");
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  GPUTAP_MARK("signal");
  const VkSemaphoreSignalInfo open{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, gate, 1};
  must(vkSignalSemaphore(gpu.device, &open), "signal");
  must(vkDeviceWaitIdle(gpu.device), "wait for the device");
  vkDestroySemaphore(gpu.device, gate, nullptr);
}

// It leaves a GPU span, and no scope.
void submit_and_poll(const example::compute_device& gpu) {
  const VkFenceCreateInfo wanted{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, nullptr, 0};
  VkFence done = VK_NULL_HANDLE;
  must(vkCreateFence(gpu.device, &wanted, nullptr, &done), "make a fence");
  gpu.begin_commands();
  must(vkEndCommandBuffer(gpu.commands), "end a command buffer");
  auto batch = example::info<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  batch.commandBufferCount = 1;
  batch.pCommandBuffers = &gpu.commands;
  must(vkQueueSubmit(gpu.queue, 1, &batch, done), "submit");
  while (vkGetFenceStatus(gpu.device, done) == VK_NOT_READY) std::this_thread::yield();
  vkDestroyFence(gpu.device, done, nullptr);
}

// It opens nothing once it has its device, and lasts long enough for a profiler to do all that it
// does from time to time.
bool submit_in_sandbox(const example::compute_device& gpu, bool on_all_threads) {
  if (!gputap::test::forbid_opening(on_all_threads)) return false;
  for (int batch = 0; batch < 8; ++batch) {
    gpu.begin_commands();
    gpu.submit_and_wait();
    std::this_thread::sleep_for(std::chrono::milliseconds{30});
  }
  return true;
}

// It names some memory, and its own allocator holds up the call that frees that.
void free_named_memory() {
  const char* const extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  const VkInstanceCreateInfo with_names{
      VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, nullptr, 0, nullptr, 1, &extension};
  VkInstance instance = VK_NULL_HANDLE;
  must(vkCreateInstance(&with_names, nullptr, &instance), "make an instance");
  std::uint32_t count = 1;
  VkPhysicalDevice physical = VK_NULL_HANDLE;
  vkEnumeratePhysicalDevices(instance, &count, &physical);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
  auto wanted = example::info<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  wanted.queueCreateInfoCount = 1;
  wanted.pQueueCreateInfos = &queue;
  VkDevice device = VK_NULL_HANDLE;
  must(vkCreateDevice(physical, &wanted, nullptr, &device), "make a device");

  VkAllocationCallbacks slow{};
  slow.pfnAllocation = [](void*, std::size_t size, auto...) { return std::malloc(size); };
  slow.pfnReallocation = [](void*, void* old, std::size_t size, auto...) {
    return std::realloc(old, size);
  };
  slow.pfnFree = [](void*, void* freed) {
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
    std::free(freed);
  };
  const VkMemoryAllocateInfo size{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, 4096, 0};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  must(vkAllocateMemory(device, &size, &slow, &memory), "allocate memory");
  const VkDebugUtilsObjectNameInfoEXT name{VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
                                           nullptr, VK_OBJECT_TYPE_DEVICE_MEMORY,
                                           std::bit_cast<std::uint64_t>(memory), "staging"};
  must(reinterpret_cast<PFN_vkSetDebugUtilsObjectNameEXT>(
           vkGetInstanceProcAddr(instance, "vkSetDebugUtilsObjectNameEXT"))(device, &name),
       "name the memory");
  vkFreeMemory(device, memory, &slow);
  vkDestroyDevice(device, nullptr);
  vkDestroyInstance(instance, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  if (const std::string_view habit = argc > 1 ? argv[1] : ""; habit.starts_with("sandbox")) {
    return submit_in_sandbox(example::compute_device{}, habit == "sandbox-all") ? 0 : 3;
  }
  if (argc > 1 && std::string_view{argv[1]} == "poll") {
    submit_and_poll(example::compute_device{});
    return 0;
  }
  if (argc > 1 && std::string_view{argv[1]} == "dispatch") {
    dispatch_after_render_pass(example::compute_device{});
    return 0;
  }
  if (argc > 1 && std::string_view{argv[1]} == "names") {
    free_named_memory();
    return 0;
  }
  if (argc > 1) {  // A hazard that only synchronization validation finds.
    const example::compute_device gpu;
    gpu.begin_commands();
    vkCmdFillBuffer(gpu.commands, gpu.buffer, 0, 4, 1);
    vkCmdFillBuffer(gpu.commands, gpu.buffer, 0, 4, 2);
    gpu.submit_and_wait();
    return 0;
  }
  draw_in_render_pass(example::compute_device{});
  const example::compute_device second{/*calibrates=*/false};
  submit_and_signal(second);
  return vkGetDeviceProcAddr(second.device, "vkGetCalibratedTimestampsEXT") == nullptr ? 0 : 3;
}
