// gputap for C11, made for drivers. One C++20 file in each executable or shared library that uses
// it includes <gputap/c_implementation.hpp>. docs/reference/library.md is the reference.
//
//   GPUTAP_FRAME();                    One frame, to the end of the block. The outermost counts.
//   GPUTAP_FRAME_OF(text);             The same, in the stream of that name, on whichever thread.
//   GPUTAP_SCOPE("flush");             A named span, to the end of the block.
//   GPUTAP_SCOPE_DYNAMIC(text);        The same, with a run-time name, which is copied.
//   GPUTAP_MARK("evicted");            An instant.
//   GPUTAP_PLOT("dwords", count);      A value over time.
//   GPUTAP_THREAD_NAME(text);          Names the calling thread, now or for a later profiler.
//
// The frames and scopes declare variables, so no `goto` or `case` may jump past one into its block.
// Run-time names and plotted values are evaluated only while a profiler runs. With -DGPUTAP_DISABLE
// the macros compile to nothing. In C++ they are those of <gputap/scope.hpp>.
//
// Every function is thread-safe; only gputap_trigger is safe in a signal handler. None prints or
// throws.
#pragma once

#include <gputap/record/scopes/c_hot_path.h>
#include <gputap/record/scopes/counter_macro.h>
#include <gputap/version.h>

// ---- Starting and stopping

// Takes a hold on the process's profiler: joins the one that is running, or else starts one if
// GPUTAP_OUTPUT is set, or else does nothing. False if a variable is wrong or the file cannot be
// written. Whatever it returns, pair it with gputap_stop in the same module.
GPUTAP_DETAIL_C_API bool gputap_start(void);

// Gives a hold back. The last one in the process finishes the file, as exiting does. Each call also
// ends a one-shot trace that is under way, and waits up to a second for its flagged batches.
GPUTAP_DETAIL_C_API void gputap_stop(void);

// Why this thread's latest failed call failed, as one line with cause and remedy, or "" if none
// has. The text lasts until its next failure.
GPUTAP_DETAIL_C_API const char* gputap_error(void);

// Asks a flight recorder to save the frames around now. Does nothing unless one runs.
GPUTAP_DETAIL_C_API void gputap_trigger(void);

// ---- Scopes and frames that end in another function

// Plain values. One that is all zeros stands for nothing, and may be ended.
typedef struct gputap_scope {
  struct gputap_detail_token detail;
} gputap_scope;

typedef struct gputap_frame {
  struct gputap_detail_token detail;
} gputap_frame;

// The name is copied. End each scope once, on the same thread, innermost first.
GPUTAP_DETAIL_C_API gputap_scope gputap_begin_scope(const char* name);
GPUTAP_DETAIL_C_API void gputap_end_scope(gputap_scope scope);

// The two halves of GPUTAP_FRAME or GPUTAP_FRAME_OF. End each frame once, on the same thread.
GPUTAP_DETAIL_C_API gputap_frame gputap_begin_frame(void);
GPUTAP_DETAIL_C_API gputap_frame gputap_begin_frame_of(const char* stream);
GPUTAP_DETAIL_C_API void gputap_end_frame(gputap_frame frame);

// ---- One-shot traces. A trace runs from its frame's begin to the next frame's, and then until its
// flagged batches have finished. It goes into the capture. All modules share it.

// Asks for the next frame to be traced, as GPUTAP_ONE_SHOT=N does for frame N; if a trace is under
// way, the first frame after it. False unless some module's gputap_start holds a running profiler.
GPUTAP_DETAIL_C_API bool gputap_arm_one_shot(void);

// Whether a batch flagged now would be traced, and so is worth a fence.
GPUTAP_DETAIL_C_API bool gputap_is_tracing(void);

// Call it as a batch is submitted. The name is copied. `signaled(context)` asks the batch's fence,
// on the polling thread; null means that the batch has finished. `destroy(context)`, unless it is
// null, is called exactly once: at once outside a traced frame, or else on any thread before the
// next gputap_stop returns. Neither may block, or call gputap_start or gputap_stop.
GPUTAP_DETAIL_C_API void gputap_flag_batch(const char* name, bool (*signaled)(void* context),
                                           void* context, void (*destroy)(void* context));

// ---- A driver's own counters

// NOLINTBEGIN(readability-identifier-naming): C spells constants in capitals.
typedef enum gputap_counter_kind {
  GPUTAP_TOTAL,  // Only grows.
  GPUTAP_GAUGE   // A level.
} gputap_counter_kind;
// NOLINTEND(readability-identifier-naming)

// Members are only ever appended, so name those that you set.
typedef struct gputap_counter {
  const char* name;
  const char* unit;         // "ns", "Hz", "bytes", "W", "J"; null for a plain count.
  const char* description;  // May be null.
  gputap_counter_kind kind;
} gputap_counter;

typedef struct gputap_counter_set gputap_counter_set;

#define GPUTAP_UNKNOWN UINT64_MAX

// Copies everything. The set needs no profiler, and serves any number of them. Null if the device
// or a counter has no name, two counters share one, or there are none.
GPUTAP_DETAIL_C_API gputap_counter_set* gputap_describe_counters(const char* device,
                                                                 const gputap_counter* counters,
                                                                 size_t count);

// Records one value, or GPUTAP_UNKNOWN, for each counter of the set, as of now. While a profiler
// runs it takes a lock and allocates, so call it per frame, not per draw. The set may be null.
GPUTAP_DETAIL_C_API void gputap_record_counters(const gputap_counter_set* set,
                                                const uint64_t* values);

// What has been recorded stays. The set may be null.
GPUTAP_DETAIL_C_API void gputap_free_counters(gputap_counter_set* set);

// ---- A driver's own GPU spans

// A plain value. One that is all zeros stands for nothing, and may be finished.
typedef struct gputap_span {
  uint64_t detail[6];
} gputap_span;

// NOLINTBEGIN(readability-identifier-naming): C spells constants in capitals.
typedef enum gputap_span_failure {
  GPUTAP_SPAN_NOT_COLLECTED,   // Also what a span gets that is neither finished nor failed.
  GPUTAP_SPAN_NEVER_RAN,       // Its commands were not submitted.
  GPUTAP_SPAN_OUT_OF_QUERIES,  // There was no room for its timestamps.
  GPUTAP_SPAN_DISJOINT,        // The GPU's clock was disturbed meanwhile.
  GPUTAP_SPAN_WRAPPED,         // A narrow timestamp may have come round again.
  GPUTAP_SPAN_IMPLAUSIBLE,     // Its timestamps cannot be right.
  GPUTAP_SPAN_DEVICE_LOST
} gputap_span_failure;
// NOLINTEND(readability-identifier-naming)

// Call it where the work is submitted; the span belongs to the current frame. Both names are
// copied. Returns whether it is being recorded, and so is worth timing.
GPUTAP_DETAIL_C_API bool gputap_issue_span(gputap_span* span, const char* name, const char* queue);

// Call one of these, on any thread, at any later time; further calls on that span do nothing. Times
// are nanoseconds of CLOCK_MONOTONIC.
GPUTAP_DETAIL_C_API void gputap_finish_span(gputap_span* span, uint64_t begin_ns, uint64_t end_ns);
GPUTAP_DETAIL_C_API void gputap_fail_span(gputap_span* span, gputap_span_failure why);

// NOLINTBEGIN(readability-identifier-naming): C spells constants in capitals.
typedef enum gputap_quality {
  GPUTAP_EXACT,
  GPUTAP_ESTIMATED,  // Scaled up from part of the span, or sampled.
  GPUTAP_SATURATED   // A lower bound: the counter filled up, or missed some of the work.
} gputap_quality;
// NOLINTEND(readability-identifier-naming)

// As gputap_finish_span, with one value, or GPUTAP_UNKNOWN, for each counter of the set: what a
// total gained during the span, or a gauge's level at its end. `qualities` has one for each too, or
// is null if all are exact. With a null set or null values, only the times are recorded. For a span
// that is being recorded, it takes a short lock and allocates.
GPUTAP_DETAIL_C_API void gputap_finish_measured_span(gputap_span* span, uint64_t begin_ns,
                                                     uint64_t end_ns, const gputap_counter_set* set,
                                                     const uint64_t* values,
                                                     const gputap_quality* qualities);

// ---- Live figures. They are those of <gputap/live/figures.hpp>, with GPUTAP_UNKNOWN for a time
// that is not known, and NaN for such a double. docs/reference/library.md defines each.

typedef struct gputap_spread {
  double mean_ns;
  uint64_t min_ns, p50_ns, p90_ns, p99_ns, max_ns;
} gputap_spread;

typedef struct gputap_live_frame {
  uint64_t number, time_ns, cpu_ns, gpu_ns;
  bool gpu_is_upper_bound, is_slow;
} gputap_live_frame;

typedef struct gputap_live_scope {
  const char* name;
  const char* queue;  // "" for a CPU scope.
  uint32_t depth;
  uint64_t frame, calls, latest_ns, typical_ns, max_ns;
  bool is_upper_bound;
} gputap_live_scope;

typedef struct gputap_live_counter {
  const char* device;
  const char* name;
  const char* unit;
  double value;
  bool is_per_second;
  gputap_quality quality;  // Of a value that is known.
} gputap_live_counter;

typedef struct gputap_culprit {
  const char* name;  // Null if there is none.
  uint64_t ns, typical_ns;
} gputap_culprit;

typedef struct gputap_slow_frame {
  uint64_t number, time_ns, usual_ns;
  gputap_culprit scope, pass;
} gputap_slow_frame;

typedef struct gputap_figures {
  const char* stream;
  const gputap_live_frame* frames;
  size_t frame_count;
  gputap_spread frame_times, gpu_times;
  double fps;
  const gputap_live_frame* latest_on_gpu;  // Null if no frame's GPU time is known.
  const gputap_live_scope* scopes;
  size_t scope_count;
  const gputap_live_scope* passes;
  size_t pass_count;
  const gputap_live_counter* counters;
  size_t counter_count;
  const gputap_slow_frame* slow_frames;
  size_t slow_frame_count;
  uint64_t lost_events;
  bool is_simulated, is_final;
} gputap_figures;

typedef struct gputap_monitor gputap_monitor;

// Follows that many recent frames, from 16 to 4,096, or with 0 the default of 512. If no profiler
// is running, it starts one, which writes no file unless GPUTAP_OUTPUT names one. Null if it fails.
GPUTAP_DETAIL_C_API gputap_monitor* gputap_start_monitor(size_t frames);

// Never waits. The figures do not change until they are released. Null only for a null monitor.
GPUTAP_DETAIL_C_API const gputap_figures* gputap_get_figures(gputap_monitor* monitor);
GPUTAP_DETAIL_C_API void gputap_release_figures(const gputap_figures* figures);

// Release its figures first. The monitor may be null.
GPUTAP_DETAIL_C_API void gputap_stop_monitor(gputap_monitor* monitor);

// ---- The macros

// What GPUTAP_SCOPE_AS takes, as `work`, `gpu_wait` and so on. They are `gputap::scope_role`'s.
enum {
  gputap_detail_role_work,
  gputap_detail_role_gpu_wait,
  gputap_detail_role_present,
  gputap_detail_role_compile,
  gputap_detail_role_upload,
  gputap_detail_role_readback,
  gputap_detail_role_allocate,
  gputap_detail_role_file,
  gputap_detail_role_lock,
  gputap_detail_role_sleep
};

#if defined(__cplusplus)

#include <gputap/scope.hpp>

#elif defined(GPUTAP_DISABLE)

// Keeps its operand from being reported as unused, and never evaluates it.
#define GPUTAP_DETAIL_MENTION(operand) ((void)(0 && ((void)(operand), 1)))

#define GPUTAP_FRAME() ((void)0)
#define GPUTAP_FRAME_OF(text) GPUTAP_DETAIL_MENTION(text)
#define GPUTAP_SCOPE(name) GPUTAP_DETAIL_MENTION(name)
#define GPUTAP_SCOPE_AS(name, role) \
  (GPUTAP_DETAIL_MENTION(name), GPUTAP_DETAIL_MENTION(gputap_detail_role_##role))
#define GPUTAP_SCOPE_DYNAMIC(text) GPUTAP_DETAIL_MENTION(text)
#define GPUTAP_MARK(name) GPUTAP_DETAIL_MENTION(name)
#define GPUTAP_PLOT(name, value) (GPUTAP_DETAIL_MENTION(name), GPUTAP_DETAIL_MENTION(value))
#define GPUTAP_THREAD_NAME(text) GPUTAP_DETAIL_MENTION(text)

#else

GPUTAP_DETAIL_C_HOT void gputap_detail_leave_frame(const gputap_frame* frame) {
  gputap_end_frame(*frame);
}

GPUTAP_DETAIL_C_HOT void gputap_detail_leave_scope(const gputap_scope* scope) {
  if (scope->detail.ring != NULL) gputap_end_scope(*scope);
}

// Lets `macro` paste a number that no other use has.
#define GPUTAP_DETAIL_NUMBERED(macro, ...) \
  GPUTAP_DETAIL_COUNTING GPUTAP_DETAIL_APPLY(macro, __COUNTER__, __VA_ARGS__) GPUTAP_DETAIL_COUNTED
#define GPUTAP_DETAIL_APPLY(macro, ...) macro(__VA_ARGS__)

#define GPUTAP_DETAIL_SITE(n, name)                                                   \
  static const char* const gputap_name_##n = (name); /* The name must be constant. */ \
  static struct gputap_detail_site gputap_site_##n

#define GPUTAP_DETAIL_FRAME(n, begin)                         \
  __attribute__((cleanup(gputap_detail_leave_frame), unused)) \
  const gputap_frame gputap_frame_##n = (begin)

#define GPUTAP_DETAIL_ORIGIN(role) ((struct gputap_detail_origin){__FILE__, __LINE__, role})

#define GPUTAP_DETAIL_SCOPE(n, name, role)                              \
  GPUTAP_DETAIL_SITE(n, name);                                          \
  __attribute__((cleanup(gputap_detail_end),                            \
                 unused)) struct gputap_detail_scope gputap_scope_##n = \
      gputap_detail_begin(&gputap_site_##n, gputap_name_##n, GPUTAP_DETAIL_ORIGIN(role))

#define GPUTAP_DETAIL_SCOPE_DYNAMIC(n, text)                  \
  __attribute__((cleanup(gputap_detail_leave_scope), unused)) \
  const gputap_scope gputap_scope_##n =                       \
      gputap_detail_is_recording() ? gputap_begin_scope(text) : (gputap_scope) {{NULL, 0}}

#define GPUTAP_DETAIL_IF_RECORDING(name, call) \
  do {                                         \
    GPUTAP_DETAIL_SITE(here, name);            \
    if (gputap_detail_is_recording()) (call);  \
  } while (0)

#define GPUTAP_FRAME() GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_FRAME, gputap_begin_frame())
#define GPUTAP_FRAME_OF(text) \
  GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_FRAME, gputap_begin_frame_of(text))
#define GPUTAP_SCOPE(name) GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_SCOPE, name, 0)
#define GPUTAP_SCOPE_AS(name, role) \
  GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_SCOPE, name, gputap_detail_role_##role + 1)
#define GPUTAP_SCOPE_DYNAMIC(text) GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_SCOPE_DYNAMIC, (text))
#define GPUTAP_MARK(name)     \
  GPUTAP_DETAIL_IF_RECORDING( \
      name, gputap_detail_mark(&gputap_site_here, gputap_name_here, GPUTAP_DETAIL_ORIGIN(0)))
#define GPUTAP_PLOT(name, value)                                                           \
  GPUTAP_DETAIL_IF_RECORDING(name, gputap_detail_plot(&gputap_site_here, gputap_name_here, \
                                                      GPUTAP_DETAIL_ORIGIN(0), (double)(value)))
#define GPUTAP_THREAD_NAME(text) gputap_detail_name_thread(text)

#endif
