// The jobs that have ended, and what clients have done, since the collector last wrote.
#pragma once

#include <gputap/capture/records.hpp>
#include <gputap/core/observer.hpp>
#include <gputap/record/rings/directory.hpp>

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
    gpu_job marked = job;
    marked.own =
        !is_simulated_ && job.tid > 0 && ::syscall(SYS_tgkill, ::getpid(), job.tid, 0) == 0;
    const std::lock_guard lock{mutex_};
    if (!queue(marked)) lost_ns_ = job.end_ns;
  }

  void jobs_lost(std::uint64_t time_ns) override {
    const std::lock_guard lock{mutex_};
    if (time_ns >= since_ns_) lost_ns_ = time_ns;
  }

  void client_changed(const client_event& event, bool /*is_own*/) override {
    const gpu_client& client = event.client;
    const std::string key =
        field_writer{}(client.device, client.id, client.id ? "" : client.process).bytes();
    const std::lock_guard lock{mutex_};
    queue(event);
    if (!event.arrived) {
      present_.erase(key);
    } else if (present_.size() < most_present) {
      present_.emplace(key, encode_record(event));
    }
  }

  void clients_ran(const usage_interval& everyone) override {
    const std::lock_guard lock{mutex_};
    queue(everyone);
  }

  struct pending_events {
    std::vector<queued_chunk> chunks;
    // Set if a client came or went: the arrivals of all that have not left.
    std::optional<std::string> present;
  };

  pending_events take() {
    const std::lock_guard lock{mutex_};
    if (lost_ns_) queue(job_gap{*lost_ns_});
    lost_ns_.reset();
    pending_events out{std::exchange(chunks_, {}), {}};
    for (const queued_chunk& chunk : out.chunks) {
      if (chunk.type != record_kind<client_event>::type) continue;
      std::string& present = out.present.emplace();
      for (const auto& [key, arrival] : present_) present += arrival;
    }
    return out;
  }

 private:
  // Each kind has one chunk, so a flood of one kind cannot crowd out another. False if it is full.
  template <class Record>
  bool queue(const Record& record) {
    std::size_t at = 0;
    while (at < chunks_.size() && chunks_[at].type != record_kind<Record>::type) ++at;
    if (at == chunks_.size()) chunks_.push_back({record_kind<Record>::type});
    if (chunks_[at].payload.size() >= most_bytes) return false;
    chunks_[at].payload += encode_record(record);
    return true;
  }

  static constexpr std::size_t most_bytes = std::size_t{8} << 20;
  static constexpr std::size_t most_present = 256;

  std::uint64_t since_ns_;
  bool is_simulated_;
  std::mutex mutex_;
  std::vector<queued_chunk> chunks_;
  std::map<std::string, std::string> present_;
  std::optional<std::uint64_t> lost_ns_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
