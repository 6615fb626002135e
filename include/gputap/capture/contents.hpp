// What a capture holds, as its reader presents it. Times are nanoseconds of CLOCK_MONOTONIC, or of
// the virtual clock that the profiler was given. Text is the app's own bytes, and may be anything.
// Members and enumerators are only ever appended.
#pragma once

#include <gputap/capture/captured_trigger.hpp>
#include <gputap/capture/one_shot_trace.hpp>
#include <gputap/core/clients.hpp>
#include <gputap/core/frame_stream_kind.hpp>
#include <gputap/core/gpu_span_failure.hpp>
#include <gputap/core/result.hpp>
#include <gputap/core/scope_role.hpp>
#include <gputap/core/window.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gputap::inline v2 {

enum class lost_item : std::uint8_t {
  scope,
  frame,
  mark,
  plot,
  measurement,
  name,
  gpu_span,
  gpu_pass
};

enum class loss_cause : std::uint8_t {
  ring_full,       // The thread recorded faster than its ring was emptied.
  no_ring,         // There were more threads than `max_threads`, or no memory for a ring.
  not_nested,      // It outlived the scope around it, or ended on another thread.
  too_many_names,  // Run-time names outgrew `max_name_bytes`. Their events bear a stand-in name.
  untimed,         // A pass found no query, or ran in a way that cannot be timed.
  passing_label,   // A label's text was new, and so had those of too many before it been.
};

struct loss {
  lost_item item{};
  loss_cause cause{};
  std::uint64_t count = 0;

  bool operator==(const loss&) const = default;
};

struct captured_thread {
  std::int32_t tid = 0;  // The kernel reuses these, so two threads may have the same.
  std::string name{};    // Its last.
};

// One place where the app gave a name. Several may give the same.
struct captured_site {
  std::uint32_t name = 0;
  scope_role role = scope_role::work;  // As it was stated, or else as the name's words suggest.
  std::string file{};                  // Empty where it is not known, as for a run-time name.
  std::uint32_t line = 0;
};

struct capture_info {
  std::uint32_t version = 0;  // Of the format in which it was recorded.
  std::int32_t pid = 0;
  std::string process{};
  bool simulated = false;  // Its clock, or any of its counters, was simulated.
  std::uint64_t started_unix_ns = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  std::uint64_t frames_begun = 0;  // Lost ones included. No frame's number is higher.

  // Events refer to these by position. Name 0 is "frame", and is used by frames alone. The
  // others all differ.
  std::vector<std::string> names{};
  std::vector<captured_thread> threads{};
  std::vector<std::vector<counter_info>> counter_sets{};

  std::vector<error> problems{};  // Counters that could not be enabled or read, and why.
  std::optional<error> damage{};  // The file is unfinished or broken; all here is its intact part.
  std::vector<captured_trigger> triggers{};  // If there are any, this is a stretch of a longer run.

  // The machine's models, for telling machines apart. Empty if unknown, or on a virtual clock.
  std::string processor{};
  std::string gpus{};

  std::vector<captured_site> sites{};  // Scopes refer to these by position. Site 0 is the frames'.
};

enum class scope_ending : std::uint8_t {
  ended,
  lost,           // Its end was lost, or came out of order. It is among the losses.
  unfinished,     // It was open when its thread, or the capture, ended.
  begun_earlier,  // It ended, but it was already open when a flight recorder's capture starts.
};

// A scope or a frame. The members from `end_ns` on are set once it is over.
struct captured_scope {
  std::uint32_t thread = 0;
  std::uint32_t name = 0;
  std::uint32_t depth = 0;  // How many scopes are open around it.
  std::uint64_t frame = 0;  // The number of a frame; 0 for any other scope.
  std::uint64_t begin_ns = 0;

  std::uint64_t end_ns = 0;  // Unless it `ended`, only the time at which it left the stack.
  scope_ending ending = scope_ending::unfinished;
  std::optional<std::uint64_t> self_ns{};  // Empty unless it ended with nothing lost inside it.

  std::uint32_t site = 0;  // Set from the begin on.
};

// A frame's boundary: it lasts until the next one of its stream. It comes just before the frame's
// scope begins. Frames are numbered across all streams.
struct captured_frame_start {
  std::uint32_t thread = 0;
  std::uint64_t frame = 0;
  std::uint64_t time_ns = 0;
  thread_times times{};
  frame_stream_kind stream_kind = frame_stream_kind::thread;
  std::uint32_t stream = 0;  // A name, which tells streams of one kind apart; 0 if it has none.
};

// A mark, or a plotted value.
struct captured_point {
  std::uint32_t thread = 0;
  std::uint32_t name = 0;
  std::uint64_t time_ns = 0;
  double value = 0;  // Plots only. Whatever the app gave, so maybe not finite.
};

// A stretch in which a thread's ring was full.
struct captured_gap {
  std::uint32_t thread = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  std::uint64_t events = 0;  // How many scopes, frames, marks and so on were dropped.
};

// One counter of a measurement that was recorded on a scope, or on a GPU span.
struct captured_value {
  std::uint32_t set = 0;
  std::uint32_t counter = 0;  // Its position in that set.
  counter_value value{};
};

// A stretch of one GPU queue's time, from timestamps that the GPU wrote.
struct captured_gpu_span {
  std::uint32_t thread = 0;  // The one that issued it, at `issued_ns`.
  std::uint32_t name = 0;
  std::uint32_t queue = 0;  // A name too.
  std::uint64_t frame = 0;  // 0: none.
  std::uint64_t issued_ns = 0;

  std::optional<gpu_span_failure> failure{};  // If there is one, what follows means nothing.
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  bool roughly_placed = false;  // Its length holds, but the GPU's clock could not be calibrated.
  bool whole_frame = false;     // From a frame's first command to its last.
  bool in_software = false;     // The CPU did the drawing.
  bool is_wrapper = false;      // It is no pass, but holds whichever ran, as a submission does.
  bool may_hold_idle =
      false;  // The GPU may have been idle for part of it, so its length is a bound.

  std::uint64_t id = 0;  // No other span of the capture has it.

  // What was counted while it ran. They last only as long as the call that gives the span.
  std::span<const captured_value> values{};
};

// A pass that `gputap record` found inside a wrapper. It always has times. Its thread, queue,
// frame, `issued_ns` and `id` are the wrapper's.
struct captured_gpu_pass : captured_gpu_span {
  std::uint32_t parent = 0;      // The name of the innermost label around it, or 0.
  std::uint32_t depth = 0;       // How many labels are around it.
  bool is_group = false;         // It is a label around other passes, and so holds their time.
  bool is_named_by_app = false;  // Otherwise its name describes its kind, size and formats.
};

namespace detail {
template <class... Records>
struct record_list {};
}  // namespace detail

// Derive from this, and hide the members that you want called. Each thread's events come in time
// order, as do each set's samples; different threads and sets are interleaved in no stated order.
struct capture_visitor {
  // Every begin gets exactly one end, innermost first.
  void scope_begin(const captured_scope& /*scope*/) {}
  void scope_end(const captured_scope& /*scope*/) {}

  void frame_start(const captured_frame_start& /*start*/) {}

  // Comes just before the end of the scope that it was recorded on.
  void measured(const captured_scope& /*scope*/, std::span<const captured_value> /*values*/) {}

  void mark(const captured_point& /*point*/) {}
  void plot(const captured_point& /*point*/) {}
  void gap(const captured_gap& /*gap*/) {}

  // One snapshot of a counter set. Peaks are those since the set's previous snapshot.
  void sampled(std::uint32_t /*set*/, std::span<const sample> /*samples*/) {}

  // A job of any process. Jobs come in the order in which they ended, each with an end.
  void job(const gpu_job& /*job*/) {}
  void jobs_lost(std::uint64_t /*time_ns*/) {}  // An unknown number, at some time up to then.

  // Those that were there at the start arrive first, at a time that may be before it.
  void client(const client_event& /*event*/) {}

  // What every visible client did, if that was recorded. Intervals come in time order.
  void usage(const usage_interval& /*interval*/) {}

  // Once for each that was issued, in no stated order.
  void gpu_span(const captured_gpu_span& /*span*/) {}

  // Each label comes before what it holds. A frame's GPU time is that of its spans alone, since
  // these lie inside them. One that has the name of a GPU scope of the app's own is left out.
  void gpu_pass(const captured_gpu_pass& /*pass*/) {}

  // Its counters are those of `set`.
  void one_shot(std::uint32_t /*set*/, const one_shot_trace& /*trace*/) {}

  // gputap's own, from here on. Further kinds of record that the visitor takes: see records.hpp.
  using detail_records = detail::record_list<>;

  // The span with that id was issued, inside the scopes that are open on the thread.
  void detail_gpu_issue(std::uint32_t /*thread*/, std::uint64_t /*id*/, std::uint64_t /*time_ns*/) {
  }
};

constexpr std::string_view to_string(lost_item item) {
  switch (item) {
    case lost_item::scope: return "scope";
    case lost_item::frame: return "frame";
    case lost_item::mark: return "mark";
    case lost_item::plot: return "plot";
    case lost_item::measurement: return "measurement";
    case lost_item::name: return "name";
    case lost_item::gpu_span: return "GPU span";
    case lost_item::gpu_pass: return "GPU pass";
  }
  return "unknown";
}

constexpr std::string_view to_string(loss_cause cause) {
  switch (cause) {
    case loss_cause::ring_full: return "ring full";
    case loss_cause::no_ring: return "no ring";
    case loss_cause::not_nested: return "not nested";
    case loss_cause::too_many_names: return "too many names";
    case loss_cause::untimed: return "not timed";
    case loss_cause::passing_label: return "ever new labels";
  }
  return "unknown";
}

constexpr std::string_view to_string(scope_role role) {
  switch (role) {
    case scope_role::work: return "work";
    case scope_role::gpu_wait: return "gpu_wait";
    case scope_role::present: return "present";
    case scope_role::compile: return "compile";
    case scope_role::upload: return "upload";
    case scope_role::readback: return "readback";
    case scope_role::allocate: return "allocate";
    case scope_role::file: return "file";
    case scope_role::lock: return "lock";
    case scope_role::sleep: return "sleep";
  }
  return "unknown";
}

constexpr std::string_view to_string(frame_stream_kind kind) {
  switch (kind) {
    case frame_stream_kind::thread: return "thread";
    case frame_stream_kind::named: return "named";
    case frame_stream_kind::window: return "window";
    case frame_stream_kind::swapchain: return "swapchain";
  }
  return "unknown";
}

constexpr std::string_view to_string(trigger_kind kind) {
  switch (kind) {
    case trigger_kind::over_budget: return "over budget";
    case trigger_kind::over_median: return "over the median";
    case trigger_kind::hang: return "hang";
    case trigger_kind::counter: return "counter";
    case trigger_kind::call: return "call";
    case trigger_kind::crash: return "crash";
    case trigger_kind::sudden_end: return "sudden end";
  }
  return "unknown";
}

namespace detail {

// A visitor that derives from this is told of no scope, mark or measurement, which makes a pass
// several times quicker. It still gets each `frame_start`.
struct skimming_visitor : capture_visitor {
  // The scope of the thread's latest frame has ended. It is not called if that end was lost.
  void frame_scope_end(std::uint32_t /*thread*/, std::uint64_t /*time_ns*/) {}

  // The thread's totals as that scope is about to end. Only where frames hop between threads.
  void frame_end_times(std::uint32_t /*thread*/, const thread_times& /*times*/) {}

  // A thread that begins frames ran a fixed number of cycles, as it does up to 100 times a second.
  void speed_probe(std::uint64_t /*begin_ns*/, std::uint64_t /*end_ns*/) {}
};

inline void add_loss(std::vector<loss>& losses, const loss& more) {
  if (more.count == 0) return;
  for (loss& known : losses) {
    if (known.item != more.item || known.cause != more.cause) continue;
    known.count += more.count;
    return;
  }
  losses.push_back(more);
}

}  // namespace detail
}  // namespace gputap::inline v2
