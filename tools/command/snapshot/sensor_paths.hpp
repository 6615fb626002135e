// Which of a device's files in sysfs a snapshot needs.
#pragma once

#include <gputap/sources/sysfs/reader.hpp>

namespace gputap::inline v2::detail {

// The files to copy so that a snapshot replays this device's sensors. Paths go through sysfs's
// links, and a file may refuse to be read. For a sleeping device it is only the one that says so.
template <kernel_policy Kernel>
std::vector<std::string> sensor_paths(const Kernel& kernel, const drm_device& device) {
  const device_sensors listed = list_sensors(kernel, device);
  std::vector<std::string> paths;
  if (!listed.power_folder.empty()) {
    paths.push_back(listed.power_folder + "/runtime_status");
    if (!is_awake(read_attribute(kernel, paths[0]).value_or(""))) return paths;
  }
  for (const sensor_file& file : listed.files) paths.push_back(file.path);
  paths.insert(paths.end(), listed.markers.begin(), listed.markers.end());
  paths.insert(paths.end(), listed.power_limits.begin(), listed.power_limits.end());
  return paths;
}

}  // namespace gputap::inline v2::detail
