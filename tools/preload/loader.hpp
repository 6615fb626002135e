// Loads the watcher, which does the recording.
#pragma once

#include "watcher.hpp"

#include <atomic>

namespace gputap::preload {

inline std::atomic<const watcher*> loaded_watcher{nullptr};

inline const watcher* watcher_if_loaded() { return loaded_watcher.load(std::memory_order_acquire); }

// It opens files. Null if the watcher cannot be loaded, which is told once.
const watcher* load_watcher();

}  // namespace gputap::preload
