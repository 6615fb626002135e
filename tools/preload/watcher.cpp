// Turns the app's swaps into frames. EGL calls reset the thread's EGL error, so none is made here
// after a call of the app's has failed.
#include "watcher.hpp"

#include "../injected/driver_calls.hpp"
#include "../injected/frame_streams.hpp"
#include "../injected/polling.hpp"
#include "frame_timer.hpp"
#include "gl_labels.hpp"

#include <map>
#include <mutex>
#include <set>

namespace gputap::preload {
namespace {

using injected::preserving_errno;
using windows = injected::frame_streams<frame_stream_kind::window>;

const library_finder* finder = nullptr;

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

watched_process& process() { return detail::process_local<watched_process>(); }

// For the thread that is leaving it.
void forget_if_doomed(const context_pointer& context) {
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
thread_local watched_thread* thread_state = nullptr;
pthread_key_t thread_state_key;

watched_thread& this_watched_thread() {
  if (thread_state == nullptr)
    pthread_setspecific(thread_state_key, thread_state = new watched_thread);
  return *thread_state;
}

// A forked child cannot use its parent's contexts.
void set_up_threads() {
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
    is_timed = find_drawing_context(call, surface);
    if (!is_timed) return;
    const frame_id drawn = windows::get().frame_of(surface);
    const auto measure = [&] { return thread_state->context->library.size_of(surface); };
    with_current_timer([&](frame_timer& timer) { timer.end_frame(drawn, surface, measure); });
  });
  is_timed &= windows::get().present(surface, [&] { return call.make(call.with); });
  if (!is_timed) return;
  preserving_errno([] {
    if (thread_state->context->number == 0) process().give_track(*thread_state->context);
    with_current_timer([](frame_timer& timer) { timer.begin_frame(); });
  });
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

std::string label_of(gl_object object) {
  std::optional<label_form> form;
  with_current_timer([&](frame_timer& timer) { form = timer.passes().labels_in_use(); });
  return form ? thread_state->labels.of(object, *form) : std::string{};
}

// Not inlined, so that the functions which have as many arguments share it.
template <class... Words>
[[gnu::noinline]] gl_word time_driver_call(injected::driver_function& function, bool is_scope,
                                           injected::call_bytes bytes, gl_object object,
                                           gl_word (*real)(Words...), Words... arguments) {
  const outermost_call outermost;
  if (!outermost) return real(arguments...);
  gl_word result = 0;
  const auto make = [&] {
    std::optional<detail::scope> timed;
    if (is_scope) timed.emplace(function.site, function.name, injected::origin_of(function));
    result = real(arguments...);
  };
  injected::time_driver_call(function, bytes, make, [object] { return label_of(object); });
  return result;
}

template <std::size_t Index, class... Words>
gl_word count_call(Words... arguments, gl_word (*real)(Words...)) {
  constexpr gl_call call = gl_calls[Index];
  constexpr std::array kinds = kinds_of(call.work);
  static constinit injected::driver_function functions[]{{call.name, kinds[0]},
                                                         {call.name, kinds[1]}};
  const gl_word words[]{arguments...};
  const gl_arguments<Index> given{words};
  if constexpr (std::string_view{"TtRr"}.find(call.arguments[0]) != std::string_view::npos) {
    if (given.kind() == detail::call_kind::allocate) ++target_changes;
  }
  if constexpr (std::string_view{call.name} == "glDeleteTextures") {
    const auto* const names = std::bit_cast<const std::uint32_t*>(words[1]);
    to_passes<&gl_passes::delete_textures>::call(static_cast<std::int32_t>(words[0]), names);
  }
  return time_driver_call(functions[given.kind() == kinds[0] ? 0 : 1],
                          call.work == gl_work::readback, given.bytes(), given.object(), real,
                          arguments...);
}

template <std::size_t Index, std::size_t... Places>
auto counter_for(std::index_sequence<Places...> /*of_arguments*/) {
  using counter = gl_word (*)(gl_word_at<Places>..., gl_word (*)(gl_word_at<Places>...));
  const counter count = count_call<Index, gl_word_at<Places>...>;
  return reinterpret_cast<void (*)()>(count);
}

template <std::size_t... Indices>
auto counters_for(std::index_sequence<Indices...> /*all*/) {
  static_assert(2 * sizeof...(Indices) <= injected::most_driver_functions);
  return std::array{counter_for<Indices>(argument_places<Indices>{})...};
}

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
  static const watcher table{swap,
                             make_current,
                             destroy_context,
                             time_call,
                             time_if_it_waits,
                             poll_call,
                             read_disjoint,
                             counters.data(),
                             pass_entries,
                             display_closes,
                             surface_destroyed,
                             app_names_queries,
                             context_created,
                             start_recording};
  static std::once_flag once;
  std::call_once(once, [&] {
    finder = libraries;
    set_up_threads();
  });
  return &table;
}
