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

// Another process's client is kept out of the capture until it is seen to use the GPU.
//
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
    for (auto& [key, known] : clients_) {
      const gpu_client& client = known.arrival.client;
      if (job.client_id ? job.client_id == client.id : job.tid == client.user_pid) {
        set_active(known, true);
      }
    }
  }

  void jobs_lost(std::uint64_t time_ns) override {
    const std::lock_guard lock{mutex_};
    if (time_ns >= since_ns_) lost_ns_ = time_ns;
  }

  void client_changed(const client_event& event, bool is_own) override {
    const std::lock_guard lock{mutex_};
    const auto [entry, is_new] = clients_.try_emplace(key_of(event.client));
    known_client& known = entry->second;
    if (!event.arrived) {
      if (known.is_written) queue_departure(known, event.time_ns);
      set_active(known, false);
      clients_.erase(entry);
    } else if (is_new) {
      known = {{event.time_ns, true, as_kept(event.client)}, is_own};
      set_active(known, is_own);
    }
  }

  void clients_worked(std::span<const gpu_client* const> workers) override {
    const std::lock_guard lock{mutex_};
    for (const gpu_client* const worker : workers) {
      const auto found = clients_.find(key_of(*worker));
      if (found != clients_.end()) found->second.has_worked = true;
    }
    for (auto& [key, known] : clients_) {
      set_active(known, std::exchange(known.has_worked, false) || known.is_own);
    }
  }

  void clients_ran(const usage_interval& everyone) override {
    const std::lock_guard lock{mutex_};
    if (!queue(everyone)) ++lost_intervals_;
  }

  void note_slow_frame(std::uint64_t now_ns) {
    const std::lock_guard lock{mutex_};
    slow_ = slow_stretch{slow_ ? slow_->first_ns : now_ns, now_ns};
  }

  std::optional<slow_stretch> take_slow_frames() override {
    const std::lock_guard lock{mutex_};
    return std::exchange(slow_, std::nullopt);
  }

  struct pending_events {
    std::vector<queued_chunk> chunks;
    // Set if they have changed: the arrivals that a capture which starts after these should have.
    // They are of this process's clients, and of those that worked in the latest interval.
    std::optional<std::string> present;
  };

  pending_events take() {
    const std::lock_guard lock{mutex_};
    if (lost_ns_) queue(job_gap{*lost_ns_});
    lost_ns_.reset();
    if (lost_events_ != 0 || lost_intervals_ != 0) queue(take_losses());
    pending_events out{std::exchange(chunks_, {}), {}};
    if (std::exchange(has_new_present_, false)) {
      std::string& present = out.present.emplace();
      for (const auto& [key, known] : clients_) {
        if (known.is_active) present += encode_record(known.arrival);
      }
    }
    return out;
  }

 private:
  struct known_client {
    client_event arrival{};
    bool is_own = false;
    bool is_written = false;  // Its arrival has been queued, or counted as lost.
    bool is_active = false;
    bool has_worked = false;  // Only within `clients_worked`.
  };

  // With no id, a client is known by its holder.
  static std::string key_of(const gpu_client& client) {
    const std::int32_t holder = client.id || client.pids.empty() ? 0 : client.pids.front();
    return field_writer{}(client.driver, client.device, client.id, holder).bytes();
  }

  // A launcher or a service manager may hold the descriptor too, and does not use it.
  static gpu_client as_kept(gpu_client client) {
    std::erase_if(client.pids, [&](std::int32_t pid) { return pid != client.user_pid; });
    client.engines.clear();
    client.memory.clear();
    return client;
  }

  void set_active(known_client& known, bool is_active) {
    has_new_present_ |= std::exchange(known.is_active, is_active) != is_active;
    if (is_active && !std::exchange(known.is_written, true) && !queue(known.arrival)) {
      ++lost_events_;
    }
  }

  // A flight recorder may save the departure of a client whose work it has long forgotten, so that
  // of an idle one says only which client it was.
  void queue_departure(const known_client& known, std::uint64_t time_ns) {
    const gpu_client& client = known.arrival.client;
    client_event departure{time_ns, false, client};
    if (!known.is_active) {
      departure.client = {.driver = client.driver, .device = client.device, .id = client.id};
    }
    if (!queue(departure)) ++lost_events_;
  }

  error take_losses() {
    return make_error(
        std::errc::no_buffer_space, "record the GPU's clients",
        concat(std::to_string(std::exchange(lost_events_, 0)), " arrivals and departures and ",
               std::to_string(std::exchange(lost_intervals_, 0)),
               " intervals of their use were lost while nothing could be written"),
        "Record to a faster disk");
  }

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

  std::uint64_t since_ns_;
  bool is_simulated_;
  std::mutex mutex_;
  std::vector<queued_chunk> chunks_;
  std::map<std::string, known_client> clients_;  // Those that are open now.
  bool has_new_present_ = false;
  std::optional<slow_stretch> slow_;
  std::optional<std::uint64_t> lost_ns_;
  std::uint64_t lost_events_ = 0;
  std::uint64_t lost_intervals_ = 0;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
