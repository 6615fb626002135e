// The jobs that have ended since the sampler last wrote them to the capture.
#pragma once

#include <gputap/capture/encoding.hpp>

#include <mutex>

namespace gputap::inline v1::detail {

// Thread-safe, since a region on any thread may be the one that drains a shared stream.
class job_log final : public device_observer {
 public:
  explicit job_log(std::uint64_t since_ns) noexcept : since_ns_{since_ns} {}

  void job_finished(std::uint64_t /*id*/, const gpu_job& job) override {
    if (job.end_ns < since_ns_) return;
    const std::lock_guard lock{mutex_};
    if (jobs_.bytes().size() < most_bytes) {
      jobs_(encode_job(job));
    } else {
      lost_ns_ = job.end_ns;
    }
  }

  void jobs_lost(std::uint64_t time_ns) override {
    const std::lock_guard lock{mutex_};
    if (time_ns >= since_ns_) lost_ns_ = time_ns;
  }

  struct news {
    field_writer jobs;
    std::optional<std::uint64_t> lost_ns;
  };

  news take() {
    const std::lock_guard lock{mutex_};
    return {std::exchange(jobs_, {}), std::exchange(lost_ns_, {})};
  }

 private:
  static constexpr std::size_t most_bytes = std::size_t{8} << 20;

  std::uint64_t since_ns_;
  std::mutex mutex_;
  field_writer jobs_;
  std::optional<std::uint64_t> lost_ns_;
};

}  // namespace gputap::inline v1::detail
