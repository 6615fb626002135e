// Tells the recorded process's jobs from others'.
#pragma once

#include <gputap/capture/contents.hpp>

#include <set>

namespace gputap::inline v2::detail {

class job_ownership {
 public:
  explicit job_ownership(const capture_info& info) : own_tids_{info.pid} {
    for (const captured_thread& thread : info.threads) own_tids_.insert(thread.tid);
    own_tids_.erase(0);
  }

  // The jobs inside a one-shot trace are not marked, so they go by the threads of those that are.
  void learn_from(const gpu_job& job) {
    if (job.own && job.tid != 0) own_tids_.insert(job.tid);
  }

  bool is_own(const gpu_job& job) const { return job.own || own_tids_.contains(job.tid); }

 private:
  std::set<std::int32_t> own_tids_;
};

}  // namespace gputap::inline v2::detail
