#include "json.hpp"

#include <nlohmann/json.hpp>

#include <cmath>

namespace gputap::command::top {
namespace {

using json = nlohmann::ordered_json;
using detail::to_valid_utf8;

template <class Value>
json or_null(const std::optional<Value>& value) {
  return value ? json(*value) : json();
}

json text_or_null(const std::string& text) {
  return text.empty() ? json() : json(to_valid_utf8(text));
}

double rounded(double value) { return std::round(value * 1e6) / 1e6; }

json to_json(const figure& one, double scale = 1) {
  if (!one.value) return {};
  return {{"value", rounded(*one.value * scale)},
          {"lower_bound", one.lower_bound},
          {"estimated", one.estimated}};
}

json to_json(const device_record& device) {
  json engines = json::object();
  for (const engine_figure& engine : device.engines) {
    engines[to_valid_utf8(engine.name)] = to_json(engine.busy, 100);
  }
  json queue;
  if (device.queue_depth) {
    for (const double average : *device.queue_depth) queue.push_back(rounded(average));
  }
  return {{"driver", text_or_null(device.driver)},
          {"device", text_or_null(device.name)},
          {"product", text_or_null(device.product)},
          {"busy", to_json(device.busy, 100)},
          {"engines", engines},
          {"frequency_hz", to_json(device.frequency_hz)},
          {"power_w", to_json(device.power_w)},
          {"memory_bytes", to_json(device.memory_bytes)},
          {"video_memory_bytes", to_json(device.video_memory_bytes)},
          {"memory_budget_bytes", to_json(device.memory_budget_bytes)},
          {"throttle", or_null(device.limits())},
          {"queue_depth", queue},
          {"keeps_no_statistics", device.keeps_no_statistics}};
}

json to_json(const memory_region& region) {
  json sizes = json::object();
  if (region.total_bytes) sizes["total"] = *region.total_bytes;
  if (region.resident_bytes) sizes["resident"] = *region.resident_bytes;
  if (region.shared_bytes) sizes["shared"] = *region.shared_bytes;
  if (region.active_bytes) sizes["active"] = *region.active_bytes;
  if (region.purgeable_bytes) sizes["purgeable"] = *region.purgeable_bytes;
  return sizes;
}

json to_json(const gpu_client& client) {
  json engines = json::object();
  json estimated = json::array();
  for (const engine_use& use : client.engines) {
    if (!use.busy) continue;
    engines[to_valid_utf8(use.name)] = rounded(*use.busy * 100);
    if (use.estimated) estimated.push_back(to_valid_utf8(use.name));
  }
  json memory = json::object();
  for (const memory_region& region : client.memory) {
    memory[to_valid_utf8(region.name)] = to_json(region);
  }
  return {{"driver", to_valid_utf8(client.driver)},
          {"device", text_or_null(client.device)},
          {"pdev", text_or_null(client.pci_address)},
          {"client_id", or_null(client.id)},
          {"pid", or_null(client.user_pid)},
          {"pids", client.pids},
          {"comm", text_or_null(client.process)},
          {"name", text_or_null(client.name)},
          {"engines", engines},
          {"estimated", estimated},
          {"memory_bytes", or_null(client.memory_bytes())},
          {"memory", memory}};
}

}  // namespace

std::string to_json(const record& now, std::span<const gpu_client* const> listed) {
  json devices = json::array();
  for (const device_record& device : now.devices) devices.push_back(to_json(device));
  json clients = json::array();
  for (const gpu_client* client : listed) clients.push_back(to_json(*client));
  json said = json::array();
  for (const std::string& note : notes(now)) said.push_back(to_valid_utf8(note));
  const json whole{{"time_ns", now.time_ns},     {"interval_ns", or_null(now.interval_ns)},
                   {"simulated", now.simulated}, {"devices", devices},
                   {"clients", clients},         {"hidden_processes", now.hidden_processes},
                   {"skipped", now.skipped},     {"notes", said}};
  // All in ASCII, so that no control character of any range reaches a terminal.
  return whole.dump(-1, ' ', /*ensure_ascii=*/true);
}

}  // namespace gputap::command::top
