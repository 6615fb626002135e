// Turns the app's swaps into frames. EGL calls reset the thread's EGL error, so none is made here
// after a call of the app's has failed.
#include "watcher.hpp"

#include "frame_timer.hpp"

#include <gputap/environment.hpp>

#include <cstdio>
#include <map>
#include <set>

namespace gputap::preload {
namespace {

std::atomic<function_finder> find_function{nullptr};

// The library that a call went to.
class window_library {
 public:
  explicit window_library(const held_call& call) : is_egl_{call.system == window_system::egl} {
    const auto find = [&]<class Function>(Function*& function, const char* egl, const char* glx) {
      function =
          reinterpret_cast<Function*>(find_function.load()(is_egl_ ? egl : glx, call.function));
      return function != nullptr;
    };
    is_whole_ = find(load_, "eglGetProcAddress", "glXGetProcAddressARB") &&
                find(context_, "eglGetCurrentContext", "glXGetCurrentContext") &&
                find(surface_, "eglGetCurrentSurface", "glXGetCurrentDrawable");
  }

  frame_timer::address_loader loader() const { return load_; }
  void* current_context() const { return is_whole_ ? context_() : nullptr; }

  // There is a current context.
  std::uintptr_t current_surface() const {
    constexpr std::int32_t egl_draw = 0x3059;
    return is_egl_ ? reinterpret_cast<std::uintptr_t (*)(std::int32_t)>(surface_)(egl_draw)
                   : reinterpret_cast<std::uintptr_t (*)()>(surface_)();
  }

 private:
  bool is_egl_;
  bool is_whole_ = false;
  frame_timer::address_loader load_ = nullptr;
  void* (*context_)() = nullptr;
  void (*surface_)() = nullptr;
};

// A context that has swapped. It may move between threads, and be destroyed from any.
struct watched_context {
  watched_context(void* its_handle, const window_library& its_library, unsigned its_number)
      : handle{its_handle},
        library{its_library},
        number{its_number},
        timer{library.loader(), number == 1 ? "GL" : "GL " + std::to_string(number)} {}

  void* const handle;
  const window_library library;
  const unsigned number;
  std::atomic<bool> is_gone{false};
  std::mutex mutex;
  frame_timer timer;
};

using context_pointer = std::shared_ptr<watched_context>;

class watched_process;
watched_process* process = nullptr;

// Never destroyed: threads may swap while the process exits, which also finishes the capture.
class watched_process {
 public:
  void start_recording() {
    std::call_once(started_, [&] {
      result<environment_profiler> hold = environment_profiler::start();
      if (hold) {
        hold_.emplace(*std::move(hold));
      } else {
        std::fprintf(stderr, "gputap: %s\n", hold.error().message().c_str());
      }
    });
  }

  context_pointer find(void* handle) {
    const std::lock_guard lock{mutex_};
    const auto found = contexts_.find(handle);
    return found == contexts_.end() ? nullptr : found->second;
  }

  // It takes the first track that no living context has.
  context_pointer add(void* handle, const window_library& library) {
    const std::lock_guard lock{mutex_};
    context_pointer& context = contexts_[handle];
    if (context != nullptr) return context;
    unsigned number = 1;
    while (!numbers_.insert(number).second) ++number;
    return context = std::make_shared<watched_context>(handle, library, number);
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

  // A traced frame lasts from its swap to the next.
  void end_traced_frame() {
    const std::lock_guard lock{shot_mutex_};
    traced_frame_.reset();
  }

  void begin_traced_frame() {
    if (one_shot* const shot = hold_ ? hold_->one_shot_for_frame() : nullptr) {
      const std::lock_guard lock{shot_mutex_};
      traced_frame_.emplace(*shot);
      if (std::exchange(shot_, shot) == nullptr) std::atexit([] { process->finish_trace(); });
    }
  }

 private:
  // The trace of a late frame needs a moment to reach the capture.
  void finish_trace() {
    const std::lock_guard lock{shot_mutex_};
    traced_frame_.reset();
    one_shot* const shot = std::exchange(shot_, nullptr);
    for (int ms = 0; shot != nullptr && ms < 500 && !shot->take(); ++ms) {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
  }

  std::once_flag started_;
  std::optional<environment_profiler> hold_;
  std::mutex mutex_;
  std::map<void*, context_pointer> contexts_;
  std::set<unsigned> numbers_;
  std::mutex shot_mutex_;
  one_shot* shot_ = nullptr;
  std::optional<one_shot::frame_scope> traced_frame_;
};

struct watched_thread {
  context_pointer context;                    // The current one, if it has swapped.
  std::map<void*, window_library> libraries;  // By the function that was called.

  const window_library& library_of(const held_call& call) {
    return libraries.try_emplace(call.function, call).first->second;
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

// A forked child starts afresh: its parent's locks may be held, and its contexts are unusable.
void set_up_process() {
  process = new watched_process;
  pthread_key_create(&thread_state_key, [](void*) { delete std::exchange(thread_state, nullptr); });
  pthread_atfork(nullptr, nullptr, [] {
    detail::leak(std::pair{std::exchange(process, new watched_process),
                           std::exchange(thread_state, nullptr)});
  });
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

// The app's errno stays, and running out of memory costs only the measurement.
template <class Action>
void unnoticed(Action action) {
  const int apps_errno = errno;
  try {
    action();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
  errno = apps_errno;
}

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
    thread.context = process->add(handle, library);
  }
  return true;
}

void swap(const held_call& call, std::uintptr_t surface) {
  const outermost_call outermost;
  if (!outermost) return static_cast<void>(call.make(call.with));
  bool is_timed = false;
  unnoticed([&] {
    process->start_recording();
    is_timed = find_drawing_context(call, surface);
    if (is_timed) with_current_timer([](frame_timer& timer) { timer.end_frame(); });
    process->end_traced_frame();
  });
  {
    GPUTAP_FRAME();
    unnoticed([] { process->begin_traced_frame(); });
    GPUTAP_SCOPE("present");
    is_timed &= call.make(call.with);
  }
  if (is_timed)
    unnoticed([] { with_current_timer([](frame_timer& timer) { timer.begin_frame(); }); });
}

// It may be the last chance to take the times of the current context.
void collect_before_leaving() {
  with_current_timer([](frame_timer& timer) {
    const watched_context& context = *thread_state->context;
    if (!context.is_gone && context.library.current_context() == context.handle) timer.collect();
  });
}

bool is_current(void* context) {
  return thread_state != nullptr && thread_state->context != nullptr &&
         thread_state->context->handle == context;
}

void make_current(const held_call& call, void* context) {
  const outermost_call outermost;
  if (outermost && !is_current(context)) unnoticed(collect_before_leaving);
  if (!call.make(call.with) || !outermost) return;
  unnoticed([&] {
    if (context != nullptr) process->start_recording();
    this_watched_thread().context = process->find(context);
  });
}

void destroy_context(const held_call& call, void* context) {
  const outermost_call outermost;
  if (outermost && is_current(context)) unnoticed(collect_before_leaving);
  if (outermost) unnoticed([&] { process->forget(context); });
  call.make(call.with);
}

void context_created(void* context) {
  if (const outermost_call outermost; outermost) unnoticed([&] { process->forget(context); });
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
    unnoticed([&] { with_current_timer([&](frame_timer& timer) { timer.give_way_to(claimed); }); });
  }
}

void start_recording() {
  unnoticed([] { process->start_recording(); });
}

}  // namespace
}  // namespace gputap::preload

const gputap::preload::watcher* gputap_gl_watcher(gputap::preload::function_finder find) {
  using namespace gputap::preload;
  static constexpr watcher table{swap,           make_current,    destroy_context,
                                 read_disjoint,  context_created, app_names_queries,
                                 start_recording};
  static std::once_flag once;
  find_function = find;
  std::call_once(once, set_up_process);
  return &table;
}
