// Gives a one-shot trace in which nothing was flagged its frame's passes as batches. Their times
// come from the GPU some frames later, so only a capture's reader has both them and the polls.
#pragma once

#include <gputap/capture/job_ownership.hpp>

#include <map>
#include <numeric>
#include <tuple>

namespace gputap::inline v2::detail {

// Play the capture to it twice, since a trace may come before or after its frame's passes.
class traced_passes : public skimming_visitor {
 public:
  static constexpr std::size_t most_batches = 4096;  // Of one frame.

  explicit traced_passes(const capture_info& info) : info_{info}, ownership_{info} {}

  static bool lacks_batches(const one_shot_trace& trace) {
    return trace.batches.empty() && trace.frame != 0;
  }

  void begin_second_play() { knows_frames_ = true; }

  void one_shot(std::uint32_t /*set*/, const one_shot_trace& trace) {
    if (lacks_batches(trace)) frames_.try_emplace(trace.frame);
  }
  void job(const gpu_job& one) { ownership_.learn_from(one); }
  void gpu_span(const captured_gpu_span& span) { add(span, 0); }
  void gpu_pass(const captured_gpu_pass& pass) {
    if (!pass.is_group) add(pass, pass.parent);
  }

  // A frame's passes go to the first trace of it.
  void join(one_shot_trace& trace) {
    auto found = frames_.extract(trace.frame);
    if (found.empty()) return;
    frame_work& work = found.mapped();
    batch_list& best = work.passes.batches.empty() ? work.wrappers : work.passes;
    if (best.has_overflowed) trace.cut = trace_cut::overflow;
    trace.batches = std::move(best.batches);
    std::ranges::sort(trace.batches, {}, [](const traced_batch& batch) {
      return std::tuple{batch.begin_ns.value_or(UINT64_MAX), batch.flagged_ns, batch.end_ns};
    });
    tell_other_work_apart(trace, work);
  }

 private:
  struct batch_list {
    std::vector<traced_batch> batches;
    bool has_overflowed = false;
  };

  struct frame_work {
    batch_list passes;  // With the app's own GPU scopes.
    batch_list wrappers;
    std::uint64_t begin_ns = UINT64_MAX;  // Of all that is timed.
    std::uint64_t end_ns = 0;
    bool is_placed = true;  // All has times, and they are where they seem.
  };

  void add(const captured_gpu_span& span, std::uint32_t label) {
    const auto found = knows_frames_ ? frames_.find(span.frame) : frames_.end();
    if (found == frames_.end()) return;
    frame_work& work = found->second;
    work.is_placed &= !span.failure && !span.roughly_placed;
    if (!span.failure) {
      work.begin_ns = std::min(work.begin_ns, span.begin_ns);
      work.end_ns = std::max(work.end_ns, span.end_ns);
    }
    batch_list& list = span.is_wrapper ? work.wrappers : work.passes;
    list.has_overflowed |= list.batches.size() == most_batches;
    if (!list.has_overflowed) list.batches.push_back(batch_of(span, label));
  }

  traced_batch batch_of(const captured_gpu_span& span, std::uint32_t label) {
    traced_batch batch{.name = info_.names[span.name],
                       .tid = info_.threads[span.thread].tid,
                       .flagged_ns = span.issued_ns,
                       .estimated = false,
                       .engine = info_.names[span.queue],
                       .is_pass = true,
                       .failure = span.failure};
    if (label != 0) batch.label = info_.names[label];
    if (span.failure) return batch;
    batch.begin_ns = span.begin_ns;
    batch.end_ns = span.end_ns;
    batch.roughly_placed = span.roughly_placed;
    batch.may_hold_idle = span.may_hold_idle;
    for (const captured_value& one : span.values) {
      std::shared_ptr<const counter_info>& counter = counters_[{one.set, one.counter}];
      if (counter == nullptr) {
        counter = std::make_shared<counter_info>(info_.counter_sets[one.set][one.counter]);
      }
      if (!counter->internal) batch.statistics.push_back({counter, one.value});
    }
    return batch;
  }

  // With no flag, the recorder took every job for other work. The frame's own are this process's
  // that ran mostly between its first timestamp and its last.
  void tell_other_work_apart(one_shot_trace& trace, const frame_work& work) const {
    if (!trace.unflagged || !work.is_placed) return trace.unflagged.reset();
    std::vector<gpu_job>& jobs = *trace.unflagged;
    std::erase_if(jobs, [&](const gpu_job& job) {
      const std::uint64_t middle_ns = std::midpoint(job.start_ns, job.end_ns.value_or(UINT64_MAX));
      return ownership_.is_own(job) && work.begin_ns <= middle_ns && middle_ns <= work.end_ns;
    });
    for (traced_batch& batch : trace.batches) {
      if (!batch.begin_ns || !batch.end_ns) continue;
      if (*batch.begin_ns < trace.begin_ns || *batch.end_ns > trace.end_ns) continue;
      batch.overlapped_ns = time_covered(*batch.begin_ns, *batch.end_ns, jobs);
    }
  }

  const capture_info& info_;
  job_ownership ownership_;
  std::map<std::uint64_t, frame_work> frames_;  // Those that were traced, by number.
  // Copies, by set and position, since a trace may outlive its capture.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::shared_ptr<const counter_info>> counters_;
  bool knows_frames_ = false;
};

}  // namespace gputap::inline v2::detail
