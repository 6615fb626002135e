// The process's one recording, which lasts from its first device until it exits. Thread-safe.
#pragma once

#include <functional>

namespace gputap::vulkan_layer {

// Only the first call does anything. A failure is told on stderr.
void start_recording() noexcept;

// Call it just after GPUTAP_FRAME. A one-shot trace's frame lasts until the next call.
void frame_began() noexcept;

// False once it is known that no one-shot trace was asked for.
bool wants_batches() noexcept;

// `has_finished` is asked on another thread, perhaps after the device has been destroyed.
void flag_batch(std::function<bool()> has_finished);

}  // namespace gputap::vulkan_layer
