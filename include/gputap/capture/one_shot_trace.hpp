// The result of a one-shot trace, the same from `one_shot::take` and from a capture. Members and
// enumerators are only ever appended.
#pragma once

#include <gputap/capture/poll_table.hpp>
#include <gputap/core/jobs.hpp>

namespace gputap::inline v2 {

enum class trace_cut : std::uint8_t {
  none,
  overflow,  // Its buffer filled, or more batches were flagged than `max_batches`.
  timeout,
};

struct traced_batch {
  std::string name{};
  std::int32_t tid = 0;  // Of the thread that flagged it.
  std::uint64_t flagged_ns = 0;

  // Its time on the GPU. Empty if the trace was cut before it finished.
  std::optional<std::uint64_t> begin_ns{};
  std::optional<std::uint64_t> end_ns{};

  // With no job events, it is taken to run from its flag, or the end of the batch before, until a
  // poll finds its fence signalled. That includes any time that it waited for others.
  bool estimated = true;
  std::string engine{};  // Empty unless its job was seen.

  // For how long work that was not flagged ran beside it, and so is in its device-wide counters.
  // Empty when that is not known.
  std::optional<std::uint64_t> overlapped_ns{};
};

struct one_shot_trace {
  std::uint64_t sequence = 0;  // Counts a one_shot's traces from 1.
  std::uint64_t frame = 0;     // The profiler's number for the frame; 0 if it has none.
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  trace_cut cut = trace_cut::none;
  std::vector<traced_batch> batches{};  // In the order in which they were flagged.

  // The other jobs that ran meanwhile, this process's too. Empty when that is not known: no source
  // tells of jobs, or their events were lost.
  std::optional<std::vector<gpu_job>> unflagged{};

  poll_table polls{};

  measurement cost() const { return polls.between(begin_ns, end_ns); }
  measurement cost(const traced_batch& batch) const {
    return polls.between(batch.begin_ns.value_or(0), batch.end_ns.value_or(0));
  }
};

constexpr std::string_view to_string(trace_cut cut) {
  switch (cut) {
    case trace_cut::none: return "none";
    case trace_cut::overflow: return "overflow";
    case trace_cut::timeout: return "timeout";
  }
  return "unknown";
}

}  // namespace gputap::inline v2
