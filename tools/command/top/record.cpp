#include "record.hpp"

#include "../units.hpp"

#include <cmath>

namespace gputap::command::top {
namespace {

void add_part(figure& sum, std::optional<double> part, double most) {
  if (!part || (sum.value && !sum.lower_bound)) return;
  sum = {std::min(sum.value.value_or(0) + *part, most), true};
}

void add_client(device_record& device, const gpu_client& client) {
  if (device.driver.empty()) device.driver = client.driver;
  for (const engine_use& use : client.engines) {
    auto engine = std::ranges::find(device.engines, use.name, &engine_figure::name);
    if (engine == device.engines.end()) engine = device.engines.insert(engine, {use.name});
    add_part(engine->busy, use.busy, 1);
  }
  if (const std::optional<std::uint64_t> bytes = client.memory_bytes()) {
    add_part(device.memory_bytes, static_cast<double>(*bytes), HUGE_VAL);
  }
}

}  // namespace

void complete_from_clients(record& now) {
  for (const gpu_client& client : now.clients) {
    auto device = std::ranges::find_if(now.devices,
                                       [&](const device_record& one) { return one.has(client); });
    if (device == now.devices.end()) {
      device = now.devices.insert(device, {client.driver, client.device});
    }
    add_client(*device, client);
  }
  for (device_record& device : now.devices) {
    if (device.busy.value) continue;
    for (const engine_figure& engine : device.engines) {
      if (engine.busy.value > device.busy.value) device.busy = engine.busy;
    }
  }
}

std::vector<std::string> notes(const record& now) {
  std::vector<std::string> all;
  if (now.devices.empty() && now.replayed) {
    all.emplace_back("The snapshot holds no GPU, and no client with usage statistics.");
  } else if (now.devices.empty()) {
    all.emplace_back(
        "No GPU was found. `gputap list` says what was looked for, and `gputap top --mock desktop` "
        "shows a simulated one.");
  } else if (now.hidden_processes != 0) {
    all.push_back(
        detail::concat("Other users' clients are hidden: ", format_count(now.hidden_processes),
                       now.hidden_processes == 1 ? " process" : " processes",
                       " cannot be read. Run as root to see them."));
  }
  if (now.skipped != 0) {
    all.push_back(detail::concat("Skipped ", format_count(now.skipped),
                                 now.skipped == 1 ? " entry" : " entries",
                                 ": gone, unreadable or malformed."));
  }
  for (const device_record& device : now.devices) {
    if (!device.keeps_no_statistics) continue;
    all.push_back(detail::concat("The driver of ", device.name,
                                 " keeps no usage statistics, so its clients are not listed."));
  }
  const auto has_queue = [](const device_record& one) { return one.queue_depth.has_value(); };
  if (std::ranges::count_if(now.devices, has_queue) > 1) {
    all.emplace_back("The queue's depth is that of all the GPUs together.");
  }
  if (now.replayed && !now.interval_ns && !now.clients.empty()) {
    all.emplace_back("Busyness needs two snapshots: --replay DIR0 DIR1.");
  }
  for (const error& problem : now.problems) all.push_back(problem.message());
  return all;
}

std::array<double, load_seconds.size()> load_average::add(double level, double seconds) {
  std::array<double, load_seconds.size()> averages{};
  for (std::size_t i = 0; i < averages.size(); ++i) {
    const double share = -std::expm1(-seconds / load_seconds[i]);
    sums_[i] += (level - sums_[i]) * share;
    weights_[i] += (1 - weights_[i]) * share;
    averages[i] = weights_[i] > 0 ? sums_[i] / weights_[i] : level;
  }
  return averages;
}

}  // namespace gputap::command::top
