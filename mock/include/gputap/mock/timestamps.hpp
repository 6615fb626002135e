// A simulated OpenGL context, which stands in for the driver behind `gputap::gl_timer`.
//
//   mock::gl_context context{gpu};
//   context.make_current();
//   gputap::gl_timer timer{mock::gl_context::load};
//   { GPUTAP_GL_SCOPE(timer, "shadows"); context.submit({.fixed = 2ms}); }
#pragma once

#include <gputap/mock/machine.hpp>

namespace gputap::inline v2::mock {

namespace internal {
class gl_driver;
}

enum class gl_api { desktop, es };

// What glGetInteger64v(GL_TIMESTAMP) reads.
enum class gl_calibration {
  same_clock,
  other_epoch,  // A clock that is `calibration_offset` ahead of the queries'.
  none,         // 0.
};

// Members are only ever appended.
struct gl_options {
  gl_api api = gl_api::desktop;
  std::optional<unsigned> version{};  // 33 for 3.3. Empty: 4.6, or ES 3.2.
  std::string renderer = "gputap mock";
  bool has_timer = true;

  // The GPU's clock counts nanoseconds, from `first_ticks` when the context is made.
  std::uint64_t first_ticks = 77'000'000'000;
  unsigned counter_bits = 64;  // Kept within 1 to 64. A narrow counter wraps.
  double drift_ppm = 0;        // Positive: it runs fast.
  gl_calibration calibration = gl_calibration::same_clock;
  std::chrono::nanoseconds calibration_offset = std::chrono::hours{1};

  // The names that one glGenQueries makes are taken as pairs: a begin, then an end. With this, a
  // begin stamp rides in the batch of the job after it and is taken when that starts, and an end
  // stamp when the job before it ends. Without it, each is taken as soon as it has been issued and
  // the jobs ahead have ended, so a pair includes any time for which the engine was idle, or busy
  // with other contexts.
  bool stamps_ride_with_jobs = true;

  // As on Panfrost: asking whether an unfinished query is available waits for it, which is a stall.
  bool blocks_when_polled = false;

  // As on NVIDIA: a thread that waits for the GPU keeps its CPU.
  bool waits_spin = false;

  // Jobs and stamps reach the GPU together, at the next glFlush, `swap` or `finish`, or once one of
  // them is waited for or polled. No stamp is taken before that.
  bool holds_until_flush = false;

  // As in Mesa: commands reach the GPU only once a thread of the driver's has worked through them.
  // The clock's `threads` list it, as "PROCESS:gdrv0".
  bool has_driver_thread = false;
  std::chrono::nanoseconds driver_time_per_job = std::chrono::microseconds{20};

  // As on Freedreno and llvmpipe, when above 1: commands are held until a flush, and are then drawn
  // in this many equal tiles. Their stamps are those of the last tile.
  unsigned tiles = 1;
};

// What the code under test did.
struct gl_truth {
  std::uint64_t calls = 0;
  std::uint64_t flushes = 0;
  std::uint64_t stalls = 0;  // Reads of a query that waited for the GPU.
  std::uint64_t errors = 0;  // GL errors raised, apart from a lost context's.
  std::size_t live_queries = 0;
  std::uint32_t query_buffer = 0;  // The one that is bound now.
  std::uint64_t fences = 0;        // How many were made.
  std::size_t live_fences = 0;
};

// A copyable, thread-safe handle. Its commands run in order, on a GPU context of its own.
class gl_context {
 public:
  explicit gl_context(const gpu& device, const gl_options& options = {});  // For `device.self()`.
  gl_context(const gpu& device, const client& owner, const gl_options& options = {});

  // As eglGetProcAddress. The functions act on the calling thread's current context, if it has one.
  static void* load(const char* name);
  void make_current() const;
  static void release_current();

  fence submit(const job_options& job) const;  // Stands for draw calls.

  // Both flush, and sleep until the driver's thread is done. `finish` then waits for the latest
  // job. For frames in flight or vsync, follow `swap` with a wait of your own.
  void swap() const;
  void finish() const;

  // Gives the driver CPU work, as compiling a shader would. Later commands wait behind it. With no
  // driver thread, the caller does it.
  void stall_driver(std::chrono::nanoseconds work) const;

  // The GPU's clock jumps now. ES reports that once, as GL_GPU_DISJOINT_EXT; desktop GL cannot.
  void disturb_clock(std::chrono::nanoseconds jump) const;

  // Commands from now on never reach the GPU: their stamps are never available, and `submit` gives
  // a fence that has no job.
  void stop_flushing() const;

  // As after a reset: every query claims to be available, and no other call does anything.
  void lose() const;

  // As an app would, on desktop GL from 4.4. While one is bound, reading a result raises an error.
  void bind_query_buffer(std::uint32_t buffer) const;

  gl_truth truth() const;

 private:
  std::shared_ptr<internal::gl_driver> driver_;
};

}  // namespace gputap::inline v2::mock
