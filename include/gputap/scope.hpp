// The macros that instrument code. They do nothing until a profiler runs, anywhere in the process.
// This header is C++17, needs no library, and is meant to be included everywhere.
//
//   GPUTAP_FRAME();                    One frame, to the end of the block. The outermost counts.
//   GPUTAP_FRAME_OF("preview");        The same, in the stream of that name, on whichever thread.
//   GPUTAP_SCOPE("shadows");           A named span, to the end of the block.
//   GPUTAP_SCOPE_AS("flip", present);  The same, with one of the values of `gputap::scope_role`.
//   GPUTAP_STAGES(pass, "cull");       Spans that follow each other, and share a timestamp
//   GPUTAP_STAGE(pass, "sort");          where they meet. The last ends with the block.
//   GPUTAP_MARK("level loaded");       An instant.
//   GPUTAP_PLOT("triangles", count);   A value over time.
//   GPUTAP_THREAD_NAME(text);          Names the calling thread, now or for a later profiler.
//
// Names are constant expressions. GPUTAP_SCOPE_DYNAMIC, GPUTAP_MARK_DYNAMIC and GPUTAP_PLOT_DYNAMIC
// take a C string, std::string or std::string_view instead, and copy it. Those names, and plotted
// values, are evaluated only while a profiler runs. GPUTAP_FRAME_OF takes the same, and always
// evaluates it. None of this is safe in a signal handler.
//
// Any thread may use them. After a thread's and a site's first use, a scope takes no lock, system
// call or allocation, and costs about two timestamps. A frame also makes three system calls.
// Scopes in an allocator or a fork handler are safe, but may be left out, uncounted, when gputap
// itself is the caller or holds its lock for the fork. In a plugin, a thread's first scope has
// glibc allocate thread-local storage, and glibc ends the process if there is no memory for it.
//
// With -DGPUTAP_DISABLE the macros compile to nothing.
#pragma once

#include <gputap/record/scopes/counter_macro.h>
#include <gputap/version.h>
#include <gputap/core/frame_stream_kind.hpp>
#include <gputap/core/scope_role.hpp>
#include <gputap/record/scopes/hot_path.hpp>

namespace gputap {
inline namespace v2 {

// Names a frame across threads, and after it has ended. Frames are numbered from 1; 0 is none.
struct frame_id {
  uint64_t number = 0;

  constexpr explicit operator bool() const noexcept { return number != 0; }
  friend constexpr bool operator==(frame_id a, frame_id b) noexcept { return a.number == b.number; }
  friend constexpr bool operator!=(frame_id a, frame_id b) noexcept { return !(a == b); }
};

// The frame that is open on this thread, or else the latest that any thread began. Never blocks.
GPUTAP_DETAIL_LOCAL inline frame_id current_frame() noexcept {
  detail::recorder_table* const recorder = detail::active_recorder();
  return {recorder == nullptr ? 0 : recorder->current_frame(recorder)};
}

namespace detail {

// `Use` is a type local to one use of a macro. A static variable there would be named by a count
// that differs between files, and under GCC would keep its plugin from being unloaded.
template <class Use>
struct GPUTAP_DETAIL_LOCAL site_of {
  static inline name_site site{};
};

class scope : public open_scope {
 public:
  GPUTAP_DETAIL_HOT scope(name_site& site, const char* text, name_origin origin) noexcept {
    begin(site, text, origin);
  }
  GPUTAP_DETAIL_HOT explicit scope(scope_token begun) noexcept : open_scope{begun} {}
  scope(const scope&) = delete;
  scope& operator=(const scope&) = delete;
  GPUTAP_DETAIL_HOT ~scope() { end(); }
};

class frame {
 public:
  GPUTAP_DETAIL_LOCAL frame() noexcept { begin(nullptr); }
  GPUTAP_DETAIL_LOCAL frame(frame_stream_kind kind, const given_name& name) noexcept {
    const given_stream stream{name, static_cast<uint32_t>(kind)};
    begin(&stream);
  }
  frame(const frame&) = delete;
  frame& operator=(const frame&) = delete;
  GPUTAP_DETAIL_LOCAL ~frame() {
    if (token_.ring != nullptr) token_.ring->recorder->end_frame(token_);
  }

 private:
  GPUTAP_DETAIL_LOCAL void begin(const given_stream* stream) noexcept {
    if (recorder_table* const recorder = active_recorder()) {
      token_ = recorder->begin_frame(recorder, &this_thread, stream);
    }
  }

  scope_token token_{};
};

GPUTAP_DETAIL_HOT void mark(recorder_table* recorder, const given_name& name) noexcept {
  recorder->mark(recorder, &this_thread, &name);
}

GPUTAP_DETAIL_HOT void plot(recorder_table* recorder, const given_name& name,
                            double value) noexcept {
  recorder->plot(recorder, &this_thread, &name, value);
}

GPUTAP_DETAIL_LOCAL inline void name_thread(const given_name& name) noexcept {
  size_t size = name.size < sizeof this_thread.name ? name.size : sizeof this_thread.name - 1;
  while (size != 0 && size < name.size && (name.text[size] & 0xc0) == 0x80) --size;
  if (size != 0) __builtin_memcpy(this_thread.name, name.text, size);
  this_thread.name[size] = '\0';
  if (recorder_table* const recorder = active_recorder()) {
    recorder->name_thread(recorder, &this_thread);
  }
}

}  // namespace detail
}  // namespace v2
}  // namespace gputap

// Keeps its operand from being reported as unused, and never evaluates it.
#define GPUTAP_DETAIL_MENTION(operand) \
  static_cast<void>(false && (static_cast<void>(operand), true))

#ifdef GPUTAP_DISABLE

#define GPUTAP_FRAME() static_cast<void>(0)
#define GPUTAP_FRAME_OF(text) GPUTAP_DETAIL_MENTION(text)
#define GPUTAP_SCOPE(name) GPUTAP_DETAIL_MENTION(name)
#define GPUTAP_SCOPE_AS(name, role) \
  (GPUTAP_DETAIL_MENTION(name), GPUTAP_DETAIL_MENTION(::gputap::scope_role::role))
#define GPUTAP_SCOPE_DYNAMIC(text) GPUTAP_DETAIL_MENTION(text)
#define GPUTAP_STAGES(stages, name) GPUTAP_DETAIL_MENTION(name)
#define GPUTAP_STAGE(stages, name) GPUTAP_DETAIL_MENTION(name)
#define GPUTAP_MARK(name) GPUTAP_DETAIL_MENTION(name)
#define GPUTAP_MARK_DYNAMIC(text) GPUTAP_DETAIL_MENTION(text)
#define GPUTAP_PLOT(name, value) (GPUTAP_DETAIL_MENTION(name), GPUTAP_DETAIL_MENTION(value))
#define GPUTAP_PLOT_DYNAMIC(text, value) GPUTAP_PLOT(text, value)
#define GPUTAP_THREAD_NAME(text) GPUTAP_DETAIL_MENTION(text)

#else

// Lets `macro` paste a number that no other use has.
#define GPUTAP_DETAIL_NUMBERED(macro, ...) \
  GPUTAP_DETAIL_COUNTING GPUTAP_DETAIL_APPLY(macro, __COUNTER__, __VA_ARGS__) GPUTAP_DETAIL_COUNTED
#define GPUTAP_DETAIL_APPLY(macro, ...) macro(__VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): some arguments are names to declare.
#define GPUTAP_DETAIL_SITE(n, name)                                                          \
  constexpr const char* gputap_name_##n = name; /* For other names, use a _DYNAMIC macro. */ \
  auto& gputap_site_##n = *__extension__({                                                   \
    struct gputap_use;                                                                       \
    &::gputap::detail::site_of<gputap_use>::site;                                            \
  })

#define GPUTAP_DETAIL_FRAME(n, unused) const ::gputap::detail::frame gputap_frame_##n
#define GPUTAP_DETAIL_FRAME_OF(n, text)                                              \
  const ::gputap::detail::frame gputap_frame_##n(::gputap::frame_stream_kind::named, \
                                                 ::gputap::detail::dynamic_name(text))

#define GPUTAP_DETAIL_ORIGIN(role) (::gputap::detail::name_origin{__FILE__, __LINE__, role})
#define GPUTAP_DETAIL_BEGIN(n, variable, name, role) \
  GPUTAP_DETAIL_SITE(n, name);                       \
  ::gputap::detail::scope variable(gputap_site_##n, gputap_name_##n, GPUTAP_DETAIL_ORIGIN(role))
#define GPUTAP_DETAIL_SCOPE(n, name) GPUTAP_DETAIL_BEGIN(n, gputap_scope_##n, name, 0)
#define GPUTAP_DETAIL_SCOPE_AS(n, name, role)    \
  GPUTAP_DETAIL_BEGIN(n, gputap_scope_##n, name, \
                      static_cast<uint32_t>(::gputap::scope_role::role) + 1)

#define GPUTAP_DETAIL_SCOPE_DYNAMIC(n, text)                             \
  auto* const gputap_recorder_##n = ::gputap::detail::active_recorder(); \
  const ::gputap::detail::scope gputap_scope_##n(                        \
      gputap_recorder_##n == nullptr                                     \
          ? ::gputap::detail::scope_token{}                              \
          : ::gputap::detail::begin_with(gputap_recorder_##n,            \
                                         ::gputap::detail::dynamic_name(text)))

#define GPUTAP_DETAIL_IF_RECORDING(function, ...)                            \
  do {                                                                       \
    if (auto* const gputap_recorder = ::gputap::detail::active_recorder()) { \
      ::gputap::detail::function(gputap_recorder, __VA_ARGS__);              \
    }                                                                        \
  } while (false)

#define GPUTAP_DETAIL_WITH_SITE(name, statement) \
  do {                                           \
    GPUTAP_DETAIL_SITE(here, name);              \
    statement;                                   \
  } while (false)
#define GPUTAP_DETAIL_NAME_HERE \
  ::gputap::detail::constant_name(gputap_site_here, gputap_name_here, GPUTAP_DETAIL_ORIGIN(0))

#define GPUTAP_FRAME() GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_FRAME, 0)
#define GPUTAP_FRAME_OF(text) GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_FRAME_OF, (text))
#define GPUTAP_SCOPE(name) GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_SCOPE, name)
#define GPUTAP_SCOPE_AS(name, role) GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_SCOPE_AS, name, role)
#define GPUTAP_SCOPE_DYNAMIC(text) GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_SCOPE_DYNAMIC, (text))
#define GPUTAP_STAGES(stages, name) GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_BEGIN, stages, name, 0)
#define GPUTAP_STAGE(stages, name) \
  GPUTAP_DETAIL_WITH_SITE(         \
      name, (stages).next_stage(gputap_site_here, gputap_name_here, GPUTAP_DETAIL_ORIGIN(0)))
#define GPUTAP_MARK(name) \
  GPUTAP_DETAIL_WITH_SITE(name, GPUTAP_DETAIL_IF_RECORDING(mark, GPUTAP_DETAIL_NAME_HERE))
#define GPUTAP_MARK_DYNAMIC(text) \
  GPUTAP_DETAIL_IF_RECORDING(mark, ::gputap::detail::dynamic_name(text))
#define GPUTAP_PLOT(name, value) \
  GPUTAP_DETAIL_WITH_SITE(       \
      name, GPUTAP_DETAIL_IF_RECORDING(plot, GPUTAP_DETAIL_NAME_HERE, static_cast<double>(value)))
#define GPUTAP_PLOT_DYNAMIC(text, value) \
  GPUTAP_DETAIL_IF_RECORDING(plot, ::gputap::detail::dynamic_name(text), static_cast<double>(value))
#define GPUTAP_THREAD_NAME(text) ::gputap::detail::name_thread(::gputap::detail::dynamic_name(text))
// NOLINTEND(bugprone-macro-parentheses)

#endif
