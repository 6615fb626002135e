// Driver personalities: views that show one simulated GPU as a kernel driver would.
//
// A new driver is an enumerator of mock::driver, a file here that defines its personality, an entry
// in all_personalities(), and its cases in usage_stats.cpp and sensors.cpp. Views take their facts
// from the kernel, never from gputap's parsers.
#pragma once

#include <gputap/mock/options.hpp>

#include "../device.hpp"
#include "../perf.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace gputap::inline v2::mock::internal {

struct personality {
  driver id;
  std::string_view name;
  std::string_view description;  // With `version`, what DRM_IOCTL_VERSION reports.
  std::array<int, 3> version;
  std::uint16_t pci_vendor = 0;
  std::uint16_t integrated_pci_device = 0;
  std::uint16_t discrete_pci_device = 0;
  std::string_view compatible{};  // From the device tree, for a platform device.

  // Adds the driver's own files and PMUs, and what removes them on unbind. May be null.
  void (*attach)(device& gpu) = nullptr;

  // The driver's own ioctls; 0 or -errno. May be null.
  int (*ioctl)(client_state& caller, unsigned long request, void* argument) = nullptr;
};

extern const personality i915_personality;
extern const personality xe_personality;
extern const personality amdgpu_personality;
extern const personality panfrost_personality;
extern const personality msm_personality;

// These have no PCI device, and a fixed set of engines.
constexpr bool is_platform_driver(driver id) { return id == driver::panfrost || id == driver::msm; }

// Calls `action` on a copy of an ioctl's argument, as the DRM core does: the caller's struct may be
// shorter or longer than the driver's, and goes back, even on failure, if both sides expect that.
template <class Argument, class Action>
int with_argument(unsigned long request, void* argument, bool answers, Action action) {
  Argument copy{};
  const std::size_t size = std::min<std::size_t>(_IOC_SIZE(request), sizeof copy);
  if (size > 0 && (request & IOC_IN) != 0) std::memcpy(&copy, argument, size);
  const int returned = action(copy);
  if (size > 0 && answers && (request & IOC_OUT) != 0) std::memcpy(argument, &copy, size);
  return returned;
}

inline std::byte* user_pointer(std::uint64_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): ioctls carry pointers as integers.
  return reinterpret_cast<std::byte*>(static_cast<std::uintptr_t>(address));
}

std::span<const personality* const> all_personalities();
const personality& personality_of(const device& gpu);

// Adds what every DRM driver has, then the driver's own views.
void bind_driver(device& gpu);
std::string render_node_of(const device& gpu);
void remove_on_unbind(device& gpu, std::string path);

// The DRM lines of a client's fdinfo. On xe this wakes the GPU.
std::string usage_stats(const client_state& client);
void add_debugfs(device& gpu);
void add_sensors(device& gpu, const std::string& device_folder);

// xe's timestamp runs at 19.2 MHz: 12 ticks in 625 ns.
constexpr std::uint64_t xe_ticks(std::uint64_t ns) { return ns / 625 * 12 + ns % 625 * 12 / 625; }

// For a driver's attach(): a device-wide PMU that goes away on unbind.
pmu& add_gpu_pmu(device& gpu, std::string_view name, pmu::initialiser init);

// "xe_0000_00_02.0": perf's event syntax reserves the colon.
std::string pmu_name_with_address(const device& gpu, std::string_view driver_name);

// "0x04", with at least `digits` of them.
std::string hex(std::uint64_t value, int digits = 1);

// The `power` PMU of an Intel processor, for its integrated GPU.
void attach_rapl(device& gpu);

// Both Intel drivers number the classes in this order.
inline constexpr std::array intel_classes{engine_class::render, engine_class::copy,
                                          engine_class::video, engine_class::video_enhance,
                                          engine_class::compute};
unsigned intel_class_number(engine_class kind);

}  // namespace gputap::inline v2::mock::internal
