// How a device's counters come from its files in sysfs.
#pragma once

#include <gputap/core/counter.hpp>
#include <gputap/core/throttle.hpp>
#include <gputap/os/drm.hpp>

namespace gputap::inline v2::detail {

struct sensor_file {
  std::string path{};
  bool restarts_autosuspend = false;  // Reading it may count as using the device.
  bool shows_work = false;            // It is 0 while the device idles.
  bool is_gpu_metrics = false;        // It is amdgpu's struct, and no number.
  // An earlier file that is 0 only if this one is. This one is then not read.
  std::optional<std::size_t> summary{};
};

// A counter, and where its number is. A ratio has no files.
struct sensor {
  counter_info info{};
  std::vector<std::size_t> files{};  // Added together.
  std::string row{};                 // For a table: the number ends the row of this name.
  bool zero_is_asleep = false;
  bool is_energy = false;
  bool takes_largest = false;  // Of its files, in place of their sum.
  throttle_reason reason{};    // Which of those in `gpu_metrics` it gives.
};

struct device_sensors {
  drm_device device{};
  std::string power_folder{};  // Empty without run-time power management.
  std::vector<sensor_file> files{};
  std::vector<sensor> sensors{};            // Ratios refer to positions in this list.
  std::vector<std::string> markers{};       // Files whose presence changes what the sensors mean.
  std::vector<std::string> power_limits{};  // Files of critical power, in microwatts.
};

namespace sensor_kinds {

struct kind {
  std::string_view unit;
  double scale;
  double resolution;
  counter_kind counts = counter_kind::gauge;
  bool sampled = false;
};

inline constexpr kind megahertz{"Hz", 1e6, 1e6, counter_kind::gauge, true};
inline constexpr kind hertz{"Hz", 1, 1e6, counter_kind::gauge, true};
inline constexpr kind megahertz_limit{"Hz", 1e6, 1e6};
inline constexpr kind hertz_limit{"Hz", 1, 0};
inline constexpr kind percent{"", 0.01, 0.01, counter_kind::gauge, true};
inline constexpr kind flag{"", 1, 0, counter_kind::gauge, true};
inline constexpr kind bytes{"bytes", 1, 0};
inline constexpr kind millidegrees{"C", 1e-3, 1, counter_kind::gauge, true};
inline constexpr kind microwatts{"W", 1e-6, 1, counter_kind::gauge, true};
inline constexpr kind microjoules{"J", 1e-6, 1.0 / 16384, counter_kind::total};
inline constexpr kind milliseconds{"ns", 1e6, 1e6, counter_kind::total};
inline constexpr kind microseconds{"ns", 1e3, 1e3, counter_kind::total};
inline constexpr kind nanoseconds{"ns", 1, 0, counter_kind::total};

}  // namespace sensor_kinds

}  // namespace gputap::inline v2::detail
