// The functions that libgputap_preload.so exports, and hands out through dlsym and GetProcAddress.
// Their types are spelled by size, so that it builds with no GL headers.
#include "stand_ins.hpp"

#include <dlfcn.h>

#include <type_traits>

namespace gputap::preload {
namespace {

using enum window_system;
using handle = void*;
using drawable = unsigned long;  // An X id.
using egl_bool = unsigned;
using gl_name = std::uint32_t;
using gl_enum = std::uint32_t;

void* stand_in_for(const char* name, void* real);

template <class Closure>
bool call_closure(void* closure) {
  return (*static_cast<Closure*>(closure))();
}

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
  return through(load_watcher(), &watcher::swap, System, (std::uintptr_t)surface, real, display,
                 surface, more...);
}

// The context is the last argument.
template <window_system System, class Result, class... Arguments>
Result make_current(Result (*real)(Arguments...), Arguments... arguments) {
  void* const context = std::get<sizeof...(Arguments) - 1>(std::tuple{arguments...});
  return through(context == nullptr ? watcher_if_loaded() : load_watcher(), &watcher::make_current,
                 System, context, real, arguments...);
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

// Closing a display destroys its contexts unseen, and a new one may get an old one's address.
template <class... Arguments>
handle create_context(handle (*real)(Arguments...), Arguments... arguments) {
  void* const context = real(arguments...);
  if (const watcher* const watching = watcher_if_loaded()) watching->context_created(context);
  return context;
}

void* get_address(void* (*real)(const char*), const char* name) {
  return stand_in_for(name, real(name));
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

void delete_queries(void (*real)(std::int32_t, const gl_name*), std::int32_t count,
                    const gl_name* names) {
  claim_queries(names, count);
  real(count, names);
}

// HOOK(name, number of arguments, function that goes around it)
#define GPUTAP_HOOKS(HOOK)                                                                   \
  HOOK(glXSwapBuffers, 2, swap<glx, void, drawable>)                                         \
  HOOK(glXSwapBuffersMscOML, 5, swap_at_count)                                               \
  HOOK(eglSwapBuffers, 2, swap<egl, egl_bool, handle>)                                       \
  HOOK(eglSwapBuffersWithDamageKHR, 4, swap<egl, egl_bool, handle, handle, std::int32_t>)    \
  HOOK(eglSwapBuffersWithDamageEXT, 4, swap<egl, egl_bool, handle, handle, std::int32_t>)    \
  HOOK(glXMakeCurrent, 3, make_current<glx, int, handle, drawable, handle>)                  \
  HOOK(glXMakeContextCurrent, 4, make_current<glx, int, handle, drawable, drawable, handle>) \
  HOOK(glXMakeCurrentReadSGI, 4, make_current<glx, int, handle, drawable, drawable, handle>) \
  HOOK(eglMakeCurrent, 4, make_current<egl, egl_bool, handle, handle, handle, handle>)       \
  HOOK(glXCreateContext, 4, create_context<handle, handle, handle, int>)                     \
  HOOK(glXCreateNewContext, 5, create_context<handle, handle, int, handle, int>)             \
  HOOK(glXCreateContextWithConfigSGIX, 5, create_context<handle, handle, int, handle, int>)  \
  HOOK(glXCreateContextAttribsARB, 5, create_context<handle, handle, handle, int, handle>)   \
  HOOK(eglCreateContext, 4, create_context<handle, handle, handle, handle>)                  \
  HOOK(glXDestroyContext, 2, destroy_context<glx, void>)                                     \
  HOOK(eglDestroyContext, 2, destroy_context<egl, egl_bool>)                                 \
  HOOK(eglDestroySurface, 2, destroy_surface)                                                \
  HOOK(glXGetProcAddress, 1, get_address)                                                    \
  HOOK(glXGetProcAddressARB, 1, get_address)                                                 \
  HOOK(eglGetProcAddress, 1, get_address)                                                    \
  HOOK(glGetBooleanv, 2, get_state<unsigned char>)                                           \
  HOOK(glGetFloatv, 2, get_state<float>)                                                     \
  HOOK(glGetIntegerv, 2, get_state<std::int32_t>)                                            \
  HOOK(glGetInteger64v, 2, get_state<std::int64_t>)                                          \
  HOOK(glGetInteger64vEXT, 2, get_state<std::int64_t>)                                       \
  HOOK(glBeginQuery, 2, use_query<1, void, gl_enum, gl_name>)                                \
  HOOK(glBeginQueryARB, 2, use_query<1, void, gl_enum, gl_name>)                             \
  HOOK(glBeginQueryIndexed, 3, use_query<2, void, gl_enum, std::uint32_t, gl_name>)          \
  HOOK(glQueryCounter, 2, use_query<0, void, gl_name, gl_enum>)                              \
  HOOK(glIsQuery, 1, use_query<0, unsigned char, gl_name>)                                   \
  HOOK(glIsQueryARB, 1, use_query<0, unsigned char, gl_name>)                                \
  HOOK(glDeleteQueries, 2, delete_queries)                                                   \
  HOOK(glDeleteQueriesARB, 2, delete_queries)

constexpr auto swap_at_count =
    swap<glx, std::int64_t, drawable, std::int64_t, std::int64_t, std::int64_t>;

// Not strcmp, which a sanitizer may be in the middle of looking up.
bool is_same(const char* name, const char* other) {
  for (; *name == *other; ++name, ++other) {
    if (*name == '\0') return true;
  }
  return false;
}

using stand_in_maker = void* (*)(void* real);

// Null for a name that is not hooked.
[[gnu::noinline]] stand_in_maker hook_named(const char* name) {
  if (name == nullptr || (name[0] != 'g' && name[0] != 'e')) return nullptr;
#define GPUTAP_MATCH(hooked, count, ...) \
  if (is_same(name, #hooked)) return stand_ins<__VA_ARGS__>::of;
  GPUTAP_HOOKS(GPUTAP_MATCH)
  return nullptr;
}

void* stand_in_for(const char* name, void* real) {
  const stand_in_maker make = real == nullptr ? nullptr : hook_named(name);
  return make == nullptr || is_in_hooks(real) ? real : make(real);
}

// A process with no GL library must not find these exports, and conclude that it has one.
[[gnu::noinline]] void* look_up_hooked(void* library, const char* name, const void* caller) {
  void* found = library == RTLD_DEFAULT ? nullptr : next_dlsym()(library, name);
  if (library == RTLD_DEFAULT || is_in_hooks(found)) found = find_visible(name, caller);
  return stand_in_for(name, found);
}

}  // namespace

#define GPUTAP_PARAMETER(n, ...) stand_ins<__VA_ARGS__>::argument<n> a##n
#define GPUTAP_PARAMETERS_1(...) GPUTAP_PARAMETER(0, __VA_ARGS__)
#define GPUTAP_PARAMETERS_2(...) GPUTAP_PARAMETERS_1(__VA_ARGS__), GPUTAP_PARAMETER(1, __VA_ARGS__)
#define GPUTAP_PARAMETERS_3(...) GPUTAP_PARAMETERS_2(__VA_ARGS__), GPUTAP_PARAMETER(2, __VA_ARGS__)
#define GPUTAP_PARAMETERS_4(...) GPUTAP_PARAMETERS_3(__VA_ARGS__), GPUTAP_PARAMETER(3, __VA_ARGS__)
#define GPUTAP_PARAMETERS_5(...) GPUTAP_PARAMETERS_4(__VA_ARGS__), GPUTAP_PARAMETER(4, __VA_ARGS__)
#define GPUTAP_ARGUMENTS_1 a0
#define GPUTAP_ARGUMENTS_2 a0, a1
#define GPUTAP_ARGUMENTS_3 a0, a1, a2
#define GPUTAP_ARGUMENTS_4 a0, a1, a2, a3
#define GPUTAP_ARGUMENTS_5 a0, a1, a2, a3, a4
#define GPUTAP_EXPORT(name, count, ...)                                                  \
  extern "C" [[gnu::visibility("default")]] stand_ins<__VA_ARGS__>::result name(         \
      GPUTAP_PARAMETERS_##count(__VA_ARGS__)) {                                          \
    static std::atomic<void*> real{nullptr};                                             \
    return stand_ins<__VA_ARGS__>::call_linked(real, #name, __builtin_return_address(0), \
                                               GPUTAP_ARGUMENTS_##count);                \
  }
GPUTAP_HOOKS(GPUTAP_EXPORT)  // NOLINT(readability-identifier-naming)

}  // namespace gputap::preload

// RTLD_NEXT and RTLD_DEFAULT mean something else to each caller, whom the loader knows by the
// return address. So this must end in a jump, not a call: GCC makes one at -O2.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] void* dlsym(void* library, const char* name) noexcept {
  using namespace gputap::preload;
  if (hook_named(name) != nullptr) {
    const void* const caller = __builtin_return_address(0);
    if (library != RTLD_NEXT) return look_up_hooked(library, name, caller);
    if (find_visible(name, caller) == nullptr) return nullptr;
  }
#if __has_cpp_attribute(clang::musttail)
  [[clang::musttail]]
#endif
  return next_dlsym()(library, name);
}
