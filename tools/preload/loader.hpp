// Loads the watcher, which does the recording.
#pragma once

#include "watcher.hpp"

#include <atomic>

namespace gputap::preload {

inline std::atomic<const watcher*> loaded_watcher{nullptr};

inline const watcher* watcher_if_loaded() { return loaded_watcher.load(std::memory_order_acquire); }

// It opens files. Null if the watcher cannot be loaded, which is told once.
const watcher* load_watcher();

template <class Closure>
bool call_closure(void* closure) {
  return (*static_cast<Closure*>(closure))();
}

// `make()` makes a call that the user may have chosen for the app's frames.
template <class Make>
void as_frame_call(injected::frame_call which, Make make) {
  const watcher* const watching = watcher_if_loaded();
  if (watching == nullptr) return make();
  auto held = [&] {
    make();
    return true;
  };
  watching->frame_call({window_system::glx, nullptr, call_closure<decltype(held)>, &held}, which);
}

}  // namespace gputap::preload
