// How a source reports jobs and clients, which are not counters, to whoever records them.
#pragma once

#include <gputap/core/clients.hpp>
#include <gputap/core/jobs.hpp>

#include <memory>
#include <span>

namespace gputap::inline v2::detail {

// When frames were first and last seen to run late.
struct slow_stretch {
  std::uint64_t first_ns = 0;
  std::uint64_t last_ns = 0;
};

// Called by whichever thread reads the source, under the source's lock if it is shared.
class device_observer {
 public:
  virtual ~device_observer() = default;

  // It may now be running. It has no end yet, and its start is the earliest possible.
  virtual void job_handed_over(std::uint64_t /*id*/, const gpu_job& /*job*/) {}
  virtual void job_finished(std::uint64_t id, const gpu_job& job) = 0;
  virtual void job_forgotten(std::uint64_t /*id*/) {}   // It has ended, but no event said when.
  virtual void job_missed(std::uint64_t /*end_ns*/) {}  // One ended whose start was not seen.
  virtual void jobs_lost(std::uint64_t time_ns) = 0;    // At some time up to then.
  // `is_own` says that this process holds the client.
  virtual void client_changed(const client_event& /*event*/, bool /*is_own*/) {}
  // After each look: the clients that have run on the GPU since the one before.
  virtual void clients_worked(std::span<const gpu_client* const> /*workers*/) {}
  virtual void clients_ran(const usage_interval& /*everyone*/) {}
  // Since the last call. A source that is too dear to read steadily reads what covers them.
  virtual std::optional<slow_stretch> take_slow_frames() { return std::nullopt; }
};

class observer_list {
 public:
  void add(const std::weak_ptr<device_observer>& observer) {
    std::erase_if(observers_, [](const auto& each) { return each.expired(); });
    observers_.push_back(observer);
  }

  template <class Call>
  void tell(Call call) const {
    for (const std::weak_ptr<device_observer>& each : observers_) {
      if (const std::shared_ptr<device_observer> observer = each.lock()) call(*observer);
    }
  }

 private:
  std::vector<std::weak_ptr<device_observer>> observers_;
};

// Subscribes for as long as the observer lives. Returns whether the source reports jobs.
template <class Source>
bool observe(Source& source, const std::weak_ptr<device_observer>& observer) {
  if constexpr (requires { source.observe(observer); }) {
    return source.observe(observer);
  } else {
    return false;
  }
}

}  // namespace gputap::inline v2::detail
