// Keeps a one-shot trace polling until the GPU has finished the traced frame. GL tells that only to
// the context's own thread, so the trace learns of it when the frame's times are collected.
#pragma once

#include <gputap/graphics/gl.hpp>
#include <gputap/hosted/calls.hpp>

namespace gputap::preload {

// One for each context, and not thread-safe.
class traced_frame {
 public:
  // As a frame's span ends. It does nothing unless that frame is being traced.
  void await(gpu_scope_id span) {
    if (!detail::follow_frame()) return;
    if (has_ended_ == nullptr) has_ended_ = std::make_shared<std::atomic<bool>>(false);
    span_ = span;
    detail::await_work([has_ended = has_ended_] { return has_ended->load(); });
  }

  // After the timer has collected.
  void update(gl_timer& timer) {
    if (has_ended_ != nullptr && !timer.detail_tracker().is_waiting(span_)) stop_waiting();
  }

  void stop_waiting() noexcept {
    if (const auto has_ended = std::exchange(has_ended_, nullptr)) *has_ended = true;
  }

 private:
  std::shared_ptr<std::atomic<bool>> has_ended_;  // The trace's thread reads it.
  gpu_scope_id span_;
};

}  // namespace gputap::preload
