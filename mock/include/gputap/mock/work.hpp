// What programs do with a simulated GPU: clients, contexts, jobs, fences and memory.
// Every class here is a copyable, thread-safe handle; dropping one changes nothing on the GPU.
#pragma once

#include <gputap/mock/options.hpp>
#include <gputap/mock/truth.hpp>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gputap::inline v2::mock {

namespace internal {
class timeline;
struct access;
struct buffer_state;
struct client_state;
struct context_state;
struct fence_state;
}  // namespace internal

// Signals when its job ends, well or badly. A default-constructed one has signalled.
class fence {
 public:
  fence() = default;

  // Never waits, and never moves virtual time.
  bool signaled() const;

  // Lets time pass until the fence signals, as machine::sleep does. False after `timeout`. One
  // that a gl_context gave waits as that driver would: it flushes its job if need be, and may spin.
  bool wait(std::chrono::nanoseconds timeout = std::chrono::seconds{10}) const;

  // Empty until the job has ended.
  std::optional<job_record> job() const;

 private:
  friend internal::access;
  std::shared_ptr<internal::timeline> timeline_;
  std::shared_ptr<internal::fence_state> state_;
};

// The share of a job's time for which each unit is busy: 0 to 1, in steps of 0.001.
struct unit_shares {
  double color = 0;
  double depth = 0;
  double primitive_assembly = 0;
  double scan_converter = 0;
  double shader_launch = 0;
  double shader_export = 0;
  double texture_addressing = 0;
  double geometry = 0;
};

// A job takes `work` scaled by the clock, plus `fixed`. Each is kept within 0 to 24 hours.
struct job_options {
  std::string name{};
  engine_class engine = engine_class::render;
  std::chrono::nanoseconds work{};     // As long as it takes at gpu_options::max_mhz.
  std::chrono::nanoseconds fixed{};    // The same at any clock.
  std::vector<fence> after{};          // It starts once all of these have signalled.
  std::optional<unsigned> instance{};  // Empty: the engine of the class with the shortest queue.
  bool hangs = false;                  // It holds its engine until gpu::reset().

  // What a Mali's counters see, in proportion as the job runs. Each is kept within 2^48.
  std::uint64_t bytes_read = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t triangles = 0;
  std::uint64_t quads = 0;

  unit_shares units{};  // What amdgpu's status register shows, on the first render engine.

  // Where the GPU has time slices: the length of the turns that begin with this job, if longer.
  std::chrono::nanoseconds time_slice{};
};

// An engine runs one job at a time, to its end: the oldest that is ready and has no earlier job of
// its own context ahead of it on that engine. But see gpu_options::time_slice.
class context {
 public:
  // Never waits. A job that cannot be queued gives a signalled fence: see job_record::error.
  fence submit(const job_options& job) const;

  std::uint64_t id() const;  // Unique on the machine.
  usage_by_class truth() const;

 private:
  friend internal::access;
  context() = default;
  std::shared_ptr<internal::timeline> timeline_;
  std::shared_ptr<internal::context_state> state_;
};

// One client's hold on a piece of GPU memory, which lasts until its last holder frees it.
class buffer {
 public:
  void free() const;  // A second call does nothing.

 private:
  friend internal::access;
  buffer() = default;
  std::shared_ptr<internal::timeline> timeline_;
  std::shared_ptr<internal::buffer_state> state_;
};

struct client_options {
  // Also names a new process. Empty: the name of the process. One that differs from the process's
  // shows as drm-client-name, if the kernel would take it: up to 64 printable characters, no space.
  std::string name{};
  std::optional<int> pid{};   // Empty: a new process.
  process_options process{};  // For a new process.
};

// One open file of the GPU's device node.
class client {
 public:
  fence submit(const job_options& job) const;  // On the client's first context.
  context add_context() const;

  // A closed client gets a buffer that holds nothing. So does the import of a freed buffer, or of
  // one from another machine.
  buffer allocate(std::uint64_t bytes) const;
  buffer import(const buffer& shared) const;

  // Its first descriptor in its process, or -1 if that has none left. This and those that
  // share_with() makes show in /proc, but the simulated kernel takes no call on them.
  int fd() const;

  // Gives a process, which is added if need be, another descriptor of this client, as dup, fork or
  // passing it would. Returns its number, or -1 if the client is closed.
  int share_with(int pid) const;

  // Closes its descriptors in every process, and frees its buffers. Jobs already queued still run.
  void close() const;

  client_truth truth() const;

 private:
  friend internal::access;
  client() = default;
  std::shared_ptr<internal::timeline> timeline_;
  std::shared_ptr<internal::client_state> state_;
};

}  // namespace gputap::inline v2::mock
