// The jobs of each engine, in memory that does not grow with their number.
#pragma once

#include <gputap/analysis/histogram.hpp>
#include <gputap/capture/contents.hpp>

#include <map>
#include <set>

namespace gputap::inline v2::detail {

inline std::optional<std::uint64_t> time_between(std::optional<std::uint64_t> begin_ns,
                                                 std::optional<std::uint64_t> end_ns) {
  if (!begin_ns || !end_ns) return std::nullopt;
  return *end_ns - std::min(*begin_ns, *end_ns);
}

inline std::optional<std::uint64_t> queue_wait_ns(const gpu_job& job) {
  return time_between(job.submit_ns, job.start_ns);
}

inline std::string engine_label(std::string_view device, std::string_view engine) {
  const std::string_view name = engine.empty() ? "(no name)" : engine;
  return device.empty() ? std::string{name} : concat(name, " (", device, ")");
}

// How much time spans cover, counting overlaps once. They come roughly in the order of their ends,
// so only the latest stretches are kept, and a span is cut off where it reaches behind those.
class covered_time {
 public:
  void add(std::uint64_t begin_ns, std::uint64_t end_ns) {
    begin_ns = std::max(begin_ns, forgotten_until_ns_);
    if (end_ns <= begin_ns) return;
    auto next = begin_by_end_.lower_bound(begin_ns);
    for (; next != begin_by_end_.end() && next->second <= end_ns;
         next = begin_by_end_.erase(next)) {
      total_ns_ -= next->first - next->second;
      begin_ns = std::min(begin_ns, next->second);
      end_ns = std::max(end_ns, next->first);
    }
    begin_by_end_.emplace_hint(next, end_ns, begin_ns);
    total_ns_ += end_ns - begin_ns;
    if (begin_by_end_.size() <= most_stretches) return;
    forgotten_until_ns_ = begin_by_end_.begin()->first;
    begin_by_end_.erase(begin_by_end_.begin());
  }

  std::uint64_t total_ns() const noexcept { return total_ns_; }

 private:
  static constexpr std::size_t most_stretches = 4096;

  std::map<std::uint64_t, std::uint64_t> begin_by_end_;
  std::uint64_t forgotten_until_ns_ = 0;
  std::uint64_t total_ns_ = 0;
};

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
  explicit job_summarizer(const capture_info& info) : own_tids_{info.pid} {
    for (const captured_thread& thread : info.threads) own_tids_.insert(thread.tid);
    own_tids_.erase(0);
  }

  void add(const gpu_job& job) {
    tally& mine = engines_[{job.device, job.engine}];
    const std::uint64_t span_ns = time_between(job.start_ns, job.end_ns).value_or(0);
    mine.spans.add(span_ns);
    mine.busy.add(job.start_ns, job.start_ns + span_ns);
    if (const std::optional<std::uint64_t> wait_ns = queue_wait_ns(job)) mine.waits.add(*wait_ns);
    mine.own += job.own ? 1 : own_tids_.count(job.tid);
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
    covered_time busy;
    std::uint64_t own = 0;
    std::uint64_t estimated = 0;
  };

  std::set<std::int32_t> own_tids_;
  std::map<std::pair<std::string, std::string>, tally> engines_;
};

}  // namespace gputap::inline v2::detail
