// The app's GL contexts, and the one that each of its threads has current. For the watcher.
#pragma once

#include "../injected/frame_streams.hpp"
#include "frame_timer.hpp"
#include "gl_labels.hpp"
#include "watcher.hpp"

#include <map>
#include <mutex>
#include <set>

namespace gputap::preload {

using injected::preserving_errno;
using windows = injected::frame_streams<frame_stream_kind::window>;

inline const library_finder* finder = nullptr;

// The library that a call went to.
class window_library {
 public:
  explicit window_library(const held_call& call) : is_egl_{call.system == window_system::egl} {
    const auto find = [&]<class Function>(Function*& function, const char* egl, const char* glx) {
      function =
          reinterpret_cast<Function*>(finder->find_function(is_egl_ ? egl : glx, call.function));
      return function != nullptr;
    };
    has_all_symbols_ = find(load_, "eglGetProcAddress", "glXGetProcAddressARB") &&
                       find(context_, "eglGetCurrentContext", "glXGetCurrentContext") &&
                       find(surface_, "eglGetCurrentSurface", "glXGetCurrentDrawable");
    can_measure_ = find(display_, "eglGetCurrentDisplay", "glXGetCurrentDisplay") &&
                   find(query_, "eglQuerySurface", "glXQueryDrawable");
  }

  frame_timer::address_loader loader() const { return load_; }
  bool is_loaded() const { return finder->is_loaded(reinterpret_cast<void*>(context_)); }
  void* current_context() const { return has_all_symbols_ ? context_() : nullptr; }

  // There is a current context.
  std::uintptr_t current_surface() const {
    constexpr std::int32_t egl_draw = 0x3059;
    return is_egl_ ? reinterpret_cast<std::uintptr_t (*)(std::int32_t)>(surface_)(egl_draw)
                   : reinterpret_cast<std::uintptr_t (*)()>(surface_)();
  }

  bool is_current_on(window_system system, void* display) const {
    return is_egl_ == (system == window_system::egl) && display_ != nullptr &&
           display_() == display;
  }

  // Of the current surface. It may ask the X server.
  surface_size size_of(std::uintptr_t surface) const {
    constexpr surface_size egl_questions{0x3057, 0x3056};
    constexpr surface_size glx_questions{0x801d, 0x801e};
    surface_size size{};
    for (std::size_t i = 0; can_measure_ && i < size.size(); ++i) {
      query_(display_(), surface, (is_egl_ ? egl_questions : glx_questions)[i], &size[i]);
    }
    return size;
  }

 private:
  bool is_egl_;
  bool has_all_symbols_ = false;
  bool can_measure_ = false;
  void* (*display_)() = nullptr;
  void (*query_)(void*, std::uintptr_t, std::int32_t, std::int32_t*) = nullptr;
  frame_timer::address_loader load_ = nullptr;
  void* (*context_)() = nullptr;
  void (*surface_)() = nullptr;
};

// A context that has been current. It may move between threads, and be destroyed from any.
struct watched_context {
  watched_context(void* its_handle, const window_library& its_library)
      : handle{its_handle}, library{its_library} {}

  void* const handle;
  window_library library;
  unsigned number = 0;  // Its track's, once it has swapped.
  // Its GL is built on another, as ANGLE's may be. The calls of both then reach the hooks, and
  // the inner one's are no time to call the outer, so it gets no passes.
  bool is_layered = false;
  std::atomic<bool> is_gone{false};
  // One that is destroyed while it is current on another thread lasts until that leaves it. Only
  // that thread can end its queries.
  std::atomic<bool> is_current{false};
  std::atomic<bool> is_doomed{false};
  std::mutex mutex;
  frame_timer timer;
};

using context_pointer = std::shared_ptr<watched_context>;

// Thread-safe.
class watched_process {
 public:
  context_pointer find(void* handle) {
    const std::lock_guard lock{mutex_};
    const auto found = contexts_.find(handle);
    return found == contexts_.end() ? nullptr : found->second;
  }

  context_pointer add(void* handle, const window_library& library) {
    const std::lock_guard lock{mutex_};
    context_pointer& context = contexts_[handle];
    if (context == nullptr) context = std::make_shared<watched_context>(handle, library);
    return context;
  }

  // After its first swap, it takes the first track that no living context has.
  void give_track(watched_context& context) {
    const std::scoped_lock lock{mutex_, context.mutex};
    if (context.is_gone) return;
    unsigned number = 1;
    while (!numbers_.insert(number).second) ++number;
    context.number = number;
    context.timer.set_up(
        context.library.loader(), number == 1 ? "GL" : "GL " + std::to_string(number),
        context.is_layered ? injected::pass_detail::none : injected::wanted_pass_detail());
  }

  void forget(void* handle) {
    const context_pointer context = find(handle);
    if (context == nullptr) return;
    const std::scoped_lock lock{mutex_, context->mutex};
    if (context->is_gone.exchange(true)) return;
    context->timer.abandon();
    contexts_.erase(handle);
    numbers_.erase(context->number);
  }

 private:
  std::mutex mutex_;
  std::map<void*, context_pointer> contexts_;
  std::set<unsigned> numbers_;
};

inline watched_process& process() { return detail::process_local<watched_process>(); }

// For the thread that is leaving it.
inline void forget_if_doomed(const context_pointer& context) {
  if (context != nullptr && context->is_doomed && !context->is_gone)
    process().forget(context->handle);
}

struct watched_thread {
  watched_thread() = default;
  watched_thread(const watched_thread&) = delete;
  watched_thread& operator=(const watched_thread&) = delete;
  ~watched_thread() { hold(nullptr); }

  context_pointer context;                    // The current one.
  std::map<void*, window_library> libraries;  // By the function that was called.
  unsigned long long unloads = 0;
  gl_labels labels;
  void* labels_found_for = nullptr;  // The function that made a context current.

  // The app may have unloaded one GL library, and gone on to another.
  void forget_unloaded_libraries() {
    const unsigned long long now = finder->count_unloads();
    if (std::exchange(unloads, now) == now) return;
    libraries.clear();
    labels_found_for = nullptr;
    if (context != nullptr && !context->library.is_loaded()) process().forget(context->handle);
  }

  void hold(context_pointer next) {
    if (next == context) return;
    if (next != nullptr) next->is_current = true;
    const context_pointer left = std::exchange(context, std::move(next));
    if (left == nullptr) return;
    left->is_current = false;
    forget_if_doomed(left);
  }

  const window_library& library_of(const held_call& call) {
    return libraries.try_emplace(call.function, call).first->second;
  }

  // `call` has succeeded, so this is a time at which EGL may be called.
  void set_current(const held_call& call, void* handle) {
    hold(handle == nullptr ? nullptr : process().add(handle, library_of(call)));
    if (handle == nullptr || std::exchange(labels_found_for, call.function) == call.function)
      return;
    const frame_timer::address_loader load = library_of(call).loader();
    labels = load == nullptr ? gl_labels{} : gl_labels{load};
  }
};

// A plain pointer, since apps call GL from destructors that run after those of thread_locals.
inline thread_local watched_thread* thread_state = nullptr;
inline pthread_key_t thread_state_key;

inline watched_thread& this_watched_thread() {
  if (thread_state == nullptr)
    pthread_setspecific(thread_state_key, thread_state = new watched_thread);
  return *thread_state;
}

// A forked child cannot use its parent's contexts.
inline void set_up_threads() {
  pthread_key_create(&thread_state_key, [](void*) { delete std::exchange(thread_state, nullptr); });
  pthread_atfork(nullptr, nullptr, [] { detail::leak(std::exchange(thread_state, nullptr)); });
}

// One hooked function may call another, and only the app's own call counts.
class outermost_call {
 public:
  outermost_call() : is_outermost_{!std::exchange(is_inside, true)} {}
  outermost_call(const outermost_call&) = delete;
  outermost_call& operator=(const outermost_call&) = delete;
  ~outermost_call() { is_inside = !is_outermost_; }

  explicit operator bool() const { return is_outermost_; }
  static bool is_under_way() { return is_inside; }

 private:
  static inline thread_local bool is_inside = false;
  bool is_outermost_;
};

template <class Action>
void with_current_timer(Action action) {
  if (thread_state == nullptr || thread_state->context == nullptr) return;
  const std::lock_guard lock{thread_state->context->mutex};
  action(thread_state->context->timer);
}

// This thread has a current context.
inline void begin_timing_frame() {
  if (thread_state->context->number == 0) process().give_track(*thread_state->context);
  with_current_timer([](frame_timer& timer) { timer.begin_frame(); });
}

template <auto Member>
struct to_passes;

template <class... Arguments, void (gl_passes::*Member)(Arguments...)>
struct to_passes<Member> {
  static void call(Arguments... arguments) {
    if (const outermost_call outermost; outermost) {
      preserving_errno([&] {
        with_current_timer([&](frame_timer& timer) { (timer.passes().*Member)(arguments...); });
      });
    }
  }
};

}  // namespace gputap::preload
