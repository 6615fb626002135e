// Measured Vulkan scopes on the simulated driver, with a driver's counter of our own as their
// source.
#include <gputap/graphics/vulkan_meter.hpp>

#include <thread>

#include "support/measured_spans.hpp"
#include "support/recording.hpp"
#include "vulkan/simulated_driver.hpp"

namespace gputap::test {
namespace {

// It has only what the concept requires. Its queries take effect when the GPU reaches them, and
// hold their old results until then.
struct tile_counter {
  result<std::vector<counter_info>> open(const gpu_query_request& request) {
    counts.resize(request.queries);
    return std::vector<counter_info>{{.name = "tiles"}};
  }
  void begin(VkCommandBuffer commands, std::uint32_t query) { note(commands, query); }
  void end(VkCommandBuffer commands, std::uint32_t query) { note(commands, query); }
  bool read(std::uint32_t query, std::span<reading> out) const {
    out[0] = counts[query].second - counts[query].first;
    return true;
  }

  void note(VkCommandBuffer commands, std::uint32_t query) {
    simulated_driver::list(commands).commands.push_back(
        {[this, query](std::uint64_t /*ns*/) { counts[query] = {counts[query].second, *tiles}; }});
  }

  const std::uint64_t* tiles;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> counts{};
};

struct vulkan_meter_rig {
  explicit vulkan_meter_rig(bool host_reset = true, std::uint32_t max_views = 1)
      : timer{driver.queue(host_reset), {.max_scopes = 32, .max_views = max_views}} {
    meter.emplace(timer, tile_counter{&tiles});
  }

  void work(VkCommandBuffer commands, std::uint64_t count) {
    driver.list(commands).commands.push_back({[this, count](std::uint64_t) { tiles += count; }});
  }

  // It is named after its count.
  void measure(VkCommandBuffer commands, std::uint64_t count) {
    const measured_scope_id scope = meter->begin(commands, std::to_string(count));
    work(commands, count);
    meter->end(scope);
  }

  std::size_t count_right_results() {
    const std::map<std::string, gpu_measurement> given = poll_all(*meter);
    for (const auto& [name, done] : given) CHECK(describe(done.cost) == "tiles " + name);
    return given.size();
  }

  scratch_folder folder;
  std::string path = folder / "run.gputap";
  mock::gpu gpu{{.job_history = 10'000}};
  simulated_driver driver{gpu, {}};
  std::uint64_t tiles = 0;
  vulkan_timer timer;
  std::optional<vulkan_meter<tile_counter>> meter;
};

TEST_CASE("each measured scope has its own count, with frames in flight and queries used again") {
  for (const bool host_reset : {true, false}) {
    for (const bool is_recorded : {true, false}) {
      vulkan_meter_rig app{host_reset};
      std::optional<recording> run;
      if (is_recorded) run.emplace(profiler_options{.output = app.path, .clock = app.gpu.clock()});
      std::array<std::pair<VkCommandBuffer, mock::fence>, 3> in_flight{};
      std::size_t delivered = 0;
      for (std::size_t frame = 0; frame < 100; ++frame) {
        GPUTAP_FRAME();
        auto& [commands, fence] = in_flight[frame % 3];
        REQUIRE(fence.wait());
        const std::uint64_t before_ns = app.gpu.now_ns();
        app.timer.reset_queries(app.driver.handle());
        if (commands == VK_NULL_HANDLE) commands = app.driver.new_commands();
        app.driver.list(commands) = {};
        app.measure(commands, 2 * frame);
        app.work(commands, 1000);
        app.measure(commands, 2 * frame + 1);
        fence = app.driver.submit(commands);
        delivered += app.count_right_results();
        CHECK(app.gpu.now_ns() == before_ns);
      }
      CHECK(delivered < 200);
      app.gpu.advance(std::chrono::milliseconds{1});
      CHECK(delivered + app.count_right_results() == 200);
      CHECK(app.driver.stamps_without_reset == 0);
      if (!run) continue;
      REQUIRE(static_cast<bool>(run->stop()));
      const std::map<std::string, std::string> captured = measured_spans(app.path);
      CHECK(captured.size() == 200);
      for (const auto& [name, values] : captured) CHECK(values == "tiles " + name);
    }
  }
}

TEST_CASE("scopes in different command buffers do not nest, and a pause is for one of them") {
  vulkan_meter_rig app;
  VkCommandBuffer first = app.driver.new_commands();
  VkCommandBuffer second = app.driver.new_commands();
  {
    GPUTAP_VULKAN_MEASURED_SCOPE(*app.meter, first, "outer");
    app.measure(first, 1);
    app.measure(second, 10);
    app.meter->pause(second);
    app.measure(second, 100);
    app.work(first, 1000);
  }
  app.driver.submit(second);
  REQUIRE(app.driver.submit(first).wait());
  const auto given = poll_all(*app.meter);
  CHECK(describe(given.at("outer").cost) == "tiles 1001");
  CHECK(describe(given.at("1").cost) == "tiles ?");
  CHECK(describe(given.at("10").cost) == "tiles 10");
  CHECK(describe(given.at("100").cost) == "tiles ?");
}

TEST_CASE("threads record measured scopes while another polls") {
  vulkan_meter_rig app;
  const std::array buffers{app.driver.new_commands(), app.driver.new_commands()};
  {
    const auto record = [&](std::size_t which) {
      for (std::uint64_t i = 0; i < 10; ++i) app.measure(buffers[which], 10 * which + i);
    };
    const std::jthread first{record, 0U};
    const std::jthread second{record, 1U};
    CHECK(app.count_right_results() == 0);
  }
  for (VkCommandBuffer commands : buffers) REQUIRE(app.driver.submit(commands).wait());
  CHECK(app.count_right_results() == 20);
}

TEST_CASE("a measured scope that is dropped never ran, and one on a lost device says so") {
  vulkan_meter_rig app;
  VkCommandBuffer commands = app.driver.new_commands();
  for (int attempt = 0; attempt < 100; ++attempt) {
    app.meter->begin(commands, "left open");
    app.timer.drop(commands);
    app.driver.list(commands) = {};
    CHECK(poll_all(*app.meter).at("left open").failure == gpu_span_failure::never_ran);
  }
  app.measure(commands, 1);
  REQUIRE(app.driver.submit(commands).wait());
  CHECK(app.count_right_results() == 1);

  app.driver.list(commands) = {};
  app.measure(commands, 2);
  const measured_scope_id open = app.meter->begin(commands, "open");
  app.driver.is_lost = true;
  const auto given = poll_all(*app.meter);
  CHECK(given.at("2").failure == gpu_span_failure::device_lost);
  CHECK(given.at("open").failure == gpu_span_failure::device_lost);
  CHECK_FALSE(app.meter->status());
  const std::size_t recorded = app.driver.list(commands).commands.size();
  app.meter->end(open);
  CHECK(app.driver.list(commands).commands.size() == recorded + 1);  // Its query still ends.
}

TEST_CASE("with multiview, a meter that ends gives the capture its last measurements") {
  vulkan_meter_rig app{true, 2};
  recording run{{.output = app.path, .clock = app.gpu.clock()}};
  VkCommandBuffer commands = app.driver.new_commands();
  app.measure(commands, 7);
  REQUIRE(app.driver.submit(commands).wait());
  CHECK(app.count_right_results() == 0);
  app.meter.reset();
  REQUIRE(static_cast<bool>(run.stop()));
  CHECK(measured_spans(app.path).at("7") == "tiles 7");
}

TEST_CASE("Vulkan's statistics say which feature is missing, and scopes are timed without them") {
  struct trial {
    bool has_feature;
    bool host_reset;
    std::uint32_t family;
    const char* message;
  };
  for (const trial& each : {trial{false, true, 0, "`pipelineStatisticsQuery`. Enable it"},
                            {true, false, 0, "Enable the feature `hostQueryReset`"},
                            {true, true, 1, "neither draws nor computes"}}) {
    const mock::gpu gpu;
    simulated_driver driver{gpu, {}};
    const vulkan_queue queue = driver.queue(each.host_reset, each.family);
    VkPhysicalDeviceFeatures enabled{};
    enabled.pipelineStatisticsQuery = each.has_feature ? VK_TRUE : VK_FALSE;
    vulkan_timer timer{queue};
    vulkan_meter meter{timer, vulkan_statistics{queue, enabled}};
    REQUIRE_FALSE(meter.status());
    CHECK_CONTAINS(meter.status().error().message(), each.message);
    timer.reset_queries(driver.handle());
    VkCommandBuffer commands = driver.new_commands();
    meter.end(meter.begin(commands, "pass"));
    REQUIRE(driver.submit(commands).wait());
    CHECK(poll_all(meter).at("pass").cost.elapsed() == simulated_driver::command_cost);
  }
}

}  // namespace
}  // namespace gputap::test
