// The calls of an app's frames. Each returns just what the next layer did.
#pragma once

#include "objects.hpp"
#include "recording.hpp"

namespace gputap::vulkan_layer {

// For the layer's own bookkeeping, whose failure must not be the app's.
template <class Action>
bool has_memory_to(Action action) noexcept {
  try {
    action();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

inline VKAPI_ATTR void VKAPI_CALL get_queue(VkDevice device, std::uint32_t family,
                                            std::uint32_t index, VkQueue* queue) {
  device_state& state = devices().of(device);
  state.next.get_queue(device, family, index, queue);
  has_memory_to([&] { state.add_queue(*queue, family, index); });
}

inline VKAPI_ATTR void VKAPI_CALL get_queue2(VkDevice device, const VkDeviceQueueInfo2* info,
                                             VkQueue* queue) {
  device_state& state = devices().of(device);
  state.next.get_queue2(device, info, queue);
  has_memory_to([&] { state.add_queue(*queue, info->queueFamilyIndex, info->queueIndex); });
}

template <class Batch, auto Next>
VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue queue, std::uint32_t count, const Batch* batches,
                                      VkFence fence) {
  device_state& state = devices().of(queue);
  const auto send = [&](const Batch* given) {
    return (state.next.*Next)(queue, count, given, fence);
  };
  std::shared_ptr<submit_timer> timer;
  has_memory_to([&] { timer = state.timer_of(queue); });
  if (timer == nullptr) return send(batches);
  const VkResult code = timer->submit(std::span{batches, count}, send);
  if (!wants_batches()) return code;
  for (const gpu_scope_id batch : timer->last_submitted()) {
    has_memory_to([&] { flag_batch([timer, batch] { return timer->has_finished(batch); }); });
  }
  return code;
}

inline VKAPI_ATTR VkResult VKAPI_CALL present(VkQueue queue, const VkPresentInfoKHR* info) {
  device_state& state = devices().of(queue);
  state.each_timer(&submit_timer::collect);
  if (state.draws_for_gl) return state.next.present(queue, info);
  GPUTAP_FRAME();
  frame_began();
  GPUTAP_SCOPE("present");
  return state.next.present(queue, info);
}

template <auto Next, class... Arguments>
VKAPI_ATTR VkResult VKAPI_CALL acquire(VkDevice device, Arguments... arguments) {
  const auto call = devices().of(device).next.*Next;
  GPUTAP_SCOPE("acquire");
  return call(device, arguments...);
}

// Results are taken afterwards, since an app may exit after its last wait and destroy nothing.
template <auto Next, class Handle, class... Arguments>
VKAPI_ATTR VkResult VKAPI_CALL wait(Handle handle, Arguments... arguments) {
  device_state& state = devices().of(handle);
  const VkResult code = [&] {
    GPUTAP_SCOPE("wait for GPU");
    return (state.next.*Next)(handle, arguments...);
  }();
  if (code != VK_TIMEOUT) state.each_timer(&submit_timer::collect);
  return code;
}

}  // namespace gputap::vulkan_layer
