// An app that knows nothing of gputap, and has passes of each shape that Vulkan allows. It runs one
// recording three times, and prints the pixels that it drew.
#include <array>
#include <bit>
#include <span>

#include "compute_device.hpp"

namespace {

using example::info;
using example::must;

constexpr std::uint32_t target_bytes = 2 * 64 * 64 * 4;

VkDeviceMemory allocate(VkDevice device, const VkMemoryRequirements& needs) {
  const VkMemoryAllocateInfo wanted{
      VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
      static_cast<std::uint32_t>(std::countr_zero(needs.memoryTypeBits))};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  must(vkAllocateMemory(device, &wanted, nullptr, &memory), "allocate memory");
  return memory;
}

// An image of two layers, for two views.
struct target {
  target(VkDevice of, std::uint32_t width) : device{of}, size{width} {
    auto wanted = info<VkImageCreateInfo>(VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO);
    wanted.imageType = VK_IMAGE_TYPE_2D;
    wanted.format = VK_FORMAT_R8G8B8A8_UNORM;
    wanted.extent = {size, size, 1};
    wanted.mipLevels = 1;
    wanted.arrayLayers = 2;
    wanted.samples = VK_SAMPLE_COUNT_1_BIT;
    wanted.usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    must(vkCreateImage(device, &wanted, nullptr, &image), "make an image");
    VkMemoryRequirements needs{};
    vkGetImageMemoryRequirements(device, image, &needs);
    memory = allocate(device, needs);
    must(vkBindImageMemory(device, image, memory, 0), "bind memory");
    const VkImageViewCreateInfo whole{VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                      nullptr,
                                      0,
                                      image,
                                      VK_IMAGE_VIEW_TYPE_2D_ARRAY,
                                      wanted.format,
                                      {},
                                      layers};
    must(vkCreateImageView(device, &whole, nullptr, &view), "make a view");
  }
  target(const target&) = delete;
  target& operator=(const target&) = delete;
  ~target() {
    vkDestroyImageView(device, view, nullptr);
    vkDestroyImage(device, image, nullptr);
    vkFreeMemory(device, memory, nullptr);
  }

  void discard(VkCommandBuffer commands) const {
    const VkImageMemoryBarrier layout{VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                      nullptr,
                                      VK_ACCESS_MEMORY_WRITE_BIT,
                                      VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                                      VK_IMAGE_LAYOUT_UNDEFINED,
                                      VK_IMAGE_LAYOUT_GENERAL,
                                      VK_QUEUE_FAMILY_IGNORED,
                                      VK_QUEUE_FAMILY_IGNORED,
                                      image,
                                      layers};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, nullptr, 0, nullptr, 1, &layout);
  }

  // Clears it, unless it resumes, and then paints a square.
  void render(VkCommandBuffer commands, std::uint32_t square, VkRenderingFlags flags,
              std::uint32_t views) const {
    auto colour = info<VkRenderingAttachmentInfo>(VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO);
    colour.imageView = view;
    colour.imageLayout = VK_IMAGE_LAYOUT_GENERAL;
    colour.loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR;
    const VkRenderingInfo pass{VK_STRUCTURE_TYPE_RENDERING_INFO,
                               nullptr,
                               flags,
                               {{}, {size, size}},
                               2,
                               views,
                               1,
                               &colour,
                               nullptr,
                               nullptr};
    vkCmdBeginRendering(commands, &pass);
    const VkClearAttachment paint{
        VK_IMAGE_ASPECT_COLOR_BIT, 0, {{{1, static_cast<float>(square) / 32, 0, 1}}}};
    const VkClearRect where{{{}, {square, square}}, 0, 1};
    vkCmdClearAttachments(commands, 1, &paint, 1, &where);
    vkCmdEndRendering(commands);
  }

  static constexpr VkImageSubresourceRange layers{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 2};

  VkDevice device;
  std::uint32_t size;
  VkImage image = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  VkImageView view = VK_NULL_HANDLE;
};

void wait_for_all(VkCommandBuffer commands,
                  VkPipelineStageFlags before = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT) {
  const VkMemoryBarrier writes{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                               VK_ACCESS_MEMORY_WRITE_BIT,
                               VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, before, 0, 1, &writes, 0,
                       nullptr, 0, nullptr);
}

VkCommandBuffer begin_buffer(example::compute_device& gpu, VkCommandBufferLevel level) {
  const VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                        gpu.pool, level, 1};
  must(vkAllocateCommandBuffers(gpu.device, &one, &gpu.commands), "make a command buffer");
  gpu.begin_commands(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  return gpu.commands;
}

}  // namespace

int main() {
  example::compute_device gpu;
  const auto push = [&](const char* text) {
    const VkDebugUtilsLabelEXT label{VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, nullptr, text, {}};
    reinterpret_cast<PFN_vkCmdBeginDebugUtilsLabelEXT>(
        vkGetInstanceProcAddr(gpu.instance, "vkCmdBeginDebugUtilsLabelEXT"))(gpu.commands, &label);
  };
  const auto pop = reinterpret_cast<PFN_vkCmdEndDebugUtilsLabelEXT>(
      vkGetDeviceProcAddr(gpu.device, "vkCmdEndDebugUtilsLabelEXT"));
  const target sky{gpu.device, 16};
  const target scene{gpu.device, 64};
  const target eyes{gpu.device, 32};

  VkCommandBuffer secondary = begin_buffer(gpu, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
  gpu.churn(2);
  must(vkEndCommandBuffer(secondary), "end a command buffer");

  VkCommandBuffer first = begin_buffer(gpu, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  push("frame");
  wait_for_all(first);
  vkCmdFillBuffer(first, gpu.buffer, 0, VK_WHOLE_SIZE, 0);
  wait_for_all(first);
  push("simulate");
  gpu.churn(3);
  gpu.churn(5);
  pop(first);
  vkCmdExecuteCommands(first, 1, &secondary);
  for (const target* const each : {&sky, &scene, &eyes}) each->discard(first);
  push("sky");
  sky.render(first, 4, 0, 0);
  pop(first);
  scene.render(first, 30, VK_RENDERING_SUSPENDING_BIT, 0);
  must(vkEndCommandBuffer(first), "end a command buffer");

  VkCommandBuffer second = begin_buffer(gpu, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  scene.render(second, 10, VK_RENDERING_RESUMING_BIT, 0);
  eyes.render(second, 20, 0, 3);
  wait_for_all(second);
  VkDeviceSize end = target_bytes;  // The dispatches' results come first.
  for (const target* const each : {&sky, &scene, &eyes}) {
    const VkBufferImageCopy all{
        end, 0, 0, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 2}, {}, {each->size, each->size, 1}};
    vkCmdCopyImageToBuffer(second, each->image, VK_IMAGE_LAYOUT_GENERAL, gpu.buffer, 1, &all);
    end += target_bytes;
  }
  pop(second);
  wait_for_all(second, VK_PIPELINE_STAGE_HOST_BIT);
  must(vkEndCommandBuffer(second), "end a command buffer");

  const std::array buffers{first, second};
  const VkSubmitInfo batch{
      VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 2, buffers.data(), 0, nullptr};
  // The validation layer of SDK 1.3.239 aborts if a secondary with queries is pending twice.
  for (int run = 0; run < 3; ++run) {
    must(vkQueueSubmit(gpu.queue, 1, &batch, VK_NULL_HANDLE), "submit");
    must(vkQueueWaitIdle(gpu.queue), "wait for the queue");
  }

  void* mapped = nullptr;
  must(vkMapMemory(gpu.device, gpu.memory, 0, end, 0, &mapped), "map memory");
  for (const std::uint32_t word :
       std::span{static_cast<const std::uint32_t*>(mapped), static_cast<std::size_t>(end / 4)})
    std::printf("%x\n", word);
}
