// What a sequence of frames belongs to. Also C++17.
#pragma once

#include <stdint.h>

namespace gputap {
inline namespace v2 {

// Values are only ever appended.
enum class frame_stream_kind : uint8_t {
  thread,     // `GPUTAP_FRAME`: the sequence of the thread that began the frame.
  named,      // `GPUTAP_FRAME_OF`: all frames with that name, on whichever threads.
  window,     // An OpenGL window. A frame begins at its swap, and its scope holds only the swap.
  swapchain,  // The same for Vulkan, with the present in place of the swap.
};

namespace detail {

// Whether such a stream's frames begin at a present, which is all that their scopes hold.
constexpr bool is_presented(frame_stream_kind kind) {
  return kind == frame_stream_kind::window || kind == frame_stream_kind::swapchain;
}

}  // namespace detail
}  // namespace v2
}  // namespace gputap
