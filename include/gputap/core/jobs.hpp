// A GPU's jobs, and how they get from a source to whoever records them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace gputap::inline v1 {

// Members are only ever appended.
struct gpu_job {
  std::string device{};  // Empty where the kernel's events do not say.
  std::string engine{};  // The driver's name for the ring.
  std::int32_t tid = 0;  // The thread that submitted it; 0 if that was not seen.
  std::optional<std::uint64_t> client_id{};  // As in fdinfo, where the events give it.

  std::optional<std::uint64_t> submit_ns{};  // Empty if it was not seen.
  std::optional<std::uint64_t> run_ns{};     // When it was handed to the ring, likewise.
  std::uint64_t start_ns = 0;                // When the ring had finished what was ahead of it.
  std::optional<std::uint64_t> end_ns{};     // Empty only for a job that outlasts a one-shot trace.
  bool estimated = false;                    // The events give `start_ns` or `end_ns` only roughly.

  bool operator==(const gpu_job&) const = default;
};

namespace detail {

// Called by whichever thread reads the source, under the source's lock if it is shared.
class device_observer {
 public:
  virtual ~device_observer() = default;

  // It may now be running. It has no end yet, and its start is the earliest possible.
  virtual void job_handed_over(std::uint64_t /*id*/, const gpu_job& /*job*/) {}
  virtual void job_finished(std::uint64_t id, const gpu_job& job) = 0;
  virtual void job_forgotten(std::uint64_t /*id*/) {}  // It has ended, unseen.
  virtual void jobs_lost(std::uint64_t time_ns) = 0;   // At some time up to then.
};

// Subscribes for as long as the observer lives. False when the source has nothing to tell.
template <class Source>
bool observe(Source& source, const std::weak_ptr<device_observer>& observer) {
  if constexpr (requires { source.observe(observer); }) {
    return source.observe(observer);
  } else {
    return false;
  }
}

}  // namespace detail
}  // namespace gputap::inline v1
