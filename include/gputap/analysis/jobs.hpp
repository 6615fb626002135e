// What the report and the exports both work out from a job.
#pragma once

#include <gputap/analysis/covered_time.hpp>
#include <gputap/capture/job_ownership.hpp>

#include <map>
#include <set>

namespace gputap::inline v2::detail {

inline std::optional<std::uint64_t> time_between(std::optional<std::uint64_t> begin_ns,
                                                 std::optional<std::uint64_t> end_ns) {
  if (!begin_ns || !end_ns) return std::nullopt;
  return *end_ns - std::min(*begin_ns, *end_ns);
}

inline std::optional<std::uint64_t> queue_wait_ns(const gpu_job& job) {
  return time_between(job.submit_ns, job.start_ns);
}

inline std::string engine_label(std::string_view device, std::string_view engine) {
  const std::string_view name = engine.empty() ? "(no name)" : engine;
  return device.empty() ? std::string{name} : concat(name, " (", device, ")");
}

// Jobs come roughly in the order of their ends.
using job_time = covered_time<4096>;

}  // namespace gputap::inline v2::detail
