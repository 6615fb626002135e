// What ran around a few chosen frames. Each timeline keeps only its longest slices.
#pragma once

#include "../findings/findings.hpp"

namespace gputap::command {

struct timeline_slice {
  // The page knows these two by number.
  enum class kind : std::uint8_t { scope, frame, wait, gpu_span, own_job, other_job, gap };
  enum class edge : std::uint8_t {
    exact,
    estimated,
    never_ended,
    end_lost,
    begun_earlier,
    may_hold_idle
  };

  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  kind what = kind::scope;
  edge how = edge::exact;
  std::uint32_t lane = 0;                 // A thread, the name of a queue, or one of `engines`.
  std::uint32_t name = 0;                 // For a job, its submitter's tid.
  std::optional<std::uint64_t> number{};  // A frame's, or a job's client's.
};

struct frame_timeline {
  std::size_t index = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  // By length within the timeline, then by lot: of many alike, those kept are spread over them all.
  std::multimap<std::pair<std::uint64_t, std::uint64_t>, timeline_slice> by_length{};
  std::uint64_t left_out = 0;
};

class timeline_gatherer {
 public:
  static constexpr std::size_t most_slices = 2000;

  timeline_gatherer(const findings& found, std::span<const std::size_t> frames)
      : facts_{found.diagnosis.facts()} {
    for (const std::size_t index : frames) timelines.push_back(around(index));
  }

  void add(const captured_scope& scope) {
    const bool never_ended = scope.ending == scope_ending::unfinished;
    const std::uint64_t end_ns =
        never_ended ? std::max(scope.end_ns, facts_.info.end_ns) : scope.end_ns;
    if (!is_wanted(scope.begin_ns, end_ns)) return;
    const kind what = scope.frame != 0                                      ? kind::frame
                      : detail::is_wait(facts_.info.sites[scope.site].role) ? kind::wait
                                                                            : kind::scope;
    const edge how = never_ended                           ? edge::never_ended
                     : scope.ending == scope_ending::lost  ? edge::end_lost
                     : scope.ending == scope_ending::ended ? edge::exact
                                                           : edge::begun_earlier;
    keep({scope.begin_ns, end_ns, what, how, scope.thread, scope.name, scope.frame});
  }

  void add(const captured_gap& gap) {
    keep({gap.begin_ns, gap.end_ns, kind::gap, edge::exact, gap.thread});
  }

  // `level` is how many are around it, as far as that is known.
  void add(const captured_gpu_span& span, std::uint32_t level = 0) {
    if (span.failure) return;
    keep({span.begin_ns, span.end_ns, kind::gpu_span,
          span.may_hold_idle    ? edge::may_hold_idle
          : span.roughly_placed ? edge::estimated
                                : edge::exact,
          span.queue, span.name, span.frame},
         level);
  }

  void add(const gpu_job& job) {
    const std::uint64_t end_ns = job.end_ns.value_or(job.start_ns);
    if (!is_wanted(job.start_ns, end_ns)) return;
    const std::string engine = job.device.empty() ? job.engine : job.engine + ", " + job.device;
    const auto lane =
        static_cast<std::size_t>(std::ranges::find(engines, engine) - engines.begin());
    if (lane == engines.size()) engines.push_back(engine);
    keep({job.start_ns, end_ns, facts_.jobs.ownership.is_own(job) ? kind::own_job : kind::other_job,
          job.estimated ? edge::estimated : edge::exact, static_cast<std::uint32_t>(lane),
          static_cast<std::uint32_t>(job.tid), job.client_id});
  }

  std::vector<frame_timeline> timelines;
  std::vector<std::string> engines;

 private:
  using kind = timeline_slice::kind;
  using edge = timeline_slice::edge;

  // With a typical frame on each side to compare it with, and its own GPU work if that ends soon.
  frame_timeline around(std::size_t index) const {
    const detail::frame_row row = facts_.frames[index];
    const auto margin_ns = static_cast<std::uint64_t>(facts_.frames.usual_ns(index));
    std::uint64_t end_ns = row.end_ns + margin_ns;
    if (!row.has_time) {
      const bool is_last = index + 1 == facts_.frames.size();
      end_ns = is_last ? facts_.info.end_ns : facts_.frames.stream.begin_ns(index + 1);
    } else if (const std::optional<detail::frame_work> work = facts_.gpu.work(index)) {
      end_ns = std::max(end_ns, std::min(work->done_ns, end_ns + 3 * (end_ns - row.begin_ns)));
    }
    return {index, row.begin_ns - std::min(row.begin_ns, margin_ns),
            std::max(end_ns, row.begin_ns + 1)};
  }

  bool is_wanted(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    return std::ranges::any_of(timelines, [&](const frame_timeline& one) {
      return begin_ns <= one.end_ns && end_ns >= one.begin_ns;
    });
  }

  // Of two with the same times the page wants the inner one first, so that gets the lower rank.
  void keep(const timeline_slice& slice, std::uint32_t level = 0) {
    for (frame_timeline& one : timelines) {
      const std::uint64_t from = std::max(slice.begin_ns, one.begin_ns);
      const std::uint64_t to = std::min(slice.end_ns, one.end_ns);
      const bool only_touches = from == to && slice.begin_ns != slice.end_ns;
      if (from > to || only_touches) continue;
      const std::pair rank{to - from,
                           (slice.begin_ns * 0x9e37'79b9'7f4a'7c15 | UINT32_MAX) - level};
      if (one.by_length.size() == most_slices) {
        ++one.left_out;
        if (rank <= one.by_length.begin()->first) continue;
        one.by_length.erase(one.by_length.begin());
      }
      one.by_length.emplace(rank, slice);
    }
  }

  const detail::frame_facts& facts_;
};

}  // namespace gputap::command
