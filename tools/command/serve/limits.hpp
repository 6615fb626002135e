// What keeps one client from slowing the GPU or another client. docs/reference/monitoring.md states
// these.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace gputap::command::serve {

using steady = std::chrono::steady_clock;

struct limits {
  std::size_t connections = 512;
  std::size_t connections_per_user = 256;
  double arrivals_per_second = 200;  // For each user, after five seconds' worth at once.
  double dumps_per_second = 500;     // For all clients together. One may ask for half of it.
  double reads_per_second = 20'000;  // Of the PMU, for each connection.
  std::size_t event_bytes = std::size_t{1} << 20;  // Kept for each connection between its reads.
  std::chrono::milliseconds timeout{5000};         // For a message to be sent or taken whole.
};

// Allows `per_second` in the long run, and `burst` at once after an idle time.
class rate_limit {
 public:
  rate_limit(double per_second, double burst)
      : period_{static_cast<std::int64_t>(1e9 / per_second)},
        lead_{static_cast<std::int64_t>(1e9 / per_second * std::max(burst - 1, 0.0))} {}

  steady::time_point next_allowed() const { return paid_until_ - lead_; }
  void spend(steady::time_point now) { paid_until_ = std::max(paid_until_, now) + period_; }

  bool try_spend(steady::time_point now) {
    if (now < next_allowed()) return false;
    spend(now);
    return true;
  }

 private:
  std::chrono::nanoseconds period_;
  std::chrono::nanoseconds lead_;
  steady::time_point paid_until_{};
};

}  // namespace gputap::command::serve
