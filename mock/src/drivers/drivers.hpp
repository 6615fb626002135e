// Driver personalities: views that show one simulated GPU as a kernel driver would.
//
// A new driver is an enumerator of mock::driver, a file here that defines its personality, and an
// entry in all_personalities(). Views take their facts from the kernel, never from gputap's
// parsers.
#pragma once

#include <gputap/mock/options.hpp>

#include "../device.hpp"
#include "../perf.hpp"

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace gputap::inline v1::mock::internal {

struct personality {
  driver id;
  std::string_view name;
  std::string_view description;  // With `version`, what DRM_IOCTL_VERSION reports.
  std::array<int, 3> version;
  std::uint16_t pci_vendor;
  std::uint16_t integrated_pci_device;
  std::uint16_t discrete_pci_device;

  // Adds the driver's own files and PMUs, and what removes them on unbind.
  void (*attach)(device& gpu);

  // The driver's own ioctls; 0 or -errno. May be null.
  int (*ioctl)(client_state& caller, unsigned long request, void* argument);
};

extern const personality i915_personality;
extern const personality xe_personality;

std::span<const personality* const> all_personalities();

// Adds what every DRM driver has, then the driver's own views.
void bind_driver(device& gpu);
std::string render_node_of(const device& gpu);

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

}  // namespace gputap::inline v1::mock::internal
