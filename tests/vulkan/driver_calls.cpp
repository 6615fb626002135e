// The calls that the layer times, in virtual time.
#include <thread>

#include "support/call_list.hpp"
#include "vulkan/layered_app.hpp"

namespace gputap::test {
namespace {

using detail::call_kind;
using std::chrono::microseconds;

struct calling_app : layered_app {
  using layered_app::layered_app;

  void flush(VkDeviceSize size, std::uint64_t memory = 1) {
    const VkMappedMemoryRange range{VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr,
                                    std::bit_cast<VkDeviceMemory>(memory), 0, size};
    const auto call = find<PFN_vkFlushMappedMemoryRanges>("vkFlushMappedMemoryRanges");
    CHECK(call(device, 1, &range) == VK_INCOMPLETE);
    CHECK(errno == EXDEV);
  }

  void free_memory(std::uint64_t memory) {
    ++driver.live_objects;
    find<PFN_vkFreeMemory>("vkFreeMemory")(device, std::bit_cast<VkDeviceMemory>(memory), nullptr);
  }

  void compile(std::uint64_t shader, std::uint32_t count = 1) {
    std::array<VkPipelineShaderStageCreateInfo, 2> stages{};
    stages[1].module = std::bit_cast<VkShaderModule>(shader);
    VkGraphicsPipelineCreateInfo info{};
    info.stageCount = 2;
    info.pStages = stages.data();
    const std::vector infos(count, info);
    CHECK(find<PFN_vkCreateGraphicsPipelines>("vkCreateGraphicsPipelines")(
              device, VK_NULL_HANDLE, count, infos.data(), nullptr, nullptr) == VK_INCOMPLETE);
  }

  void name(VkObjectType type, std::uint64_t handle, const char* text) {
    const VkDebugUtilsObjectNameInfoEXT info{VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
                                             nullptr, type, handle, text};
    in_instance<PFN_vkSetDebugUtilsObjectNameEXT>("vkSetDebugUtilsObjectNameEXT")(device, &info);
  }

  call_list calls() {
    finish();
    return call_list{capture_path()};
  }

  std::vector<std::string> objects() {
    std::vector<std::string> all;
    for (const detail::driver_call& call : calls().long_calls) all.push_back(call.object);
    return all;
  }
};

TEST_CASE("short calls are totals of their frame, and those of unknown size are kept apart") {
  calling_app app;
  app.call_time = microseconds{999};
  app.present({layered_app::swapchain(1)});
  for (const VkDeviceSize size : std::array<VkDeviceSize, 3>{10, 20, VK_WHOLE_SIZE})
    app.flush(size);
  app.present({layered_app::swapchain(1)});
  app.present({layered_app::swapchain(1)});
  app.flush(5);
  call_list got = app.calls();
  CHECK(got.long_calls.empty());
  CHECK(!got.scopes.contains("vkFlushMappedMemoryRanges"));
  REQUIRE(got.totals.size() == 2);
  CHECK(got.totals[0].time_ns == got.scopes["frame"].at(1).begin_ns);
  const auto figures = [&](std::size_t record, std::size_t row) {
    const detail::call_total& total = got.totals[record].totals.at(row);
    CHECK(total.name == "vkFlushMappedMemoryRanges");
    CHECK(total.kind == call_kind::upload);
    CHECK(total.tid == gettid());
    return std::tuple{total.count, total.ns, total.bytes};
  };
  CHECK(figures(0, 0) == std::tuple{1U, 999'000U, std::nullopt});
  CHECK(figures(0, 1) == std::tuple{2U, 1'998'000U, 30U});
  CHECK(figures(1, 0) == std::tuple{1U, 999'000U, 5U});
}

TEST_CASE("a long call is a record and a scope, and is in no total") {
  calling_app app;
  app.call_time = microseconds{1000};
  app.advance(microseconds{5});
  app.compile(1);
  app.advance(microseconds{5});
  const VkSwapchainCreateInfoKHR info{};
  app.find<PFN_vkCreateSwapchainKHR>("vkCreateSwapchainKHR")(app.device, &info, nullptr, nullptr);
  app.present({layered_app::swapchain(1)});
  const call_list got = app.calls();
  CHECK(got.totals.empty());
  REQUIRE(got.long_calls.size() == 2);
  CHECK(got.long_calls[0].kind == call_kind::compile);
  CHECK(got.long_calls[1].kind == call_kind::swapchain);
  for (const detail::driver_call& call : got.long_calls) {
    CHECK(call.end_ns - call.begin_ns == 1'000'000);
    CHECK(!call.bytes);
    REQUIRE(got.scopes.at(call.name).size() == 1);
    const captured_scope& scope = got.scopes.at(call.name)[0];
    CHECK(std::pair{scope.begin_ns, scope.end_ns} == std::pair{call.begin_ns, call.end_ns});
    CHECK(got.info.sites[scope.site].role ==
          (call.kind == call_kind::compile ? scope_role::compile : scope_role::allocate));
  }
}

TEST_CASE("threads that end while frames go on lose none of their calls") {
  calling_app app;
  std::atomic<int> running{4};
  std::vector<std::jthread> workers(4);
  for (std::jthread& worker : workers) {
    worker = std::jthread{[&] {
      for (int call = 0; call < 500; ++call) app.flush(3);
      --running;
    }};
  }
  for (int frame = 0; frame < 2000 && running != 0; ++frame)
    app.present({layered_app::swapchain(1)});
  workers.clear();
  const detail::driver_call_summary sum =
      app.calls().sum("vkFlushMappedMemoryRanges", call_kind::upload);
  CHECK(sum.count == 2000);
  CHECK(sum.bytes == 6000);
}

TEST_CASE("a label lasts as long as its object") {
  calling_app app;
  app.call_time = microseconds{2000};
  app.name(VK_OBJECT_TYPE_SHADER_MODULE, 1, "water.frag");
  app.name(VK_OBJECT_TYPE_DEVICE_MEMORY, 1, "staging");
  app.name(VK_OBJECT_TYPE_DEVICE_MEMORY, 2, "withdrawn");
  app.name(VK_OBJECT_TYPE_DEVICE_MEMORY, 2, nullptr);
  CHECK(app.names_given == 4);
  app.compile(1);
  app.compile(1, 2);
  app.flush(8, 1);
  app.flush(8, 2);
  app.free_memory(1);
  app.find<PFN_vkDestroyShaderModule>("vkDestroyShaderModule")(
      app.device, std::bit_cast<VkShaderModule>(std::uint64_t{1}), nullptr);
  app.flush(8, 1);
  app.compile(1);
  CHECK(app.objects() ==
        std::vector<std::string>{"water.frag", "", "staging", "", "staging", "", ""});
}

TEST_CASE("labels are bounded in number and length") {
  calling_app app;
  app.call_time = microseconds{2000};
  const std::string text(300, 'x');
  for (std::uint64_t memory = 1; memory <= 16'385; ++memory) {
    app.name(VK_OBJECT_TYPE_DEVICE_MEMORY, memory, text.c_str());
  }
  app.name(VK_OBJECT_TYPE_DEVICE_MEMORY, 1, "renamed");
  for (const std::uint64_t memory : {1U, 16'384U, 16'385U}) app.flush(8, memory);
  CHECK(app.objects() == std::vector<std::string>{"renamed", text.substr(0, 255), ""});
}

TEST_CASE("zink's calls are left to the GL calls that hold them") {
  calling_app app{{.engine = "mesa zink"}};
  app.flush(8);
  app.call_time = microseconds{2000};
  app.compile(1);
  const call_list got = app.calls();
  CHECK(got.totals.empty());
  CHECK(got.long_calls.empty());
}

}  // namespace
}  // namespace gputap::test
