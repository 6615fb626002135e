// Finding DRM devices, and opening one after making sure whose it is.
#pragma once

#include <gputap/os/files.hpp>

#include <sys/ioctl.h>

namespace gputap::inline v2::detail {

struct drm_version {
  int major;
  int minor;
  int patch_level;
  std::size_t name_length;
  char* name;
  std::size_t date_length;
  char* date;
  std::size_t description_length;
  char* description;
};

inline constexpr unsigned long drm_ioctl_version = _IOWR('d', 0x00, drm_version);

// Tries again after a signal, as libdrm does. Not for a call that loses data when interrupted.
template <kernel_policy Kernel>
int drm_ioctl(const Kernel& kernel, int fd, unsigned long request, void* argument) {
  int outcome = -EINTR;
  for (int attempt = 0; attempt < 100 && (outcome == -EINTR || outcome == -EAGAIN); ++attempt) {
    outcome = kernel.ioctl(fd, request, argument);
  }
  return outcome;
}

struct drm_device {
  std::string name{};         // A PCI address, or a platform device's name: a counter's `device`.
  std::string driver{};       // As sysfs names it.
  std::string folder{};       // "/sys/class/drm/card0", if there is a card.
  std::string render_node{};  // "/dev/dri/renderD128", or "/dev/accel/accel0". May be empty.
};

// The last part of where a link points. Empty if there is no such link.
template <kernel_policy Kernel>
std::string link_name(const Kernel& kernel, const std::string& path) {
  std::string target;
  if (kernel.readlink(path.c_str(), target) < 0) return {};
  return target.substr(target.rfind('/') + 1);
}

// Reads only sysfs, so it wakes nothing. Accelerators are included.
template <kernel_policy Kernel>
std::vector<drm_device> list_drm_devices(const Kernel& kernel) {
  std::vector<drm_device> devices;
  for (const std::string_view kind : {"drm", "accel"}) {
    for (const std::string& node : directory_names(kernel, concat("/sys/class/", kind))) {
      if (node.find('-') != std::string::npos) continue;  // A connector.
      const std::string folder = concat("/sys/class/", kind, "/", node);
      const std::string name = link_name(kernel, folder + "/device");
      if (name.empty()) continue;
      auto device = std::ranges::find(devices, name, &drm_device::name);
      if (device == devices.end()) {
        device =
            devices.insert(device, {name, link_name(kernel, folder + "/device/driver"), folder});
      }
      if (node.starts_with("renderD")) device->render_node = "/dev/dri/" + node;
      if (node.starts_with("accel")) device->render_node = "/dev/accel/" + node;
    }
  }
  return devices;
}

template <kernel_policy Kernel>
struct drm_node {
  descriptor<Kernel> fd;
  std::string device;
  int version_major = 0;
  int version_minor = 0;
};

// Opens `path`, or with none the driver's first device. Ioctl numbers collide between drivers, so
// it fails unless the kernel says that the node is that driver's.
template <kernel_policy Kernel>
result<drm_node<Kernel>> open_drm_node(const Kernel& kernel, std::string_view driver,
                                       std::string path = {}) {
  const std::vector<drm_device> devices = list_drm_devices(kernel);
  const auto device = std::ranges::find_if(devices, [&](const drm_device& each) {
    return path.empty() ? each.driver == driver && !each.render_node.empty()
                        : each.render_node == path;
  });
  if (path.empty() && device == devices.end()) {
    return make_error(std::errc::no_such_device, concat("find a GPU that ", driver, " drives"),
                      "/sys/class/drm lists none",
                      concat("Use this source where the ", driver, " driver is loaded"));
  }
  if (path.empty()) path = device->render_node;
  descriptor fd{kernel, kernel.open(path.c_str(), O_RDWR)};
  if (!fd) {
    const bool refused = fd.error_number() == EACCES || fd.error_number() == EPERM;
    return errno_error(fd.error_number(), "open " + path,
                       refused ? "Join the group that owns it, usually `render`"
                               : "Give the path of a render node, such as /dev/dri/renderD128");
  }
  std::array<char, 64> name{};
  drm_version version{};
  version.name_length = name.size() - 1;
  version.name = name.data();
  const bool is_drm = drm_ioctl(kernel, fd.get(), drm_ioctl_version, &version) >= 0;
  if (!is_drm || name.data() != driver) {
    return make_error(
        std::errc::no_such_device, "open " + path,
        is_drm ? concat("its driver is ", name.data(), ", not ", driver) : "it is not a DRM device",
        concat("Give a render node of the ", driver, " driver, or no path"));
  }
  return drm_node<Kernel>{std::move(fd), device == devices.end() ? path : device->name,
                          version.major, version.minor};
}

}  // namespace gputap::inline v2::detail
