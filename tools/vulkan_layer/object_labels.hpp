// The app's names for those of a device's objects that a long call may work on.
#pragma once

#include "../injected/longest_label.hpp"

#include <vulkan/vulkan_core.h>

#include <atomic>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

namespace gputap::vulkan_layer {

struct object_id {
  VkObjectType type = VK_OBJECT_TYPE_UNKNOWN;
  std::uint64_t handle = 0;

  auto operator<=>(const object_id&) const = default;
};

template <class Handle>
object_id id_of(VkObjectType type, Handle handle) {
  return {type, std::bit_cast<std::uint64_t>(handle)};
}

// An app's label or name, which may be null, cut to the length that is kept.
inline std::string_view label_text(const char* text) {
  return text == nullptr ? "" : std::string_view{text, ::strnlen(text, injected::longest_label)};
}

// Thread-safe. It keeps only the types whose end the layer sees, since a handle may be used again.
class object_labels {
 public:
  // Further objects go without, until some of these are destroyed.
  static constexpr std::size_t most_labels = 16'384;

  // An empty text takes the label away.
  void set(object_id object, std::string_view text) {
    if (object.type != VK_OBJECT_TYPE_SHADER_MODULE &&
        object.type != VK_OBJECT_TYPE_DEVICE_MEMORY && object.type != VK_OBJECT_TYPE_SWAPCHAIN_KHR)
      return;
    const std::lock_guard lock{mutex_};
    labels_.erase(object);
    if (text.empty() || labels_.size() == most_labels) return;
    labels_.try_emplace(object, text);
    was_used_ = true;
  }

  // Empty if it has none.
  std::string of(object_id object) {
    const std::lock_guard lock{mutex_};
    const auto found = labels_.find(object);
    return found == labels_.end() ? std::string{} : found->second;
  }

  // Call it before the object is destroyed: after that, another thread may be given its handle.
  std::string take(object_id object) noexcept {
    if (!was_used_.load(std::memory_order_relaxed)) return {};
    const std::lock_guard lock{mutex_};
    auto taken = labels_.extract(object);
    return taken ? std::move(taken.mapped()) : std::string{};
  }

 private:
  std::atomic<bool> was_used_{false};
  std::mutex mutex_;
  std::map<object_id, std::string> labels_;
};

}  // namespace gputap::vulkan_layer
