// The calls of an app's frames. Each returns just what the next layer did.
#pragma once

#include "objects.hpp"

#include <bit>

namespace gputap::vulkan_layer {

// A failure of the layer's own bookkeeping must not be the app's.
using detail::ran_without_throwing;

inline std::uint64_t key_of(VkSwapchainKHR swapchain) {
  return std::bit_cast<std::uint64_t>(swapchain);
}

// The swapchain whose image this thread acquired last. Its batches are taken to draw to that one.
inline thread_local std::uint64_t acquired_from = 0;

inline VKAPI_ATTR void VKAPI_CALL get_queue(VkDevice device, std::uint32_t family,
                                            std::uint32_t index, VkQueue* queue) {
  device_state& state = devices().of(device);
  state.next.get_queue(device, family, index, queue);
  ran_without_throwing([&] { state.add_queue(*queue, family, index); });
}

inline VKAPI_ATTR void VKAPI_CALL get_queue2(VkDevice device, const VkDeviceQueueInfo2* info,
                                             VkQueue* queue) {
  device_state& state = devices().of(device);
  state.next.get_queue2(device, info, queue);
  ran_without_throwing([&] { state.add_queue(*queue, info->queueFamilyIndex, info->queueIndex); });
}

template <class Batch, auto Next>
VkResult submit_timed(device_state& state, VkQueue queue, std::span<const Batch> batches,
                      VkFence fence) {
  const auto send = [&](std::span<const Batch> given, VkFence to_signal) {
    return (state.next.*Next)(queue, static_cast<std::uint32_t>(given.size()), given.data(),
                              to_signal);
  };
  std::shared_ptr<submit_timer> timer;
  ran_without_throwing([&] { timer = state.timer_of(queue); });
  if (timer == nullptr) return send(batches, fence);
  const VkResult code =
      timer->submit(batches, fence, send, swapchains::get().frame_of(acquired_from));
  if (!detail::follow_frame()) return code;
  for (const gpu_scope_id batch : timer->last_submitted()) {
    // The one-shot trace may ask after the device has been destroyed.
    detail::await_work([timer, batch] { return timer->has_finished(batch); });
  }
  return code;
}

template <class Batch, auto Next>
VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue queue, std::uint32_t count, const Batch* batches,
                                      VkFence fence) {
  device_state& state = devices().of(queue);
  const std::span given{batches, count};
  state.frames.before_submit(given);
  const VkResult code = submit_timed<Batch, Next>(state, queue, given, fence);
  if (code == VK_SUCCESS) state.frames.after_submit(given);
  return code;
}

inline VKAPI_ATTR VkResult VKAPI_CALL present(VkQueue queue, const VkPresentInfoKHR* info) {
  device_state& state = devices().of(queue);
  state.each_timer(&submit_timer::collect);
  if (state.draws_for_gl) return state.next.present(queue, info);
  const std::span shown{info->pSwapchains, info->swapchainCount};
  for (std::size_t i = 1; i < shown.size(); ++i) swapchains::get().mark_frame(key_of(shown[i]));
  const VkResult code = swapchains::get().present(shown.empty() ? 0 : key_of(shown[0]),
                                                  [&] { return state.next.present(queue, info); });
  state.frames.after_present(*info);
  return code;
}

inline std::uint64_t key_of(const VkAcquireNextImageInfoKHR* info) {
  return key_of(info->swapchain);
}

// `source` is the swapchain, or the structure that names it.
template <auto Next, class Source, class... Arguments>
VKAPI_ATTR VkResult VKAPI_CALL acquire(VkDevice device, Source source, Arguments... arguments) {
  const auto call = devices().of(device).next.*Next;
  acquired_from = key_of(source);
  frame_boundaries::see_acquire();
  GPUTAP_SCOPE_AS("acquire", present);
  return call(device, source, arguments...);
}

inline VKAPI_ATTR VkResult VKAPI_CALL wait_for_present(VkDevice device, VkSwapchainKHR swapchain,
                                                       std::uint64_t id, std::uint64_t timeout_ns) {
  const PFN_vkWaitForPresentKHR call = devices().of(device).next.wait_for_present;
  GPUTAP_SCOPE_AS("wait for present", present);
  return call(device, swapchain, id, timeout_ns);
}

inline std::span<const VkFence> fences_in(std::uint32_t count, const VkFence* fences) {
  return {fences, count};
}
inline std::span<const VkFence> fences_in(const VkFence& fence,
                                          const VkAllocationCallbacks* /*with*/) {
  return {&fence, 1};
}
inline std::span<const VkFence> fences_in(const VkFenceGetFdInfoKHR* info, int* /*out*/) {
  return {&info->fence, 1};
}
inline std::span<const VkFence> fences_in(const VkImportFenceFdInfoKHR* info) {
  return {&info->fence, 1};
}

// After any of these calls, a fence no longer tells of the submit that it was given to.
template <auto Next, class Result, class... Arguments>
VKAPI_ATTR Result VKAPI_CALL change_fences(VkDevice device, Arguments... arguments) {
  device_state& state = devices().of(device);
  state.each_timer([&](submit_timer& timer) { timer.let_go(fences_in(arguments...)); });
  return (state.next.*Next)(device, arguments...);
}

}  // namespace gputap::vulkan_layer
