// The game's frames in Vulkan.
#include <cstring>
#include <random>

#include "vulkan_passes.hpp"

namespace game {
namespace {

class vulkan_renderer final : public renderer {
 public:
  vulkan_renderer(const options& chosen, std::uint32_t frames)
      : chosen_{chosen}, device_{frames != 0}, passes_{device_}, frames_(frames) {
    auto pool = info_of<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
    pool.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
    pool.queueFamilyIndex = device_.family;
    pool_ = device_.make(vkCreateCommandPool, vkDestroyCommandPool, pool);
    alone_ = make_batch();
    if (frames != 0 && device_.stamp_bits != 0) {
      auto info = info_of<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
      info.queryType = VK_QUERY_TYPE_TIMESTAMP;
      info.queryCount = stamps_per_frame(chosen) * frames;
      stamps_ = device_.make(vkCreateQueryPool, vkDestroyQueryPool, info);
    }
    // No frame reuses another's objects, so the game waits only in the way that was asked for.
    const auto semaphore = info_of<VkSemaphoreCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO);
    for (batch& one : frames_) {
      one = make_batch();
      one.acquired = device_.make(vkCreateSemaphore, vkDestroySemaphore, semaphore);
      one.drawn = device_.make(vkCreateSemaphore, vkDestroySemaphore, semaphore);
    }
  }

  device_facts facts() const override { return device_.facts; }

  void run_alone(std::size_t pass, pass_load load) override {
    begin(alone_);
    passes_.run(alone_.commands, "warm up", device_.facts.computes(pass), load, [] {});
    submit_alone();
  }

  void draw(std::uint32_t frame, const frame_load& load) override {
    batch& one = frames_[frame - 1];
    require(vkAcquireNextImageKHR(device_.handle, device_.swapchain, UINT64_MAX, one.acquired, {},
                                  &one.image),
            "vkAcquireNextImageKHR");
    begin(one);
    if (stamps_ != VkQueryPool{}) {
      vkCmdResetQueryPool(one.commands, stamps_, stamped_, stamps_per_frame(chosen_));
    }
    stamp(one);
    for (std::size_t i = 0; i < load.size(); ++i) {
      passes_.run(one.commands, pass_names[i], device_.facts.computes(i), load[i], [&] {
        if (chosen_.stamps_passes) stamp(one);
      });
    }
    device_.paint(one.commands, one.image, static_cast<float>(frame % 256) / 512);
    stamp(one);
    submit(one);
  }

  void present(std::uint32_t frame) override {
    auto info = info_of<VkPresentInfoKHR>(VK_STRUCTURE_TYPE_PRESENT_INFO_KHR);
    info.waitSemaphoreCount = info.swapchainCount = 1;
    info.pWaitSemaphores = &frames_[frame - 1].drawn;
    info.pSwapchains = &device_.swapchain;
    info.pImageIndices = &frames_[frame - 1].image;
    require(vkQueuePresentKHR(device_.queue, &info), "vkQueuePresentKHR");
  }

  void wait_for(std::uint32_t frame) override {
    if (chosen_.wait != wait_kind::poll) return sleep_on(frames_[frame - 1]);
    VkResult status = VK_NOT_READY;
    while (status == VK_NOT_READY) {
      status = vkGetFenceStatus(device_.handle, frames_[frame - 1].done);
    }
    require(status, "vkGetFenceStatus");
  }

  void finish() override { require(vkQueueWaitIdle(device_.queue), "vkQueueWaitIdle"); }

  call_names read_back() override {
    begin(alone_);
    passes_.copy_to_host(alone_.commands);
    submit_alone();
    return {"vkQueueSubmit", "vkWaitForFences"};
  }

  // The variant is random whatever the seed, since the driver's cache outlives a run.
  call_names compile_material() override {
    passes_.compile_material(device_.handle, std::random_device{}());
    return {"vkCreateComputePipelines"};
  }

  void link_unused_materials(std::size_t count) override {
    if (count != 0) throw cannot_run{no_late_compile};
  }
  call_names draw_unused_material() override { throw cannot_run{no_late_compile}; }

  // It fills new staging memory. The GPU's copy from there would be no hitch of the CPU's.
  call_names upload(std::span<const std::uint32_t> pixels) override {
    const VkMemoryAllocateInfo request{
        VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, pixels.size_bytes(),
        device_.memory_type(UINT32_MAX, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT)};
    VkDeviceMemory memory{};
    require(vkAllocateMemory(device_.handle, &request, nullptr, &memory), "vkAllocateMemory");
    void* mapped = nullptr;
    const VkResult result = vkMapMemory(device_.handle, memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    if (result == VK_SUCCESS) std::memcpy(mapped, pixels.data(), pixels.size_bytes());
    vkFreeMemory(device_.handle, memory, nullptr);
    require(result, "vkMapMemory");
    return {"vkAllocateMemory", "vkMapMemory", "vkFreeMemory"};
  }

  std::vector<std::int64_t> timestamps_ns() override {
    finish();
    if (stamps_ == VkQueryPool{}) return {};
    std::vector<std::uint64_t> ticks(stamped_);
    require(
        vkGetQueryPoolResults(device_.handle, stamps_, 0, static_cast<std::uint32_t>(ticks.size()),
                              ticks.size() * sizeof ticks[0], ticks.data(), sizeof ticks[0],
                              VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "vkGetQueryPoolResults");
    // The counter may wrap, so times are sums of steps from the first stamp.
    const std::uint64_t mask = UINT64_MAX >> (64 - device_.stamp_bits);
    std::uint64_t last = ticks[0], elapsed = 0;
    std::vector<std::int64_t> times_ns;
    times_ns.reserve(ticks.size());
    for (const std::uint64_t tick : ticks) {
      elapsed += (tick - last) & mask;
      last = tick;
      times_ns.push_back(std::llround(static_cast<double>(elapsed) * device_.tick_ns));
    }
    return times_ns;
  }

 private:
  static constexpr const char* no_late_compile = "in Vulkan, recording a draw compiles nothing";

  struct batch {
    VkCommandBuffer commands{};
    VkFence done{};
    VkSemaphore acquired{}, drawn{};  // Only a frame has these.
    std::uint32_t image = 0;
  };

  batch make_batch() {
    batch made;
    const VkCommandBufferAllocateInfo request{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              nullptr, pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    require(vkAllocateCommandBuffers(device_.handle, &request, &made.commands),
            "vkAllocateCommandBuffers");
    made.done = device_.make(vkCreateFence, vkDestroyFence,
                             info_of<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO));
    return made;
  }

  static void begin(const batch& one) {
    const auto info =
        info_of<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
    require(vkBeginCommandBuffer(one.commands, &info), "vkBeginCommandBuffer");
  }

  void stamp(const batch& one) {
    if (stamps_ == VkQueryPool{}) return;
    vkCmdWriteTimestamp(one.commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stamps_, stamped_++);
    // Once it has had a render pass, lavapipe puts a stamp off until it next draws or waits.
    if (device_.facts.is_software) barrier(one.commands, nullptr);
  }

  void submit(const batch& one) const {
    require(vkEndCommandBuffer(one.commands), "vkEndCommandBuffer");
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    auto info = info_of<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
    info.commandBufferCount = 1;
    info.pCommandBuffers = &one.commands;
    info.waitSemaphoreCount = info.signalSemaphoreCount = one.drawn == VkSemaphore{} ? 0 : 1;
    info.pWaitSemaphores = &one.acquired;
    info.pWaitDstStageMask = &stage;
    info.pSignalSemaphores = &one.drawn;
    require(vkQueueSubmit(device_.queue, 1, &info, one.done), "vkQueueSubmit");
  }

  void sleep_on(const batch& one) const {
    require(vkWaitForFences(device_.handle, 1, &one.done, VK_TRUE, UINT64_MAX), "vkWaitForFences");
  }

  void submit_alone() {
    submit(alone_);
    sleep_on(alone_);
    require(vkResetFences(device_.handle, 1, &alone_.done), "vkResetFences");
  }

  options chosen_;
  vulkan_device device_;
  vulkan_passes passes_;
  VkCommandPool pool_{};
  VkQueryPool stamps_{};
  std::uint32_t stamped_ = 0;
  batch alone_;
  std::vector<batch> frames_;
};

}  // namespace

std::unique_ptr<renderer> make_renderer(const options& chosen, std::uint32_t frames) {
  return std::make_unique<vulkan_renderer>(chosen, frames);
}

}  // namespace game
