// The loaded libraries that implement GL, GLX or EGL.
#pragma once

#include "watcher.hpp"

namespace gputap::preload {

// Puts the hooks into those that have been loaded since the last call.
void hook_gl_libraries();

extern const library_finder gl_libraries;

}  // namespace gputap::preload
