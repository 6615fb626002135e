// What a machine is made of, as text that is equal on machines of the same make. Empty if unknown.
#pragma once

#include <gputap/os/drm.hpp>

namespace gputap::inline v2::detail {

// The first processor's. Reading on would take milliseconds on a large machine.
template <kernel_policy Kernel>
std::string processor_model(const Kernel& kernel) {
  std::string text;
  read_file(kernel, "/proc/cpuinfo", text, 0);
  std::string implementer;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view value = take_until(rest, '\n');
    const std::string_view key = trim(take_until(value, ':'));
    if (key == "model name") return std::string{trim(value)};
    if (key == "CPU implementer") implementer = trim(value);
    if (key == "CPU part") return concat("Arm ", implementer, " part ", trim(value));
  }
  return {};
}

// "amdgpu 0x1002:0x73bf, panfrost rockchip,rk3399-mali". None of these files wakes a GPU.
template <kernel_policy Kernel>
std::string gpu_models(const Kernel& kernel) {
  std::vector<std::string> models;
  for (const drm_device& device : list_drm_devices(kernel)) {
    if (device.render_node.empty()) continue;
    const auto attribute = [&](std::string_view name) {
      const std::string text =
          read_attribute(kernel, concat(device.folder, "/device/", name)).value_or("");
      return text.substr(0, text.find('\0'));
    };
    const std::string vendor = attribute("vendor");
    const std::string model =
        vendor.empty() ? attribute("of_node/compatible") : concat(vendor, ":", attribute("device"));
    models.push_back(model.empty() ? device.driver : concat(device.driver, " ", model));
  }
  sort_names(models);
  return join(models, ", ");
}

}  // namespace gputap::inline v2::detail
