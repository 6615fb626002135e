// The jobs that run during a one-shot trace.
#pragma once

#include <gputap/core/observer.hpp>

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

namespace gputap::inline v2::detail {

// Thread-safe. Between traces it only follows which jobs are on the rings.
class job_watch final : public device_observer {
 public:
  job_watch() { finished_.reserve(most_jobs); }

  void begin(std::uint64_t now_ns) {
    const std::lock_guard lock{mutex_};
    since_ns_ = now_ns;
    complete_ = now_ns >= doubtful_until_ns_;
    finished_.clear();
  }

  void end() {
    const std::lock_guard lock{mutex_};
    since_ns_ = UINT64_MAX;
  }

  // Those that have run since `begin`, finished or not. Empty if any may be missing.
  std::optional<std::vector<gpu_job>> jobs(std::uint64_t now_ns) const {
    const std::lock_guard lock{mutex_};
    if (!complete_) return std::nullopt;
    std::vector<gpu_job> all = finished_;
    for (auto [id, job] : on_rings_) {
      bool is_running = true;
      for (const gpu_job& other : all) {
        if (other.engine != job.engine || other.device != job.device) continue;
        is_running &= other.end_ns.has_value();
        job.start_ns = std::max(job.start_ns, other.end_ns.value_or(0));
      }
      if (is_running && job.start_ns < now_ns) all.push_back(std::move(job));
    }
    return all;
  }

  void job_handed_over(std::uint64_t id, const gpu_job& job) override {
    const std::lock_guard lock{mutex_};
    on_rings_.insert_or_assign(id, job);
  }

  void job_finished(std::uint64_t id, const gpu_job& job) override {
    const std::lock_guard lock{mutex_};
    on_rings_.erase(id);
    if (job.end_ns <= since_ns_) return;
    complete_ &= finished_.size() < most_jobs;
    if (complete_) finished_.push_back(job);
  }

  void job_forgotten(std::uint64_t id) override {
    const std::lock_guard lock{mutex_};
    on_rings_.erase(id);
    complete_ = false;
  }

  void job_missed(std::uint64_t end_ns) override {
    const std::lock_guard lock{mutex_};
    complete_ &= end_ns <= since_ns_;
  }

  void jobs_lost(std::uint64_t time_ns) override {
    const std::lock_guard lock{mutex_};
    on_rings_.clear();
    doubtful_until_ns_ = time_ns + longest_job_ns;
    complete_ &= doubtful_until_ns_ <= since_ns_;
  }

 private:
  static constexpr std::size_t most_jobs = 4096;
  // A job whose events were lost may still be running. Drivers reset the GPU after about this.
  static constexpr std::uint64_t longest_job_ns = 10'000'000'000;

  mutable std::mutex mutex_;
  std::uint64_t since_ns_ = UINT64_MAX;
  std::uint64_t doubtful_until_ns_ = 0;
  bool complete_ = true;
  std::vector<gpu_job> finished_;
  std::map<std::uint64_t, gpu_job> on_rings_;  // By id, so oldest first.
};

}  // namespace gputap::inline v2::detail
