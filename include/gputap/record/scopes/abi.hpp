// All that passes between a module's scopes and the recorder, which may be another module's and
// another release's. These layouts never change; the table only grows. Also C++17.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Each module (the executable, a shared library) needs its own copy of whatever touches its slot.
// The recorder's headers hide all that they define, so that no module runs another's copy of it.
#define GPUTAP_DETAIL_LOCAL __attribute__((visibility("hidden")))
#define GPUTAP_DETAIL_HOT __attribute__((visibility("hidden"), always_inline)) inline
#define GPUTAP_DETAIL_COLD __attribute__((visibility("hidden"), noinline, cold)) inline

namespace gputap {
inline namespace v2 {
namespace detail {

// A run is one profiler's life. Its state is `running | number << 32`. A key is a state plus 32
// bits: a name's tag, or in a token the place of the scope's begin.
namespace session_state {
inline constexpr uint64_t idle = 0;
inline constexpr uint64_t unknown = uint64_t{1} << 61;  // The module has not looked yet.
inline constexpr uint64_t closed = uint64_t{1} << 62;   // The `owner` of a ring that has none.
inline constexpr uint64_t running = uint64_t{1} << 63;

constexpr uint64_t of(uint64_t key) { return key >> 32 << 32; }
}  // namespace session_state

struct recorder_table;
struct hosted_table;

// The part of a ring that scopes write to by themselves. Rings are never freed, so a stale pointer
// to one is safe to check.
struct ring_head {
  uint64_t owner;   // The run's state ^ the thread's pointer. Nobody else may write to the ring.
  uint64_t* next;   // Stored with release, after the words; the sampler loads it with acquire.
  uint64_t* limit;  // Below this there is room for two words. At it, ask the recorder.
  uint32_t epoch;   // The high half of the ticks, as of the latest sync.
  recorder_table* recorder;
};

// One module's knowledge of one thread.
struct thread_slot {
  ring_head* ring;
  char name[64];
};

// An open scope. A null ring means that its begin was not recorded.
struct scope_token {
  ring_head* ring;
  uint64_t key;
};

// Where a use of a macro keeps the number of its constant name.
struct name_site {
  uint64_t state;  // The run that `tag` is for. Stored with release, after it.
  uint32_t tag;
};

struct given_name {
  name_site* site;  // Null for a run-time name.
  const char* text;
  size_t size;
};

// GPU work that has been issued, and whose times are not known yet.
struct span_token {
  uint64_t state;  // Of its run; idle if it was not recorded.
  uint64_t id;
  uint64_t frame;
  uint64_t issued_ticks;
  uint64_t issued_ns;
  uint32_t name;
  uint32_t queue;
};

struct span_result {
  enum : uint32_t { roughly_placed = 1, whole_frame = 2, in_software = 4 };

  uint64_t begin_ns;
  uint64_t end_ns;
  uint32_t failure;  // 0 if the times hold, or else 1 more than a `gpu_span_failure`.
  uint32_t flags;
};

struct recorder_table {
  size_t size;  // Check it before calling anything that is appended below `trigger`.
  scope_token (*begin)(recorder_table*, thread_slot*, const given_name*) noexcept;
  void (*end)(scope_token) noexcept;
  scope_token (*next_stage)(recorder_table*, thread_slot*, scope_token, const given_name*) noexcept;
  scope_token (*begin_frame)(recorder_table*, thread_slot*) noexcept;
  void (*end_frame)(scope_token) noexcept;
  void (*mark)(recorder_table*, thread_slot*, const given_name*) noexcept;
  void (*plot)(recorder_table*, thread_slot*, const given_name*, double) noexcept;
  void (*name_thread)(recorder_table*, thread_slot*) noexcept;
  // The counter set and the values are encoded as in a capture. With a null set and any size of
  // values, it counts a measurement for which there was no memory.
  void (*measure)(recorder_table*, scope_token, const char* counters, size_t counters_size,
                  const void* values, size_t values_size) noexcept;
  uint64_t (*current_frame)(recorder_table*) noexcept;
  void (*one_shot)(recorder_table*, const char* counters, size_t counters_size, const char* trace,
                   size_t trace_size) noexcept;
  void (*issue_span)(recorder_table*, thread_slot*, const given_name* name, const given_name* queue,
                     uint64_t frame, span_token* out) noexcept;
  void (*finish_span)(recorder_table*, thread_slot*, const span_token*,
                      const span_result*) noexcept;
  uint64_t (*read_clock)(recorder_table*,
                         thread_slot*) noexcept;  // 0 if this thread cannot record.
  // One value for each counter; all ones is unknown.
  void (*give_sample)(recorder_table*, const char* counters, size_t counters_size,
                      const uint64_t* values, size_t count) noexcept;
  void (*give_problem)(recorder_table*, const char* operation, const char* cause,
                       const char* remedy) noexcept;
  void (*trigger)(recorder_table*) noexcept;  // Safe in a signal handler.
};

// One module's knowledge of the process.
struct module_slot {
  uint64_t state;  // Stored with release, after `recorder`.
  recorder_table* recorder;
  uint32_t last_session;  // The number of the latest run that this module started.
  uint32_t claimed;       // Nonzero from before that run starts until after it stops.
  // Null until a module owns the hosted recording. Stored with release, and never changed.
  const hosted_table* hosted;
};

}  // namespace detail
}  // namespace v2
}  // namespace gputap
