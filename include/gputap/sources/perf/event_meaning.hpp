// What an event's numbers mean: the driver knowledge that sysfs leaves out. It goes by the
// encoding, so an event given as raw terms means the same as its name.
#pragma once

#include <gputap/core/counter.hpp>
#include <gputap/sources/perf/catalog.hpp>

namespace gputap::inline v2::detail {

enum class pmu_family : std::uint8_t { other, i915, xe, rapl };

inline pmu_family family_of(const pmu_description& pmu) {
  if (pmu_answers_to(pmu, "i915")) return pmu_family::i915;
  if (pmu_answers_to(pmu, "xe")) return pmu_family::xe;
  return pmu.name == "power" ? pmu_family::rapl : pmu_family::other;
}

inline bool is_gpu_pmu(const pmu_description& pmu) {
  return family_of(pmu) == pmu_family::i915 || family_of(pmu) == pmu_family::xe;
}

inline constexpr std::string_view integrated_intel_gpu = "0000:00:02.0";
inline constexpr double hz_per_mhz = 1e6;

// A GPU's PCI address; otherwise the PMU's name, or "cpu" for what counts a task.
inline std::string device_of(const pmu_description& pmu) {
  if (!is_gpu_pmu(pmu)) return pmu.cpu ? pmu.name : "cpu";
  if (pmu.name.find('_') == std::string::npos) return std::string{integrated_intel_gpu};
  std::string address = pmu.name.substr(pmu.name.find('_') + 1);
  std::replace(address.begin(), address.end(), '_', ':');
  return address;
}

enum class perf_behaviour : std::uint8_t {
  running_total,
  total_over_time,  // The level is the total's growth per second.
  adds_level,       // Each read adds the level at that instant.
};

struct event_meaning {
  counter_info info;
  perf_behaviour behaviour = perf_behaviour::running_total;
};

namespace i915_pmu {

inline constexpr std::uint64_t first_other = 0x100000;
inline constexpr std::uint64_t gt_mask = std::uint64_t{0xf} << 60;
inline constexpr std::uint64_t actual_frequency = first_other;
inline constexpr std::uint64_t requested_frequency = first_other + 1;
inline constexpr std::uint64_t interrupts = first_other + 2;
inline constexpr std::uint64_t rc6_residency = first_other + 3;
inline constexpr std::uint64_t awake_time = first_other + 4;
inline constexpr std::uint64_t timer_period_ns = 5'000'000;

constexpr bool is_engine_busy(std::uint64_t config) {
  return config < first_other && (config & 0xf) == 0;
}
constexpr std::uint64_t engine_class(std::uint64_t config) { return config >> 12; }

inline void explain(std::uint64_t config, event_meaning& meaning) {
  counter_info& info = meaning.info;
  const auto timer_sampled = [&](double resolution) {
    info.counting = counter_class::timer_sampled;
    info.sample_period_ns = timer_period_ns;
    info.resolution = resolution;
  };
  config &= ~gt_mask;
  info.counting = counter_class::free_running;
  if (config < first_other || config == rc6_residency || config == awake_time) info.unit = "ns";
  if (is_engine_busy(config)) {
    info.counting = counter_class::activated;
    info.resolution = 1;
    info.description = "Time the engine spent running work";
  } else if (config < first_other) {
    timer_sampled(timer_period_ns);
    info.description = "Time the engine spent waiting on an event or a semaphore";
  } else if (config == actual_frequency || config == requested_frequency) {
    timer_sampled(hz_per_mhz);  // The count is whole MHz·seconds.
    info.unit = "cycles";
    info.scale = hz_per_mhz;
    info.description = "Mean clock frequency; time asleep counts as 0";
    meaning.behaviour = perf_behaviour::total_over_time;
  } else if (config == interrupts) {
    info.description = "Interrupts from the GPU";
  } else if (config == rc6_residency) {
    info.resolution = 1280;  // The residency register's tick.
    info.description = "Time asleep";
  } else if (config == awake_time) {
    info.resolution = 1;
    info.description = "Time awake";
  }
}

}  // namespace i915_pmu

namespace xe_pmu {

inline constexpr std::uint64_t c6_residency = 1;
inline constexpr std::uint64_t active_ticks = 2;
inline constexpr std::uint64_t total_ticks = 3;
inline constexpr std::uint64_t actual_frequency = 4;
inline constexpr std::uint64_t requested_frequency = 5;

constexpr std::uint64_t engine_bits(std::uint64_t gt, std::uint64_t engine_class,
                                    std::uint64_t instance) {
  return gt << 60 | engine_class << 20 | instance << 12;
}

inline void explain(std::uint64_t config, event_meaning& meaning) {
  counter_info& info = meaning.info;
  const std::uint64_t event = config & 0xfff;
  // Any event blocks runtime suspend. All but this one also hold forcewake, which suppresses C6.
  info.disturbs = event == c6_residency ? disturbance::wakes_device : disturbance::perturbs;
  info.counting = counter_class::free_running;
  if (event == c6_residency) {
    info.unit = "ns";
    info.scale = info.resolution = 1e6;  // The count is milliseconds.
    info.description = "Time asleep";
  } else if (event == active_ticks || event == total_ticks) {
    info.unit = "ticks";
    info.resolution = 1;
    info.description = event == active_ticks ? "Ticks the engine spent running work"
                                             : "Ticks that passed on the engine's clock";
  } else if (event == actual_frequency || event == requested_frequency) {
    info.kind = counter_kind::gauge;
    info.unit = "Hz";
    info.scale = info.resolution = hz_per_mhz;
    info.description = "Clock frequency at the instant of the read";
    meaning.behaviour = perf_behaviour::adds_level;
  }
}

}  // namespace xe_pmu

inline constexpr std::uint64_t rapl_gpu_energy = 4;

inline event_meaning meaning_of(const pmu_description& pmu, const encoded_event& event) {
  event_meaning meaning{{.device = device_of(pmu),
                         .unit = event.unit == "Joules" ? "J" : event.unit,
                         .counting = counter_class::activated,
                         .owner = pmu.cpu ? counter_owner::device : counter_owner::client,
                         .scale = event.scale,
                         .resolution = event.unit.empty() ? 0 : event.scale}};
  counter_info& info = meaning.info;
  switch (family_of(pmu)) {
    case pmu_family::i915: i915_pmu::explain(event.config[0], meaning); break;
    case pmu_family::xe: xe_pmu::explain(event.config[0], meaning); break;
    case pmu_family::rapl:
      info.unit = "J";
      info.scale = event.unit.empty() ? 0x1p-32 : event.scale;
      info.resolution = 0x1p-14;  // The register's usual step; it moves about once a millisecond.
      info.sample_period_ns = 1'000'000;
      info.counting = counter_class::free_running;
      info.description = "Energy used, in the first processor package";
      if (event.config[0] == rapl_gpu_energy) info.device = integrated_intel_gpu;
      break;
    case pmu_family::other:
      if (pmu.name == "msr") info.counting = counter_class::free_running;
      break;
  }
  return meaning;
}

}  // namespace gputap::inline v2::detail
