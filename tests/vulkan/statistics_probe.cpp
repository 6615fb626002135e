// An app with measured scopes around known work. It prints a line for each measurement.
#include <gputap/graphics/vulkan_meter.hpp>

#include "../support/measurement_text.hpp"
#include "compute_device.hpp"
#include "cover.h"
#include "shade.h"

namespace {

using example::info;
using example::must;

// A target of 32 by 32 pixels, with a layer for each view, and triangles that each cover it.
class canvas {
 public:
  canvas(const example::compute_device& gpu, std::uint32_t views)
      : gpu_{gpu}, view_mask_{views == 1 ? 0 : (1U << views) - 1} {
    range_.layerCount = views;
    make_target();
    make_pipeline();
  }
  canvas(const canvas&) = delete;
  canvas& operator=(const canvas&) = delete;
  ~canvas() {
    vkDestroyPipeline(gpu_.device, pipeline_, nullptr);
    vkDestroyPipelineLayout(gpu_.device, layout_, nullptr);
    vkDestroyImageView(gpu_.device, view_, nullptr);
    vkDestroyImage(gpu_.device, image_, nullptr);
    vkFreeMemory(gpu_.device, memory_, nullptr);
  }

  void begin_pass() const {
    auto ready = info<VkImageMemoryBarrier>(VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER);
    ready.srcAccessMask = ready.dstAccessMask = VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT;
    ready.newLayout = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL;
    ready.image = image_;
    ready.subresourceRange = range_;
    constexpr VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT;
    vkCmdPipelineBarrier(gpu_.commands, stage, stage, 0, 0, nullptr, 0, nullptr, 1, &ready);
    auto color = info<VkRenderingAttachmentInfo>(VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO);
    color.imageView = view_;
    color.imageLayout = ready.newLayout;
    color.loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR;
    auto pass = info<VkRenderingInfo>(VK_STRUCTURE_TYPE_RENDERING_INFO);
    pass.renderArea = area;
    pass.layerCount = pass.colorAttachmentCount = 1;
    pass.viewMask = view_mask_;
    pass.pColorAttachments = &color;
    vkCmdBeginRendering(gpu_.commands, &pass);
    vkCmdBindPipeline(gpu_.commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline_);
  }
  void draw(std::uint32_t triangles) const { vkCmdDraw(gpu_.commands, 3 * triangles, 1, 0, 0); }
  void end_pass() const { vkCmdEndRendering(gpu_.commands); }

 private:
  static constexpr VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
  static constexpr VkRect2D area{{0, 0}, {32, 32}};

  void make_target() {
    auto image = info<VkImageCreateInfo>(VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO);
    image.imageType = VK_IMAGE_TYPE_2D;
    image.format = format;
    image.extent = {32, 32, 1};
    image.mipLevels = 1;
    image.arrayLayers = range_.layerCount;
    image.samples = VK_SAMPLE_COUNT_1_BIT;
    image.usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    must(vkCreateImage(gpu_.device, &image, nullptr, &image_), "make an image");
    VkMemoryRequirements needs{};
    vkGetImageMemoryRequirements(gpu_.device, image_, &needs);
    const VkMemoryAllocateInfo memory{
        VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
        static_cast<std::uint32_t>(__builtin_ctz(needs.memoryTypeBits))};
    must(vkAllocateMemory(gpu_.device, &memory, nullptr, &memory_), "allocate memory");
    must(vkBindImageMemory(gpu_.device, image_, memory_, 0), "bind memory");
    auto view = info<VkImageViewCreateInfo>(VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO);
    view.image = image_;
    view.viewType = VK_IMAGE_VIEW_TYPE_2D_ARRAY;
    view.format = format;
    view.subresourceRange = range_;
    must(vkCreateImageView(gpu_.device, &view, nullptr, &view_), "make a view");
  }

  VkPipelineShaderStageCreateInfo stage_of(VkShaderStageFlagBits kind,
                                           std::span<const std::uint32_t> code) const {
    const VkShaderModuleCreateInfo module{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                          code.size_bytes(), code.data()};
    auto stage =
        info<VkPipelineShaderStageCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO);
    stage.stage = kind;
    stage.pName = "main";
    must(vkCreateShaderModule(gpu_.device, &module, nullptr, &stage.module), "load a shader");
    return stage;
  }

  void make_pipeline() {
    const auto layout =
        info<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
    must(vkCreatePipelineLayout(gpu_.device, &layout, nullptr, &layout_), "lay out a pipeline");
    const std::array stages{stage_of(VK_SHADER_STAGE_VERTEX_BIT, cover_code),
                            stage_of(VK_SHADER_STAGE_FRAGMENT_BIT, shade_code)};
    const auto input = info<VkPipelineVertexInputStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO);
    auto assembly = info<VkPipelineInputAssemblyStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO);
    assembly.topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST;
    // Lavapipe would count the seam of a clipped triangle twice.
    const VkViewport whole{0, 0, 128, 128, 0, 1};
    const VkPipelineViewportStateCreateInfo viewport{
        VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, nullptr, 0, 1, &whole, 1, &area};
    auto raster = info<VkPipelineRasterizationStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO);
    raster.lineWidth = 1;
    auto samples = info<VkPipelineMultisampleStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO);
    samples.rasterizationSamples = VK_SAMPLE_COUNT_1_BIT;
    VkPipelineColorBlendAttachmentState writes{};
    writes.colorWriteMask = VK_COLOR_COMPONENT_R_BIT;
    auto blend = info<VkPipelineColorBlendStateCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO);
    blend.attachmentCount = 1;
    blend.pAttachments = &writes;
    auto target =
        info<VkPipelineRenderingCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO);
    target.viewMask = view_mask_;
    target.colorAttachmentCount = 1;
    target.pColorAttachmentFormats = &format;
    auto wanted =
        info<VkGraphicsPipelineCreateInfo>(VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO);
    wanted.pNext = &target;
    wanted.stageCount = 2;
    wanted.pStages = stages.data();
    wanted.pVertexInputState = &input;
    wanted.pInputAssemblyState = &assembly;
    wanted.pViewportState = &viewport;
    wanted.pRasterizationState = &raster;
    wanted.pMultisampleState = &samples;
    wanted.pColorBlendState = &blend;
    wanted.layout = layout_;
    must(vkCreateGraphicsPipelines(gpu_.device, VK_NULL_HANDLE, 1, &wanted, nullptr, &pipeline_),
         "make a pipeline");
    for (const auto& stage : stages) vkDestroyShaderModule(gpu_.device, stage.module, nullptr);
  }

  const example::compute_device& gpu_;
  std::uint32_t view_mask_;
  VkImageSubresourceRange range_{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
  VkImage image_ = VK_NULL_HANDLE;
  VkDeviceMemory memory_ = VK_NULL_HANDLE;
  VkImageView view_ = VK_NULL_HANDLE;
  VkPipelineLayout layout_ = VK_NULL_HANDLE;
  VkPipeline pipeline_ = VK_NULL_HANDLE;
};

VkPhysicalDeviceFeatures with_statistics() {
  VkPhysicalDeviceFeatures features{};
  features.pipelineStatisticsQuery = VK_TRUE;
  return features;
}

struct measuring_app {
  measuring_app(const example::compute_device& device, std::uint32_t views,
                const gputap::vulkan_statistics_options& options = {})
      : gpu{device},
        target{gpu, views},
        timer{queue, {.max_scopes = 8, .max_views = views}},
        meter{timer, {queue, with_statistics(), options}} {}

  void pass(std::uint32_t triangles) const {
    target.begin_pass();
    target.draw(triangles);
    target.end_pass();
  }

  // Enough times that every query is used again. It prints what changes, so only the first.
  template <class Record>
  void repeat(Record record) {
    std::string previous;
    for (int frame = 0; frame < 12; ++frame) {
      GPUTAP_FRAME();
      gpu.begin_commands();
      record();
      gpu.submit_and_wait();
      if (frame % 2 == 0 || is_multiview) timer.drop(gpu.commands);
      std::string lines;
      while (const auto done = meter.poll()) {
        lines += done->name + ": " + gputap::test::describe(done->cost) + "\n";
      }
      if (std::exchange(previous, lines) != lines) std::fputs(lines.c_str(), stdout);
    }
  }

  const example::compute_device& gpu;
  gputap::vulkan_queue queue{
      vkGetInstanceProcAddr, gpu.instance, gpu.physical_device, gpu.device, gpu.family, true};
  canvas target;
  gputap::vulkan_timer timer;
  gputap::vulkan_meter<gputap::vulkan_statistics> meter;
  bool is_multiview = false;
};

void measure_passes(const example::compute_device& gpu) {
  measuring_app app{gpu, 1};
  app.repeat([&] {
    app.target.begin_pass();
    app.target.draw(1);
    {
      GPUTAP_VULKAN_MEASURED_SCOPE(app.meter, gpu.commands, "inside a pass");
      app.target.draw(2);
    }
    app.target.draw(1);
    app.target.end_pass();
    GPUTAP_VULKAN_MEASURED_SCOPE(app.meter, gpu.commands, "around a pass");
    app.target.begin_pass();
    {
      GPUTAP_VULKAN_MEASURED_SCOPE(app.meter, gpu.commands, "cannot nest");
      app.target.draw(3);
    }
    app.target.end_pass();
    gpu.churn(1);
  });
}

void measure_nested(const example::compute_device& gpu) {
  measuring_app app{gpu, 1, {.may_nest = true}};
  app.repeat([&] {
    GPUTAP_VULKAN_MEASURED_SCOPE(app.meter, gpu.commands, "outer");
    app.pass(1);
    {
      GPUTAP_VULKAN_MEASURED_SCOPE(app.meter, gpu.commands, "inner");
      app.pass(4);
      gpu.churn(2);
    }
    gpu.churn(1);
  });
}

void measure_views(const example::compute_device& gpu) {
  measuring_app app{gpu, 2};
  app.is_multiview = true;
  app.repeat([&] {
    app.target.begin_pass();
    {
      GPUTAP_VULKAN_MEASURED_SCOPE(app.meter, gpu.commands, "two views");
      app.target.draw(5);
    }
    app.target.end_pass();
  });
}

void measure_as_for_mesh_tasks(const example::compute_device& gpu) {
  measuring_app app{gpu, 1, {.draws_mesh_tasks = true}};
  app.repeat([&] {
    GPUTAP_VULKAN_MEASURED_SCOPE(app.meter, gpu.commands, "no geometry");
    app.pass(2);
    gpu.churn(1);
  });
}

void measure_beside_own_query(const example::compute_device& gpu) {
  auto wanted = info<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
  wanted.queryType = VK_QUERY_TYPE_PIPELINE_STATISTICS;
  wanted.queryCount = 1;
  wanted.pipelineStatistics = VK_QUERY_PIPELINE_STATISTIC_INPUT_ASSEMBLY_VERTICES_BIT;
  VkQueryPool own = VK_NULL_HANDLE;
  must(vkCreateQueryPool(gpu.device, &wanted, nullptr, &own), "make a query pool");
  measuring_app app{gpu, 1};
  app.repeat([&] {
    vkCmdResetQueryPool(gpu.commands, own, 0, 1);
    GPUTAP_VULKAN_MEASURED_SCOPE(app.meter, gpu.commands, "paused");
    app.pass(1);
    app.meter.pause(gpu.commands);
    vkCmdBeginQuery(gpu.commands, own, 0, 0);
    app.pass(6);
    vkCmdEndQuery(gpu.commands, own, 0);
    app.meter.resume(gpu.commands);
  });
  std::uint32_t vertices = 0;
  must(vkGetQueryPoolResults(gpu.device, own, 0, 1, sizeof vertices, &vertices, sizeof vertices,
                             VK_QUERY_RESULT_WAIT_BIT),
       "read the query");
  std::printf("the app's own: %u\n", vertices);
  vkDestroyQueryPool(gpu.device, own, nullptr);
}

}  // namespace

int main() {
  const example::compute_device gpu{/*calibrates=*/true, with_statistics()};
  measure_passes(gpu);
  measure_nested(gpu);
  measure_views(gpu);
  measure_as_for_mesh_tasks(gpu);
  measure_beside_own_query(gpu);
}
