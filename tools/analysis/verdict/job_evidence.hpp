// The jobs that each frame submitted, and those of other processes that ran during it.
#pragma once

#include <gputap/analysis/frame_gpu_times.hpp>
#include <gputap/analysis/frame_table.hpp>
#include <gputap/analysis/jobs.hpp>

namespace gputap::inline v2::detail {

// The frames from this one on may have GPU work that runs during frame `index`.
inline std::size_t first_in_flight(std::size_t index) {
  return index - std::min(index, most_in_flight);
}

// The jobs that one frame submitted.
struct frame_jobs {
  span_extent extent{};
  std::uint64_t busy_ns = 0;
  bool is_doubtful = false;
};

// The engines that the recorded process submits to. Others' jobs delay it only there.
using engine_set = std::set<std::pair<std::string, std::string>>;  // Of devices and engines.

class job_evidence {
 public:
  job_evidence(const capture_info& info, const frame_table& frames, engine_set own_engines)
      : ownership{info}, frames_{frames}, own_engines_{std::move(own_engines)} {}

  job_ownership ownership;

  void add(const gpu_job& job) {
    const std::uint64_t end_ns = job.end_ns.value_or(job.start_ns);
    if (ownership.is_own(job)) {
      const std::uint64_t submit_ns = job.submit_ns.value_or(job.start_ns);
      if (const std::optional<std::size_t> index = frames_.stream.at_time(submit_ns)) {
        frame_jobs mine = jobs_of(*index);
        mine.busy_ns += newly_covered_ns(*index, job.start_ns, end_ns);
        mine.extent.widen(submit_ns, job.start_ns, end_ns);
        // Jobs after a frame's end are those of lost frames, or of none.
        mine.is_doubtful |= job.estimated || submit_ns > frames_[*index].end_ns;
        store(*index, mine);
      }
    } else if (own_engines_.contains({job.device, job.engine})) {
      frames_.stream.for_each_overlap(job.start_ns, end_ns, [&](std::size_t index, double ns) {
        others_ns_.set(index, {others_ns_.get(index, 0) + static_cast<std::uint64_t>(ns)});
        if (frames_.is_detailed(index)) submitters_[index][{job.tid, job.client_id}] += ns;
      });
    }
    last_job_ns_ = std::max(last_job_ns_, end_ns);
  }

  void jobs_lost(std::uint64_t time_ns) {
    job_gaps_.emplace_back(std::min(last_job_ns_, time_ns), time_ns);
    last_job_ns_ = std::max(last_job_ns_, time_ns);
  }

  void finish() {
    for (const auto& [from_ns, to_ns] : job_gaps_) doubt_jobs_between(from_ns, to_ns);
  }

  bool empty() const noexcept { return jobs_.size() == 0; }

  frame_jobs jobs_of(std::size_t index) const {
    if (!jobs_.has(index)) return {};
    const auto [issued, waited, length, idle, is_doubtful] = jobs_.get(index);
    const std::uint64_t issued_ns = frames_.stream.begin_ns(index) + issued;
    return {{issued_ns, issued_ns + waited, issued_ns + waited + length},
            length - idle,
            is_doubtful != 0};
  }

  // How long other processes' jobs held our engines during the frame.
  double others_ns(std::size_t frame) const {
    return static_cast<double>(others_ns_.get(frame, 0));
  }

  using submitter = std::pair<std::int32_t, std::optional<std::uint64_t>>;  // Thread and client.
  const std::map<submitter, double>* submitters(std::size_t frame) const {
    const auto found = submitters_.find(frame);
    return found == submitters_.end() ? nullptr : &found->second;
  }

 private:
  // As differences, which are small.
  void store(std::size_t index, const frame_jobs& jobs) {
    const auto [issued_ns, begin_ns, done_ns] = jobs.extent;
    jobs_.set(index,
              {issued_ns - frames_.stream.begin_ns(index), begin_ns - issued_ns, done_ns - begin_ns,
               done_ns - begin_ns - jobs.busy_ns, jobs.is_doubtful ? 1U : 0U});
  }

  void doubt_jobs_between(std::uint64_t from_ns, std::uint64_t to_ns) {
    const std::size_t first = frames_.stream.at_time(from_ns).value_or(0);
    for (std::size_t i = first_in_flight(first);
         i < jobs_.size() && frames_.stream.begin_ns(i) <= to_ns; ++i) {
      if (!jobs_.has(i)) continue;
      frame_jobs mine = jobs_of(i);
      mine.is_doubtful = true;
      store(i, mine);
    }
  }

  // A frame's jobs may run side by side on several engines.
  std::uint64_t newly_covered_ns(std::size_t index, std::uint64_t begin_ns, std::uint64_t end_ns) {
    constexpr std::size_t most_open = 64;
    if (job_times_.size() > most_open) job_times_.erase(job_times_.begin());
    job_time& covered = job_times_[index];
    const std::uint64_t before_ns = covered.total_ns();
    covered.add(begin_ns, end_ns);
    return covered.total_ns() - before_ns;
  }

  const frame_table& frames_;
  engine_set own_engines_;
  packed_table<5> jobs_;  // These two are by frame.
  packed_table<1> others_ns_;
  std::map<std::size_t, job_time> job_times_;  // Of the latest frames.
  std::unordered_map<std::size_t, std::map<submitter, double>> submitters_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> job_gaps_;
  std::uint64_t last_job_ns_ = 0;
};

}  // namespace gputap::inline v2::detail
