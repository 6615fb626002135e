// The command buffers and the memory that the layer makes for itself, unseen by the app.
#pragma once

#include <gputap/graphics/vulkan_clock.hpp>

#include <span>

namespace gputap::vulkan_layer {

// A queue as a layer sees it. The functions are those of the next layer down.
struct queue_below {
  vulkan_queue queue{};
  PFN_vkGetDeviceProcAddr get_device_proc_addr = nullptr;
  VkResult(VKAPI_PTR* set_loader_data)(VkDevice, void*) = nullptr;

  detail::vulkan_finder<VkDevice> in_device() const { return {get_device_proc_addr, queue.device}; }
  detail::vulkan_finder<VkInstance> in_instance() const {
    return {queue.get_instance_proc_addr, queue.instance};
  }
};

// Once lavapipe has run a render pass, it puts a timestamp off until it next draws or waits, which
// may be after a dispatch or a copy. Any barrier makes it wait, unless that ends its buffer. So on
// a device that is a CPU, this follows a timestamp that begins a span. It orders nothing.
inline void settle_stamp(PFN_vkCmdPipelineBarrier barrier, VkCommandBuffer commands) {
  barrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, 0, 0,
          nullptr, 0, nullptr, 0, nullptr);
}

// A command pool. Only `close` frees it.
class own_commands {
 public:
  // False if the device lacks a function.
  bool find_functions(const queue_below& below) {
    below_ = below;
    const auto find = below.in_device();
    return below.set_loader_data != nullptr && find(make_, "vkCreateCommandPool") &&
           find(destroy_, "vkDestroyCommandPool") && find(allocate_, "vkAllocateCommandBuffers") &&
           find(begin_, "vkBeginCommandBuffer") && find(end_, "vkEndCommandBuffer");
  }

  VkResult open(VkCommandPoolCreateFlags flags) {
    const VkCommandPoolCreateInfo info{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, flags,
                                       below_.queue.family};
    return detail::vulkan_make(make_, below_.queue.device, info, pool_);
  }

  void close() const {
    if (pool_ != VK_NULL_HANDLE) destroy_(below_.queue.device, pool_, nullptr);
  }

  // Records `commands(buffer)`. A null buffer is allocated first.
  template <class Commands>
  VkResult fill(VkCommandBuffer& buffer, VkCommandBufferUsageFlags usage, Commands commands) const {
    VkResult code = buffer == VK_NULL_HANDLE ? allocate(buffer) : VK_SUCCESS;
    const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, usage,
                                        nullptr};
    if (code == VK_SUCCESS) code = begin_(buffer, &info);
    if (code != VK_SUCCESS) return code;
    commands(buffer);
    return end_(buffer);
  }

 private:
  VkResult allocate(VkCommandBuffer& buffer) const {
    const VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                          pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    const VkResult code = allocate_(below_.queue.device, &one, &buffer);
    return code == VK_SUCCESS ? below_.set_loader_data(below_.queue.device, buffer) : code;
  }

  queue_below below_;
  VkCommandPool pool_ = VK_NULL_HANDLE;

  PFN_vkCreateCommandPool make_ = nullptr;
  PFN_vkDestroyCommandPool destroy_ = nullptr;
  PFN_vkAllocateCommandBuffers allocate_ = nullptr;
  PFN_vkBeginCommandBuffer begin_ = nullptr;
  PFN_vkEndCommandBuffer end_ = nullptr;
};

// Words that the GPU copies queries' results to, and the host reads. Only `close` frees them.
class result_buffer {
 public:
  // False if the device lacks a function.
  bool find_functions(const queue_below& below) {
    queue_ = below.queue;
    const auto find = below.in_device();
    return below.in_instance()(describe_memory_, "vkGetPhysicalDeviceMemoryProperties") &&
           find(make_, "vkCreateBuffer") && find(destroy_, "vkDestroyBuffer") &&
           find(needs_of_, "vkGetBufferMemoryRequirements") &&
           find(allocate_, "vkAllocateMemory") && find(free_, "vkFreeMemory") &&
           find(bind_, "vkBindBufferMemory") && find(map_, "vkMapMemory") &&
           find(copy_, "vkCmdCopyQueryPoolResults") && find(barrier_, "vkCmdPipelineBarrier");
  }

  VkResult open(std::size_t words) {
    auto info = detail::vulkan_info<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
    info.size = words * word_bytes;
    info.usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VkResult code = detail::vulkan_make(make_, queue_.device, info, buffer_);
    if (code != VK_SUCCESS) return code;
    VkMemoryRequirements needs{};
    needs_of_(queue_.device, buffer_, &needs);
    const std::optional<std::uint32_t> kind = readable_kind(needs.memoryTypeBits);
    if (!kind) return VK_ERROR_MEMORY_MAP_FAILED;
    const VkMemoryAllocateInfo memory{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                      *kind};
    code = detail::vulkan_make(allocate_, queue_.device, memory, memory_);
    if (code == VK_SUCCESS) code = bind_(queue_.device, buffer_, memory_, 0);
    return code == VK_SUCCESS ? map_(queue_.device, memory_, 0, VK_WHOLE_SIZE, 0, &mapped_) : code;
  }

  void close() const {
    if (buffer_ != VK_NULL_HANDLE) destroy_(queue_.device, buffer_, nullptr);
    if (memory_ != VK_NULL_HANDLE) free_(queue_.device, memory_, nullptr);
  }

  // The GPU waits for these queries, so each must have been written before.
  void copy(VkCommandBuffer commands, VkQueryPool pool, std::uint32_t first, std::uint32_t count,
            std::size_t to_word, std::size_t words_each = 1) const {
    copy_(commands, pool, first, count, buffer_, to_word * word_bytes, words_each * word_bytes,
          VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  }

  // After the copies, for the host and for later copies to the same words.
  void publish(VkCommandBuffer commands, std::size_t first_word, std::size_t words) const {
    const VkBufferMemoryBarrier copied{VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                       nullptr,
                                       VK_ACCESS_TRANSFER_WRITE_BIT,
                                       VK_ACCESS_HOST_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                                       VK_QUEUE_FAMILY_IGNORED,
                                       VK_QUEUE_FAMILY_IGNORED,
                                       buffer_,
                                       first_word * word_bytes,
                                       words * word_bytes};
    barrier_(commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
             VK_PIPELINE_STAGE_HOST_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, nullptr, 1, &copied,
             0, nullptr);
  }

  std::span<const std::uint64_t> words(std::size_t first, std::size_t count) const {
    return {static_cast<const std::uint64_t*>(mapped_) + first, count};
  }

 private:
  static constexpr std::size_t word_bytes = sizeof(std::uint64_t);

  // Memory that the host does not cache is slow to read.
  std::optional<std::uint32_t> readable_kind(std::uint32_t allowed) const {
    VkPhysicalDeviceMemoryProperties kinds{};
    describe_memory_(queue_.physical_device, &kinds);
    constexpr VkMemoryPropertyFlags needed =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    constexpr VkMemoryPropertyFlags best = needed | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    for (const VkMemoryPropertyFlags wanted : {best, needed}) {
      for (std::uint32_t kind = 0; kind < kinds.memoryTypeCount; ++kind) {
        if ((allowed >> kind & 1) != 0 &&
            (kinds.memoryTypes[kind].propertyFlags & wanted) == wanted)
          return kind;
      }
    }
    return std::nullopt;
  }

  vulkan_queue queue_;
  VkBuffer buffer_ = VK_NULL_HANDLE;
  VkDeviceMemory memory_ = VK_NULL_HANDLE;
  void* mapped_ = nullptr;

  PFN_vkGetPhysicalDeviceMemoryProperties describe_memory_ = nullptr;
  PFN_vkCreateBuffer make_ = nullptr;
  PFN_vkDestroyBuffer destroy_ = nullptr;
  PFN_vkGetBufferMemoryRequirements needs_of_ = nullptr;
  PFN_vkAllocateMemory allocate_ = nullptr;
  PFN_vkFreeMemory free_ = nullptr;
  PFN_vkBindBufferMemory bind_ = nullptr;
  PFN_vkMapMemory map_ = nullptr;
  PFN_vkCmdCopyQueryPoolResults copy_ = nullptr;
  PFN_vkCmdPipelineBarrier barrier_ = nullptr;
};

}  // namespace gputap::vulkan_layer
