// The Vulkan timer and the layer's, on a simulated driver. Each span is unknown or is the truth.
#include <gputap/graphics/vulkan.hpp>

#include <thread>

#include "submit_timer.hpp"
#include "support/recording.hpp"
#include "vulkan/simulated_driver.hpp"
#include "vulkan/span_list.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;

struct vulkan_rig {
  explicit vulkan_rig(const vulkan_hardware& hardware = {}) : driver{gpu, hardware} {}

  void start(bool host_reset, std::uint32_t max_scopes = 32, std::uint32_t max_views = 1) {
    timer.emplace(driver.queue(host_reset), vulkan_timer_options{"first", max_scopes, max_views});
  }

  // No two passes have the same name, and neighbours differ in length.
  void pass(vulkan_timer& with, VkCommandBuffer commands) {
    const int number = ++passes;
    const std::string name = "pass " + std::to_string(number);
    const gpu_scope_id scope = with.begin(commands, name);
    driver.list(commands).commands.push_back({{}, name, 200us + 20us * (number % 23)});
    with.end(scope);
  }

  // Two passes in each, with three frames in flight.
  void frames(std::size_t count) {
    for (std::size_t frame = 0; frame < count; ++frame, ++frames_run) {
      GPUTAP_FRAME();
      auto& [commands, fence] = in_flight[frames_run % 3];
      REQUIRE(fence.wait());
      const std::uint64_t before_ns = gpu.now_ns();
      timer->reset_queries(driver.handle());
      if (commands == VK_NULL_HANDLE) commands = driver.new_commands();
      driver.list(commands) = {};
      pass(*timer, commands);
      pass(*timer, commands);
      CHECK(gpu.now_ns() == before_ns);
      fence = driver.submit(commands);
    }
  }

  span_list finish(double tolerance_ns = 2, double place_tolerance_ns = 2) {
    gpu.advance(20ms);
    timer.reset();
    CHECK(driver.live_objects == 0);
    REQUIRE(static_cast<bool>(run.stop()));
    span_list found{path};
    std::multimap<std::string, mock::job_record> truth;
    for (const mock::job_record& job : gpu.finished_jobs()) truth.emplace(job.name, job);
    const auto gap = [](std::uint64_t a, std::uint64_t b) {
      return static_cast<double>(std::max(a, b) - std::min(a, b));
    };
    for (const captured_gpu_span& span : found.spans) {
      if (span.failure) continue;
      const auto [first, last] = truth.equal_range(found.info.names[span.name]);
      CHECK_MESSAGE(std::any_of(first, last,
                                [&](const auto& entry) {
                                  const mock::job_record& job = entry.second;
                                  const std::uint64_t length = job.end_ns - job.start_ns + 1000;
                                  return gap(span.end_ns - span.begin_ns, length) <= tolerance_ns &&
                                         (span.roughly_placed ||
                                          gap(span.begin_ns, job.start_ns) <= place_tolerance_ns);
                                }),
                    found.info.names[span.name]);
    }
    return found;
  }

  scratch_folder folder;
  std::string path = folder / "run.gputap";
  mock::gpu gpu{{.job_history = 10'000}};
  simulated_driver driver;
  recording run{{.output = path, .clock = gpu.clock()}};
  std::optional<vulkan_timer> timer;
  std::array<std::pair<VkCommandBuffer, mock::fence>, 3> in_flight{};
  std::size_t frames_run = 0;
  std::atomic<int> passes{0};
};

std::string problems_of(const span_list& found) {
  std::string text;
  for (const error& problem : found.info.problems) text += problem.message();
  return text;
}

TEST_CASE("every pass is timed in its frame, whatever the clock and however queries are reset") {
  struct trial {
    vulkan_hardware hardware;
    double tolerance_ns;
    double place_tolerance_ns;
    bool is_rough;
  };
  for (const trial& each : {trial{{}, 2, 2, false},
                            {{.period = 52.083F, .valid_bits = 20}, 60, 120, false},
                            {{.drift = 200e-6}, 150, 60'000, false},
                            {{.calibration_error_ticks = 950'000'000'000}, 2, 2, true},
                            {{.calibrates = false}, 2, 2, true}}) {
    for (const bool host_reset : {true, false}) {
      vulkan_rig app{each.hardware};
      app.start(host_reset);
      app.frames(400);
      const span_list found = app.finish(each.tolerance_ns, each.place_tolerance_ns);
      CHECK(found.known() == 800);
      CHECK(app.driver.stamps_without_reset == 0);
      for (const captured_gpu_span& span : found.spans) {
        CHECK(span.roughly_placed == each.is_rough);
        CHECK(span.frame == (std::stoul(found.info.names[span.name].substr(5)) + 1) / 2);
      }
    }
  }
}

TEST_CASE("by default a timer grows for frames of 10,000 scopes") {
  for (const bool host_reset : {true, false}) {
    vulkan_rig app;
    app.timer.emplace(app.driver.queue(host_reset));
    VkCommandBuffer commands = app.driver.new_commands();
    for (int frame = 0; frame < 4; ++frame) {
      GPUTAP_FRAME();
      app.timer->reset_queries(app.driver.handle());
      app.driver.list(commands) = {};
      for (int i = 0; i < 10'000; ++i) app.timer->end(app.timer->begin(commands, "draw"));
      REQUIRE(app.driver.submit(commands).wait());
      app.gpu.advance(100ms);
    }
    app.timer.reset();
    CHECK(app.driver.live_objects == 0);
    CHECK(app.driver.stamps_without_reset == 0);
    REQUIRE(app.run.stop());
    // Without a reset on the host, the first frame cannot use what the timer grows by.
    CHECK(span_list{app.path}.known() == (host_reset ? 40'000 : 31'024));
  }
}

TEST_CASE("timestamps that may have wrapped unseen are unknown") {
  vulkan_rig app{{.valid_bits = 18}};
  app.start(true);
  app.frames(10);
  const span_list found = app.finish();
  CHECK(found.count(gpu_span_failure::wrapped) == 20);
}

TEST_CASE("scopes may overlap") {
  vulkan_rig app;
  app.start(true);
  VkCommandBuffer commands = app.driver.new_commands();
  const gpu_scope_id early = app.timer->begin(commands, "work");
  {
    GPUTAP_VULKAN_SCOPE(*app.timer, commands, "work");
    app.driver.list(commands).commands.push_back({{}, "work", 1ms});
    app.timer->end(early);
  }
  app.driver.submit(commands);
  CHECK(app.finish(1002, 1002).known() == 2);  // Each holds one of the other's timestamps.
}

TEST_CASE("an exhausted pool is explained") {
  vulkan_rig app;
  app.start(true, 4);
  app.frames(30);
  const span_list found = app.finish();
  CHECK(found.known() >= 20);
  CHECK(found.count(gpu_span_failure::out_of_queries) == 60 - found.known());
  CHECK_CONTAINS(problems_of(found), "ran out of queries");
}

TEST_CASE("a command buffer that is never submitted gives its queries back") {
  for (const bool host_reset : {true, false}) {
    vulkan_rig app;
    app.start(host_reset);
    VkCommandBuffer discarded = app.driver.new_commands();
    for (int round = 0; round < 50; ++round) {
      app.frames(1);
      app.pass(*app.timer, discarded);
      app.timer->drop(discarded);
    }
    const span_list found = app.finish();
    CHECK(found.known() == 100);
    CHECK(found.count(gpu_span_failure::never_ran) == 50);
  }
}

TEST_CASE("a command buffer that is submitted long after it was recorded has its time") {
  vulkan_rig app;
  app.start(true);
  VkCommandBuffer kept = app.driver.new_commands();
  app.pass(*app.timer, kept);
  app.gpu.advance(11s);
  app.frames(2);
  app.driver.submit(kept);
  CHECK(app.finish().known() == 5);
}

TEST_CASE("a command buffer that is submitted again writes into no other scope") {
  for (const bool host_reset : {true, false}) {
    vulkan_rig app;
    app.start(host_reset);
    app.frames(1);
    VkCommandBuffer kept = app.driver.new_commands();
    app.pass(*app.timer, kept);
    for (std::size_t round = 0; round < 30; ++round) {
      app.driver.submit(kept);
      app.frames(round % 7);
    }
    CHECK(app.finish().known() == static_cast<std::size_t>(app.passes));
    CHECK(app.driver.stamps_without_reset == 2 * 29);
  }
}

TEST_CASE("a multiview scope is the sum of its views, or is refused if they have no room") {
  for (const std::uint32_t max_views : {1U, 2U}) {
    vulkan_rig app;
    app.start(true, 32, max_views);
    VkCommandBuffer commands = app.driver.new_commands();
    app.driver.list(commands).views = 2;
    {
      GPUTAP_VULKAN_SCOPE(*app.timer, commands, "eyes");
      app.driver.list(commands).commands.push_back({{}, "eyes", 1ms});
    }
    app.driver.submit(commands);
    const span_list found = app.finish(1'001'002);
    REQUIRE(found.spans.size() == 1);
    if (max_views == 2) {
      CHECK(found.spans[0].end_ns - found.spans[0].begin_ns == 2'002'000);
    } else {
      CHECK(found.known() == 0);
      CHECK_CONTAINS(problems_of(found), "max_views");
    }
  }
}

TEST_CASE("a lost device leaves the earlier times") {
  for (const bool host_reset : {true, false}) {
    vulkan_rig app;
    app.start(host_reset);
    app.frames(20);
    app.driver.is_lost = true;
    app.frames(5);
    CHECK_FALSE(static_cast<bool>(app.timer->status()));
    const span_list found = app.finish();
    CHECK(found.known() == 34);
    CHECK(found.count(gpu_span_failure::device_lost) == 6);
    CHECK_CONTAINS(problems_of(found), "the device was lost");
  }
}

TEST_CASE("a timer that cannot work says why") {
  const auto refusal = [](const vulkan_queue& queue, const vulkan_timer_options& options = {}) {
    const result<> status = vulkan_timer{queue, options}.status();
    return status ? std::string{} : status.error().message();
  };
  {
    vulkan_rig app;
    CHECK_CONTAINS(refusal({}), "a handle is null");
    CHECK_CONTAINS(refusal(app.driver.queue(true, 2)), "no queue family 2");
    CHECK_CONTAINS(refusal(app.driver.queue(false, 1)), "hostQueryReset");
    CHECK_CONTAINS(refusal(app.driver.queue(true), {.max_scopes = 65'537}),
                   "`max_scopes` is 65537");
    CHECK_CONTAINS(refusal(app.driver.queue(true), {.max_views = 33}), "`max_views` is 33");
  }
  vulkan_rig app{{.valid_bits = 0}};
  app.start(true);
  app.frames(3);
  const span_list found = app.finish();
  CHECK(found.spans.empty());
  CHECK_CONTAINS(problems_of(found), "has no timestamps");
}

TEST_CASE("several threads record for several queues") {
  vulkan_rig app;
  app.start(true, 256);
  {
    vulkan_timer second{app.driver.queue(true, 1), {.queue = "second"}};
    std::array<VkCommandBuffer, 4> lists{};
    for (VkCommandBuffer& commands : lists) commands = app.driver.new_commands();
    for (int frame = 0; frame < 8; ++frame) {
      GPUTAP_FRAME();
      std::vector<std::jthread> threads;
      threads.reserve(lists.size());
      for (std::size_t i = 0; i < lists.size(); ++i) {
        threads.emplace_back([&, i] {
          app.driver.list(lists[i]) = {};
          for (int n = 0; n < 20; ++n) app.pass(i % 2 == 0 ? *app.timer : second, lists[i]);
        });
      }
      threads.clear();
      for (std::uint32_t i = 0; i < lists.size(); ++i) app.driver.submit(lists[i], i % 2);
      app.gpu.advance(30ms);
    }
  }
  CHECK(app.finish().known() == 8 * 4 * 20);
}

TEST_CASE("the layer times batches, leaves protected ones alone, and survives failures") {
  vulkan_rig app;
  vulkan_layer::submit_timer timer{{app.driver.queue(false), simulated_driver::find<VkDevice>,
                                    [](VkDevice, void*) { return VK_SUCCESS; }},
                                   "queue"};
  VkCommandBuffer commands = app.driver.new_commands();
  const auto submit = [&](int number, VkResult outcome, const void* chain = nullptr) {
    app.driver.list(commands).commands = {{{}, "submit", 100us + 1us * number}};
    const VkSubmitInfo batch{
        VK_STRUCTURE_TYPE_SUBMIT_INFO, chain, 0, nullptr, nullptr, 1, &commands, 0, nullptr};
    std::uint32_t sent = 0;
    const auto send = [&](std::span<const VkSubmitInfo> given, VkFence fence) {
      sent = given[0].commandBufferCount;
      return outcome == VK_SUCCESS ? app.driver.submit(given, fence) : outcome;
    };
    const VkResult code = timer.submit(std::span{&batch, 1}, VK_NULL_HANDLE, send);
    CHECK(code == outcome);
    app.gpu.advance(300us);
    return sent;
  };
  for (int number = 0; number < 300; ++number) CHECK(submit(number, VK_SUCCESS) == 3);
  const VkProtectedSubmitInfo hidden{VK_STRUCTURE_TYPE_PROTECTED_SUBMIT_INFO, nullptr, VK_TRUE};
  CHECK(submit(0, VK_SUCCESS, &hidden) == 1);
  submit(0, VK_ERROR_OUT_OF_HOST_MEMORY);
  app.gpu.advance(1s);
  submit(0, VK_ERROR_DEVICE_LOST);
  CHECK(submit(0, VK_ERROR_DEVICE_LOST) == 1);
  timer.close();
  const span_list found = app.finish();
  CHECK(found.known() == 300);
  CHECK(found.count(gpu_span_failure::not_collected) == 1);
  CHECK(found.count(gpu_span_failure::never_ran) == 1);
  CHECK(found.count(gpu_span_failure::device_lost) == 1);
  CHECK(app.driver.stamps_without_reset == 0);
}

}  // namespace
}  // namespace gputap::test
