// One piece of work that a GPU ran.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace gputap::inline v2 {

// Members are only ever appended.
struct gpu_job {
  std::string device{};  // Empty where the kernel's events do not say.
  std::string engine{};  // The driver's name for the ring.
  std::int32_t tid = 0;  // The thread that submitted it; 0 if that was not seen.
  std::optional<std::uint64_t> client_id{};  // As in fdinfo, where the events give it.

  std::optional<std::uint64_t> submit_ns{};  // Empty if it was not seen.
  std::optional<std::uint64_t> run_ns{};     // When it was handed to the ring, if that was seen.
  std::uint64_t start_ns = 0;                // When the ring had finished what was ahead of it.
  std::optional<std::uint64_t> end_ns{};     // Empty only for a job that outlasts a one-shot trace.
  bool estimated = false;                    // The events give `start_ns` or `end_ns` only roughly.
  bool own = false;  // In a capture: a thread of the recorded process submitted it.

  bool operator==(const gpu_job&) const = default;
};

}  // namespace gputap::inline v2
