#include "metrics_ledger.hpp"

#include <fmt/format.h>

#include <cmath>

namespace gputap::command::serve {
namespace {

struct metric_family {
  std::string_view name;  // A counter's ends in _total.
  std::string_view help;
};

enum family_position : std::uint8_t {
  simulated_family,
  info_family,
  busy_family,
  observed_family,
  engine_family,
  frequency_family,
  power_family,
  memory_family,
  video_memory_family,
  budget_family,
  throttle_family,
  bound_family,
  clients_family,
  client_busy_family,
  client_memory_family,
  omitted_family,
  hidden_family,
};

constexpr std::array<metric_family, 17> families{{
    {"simulated", "1 if all these figures are simulated."},
    {"device_info", "The GPU's driver and product."},
    {"device_busy_seconds_total", "Time for which the busiest kind of engine ran work."},
    {"device_observed_seconds_total", "Time for which it was known whether the GPU was busy."},
    {"device_engine_busy_seconds_total", "Busy time of a kind of engine, over its capacity."},
    {"device_frequency_hertz", "Clock frequency while awake, since the previous look."},
    {"device_power_watts", "Power drawn since the previous look."},
    {"device_memory_bytes", "Memory in use on the device."},
    {"device_video_memory_bytes", "Video memory in use."},
    {"device_memory_budget_bytes", "Video memory that can be in use at once."},
    {"device_throttled", "1 while that limit holds the clock down."},
    {"device_lower_bound", "1 if the figure may be too low, as a sum over visible clients is."},
    {"device_clients", "Visible clients that have the GPU open."},
    {"client_engine_busy_seconds_total", "A client's time on a kind of engine, over its capacity."},
    {"client_memory_bytes", "Memory that a client holds."},
    {"omitted_clients", "Clients with no series, being other users' or beyond the cap."},
    {"hidden_processes", "Processes whose clients cannot be read."},
}};

std::string label(std::string_view name, std::string_view value) {
  constexpr std::size_t longest = 128;
  std::string out = detail::concat(name, "=\"");
  for (const char c : detail::printable(value.substr(0, longest))) {
    if (c == '\\' || c == '"') out += '\\';
    out += c;
  }
  return out + '"';
}

std::string device_label(const std::string& name, const std::string& driver) {
  return label("device", name.empty() ? driver : name);
}

std::string labels_of(const gpu_client& client) {
  const std::int32_t pid = client.user_pid.value_or(client.pids.empty() ? 0 : client.pids.front());
  return detail::concat(device_label(client.device, client.driver), ",",
                        label("client", client.id ? std::to_string(*client.id) : ""), ",",
                        label("pid", std::to_string(pid)), ",", label("process", client.process));
}

}  // namespace

void metrics_ledger::set(std::size_t family, const std::string& labels,
                         std::optional<double> value) {
  if (value && std::isfinite(*value)) series_[{family, labels}] = {*value, true};
}

// A total stands still while it is unknown, so that Prometheus sees no reset when it is back.
void metrics_ledger::grow(std::size_t family, const std::string& labels,
                          std::optional<double> per_second) {
  const series_key key{family, labels};
  const bool is_known = per_second && std::isfinite(*per_second);
  series_[key] = {before_[key].value + (is_known ? *per_second * seconds_ : 0), is_known};
}

void metrics_ledger::add(const monitoring::record& look) {
  before_ = std::exchange(series_, {});
  seconds_ = static_cast<double>(look.interval_ns.value_or(0)) / 1e9;
  set(simulated_family, "", look.simulated ? 1 : 0);
  set(hidden_family, "", static_cast<double>(look.hidden_processes));
  for (const monitoring::device_record& device : look.devices) add_device(look, device);
  add_clients(look);
  before_.clear();
}

void metrics_ledger::add_device(const monitoring::record& look,
                                const monitoring::device_record& device) {
  const std::string own = device_label(device.name, device.driver);
  const auto with = [&](std::string_view name, std::string_view value) {
    return detail::concat(own, ",", label(name, value));
  };
  set(info_family,
      detail::concat(with("driver", device.driver), ",", label("product", device.product)), 1);
  grow(busy_family, own, device.busy.value);
  grow(observed_family, own, device.busy.value ? std::optional{1.0} : std::nullopt);
  for (const monitoring::engine_figure& engine : device.engines) {
    grow(engine_family, with("engine", engine.name), engine.busy.value);
  }
  // Where engines are known only from clients, one may have no client for a while.
  for (auto kept = before_.lower_bound({engine_family, own});
       kept != before_.end() && kept->first.first == engine_family &&
       kept->first.second.starts_with(own);
       ++kept) {
    series_.try_emplace(kept->first, total{kept->second.value, false});
  }
  set(frequency_family, own, device.frequency_hz.value);
  set(power_family, own, device.power_w.value);
  set(memory_family, own, device.memory_bytes.value);
  set(video_memory_family, own, device.video_memory_bytes.value);
  set(budget_family, own, device.memory_budget_bytes.value);
  for (const detail::throttle_counter& each : detail::throttle_counters) {
    set(throttle_family, with("reason", each.word), device.throttles[each.reason].value);
  }
  for (const auto& [name, figure] : {std::pair{"busy", device.busy},
                                     {"frequency", device.frequency_hz},
                                     {"memory", device.memory_bytes},
                                     {"video_memory", device.video_memory_bytes}}) {
    if (figure.value) set(bound_family, with("figure", name), figure.lower_bound ? 1 : 0);
  }
  if (device.keeps_no_statistics || device.left_asleep) return;
  const auto is_its = [&](const gpu_client& client) { return device.has(client); };
  set(clients_family, own, static_cast<double>(std::ranges::count_if(look.clients, is_its)));
}

// Those that have series keep them, so that a crowd of newcomers does not make them flicker.
void metrics_ledger::add_clients(const monitoring::record& look) {
  const std::set<std::string> named_before = std::exchange(named_, {});
  std::size_t room = most_client_series_;
  for (const bool newcomers : {false, true}) {
    for (const gpu_client& client : look.clients) {
      const std::string own = labels_of(client);
      const std::size_t needed = client.engines.size() + 1;
      if (named_before.contains(own) == newcomers || needed > room || !may_name_(client)) continue;
      room -= needed;
      named_.insert(own);
      for (const engine_use& use : client.engines) {
        grow(client_busy_family, detail::concat(own, ",", label("engine", use.name)), use.busy);
      }
      if (const std::optional<std::uint64_t> bytes = client.memory_bytes()) {
        set(client_memory_family, own, static_cast<double>(*bytes));
      }
    }
  }
  set(omitted_family, "", static_cast<double>(look.clients.size() - named_.size()));
}

std::string metrics_ledger::text() const {
  std::string out;
  std::size_t described = families.size();
  for (const auto& [key, sum] : series_) {
    if (!sum.is_known) continue;
    const auto& [position, labels] = key;
    const metric_family& family = families[position];
    if (std::exchange(described, position) != position) {
      out += fmt::format("# HELP gputap_{0} {1}\n# TYPE gputap_{0} {2}\n", family.name, family.help,
                         family.name.ends_with("_total") ? "counter" : "gauge");
    }
    out += fmt::format("gputap_{}{} {}\n", family.name,
                       labels.empty() ? "" : detail::concat("{", labels, "}"), sum.value);
  }
  return out;
}

}  // namespace gputap::command::serve
