// What goes around the functions that make frames, contexts, waits and queries. Types are spelled
// by size, so this needs no GL header. Only the creation of a context may load or open anything:
// after it, an app may forbid that.
#include "../injected/timeouts.hpp"
#include "loaded_module.hpp"
#include "loader.hpp"
#include "stand_ins.hpp"

#include <gputap/core/scope_role.hpp>

#include <algorithm>
#include <cerrno>
#include <tuple>
#include <type_traits>

namespace gputap::preload {
namespace {

using enum scope_role;
using enum window_system;
using handle = void*;
using drawable = unsigned long;  // An X id.
using egl_bool = unsigned;
using gl_name = std::uint32_t;
using gl_enum = std::uint32_t;
using gl_int = std::int32_t;

// Lets the watcher make the call, if there is one.
template <class Subject, class Result, class... Arguments>
Result through(const watcher* watching, void (*watcher::*member)(const held_call&, Subject),
               window_system system, std::type_identity_t<Subject> subject,
               Result (*real)(Arguments...), Arguments... arguments) {
  if (watching == nullptr) return real(arguments...);
  std::conditional_t<std::is_void_v<Result>, int, Result> outcome = 1;
  auto make = [&] {
    if constexpr (std::is_void_v<Result>) {
      real(arguments...);
    } else {
      outcome = real(arguments...);
    }
    return outcome != 0;
  };
  (watching->*member)({system, reinterpret_cast<void*>(real), call_closure<decltype(make)>, &make},
                      subject);
  return static_cast<Result>(outcome);
}

template <window_system System, class Result, class Surface, class... More>
Result swap(Result (*real)(handle, Surface, More...), handle display, Surface surface,
            More... more) {
  return through(watcher_if_loaded(), &watcher::swap, System, (std::uintptr_t)surface, real,
                 display, surface, more...);
}

// The context is the last argument.
template <window_system System, class Result, class... Arguments>
Result make_current(Result (*real)(Arguments...), Arguments... arguments) {
  void* const context = std::get<sizeof...(Arguments) - 1>(std::tuple{arguments...});
  return through(watcher_if_loaded(), &watcher::make_current, System, context, real, arguments...);
}

// This can end a context, as eglTerminate and XCloseDisplay can, so our queries must end first.
egl_bool release_thread(egl_bool (*real)()) {
  return through(watcher_if_loaded(), &watcher::make_current, egl, nullptr, real);
}

template <window_system System, class Result>
Result destroy_context(Result (*real)(handle, handle), handle display, handle context) {
  return through(watcher_if_loaded(), &watcher::destroy_context, System, context, real, display,
                 context);
}

egl_bool destroy_surface(egl_bool (*real)(handle, handle), handle display, handle surface) {
  if (const watcher* const watching = watcher_if_loaded()) {
    watching->surface_destroyed(reinterpret_cast<std::uintptr_t>(surface));
  }
  return real(display, surface);
}

// The thread's current context goes with its display.
template <window_system System, class Result>
Result close_display(Result (*real)(handle), handle display) {
  if (const watcher* const watching = watcher_if_loaded())
    watching->display_closes(System, display);
  return real(display);
}

template <class... Arguments>
handle create_context(handle (*real)(Arguments...), Arguments... arguments) {
  void* const context = real(arguments...);
  const int apps_errno = errno;
  if (const watcher* const watching = context == nullptr ? nullptr : load_watcher()) {
    watching->context_created(context);
  }
  errno = apps_errno;
  return context;
}

// A GL library's exports lead to stand-ins by now. So an answer that some module still offers under
// that name is somebody else's, such as an overlay's, and is left alone.
void* get_address(void* (*real)(const char*), const char* name) {
  void* const found = real(name);
  const hook* const hooked = found == nullptr ? nullptr : hook_named(name);
  if (hooked == nullptr) return found;
  if (void* const known = hooked->known_stand_in_for(found)) return known;
  const bool is_foreign =
      any_module([&](const dl_phdr_info& info) { return loaded_module{info}.offers(name, found); });
  return is_foreign ? found : hooked->stand_in_for(found);
}

// Reading GL_GPU_DISJOINT_EXT clears it, so the app and the timer each tell the other.
template <class Value>
void get_state(void (*real)(gl_enum, Value*), gl_enum what, Value* out) {
  constexpr gl_enum gpu_disjoint = 0x8fbb;
  const watcher* const watching = what == gpu_disjoint ? watcher_if_loaded() : nullptr;
  if (watching == nullptr || out == nullptr) return real(what, out);
  constexpr Value unwritten = 2;  // As it stays where the context has no such flag.
  Value flag = unwritten;
  auto read = [&] {
    real(what, &flag);
    return flag != unwritten && flag != 0;
  };
  const bool is_disjoint = watching->read_disjoint(call_closure<decltype(read)>, &read);
  if (flag != unwritten) *out = is_disjoint ? 1 : 0;
}

void claim_queries(const gl_name* names, std::int32_t count) {
  const watcher* const watching = watcher_if_loaded();
  if (watching != nullptr && names != nullptr) watching->app_names_queries(names, count);
}

template <std::size_t Position, class Result, class... Arguments>
Result use_query(Result (*real)(Arguments...), Arguments... arguments) {
  const gl_name name = std::get<Position>(std::tuple{arguments...});
  claim_queries(&name, 1);
  return real(arguments...);
}

// The target is the first argument, and the query the last.
template <class... More>
void begin_query(void (*real)(gl_enum, More...), gl_enum target, More... more) {
  if (const watcher* const watching = watcher_if_loaded()) {
    watching->passes.yield_query_target(target);
  }
  use_query<sizeof...(More)>(real, target, more...);
}

void delete_queries(void (*real)(std::int32_t, const gl_name*), std::int32_t count,
                    const gl_name* names) {
  claim_queries(names, count);
  real(count, names);
}

template <label_form Form>
void label_object(void (*real)(gl_enum, gl_name, gl_int, const char*), gl_enum kind, gl_name name,
                  gl_int length, const char* label) {
  real(kind, name, length, label);
  if (const watcher* const watching = watcher_if_loaded()) watching->passes.note_labels(Form);
}

// A function's name, as a template's argument.
template <std::size_t Size>
struct function_name {
  constexpr function_name(const char (&given)[Size]) { std::copy_n(given, Size, text); }
  char text[Size]{};
};

template <function_name Name, scope_role Role = gpu_wait>
timed_function* function_named() {
  static constinit timed_function function{Name.text,
                                           {nullptr, 0, static_cast<std::uint32_t>(Role) + 1}};
  return &function;
}

// Timing needs nothing of the window system, so either will do.
template <function_name Name, scope_role Role, class Result, class... Arguments>
Result time_call(Result (*real)(Arguments...), Arguments... arguments) {
  return through(watcher_if_loaded(), &watcher::time, glx, function_named<Name, Role>(), real,
                 arguments...);
}

// Each call is a scope with the function's name, and that role.
template <function_name Name, scope_role Role, class Result, class... Arguments>
constexpr hook timed() {
  return around<time_call<Name, Role, Result, Arguments...>>(Name.text);
}

void finish(void (*real)()) {
  as_frame_call(injected::frame_call::gl_finish, [&] {
    if (const watcher* const watching = watcher_if_loaded()) watching->passes.note_flush();
    time_call<"glFinish", gpu_wait>(real);
  });
}

handle fence_sync(handle (*real)(gl_enum, gl_enum), gl_enum condition, gl_enum flags) {
  handle sync = nullptr;
  as_frame_call(injected::frame_call::gl_fence_sync, [&] { sync = real(condition, flags); });
  return sync;
}

// `ask` makes the call, and is true unless the answer about `subject` is "not yet".
template <function_name Name, class Subject, class Ask>
void poll_with(Subject subject, Ask ask) {
  const watcher* const watching = watcher_if_loaded();
  if (watching == nullptr) return static_cast<void>(ask());
  watching->poll(call_closure<Ask>, &ask, function_named<Name>(), (std::uintptr_t)subject);
}

// The last three arguments are the sync, its flags and the time-out.
template <function_name Name, auto Expired, class... Arguments>
decltype(Expired) wait_for_sync(decltype(Expired) (*real)(Arguments...), Arguments... arguments) {
  const std::tuple given{arguments...};
  if (!injected::only_asks(std::get<sizeof...(Arguments) - 1>(given))) {
    return time_call<Name, gpu_wait>(real, arguments...);
  }
  auto outcome = Expired;
  poll_with<Name>(std::get<sizeof...(Arguments) - 3>(given), [&] {
    outcome = real(arguments...);
    return outcome != Expired;
  });
  return outcome;
}

template <function_name Name>
constexpr hook gl_sync_wait() {
  constexpr gl_enum expired = 0x911b;
  return around<wait_for_sync<Name, expired, handle, gl_enum, std::uint64_t>>(Name.text);
}

template <function_name Name>
constexpr hook egl_sync_wait() {
  constexpr gl_int expired = 0x30f5;
  return around<wait_for_sync<Name, expired, handle, handle, gl_int, std::uint64_t>>(Name.text);
}

template <function_name Name>
void get_gl_sync(void (*real)(handle, gl_enum, gl_int, gl_int*, gl_int*), handle sync, gl_enum what,
                 gl_int count, gl_int* length, gl_int* out) {
  constexpr gl_enum status = 0x9114;
  constexpr gl_int unsignaled = 0x9118;
  if (what != status || count < 1 || out == nullptr) return real(sync, what, count, length, out);
  poll_with<Name>(sync, [&] {
    real(sync, what, count, length, out);
    return *out != unsignaled;
  });
}

template <function_name Name>
constexpr hook gl_sync_getter() {
  return around<get_gl_sync<Name>>(Name.text);
}

template <function_name Name, class Value>
egl_bool get_egl_sync(egl_bool (*real)(handle, handle, gl_int, Value*), handle display, handle sync,
                      gl_int what, Value* out) {
  constexpr gl_int status = 0x30f1;
  constexpr Value unsignaled = 0x30f3;
  if (what != status || out == nullptr) return real(display, sync, what, out);
  egl_bool has_answered = 0;
  poll_with<Name>(sync, [&] {
    has_answered = real(display, sync, what, out);
    return has_answered == 0 || *out != unsignaled;
  });
  return has_answered;
}

template <function_name Name, class Value>
constexpr hook egl_sync_getter() {
  return around<get_egl_sync<Name, Value>>(Name.text);
}

unsigned char test_fence(unsigned char (*real)(gl_name), gl_name fence) {
  unsigned char is_finished = 0;
  poll_with<"glTestFenceNV">(fence, [&] {
    is_finished = real(fence);
    return is_finished != 0;
  });
  return is_finished;
}

// While a query buffer is bound, `out` is an offset into it. So it is read only where it lies
// beyond the end of any buffer, as stacks and heaps do.
template <function_name Name, class Value>
void get_query(void (*real)(gl_name, gl_enum, Value*), gl_name query, gl_enum what, Value* out) {
  constexpr gl_enum result = 0x8866;
  constexpr gl_enum result_available = 0x8867;
  constexpr std::uint64_t largest_buffer = std::uint64_t{1} << (sizeof out == 8 ? 38 : 27);
  if (what == result) {
    return through(watcher_if_loaded(), &watcher::time_if_it_waits, glx, function_named<Name>(),
                   real, query, what, out);
  }
  poll_with<Name>(query, [&] {
    real(query, what, out);
    const std::uint64_t address = reinterpret_cast<std::uintptr_t>(out);
    return what == result_available && address > largest_buffer && *out != 0;
  });
}

template <function_name Name, class Value>
constexpr hook query_getter() {
  return around<get_query<Name, Value>>(Name.text);
}

// A line here is all that a hook needs.
constexpr auto hooks = by_name(std::to_array<hook>({
    around<swap<glx, void, drawable>>("glXSwapBuffers"),
    around<swap<glx, std::int64_t, drawable, std::int64_t, std::int64_t, std::int64_t>>(
        "glXSwapBuffersMscOML"),
    around<swap<egl, egl_bool, handle>>("eglSwapBuffers"),
    around<swap<egl, egl_bool, handle, handle, std::int32_t>>("eglSwapBuffersWithDamageKHR"),
    around<swap<egl, egl_bool, handle, handle, std::int32_t>>("eglSwapBuffersWithDamageEXT"),
    around<make_current<glx, int, handle, drawable, handle>>("glXMakeCurrent"),
    around<make_current<glx, int, handle, drawable, drawable, handle>>("glXMakeContextCurrent"),
    around<make_current<glx, int, handle, drawable, drawable, handle>>("glXMakeCurrentReadSGI"),
    around<make_current<egl, egl_bool, handle, handle, handle, handle>>("eglMakeCurrent"),
    around<release_thread>("eglReleaseThread"),
    around<create_context<handle, handle, handle, int>>("glXCreateContext"),
    around<create_context<handle, handle, int, handle, int>>("glXCreateNewContext"),
    around<create_context<handle, handle, int, handle, int>>("glXCreateContextWithConfigSGIX"),
    around<create_context<handle, handle, handle, int, handle>>("glXCreateContextAttribsARB"),
    around<create_context<handle, drawable>>("glXImportContextEXT"),
    around<create_context<handle, handle, handle, handle>>("eglCreateContext"),
    around<destroy_context<glx, void>>("glXDestroyContext"),
    around<destroy_context<egl, egl_bool>>("eglDestroyContext"),
    around<destroy_surface>("eglDestroySurface"),
    around<close_display<glx, int>>("XCloseDisplay"),
    around<close_display<egl, egl_bool>>("eglTerminate"),
    around<get_address>("glXGetProcAddress"),
    around<get_address>("glXGetProcAddressARB"),
    around<get_address>("eglGetProcAddress"),
    around<get_state<unsigned char>>("glGetBooleanv"),
    around<get_state<float>>("glGetFloatv"),
    around<get_state<std::int32_t>>("glGetIntegerv"),
    around<get_state<std::int64_t>>("glGetInteger64v"),
    around<get_state<std::int64_t>>("glGetInteger64vEXT"),
    around<begin_query<gl_name>>("glBeginQuery"),
    around<begin_query<gl_name>>("glBeginQueryARB"),
    around<begin_query<std::uint32_t, gl_name>>("glBeginQueryIndexed"),
    around<use_query<0, void, gl_name, gl_enum>>("glQueryCounter"),
    around<use_query<0, unsigned char, gl_name>>("glIsQuery"),
    around<use_query<0, unsigned char, gl_name>>("glIsQueryARB"),
    around<delete_queries>("glDeleteQueries"),
    around<delete_queries>("glDeleteQueriesARB"),
    around<fence_sync>("glFenceSync"),
    around<label_object<label_form::core>>("glObjectLabel"),
    around<label_object<label_form::khr>>("glObjectLabelKHR"),
    around<label_object<label_form::ext>>("glLabelObjectEXT"),

    // Some drivers spin in these, so only a scope can tell the wait from the app's own work.
    around<finish>("glFinish"),
    timed<"glFinishFenceNV", gpu_wait, void, gl_name>(),
    timed<"glXWaitGL", gpu_wait, void>(),
    timed<"eglWaitGL", gpu_wait, egl_bool>(),
    timed<"eglWaitClient", gpu_wait, egl_bool>(),
    timed<"glXWaitForSbcOML", present, int, handle, drawable, std::int64_t, handle, handle,
          handle>(),
    timed<"glXWaitForMscOML", present, int, handle, drawable, std::int64_t, std::int64_t,
          std::int64_t, handle, handle, handle>(),
    timed<"glXWaitVideoSyncSGI", present, int, int, int, handle>(),

    // An app may poll with these.
    gl_sync_wait<"glClientWaitSync">(),
    gl_sync_wait<"glClientWaitSyncAPPLE">(),
    egl_sync_wait<"eglClientWaitSync">(),
    egl_sync_wait<"eglClientWaitSyncKHR">(),
    gl_sync_getter<"glGetSynciv">(),
    gl_sync_getter<"glGetSyncivAPPLE">(),
    egl_sync_getter<"eglGetSyncAttrib", std::intptr_t>(),
    egl_sync_getter<"eglGetSyncAttribKHR", gl_int>(),
    around<test_fence>("glTestFenceNV"),
    query_getter<"glGetQueryObjectiv", std::int32_t>(),
    query_getter<"glGetQueryObjectivARB", std::int32_t>(),
    query_getter<"glGetQueryObjectivEXT", std::int32_t>(),
    query_getter<"glGetQueryObjectuiv", std::uint32_t>(),
    query_getter<"glGetQueryObjectuivARB", std::uint32_t>(),
    query_getter<"glGetQueryObjectuivEXT", std::uint32_t>(),
    query_getter<"glGetQueryObjecti64v", std::int64_t>(),
    query_getter<"glGetQueryObjecti64vEXT", std::int64_t>(),
    query_getter<"glGetQueryObjectui64v", std::uint64_t>(),
    query_getter<"glGetQueryObjectui64vEXT", std::uint64_t>(),
}));

}  // namespace

std::span<const hook> frame_hooks() { return hooks; }

}  // namespace gputap::preload
