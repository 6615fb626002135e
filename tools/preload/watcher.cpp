// Turns the app's swaps into frames. EGL calls reset the thread's EGL error, so none is made here
// after a call of the app's has failed.
#include "watcher.hpp"

#include "../injected/polling.hpp"
#include "contexts.hpp"
#include "counted_calls.hpp"
#include "frame_boundaries.hpp"

namespace gputap::preload {
namespace {

// False if no context draws to `surface` on this thread.
bool find_drawing_context(const held_call& call, std::uintptr_t surface) {
  watched_thread& thread = this_watched_thread();
  const window_library& library = thread.library_of(call);
  void* const handle = library.current_context();
  if (handle == nullptr || library.current_surface() != surface) return false;
  if (thread.context == nullptr || thread.context->handle != handle || thread.context->is_gone) {
    thread.hold(process().add(handle, library));
  }
  if (thread.context->number == 0) thread.context->library = library;
  return true;
}

// For a swap that is made inside another.
void look_for_layers(const held_call& call) {
  watched_thread& thread = this_watched_thread();
  if (thread.context == nullptr || thread.context->number != 0) return;
  void* const inner = thread.library_of(call).current_context();
  thread.context->is_layered |= inner != nullptr && inner != thread.context->handle;
}

void swap(const held_call& call, std::uintptr_t surface) {
  const outermost_call outermost;
  if (!outermost) {
    preserving_errno([&] { look_for_layers(call); });
    return static_cast<void>(call.make(call.with));
  }
  bool is_timed = false;
  preserving_errno([&] {
    is_timed = frame_choice::get().name().empty() && find_drawing_context(call, surface);
    if (!is_timed) return;
    const frame_id drawn = windows::get().frame_of(surface);
    const auto measure = [&] { return thread_state->context->library.size_of(surface); };
    with_current_timer([&](frame_timer& timer) { timer.end_frame(drawn, surface, measure); });
  });
  is_timed &= windows::get().present(surface, [&] { return call.make(call.with); });
  if (is_timed) preserving_errno(begin_timing_frame);
}

// It may be the last chance to take the times of the current context.
void collect_before_leaving() {
  this_watched_thread().forget_unloaded_libraries();
  with_current_timer([](frame_timer& timer) {
    const watched_context& context = *thread_state->context;
    if (context.is_gone || context.number == 0) return;
    if (context.library.current_context() != context.handle) return;
    timer.passes().set_current(false);
    timer.collect();
  });
  forget_if_doomed(thread_state->context);
}

bool is_current(void* context) {
  return thread_state != nullptr && thread_state->context != nullptr &&
         thread_state->context->handle == context;
}

void make_current(const held_call& call, void* context) {
  const outermost_call outermost;
  if (outermost && !is_current(context)) preserving_errno(collect_before_leaving);
  const bool has_succeeded = call.make(call.with);
  if (!outermost) return;
  preserving_errno([&] {
    this_watched_thread().forget_unloaded_libraries();
    if (has_succeeded) this_watched_thread().set_current(call, context);
    with_current_timer([](frame_timer& timer) { timer.passes().set_current(true); });
  });
}

void destroy_context(const held_call& call, void* context) {
  const outermost_call outermost;
  if (outermost && is_current(context)) preserving_errno(collect_before_leaving);
  preserving_errno([&] {
    const context_pointer known = outermost ? process().find(context) : nullptr;
    if (known == nullptr) return;
    known->is_doomed = true;
    if (is_current(context) || !known->is_current) process().forget(context);
  });
  call.make(call.with);
}

void display_closes(window_system system, void* display) {
  const outermost_call outermost;
  if (!outermost || thread_state == nullptr) return;
  preserving_errno([&] {
    thread_state->forget_unloaded_libraries();
    const context_pointer context = thread_state->context;
    if (context == nullptr || context->is_gone || !context->library.is_current_on(system, display))
      return;
    collect_before_leaving();
    process().forget(context->handle);
  });
}

void make_frame_call(const held_call& call, frame_call which) {
  around_frame_call(which, [&] { call.make(call.with); });
}

void time_call(const held_call& call, timed_function* function) {
  const outermost_call outermost;
  if (!outermost) return static_cast<void>(call.make(call.with));
  const detail::scope timed{function->site, function->name, function->origin};
  call.make(call.with);
}

detail::given_name name_of(timed_function& function) {
  return detail::constant_name(function.site, function.name, function.origin);
}

void time_if_it_waits(const held_call& call, timed_function* function) {
  const outermost_call outermost;
  if (!outermost) return static_cast<void>(call.make(call.with));
  injected::time_if_it_waits(name_of(*function), [&] { call.make(call.with); });
}

void poll_call(bool (*ask)(void*), void* with, timed_function* function, std::uintptr_t subject) {
  const outermost_call outermost;
  if (!outermost) return static_cast<void>(ask(with));
  injected::poll_watch::of_this_thread().poll(name_of(*function), subject,
                                              [&] { return ask(with); });
}

constexpr pass_watcher pass_entries{to_passes<&gl_passes::push_group>::call,
                                    to_passes<&gl_passes::pop_group>::call,
                                    to_passes<&gl_passes::bind_framebuffer>::call,
                                    to_passes<&gl_passes::attach>::call,
                                    to_passes<&gl_passes::delete_framebuffer>::call,
                                    to_passes<&gl_passes::note_work>::call,
                                    to_passes<&gl_passes::begin_call>::call,
                                    to_passes<&gl_passes::end_call>::call,
                                    to_passes<&gl_passes::note_flush>::call,
                                    to_passes<&gl_passes::yield_query_target>::call,
                                    to_passes<&gl_passes::set_compiling_list>::call,
                                    to_passes<&gl_passes::note_labels>::call};

void start_recording() { injected::start_recording_calls(); }

// Closing a display destroys its contexts unseen, and a new one may get an old one's address.
void context_created(void* context) {
  if (const outermost_call outermost; outermost) {
    start_recording();
    preserving_errno([&] { process().forget(context); });
  }
}

bool read_disjoint(bool (*read)(void*), void* with) {
  const outermost_call outermost;
  bool flag = read(with);
  if (outermost) with_current_timer([&](frame_timer& timer) { flag = timer.merge_disjoint(flag); });
  return flag;
}

void app_names_queries(const std::uint32_t* names, std::int32_t count) {
  if (const outermost_call outermost; outermost && count > 0) {
    const std::span claimed{names, static_cast<std::size_t>(count)};
    preserving_errno([&] {
      with_current_timer([&](frame_timer& timer) { timer.release_query_names(claimed); });
    });
  }
}

void surface_destroyed(std::uintptr_t surface) { windows::get().forget(surface); }

}  // namespace
}  // namespace gputap::preload

const gputap::preload::watcher* gputap_gl_watcher(
    const gputap::preload::library_finder* libraries) {
  using namespace gputap::preload;
  static const std::array counters = counters_for(std::make_index_sequence<gl_calls.size()>{});
  static const watcher table{
      swap,           make_current,   destroy_context,   time_call,         time_if_it_waits,
      poll_call,      read_disjoint,  make_frame_call,   counters.data(),   pass_entries,
      see_label,      display_closes, surface_destroyed, app_names_queries, context_created,
      start_recording};
  static std::once_flag once;
  std::call_once(once, [&] {
    finder = libraries;
    set_up_threads();
  });
  return &table;
}
