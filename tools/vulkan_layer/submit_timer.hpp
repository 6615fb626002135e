// GPU time of each batch that an app submits to one queue, and of the passes in it.
#pragma once

#include "batches.hpp"
#include "passes/command_buffers.hpp"
#include "passes/pass_results.hpp"
#include "stamp_commands.hpp"

#include <mutex>
#include <tuple>

namespace gputap::vulkan_layer {

// The queries of each slot's batch, as `span_tracker` asks for them.
struct batch_queries : stamp_commands {
  batch_queries(const queue_below& below, const detail::vulkan_clock& clock)
      : stamp_commands{below, clock},
        passes{below, slots, /*always_copies=*/clock.format().in_software} {}

  void placed(std::uint32_t slot, const detail::span_placement& where) noexcept {
    detail::ran_without_throwing([&] { passes.record(slot, where); });
  }
  void recycle(std::uint32_t slot) noexcept { passes.release(slot); }

  pass_results passes;
};

// `submit` and `last_submitted` are for the thread that holds the queue; all else is thread-safe.
// Nothing waits for the GPU, and no lock is held while the app's own submit runs.
class submit_timer {
 public:
  // `refusal` is a reason, known to the caller, to time nothing. `buffers` may be null, and
  // otherwise lasts until `close`.
  submit_timer(const queue_below& below, const std::string& name, const result<>& refusal = {},
               const command_buffers* buffers = nullptr)
      : name_{name}, buffers_{buffers}, tracker_{0, {}, name} {
    if (const result<> opened = refusal ? open(below) : refusal; !opened) {
      tracker_.disable(opened.error());
    }
  }

  // `send(batches, fence)` is the real call, whose result is returned.
  template <class Batch, class Send>
  VkResult submit(std::span<const Batch> batches, VkFence fence, Send send,
                  frame_id frame = current_frame()) noexcept {
    submitted_.clear();
    if (detail::active_recorder() == nullptr) return send(batches, fence);
    auto& copies = std::get<batch_copies<Batch>>(copies_);
    VkFence own = VK_NULL_HANDLE;
    try {
      copies.copy(batches);
      submitted_.reserve(batches.size());
      wrap(copies, frame);
      own = own_fence_beside(fence);
    } catch (const std::bad_alloc&) {
      settle(VK_ERROR_OUT_OF_HOST_MEMORY, VK_NULL_HANDLE);
      return send(batches, fence);
    }
    if (submitted_.empty()) return send(batches, fence);
    VkFence watched = fence == VK_NULL_HANDLE ? own : fence;
    const VkResult code = send(std::span<const Batch>{copies.batches}, watched);
    if (code == VK_SUCCESS && own != VK_NULL_HANDLE && own != watched &&
        send(std::span<const Batch>{}, own) == VK_SUCCESS) {
      watched = own;
    }
    settle(code, watched);
    return code;
  }

  // Call it before the app resets, destroys, exports or imports any fence.
  void let_go(std::span<const VkFence> fences) {
    const std::lock_guard lock{mutex_};
    if (!is_open()) return;
    for (VkFence fence : fences) commands_->progress().let_go(fence);
  }

  void push_label(std::string_view text) {
    const std::lock_guard lock{mutex_};
    labels_.of_queue.push(text);
  }
  void pop_label() {
    const std::lock_guard lock{mutex_};
    labels_.of_queue.pop(1);
  }

  // The batches of the last `submit` that are being timed.
  std::span<const gpu_scope_id> last_submitted() const noexcept { return submitted_; }

  // True too if it can no longer be known.
  bool has_finished(gpu_scope_id batch) {
    const std::lock_guard lock{mutex_};
    return !is_open() || serials_[batch.slot] != batch.serial || !commands_->is_pending(batch.slot);
  }

  void collect() {
    const std::lock_guard lock{mutex_};
    take_results();
  }

  // For a device that is about to be destroyed. It never calls Vulkan again.
  void close() {
    const std::lock_guard lock{mutex_};
    take_results();
    tracker_.fail_all(gpu_span_failure::not_collected);
    tracker_.retire();
    if (commands_ != nullptr) {
      commands_->close();
      commands_->passes.close();
    }
    commands_.reset();
    lists_.clear();
  }

 private:
  result<> open(const queue_below& below) {
    const result<detail::vulkan_clock> clock =
        detail::vulkan_clock::open(below.queue, below.get_device_proc_addr);
    if (!clock) return clock.error();
    if (!clock->can_reset_queries() && !below.queue.host_query_reset) {
      return detail::vulkan_error(std::errc::not_supported,
                                  detail::concat(name_, " neither draws nor computes"),
                                  "Enable the feature `hostQueryReset` in the app");
    }
    commands_ = std::make_unique<batch_queries>(below, *clock);
    tracker_ = detail::span_tracker{stamp_commands::slots, clock->format(), name_};
    return commands_->open();
  }

  bool is_open() const noexcept { return static_cast<bool>(tracker_.status()); }

  void take_results() {
    if (is_open() && !tracker_.collect(*commands_, /*everything=*/true)) {
      tracker_.disable(detail::vulkan_failure(VK_ERROR_DEVICE_LOST));
    }
  }

  template <class Batch>
  void wrap(batch_copies<Batch>& copies, frame_id frame) {
    const std::lock_guard lock{mutex_};
    take_results();
    for (std::size_t i = 0; i < copies.batches.size(); ++i) {
      Batch& batch = copies.batches[i];
      if (commands_of(batch).empty()) continue;
      lists_.clear();
      if (buffers_ != nullptr) buffers_->find_lists(commands_of(batch), lists_);
      std::optional<VkCommandBuffer> copy;
      if (const gpu_scope_id scope = begin_span(can_be_wrapped(batch), frame)) {
        submitted_.push_back(scope);
        serials_[scope.slot] = scope.serial;
        copy = commands_->passes.prepare(scope.slot, lists_, labels_);
        copies.arrays[i].wrap(batch, {commands_->before(scope.slot), commands_->after(scope.slot),
                                      copy.value_or(VkCommandBuffer{})});
      }
      for (const shared_pass_list& list : lists_) {
        labels_.of_commands.follow(*list);
        if (!copy) injected::pass_tree::count_as_lost(list->passes());
      }
    }
    lists_.clear();
  }

  // Empty if the batch is to run untimed.
  gpu_scope_id begin_span(bool may_be_wrapped, frame_id frame) {
    if (is_open() && !may_be_wrapped) {
      leave_alone(frame);
      return {};
    }
    if (!is_open() && tracker_.status().error().code != std::errc::no_such_device) {
      note_untimed(frame);
    }
    const gpu_scope_id scope = tracker_.begin("submit", frame);
    if (!scope) return {};
    const VkResult code = commands_->prepare(scope.slot);
    if (code == VK_SUCCESS) return scope;
    give_up(code);
    return {};
  }

  // Null if the app's fence will do.
  VkFence own_fence_beside(VkFence apps) {
    if (submitted_.empty()) return VK_NULL_HANDLE;
    const std::lock_guard lock{mutex_};
    queue_progress& progress = commands_->progress();
    if (!is_open() || (apps != VK_NULL_HANDLE && !progress.is_blind())) return VK_NULL_HANDLE;
    VkFence own = VK_NULL_HANDLE;
    const VkResult code = progress.find_spare(own);
    if (code == VK_SUCCESS) return own;
    give_up(code);
    return VK_NULL_HANDLE;
  }

  void give_up(VkResult code) {
    if (code != VK_ERROR_DEVICE_LOST) tracker_.fail_all(gpu_span_failure::not_collected);
    tracker_.disable(detail::vulkan_failure(code));
  }

  // Its span is unknown, so that its frame's GPU time is not taken to be whole.
  void note_untimed(frame_id frame) const {
    gpu_span::issue("submit", name_, frame).fail(gpu_span_failure::not_collected);
  }

  void leave_alone(frame_id frame) {
    note_untimed(frame);
    if (std::exchange(has_left_one_alone_, true)) return;
    detail::report_problem(detail::vulkan_error(
        std::errc::not_supported,
        detail::concat("a batch on ", name_,
                       " is protected, or names a device group or a counter pass"),
        "Such batches run untimed"));
  }

  // A submit that fails for lack of memory has had no effect.
  void settle(VkResult code, VkFence fence) {
    if (submitted_.empty()) return;
    const std::lock_guard lock{mutex_};
    if (code == VK_SUCCESS) commands_->progress().watch(fence);
    for (const gpu_scope_id scope : submitted_) {
      if (code == VK_SUCCESS) {
        tracker_.end(scope, detail::span_flag::wrapper);
      } else if (code != VK_ERROR_DEVICE_LOST) {
        tracker_.drop(*commands_, scope.slot);
      }
    }
    if (code == VK_ERROR_DEVICE_LOST && is_open()) {
      tracker_.disable(detail::vulkan_failure(code));
    }
    if (code != VK_SUCCESS) submitted_.clear();
  }

  std::string name_;
  const command_buffers* buffers_;
  std::mutex mutex_;
  std::unique_ptr<batch_queries> commands_;
  detail::span_tracker tracker_;
  std::array<std::uint32_t, stamp_commands::slots> serials_{};
  bool has_left_one_alone_ = false;
  queue_labels labels_;
  std::vector<shared_pass_list> lists_;  // Of the batch at hand.

  std::tuple<batch_copies<VkSubmitInfo>, batch_copies<VkSubmitInfo2>> copies_;
  std::vector<gpu_scope_id> submitted_;
};

}  // namespace gputap::vulkan_layer
