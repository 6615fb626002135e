#include "record.hpp"

#include "../units.hpp"
#include "nvidia.hpp"

#include <gputap/sources/fdinfo/memory_sum.hpp>

#include <cmath>
#include <functional>
#include <span>

namespace gputap::command::monitoring {
namespace {

// A busy sensor may miss bursts and the video engines. Where the clients' sum exceeds it by more
// than this, the sum is used instead.
constexpr double sensor_noise = 0.1;

void add_share(figure& sum, std::optional<double> part) {
  if (!part || (sum.value && !sum.lower_bound)) return;
  sum = {std::min(sum.value.value_or(0) + *part, 1.0), true};
}

void add_client(device_record& device, const gpu_client& client) {
  if (device.driver.empty()) device.driver = client.driver;
  for (const engine_use& use : client.engines) {
    auto engine = std::ranges::find(device.engines, use.name, &engine_figure::name);
    if (engine == device.engines.end()) engine = device.engines.insert(engine, {use.name});
    add_share(engine->busy, use.busy);
  }
}

// With only the regions that are on the card: amdgpu's and xe's "vram", and i915's "local".
gpu_client in_video_memory(gpu_client client) {
  std::erase_if(client.memory, [](const memory_region& region) {
    return !region.name.starts_with("vram") && !region.name.starts_with("local");
  });
  return client;
}

// `part(client)` gives what counts of each.
template <class Part>
figure least_memory(const record& now, const device_record& device, Part part) {
  detail::memory_sum sum;
  bool is_known = false;
  for (const gpu_client& client : now.clients)
    is_known |= device.has(client) && sum.add(part(client));
  return is_known ? figure{static_cast<double>(sum.bytes()), true} : figure{};
}

// NVML lists every user's processes.
bool lists_everyone(const device_record& device) { return device.driver == nvidia_driver; }

}  // namespace

std::optional<std::vector<std::string>> device_record::limits() const {
  const std::optional<double> is_limited = throttles[detail::throttle_reason::any].value;
  if (!is_limited) return std::nullopt;
  std::vector<std::string> words;
  for (const detail::throttle_counter& each : std::span{detail::throttle_counters}.subspan(1)) {
    if (throttles[each.reason].value > 0.0) words.emplace_back(each.word);
  }
  if (words.empty() && *is_limited > 0) words.emplace_back(detail::other_throttle);
  return words;
}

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
    if (!device.memory_bytes.value)
      device.memory_bytes = least_memory(now, device, std::identity{});
    if (device.has_budget && !device.video_memory_bytes.value)
      device.video_memory_bytes = least_memory(now, device, in_video_memory);
    figure busiest;
    for (const engine_figure& engine : device.engines) {
      if (engine.busy.value > busiest.value) busiest = engine.busy;
    }
    if (!device.busy.value || busiest.value > device.busy.value.value_or(0) + sensor_noise)
      device.busy = busiest;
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
  } else if (now.hidden_processes != 0 && !std::ranges::all_of(now.devices, lists_everyone)) {
    all.push_back(
        detail::concat("Other users' clients are hidden: ", format_count(now.hidden_processes),
                       now.hidden_processes == 1 ? " process" : " processes", " cannot be read. ",
                       now.is_root ? "Grant CAP_SYS_PTRACE" : "Run as root", " to see them."));
  }
  if (now.skipped != 0) {
    all.push_back(detail::concat("Skipped ", format_count(now.skipped),
                                 now.skipped == 1 ? " entry" : " entries",
                                 ": gone, unreadable or malformed."));
  }
  for (const device_record& device : now.devices) {
    if (device.left_asleep) all.push_back(device.name + " is asleep, and is left so.");
    if (now.replayed && device.driver == nvidia_driver) {
      all.push_back("A replay has no figures for " + device.name +
                    ". See the snapshot's nvml.txt.");
    }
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

}  // namespace gputap::command::monitoring
