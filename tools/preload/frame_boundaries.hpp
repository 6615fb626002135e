// The frames of a call or a label that the user has chosen. Each context is a stream of its own.
#pragma once

#include "contexts.hpp"

#include <cstring>

namespace gputap::preload {

using injected::frame_call;
using injected::frame_choice;

// Does what a swap does, with `make` in its place. The frame begins once that has returned.
template <class Make>
void make_boundary(Make make) {
  const context_pointer context = thread_state == nullptr ? nullptr : thread_state->context;
  if (context == nullptr || context->is_gone) return make();
  const auto key = reinterpret_cast<std::uintptr_t>(context->handle);
  preserving_errno([&] {
    const outermost_call own;
    const std::uintptr_t surface =
        context->library.current_context() == nullptr ? 0 : context->library.current_surface();
    const frame_id drawn = windows::get().frame_of(key);
    const auto measure = [&] {
      return surface == 0 ? surface_size{} : context->library.size_of(surface);
    };
    with_current_timer([&](frame_timer& timer) { timer.end_frame(drawn, surface, measure); });
  });
  make();
  preserving_errno([&] {
    const outermost_call own;
    windows::get().mark_boundary(key, frame_choice::get().name());
    begin_timing_frame();
  });
}

// `make` makes the app's call, in which the same function of another library may be called.
template <class Make>
void around_frame_call(frame_call call, Make make) {
  static thread_local bool is_making = false;
  const auto alone = [&] { static_cast<void>(make()); };
  if (outermost_call::is_under_way() || std::exchange(is_making, true)) return alone();
  if (!frame_choice::get().takes(call)) {
    alone();
  } else if (call == frame_call::gl_dispatch_compute) {  // Which is work, and so begins its frame.
    make_boundary([] {});
    alone();
  } else {
    make_boundary(alone);
  }
  is_making = false;
}

// A negative length is for a terminated text.
inline void see_label(const char* text, std::int32_t length) {
  if (outermost_call::is_under_way() || text == nullptr) return;
  const std::size_t most = length < 0 ? injected::longest_label : static_cast<std::size_t>(length);
  if (frame_choice::get().takes_label({text, ::strnlen(text, most)})) make_boundary([] {});
}

}  // namespace gputap::preload
