#include "rows.hpp"

#include <gputap/sources/fdinfo/memory_sum.hpp>

#include <map>

namespace gputap::command::top {
namespace {

std::string lower_case(std::string text) {
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return text;
}

bool matches(const gpu_client& client, const std::string& filter) {
  const std::string wanted = lower_case(filter);
  const auto holds = [&](const std::string& text) {
    return lower_case(detail::printable(text)).find(wanted) != std::string::npos;
  };
  if (holds(client.process) || holds(client.name)) return true;
  // Most numbers are part of some PCI address.
  if (const std::optional<std::int32_t> pid = detail::parse_number<std::int32_t>(filter)) {
    return std::ranges::find(client.pids, *pid) != client.pids.end();
  }
  return holds(client.driver) || holds(client.device);
}

// Clients whose user is unknown have nothing in common, so each has a row.
std::string key_of(const gpu_client& client, bool contexts) {
  const std::string device = detail::concat(client.driver, "\n", client.device, "\n");
  if (!contexts && client.user_pid) return device + std::to_string(*client.user_pid);
  if (client.id) return device + "client " + std::to_string(*client.id);
  return device + "holder " + std::to_string(client.pids.empty() ? 0 : client.pids.front());
}

void add_part(figure& sum, std::optional<double> part) {
  if (part) sum.value = sum.value.value_or(0) + *part;
  sum.lower_bound |= !part;
}

void add_client(row& sum, const gpu_client& client, const device_record& device) {
  sum.clients.push_back(&client);
  sum.pid = client.user_pid;
  sum.name = client.process;
  sum.engines.resize(device.engines.size());
  for (const engine_use& use : client.engines) {
    const auto engine = std::ranges::find(device.engines, use.name, &engine_figure::name);
    if (engine == device.engines.end()) continue;
    figure& busy = sum.engines[static_cast<std::size_t>(engine - device.engines.begin())];
    add_part(busy, use.busy);
    busy.estimated |= use.estimated;
  }
}

figure memory_of(const std::vector<const gpu_client*>& clients) {
  detail::memory_sum sum;
  std::size_t told = 0;
  for (const gpu_client* client : clients) told += sum.add(*client) ? 1U : 0U;
  if (told == 0) return {};
  return {static_cast<double>(sum.bytes()),
          told < clients.size() || sum.trust() == quality::saturated,
          sum.trust() == quality::estimated};
}

void find_busiest(row& sum) {
  for (figure& engine : sum.engines) {
    if (engine.value > 1.0) engine.value = 1;
    if (engine.value > sum.busy.value) sum.busy = engine;
  }
}

void sort_rows(std::vector<row>& rows, const device_record& device, const table_options& options) {
  const auto engine = static_cast<std::size_t>(
      std::ranges::find(device.engines, options.sort, &engine_figure::name) -
      device.engines.begin());
  using rank = std::optional<std::pair<double, std::string>>;
  const auto rank_of = [&](const row& one) -> rank {
    if (options.sort == "name") return one.name.empty() ? rank{} : rank{{0, lower_case(one.name)}};
    std::optional<double> value = one.busy.value;
    if (options.sort == "pid") {
      value = one.pid;
    } else if (options.sort == "memory") {
      value = one.memory_bytes.value;
    } else if (options.sort != "busy" && engine < one.engines.size()) {
      value = one.engines[engine].value;
    }
    return value ? rank{{*value, ""}} : rank{};
  };
  std::sort(rows.begin(), rows.end(), [&](const row& a, const row& b) {
    const rank left = rank_of(a);
    const rank right = rank_of(b);
    if (left == right) {
      return std::tie(a.pid, a.clients[0]) < std::tie(b.pid, b.clients[0]);
    }
    if (!left || !right) return left.has_value();
    return options.descends() ? right < left : left < right;
  });
}

}  // namespace

std::vector<row> rows_of(const record& now, const device_record& device,
                         const table_options& options) {
  std::map<std::string, row> grouped;
  for (const gpu_client& client : now.clients) {
    if (!device.has(client) || !matches(client, options.filter)) continue;
    add_client(grouped[key_of(client, options.contexts)], client, device);
  }
  std::vector<row> rows;
  for (auto& [key, sum] : grouped) {
    sum.key = key;
    find_busiest(sum);
    sum.memory_bytes = memory_of(sum.clients);
    // A client of unknown load may be the one that keeps the device busy.
    const bool is_idle = sum.busy.value ? sum.busy.value == 0.0
                                        : device.busy.value == 0.0 && !device.busy.lower_bound;
    if (!options.active_only || !is_idle) rows.push_back(std::move(sum));
  }
  sort_rows(rows, device, options);
  return rows;
}

std::vector<std::string> sort_keys(const record& now) {
  std::vector<std::string> keys(fixed_sort_keys.begin(), fixed_sort_keys.end());
  for (const device_record& device : now.devices) {
    for (const engine_figure& engine : device.engines) {
      if (std::ranges::find(keys, engine.name) == keys.end()) keys.push_back(engine.name);
    }
  }
  return keys;
}

}  // namespace gputap::command::top
