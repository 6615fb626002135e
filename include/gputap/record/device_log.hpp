// The jobs that have ended, and the clients that have come or gone, since the sampler last wrote.
#pragma once

#include <gputap/capture/encoding.hpp>
#include <gputap/core/observer.hpp>

#include <mutex>

namespace gputap::inline v1::detail {

// Thread-safe, since a region on any thread may be the one that drains a shared stream.
class device_log final : public device_observer {
 public:
  explicit device_log(std::uint64_t since_ns) noexcept : since_ns_{since_ns} {}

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

  void client_changed(const client_event& event) override {
    field_writer fields;
    client_fields(fields, event);
    fields(bytes_in(std::span{event.client.pids}));
    const std::lock_guard lock{mutex_};
    clients_(fields.bytes());
  }

  struct news {
    field_writer jobs;
    field_writer clients;
    std::optional<std::uint64_t> lost_ns;
  };

  news take() {
    const std::lock_guard lock{mutex_};
    return {std::exchange(jobs_, {}), std::exchange(clients_, {}), std::exchange(lost_ns_, {})};
  }

 private:
  static constexpr std::size_t most_bytes = std::size_t{8} << 20;

  std::uint64_t since_ns_;
  std::mutex mutex_;
  field_writer jobs_;
  field_writer clients_;
  std::optional<std::uint64_t> lost_ns_;
};

}  // namespace gputap::inline v1::detail
