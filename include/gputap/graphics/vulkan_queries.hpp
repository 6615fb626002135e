// Vulkan query pools of one size, divided into slots of two timestamps.
//
// In a multiview subpass a timestamp takes one query for each view, so each has room for
// `max_views`. Between them lie guards, which only a subpass with more views than that writes to.
#pragma once

#include <gputap/graphics/vulkan_clock.hpp>

#include <span>

namespace gputap::inline v2::detail {

// Not thread-safe. Only `close` frees what it has made.
class vulkan_queries {
 public:
  static constexpr std::uint32_t most_views = 32;

  enum class reading : std::uint8_t { pending, partly_written, ready, too_many_views, device_lost };

  // Each pool will have that many `slots`.
  result<> open(const vulkan_queue& queue, const vulkan_finder<VkDevice>& find, std::uint32_t slots,
                std::uint32_t max_views, bool in_software) {
    device_ = queue.device;
    stride_ = max_views + 1;
    stamps_ = in_software ? 3 : 2;
    slots_in_pool_ = slots;
    count_ = 1 + stamps_ * slots * stride_ + most_views;
    if (!find_functions(find)) return vulkan_clock::missing_functions();
    if (queue.host_query_reset && !find(reset_on_host_, "vkResetQueryPool") &&
        !find(reset_on_host_, "vkResetQueryPoolEXT")) {
      return vulkan_error(std::errc::invalid_argument,
                          "`host_query_reset` is set, but the device has no vkResetQueryPool",
                          "Enable the feature `hostQueryReset`, or call `reset_queries` instead");
    }
    const VkResult code = resets_on_host() ? VK_SUCCESS : make_reset_commands(queue.family);
    return code == VK_SUCCESS ? result<>{} : vulkan_failure(code);
  }

  // To that many slots. With host query reset, the new ones are then ready. Otherwise they await
  // `submit_reset`.
  VkResult grow(std::uint32_t slots) {
    auto info = vulkan_info<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    info.queryType = VK_QUERY_TYPE_TIMESTAMP;
    info.queryCount = count_;
    queries_.reserve(slots / slots_in_pool_);
    while (queries_.size() < slots / slots_in_pool_) {
      VkQueryPool made = VK_NULL_HANDLE;
      const VkResult code = vulkan_make(make_queries_, device_, info, made);
      if (code != VK_SUCCESS) return code;
      queries_.push_back(made);
      if (resets_on_host()) reset_on_host_(device_, made, 0, count_);
    }
    return VK_SUCCESS;
  }

  void close() const {
    if (fence_ != VK_NULL_HANDLE) destroy_fence_(device_, fence_, nullptr);
    if (pool_ != VK_NULL_HANDLE) destroy_pool_(device_, pool_, nullptr);
    for (VkQueryPool queries : queries_) destroy_queries_(device_, queries, nullptr);
  }

  // Each waits for the commands before it, so scopes that follow each other do not overlap.
  void stamp_begin(VkCommandBuffer commands, std::uint32_t slot) const {
    stamp_(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool_of(slot), first_of(slot));
    // After a render pass, lavapipe puts a timestamp off until it is next flushed, which may be
    // after a dispatch or a copy. Another timestamp flushes it, and is allowed wherever the first
    // is.
    if (stamps_ == 3)
      stamp_(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool_of(slot),
             first_of(slot) + 2 * stride_);
  }
  void stamp_end(VkCommandBuffer commands, std::uint32_t slot) const {
    stamp_(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool_of(slot), first_of(slot) + stride_);
  }

  // The end is read first. If the commands run again meanwhile, the begin is then after it, which
  // is seen to be wrong; the other way round, they would seem to have run for longer.
  reading read(std::uint32_t slot, query_answer& answer) const {
    stamp end;
    stamp begin;
    if (const reading is = fetch(slot, stride_, end); is != reading::ready) return is;
    if (const reading is = fetch(slot, 0, begin); is != reading::ready) return is;
    if (begin.views != end.views) return reading::partly_written;
    answer = {query_answer::state::ready, begin.first, begin.first + (end.sum - begin.sum)};
    return reading::ready;
  }

  bool resets_on_host() const noexcept { return reset_on_host_ != nullptr; }
  void reset_on_host(std::uint32_t slot) const {
    reset_on_host_(device_, pool_of(slot), first_of(slot), stamps_ * stride_ - 1);
  }

  // VK_SUCCESS once the last `submit_reset` has run. Until then its slots hold their old results.
  VkResult reset_status() const { return fence_status_(device_, fence_); }

  // `slots` is sorted. A pool that is new is reset whole.
  VkResult submit_reset(VkQueue queue, std::span<const std::uint32_t> slots) {
    const VkCommandBufferBeginInfo once{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                        VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT, nullptr};
    VkResult code = begin_(commands_, &once);
    if (code != VK_SUCCESS) return code;
    while (!slots.empty() && slots[0] / slots_in_pool_ < pools_ever_reset_) {
      const std::size_t most =
          std::min<std::size_t>(slots.size(), slots_in_pool_ - slots[0] % slots_in_pool_);
      std::uint32_t run = 1;
      while (run < most && slots[run] == slots[0] + run) ++run;
      reset_(commands_, pool_of(slots[0]), first_of(slots[0]), stamps_ * stride_ * run - 1);
      slots = slots.subspan(run);
    }
    for (; pools_ever_reset_ < queries_.size(); ++pools_ever_reset_)
      reset_(commands_, queries_[pools_ever_reset_], 0, count_);
    auto batch = vulkan_info<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
    batch.commandBufferCount = 1;
    batch.pCommandBuffers = &commands_;
    code = end_(commands_);
    if (code == VK_SUCCESS) code = reset_fences_(device_, 1, &fence_);
    return code == VK_SUCCESS ? submit_(queue, 1, &batch, fence_) : code;
  }

 private:
  // Vulkan gives either each view's own time, or the whole in the first query and 0 in the others.
  // Both ways, a scope's time is the difference of two sums.
  struct stamp {
    std::uint64_t first = 0;
    std::uint64_t sum = 0;
    std::uint32_t views = 0;  // Those that have a time.
  };

  VkQueryPool pool_of(std::uint32_t slot) const noexcept { return queries_[slot / slots_in_pool_]; }
  std::uint32_t first_of(std::uint32_t slot) const noexcept {
    return 1 + stamps_ * (slot % slots_in_pool_) * stride_;
  }

  // The timestamp that lies that many queries into the slot.
  reading fetch(std::uint32_t slot, std::uint32_t offset, stamp& out) const {
    struct query {
      std::uint64_t ticks;
      std::uint64_t is_available;
    };
    // Both guards, and one spare: lavapipe writes past a last query that is not available.
    std::array<query, most_views + 3> found{};
    const VkResult code = results_(device_, pool_of(slot), first_of(slot) + offset - 1, stride_ + 1,
                                   sizeof found, found.data(), sizeof(query),
                                   VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WITH_AVAILABILITY_BIT);
    if (code == VK_ERROR_DEVICE_LOST) return reading::device_lost;
    if (code < VK_SUCCESS) return reading::pending;
    if ((found[0].is_available | found[stride_].is_available) != 0) return reading::too_many_views;
    if (found[1].is_available == 0) return reading::pending;
    out = {found[1].ticks, found[1].ticks, 1};
    for (const query& view : std::span{found}.subspan(2, stride_ - 2)) {
      if (view.is_available == 0 || view.ticks == 0) continue;
      out.sum += view.ticks;
      ++out.views;
    }
    return reading::ready;
  }

  bool find_functions(const vulkan_finder<VkDevice>& find) {
    return find(make_queries_, "vkCreateQueryPool") &&
           find(destroy_queries_, "vkDestroyQueryPool") && find(stamp_, "vkCmdWriteTimestamp") &&
           find(results_, "vkGetQueryPoolResults") && find(reset_, "vkCmdResetQueryPool") &&
           find(make_pool_, "vkCreateCommandPool") && find(destroy_pool_, "vkDestroyCommandPool") &&
           find(allocate_, "vkAllocateCommandBuffers") && find(begin_, "vkBeginCommandBuffer") &&
           find(end_, "vkEndCommandBuffer") && find(submit_, "vkQueueSubmit") &&
           find(make_fence_, "vkCreateFence") && find(destroy_fence_, "vkDestroyFence") &&
           find(fence_status_, "vkGetFenceStatus") && find(reset_fences_, "vkResetFences");
  }

  VkResult make_reset_commands(std::uint32_t family) {
    const VkFenceCreateInfo fence{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, nullptr, 0};
    const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                       VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
    VkResult code = vulkan_make(make_fence_, device_, fence, fence_);
    if (code == VK_SUCCESS) code = vulkan_make(make_pool_, device_, pool, pool_);
    const VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                          pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    return code == VK_SUCCESS ? allocate_(device_, &one, &commands_) : code;
  }

  VkDevice device_ = VK_NULL_HANDLE;
  std::vector<VkQueryPool> queries_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  VkFence fence_ = VK_NULL_HANDLE;
  std::uint32_t stride_ = 0;  // A timestamp's queries, and the guard after them.
  std::uint32_t stamps_ = 0;  // In a slot. A third is never read.
  std::uint32_t slots_in_pool_ = 0;
  std::uint32_t count_ = 0;  // Of a pool's queries.
  std::size_t pools_ever_reset_ = 0;

  PFN_vkCreateQueryPool make_queries_ = nullptr;
  PFN_vkDestroyQueryPool destroy_queries_ = nullptr;
  PFN_vkCmdWriteTimestamp stamp_ = nullptr;
  PFN_vkGetQueryPoolResults results_ = nullptr;
  PFN_vkResetQueryPool reset_on_host_ = nullptr;
  PFN_vkCmdResetQueryPool reset_ = nullptr;
  PFN_vkCreateCommandPool make_pool_ = nullptr;
  PFN_vkDestroyCommandPool destroy_pool_ = nullptr;
  PFN_vkAllocateCommandBuffers allocate_ = nullptr;
  PFN_vkBeginCommandBuffer begin_ = nullptr;
  PFN_vkEndCommandBuffer end_ = nullptr;
  PFN_vkQueueSubmit submit_ = nullptr;
  PFN_vkCreateFence make_fence_ = nullptr;
  PFN_vkDestroyFence destroy_fence_ = nullptr;
  PFN_vkGetFenceStatus fence_status_ = nullptr;
  PFN_vkResetFences reset_fences_ = nullptr;
};

}  // namespace gputap::inline v2::detail
