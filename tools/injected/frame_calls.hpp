// The calls that `gputap record --frame-call` can make frames of.
#pragma once

#include <array>
#include <cstdint>

namespace gputap::injected {

enum class frame_call : std::uint8_t {
  gl_finish,
  gl_flush,
  gl_fence_sync,
  gl_read_pixels,
  gl_dispatch_compute,
  queue_submit,
  queue_submit2,
  queue_wait_idle,
  device_wait_idle,
  wait_for_fences,
  wait_semaphores,
  frame_boundary,
};

// In the same order.
inline constexpr std::array frame_call_names{
    "glFinish",          "glFlush",         "glFenceSync",      "glReadPixels",
    "glDispatchCompute", "vkQueueSubmit",   "vkQueueSubmit2",   "vkQueueWaitIdle",
    "vkDeviceWaitIdle",  "vkWaitForFences", "vkWaitSemaphores", "VK_EXT_frame_boundary"};

constexpr const char* name_of(frame_call call) {
  return frame_call_names[static_cast<std::size_t>(call)];
}

}  // namespace gputap::injected
