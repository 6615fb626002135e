// The result of a one-shot trace, the same from `one_shot::take` and from a capture. Members and
// enumerators are only ever appended.
#pragma once

#include <gputap/capture/poll_table.hpp>
#include <gputap/core/gpu_span_failure.hpp>
#include <gputap/core/jobs.hpp>

namespace gputap::inline v2 {

enum class trace_cut : std::uint8_t {
  none,
  overflow,  // Its buffer filled, or more batches were flagged than `max_batches`.
  timeout,
};

// What the GPU itself counted for a pass, such as its fragments.
struct batch_statistic {
  std::shared_ptr<const counter_info> counter{};
  counter_value value{};
};

struct traced_batch {
  std::string name{};
  std::int32_t tid = 0;  // Of the thread that flagged it.
  std::uint64_t flagged_ns = 0;

  // Its time on the GPU. Empty if the trace was cut before it finished, or its fence was refused.
  std::optional<std::uint64_t> begin_ns{};
  std::optional<std::uint64_t> end_ns{};

  // With no job events, it is taken to run from its flag, or the end of the batch before, until a
  // poll finds its fence signalled. That includes any time that it waited for others.
  bool estimated = true;
  std::string engine{};  // Empty unless its job was seen. For a pass, its queue.

  // For how long work that was not flagged ran beside it, and so is in its device-wide counters.
  // Empty when that is not known.
  std::optional<std::uint64_t> overlapped_ns{};

  // Where no batch was flagged, `capture` gives the frame's passes and GPU scopes as the batches,
  // or else its wrappers. Only those have what follows, which means what it does for a GPU span.
  bool is_pass = false;
  std::optional<gpu_span_failure> failure{};
  bool roughly_placed = false;  // No poll can then be said to have seen it.
  bool may_hold_idle = false;
  std::string label{};  // The innermost one around it.
  std::vector<batch_statistic> statistics{};
};

struct one_shot_trace {
  std::uint64_t sequence = 0;  // Counts a one_shot's traces from 1.
  std::uint64_t frame = 0;     // The profiler's number for the frame; 0 if it has none.
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  trace_cut cut = trace_cut::none;
  std::vector<traced_batch> batches{};  // As they were flagged; passes, as they began.

  // The other jobs that ran meanwhile, this process's too. Empty when that is not known: no source
  // tells of jobs, or their events were lost.
  std::optional<std::vector<gpu_job>> unflagged{};

  poll_table polls{};

  measurement cost() const { return polls.between(begin_ns, end_ns); }
  measurement cost(const traced_batch& batch) const {
    if (batch.roughly_placed) return polls.between(0, 0);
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

namespace detail {

// The part of a span that any of the jobs covers. They are sorted by start.
inline std::uint64_t time_covered(std::uint64_t begin_ns, std::uint64_t end_ns,
                                  std::span<const gpu_job> jobs) {
  std::uint64_t covered_ns = 0;
  for (const gpu_job& job : jobs) {
    const std::uint64_t from = std::max(job.start_ns, begin_ns);
    const std::uint64_t to = std::min(job.end_ns.value_or(end_ns), end_ns);
    if (to <= from) continue;
    covered_ns += to - from;
    begin_ns = to;
  }
  return covered_ns;
}

}  // namespace detail
}  // namespace gputap::inline v2
