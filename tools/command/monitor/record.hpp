// The state of a machine's GPUs over one interval, for top and for serve's metrics. Its text comes
// from other programs, and may be any bytes.
#pragma once

#include <gputap/core/clients.hpp>
#include <gputap/core/result.hpp>
#include <gputap/core/throttle.hpp>

#include <array>

namespace gputap::command::monitoring {

struct figure {
  std::optional<double> value{};
  bool lower_bound = false;  // A sum that may lack some of its parts.
  bool estimated = false;    // Sampled, or a reading of the last moment and not of the interval.
};

struct engine_figure {
  std::string name{};
  figure busy{};  // From 0 to 1.
};

// The times over which the queue's depth is averaged.
inline constexpr std::array<double, 3> load_seconds{1, 10, 60};

struct device_record {
  std::string driver{};
  std::string name{};  // As in a counter's key.
  figure busy{};
  std::vector<engine_figure> engines{};
  figure frequency_hz{};
  figure power_w{};
  figure memory_bytes{};
  std::optional<std::array<double, load_seconds.size()>> queue_depth{};
  bool keeps_no_statistics = false;
  bool left_asleep = false;
  std::string product{};
  figure video_memory_bytes{};
  figure memory_budget_bytes{};
  detail::by_throttle_reason<figure> throttles{};  // Each is 1 or 0.
  // Whether it has those counters at all, even if they are unknown now.
  bool has_budget = false;
  bool has_throttles = false;

  // The words for the limits that hold its clock down, which may be none. Empty if unknown.
  std::optional<std::vector<std::string>> limits() const;

  bool has(const gpu_client& client) const {
    return client.device == name && (!name.empty() || client.driver == driver);
  }
};

struct record {
  std::uint64_t time_ns = 0;
  std::optional<std::uint64_t> interval_ns{};  // Empty for a first look, which has no busyness.
  bool simulated = false;
  bool replayed = false;
  bool traces_jobs = false;
  std::vector<device_record> devices{};
  std::vector<gpu_client> clients{};
  std::size_t hidden_processes = 0;
  std::size_t skipped = 0;
  std::vector<error> problems{};
  bool is_root = false;

  // Adds it if it is not there.
  device_record& device_named(const std::string& name) {
    const auto found = std::ranges::find(devices, name, &device_record::name);
    return found != devices.end() ? *found : devices.emplace_back(device_record{.name = name});
  }
};

// Adds the devices that only a client tells of, and fills in what a device's own counters left
// unknown with the sum of its visible clients, as a lower bound.
void complete_from_clients(record& now);

// What a reader must know to trust the figures, a sentence each.
std::vector<std::string> notes(const record& now);

// Exponential averages, as the kernel's load averages are, but of the time seen so far only: they
// do not climb from a 0 that was never measured.
class load_average {
 public:
  std::array<double, load_seconds.size()> add(double level, double seconds);

 private:
  std::array<double, load_seconds.size()> sums_{};
  std::array<double, load_seconds.size()> weights_{};
};

}  // namespace gputap::command::monitoring
