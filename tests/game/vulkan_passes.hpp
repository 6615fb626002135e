// The commands that the Vulkan game records, and the pipeline and buffers that they need.
#pragma once

#include "vulkan_device.hpp"

// These are generated, and include nothing themselves.
#include <game_material.h>
#include <game_pass.h>

namespace game {

class vulkan_passes {
 public:
  explicit vulkan_passes(vulkan_device& device)
      : target_{make_buffer(device, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)},
        copy_{make_buffer(device, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT)},
        push_label_{device.function<PFN_vkCmdBeginDebugUtilsLabelEXT>(
            VK_EXT_DEBUG_UTILS_EXTENSION_NAME, "vkCmdBeginDebugUtilsLabelEXT")},
        pop_label_{device.function<PFN_vkCmdEndDebugUtilsLabelEXT>(
            VK_EXT_DEBUG_UTILS_EXTENSION_NAME, "vkCmdEndDebugUtilsLabelEXT")} {
    const VkDescriptorSetLayoutBinding binding{0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                               VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
    auto info = info_of<VkDescriptorSetLayoutCreateInfo>(
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO);
    info.bindingCount = 1;
    info.pBindings = &binding;
    VkDescriptorSetLayout bindings =
        device.make(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout, info);
    make_pipeline(device, bindings);
    bind_target(device, bindings);
  }

  void run(VkCommandBuffer commands, const char* name, pass_load load) const {
    auto label = info_of<VkDebugUtilsLabelEXT>(VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT);
    label.pLabelName = name;
    if (push_label_ != nullptr) push_label_(commands, &label);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_, 0, 1, &set_, 0,
                            nullptr);
    vkCmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof load, &load);
    vkCmdDispatch(commands, (load.side + 7) / 8, (load.side + 7) / 8, 1);
    barrier(commands, nullptr);
    if (pop_label_ != nullptr) pop_label_(commands);
  }

  void copy_to_host(VkCommandBuffer commands) const {
    const VkBufferCopy all{0, 0, target_bytes};
    vkCmdCopyBuffer(commands, target_, copy_, 1, &all);
    barrier(commands, nullptr);
  }

  void compile_material(VkDevice device, std::uint32_t variant) const {
    const VkSpecializationMapEntry entry{0, 0, sizeof variant};
    const VkSpecializationInfo constants{1, &entry, sizeof variant, &variant};
    vkDestroyPipeline(device, compile(device, material_, &constants), nullptr);
  }

  // Leaves a swapchain's image ready to present.
  static void paint(VkCommandBuffer commands, VkImage image, float shade) {
    auto change = info_of<VkImageMemoryBarrier>(VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER);
    change.image = image;
    change.subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    change.srcQueueFamilyIndex = change.dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED;
    change.srcAccessMask = change.dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
    change.newLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    barrier(commands, &change);
    const VkClearColorValue colour{{0, shade, 0.5F, 1}};
    vkCmdClearColorImage(commands, image, change.newLayout, &colour, 1, &change.subresourceRange);
    change.oldLayout = change.newLayout;
    change.newLayout = VK_IMAGE_LAYOUT_PRESENT_SRC_KHR;
    barrier(commands, &change);
  }

 private:
  static constexpr VkDeviceSize target_bytes = sizeof(float) * target_side * target_side;

  // Nothing after it starts until everything before it has ended.
  static void barrier(VkCommandBuffer commands, const VkImageMemoryBarrier* image) {
    auto memory = info_of<VkMemoryBarrier>(VK_STRUCTURE_TYPE_MEMORY_BARRIER);
    memory.srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT;
    memory.dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 1, &memory, 0, nullptr,
                         image != nullptr ? 1 : 0, image);
  }

  static VkBuffer make_buffer(vulkan_device& device, VkMemoryPropertyFlags wanted) {
    auto info = info_of<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
    info.size = target_bytes;
    info.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VkBuffer buffer = device.make(vkCreateBuffer, vkDestroyBuffer, info);
    VkMemoryRequirements needs{};
    vkGetBufferMemoryRequirements(device.handle, buffer, &needs);
    const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                       device.memory_type(needs.memoryTypeBits, wanted)};
    VkDeviceMemory bytes = device.make(vkAllocateMemory, vkFreeMemory, request);
    require(vkBindBufferMemory(device.handle, buffer, bytes, 0), "vkBindBufferMemory");
    return buffer;
  }

  static VkShaderModule make_shader(vulkan_device& device, std::span<const std::uint32_t> code) {
    auto info = info_of<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
    info.codeSize = code.size_bytes();
    info.pCode = code.data();
    return device.make(vkCreateShaderModule, vkDestroyShaderModule, info);
  }

  VkPipeline compile(VkDevice device, VkShaderModule shader,
                     const VkSpecializationInfo* constants) const {
    auto info =
        info_of<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
    info.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
    info.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
    info.stage.module = shader;
    info.stage.pName = "main";
    info.stage.pSpecializationInfo = constants;
    info.layout = layout_;
    VkPipeline pipeline{};
    require(vkCreateComputePipelines(device, {}, 1, &info, nullptr, &pipeline),
            "vkCreateComputePipelines");
    return pipeline;
  }

  void make_pipeline(vulkan_device& device, VkDescriptorSetLayout bindings) {
    const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(pass_load)};
    auto layout =
        info_of<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
    layout.setLayoutCount = layout.pushConstantRangeCount = 1;
    layout.pSetLayouts = &bindings;
    layout.pPushConstantRanges = &constants;
    layout_ = device.make(vkCreatePipelineLayout, vkDestroyPipelineLayout, layout);

    material_ = make_shader(device, game_material_code);
    pipeline_ = compile(device.handle, make_shader(device, game_pass_code), nullptr);
    device.undo.add([handle = device.handle, pipeline = pipeline_] {
      vkDestroyPipeline(handle, pipeline, nullptr);
    });
  }

  void bind_target(vulkan_device& device, VkDescriptorSetLayout bindings) {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
    auto pool = info_of<VkDescriptorPoolCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO);
    pool.maxSets = pool.poolSizeCount = 1;
    pool.pPoolSizes = &size;
    const VkDescriptorSetAllocateInfo request{
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
        device.make(vkCreateDescriptorPool, vkDestroyDescriptorPool, pool), 1, &bindings};
    require(vkAllocateDescriptorSets(device.handle, &request, &set_), "vkAllocateDescriptorSets");
    const VkDescriptorBufferInfo whole{target_, 0, VK_WHOLE_SIZE};
    auto write = info_of<VkWriteDescriptorSet>(VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET);
    write.dstSet = set_;
    write.descriptorCount = 1;
    write.descriptorType = size.type;
    write.pBufferInfo = &whole;
    vkUpdateDescriptorSets(device.handle, 1, &write, 0, nullptr);
  }

  VkBuffer target_, copy_;
  PFN_vkCmdBeginDebugUtilsLabelEXT push_label_;
  PFN_vkCmdEndDebugUtilsLabelEXT pop_label_;
  VkPipelineLayout layout_{};
  VkShaderModule material_{};
  VkPipeline pipeline_{};
  VkDescriptorSet set_{};
};

}  // namespace game
