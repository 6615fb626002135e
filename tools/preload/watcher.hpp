// All that passes between the preloaded hooks and the library that does the recording. The hooks
// are in every process of a command, so they load that library, and the C++ runtime, only on need.
#pragma once

#include "../injected/frame_calls.hpp"

#include <gputap/record/scopes/abi.hpp>

#include <cstdint>

namespace gputap::preload {

enum class window_system : std::uint8_t { glx, egl };

// KHR_debug's functions have a suffix in OpenGL ES before 3.2. EXT_debug_label has its own.
enum class label_form : std::uint8_t { core, khr, ext };

enum class group_form : std::uint8_t { debug, marker };  // KHR_debug's, and EXT_debug_marker's.
enum class pass_kind : std::uint8_t { draw, compute, blit };

struct gl_image {
  std::uint32_t target = 0;  // 0 if the call does not say.
  std::uint32_t name = 0;
  std::uint32_t level = 0;
  std::uint32_t layer = 0;

  bool operator==(const gl_image&) const = default;
};

struct gl_attachment {
  bool is_by_name;
  std::uint32_t framebuffer_or_target;
  std::uint32_t point;
  gl_image image;
};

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

// Each passes a call of the app's on to the current context's `gl_passes`.
struct pass_watcher {
  void (*push_group)(group_form form, const char* text, std::int32_t length);
  void (*pop_group)(group_form form);
  void (*bind_framebuffer)(std::uint32_t target, std::uint32_t framebuffer);
  void (*attach)(gl_attachment given);
  void (*delete_framebuffer)(std::uint32_t framebuffer);
  void (*note_work)();
  void (*begin_call)(pass_kind kind);
  void (*end_call)();
  void (*note_flush)();
  void (*yield_query_target)(std::uint32_t target);
  void (*set_compiling_list)(bool is_compiling);
  void (*note_labels)(label_form form);
};

struct watcher {
  // These eight make the call.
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
  // The user may have chosen that this call makes frames.
  void (*frame_call)(const held_call&, injected::frame_call which);

  // One for each of `gl_calls`, which takes its arguments and then the real function, and calls it.
  void (*const* counted_calls)();

  pass_watcher passes;
  void (*see_label)(const char* text, std::int32_t length);     // A negative length: terminated.
  void (*display_closes)(window_system system, void* display);  // For GLX it is Xlib's.
  void (*surface_destroyed)(std::uintptr_t surface);
  void (*app_names_queries)(const std::uint32_t* names, std::int32_t count);

  // Only these two may open a file.
  void (*context_created)(void* context);
  void (*start_recording)();
};

}  // namespace gputap::preload

extern "C" [[gnu::visibility("default")]] const gputap::preload::watcher* gputap_gl_watcher(
    const gputap::preload::library_finder* libraries);
