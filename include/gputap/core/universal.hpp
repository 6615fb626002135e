// The counters that have one name and one meaning on every vendor.
#pragma once

#include <gputap/core/counter.hpp>
#include <gputap/core/throttle.hpp>

#include <utility>

namespace gputap::inline v2::detail {

// Where several sources provide a universal counter for one device, the first of these answers.
enum class provider : std::uint8_t {
  perf_pmu = 10,
  nvml = 15,
  sysfs = 20,
  fdinfo = 30,
  tracepoint = 40
};

namespace universal {

inline constexpr std::string_view busy = "gpu.busy";
inline constexpr std::string_view busy_self = "gpu.busy.self";
inline constexpr std::string_view frequency = "gpu.frequency";
inline constexpr std::string_view power = "gpu.power";
inline constexpr std::string_view memory = "gpu.memory";
inline constexpr std::string_view memory_self = "gpu.memory.self";
inline constexpr std::string_view video_memory = "gpu.memory.video";
inline constexpr std::string_view memory_budget = "gpu.memory.budget";
inline constexpr std::string_view evicted_self = "gpu.memory.evicted.self";

// With `throttle_counters`, these are all.
inline constexpr std::array names{busy,        busy_self,    frequency,     power,       memory,
                                  memory_self, video_memory, memory_budget, evicted_self};

// Gives a native counter a universal name, with that name's unit and description.
inline counter_info rename(counter_info info, std::string_view name, provider from) {
  info.name = name;
  info.precedence = static_cast<int>(from);
  info.internal = false;
  if (name == busy || name == busy_self) {
    info.unit = "";
    info.description =
        name == busy
            ? "Share of time that the busiest kind of engine ran work, from 0 to 1"
            : "Share of time that this client's busiest kind of engine ran its work, from 0 to 1";
    info.maximum = 1;
    info.coarsest = 0.25;
  } else if (name == frequency) {
    info.unit = "Hz";
    info.description = "Clock frequency while awake";
    info.coarsest = 0;  // A running clock is never 0, so a value near it is only rounding.
  } else if (name == memory || name == memory_self) {
    info.unit = "bytes";
    info.description = name == memory ? "Memory in use on the device, by everyone"
                                      : "Memory that this client holds";
  } else if (name == video_memory || name == memory_budget) {
    info.unit = "bytes";
    info.description = name == video_memory ? "Video memory in use, by everyone"
                                            : "Video memory that can be in use at once";
  } else if (name == evicted_self) {
    info.unit = "bytes";
    info.description = "Memory of this client's that belongs in video memory, and is not there";
  } else if (name == power) {
    info.unit = "W";
    info.description = "Power drawn";
    info.coarsest = 0.1;
  }
  for (const throttle_counter& each : throttle_counters) {
    if (name != each.name) continue;
    info.unit = "";
    info.description = each.description;
    info.maximum = 1;
  }
  return info;
}

// A universal ratio that has the device, class, owner and disturbance of `like`.
inline counter_info ratio(counter_info like, std::string_view name, provider from,
                          std::vector<ratio_term> terms) {
  like.kind = counter_kind::ratio;
  like.terms = std::move(terms);
  like.scale = 1;
  like.resolution = 0;
  return rename(std::move(like), name, from);
}

}  // namespace universal
}  // namespace gputap::inline v2::detail
