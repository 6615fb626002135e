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

#include "own_objects.hpp"
#include "queue_progress.hpp"

namespace gputap::vulkan_layer {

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
    VkResult code = detail::vulkan_make(make_queries_, device_, queries, queries_);
    if (code == VK_SUCCESS) code = commands_.open(0);
    if (code == VK_SUCCESS && copies_results()) code = results_.open(std::size_t{2} * slots);
    return code == VK_SUCCESS ? result<>{} : detail::vulkan_failure(code);
  }

  // The queue is idle, or the device lost.
  void close() {
    commands_.close();
    if (queries_ != VK_NULL_HANDLE) destroy_queries_(device_, queries_, nullptr);
    results_.close();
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
      std::ranges::copy(results_.words(std::size_t{2} * slot, 2), ticks.begin());
    } else if (const VkResult code =
                   get_results_(device_, queries_, 2 * slot, 2, sizeof ticks, ticks.data(),
                                sizeof ticks[0], VK_QUERY_RESULT_64_BIT);
               code != VK_SUCCESS) {
      return {code == VK_ERROR_DEVICE_LOST ? state::lost : state::pending};
    }
    return {state::ready, ticks[0], ticks[1]};
  }

  std::optional<std::uint64_t> clock_ticks() const { return clock_.ticks(); }
  static bool was_disjoint() { return false; }

 private:
  struct pair {
    std::array<VkCommandBuffer, 2> commands{};
    std::uint64_t submit = 0;  // The number of its latest.
  };

  bool copies_results() const noexcept {
    return clock_.format().in_software && clock_.can_reset_queries();
  }

  bool find_functions() {
    const auto find = below_.in_device();
    return (clock_.can_reset_queries() || find(reset_on_host_, "vkResetQueryPool") ||
            find(reset_on_host_, "vkResetQueryPoolEXT")) &&
           find(make_queries_, "vkCreateQueryPool") &&
           find(destroy_queries_, "vkDestroyQueryPool") &&
           find(reset_queries_, "vkCmdResetQueryPool") && find(stamp_, "vkCmdWriteTimestamp") &&
           find(barrier_, "vkCmdPipelineBarrier") && find(get_results_, "vkGetQueryPoolResults") &&
           commands_.find_functions(below_) && results_.find_functions(below_) &&
           progress_.open(find, slots);
  }

  VkResult record(std::uint32_t slot) {
    pair& made = pairs_[slot];
    const std::uint32_t first = 2 * slot;
    const VkResult code = commands_.fill(made.commands[0], 0, [&](VkCommandBuffer buffer) {
      if (clock_.can_reset_queries())
        reset_queries_(buffer, queries_, first, copies_results() ? 1 : 2);
      stamp_(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_, first);
      if (!copies_results()) return;
      settle_stamp(barrier_, buffer);
      reset_queries_(buffer, queries_, first + 1, 1);  // So that the barrier is not last.
    });
    if (code != VK_SUCCESS) return code;
    return commands_.fill(made.commands[1], 0, [&](VkCommandBuffer buffer) {
      stamp_(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_, first + 1);
      if (!copies_results()) return;
      results_.copy(buffer, queries_, first, 2, first);
      results_.publish(buffer, first, 2);
    });
  }

  queue_below below_;
  VkDevice device_;
  detail::vulkan_clock clock_;
  VkQueryPool queries_ = VK_NULL_HANDLE;
  own_commands commands_;
  result_buffer results_;
  std::array<pair, slots> pairs_{};
  queue_progress progress_;

  PFN_vkCreateQueryPool make_queries_ = nullptr;
  PFN_vkDestroyQueryPool destroy_queries_ = nullptr;
  PFN_vkCmdResetQueryPool reset_queries_ = nullptr;
  PFN_vkResetQueryPool reset_on_host_ = nullptr;
  PFN_vkCmdWriteTimestamp stamp_ = nullptr;
  PFN_vkCmdPipelineBarrier barrier_ = nullptr;
  PFN_vkGetQueryPoolResults get_results_ = nullptr;
};

}  // namespace gputap::vulkan_layer
