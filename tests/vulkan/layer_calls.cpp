// The layer with the calls and the devices that lavapipe does not have.
#include "vulkan/layered_app.hpp"

namespace gputap::test {
namespace {

TEST_CASE("the layer enables KHR calibration unseen, and widens a timed batch's waits") {
  layered_app app;
  CHECK(app.extensions == std::vector<std::string>{"VK_KHR_calibrated_timestamps"});
  CHECK(app.find<void*>("vkGetCalibratedTimestampsKHR") == nullptr);
  CHECK(app.find<void*>("vkQueueSubmit2") == nullptr);
  for (int frame = 0; frame < 3; ++frame) app.frame();
  CHECK(app.waited_stages == VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  const span_list found = app.finish();
  REQUIRE(found.known() == 3);
  std::uint64_t frame = 0;
  for (const captured_gpu_span& span : found.spans) {
    CHECK(span.frame == ++frame);
    CHECK(span.end_ns - span.begin_ns == 1'001'000);  // With the second timestamp's own time.
    CHECK_FALSE(span.roughly_placed);
  }
}

TEST_CASE("a batch gains only its timestamps, and stays one submission") {
  for (const bool is_cpu : {false, true}) {
    layered_app app{{.is_cpu = is_cpu}};
    for (int frame = 0; frame < 3; ++frame) app.frame();
    CHECK(app.driver.submit_calls == 3);
    CHECK(app.driver.last_stream == (is_cpu
                                         ? "[ reset stamp barrier reset ][ ][ stamp copy barrier ]"
                                         : "[ reset stamp ][ ][ stamp ]"));
    CHECK(app.finish().known() == 3);
    CHECK(app.driver.host_reads == (is_cpu ? 0 : 3));  // Lavapipe would wait in each.
  }
}

TEST_CASE("every batch is timed, with several in flight, whatever the app does with its fences") {
  constexpr int batches = 600;  // Over twice as many as the layer has slots.
  for (const std::string_view habit : {"has none", "resets", "destroys", "exports"}) {
    INFO(habit);
    layered_app app;
    std::array<VkFence, 3> fences{};
    const auto destroy = [&](VkFence& fence) {
      if (fence == VK_NULL_HANDLE) return;
      app.find<PFN_vkDestroyFence>("vkDestroyFence")(app.device, std::exchange(fence, {}), nullptr);
    };
    for (std::size_t batch = 0; batch < batches; ++batch) {
      VkFence& fence = fences[batch % fences.size()];
      if (habit == "resets" && fence != VK_NULL_HANDLE) {
        app.find<PFN_vkResetFences>("vkResetFences")(app.device, 1, &fence);
      } else if (habit != "has none") {
        destroy(fence);
        app.find<PFN_vkCreateFence>("vkCreateFence")(app.device, nullptr, nullptr, &fence);
      }
      app.submit_only(fence);
      if (habit == "exports" && batch + 1 < batches) {
        VkFenceGetFdInfoKHR wanted{};
        wanted.fence = fence;
        app.find<PFN_vkGetFenceFdKHR>("vkGetFenceFdKHR")(app.device, &wanted, nullptr);
      }
      if (batch >= 2) app.advance(std::chrono::microseconds{1003});  // One batch's time.
    }
    app.advance(std::chrono::milliseconds{5});
    for (VkFence& fence : fences) destroy(fence);
    CHECK(app.driver.submit_calls <= (habit == "exports" ? batches * 3 / 2 : batches));
    const span_list found = app.finish();
    CHECK(found.known() == batches);
    CHECK(std::ranges::all_of(found.spans, [](const captured_gpu_span& span) {
      return span.end_ns - span.begin_ns == 1'001'000;
    }));
  }
}

TEST_CASE("the layer's acquires and semaphore waits are scopes, and give what the driver did") {
  layered_app app;
  VkAcquireNextImageInfoKHR wanted{};
  wanted.deviceMask = 5;
  std::uint32_t image = 0;
  CHECK(app.find<PFN_vkAcquireNextImage2KHR>("vkAcquireNextImage2KHR")(
            app.device, &wanted, &image) == VK_SUBOPTIMAL_KHR);
  CHECK(image == 5);
  const VkSemaphoreWaitInfo gates{};
  CHECK(app.find<PFN_vkWaitSemaphores>("vkWaitSemaphores")(app.device, &gates, 700) == VK_TIMEOUT);
  CHECK(app.find<PFN_vkWaitSemaphores>("vkWaitSemaphoresKHR")(app.device, &gates, 500) ==
        VK_SUCCESS);
  const span_list found = app.finish();
  CHECK(found.named("acquire").size() == 1);
  const std::vector<captured_scope> waits = found.named("wait for GPU");
  REQUIRE(waits.size() == 2);
  CHECK(waits[0].end_ns - waits[0].begin_ns == 700);
}

TEST_CASE("a wait for a present is a scope, and so is one for query results, but not a poll") {
  layered_app app;
  CHECK(app.find<PFN_vkWaitForPresentKHR>("vkWaitForPresentKHR")(
            app.device, layered_app::swapchain(1), 3, 900) == VK_TIMEOUT);
  VkQueryPoolCreateInfo wanted{};
  wanted.queryCount = 1;
  VkQueryPool pool = VK_NULL_HANDLE;
  REQUIRE(app.find<PFN_vkCreateQueryPool>("vkCreateQueryPool")(app.device, &wanted, nullptr,
                                                               &pool) == VK_SUCCESS);
  for (const VkQueryResultFlags wait :
       {VkQueryResultFlags{0}, VkQueryResultFlags{VK_QUERY_RESULT_WAIT_BIT}}) {
    std::uint64_t ticks = 0;
    CHECK(app.find<PFN_vkGetQueryPoolResults>("vkGetQueryPoolResults")(
              app.device, pool, 0, 1, sizeof ticks, &ticks, sizeof ticks,
              VK_QUERY_RESULT_64_BIT | wait) == VK_SUCCESS);
    CHECK(ticks == 77);
  }
  app.find<PFN_vkDestroyQueryPool>("vkDestroyQueryPool")(app.device, pool, nullptr);
  const span_list found = app.finish();
  CHECK(found.named("wait for GPU").size() == 1);
  const captured_scope held = found.only("wait for present");
  CHECK(held.end_ns - held.begin_ns == 900);
  CHECK(found.info.sites[held.site].role == scope_role::present);
}

TEST_CASE("a loop that polls is one wait, whichever call it asks with") {
  layered_app app;
  VkFence fence = VK_NULL_HANDLE;
  app.find<PFN_vkCreateFence>("vkCreateFence")(app.device, nullptr, nullptr, &fence);
  const VkSemaphoreWaitInfo gates{};
  const std::function<bool()> asks[]{
      [&] {
        return app.find<PFN_vkWaitForFences>("vkWaitForFences")(app.device, 1, &fence, VK_TRUE,
                                                                0) == VK_SUCCESS;
      },
      [&] {
        return app.find<PFN_vkWaitSemaphores>("vkWaitSemaphoresKHR")(app.device, &gates, 1) ==
               VK_SUCCESS;
      },
      [&] {
        return app.find<PFN_vkGetEventStatus>("vkGetEventStatus")(app.device, {}) == VK_EVENT_SET;
      },
      [&] {
        std::uint64_t value = 0;
        app.find<PFN_vkGetSemaphoreCounterValue>("vkGetSemaphoreCounterValue")(app.device, {},
                                                                               &value);
        return value == 8;
      }};
  for (const std::function<bool()>& ask : asks) {
    for (const int polls : {4, 1}) {
      app.polls_left = polls;
      while (!ask()) {
      }
      app.advance(std::chrono::milliseconds{30});
    }
  }
  app.submit_only(fence);
  while (app.find<PFN_vkGetFenceStatus>("vkGetFenceStatus")(app.device, fence) == VK_NOT_READY) {
    app.advance(std::chrono::microseconds{2});
  }
  app.find<PFN_vkDestroyFence>("vkDestroyFence")(app.device, fence, nullptr);

  const span_list found = app.finish();
  std::string lengths_us;
  for (const captured_scope& wait : found.named("wait for GPU")) {
    CHECK(found.info.sites[wait.site].role == scope_role::gpu_wait);
    lengths_us += std::to_string((wait.end_ns - wait.begin_ns) / 1000) + " ";
  }
  CHECK(lengths_us == "400 400 400 400 1004 ");
}

TEST_CASE("a loop that polls two timeline semaphores in turn is a wait") {
  layered_app app;
  const auto value_of = [&](std::uint64_t semaphore) {
    std::uint64_t value = 0;
    app.find<PFN_vkGetSemaphoreCounterValue>("vkGetSemaphoreCounterValue")(
        app.device, std::bit_cast<VkSemaphore>(semaphore), &value);
    return value - semaphore;
  };
  app.polls_left = 40;
  while (value_of(100) != 8 && value_of(200) != 8) {
  }
  CHECK(app.finish().named("wait for GPU").size() == 1);
}

TEST_CASE("an app's own scope around a present or a wait of that name counts once") {
  layered_app app;
  const VkSemaphoreWaitInfo gates{};
  const auto wait = [&] {
    app.find<PFN_vkWaitSemaphores>("vkWaitSemaphores")(app.device, &gates, 700);
  };
  {
    GPUTAP_FRAME();
    {
      GPUTAP_SCOPE("present");
      app.present({layered_app::swapchain(1)});
      wait();
    }
    {
      GPUTAP_SCOPE("wait for GPU");
      wait();
      GPUTAP_SCOPE("backend");
      GPUTAP_SCOPE("wait for GPU");
      wait();
      GPUTAP_SCOPE("backend");
      app.advance(std::chrono::nanoseconds{50});
    }
    wait();
  }
  const span_list found = app.finish();
  CHECK(found.outline() ==
        "..wait for GPU 0-700\n.present 0-700\n....backend 2100-2150\n...wait for GPU "
        "1400-2150\n..backend 1400-2150\n"
        ".wait for GPU 700-2150\n.wait for GPU 2150-2850\nframe 0-2850\n");
  CHECK(found.named("backend").at(1).self_ns == 0);  // The wait inside it is not its own work.
  CHECK(found.named("wait for GPU").at(1).self_ns == 700);
  CHECK(found.losses.empty());
}

TEST_CASE("each swapchain is a stream with its own batches") {
  layered_app app;
  VkSwapchainKHR left = layered_app::swapchain(1);
  VkSwapchainKHR right = layered_app::swapchain(2);
  app.present({left});
  app.present({right});
  for (VkSwapchainKHR drawn : {left, right}) {
    std::uint32_t image = 0;
    REQUIRE(app.find<PFN_vkAcquireNextImageKHR>("vkAcquireNextImageKHR")(
                app.device, drawn, 0, VK_NULL_HANDLE, VK_NULL_HANDLE, &image) == VK_SUCCESS);
    app.submit();
    app.present({drawn});
  }
  app.present({right, left});

  const span_list found = app.finish();
  std::string streams;
  for (const captured_frame_start& start : found.frame_starts) {
    CHECK(start.stream_kind == frame_stream_kind::swapchain);
    streams += found.info.names[start.stream].back();
  }
  CHECK(streams == "121212");
  CHECK(found.named("present").size() == 5);
  REQUIRE(found.spans.size() == 2);
  CHECK(found.spans[0].frame == 1);
  CHECK(found.spans[1].frame == 2);
}

TEST_CASE("an app that marks frame boundaries and also presents has each frame once") {
  const struct {
    std::int32_t type = 1'000'375'001;  // VK_STRUCTURE_TYPE_FRAME_BOUNDARY_EXT
    const void* next = nullptr;
    VkFlags flags = 1;  // VK_FRAME_BOUNDARY_FRAME_END_BIT_EXT
  } boundary;
  layered_app app;
  VkSwapchainKHR shown = layered_app::swapchain(1);
  for (int frame = 0; frame < 3; ++frame) {
    std::uint32_t image = 0;
    REQUIRE(app.find<PFN_vkAcquireNextImageKHR>("vkAcquireNextImageKHR")(
                app.device, shown, 0, VK_NULL_HANDLE, VK_NULL_HANDLE, &image) == VK_SUCCESS);
    app.submit(&boundary);
    app.present({shown});
  }
  CHECK(app.finish().frame_starts.size() == 3);
}

TEST_CASE("a swapchain that gets a destroyed one's handle is a new stream") {
  layered_app app;
  for (const unsigned number : {1U, 2U, 1U}) {
    VkSwapchainKHR swapchain = layered_app::swapchain(number);
    app.present({swapchain});
    app.find<PFN_vkDestroySwapchainKHR>("vkDestroySwapchainKHR")(app.device, swapchain, nullptr);
  }
  const span_list found = app.finish();
  REQUIRE(found.frame_starts.size() == 3);
  CHECK(found.frame_starts[0].stream != found.frame_starts[2].stream);
}

TEST_CASE("device groups keep their frames and their batches, and are not timed") {
  const auto group =
      detail::vulkan_info<VkDeviceGroupSubmitInfo>(VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);
  for (const std::uint32_t gpus : {1U, 2U}) {
    layered_app app{{.gpus = gpus}};
    app.frame(gpus == 1 ? &group : nullptr);
    CHECK(app.waited_stages == VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT);
    const span_list found = app.finish();
    CHECK(found.info.frames_begun == 1);
    CHECK(found.known() == 0);
    REQUIRE(found.info.problems.size() == 1);
    CHECK_CONTAINS(found.info.problems[0].cause, gpus == 1 ? "a device group" : "several GPUs");
  }
}

TEST_CASE("a batch on a transfer queue is timed if the host may reset queries, or is unknown") {
  for (const bool host_query_reset : {true, false}) {
    layered_app app{{.host_query_reset = host_query_reset}};
    app.frame();
    app.find<PFN_vkGetDeviceQueue>("vkGetDeviceQueue")(app.device, 1, 0, &app.queue);
    for (int batch = 0; batch < 3; ++batch) app.submit();
    CHECK(app.driver.last_stream == (host_query_reset ? "[ stamp ][ ][ stamp ]" : "[ ]"));
    CHECK(app.driver.stamps_without_reset == 0);
    const span_list found = app.finish();
    CHECK(std::ranges::count(found.spans, 1U, &captured_gpu_span::frame) == 4);
    CHECK(found.known() == (host_query_reset ? 4 : 1));
    CHECK(found.count(gpu_span_failure::not_collected) == (host_query_reset ? 0 : 3));
    CHECK(found.info.problems.size() == (host_query_reset ? 0 : 1));
  }
}

TEST_CASE("batches beyond those that the layer has queries for are unknown") {
  layered_app app;
  for (int batch = 0; batch < 260; ++batch) app.submit_only(VK_NULL_HANDLE);
  app.advance(std::chrono::seconds{1});
  app.submit();
  const span_list found = app.finish();
  CHECK(found.known() == 257);
  CHECK(found.count(gpu_span_failure::out_of_queries) == 4);
}

TEST_CASE("the layer leaves zink's frames and GPU time to GL") {
  layered_app app{{.engine = "mesa zink"}};
  app.frame();
  const span_list found = app.finish();
  CHECK(found.info.frames_begun == 0);
  CHECK(found.spans.empty());
}

}  // namespace
}  // namespace gputap::test
