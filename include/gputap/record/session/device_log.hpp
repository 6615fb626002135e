// The jobs that have ended, and what clients have done, since the collector last wrote.
#pragma once

#include <gputap/capture/encoding.hpp>
#include <gputap/core/observer.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <map>
#include <mutex>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Thread-safe, since a region on any thread may be the one that drains a shared stream.
class device_log final : public device_observer {
 public:
  // In a simulation, threads' ids are not this kernel's.
  device_log(std::uint64_t since_ns, bool is_simulated) noexcept
      : since_ns_{since_ns}, is_simulated_{is_simulated} {}

  void job_finished(std::uint64_t /*id*/, const gpu_job& job) override {
    if (job.end_ns < since_ns_) return;
    // A driver submits from threads of its own, which record nothing.
    gpu_job committed = job;
    committed.own =
        !is_simulated_ && job.tid > 0 && ::syscall(SYS_tgkill, ::getpid(), job.tid, 0) == 0;
    const std::lock_guard lock{mutex_};
    if (jobs_.bytes().size() < most_bytes) {
      jobs_(encode_job(committed));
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
    const gpu_client& client = event.client;
    const std::string key =
        field_writer{}(client.device, client.id, client.id ? "" : client.process).bytes();
    const std::lock_guard lock{mutex_};
    clients_(fields.bytes());
    if (!event.arrived) {
      present_.erase(key);
    } else if (present_.size() < most_present) {
      present_.emplace(key, fields.bytes());
    }
  }

  void clients_ran(const usage_interval& everyone) override {
    field_writer clients;
    for (const client_usage& use : everyone.clients) {
      field_writer one;
      usage_fields(one, use);
      clients(one.bytes());
    }
    field_writer fields;
    interval_fields(fields, everyone);
    fields(clients.bytes());
    const std::lock_guard lock{mutex_};
    if (usage_.bytes().size() < most_bytes) usage_(fields.bytes());
  }

  struct pending_events {
    field_writer jobs;
    field_writer clients;
    field_writer usage;
    std::optional<std::uint64_t> lost_ns;
    field_writer present;  // If `clients` has any: the arrivals of all that have not left.
  };

  pending_events take() {
    const std::lock_guard lock{mutex_};
    field_writer present;
    if (!clients_.bytes().empty()) {
      for (const auto& [key, arrival] : present_) present(arrival);
    }
    return {std::exchange(jobs_, {}), std::exchange(clients_, {}), std::exchange(usage_, {}),
            std::exchange(lost_ns_, {}), std::move(present)};
  }

 private:
  static constexpr std::size_t most_bytes = std::size_t{8} << 20;
  static constexpr std::size_t most_present = 256;

  std::uint64_t since_ns_;
  bool is_simulated_;
  std::mutex mutex_;
  field_writer jobs_;
  field_writer clients_;
  field_writer usage_;
  std::map<std::string, std::string> present_;
  std::optional<std::uint64_t> lost_ns_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
