// Loads the watcher, which does the recording.
#pragma once

#include "watcher.hpp"

namespace gputap::preload {

const watcher* watcher_if_loaded();

// It opens files. Null if the watcher cannot be loaded, which is told once.
const watcher* load_watcher();

}  // namespace gputap::preload
