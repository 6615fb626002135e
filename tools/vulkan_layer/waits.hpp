// The calls with which an app waits for the GPU, or polls it. Each returns what the next layer did.
#pragma once

#include "../injected/polling.hpp"
#include "../injected/timeouts.hpp"
#include "objects.hpp"

#include <bit>

namespace gputap::vulkan_layer {

inline constexpr const char* wait_name = "wait for GPU";

// Results are taken afterwards, since an app may exit after its last wait and destroy nothing.
template <auto Next, class Handle, class... Arguments>
VKAPI_ATTR VkResult VKAPI_CALL wait(Handle handle, Arguments... arguments) {
  device_state& state = devices().of(handle);
  const VkResult code = [&] {
    GPUTAP_SCOPE_AS(wait_name, gpu_wait);
    return (state.next.*Next)(handle, arguments...);
  }();
  if (code != VK_TIMEOUT) state.each_timer(&submit_timer::collect);
  return code;
}

// A wait that has timed out or failed ends no frame.
inline VkResult after_wait(frame_call call, const void* handle, VkResult code) {
  if (code == VK_SUCCESS) devices().of(handle).frames.after(call);
  return code;
}

template <auto Next, frame_call Call, class Handle>
VKAPI_ATTR VkResult VKAPI_CALL wait_idle(Handle handle) {
  return after_wait(Call, handle, wait<Next>(handle));
}

// `ask` makes the call, and is true unless the answer about `subject` is "not yet".
template <class Ask>
void poll_with(std::uint64_t subject, Ask ask) {
  static constinit detail::name_site site{};
  constexpr auto role = static_cast<std::uint32_t>(scope_role::gpu_wait) + 1;
  injected::poll_watch::of_this_thread().poll(
      detail::constant_name(site, wait_name, {nullptr, 0, role}), subject, ask);
}

template <auto Next, class... Arguments>
VkResult poll_call(std::uint64_t subject, VkDevice device, Arguments... arguments) {
  const auto call = devices().of(device).next.*Next;
  VkResult code = VK_SUCCESS;
  poll_with(subject, [&] {
    code = call(device, arguments...);
    return code != VK_NOT_READY && code != VK_TIMEOUT && code != VK_EVENT_RESET;
  });
  return code;
}

// `handles` are what it waits for.
template <auto Next, class Handle, class... Arguments>
VkResult wait_or_poll(std::span<const Handle> handles, std::uint64_t timeout_ns, VkDevice device,
                      Arguments... arguments) {
  if (!injected::only_asks(timeout_ns)) return wait<Next>(device, arguments..., timeout_ns);
  const std::uint64_t subject = handles.empty() ? 0 : std::bit_cast<std::uint64_t>(handles[0]);
  const VkResult code = poll_call<Next>(subject, device, arguments..., timeout_ns);
  if (code != VK_TIMEOUT) devices().of(device).each_timer(&submit_timer::collect);
  return code;
}

inline VKAPI_ATTR VkResult VKAPI_CALL wait_for_fences(VkDevice device, std::uint32_t count,
                                                      const VkFence* fences, VkBool32 for_all,
                                                      std::uint64_t timeout_ns) {
  const VkResult code = wait_or_poll<&device_calls::wait_for_fences>(
      std::span{fences, count}, timeout_ns, device, count, fences, for_all);
  return after_wait(frame_call::wait_for_fences, device, code);
}

template <auto Next>
VKAPI_ATTR VkResult VKAPI_CALL wait_semaphores(VkDevice device, const VkSemaphoreWaitInfo* info,
                                               std::uint64_t timeout_ns) {
  const VkResult code = wait_or_poll<Next>(std::span{info->pSemaphores, info->semaphoreCount},
                                           timeout_ns, device, info);
  return after_wait(frame_call::wait_semaphores, device, code);
}

template <auto Next, class Handle>
VKAPI_ATTR VkResult VKAPI_CALL get_status(VkDevice device, Handle handle) {
  return poll_call<Next>(std::bit_cast<std::uint64_t>(handle), device, handle);
}

// The value that the app wants is not known, so any new one is taken for it.
template <auto Next>
VKAPI_ATTR VkResult VKAPI_CALL get_semaphore_value(VkDevice device, VkSemaphore semaphore,
                                                   std::uint64_t* value) {
  static constinit thread_local std::uint64_t latest = 0;
  const auto call = devices().of(device).next.*Next;
  VkResult code = VK_SUCCESS;
  const auto subject = std::bit_cast<std::uint64_t>(semaphore);
  poll_with(subject, [&] {
    code = call(device, semaphore, value);
    const injected::poll_watch& watch = injected::poll_watch::of_this_thread();
    if (code != VK_SUCCESS || watch.is_following_another(subject)) return true;
    return std::exchange(latest, *value) != *value && watch.is_following(subject);
  });
  return code;
}

inline VKAPI_ATTR VkResult VKAPI_CALL get_query_results(VkDevice device, VkQueryPool pool,
                                                        std::uint32_t first, std::uint32_t count,
                                                        std::size_t size, void* data,
                                                        VkDeviceSize stride,
                                                        VkQueryResultFlags flags) {
  constexpr auto next = &device_calls::get_query_results;
  if ((flags & VK_QUERY_RESULT_WAIT_BIT) != 0) {
    static constinit injected::driver_function function{"vkGetQueryPoolResults",
                                                        injected::call_kind::readback};
    VkResult code = VK_SUCCESS;
    devices().of(device).time_call(
        function, size,
        [&] { code = wait<next>(device, pool, first, count, size, data, stride, flags); },
        [] { return std::string{}; });
    return code;
  }
  const std::uint64_t query = std::bit_cast<std::uint64_t>(pool) ^ std::uint64_t{first} << 48;
  return poll_call<next>(query, device, pool, first, count, size, data, stride, flags);
}

}  // namespace gputap::vulkan_layer
