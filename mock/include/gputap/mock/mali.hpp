// The hardware counters of a simulated Mali: their ground truth, and their faults.
#pragma once

#include <gputap/mock/machine.hpp>

#include <cstdint>
#include <vector>

namespace gputap::inline v2::mock {

enum class mali_block { job_manager, tiler, l2, core };

struct mali_core_truth {
  unsigned bit = 0;  // Its place in mali_options::shader_present.
  std::uint64_t fragment_cycles = 0;
  std::uint64_t compute_cycles = 0;
  std::uint64_t execution_cycles = 0;
  std::uint64_t quads = 0;
};

struct mali_l2_truth {
  std::uint64_t read_beats = 0;
  std::uint64_t write_beats = 0;
};

// Totals from the GPU's creation, whether or not anyone was counting. They never saturate, and
// include what mali_counters::add() put in their words. No two cores or slices get equal shares.
struct mali_truth {
  std::uint64_t time_ns = 0;
  std::uint64_t gpu_active_cycles = 0;  // While either engine runs a job.
  std::uint64_t fragment_jobs = 0;      // Counted as they end well.
  std::uint64_t fragment_queue_cycles = 0;
  std::uint64_t vertex_queue_cycles = 0;
  std::uint64_t tiler_active_cycles = 0;
  std::uint64_t triangles = 0;

  // Summed over `slices`. The bytes are whole beats.
  std::uint64_t read_beats = 0;
  std::uint64_t write_beats = 0;
  std::uint64_t bytes_read = 0;
  std::uint64_t bytes_written = 0;

  // Summed over `cores`.
  std::uint64_t fragment_cycles = 0;
  std::uint64_t compute_cycles = 0;
  std::uint64_t execution_cycles = 0;
  std::uint64_t quads = 0;

  std::vector<mali_core_truth> cores{};  // Those present, lowest bit first.
  std::vector<mali_l2_truth> slices{};   // In the v4 layout, one for each group.

  std::uint64_t dumps = 0;     // Those that sampled the counters, delivered or not.
  std::uint64_t flush_ns = 0;  // What their cache flushes added to jobs, summed over the engines.
};

// One dump that sampled the counters.
struct mali_dump {
  mali_truth truth{};  // As of the sample. `truth.dumps` numbers it, from 1.
  int thread = 0;      // The caller's gettid().
  int error = 0;       // EINTR when its counts were lost.
};

enum class dump_fault {
  interrupted,  // EINTR after sampling: the counters are cleared and their counts lost.
  timed_out,    // ETIMEDOUT, at once, with no sample: the counts stay for the next dump.
  reset,  // The GPU is reset during the dump: EAGAIN with `reports_resets`, or else ETIMEDOUT.
  fatal_reset,  // The same, but with `reports_resets` dumps give EIO until the next enable.
};

// A copyable, thread-safe handle. On a GPU of another driver, it is all zero and does nothing.
// After gpu::reset(), dumps are all zero until the counters are disabled and enabled again. With
// `reports_resets`, counts restart instead, and the next dump has bit 1 of `state` set.
class mali_counters {
 public:
  explicit mali_counters(const gpu& of) : gpu_{of} {}

  mali_truth truth() const;
  std::vector<mali_dump> dumps() const;  // The latest mali_options::dump_history, oldest first.

  // The truth as of the last dump by the calling thread that succeeded; all zero before the first.
  mali_truth at_my_last_dump() const;

  // Makes an event happen `amount` times. `instance` is 0, an L2 slice or a core's bit; `word` is
  // 4 to 63. False when there is no such counter.
  bool add(mali_block block, unsigned instance, unsigned word, std::uint64_t amount) const;

  // The 64-bit total of any such counter, or 0 when there is none.
  std::uint64_t total(mali_block block, unsigned instance, unsigned word) const;

  bool enabled() const;  // Whether anyone owns the counters.

  // Another process takes the counters, or gives them up. False when the code under test has them.
  bool hold_elsewhere(bool hold = true) const;

  // Faults queue up, one for each dump by the owner.
  void fail_next_dump(dump_fault fault) const;

 private:
  gpu gpu_;
};

}  // namespace gputap::inline v2::mock
