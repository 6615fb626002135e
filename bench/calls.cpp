// An app whose driver calls do nothing, so that what a hook adds to them stands out.
// bench-calls gl|vulkan prints how many it made, and one's median cost in ns and in floors.
#include <vulkan/vulkan.h>

#include <algorithm>
#include <array>

#include "../tests/apps/window.hpp"
#include "timing.hpp"

namespace {

using gputap::test::expect;

void measure(gputap::bench::subject call) {
  using namespace gputap::bench;
  constexpr std::uint64_t calls = 200'000;
  std::array<cost, 15> rounds;
  for (cost& round : rounds) round = against_floor([&] { return thread_ns_per_call(call, calls); });
  std::ranges::sort(rounds, {}, &cost::floors);
  const cost median = rounds[rounds.size() / 2];
  std::printf("called %zu %f %f\n", calls * rounds.size(), median.ns, median.floors);
}

// With no current context, the call ends in GLVND. Its size is among the costliest to work out.
void call_gl() {
  const gputap::test::window shown{"glx"};
  shown.make_current(false);
  measure([] { glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 4, 4, GL_RGBA, GL_FLOAT, nullptr); });
}

// Lavapipe's memory needs no flush.
void call_vulkan() {
  VkInstanceCreateInfo wanted{};
  wanted.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO;
  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physical = VK_NULL_HANDLE;
  std::uint32_t count = 1;
  expect(vkCreateInstance(&wanted, nullptr, &instance) == VK_SUCCESS &&
             vkEnumeratePhysicalDevices(instance, &count, &physical) >= VK_SUCCESS && count == 1,
         "Vulkan has a device");
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
  VkDeviceCreateInfo info{};
  info.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO;
  info.queueCreateInfoCount = 1;
  info.pQueueCreateInfos = &queue;
  static VkDevice device = VK_NULL_HANDLE;
  static VkMappedMemoryRange range{VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, {}, 0, 256};
  const VkMemoryAllocateInfo memory{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, 256, 0};
  void* mapped = nullptr;
  expect(vkCreateDevice(physical, &info, nullptr, &device) == VK_SUCCESS &&
             vkAllocateMemory(device, &memory, nullptr, &range.memory) == VK_SUCCESS &&
             vkMapMemory(device, range.memory, 0, 256, 0, &mapped) == VK_SUCCESS,
         "the device has memory to map");
  measure([] { vkFlushMappedMemoryRanges(device, 1, &range); });
  vkFreeMemory(device, range.memory, nullptr);
  vkDestroyDevice(device, nullptr);
  vkDestroyInstance(instance, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2, "it is given an API");
  std::string_view{argv[1]} == "gl" ? call_gl() : call_vulkan();
}
