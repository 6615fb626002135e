// A render pass with a target of its own, and the pipeline that shades a square of that.
#pragma once

#include "vulkan_device.hpp"

// These are generated, and include nothing themselves.
#include <game_corner.h>
#include <game_shade.h>

namespace game {

class vulkan_scene {
 public:
  vulkan_scene(vulkan_device& device, std::uint32_t side) {
    make_render_pass(device);
    make_target(device, side);
    make_pipeline(device);
  }

  // The caller draws, and ends the render pass.
  void begin(VkCommandBuffer commands, pass_load load) const {
    auto info = info_of<VkRenderPassBeginInfo>(VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO);
    info.renderPass = pass_;
    info.framebuffer = target_;
    info.renderArea.extent = {load.side, load.side};
    const float width = 2 * static_cast<float>(load.side);
    const VkViewport viewport{0, 0, width, width, 0, 1};
    vkCmdBeginRenderPass(commands, &info, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline_);
    vkCmdSetViewport(commands, 0, 1, &viewport);
    vkCmdSetScissor(commands, 0, 1, &info.renderArea);
    vkCmdPushConstants(commands, layout_, VK_SHADER_STAGE_FRAGMENT_BIT, 0, sizeof load, &load);
  }

 private:
  static constexpr VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;

  void make_render_pass(vulkan_device& device) {
    VkAttachmentDescription colour{};
    colour.format = format;
    colour.samples = VK_SAMPLE_COUNT_1_BIT;
    colour.loadOp = colour.stencilLoadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE;
    colour.finalLayout = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL;
    const VkAttachmentReference reference{0, colour.finalLayout};
    VkSubpassDescription subpass{};
    subpass.colorAttachmentCount = 1;
    subpass.pColorAttachments = &reference;
    constexpr VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT;
    constexpr VkAccessFlags write = VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT;
    const VkSubpassDependency after_last{VK_SUBPASS_EXTERNAL, 0, stage, stage, write, write, 0};
    auto info = info_of<VkRenderPassCreateInfo>(VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO);
    info.attachmentCount = info.subpassCount = info.dependencyCount = 1;
    info.pAttachments = &colour;
    info.pSubpasses = &subpass;
    info.pDependencies = &after_last;
    pass_ = device.make(vkCreateRenderPass, vkDestroyRenderPass, info);
  }

  void make_target(vulkan_device& device, std::uint32_t side) {
    auto image = info_of<VkImageCreateInfo>(VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO);
    image.imageType = VK_IMAGE_TYPE_2D;
    image.format = format;
    image.extent = {side, side, 1};
    image.mipLevels = image.arrayLayers = 1;
    image.samples = VK_SAMPLE_COUNT_1_BIT;
    image.usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    auto view = info_of<VkImageViewCreateInfo>(VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO);
    view.image = device.make(vkCreateImage, vkDestroyImage, image);
    VkMemoryRequirements needs{};
    vkGetImageMemoryRequirements(device.handle, view.image, &needs);
    VkDeviceMemory bytes = device.allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    require(vkBindImageMemory(device.handle, view.image, bytes, 0), "vkBindImageMemory");
    view.viewType = VK_IMAGE_VIEW_TYPE_2D;
    view.format = format;
    view.subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    VkImageView pixels = device.make(vkCreateImageView, vkDestroyImageView, view);
    target_ = device.make(vkCreateFramebuffer, vkDestroyFramebuffer,
                          VkFramebufferCreateInfo{VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
                                                  nullptr, 0, pass_, 1, &pixels, side, side, 1});
  }

  void make_pipeline(vulkan_device& device) {
    const VkPushConstantRange constants{VK_SHADER_STAGE_FRAGMENT_BIT, 0, sizeof(pass_load)};
    layout_ = device.make(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                          VkPipelineLayoutCreateInfo{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                                     nullptr, 0, 0, nullptr, 1, &constants});
    const auto stage = [&](VkShaderStageFlagBits which, std::span<const std::uint32_t> code) {
      return VkPipelineShaderStageCreateInfo{VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             nullptr,
                                             0,
                                             which,
                                             device.make_shader(code),
                                             "main",
                                             nullptr};
    };
    const std::array stages{stage(VK_SHADER_STAGE_VERTEX_BIT, game_corner_code),
                            stage(VK_SHADER_STAGE_FRAGMENT_BIT, game_shade_code)};
    const auto input = info_of<VkPipelineVertexInputStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO);
    auto assembly = info_of<VkPipelineInputAssemblyStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO);
    assembly.topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST;
    auto viewport = info_of<VkPipelineViewportStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO);
    viewport.viewportCount = viewport.scissorCount = 1;
    auto raster = info_of<VkPipelineRasterizationStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO);
    raster.lineWidth = 1;
    auto samples = info_of<VkPipelineMultisampleStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO);
    samples.rasterizationSamples = VK_SAMPLE_COUNT_1_BIT;
    VkPipelineColorBlendAttachmentState colour{};
    colour.colorWriteMask = VK_COLOR_COMPONENT_R_BIT | VK_COLOR_COMPONENT_G_BIT |
                            VK_COLOR_COMPONENT_B_BIT | VK_COLOR_COMPONENT_A_BIT;
    auto blend = info_of<VkPipelineColorBlendStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO);
    blend.attachmentCount = 1;
    blend.pAttachments = &colour;
    const std::array changing{VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR};
    const VkPipelineDynamicStateCreateInfo dynamic{
        VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO, nullptr, 0, 2, changing.data()};

    auto info =
        info_of<VkGraphicsPipelineCreateInfo>(VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO);
    info.stageCount = 2;
    info.pStages = stages.data();
    info.pVertexInputState = &input;
    info.pInputAssemblyState = &assembly;
    info.pViewportState = &viewport;
    info.pRasterizationState = &raster;
    info.pMultisampleState = &samples;
    info.pColorBlendState = &blend;
    info.pDynamicState = &dynamic;
    info.layout = layout_;
    info.renderPass = pass_;
    require(vkCreateGraphicsPipelines(device.handle, {}, 1, &info, nullptr, &pipeline_),
            "vkCreateGraphicsPipelines");
    device.undo.add([handle = device.handle, pipeline = pipeline_] {
      vkDestroyPipeline(handle, pipeline, nullptr);
    });
  }

  VkRenderPass pass_{};
  VkFramebuffer target_{};
  VkPipelineLayout layout_{};
  VkPipeline pipeline_{};
};

}  // namespace game
