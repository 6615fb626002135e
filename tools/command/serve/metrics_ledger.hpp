// Adds up the sampler's records into Prometheus's text format. docs/reference/monitoring.md lists
// the metrics.
#pragma once

#include "../monitor/record.hpp"

#include <functional>
#include <map>
#include <set>

namespace gputap::command::serve {

class metrics_ledger {
 public:
  // Clients that `may_name` refuses, and those beyond `most_client_series`, are only counted.
  metrics_ledger(std::function<bool(const gpu_client&)> may_name, std::size_t most_client_series)
      : may_name_{std::move(may_name)}, most_client_series_{most_client_series} {}

  void add(const monitoring::record& look);

  // What is unknown now has no series.
  std::string text() const;

 private:
  struct total {
    double value = 0;
    bool is_known = false;
  };
  using series_key = std::pair<std::size_t, std::string>;  // Its family, and its labels.

  void set(std::size_t family, const std::string& labels, std::optional<double> value);
  void grow(std::size_t family, const std::string& labels, std::optional<double> per_second);
  void add_device(const monitoring::record& look, const monitoring::device_record& device);
  void add_clients(const monitoring::record& look);

  std::function<bool(const gpu_client&)> may_name_;
  std::size_t most_client_series_;
  std::map<series_key, total> series_;
  std::map<series_key, total> before_;  // During `add`.
  double seconds_ = 0;                  // Likewise.
  std::set<std::string> named_;         // The labels of the clients that have series.
};

}  // namespace gputap::command::serve
