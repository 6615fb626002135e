// All that passes between the preloaded hooks and the library that does the recording. The hooks
// are in every process of a command, so they load that library, and the C++ runtime, only on need.
#pragma once

#include <gputap/record/scopes/abi.hpp>

#include <cstdint>

namespace gputap::preload {

enum class window_system : std::uint8_t { glx, egl };

// KHR_debug's functions have a suffix in OpenGL ES before 3.2.
enum class label_form : std::uint8_t { core, khr };

// A call of the app's, not yet made.
struct held_call {
  window_system system;
  void* function;            // The real one.
  bool (*make)(void* with);  // False if it failed.
  void* with;
};

// A function whose calls are scopes of its name.
struct timed_function {
  const char* name;
  detail::name_origin origin;
  detail::name_site site{};
};

// None of these opens a file, or keeps a library loaded.
struct library_finder {
  // A function of the GL library that holds `neighbor`, or else of the first that has one.
  void* (*find_function)(const char* name, const void* neighbor);
  bool (*is_loaded)(const void* function);
  unsigned long long (*count_unloads)();
};

struct watcher {
  // These seven make the call.
  void (*swap)(const held_call&, std::uintptr_t surface);
  void (*make_current)(const held_call&, void* context);
  void (*destroy_context)(const held_call&, void* context);
  void (*time)(const held_call&, timed_function* function);
  // The call is a scope only if it turns out to have waited.
  void (*time_if_it_waits)(const held_call&, timed_function* function);
  // `ask` is true unless the answer about `subject` is "not yet". A loop of these is one scope.
  void (*poll)(bool (*ask)(void* with), void* with, timed_function* function,
               std::uintptr_t subject);
  // `read` gives the driver's flag. Returns what the app would have read on its own.
  bool (*read_disjoint)(bool (*read)(void* with), void* with);

  // One for each of `gl_calls`, which takes its arguments and then the real function, and calls it.
  void (*const* counted_calls)();

  void (*app_labels_objects)(label_form form);
  void (*surface_destroyed)(std::uintptr_t surface);
  void (*app_names_queries)(const std::uint32_t* names, std::int32_t count);

  // Only these two may open a file.
  void (*context_created)(void* context);
  void (*start_recording)();
};

}  // namespace gputap::preload

extern "C" [[gnu::visibility("default")]] const gputap::preload::watcher* gputap_gl_watcher(
    const gputap::preload::library_finder* libraries);
