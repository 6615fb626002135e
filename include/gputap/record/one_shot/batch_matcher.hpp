// Works out when each flagged batch ran, and what else ran meanwhile.
#pragma once

#include <gputap/capture/one_shot_trace.hpp>

namespace gputap::inline v2::detail {

// What polling its fence showed: it signalled after the first time, and by the second.
struct fence_sighting {
  std::uint64_t pending_ns = 0;
  std::optional<std::uint64_t> signaled_ns{};
};

// How far a job's last event can be from the moment that its fence shows as signalled.
inline constexpr std::uint64_t fence_slack_ns = 200'000;

// A batch's job is the one that ended as its fence signalled. Drivers may submit from a thread of
// their own, so the flagging thread only breaks ties.
inline std::optional<std::size_t> job_of(const traced_batch& batch, const fence_sighting& fence,
                                         std::span<const gpu_job> jobs) {
  if (!fence.signaled_ns) return std::nullopt;
  std::optional<std::size_t> best;
  std::tuple<bool, std::uint64_t, std::uint64_t> best_rank;
  std::size_t candidates = 0;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const std::uint64_t end_ns = jobs[i].end_ns.value_or(UINT64_MAX);
    const std::uint64_t miss_ns = std::max(end_ns, *fence.signaled_ns) - *fence.signaled_ns +
                                  fence.pending_ns - std::min(end_ns, fence.pending_ns);
    if (!jobs[i].end_ns || miss_ns > fence_slack_ns) continue;
    const std::uint64_t submit_ns = jobs[i].submit_ns.value_or(0);
    if (jobs[i].tid == batch.tid && submit_ns > batch.flagged_ns) continue;  // A later batch's.
    const std::tuple rank{
        jobs[i].tid != batch.tid, miss_ns,
        std::max(submit_ns, batch.flagged_ns) - std::min(submit_ns, batch.flagged_ns)};
    if (++candidates != 1 && rank >= best_rank) continue;
    best = i;
    best_rank = rank;
  }
  return candidates > 1 && std::get<0>(best_rank) ? std::nullopt : best;
}

// Sets each batch's times, and `trace.unflagged`. `jobs` is all that ran, if that is known.
inline void match_batches(one_shot_trace& trace, std::span<const fence_sighting> fences,
                          std::optional<std::vector<gpu_job>> jobs) {
  std::vector<traced_batch>& batches = trace.batches;
  std::vector<bool> matched(batches.size());
  for (std::size_t i = 0; i < batches.size(); ++i) {
    batches[i].end_ns = fences[i].signaled_ns;
    if (!jobs) continue;
    const std::optional<std::size_t> found = job_of(batches[i], fences[i], *jobs);
    if (!found) continue;
    const auto job = jobs->begin() + static_cast<std::ptrdiff_t>(*found);
    matched[i] = true;
    batches[i].begin_ns = job->start_ns;
    batches[i].end_ns = job->end_ns;
    batches[i].estimated = job->estimated;
    batches[i].engine = job->engine;
    jobs->erase(job);
  }
  // A batch that has not finished cannot be told from the other work.
  if (!std::ranges::all_of(
          fences, [](const fence_sighting& fence) { return fence.signaled_ns.has_value(); })) {
    jobs.reset();
  }
  if (jobs) std::ranges::sort(*jobs, {}, &gpu_job::start_ns);

  for (std::size_t i = 0; i < batches.size(); ++i) {
    traced_batch& batch = batches[i];
    if (!batch.end_ns) continue;
    const std::uint64_t end_ns = *batch.end_ns;
    if (matched[i]) {
      if (jobs) batch.overlapped_ns = time_covered(batch.begin_ns.value_or(end_ns), end_ns, *jobs);
      continue;
    }
    std::uint64_t begin_ns = std::min(batch.flagged_ns, end_ns);
    for (const traced_batch& earlier : std::span{batches}.first(i)) {
      if (earlier.end_ns && earlier.end_ns <= end_ns)
        begin_ns = std::max(begin_ns, *earlier.end_ns);
    }
    batch.begin_ns = begin_ns;
  }
  trace.unflagged = std::move(jobs);
}

}  // namespace gputap::inline v2::detail
