// Finding every GPU that has sensors, whether or not it has a DRM node.
#pragma once

#include <gputap/os/drm.hpp>

namespace gputap::inline v2::detail {

// Buses, memory controllers and disks have devfreq and hwmon folders too. A GPU is known by its PCI
// class, its driver, or its node's name in the device tree: "fb000000.gpu".
template <kernel_policy Kernel>
bool is_gpu(const Kernel& kernel, const drm_device& device) {
  constexpr std::array<std::string_view, 8> names{"gpu",   "mali",  "kgsl-3d",  "galcore",
                                                  "gk20a", "nvgpu", "pvrsrvkm", "mali_kbase"};
  const std::string_view node =
      std::string_view{device.name}.substr(device.name.find_last_of(".:") + 1);
  return std::ranges::count(names, node) != 0 || std::ranges::count(names, device.driver) != 0 ||
         read_attribute(kernel, device.folder + "/device/class").value_or("").starts_with("0x03");
}

// msm's card is the display controller's. Its GPU is a device of its own, which the card stands
// for.
inline bool stands_for(const drm_device& card, std::string_view device) {
  return card.name == device || (card.driver.starts_with("msm") && device.ends_with(".gpu"));
}

// The DRM devices, and then the other GPUs, whose `folder` is their devfreq or hwmon folder. It
// wakes nothing.
template <kernel_policy Kernel>
std::vector<drm_device> list_sensor_devices(const Kernel& kernel) {
  std::vector<drm_device> devices = list_drm_devices(kernel);
  for (const std::string_view kind : {"/sys/class/devfreq", "/sys/class/hwmon"}) {
    for (const std::string& entry : directory_names(kernel, std::string{kind})) {
      drm_device found{.folder = concat(kind, "/", entry)};
      found.name = link_name(kernel, found.folder + "/device");
      const auto is_same = [&](const drm_device& known) { return stands_for(known, found.name); };
      if (found.name.empty() || std::ranges::any_of(devices, is_same)) continue;
      found.driver = link_name(kernel, found.folder + "/device/driver");
      if (is_gpu(kernel, found)) devices.push_back(std::move(found));
    }
  }
  return devices;
}

}  // namespace gputap::inline v2::detail
