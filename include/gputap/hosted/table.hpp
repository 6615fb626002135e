// The hosted recording is the one that the environment asks for. A process has one, shared by the
// GL preload, the Vulkan layer, C drivers and `environment_profiler`. Its state lives in the first
// module that asks for it, the owner, and every module calls it through this table.
//
// The owner may be of another release, so the layouts here never change, and the table only grows.
#pragma once

#include <gputap/record/scopes/abi.hpp>

namespace gputap::inline v2::detail {

// How a failure crosses modules. `code` is an errno, and the texts last only for the call.
struct error_receiver {
  void (*receive)(void* context, int code, const char* operation, const char* cause,
                  const char* remedy) noexcept;
  void* context;
};

// A batch's fence. `signaled` is called on the polling thread and must not block; if it is null,
// the batch has finished. `destroy`, unless it is null, is called exactly once, on any thread.
struct batch_fence {
  bool (*signaled)(void* context);
  void (*destroy)(void* context);
  void* context;
};

// Every entry is thread-safe, and none is safe in a signal handler. In a forked child the recording
// starts afresh, with no holder and no trace.
struct hosted_table {
  size_t size;  // Check it before calling anything that is appended below `trace_object`.

  // Adds a holder, after joining the profiler that runs or else starting one as the environment
  // says. Blocks while the sources and the file are opened. Returns false, and adds no holder, if
  // nothing is to be recorded or if it fails; a failure is given to the receiver.
  bool (*acquire)(const error_receiver*) noexcept;

  // Removes a holder, if there is one. The last destroys the trace, and stops the profiler if
  // `acquire` started it. Call `finish_trace` first, or a trace under way is lost.
  void (*release)() noexcept;

  // Asks for the next frame to be traced; if a trace is under way, the first frame after it. Fails
  // unless there is a holder and a running profiler.
  void (*arm_trace)(const error_receiver*) noexcept;

  // Call it after a frame has begun, and before flagging a batch. If the current frame is a new
  // one, it ends the traced frame and begins the trace that is due. Returns whether the current
  // frame is being traced. Takes a lock only while a trace is planned or under way.
  bool (*follow_frame)() noexcept;

  // Adds a batch to the traced frame, if there is one. Copies the name, and takes over the fence.
  void (*flag_batch)(const char* name, const batch_fence*) noexcept;

  // Ends the traced frame, and waits until its trace is in the capture. The trace's own timeout
  // bounds the wait.
  void (*finish_trace)() noexcept;

  // Does what `follow_frame` does, except that a trace which is due is only armed, for the caller
  // to begin. Returns the `one_shot`, which lives until the last `release`, or null if no trace is
  // asked for. It is a C++ object, so a caller whose `one_shot_layout` differs also gets null.
  void* (*trace_object)(uint64_t one_shot_layout) noexcept;

  // Keeps the trace of the traced frame polling until the fence signals, and adds no batch: the
  // work has GPU spans, which a capture's reader joins with the polls. Takes over the fence.
  void (*await_work)(const batch_fence*) noexcept;

  // As `acquire`, but if the environment names no file, it starts a profiler that writes none.
  bool (*acquire_always)(const error_receiver*) noexcept;
};

}  // namespace gputap::inline v2::detail
