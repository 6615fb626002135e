// The passes that the layer finds, on the simulated driver. Each command takes 1 us there, so a
// pass is longer than its work by its last timestamp, and by its query's begin and end.
#include "vulkan/layered_app.hpp"

#define CALL(function) find<PFN_##function>(#function)

namespace gputap::test {
namespace {

using namespace std::chrono_literals;
using detail::vulkan_info;
using counts = std::map<std::string, double>;

counts counted(double vertices, double primitives, double fragments, double invocations) {
  return {{"gpu.vertices", vertices},
          {"gpu.primitives", primitives},
          {"gpu.fragments", fragments},
          {"gpu.compute_invocations", invocations}};
}

struct drawing_app : layered_app {
  explicit drawing_app(const layered_setup& setup = {}) : layered_app{setup} {
    const auto info =
        vulkan_info<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
    CALL(vkCreateCommandPool)(device, &info, nullptr, &pool);
    begin();
  }

  // Later commands go to this new buffer.
  VkCommandBuffer begin(VkCommandBufferUsageFlags usage = 0, bool is_secondary = false) {
    const VkCommandBufferAllocateInfo one{
        VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
        is_secondary ? VK_COMMAND_BUFFER_LEVEL_SECONDARY : VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    CALL(vkAllocateCommandBuffers)(device, &one, &commands);
    begin_again(usage);
    return commands;
  }
  void begin_again(VkCommandBufferUsageFlags usage = 0) {
    const VkCommandBufferInheritanceInfo inherited{};
    const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, usage,
                                        &inherited};
    CALL(vkBeginCommandBuffer)(commands, &info);
  }
  VkCommandBuffer end() {
    CALL(vkEndCommandBuffer)(commands);
    return commands;
  }
  std::string stream() const { return simulated_driver::list(commands).names; }

  void push(const std::string& text) {
    const VkDebugUtilsLabelEXT label{
        VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, nullptr, text.c_str(), {}};
    in_instance<PFN_vkCmdBeginDebugUtilsLabelEXT>("vkCmdBeginDebugUtilsLabelEXT")(commands, &label);
  }
  void pop() { CALL(vkCmdEndDebugUtilsLabelEXT)(commands); }

  void begin_rendering(VkRenderingFlags flags = 0, std::uint32_t views = 0,
                       VkImageView colour = VK_NULL_HANDLE, VkImageView depth = VK_NULL_HANDLE) {
    std::array<VkRenderingAttachmentInfo, 2> attachments{};
    attachments[0].imageView = colour;
    attachments[1].imageView = depth;
    const VkRenderingInfo info{VK_STRUCTURE_TYPE_RENDERING_INFO,
                               nullptr,
                               flags,
                               {{}, {64, 48}},
                               1,
                               views,
                               1,
                               attachments.data(),
                               &attachments[1],
                               &attachments[1]};
    CALL(vkCmdBeginRendering)(commands, &info);
  }
  void draw(std::uint32_t units) { driver.add_work(commands, 1us * units, units); }
  void end_rendering() { CALL(vkCmdEndRendering)(commands); }
  void render(std::uint32_t units) {
    begin_rendering();
    draw(units);
    end_rendering();
  }
  void render(const std::string& label, std::uint32_t units) {
    push(label);
    render(units);
    pop();
  }
  void dispatch(std::uint32_t groups) { CALL(vkCmdDispatch)(commands, groups, 1, 1); }
  void fill(std::uint32_t bytes) { CALL(vkCmdFillBuffer)(commands, VK_NULL_HANDLE, 0, bytes, 0); }
  void execute(const std::vector<VkCommandBuffer>& secondaries) {
    CALL(vkCmdExecuteCommands)(commands, static_cast<std::uint32_t>(secondaries.size()),
                               secondaries.data());
  }

  template <class Handle>
  void name(VkObjectType type, Handle object, const char* text) {
    const VkDebugUtilsObjectNameInfoEXT info{VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
                                             nullptr, type, std::bit_cast<std::uint64_t>(object),
                                             text};
    CALL(vkSetDebugUtilsObjectNameEXT)(device, &info);
  }

  // A width of 0 stands for a swapchain's image, whose making the layer does not see.
  VkImageView view(VkFormat format, std::uint32_t width, std::uint32_t level = 0,
                   const char* image_name = nullptr) {
    VkImageCreateInfo image{};
    image.usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    image.extent = {width, width / 2, 1};
    VkImageViewCreateInfo info{};
    info.format = format;
    info.subresourceRange.baseMipLevel = level;
    if (width != 0) CALL(vkCreateImage)(device, &image, nullptr, &info.image);
    name(VK_OBJECT_TYPE_IMAGE, info.image, image_name);
    VkImageView made = VK_NULL_HANDLE;
    CALL(vkCreateImageView)(device, &info, nullptr, &made);
    clean_ups.emplace_back([=, this] {
      CALL(vkDestroyImageView)(device, made, nullptr);
      if (width != 0) CALL(vkDestroyImage)(device, info.image, nullptr);
    });
    return made;
  }

  VkRenderPassBeginInfo render_pass(VkImageView target, std::uint32_t subpasses) {
    std::array<VkAttachmentDescription, 2> attachments{};
    attachments[0].format = VK_FORMAT_B8G8R8A8_SRGB;
    attachments[1].format = VK_FORMAT_ASTC_4x4_UNORM_BLOCK;
    const VkRenderPassCreateInfo pass{{},        nullptr, 0, 2,      attachments.data(),
                                      subpasses, nullptr, 0, nullptr};
    const VkFramebufferCreateInfo framebuffer{{},  nullptr, 0, VK_NULL_HANDLE, 1, &target,
                                              800, 600,     1};
    VkRenderPassBeginInfo info{};
    CALL(vkCreateRenderPass)(device, &pass, nullptr, &info.renderPass);
    CALL(vkCreateFramebuffer)(device, &framebuffer, nullptr, &info.framebuffer);
    clean_ups.emplace_back([=, this] {
      CALL(vkDestroyFramebuffer)(device, info.framebuffer, nullptr);
      CALL(vkDestroyRenderPass)(device, info.renderPass, nullptr);
    });
    return info;
  }

  void send(const std::vector<VkCommandBuffer>& buffers) {
    auto batch = vulkan_info<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
    batch.commandBufferCount = static_cast<std::uint32_t>(buffers.size());
    batch.pCommandBuffers = buffers.data();
    CHECK(CALL(vkQueueSubmit)(queue, 1, &batch, VK_NULL_HANDLE) == VK_SUCCESS);
  }

  // Submits the current buffer as a frame, and begins it again.
  void run_frame() {
    present({swapchain(1)});
    send({end()});
    advance(100ms);
    begin_again();
  }

  span_list results() {
    advance(1s);
    for (const auto& clean_up : clean_ups) clean_up();
    CALL(vkDestroyCommandPool)(device, pool, nullptr);
    return finish();
  }

  VkCommandPool pool = VK_NULL_HANDLE;
  VkCommandBuffer commands = VK_NULL_HANDLE;
  std::vector<std::function<void()>> clean_ups;
};

TEST_CASE("only on a device that is a CPU does a barrier follow a pass's first timestamp") {
  for (const bool is_cpu : {false, true}) {
    drawing_app app{{.is_cpu = is_cpu}};
    app.fill(4);
    app.end();
    CHECK(app.stream().starts_with("reset stamp "));
    CHECK(app.stream().starts_with("reset stamp barrier ") == is_cpu);
    app.results();
  }
}

TEST_CASE("render passes, and runs of dispatches and of transfers, have their times and counts") {
  drawing_app app;
  CHECK(app.enabled_features.pipelineStatisticsQuery == VK_TRUE);
  app.fill(10);
  app.fill(20);
  app.dispatch(100);
  app.dispatch(200);
  app.render(500);
  app.render(700);
  app.dispatch(40);
  app.run_frame();
  const span_list found = app.results();
  REQUIRE(found.pass_outline() ==
          "transfer, compute, render pass 64x48, render pass 64x48 #2, compute #2");
  const std::vector<std::pair<std::uint64_t, counts>> expected{
      {31'000, counted(0, 0, 0, 0)},
      {303'000, counted(0, 0, 0, 300)},
      {503'000, counted(500, 1000, 1500, 0)},
      {703'000, counted(700, 1400, 2100, 0)},
      {43'000, counted(0, 0, 0, 40)}};
  for (std::size_t i = 0; i < expected.size(); ++i) {
    CHECK(found.passes[i].length_ns() == expected[i].first);
    CHECK(found.passes[i].counts == expected[i].second);
    CHECK(found.passes[i].frame == 1);
  }
  CHECK(found.passes.front().begin_ns > found.spans.at(0).begin_ns);
  CHECK(found.passes.back().end_ns < found.spans.at(0).end_ns);
}

TEST_CASE("labels name passes and nest, across buffers, batches and the queue") {
  drawing_app app;
  const VkDebugUtilsLabelEXT label{VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, nullptr, "view", {}};
  app.CALL(vkQueueBeginDebugUtilsLabelEXT)(app.queue, &label);
  app.push("shadows");
  app.render("near", 10);
  app.push("nothing");
  app.pop();
  VkCommandBuffer first = app.end();
  app.begin();
  app.render("far", 20);
  app.pop();
  app.push("post");
  app.send({first, app.end()});
  app.begin();
  app.dispatch(5);
  app.push("bloom");
  app.dispatch(6);
  app.pop();
  app.pop();
  app.pop();  // One too many, which does not close the queue's.
  app.fill(7);
  app.send({app.end()});
  app.CALL(vkQueueEndDebugUtilsLabelEXT)(app.queue);
  app.begin();
  app.fill(7);
  app.send({app.end()});
  const span_list found = app.results();
  REQUIRE(found.pass_outline() ==
          "view, .shadows, ..near, ..far, view, .post, ..compute, ..bloom, .transfer, transfer");
  CHECK(found.passes[1].is_group);
  CHECK(found.passes[1].counts == counted(30, 60, 90, 0));
  CHECK(found.passes[1].begin_ns == found.passes[2].begin_ns);
  CHECK(found.passes[1].end_ns == found.passes[3].end_ns);
}

TEST_CASE("labels inside a render pass add nothing to it, and a single one names it") {
  drawing_app app;
  app.begin_rendering();
  app.push("opaque");
  for (int draw = 0; draw < 20'000; ++draw) {
    app.push("mesh " + std::to_string(draw));
    app.pop();
  }
  app.pop();
  app.end_rendering();
  CHECK(app.stream() == "reset reset stamp { count counted } stamp ");
  app.begin_rendering();
  for (int draw = 0; draw < 20'000; ++draw) {
    app.push("sprite " + std::to_string(draw));
    app.pop();
  }
  app.end_rendering();
  app.push("sky");
  app.begin_rendering();
  app.pop();
  app.end_rendering();
  app.fill(1);
  app.run_frame();
  CHECK(app.results().pass_outline() == "opaque, render pass 64x48, sky, transfer");
}

TEST_CASE("a pass that ends only when the next begins does not take the next one's label") {
  drawing_app app;
  for (const std::string label : {"shadows", "lighting", "post"}) {
    app.push(label);
    if (label != "shadows") app.end_rendering();
    app.begin_rendering();
    app.pop();
  }
  app.end_rendering();
  app.run_frame();
  CHECK(app.results().pass_outline() == "shadows, lighting, post");
}

TEST_CASE("a label around several batches is a group in each, though it holds one pass there") {
  drawing_app app;
  app.push("frame");
  app.dispatch(1);
  app.send({app.end()});
  app.begin();
  app.fill(1);
  app.pop();
  app.send({app.end()});
  CHECK(app.results().pass_outline() == "frame, .compute, frame, .transfer");
}

TEST_CASE("a GPU copies no results of buffers that run once, since that would drain it") {
  constexpr VkCommandBufferUsageFlags once = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
  for (const VkCommandBufferUsageFlags of_secondary : {once, 0U}) {
    drawing_app app;
    app.begin(of_secondary, /*is_secondary=*/true);
    app.dispatch(7);
    VkCommandBuffer secondary = app.end();
    app.begin(once);
    app.render(5);
    app.execute({secondary});
    app.run_frame();
    CHECK(app.driver.last_stream.ends_with("[ stamp ]") == (of_secondary == once));
    const span_list found = app.results();
    REQUIRE(found.passes.size() == 2);
    CHECK(found.passes[0].length_ns() == 8000);
    CHECK(found.passes[0].counts == counted(5, 10, 15, 0));
    CHECK(found.passes[1].length_ns() == 10'000);
    CHECK(found.passes[1].counts == counted(0, 0, 0, 7));
  }
}

TEST_CASE("hundreds of steady labels all come to be used") {
  constexpr std::size_t labels = 1200;
  drawing_app app;
  for (int frame = 0; frame < 20; ++frame) {
    for (std::size_t pass = 0; pass < labels; ++pass)
      app.render("light " + std::to_string(pass), 1);
    app.run_frame();
  }
  const span_list found = app.results();
  CHECK(std::ranges::count_if(found.passes, [](const found_pass& pass) {
          return pass.frame == 20 && pass.is_named_by_app;
        }) == labels);
}

TEST_CASE("a pass with no label goes by its target's name, or else its size and formats") {
  drawing_app app;
  VkImageView window = app.view(VK_FORMAT_B8G8R8A8_UNORM, 0);
  app.name(VK_OBJECT_TYPE_IMAGE_VIEW, window, "swapchain image 2");
  VkImageView depth = app.view(VK_FORMAT_D24_UNORM_S8_UINT, 1024);
  for (VkImageView colour : {window, app.view(VK_FORMAT_R16G16B16A16_SFLOAT, 1024, 1),
                             app.view(VK_FORMAT_R8_UNORM, 1024, 0, "occlusion"), VkImageView{}}) {
    app.begin_rendering(0, 0, colour, depth);
    app.end_rendering();
  }
  for (VkImageView target : {window, depth}) {
    const VkRenderPassBeginInfo pass = app.render_pass(target, 1);
    app.name(VK_OBJECT_TYPE_FRAMEBUFFER, pass.framebuffer, "framebuffer 2");
    app.CALL(vkCmdBeginRenderPass)(app.commands, &pass, VK_SUBPASS_CONTENTS_INLINE);
    app.CALL(vkCmdEndRenderPass)(app.commands);
  }
  app.run_frame();
  CHECK(app.results().pass_outline() ==
        "render pass 64x48 RGBA8+D24S8, render pass 512x256 RGBA16F+D24S8, occlusion, "
        "render pass 1024x512 D24S8, render pass 800x600 sRGBA8+format 157, framebuffer 2");
}

TEST_CASE("nothing comes between a suspended pass and its resumption, and it is one pass") {
  drawing_app app;
  app.push("scene");
  std::vector<VkCommandBuffer> parts;
  constexpr VkRenderingFlags suspends = VK_RENDERING_SUSPENDING_BIT;
  constexpr VkRenderingFlags resumes = VK_RENDERING_RESUMING_BIT;
  for (const VkRenderingFlags flags : {suspends, suspends | resumes, resumes}) {
    if (!parts.empty()) app.begin();
    app.begin_rendering(flags);
    app.draw(100);
    app.end_rendering();
    if (flags == resumes) app.pop();
    parts.push_back(app.end());
  }
  app.send(parts);
  CHECK(app.driver.last_stream ==
        "[ reset stamp ][ reset stamp { work } ][ { work } ][ { work } reset stamp ][ stamp ]"
        "[ copy copy barrier ]");
  const span_list found = app.results();
  REQUIRE(found.pass_outline() == "scene");
  CHECK(found.passes[0].length_ns() == 302'000);
  CHECK(found.passes[0].counts.empty());
}

TEST_CASE("subpasses are counted together, unless secondaries or several views draw in them") {
  drawing_app app;
  VkCommandBuffer primary = app.commands;
  app.begin(VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT, /*is_secondary=*/true);
  app.push("water");
  app.draw(30);
  app.pop();
  CHECK(app.stream() == "work ");
  VkCommandBuffer secondary = app.end();
  app.commands = primary;
  const VkRenderPassBeginInfo pass = app.render_pass(app.view(VK_FORMAT_R8_UNORM, 8), 2);
  for (const bool is_inline : {true, false}) {
    app.CALL(vkCmdBeginRenderPass)(primary, &pass, VK_SUBPASS_CONTENTS_INLINE);
    app.draw(10);
    app.CALL(vkCmdNextSubpass)(primary, is_inline ? VK_SUBPASS_CONTENTS_INLINE
                                                  : VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS);
    is_inline ? app.draw(20) : app.execute({secondary});
    app.CALL(vkCmdEndRenderPass)(primary);
  }
  app.begin_rendering(0, /*views=*/3);
  app.end_rendering();
  CHECK(app.stream() ==
        "reset reset stamp { count work counted | count work counted } stamp "
        "stamp { count work counted | ( work ) } stamp stamp { } stamp ");
  app.run_frame();
  const span_list found = app.results();
  REQUIRE(found.pass_outline() ==
          "render pass 800x600 sRGBA8+format 157, water, render pass 64x48");
  CHECK(found.passes[0].counts == counted(30, 60, 90, 0));
  CHECK(found.passes[1].counts.empty());
  CHECK(found.passes[2].counts.empty());
}

TEST_CASE("a secondary's passes are its primary's, and of two runs in a batch the last is timed") {
  drawing_app app;
  VkCommandBuffer primary = app.commands;
  app.begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, /*is_secondary=*/true);
  app.dispatch(50);
  VkCommandBuffer secondary = app.end();
  app.commands = primary;
  app.push("around both");
  for (const char* const label : {"first", "second"}) {
    app.fill(1);
    app.push(label);
    app.execute({secondary});
    app.pop();
  }
  app.run_frame();
  const span_list found = app.results();
  REQUIRE(found.pass_outline() == ".transfer, .transfer #2, .second");
  CHECK(found.passes[2].begin_ns > found.passes[1].end_ns);
  CHECK(found.passes[2].counts == counted(0, 0, 0, 50));
  CHECK(found.lost(lost_item::gpu_pass, loss_cause::untimed) == 1);
}

TEST_CASE("each run of a buffer that is always in flight has its own times") {
  constexpr std::size_t runs = 700;  // Their results go round the layer's ring.
  constexpr std::size_t passes = 40;
  drawing_app app;
  app.begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  for (std::size_t pass = 0; pass < passes; ++pass) app.render(1);
  app.end();
  const auto length =
      simulated_driver::command_cost * (simulated_driver::list(app.commands).commands.size() + 8);
  for (std::size_t run = 0; run < runs; ++run) {
    app.send({app.commands});
    if (run >= 2) app.advance(length);
  }
  CHECK(std::exchange(app.driver.submitted_while_pending, 0) == runs - 1);
  const span_list found = app.results();
  REQUIRE(found.passes.size() + found.lost(lost_item::gpu_pass, loss_cause::ring_full) ==
          runs * passes);
  std::uint64_t latest_ns = 0;
  CHECK(std::ranges::all_of(found.passes, [&](const found_pass& pass) {
    return pass.begin_ns > std::exchange(latest_ns, pass.end_ns) && pass.length_ns() == 4000;
  }));
}

TEST_CASE(
    "a buffer that may run on two queues at once gains no query, and its passes are counted") {
  drawing_app app{{.queues = 2}};
  app.begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  app.render(1);
  app.dispatch(1);
  CHECK(app.stream() == "{ work } work ");
  app.run_frame();
  app.render(1);
  app.run_frame();
  const span_list found = app.results();
  CHECK(found.pass_outline() == "render pass 64x48");
  CHECK(found.lost(lost_item::gpu_pass, loss_cause::untimed) == 2);
}

TEST_CASE("the layer stops counting once the app has statistics of its own") {
  drawing_app app;
  app.begin_rendering();
  VkQueryPoolCreateInfo info{};
  info.queryType = VK_QUERY_TYPE_PIPELINE_STATISTICS;
  info.queryCount = 1;
  VkQueryPool own = VK_NULL_HANDLE;
  app.CALL(vkCreateQueryPool)(app.device, &info, nullptr, &own);
  app.CALL(vkResetQueryPool)(app.device, own, 0, 1);
  app.CALL(vkCmdBeginQuery)(app.commands, own, 0, 0);
  app.CALL(vkCmdEndQuery)(app.commands, own, 0);
  app.end_rendering();
  app.render(5);
  CHECK(app.stream() ==
        "reset reset stamp { count counted count counted } stamp stamp { work } stamp ");
  app.run_frame();
  app.CALL(vkDestroyQueryPool)(app.device, own, nullptr);
  const span_list found = app.results();
  REQUIRE(found.passes.size() == 2);
  CHECK(found.passes[0].counts.empty());
  CHECK(found.passes[1].counts.empty());
}

TEST_CASE(
    "statistics are enabled beside the app's features, and are unknown where they cannot be") {
  auto features =
      vulkan_info<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
  features.features.wideLines = VK_TRUE;
  const VkPhysicalDeviceHostQueryResetFeatures before{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES, &features, VK_TRUE};
  const auto counts_with = [&](const layered_setup& setup) {
    drawing_app app{setup};
    app.render(5);
    app.run_frame();
    const counts found = app.results().passes.at(0).counts;
    CHECK(app.enabled_features.wideLines == VK_TRUE);
    CHECK(found.empty() == (app.enabled_features.pipelineStatisticsQuery == VK_FALSE));
    CHECK(features.features.pipelineStatisticsQuery == VK_FALSE);
    return found;
  };
  CHECK(counts_with({.features = &features}) == counted(5, 10, 15, 0));
  CHECK(counts_with({.features = &before}).empty());
  CHECK(counts_with({.vendor = 0x5143, .features = &features}).empty());  // Adreno.
  CHECK(counts_with({.extension = "VK_EXT_mesh_shader", .features = &features}) ==
        counts{{"gpu.fragments", 5}, {"gpu.compute_invocations", 0}});
}

TEST_CASE("passes past the limit, or past the queries that the driver gives, are counted") {
  constexpr std::size_t passes = 9000;
  for (const int pools : {INT_MAX, 2}) {
    drawing_app app;
    app.frame();
    app.driver.query_pools_left = pools;
    for (std::size_t pass = 0; pass < passes; ++pass) app.render(1);
    app.run_frame();
    app.advance(1s);
    app.render("next frame", 1);
    app.run_frame();
    const span_list found = app.results();
    CHECK(found.passes.size() > 1000);
    CHECK(found.passes.size() < 6000);
    CHECK(found.passes.size() + found.lost(lost_item::gpu_pass) == passes + 1);
    CHECK(found.known() == 3);
  }
}

TEST_CASE("queries come back when a buffer is recorded again, reset or freed") {
  drawing_app app;
  for (int frame = 0; frame < 300; ++frame) {
    app.render(1);
    if (frame == 1) app.driver.query_pools_left = 0;
    app.run_frame();
    app.render(1);
    if (frame % 2 == 0) {
      app.CALL(vkResetCommandPool)(app.device, app.pool, 0);
    } else {
      app.CALL(vkFreeCommandBuffers)(app.device, app.pool, 1, &app.commands);
    }
    app.begin();
  }
  CHECK(app.results().passes.size() == 300);
}

TEST_CASE("labels that are never closed, or new in each frame, leave the others their names") {
  drawing_app app;
  for (int frame = 0; frame < 700; ++frame) {
    app.push("leak");
    app.render("frame " + std::to_string(frame), 1);
    app.render("lighting", 1);
    app.run_frame();
  }
  const span_list found = app.results();
  CHECK(found.pass_outline().ends_with("leak, .render pass 64x48, .lighting"));
  CHECK(found.passes.size() == 3 * 700);
  CHECK(found.info.names.size() < 600);
  CHECK(found.lost(lost_item::name, loss_cause::passing_label) > 100);
}

TEST_CASE("a pass that the app times itself under the same name counts once") {
  drawing_app app;
  gpu_span::issue("lighting", "Vulkan", current_frame()).fail(gpu_span_failure::never_ran);
  app.render("lighting", 1);
  app.render("sky", 1);
  app.run_frame();
  CHECK(app.results().pass_outline() == "sky");
}

}  // namespace
}  // namespace gputap::test
