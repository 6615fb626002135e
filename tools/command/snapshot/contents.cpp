#include "contents.hpp"

#include "../kernel_choice.hpp"
#include "nvidia.hpp"
#include "sensor_paths.hpp"

#include <gputap/os/privilege.hpp>
#include <gputap/sources/fdinfo/parse.hpp>
#include <gputap/sources/fdinfo/scanner.hpp>
#include <gputap/sources/sysfs_sensors.hpp>

namespace gputap::command {
namespace {

using detail::concat;
using detail::directory_names;

// A link's name becomes a folder's, and must not lead out of the snapshot.
bool is_plain_name(std::string_view name) { return !name.empty() && name != "." && name != ".."; }

class gatherer {
 public:
  explicit gatherer(const any_kernel& kernel) : kernel_{kernel} {}

  snapshot_contents gather() && {
    saved_.simulated = kernel_.simulated();
    saved_.is_root = detail::is_root(kernel_);
    if (saved_.simulated) saved_.files[simulated_marker] = simulated_notice;
    add_nodes("drm");
    add_nodes("accel");
    for (const detail::drm_device& device : detail::list_sensor_devices(kernel_))
      add_sensors(device);
    add_pmus();
    add_clients();
    add_nvidia(kernel_, saved_);
    for (const std::string& device : directory_names(kernel_, "/sys/kernel/debug/dri")) {
      copy(concat("/sys/kernel/debug/dri/", device, "/clients"));
    }
    return std::move(saved_);
  }

 private:
  // Null if it cannot be read.
  const std::string* copy(const std::string& path) {
    std::string text;
    if (detail::read_file(kernel_, path, text) < 0) return nullptr;
    return &(saved_.files[path.substr(1)] = std::move(text));
  }

  void add_nodes(std::string_view kind) {
    for (const std::string& node : directory_names(kernel_, concat("/sys/class/", kind))) {
      if (node.find('-') != std::string::npos) continue;  // A connector.
      add_links(concat("/sys/class/", kind, "/", node));
    }
  }

  // Only the last part of a link's target is ever used, so the snapshot has targets of its own.
  void add_links(const std::string& folder) {
    const std::string device = detail::link_name(kernel_, folder + "/device");
    if (!is_plain_name(device)) return;
    saved_.links[folder.substr(1) + "/device"] = "sys/devices/" + device;
    const std::string driver = detail::link_name(kernel_, folder + "/device/driver");
    if (is_plain_name(driver)) {
      saved_.links[concat("sys/devices/", device, "/driver")] = "sys/drivers/" + driver;
    }
  }

  void add_sensors(const detail::drm_device& device) {
    if (!is_plain_name(device.name)) return;
    saved_.devices.push_back(device.name);
    if (!saved_.links.contains(device.folder.substr(1) + "/device")) {  // It has no DRM node.
      add_links(device.folder);
      copy(device.folder + "/device/class");
    }
    // A sensor that is not read is left empty, so that a replay still lists it.
    const detail::device_sensors listed = detail::list_sensors(kernel_, device);
    for (const detail::sensor_file& file : listed.files) saved_.files[file.path.substr(1)];
    for (const std::string& marker : listed.markers) saved_.files[marker.substr(1)];
    for (const std::string& path : detail::sensor_paths(kernel_, device)) {
      const std::string* text = copy(path);
      if (text == nullptr) {
        ++saved_.skipped;
      } else if (path.ends_with("/runtime_status") && !detail::is_awake(*text)) {
        saved_.asleep.push_back(device.name);
        if (device.driver == "xe") woken_by_fdinfo_.insert(device.name);
      }
    }
  }

  void add_pmus() {
    const std::string all = "/sys/bus/event_source/devices/";
    for (const std::string& pmu : directory_names(kernel_, all)) {
      const bool is_gpu = pmu == "i915" || pmu.starts_with("i915_") || pmu.starts_with("xe_");
      const bool has_gpu_energy =
          pmu == "power" && detail::read_attribute(kernel_, all + "power/events/energy-gpu");
      if (!is_gpu && !has_gpu_energy) continue;
      copy(concat(all, pmu, "/type"));
      copy(concat(all, pmu, "/cpumask"));
      for (const std::string_view part : {"/format/", "/events/"}) {
        for (const std::string& file : directory_names(kernel_, concat(all, pmu, part))) {
          if (copy(concat(all, pmu, part, file)) == nullptr) ++saved_.skipped;
        }
      }
    }
  }

  bool would_wake(const detail::file_status& node) const {
    if (node.device_major != detail::drm_major || woken_by_fdinfo_.empty()) return false;
    const std::string name = node.device_minor < 128 ? "card" : "renderD";
    return woken_by_fdinfo_.contains(detail::link_name(
        kernel_, concat("/sys/class/drm/", name, std::to_string(node.device_minor), "/device")));
  }

  bool add_descriptor(const std::string& folder, const detail::drm_descriptor& descriptor) {
    if (would_wake(descriptor.node)) return false;
    const std::string path = concat(folder, "/fdinfo/", std::to_string(descriptor.fd));
    std::string text;
    if (detail::read_file(kernel_, path, text) < 0) {
      ++saved_.skipped;
      return false;
    }
    // The number may have been reused since the scan, for something that is no GPU.
    if (detail::fdinfo_parser::parse(text).driver.empty()) return false;
    saved_.files[path.substr(1)] = std::move(text);
    return true;
  }

  void add_clients() {
    detail::descriptor_scanner scanner{kernel_, {.scope = client_scope::everyone}};
    for (const auto& [pid, process] : scanner.refresh(kernel_.now_ns())) {
      if (process.hidden) ++saved_.hidden_processes;
      const std::string folder = "/proc/" + std::to_string(pid);
      const std::size_t before = saved_.descriptors;
      for (const detail::drm_descriptor& descriptor : process.descriptors) {
        if (add_descriptor(folder, descriptor)) ++saved_.descriptors;
      }
      if (saved_.descriptors == before) continue;
      if (const std::string* name = copy(folder + "/comm")) {
        saved_.processes.emplace(detail::trim(*name));
      } else {
        ++saved_.skipped;
      }
    }
  }

  const any_kernel& kernel_;
  snapshot_contents saved_;
  std::set<std::string> woken_by_fdinfo_;
};

}  // namespace

snapshot_contents gather_snapshot(const any_kernel& kernel) { return gatherer{kernel}.gather(); }

}  // namespace gputap::command
