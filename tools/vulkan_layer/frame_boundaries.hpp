// The frames of an app that does not present: those that it marks with VK_EXT_frame_boundary, which
// the layer's manifest offers whatever the driver has, and those of a chosen call or label.
#pragma once

#include "../injected/frame_streams.hpp"
#include "batches.hpp"

#include <unordered_set>

namespace gputap::vulkan_layer {

using injected::frame_call;
using injected::frame_choice;
using swapchains = injected::frame_streams<frame_stream_kind::swapchain>;

// The extension's two structures, which older headers lack, as far as their flags.
struct frame_boundary_flags {
  VkStructureType type;
  const void* next;
  VkFlags flags;  // Of the features, this is the boolean `frameBoundary`.
};
inline constexpr std::int32_t frame_boundary_features_type = 1'000'375'000;
inline constexpr std::int32_t frame_boundary_type = 1'000'375'001;
inline constexpr VkFlags frame_end_bit = 1;

inline const frame_boundary_flags* find_flags(const void* chain, std::int32_t type) {
  return find_in_chain<frame_boundary_flags>(chain, static_cast<VkStructureType>(type));
}

// The command buffers that hold the chosen label. It makes a frame each time that one of them is
// submitted, since a buffer may be recorded long before, or only once. Thread-safe.
class labelled_buffers {
 public:
  void add(VkCommandBuffer buffer) noexcept {
    const std::lock_guard lock{mutex_};
    detail::ran_without_throwing([&] { buffers_.insert(buffer); });
  }

  void remove(VkCommandBuffer buffer) noexcept {
    if (!is_wanted_) return;
    const std::lock_guard lock{mutex_};
    buffers_.erase(buffer);
  }

  template <class Entry>
  bool has_any(std::span<const Entry> entries) const noexcept {
    if (!is_wanted_) return false;
    const std::lock_guard lock{mutex_};
    return std::ranges::any_of(entries,
                               [&](const Entry& one) { return buffers_.contains(handle_of(one)); });
  }

 private:
  const bool is_wanted_ = frame_choice::get().is_label();
  mutable std::mutex mutex_;
  std::unordered_set<VkCommandBuffer> buffers_;
};

// A device's part in them. Zink's has none, since its frames are GL's.
class frame_boundaries {
 public:
  labelled_buffers labelled;
  bool is_on = true;

  void after(frame_call call) const {
    if (is_on && frame_choice::get().takes(call)) mark(name_of(call));
  }

  void see_label(VkQueue /*queue*/, std::string_view text) const {
    if (is_on && frame_choice::get().takes_label(text)) mark(frame_choice::get().name());
  }

  void see_label(VkCommandBuffer buffer, std::string_view text) {
    if (is_on && frame_choice::get().takes_label(text)) labelled.add(buffer);
  }

  template <class Batch>
  void before_submit(std::span<const Batch> batches) const {
    const auto has_label = [&](const Batch& one) { return labelled.has_any(commands_of(one)); };
    if (std::ranges::any_of(batches, has_label)) mark(frame_choice::get().name());
  }

  template <class Batch>
  void after_submit(std::span<const Batch> batches) const {
    after(std::is_same_v<Batch, VkSubmitInfo> ? frame_call::queue_submit
                                              : frame_call::queue_submit2);
    for (const Batch& batch : batches) see_chain(batch.pNext);
  }

  static void see_acquire() { has_swapchain.store(true, std::memory_order_relaxed); }

  void after_present(const VkPresentInfoKHR& info) const { see_chain(info.pNext); }

 private:
  static void mark(std::string_view name) { swapchains::get().mark_boundary(0, name); }

  // An app that also presents would otherwise have each frame twice.
  void see_chain(const void* chain) const {
    const frame_boundary_flags* const boundary = find_flags(chain, frame_boundary_type);
    if (boundary == nullptr || (boundary->flags & frame_end_bit) == 0) return;
    if (frame_choice::get().name().empty() && !has_swapchain && is_on)
      return mark(name_of(frame_call::frame_boundary));
    after(frame_call::frame_boundary);
  }

  static inline std::atomic<bool> has_swapchain{false};
};

}  // namespace gputap::vulkan_layer
