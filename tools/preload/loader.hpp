// What the hooks need of the dynamic loader. All of it works before constructors have run.
#pragma once

#include "watcher.hpp"

namespace gputap::preload {

using symbol_lookup = void* (*)(void* handle, const char* name) noexcept;

// The `dlsym` that the app would have had: the C library's, or another preloaded library's.
symbol_lookup next_dlsym();

bool is_in_hooks(const void* address);
bool is_loaded(const void* address);

// What `name` would be to the code at `caller`, without the hooks. If null, `dlerror` says why.
void* find_visible(const char* name, const void* caller);

// A `function_finder`. It keeps the function's library loaded, and leaves no `dlerror`.
void* find_function(const char* name, const void* neighbor);

const watcher* watcher_if_loaded();
const watcher* load_watcher();  // Null if it cannot be loaded, which is told once.

}  // namespace gputap::preload
