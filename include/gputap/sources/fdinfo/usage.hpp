// Each client's engine time between two looks, as a capture keeps it.
#pragma once

#include <gputap/sources/drm_clients.hpp>

namespace gputap::inline v2::detail {

inline usage_interval usage_in(const client_report& report, std::span<const client_step> steps,
                               int own_pid) {
  usage_interval interval{report.time_ns - report.interval_ns.value_or(0), report.time_ns,
                          report.hidden_processes == 0 && !report.is_partial};
  for (std::size_t i = 0; i < report.clients.size(); ++i) {
    const gpu_client& client = report.clients[i];
    interval.sees_all &= !steps[i].hides_work;
    if (!steps[i].is_of(report.interval_ns)) {  // Its time may be from long before.
      interval.sees_all &= steps[i].is_new || !steps[i].has_worked();
      continue;
    }
    for (std::size_t engine = 0; engine < client.engines.size(); ++engine) {
      const double busy_ns = std::min(steps[i].engines[engine].ns.value_or(0), 0x1p62);
      if (busy_ns < 1) continue;
      interval.clients.push_back({client.device, client.engines[engine].name, client.process,
                                  client.user_pid.value_or(0), client.id,
                                  std::ranges::count(client.pids, own_pid) != 0,
                                  static_cast<std::uint64_t>(busy_ns)});
    }
  }
  return interval;
}

}  // namespace gputap::inline v2::detail
