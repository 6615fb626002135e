// The module ABI: all that passes between a module's scopes and the recorder, which may be another
// module's, built by another compiler from another release. A module is an executable or a shared
// library. Also C++17.
//
//   module A                                       the module that started the profiler
//   +-------------------------+                    +-------------------------------------+
//   | module_slot   recorder -+------------------->| recorder_table: the slow paths      |
//   | thread_slot   ring -----+--- each thread --->| ring_head: where a scope may write  |
//   | name_site     tag       |<-- at first use ---| the numbers of names                |
//   +-------------------------+                    +-------------------------------------+
//
// Within one version these layouts never change, and the table only grows; tests/record/abi.cpp
// holds them still. Any other change needs a new version of the ELF note, the two slots' symbols
// and the inline namespace, after which modules of the two versions do not see each other.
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

// A session is one profiler's life, from its start to its stop. Its state is
// `running | number << 32`, which no earlier session of the process has had. Sites, tokens and
// rings each remember the state that they are valid in, so nothing needs to be reset at a stop.
// A key is a state with 32 more bits in its low half: a site's tag, or the ring offset of a
// scope's begin.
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
  // The session's state XOR the owning thread's pointer. A scope XORs its own thread's pointer back
  // in and compares with the state that its site remembers. That one comparison shows that the
  // session still runs, that the site's tag is this session's, and that the ring is this thread's.
  uint64_t owner;
  uint64_t* next;   // Stored with release, after the words; the collector loads it with acquire.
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
  uint64_t state;  // The session that `tag` is for. Stored with release, after it.
  uint32_t tag;
};

// Where a constant name stands in the source, and what its scope does.
struct name_origin {
  const char* file;  // Null if it is not known.
  uint32_t line;
  uint32_t role;  // 0 if none is stated, or else 1 more than a `scope_role`.
};

// The recorder copies the text and the file, so the module may be unloaded afterwards.
struct given_name {
  name_site* site;  // Null for a session-time name, whose origin is ignored.
  const char* text;
  size_t size;
  name_origin origin;
};

// Frames that have the same kind and name are one stream.
struct given_stream {
  given_name name;
  uint32_t kind;  // A `frame_stream_kind`.
};

// GPU work that has been issued, and whose times are not known yet.
struct span_token {
  uint64_t state;  // Of its session; idle if it was not recorded.
  uint64_t id;
  uint64_t frame;
  uint64_t issued_ticks;
  uint64_t issued_ns;
  uint32_t name;
  uint32_t queue;
};

struct span_result {
  uint64_t begin_ns;
  uint64_t end_ns;
  uint32_t failure;  // 0 if the times hold, or else 1 more than a `gpu_span_failure`.
  uint32_t flags;    // Of `span_flag`.
};

// A pass that was found inside a span, or a label around some. Those that it holds follow it.
struct given_pass {
  static constexpr uint32_t deepest = 32;
  static constexpr size_t most_counts = 4;

  const char* name;
  size_t name_size;
  uint64_t begin_ns;
  uint64_t end_ns;
  uint32_t depth;  // How many labels hold it, which is fewer than `deepest`.
  uint32_t flags;  // Of `span_flag`.
  uint32_t known;  // A bit for each of `counts`.
  bool is_timed;   // Otherwise it is counted as lost, and only lends its name to those inside.
  uint64_t counts[most_counts];
};

struct given_passes {
  const given_pass* passes;
  size_t count;
  const char* counters;  // The set of the counts, encoded as in a capture.
  size_t counters_size;
  uint64_t untimed;  // Further passes, which are counted as lost.
  uint64_t ignored_labels;
};

// Something in the process that is given a capture's chunks as they are made.
struct chunk_tap {
  // Called on the profiler's thread with whole chunks, which have no checksums, or with none. A
  // session's begin with an INFO chunk, wherever the tap joined it, and end with a DONE chunk.
  // Returns how soon it wants the next call, in nanoseconds.
  uint64_t (*take)(chunk_tap*, const char* chunks, size_t size) noexcept;
  uint64_t session;  // The profiler's own. It starts as 0.
  uint32_t format;   // The version of the capture format that it reads.
};

// Any thread may call any entry, with its own slot, even after the session has ended. None blocks
// on the disk or on a source. Those that may define a name or a thread take a short lock to do so.
struct recorder_table {
  size_t size;  // Check it before calling an entry that was appended after the version's first.

  // The token's ring is null if the begin was not recorded; do not end such a scope.
  scope_token (*begin)(recorder_table*, thread_slot*, const given_name*) noexcept;
  // On a thread other than the begin's, the scope is counted as lost.
  void (*end)(scope_token) noexcept;
  // Ends one scope and begins the next, with one timestamp.
  scope_token (*next_stage)(recorder_table*, thread_slot*, scope_token, const given_name*) noexcept;
  // A null stream is the thread's own. A frame inside another on one thread gives a null token.
  scope_token (*begin_frame)(recorder_table*, thread_slot*, const given_stream*) noexcept;
  void (*end_frame)(scope_token) noexcept;
  void (*mark)(recorder_table*, thread_slot*, const given_name*) noexcept;
  void (*plot)(recorder_table*, thread_slot*, const given_name*, double) noexcept;
  // Takes the name from the slot.
  void (*name_thread)(recorder_table*, thread_slot*) noexcept;
  // Attaches counters' values to an open scope. Both are encoded as in a capture. With a null set
  // and any size of values, it counts a measurement for which there was no memory.
  void (*measure)(recorder_table*, scope_token, const char* counters, size_t counters_size,
                  const void* values, size_t values_size) noexcept;
  // The number of the frame that is open on this thread, or else of the latest; 0 if there is none.
  uint64_t (*current_frame)(recorder_table*) noexcept;
  // Adds a finished trace, encoded as in a capture.
  void (*one_shot)(recorder_table*, const char* counters, size_t counters_size, const char* trace,
                   size_t trace_size) noexcept;
  // Fills `out`, whose state is idle if the span was not recorded.
  void (*issue_span)(recorder_table*, thread_slot*, const given_name* name, const given_name* queue,
                     uint64_t frame, span_token* out) noexcept;
  // On any thread. A span of an earlier session is ignored.
  void (*finish_span)(recorder_table*, thread_slot*, const span_token*,
                      const span_result*) noexcept;
  // The profiler's time in nanoseconds, which may be virtual; 0 if this thread cannot record.
  uint64_t (*read_clock)(recorder_table*, thread_slot*) noexcept;
  // Samples a counter set now: one value for each counter, with all ones for unknown.
  void (*give_sample)(recorder_table*, const char* counters, size_t counters_size,
                      const uint64_t* values, size_t count) noexcept;
  // Adds a chunk of that type, which holds encoded records. A new kind needs no new entry.
  void (*add_records)(recorder_table*, uint32_t type, const char* records, size_t size) noexcept;
  // Asks a flight recorder to save. Safe in a signal handler.
  void (*trigger)(recorder_table*) noexcept;
  // A scope that has lasted that long, and ends now. The thread has recorded nothing since it
  // began. If it overlaps the previous such scope, that one grows instead.
  void (*extend_scope)(recorder_table*, thread_slot*, const given_name*,
                       uint64_t length_ns) noexcept;
  // Has the profiler check at once whether a frame is overdue. From the first call on, it leaves it
  // to the caller to notice when one may be, and no longer wakes to look.
  void (*alert)(recorder_table*) noexcept;
  // As `finish_span`, with counters' values as `measure` takes them.
  void (*finish_measured_span)(recorder_table*, thread_slot*, const span_token*, const span_result*,
                               const char* counters, size_t counters_size, const void* values,
                               size_t values_size) noexcept;
  // The passes that ran inside a span. With a null token, all are counted as lost.
  void (*add_passes)(recorder_table*, thread_slot*, const span_token*,
                     const given_passes*) noexcept;
  // It stays through this recorder's later sessions. Takes no lock. False if there is no room for
  // another, or it reads another format.
  bool (*attach_tap)(recorder_table*, chunk_tap*) noexcept;
  // Waits for a call of the tap that is under way.
  void (*detach_tap)(recorder_table*, chunk_tap*) noexcept;
};

// One module's knowledge of the process.
struct module_slot {
  uint64_t state;  // Stored with release, after `recorder`.
  recorder_table* recorder;
  uint32_t last_session;  // The number of the latest session that this module started.
  uint32_t claimed;       // Nonzero from before that session starts until after it stops.
  // Null until a module owns the hosted recording. Stored with release, and never changed.
  const hosted_table* hosted;
};

}  // namespace detail
}  // namespace v2
}  // namespace gputap
