// The commands that the Vulkan game records, and the compute pipeline and buffers that they need.
#pragma once

#include "vulkan_scene.hpp"

// These are generated, and include nothing themselves.
#include <game_material.h>
#include <game_pass.h>

namespace game {

class vulkan_passes {
 public:
  explicit vulkan_passes(vulkan_device& device)
      : scene_{device, target_side},
        target_{make_buffer(device, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)},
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

  // `stamp` is called just inside the label, before and after all that the label holds.
  template <class Stamp>
  void run(VkCommandBuffer commands, const char* name, bool computes, pass_load load,
           Stamp stamp) const {
    auto label = info_of<VkDebugUtilsLabelEXT>(VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT);
    label.pLabelName = name;
    if (push_label_ != nullptr) push_label_(commands, &label);
    stamp();
    if (computes) {
      vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_);
      vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_, 0, 1, &set_, 0,
                              nullptr);
      vkCmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof load, &load);
      vkCmdDispatch(commands, load.side / 8, load.side / 8, 1);
    } else {
      scene_.begin(commands, load);
      vkCmdDraw(commands, 3 * load.triangles, 1, 0, 0);
      vkCmdEndRenderPass(commands);
    }
    barrier(commands, nullptr);
    stamp();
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

 private:
  static constexpr VkDeviceSize target_bytes = sizeof(float) * target_side * target_side;

  static VkBuffer make_buffer(vulkan_device& device, VkMemoryPropertyFlags wanted) {
    auto info = info_of<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
    info.size = target_bytes;
    info.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VkBuffer buffer = device.make(vkCreateBuffer, vkDestroyBuffer, info);
    VkMemoryRequirements needs{};
    vkGetBufferMemoryRequirements(device.handle, buffer, &needs);
    VkDeviceMemory bytes = device.allocate(needs, wanted);
    require(vkBindBufferMemory(device.handle, buffer, bytes, 0), "vkBindBufferMemory");
    return buffer;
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

    material_ = device.make_shader(game_material_code);
    pipeline_ = compile(device.handle, device.make_shader(game_pass_code), nullptr);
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

  vulkan_scene scene_;
  VkBuffer target_, copy_;
  PFN_vkCmdBeginDebugUtilsLabelEXT push_label_;
  PFN_vkCmdEndDebugUtilsLabelEXT pop_label_;
  VkPipelineLayout layout_{};
  VkShaderModule material_{};
  VkPipeline pipeline_{};
  VkDescriptorSet set_{};
};

}  // namespace game
