// The jobs of each engine, in memory that does not grow with their number.
#pragma once

#include <gputap/analysis/histogram.hpp>
#include <gputap/analysis/jobs.hpp>

#include <map>

namespace gputap::inline v2::detail {

struct engine_summary {
  std::string device{};
  std::string engine{};
  std::uint64_t count = 0;
  std::uint64_t own = 0;  // Submitted by a thread of the recorded process.
  std::uint64_t estimated = 0;
  std::uint64_t unknown_wait = 0;
  std::uint64_t busy_ns = 0;
  std::optional<duration_spread> spans{};
  std::optional<duration_spread> waits{};
};

class job_summarizer {
 public:
  explicit job_summarizer(const capture_info& info) : ownership_{info} {}

  void add(const gpu_job& job) {
    tally& mine = engines_[{job.device, job.engine}];
    const std::uint64_t span_ns = time_between(job.start_ns, job.end_ns).value_or(0);
    mine.spans.add(span_ns);
    mine.busy.add(job.start_ns, job.start_ns + span_ns);
    if (const std::optional<std::uint64_t> wait_ns = queue_wait_ns(job)) mine.waits.add(*wait_ns);
    mine.own += ownership_.is_own(job) ? 1 : 0;
    mine.estimated += job.estimated ? 1 : 0;
  }

  // In order of device, then of engine.
  std::vector<engine_summary> finish() {
    std::vector<engine_summary> out;
    out.reserve(engines_.size());
    for (auto& [key, mine] : engines_) {
      out.push_back({key.first, key.second, mine.spans.count(), mine.own, mine.estimated,
                     mine.spans.count() - mine.waits.count(), mine.busy.total_ns(),
                     mine.spans.spread(), mine.waits.spread()});
    }
    return out;
  }

 private:
  struct tally {
    duration_histogram spans;
    duration_histogram waits;
    job_time busy;
    std::uint64_t own = 0;
    std::uint64_t estimated = 0;
  };

  job_ownership ownership_;
  std::map<std::pair<std::string, std::string>, tally> engines_;
};

}  // namespace gputap::inline v2::detail
