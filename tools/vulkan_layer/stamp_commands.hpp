// The command buffers that the layer puts around a batch: a pair for each slot, recorded once.
//
// They hold two timestamps and their reset, and nothing that would split the app's submission or
// drain the GPU. A slot is read, and used again, only after a fence has signalled. So no result of
// its earlier use can be seen, and it needs no SIMULTANEOUS_USE, for which Intel's and AMD's
// drivers stop chaining command buffers.
//
// A queue that neither draws nor computes cannot reset queries, so there the host does.
//
// Lavapipe waits for the whole device in vkGetQueryPoolResults. So a device that is a CPU, and has
// no pipeline to drain, copies its timestamps to mapped memory instead.
#pragma once

#include "queue_progress.hpp"

#include <cstring>

namespace gputap::vulkan_layer {

// A queue as a layer sees it. The functions are those of the next layer down.
struct queue_below {
  vulkan_queue queue{};
  PFN_vkGetDeviceProcAddr get_device_proc_addr = nullptr;
  VkResult(VKAPI_PTR* set_loader_data)(VkDevice, void*) = nullptr;
};

// Not thread-safe. Only `close` frees what it has made.
class stamp_commands {
 public:
  static constexpr bool finish_in_order = true;
  static constexpr std::uint32_t slots = 256;

  stamp_commands(const queue_below& below, const detail::vulkan_clock& clock)
      : below_{below}, device_{below.queue.device}, clock_{clock} {}

  result<> open() {
    if (!find_functions()) return detail::vulkan_clock::missing_functions();
    auto queries =
        detail::vulkan_info<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    queries.queryType = VK_QUERY_TYPE_TIMESTAMP;
    queries.queryCount = 2 * slots;
    const VkCommandPoolCreateInfo commands{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                           below_.queue.family};
    VkResult code = detail::vulkan_make(make_queries_, device_, queries, queries_);
    if (code == VK_SUCCESS) code = detail::vulkan_make(make_pool_, device_, commands, pool_);
    if (code == VK_SUCCESS && copies_results()) code = map_results();
    return code == VK_SUCCESS ? result<>{} : detail::vulkan_failure(code);
  }

  // The queue is idle, or the device lost.
  void close() {
    if (pool_ != VK_NULL_HANDLE) destroy_pool_(device_, pool_, nullptr);
    if (queries_ != VK_NULL_HANDLE) destroy_queries_(device_, queries_, nullptr);
    if (buffer_ != VK_NULL_HANDLE) destroy_buffer_(device_, buffer_, nullptr);
    if (memory_ != VK_NULL_HANDLE) free_memory_(device_, memory_, nullptr);
    progress_.close();
  }

  queue_progress& progress() noexcept { return progress_; }

  // Readies the slot for the next submit. After a failure it must not be used.
  VkResult prepare(std::uint32_t slot) {
    pairs_[slot].submit = progress_.next_number();
    if (!clock_.can_reset_queries()) reset_on_host_(device_, queries_, 2 * slot, 2);
    return before(slot) == VK_NULL_HANDLE ? record(slot) : VK_SUCCESS;
  }
  VkCommandBuffer before(std::uint32_t slot) const { return pairs_[slot].commands[0]; }
  VkCommandBuffer after(std::uint32_t slot) const { return pairs_[slot].commands[1]; }

  bool is_pending(std::uint32_t slot) {
    return !progress_.has_finished(pairs_[slot].submit) && !progress_.is_lost();
  }

  detail::query_answer read(std::uint32_t slot) {
    using state = detail::query_answer::state;
    if (is_pending(slot)) return {};
    if (progress_.is_lost()) return {state::lost};
    std::array<std::uint64_t, 2> ticks{};
    if (copies_results()) {
      std::memcpy(ticks.data(), static_cast<const char*>(results_) + slot * pair_bytes, pair_bytes);
    } else if (const VkResult code =
                   get_results_(device_, queries_, 2 * slot, 2, pair_bytes, ticks.data(),
                                sizeof ticks[0], VK_QUERY_RESULT_64_BIT);
               code != VK_SUCCESS) {
      return {code == VK_ERROR_DEVICE_LOST ? state::lost : state::pending};
    }
    return {state::ready, ticks[0], ticks[1]};
  }

  static void recycle(std::uint32_t /*slot*/) {}
  std::optional<std::uint64_t> clock_ticks() const { return clock_.ticks(); }
  static bool was_disjoint() { return false; }

 private:
  static constexpr std::size_t pair_bytes = 2 * sizeof(std::uint64_t);

  struct pair {
    std::array<VkCommandBuffer, 2> commands{};
    std::uint64_t submit = 0;  // The number of its latest.
  };

  bool copies_results() const noexcept {
    return clock_.format().in_software && clock_.can_reset_queries();
  }

  bool find_functions() {
    const detail::vulkan_finder<VkDevice> find{below_.get_device_proc_addr, device_};
    const detail::vulkan_finder<VkInstance> in_instance{below_.queue.get_instance_proc_addr,
                                                        below_.queue.instance};
    return below_.set_loader_data != nullptr &&
           (clock_.can_reset_queries() || find(reset_on_host_, "vkResetQueryPool") ||
            find(reset_on_host_, "vkResetQueryPoolEXT")) &&
           in_instance(describe_memory_, "vkGetPhysicalDeviceMemoryProperties") &&
           find(make_queries_, "vkCreateQueryPool") &&
           find(destroy_queries_, "vkDestroyQueryPool") &&
           find(make_pool_, "vkCreateCommandPool") && find(destroy_pool_, "vkDestroyCommandPool") &&
           find(make_buffer_, "vkCreateBuffer") && find(destroy_buffer_, "vkDestroyBuffer") &&
           find(buffer_needs_, "vkGetBufferMemoryRequirements") &&
           find(allocate_memory_, "vkAllocateMemory") && find(free_memory_, "vkFreeMemory") &&
           find(bind_, "vkBindBufferMemory") && find(map_, "vkMapMemory") &&
           find(allocate_commands_, "vkAllocateCommandBuffers") &&
           find(begin_, "vkBeginCommandBuffer") && find(end_, "vkEndCommandBuffer") &&
           find(reset_queries_, "vkCmdResetQueryPool") && find(stamp_, "vkCmdWriteTimestamp") &&
           find(copy_, "vkCmdCopyQueryPoolResults") && find(barrier_, "vkCmdPipelineBarrier") &&
           find(get_results_, "vkGetQueryPoolResults") && progress_.open(find, slots);
  }

  VkResult map_results() {
    auto buffer = detail::vulkan_info<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
    buffer.size = slots * pair_bytes;
    buffer.usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VkResult code = detail::vulkan_make(make_buffer_, device_, buffer, buffer_);
    if (code != VK_SUCCESS) return code;
    VkMemoryRequirements needs{};
    buffer_needs_(device_, buffer_, &needs);
    VkPhysicalDeviceMemoryProperties kinds{};
    describe_memory_(below_.queue.physical_device, &kinds);
    constexpr VkMemoryPropertyFlags wanted =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    std::uint32_t kind = 0;
    while (kind < kinds.memoryTypeCount &&
           ((needs.memoryTypeBits >> kind & 1) == 0 ||
            (kinds.memoryTypes[kind].propertyFlags & wanted) != wanted)) {
      ++kind;
    }
    if (kind == kinds.memoryTypeCount) return VK_ERROR_MEMORY_MAP_FAILED;
    const VkMemoryAllocateInfo memory{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                      kind};
    code = detail::vulkan_make(allocate_memory_, device_, memory, memory_);
    if (code == VK_SUCCESS) code = bind_(device_, buffer_, memory_, 0);
    return code == VK_SUCCESS ? map_(device_, memory_, 0, VK_WHOLE_SIZE, 0, &results_) : code;
  }

  template <class Commands>
  VkResult fill(VkCommandBuffer buffer, Commands commands) {
    const VkCommandBufferBeginInfo usage{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, 0,
                                         nullptr};
    VkResult code = below_.set_loader_data(device_, buffer);
    if (code == VK_SUCCESS) code = begin_(buffer, &usage);
    if (code != VK_SUCCESS) return code;
    commands(buffer);
    return end_(buffer);
  }

  VkResult record(std::uint32_t slot) {
    pair& made = pairs_[slot];
    const VkCommandBufferAllocateInfo two{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                          pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 2};
    VkResult code = allocate_commands_(device_, &two, made.commands.data());
    if (code != VK_SUCCESS) return code;
    code = fill(made.commands[0], [&](VkCommandBuffer buffer) {
      if (clock_.can_reset_queries()) reset_queries_(buffer, queries_, 2 * slot, 2);
      stamp_(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_, 2 * slot);
    });
    if (code != VK_SUCCESS) return code;
    return fill(made.commands[1], [&](VkCommandBuffer buffer) {
      stamp_(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_, 2 * slot + 1);
      if (copies_results()) copy_results(buffer, slot);
    });
  }

  void copy_results(VkCommandBuffer buffer, std::uint32_t slot) const {
    copy_(buffer, queries_, 2 * slot, 2, buffer_, slot * pair_bytes, sizeof(std::uint64_t),
          VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    const VkBufferMemoryBarrier copied{VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                       nullptr,
                                       VK_ACCESS_TRANSFER_WRITE_BIT,
                                       VK_ACCESS_HOST_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                                       VK_QUEUE_FAMILY_IGNORED,
                                       VK_QUEUE_FAMILY_IGNORED,
                                       buffer_,
                                       slot * pair_bytes,
                                       pair_bytes};
    barrier_(buffer, VK_PIPELINE_STAGE_TRANSFER_BIT,
             VK_PIPELINE_STAGE_HOST_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, nullptr, 1, &copied,
             0, nullptr);
  }

  queue_below below_;
  VkDevice device_;
  detail::vulkan_clock clock_;
  VkQueryPool queries_ = VK_NULL_HANDLE;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkBuffer buffer_ = VK_NULL_HANDLE;
  VkDeviceMemory memory_ = VK_NULL_HANDLE;
  void* results_ = nullptr;
  std::array<pair, slots> pairs_{};
  queue_progress progress_;

  PFN_vkGetPhysicalDeviceMemoryProperties describe_memory_ = nullptr;
  PFN_vkCreateQueryPool make_queries_ = nullptr;
  PFN_vkDestroyQueryPool destroy_queries_ = nullptr;
  PFN_vkCreateCommandPool make_pool_ = nullptr;
  PFN_vkDestroyCommandPool destroy_pool_ = nullptr;
  PFN_vkCreateBuffer make_buffer_ = nullptr;
  PFN_vkDestroyBuffer destroy_buffer_ = nullptr;
  PFN_vkGetBufferMemoryRequirements buffer_needs_ = nullptr;
  PFN_vkAllocateMemory allocate_memory_ = nullptr;
  PFN_vkFreeMemory free_memory_ = nullptr;
  PFN_vkBindBufferMemory bind_ = nullptr;
  PFN_vkMapMemory map_ = nullptr;
  PFN_vkAllocateCommandBuffers allocate_commands_ = nullptr;
  PFN_vkBeginCommandBuffer begin_ = nullptr;
  PFN_vkEndCommandBuffer end_ = nullptr;
  PFN_vkCmdResetQueryPool reset_queries_ = nullptr;
  PFN_vkResetQueryPool reset_on_host_ = nullptr;
  PFN_vkCmdWriteTimestamp stamp_ = nullptr;
  PFN_vkCmdCopyQueryPoolResults copy_ = nullptr;
  PFN_vkCmdPipelineBarrier barrier_ = nullptr;
  PFN_vkGetQueryPoolResults get_results_ = nullptr;
};

}  // namespace gputap::vulkan_layer
