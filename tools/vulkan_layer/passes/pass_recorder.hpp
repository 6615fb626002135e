// Finds the passes of one command buffer as the app records it, and writes their queries into it.
//
// Timestamps and resets go only outside render passes, and never between a suspended pass and its
// resumption. That keeps clear of multiview, of subpasses that allow only secondaries, and of a
// tiler's replay. Statistics are counted inside each subpass, so that no secondary inherits a
// query.
#pragma once

#include "../../injected/recording.hpp"
#include "pass_list.hpp"
#include "render_targets.hpp"

#include <atomic>

namespace gputap::vulkan_layer {

// What all of a device's recorders share.
struct pass_queries {
  // False if the device lacks a function.
  bool open(const queue_below& below, bool counts_geometry) {
    const auto find = below.in_device();
    has_statistics = has_statistics && find(begin, "vkCmdBeginQuery") && find(end, "vkCmdEndQuery");
    return blocks.open(below, counts_geometry) && find(reset, "vkCmdResetQueryPool") &&
           find(stamp, "vkCmdWriteTimestamp") && find(barrier, "vkCmdPipelineBarrier");
  }

  query_blocks blocks;
  // Only one statistics query may be active, so this ends once the app makes a pool of them.
  std::atomic<bool> has_statistics{false};
  bool in_software = false;

  PFN_vkCmdResetQueryPool reset = nullptr;
  PFN_vkCmdWriteTimestamp stamp = nullptr;
  PFN_vkCmdPipelineBarrier barrier = nullptr;
  PFN_vkCmdBeginQuery begin = nullptr;
  PFN_vkCmdEndQuery end = nullptr;
};

// For the thread that holds the buffer. If a member throws, the buffer is still valid.
class pass_recorder {
 public:
  // `has_several_queues` is of the buffer's family.
  pass_recorder(pass_queries& queries, VkCommandBuffer buffer, bool is_secondary,
                bool has_several_queues)
      : queries_{queries},
        buffer_{buffer},
        is_secondary_{is_secondary},
        has_several_queues_{has_several_queues} {}

  // Null if it has neither passes nor labels.
  const std::shared_ptr<pass_list>& list() const noexcept { return list_; }

  void reset() noexcept {
    if (list_ != nullptr) last_size_ = list_->size();
    list_.reset();
    now_ = {};
  }

  void begin(const VkCommandBufferBeginInfo& info) {
    reset();
    // A buffer that is recorded during a delay may be submitted again and again after it.
    now_.is_recording = detail::active_recorder() != nullptr || injected::delayed_start_ns() != 0;
    // Two queues at once would write the same queries.
    now_.may_stamp =
        (info.flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) == 0 || !has_several_queues_;
    now_.runs_once = (info.flags & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT) != 0;
    if (!is_secondary_) return;
    now_.inherits_statistics =
        info.pInheritanceInfo != nullptr && info.pInheritanceInfo->pipelineStatistics != 0;
    now_.is_in_render_pass = (info.flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT) != 0;
  }

  void end() { end_run(); }

  bool is_recording() const noexcept { return now_.is_recording; }

  // Before a command that lies in a run of its kind.
  void add_work(work_kind kind) {
    if (now_.is_in_render_pass || now_.run == kind) return;
    end_run();
    now_.run = kind;
    const bool computes = kind == work_kind::compute;
    const bool can_count =
        kind != work_kind::kernel && may_count() && (!computes || reserve(query_kind::compute, 1));
    begin_pass(kind, {}, {});
    now_.is_counted = now_.is_timed && can_count;
    if (computes) begin_counting(query_kind::compute);
  }

  // Before the command that begins it. `describe` fills in a `render_target`, and `flags` are those
  // of dynamic rendering.
  template <class Describe>
  void begin_render_pass(Describe describe, VkRenderingFlags flags) {
    now_.is_in_render_pass = true;
    now_.suspends = (flags & VK_RENDERING_SUSPENDING_BIT) != 0;
    end_run();
    if ((flags & VK_RENDERING_RESUMING_BIT) != 0) {
      now_.is_timed = may_time();
      now_.is_counted = false;
    } else {
      describe(target_);
      const bool can_count = !now_.suspends && target_.subpasses != 0 && may_count() &&
                             reserve(query_kind::graphics, target_.subpasses);
      begin_pass(work_kind::render, target_.description, target_.name);
      now_.is_counted = now_.is_timed && can_count;
    }
    made_list().enter_render_pass();
  }

  // After the command that begins it.
  void begin_subpass(bool is_inline) {
    now_.is_counted &= is_inline;
    begin_counting(query_kind::graphics);
  }

  // Before the command that ends it.
  void end_subpass() noexcept { end_counting(); }

  // After the command that ends it.
  void end_render_pass() {
    now_.is_in_render_pass = false;
    if (!now_.suspends) end_pass();
  }

  // Before the app begins a query that may be of statistics.
  void stop_counting() noexcept {
    end_counting();
    now_.is_counted = false;
  }

  // Before the command. `secondary` may be null.
  void execute(const shared_pass_list& secondary) {
    if (now_.is_in_render_pass) stop_counting();
    end_run();
    if (secondary != nullptr) made_list().execute(secondary);
  }

  void push_label(std::string_view text) {
    end_run();
    made_list().push_label(text);
  }

  void pop_label() {
    end_run();
    made_list().pop_label();
  }

 private:
  pass_list& made_list() {
    if (list_ == nullptr) {
      list_ = std::make_shared<pass_list>(queries_.blocks, last_size_, now_.runs_once);
      if (now_.is_in_render_pass && is_secondary_) list_->enter_render_pass();
    }
    return *list_;
  }

  bool may_time() { return now_.may_stamp && !made_list().is_full(); }
  bool may_count() {
    return !now_.inherits_statistics && queries_.has_statistics.load(std::memory_order_relaxed) &&
           may_time();
  }

  bool reserve(query_kind kind, std::uint32_t count) {
    return made_list().reserve(kind, count, [&](const query_block& block) {
      queries_.reset(buffer_, block.pool, block.first, query_block::size);
    });
  }

  // One that was reserved.
  query_place stamp() noexcept {
    const query_place place = list_->take(query_kind::timestamp);
    const query_block& block = list_->blocks()[place.block];
    queries_.stamp(buffer_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, block.pool,
                   block.first + place.index);
    return place;
  }

  void begin_pass(work_kind kind, std::string_view description, std::string_view name) {
    now_.is_timed = false;
    if (!may_time() || !reserve(query_kind::timestamp, 2)) return made_list().add_untimed(1);
    list_->begin_pass(kind, stamp(), description, name);
    if (queries_.in_software) settle_stamp(queries_.barrier, buffer_);
    now_.is_timed = true;
  }

  void end_pass() {
    const bool is_counted = std::exchange(now_.is_counted, false);
    if (!std::exchange(now_.is_timed, false)) return;
    list_->end_pass(reserve(query_kind::timestamp, 1) ? stamp() : query_place{}, is_counted);
  }

  void end_run() {
    if (!std::exchange(now_.run, std::nullopt)) return;
    end_counting();
    end_pass();
  }

  void begin_counting(query_kind kind) {
    now_.is_counted &= queries_.has_statistics.load(std::memory_order_relaxed);
    if (!std::exchange(now_.is_counted, false)) return;
    now_.counting = list_->take(kind);
    const query_block& block = list_->blocks()[now_.counting.block];
    queries_.begin(buffer_, block.pool, block.first + now_.counting.index, 0);
    list_->add_counts(now_.counting);
    now_.is_counted = true;
  }

  void end_counting() noexcept {
    const query_place place = std::exchange(now_.counting, {});
    if (place.block == query_place::none) return;
    const query_block& block = list_->blocks()[place.block];
    queries_.end(buffer_, block.pool, block.first + place.index);
  }

  struct state {
    bool is_recording = false;
    bool may_stamp = false;
    bool runs_once = false;
    bool inherits_statistics = false;
    bool is_in_render_pass = false;
    bool suspends = false;
    std::optional<work_kind> run{};
    bool is_timed = false;  // These two are of the pass under way.
    bool is_counted = false;
    query_place counting{};  // The query that is active.
  };

  pass_queries& queries_;
  VkCommandBuffer buffer_;
  bool is_secondary_;
  bool has_several_queues_;
  state now_;
  std::shared_ptr<pass_list> list_;
  pass_list::sizes last_size_;
  render_target target_;  // Kept for its memory.
};

}  // namespace gputap::vulkan_layer
