// All that passes between the preloaded hooks and the library that does the recording. The hooks
// are in every process of a command, so they load that library, and the C++ runtime, only on need.
#pragma once

#include <cstdint>

namespace gputap::preload {

enum class window_system : std::uint8_t { glx, egl };

// A call of the app's, not yet made.
struct held_call {
  window_system system;
  void* function;            // The real one.
  bool (*make)(void* with);  // False if it failed.
  void* with;
};

// A function of the library that has `neighbor`, or else of any that is loaded. Never a hook.
using function_finder = void* (*)(const char* name, const void* neighbor);

struct watcher {
  // These four make the call.
  void (*swap)(const held_call&, std::uintptr_t surface);
  void (*make_current)(const held_call&, void* context);
  void (*destroy_context)(const held_call&, void* context);
  // `read` gives the driver's flag. Returns what the app would have read on its own.
  bool (*read_disjoint)(bool (*read)(void* with), void* with);

  void (*context_created)(void* context);
  void (*surface_destroyed)(std::uintptr_t surface);
  void (*app_names_queries)(const std::uint32_t* names, std::int32_t count);
  void (*start_recording)();
};

}  // namespace gputap::preload

extern "C" [[gnu::visibility("default")]] const gputap::preload::watcher* gputap_gl_watcher(
    gputap::preload::function_finder find);
