// What every DRM driver shows: its PCI or platform device, its sysfs class entries and its device
// nodes.
#include <gputap/core/text.hpp>

#include "../machine_state.hpp"
#include "../tracefs/gpu_events.hpp"
#include "drivers.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;

constexpr std::uint32_t drm_major = 226;
constexpr std::uint32_t first_render_minor = 128;

struct drm_text {
  std::size_t length;
  char* data;
};

struct drm_version {
  std::array<int, 3> number;
  drm_text name, date, description;
};

constexpr unsigned version_ioctl_number = 0;

// Copies what fits, with no terminator, and reports the whole length.
void fill(drm_text& field, std::string_view text) {
  if (field.data != nullptr) text.copy(field.data, field.length);
  field.length = text.size();
}

class drm_file final : public open_file {
 public:
  drm_file(device& gpu, const personality& identity, std::uint32_t minor) : identity_{&identity} {
    client = gpu.open_client({.pid = gpu.host.options.pid}, minor);
  }

  // No display, so never an event.
  long read(void* /*buffer*/, std::size_t /*size*/) override { return -EAGAIN; }

  int ioctl(unsigned long request, void* argument) override {
    if (!client->gpu->bound) return -ENODEV;
    if (_IOC_TYPE(request) != 'd') return -ENOTTY;
    if (_IOC_SIZE(request) != 0 && argument == nullptr) return -EFAULT;
    if (_IOC_NR(request) != version_ioctl_number) {
      return identity_->ioctl != nullptr ? identity_->ioctl(*client, request, argument) : -EINVAL;
    }
    return with_argument<drm_version>(request, argument, true, [&](drm_version& version) {
      version.number = client->gpu->driver_version;
      fill(version.name, identity_->name);
      fill(version.date, "0");
      fill(version.description, identity_->description);
      return 0;
    });
  }

  void close() override { client->close(); }

 private:
  const personality* identity_;
};

void add_to_bus(device& gpu, const personality& identity, std::string_view bus,
                const std::string& folder) {
  file_system& files = gpu.host.files;
  files.add_relative_link(concat(folder, "/subsystem"), bus);
  files.add_relative_link(concat(bus, "/devices/", gpu.bus_name), folder);

  const std::string driver_folder = concat(bus, "/drivers/", identity.name);
  files.add_relative_link(concat(driver_folder, "/", gpu.bus_name), folder);
  files.add_relative_link(concat(folder, "/driver"), driver_folder);
  remove_on_unbind(gpu, concat(driver_folder, "/", gpu.bus_name));
  remove_on_unbind(gpu, concat(folder, "/driver"));
  remove_on_unbind(gpu, concat(folder, "/drm"));
}

// Each of these two returns the device's folder.
std::string add_pci_device(device& gpu, const personality& identity) {
  file_system& files = gpu.host.files;
  const bool discrete = gpu.options.discrete;
  std::string folder =
      concat("/sys/devices/pci0000:00/", discrete ? "0000:00:01.0/" : "", gpu.pci_address);
  const unsigned product = discrete ? identity.discrete_pci_device : identity.integrated_pci_device;
  files.add_file(concat(folder, "/vendor"), concat(hex(identity.pci_vendor, 4), "\n"));
  files.add_file(concat(folder, "/device"), concat(hex(product, 4), "\n"));
  files.add_file(concat(folder, "/class"), "0x030000\n");
  files.add_generated(concat(folder, "/uevent"), [&gpu, &identity, product] {
    std::array<char, 32> id{};
    std::snprintf(id.data(), id.size(), "%04X:%04X", unsigned{identity.pci_vendor}, product);
    return concat(gpu.bound ? concat("DRIVER=", identity.name, "\n") : "",
                  "PCI_CLASS=30000\nPCI_ID=", id.data(), "\nPCI_SLOT_NAME=", gpu.pci_address, "\n");
  });
  gpu.bus_name = gpu.pci_address;
  add_to_bus(gpu, identity, "/sys/bus/pci", folder);
  return folder;
}

std::string add_platform_device(device& gpu, const personality& identity) {
  const std::string address = hex(0xfde60000 + std::uint64_t{gpu.index} * 0x10000).substr(2);
  gpu.bus_name = concat(address, ".gpu");
  std::string folder = concat("/sys/devices/platform/", gpu.bus_name);
  const std::string alias = concat("of:NgpuT(null)C", identity.compatible, "\n");
  gpu.host.files.add_file(concat(folder, "/modalias"), alias);
  gpu.host.files.add_generated(concat(folder, "/uevent"), [&gpu, &identity, address, alias] {
    return concat(gpu.bound ? concat("DRIVER=", identity.name, "\n") : "",
                  "OF_NAME=gpu\nOF_FULLNAME=/gpu@", address,
                  "\nOF_COMPATIBLE_0=", identity.compatible,
                  "\nOF_COMPATIBLE_N=1\nMODALIAS=", alias);
  });
  add_to_bus(gpu, identity, "/sys/bus/platform", folder);
  return folder;
}

void add_minor(device& gpu, const personality& identity, const std::string& parent,
               std::string_view prefix, std::uint32_t minor) {
  file_system& files = gpu.host.files;
  const std::string name = concat(prefix, std::to_string(minor));
  const std::string number = concat(std::to_string(drm_major), ":", std::to_string(minor));
  const std::string folder = concat(parent, "/drm/", name);
  files.add_file(concat(folder, "/dev"), concat(number, "\n"));
  files.add_file(concat(folder, "/uevent"),
                 concat("MAJOR=", std::to_string(drm_major), "\nMINOR=", std::to_string(minor),
                        "\nDEVNAME=dri/", name, "\nDEVTYPE=drm_minor\n"));
  files.add_relative_link(concat(folder, "/device"), parent);
  files.add_relative_link(concat(folder, "/subsystem"), "/sys/class/drm");
  for (const std::string& link :
       {concat("/sys/class/drm/", name), concat("/sys/dev/char/", number)}) {
    files.add_relative_link(link, folder);
    remove_on_unbind(gpu, link);
  }
  const auto node = files.add_device(concat("/dev/dri/", name), drm_major, minor,
                                     [&gpu, &identity, minor](int /*flags*/) {
                                       return std::make_unique<drm_file>(gpu, identity, minor);
                                     });
  gpu.nodes[minor] = node;
  gpu.on_unbind.emplace_back([node] {
    node->target += " (deleted)";
    node->open = nullptr;
  });
  remove_on_unbind(gpu, concat("/dev/dri/", name));
}

}  // namespace

std::span<const personality* const> all_personalities() {
  static constexpr std::array all{&i915_personality, &xe_personality, &amdgpu_personality,
                                  &panfrost_personality, &msm_personality};
  return all;
}

void bind_driver(device& gpu) {
  for (const personality* identity : all_personalities()) {
    if (identity->id != gpu.options.driver) continue;
    const std::string folder = is_platform_driver(identity->id)
                                   ? add_platform_device(gpu, *identity)
                                   : add_pci_device(gpu, *identity);
    gpu.driver_version = identity->version;
    add_minor(gpu, *identity, folder, "card", gpu.index);
    add_minor(gpu, *identity, folder, "renderD", first_render_minor + gpu.index);
    if (identity->attach != nullptr) identity->attach(gpu);
    add_debugfs(gpu);
    add_sensors(gpu, folder);
    trace_jobs(gpu);
    trace_memory(gpu);
  }
}

const personality& personality_of(const device& gpu) {
  const auto all = all_personalities();
  return **std::find_if(all.begin(), all.end(),
                        [&](const personality* each) { return each->id == gpu.options.driver; });
}

void remove_on_unbind(device& gpu, std::string path) {
  gpu.on_unbind.emplace_back([&gpu, gone = std::move(path)] { gpu.host.files.remove(gone); });
}

std::string render_node_of(const device& gpu) {
  return concat("/dev/dri/renderD", std::to_string(first_render_minor + gpu.index));
}

pmu& add_gpu_pmu(device& gpu, std::string_view name, pmu::initialiser init) {
  pmu& added = gpu.host.perf.add_pmu(name, /*device_wide=*/true, std::move(init));
  gpu.pmu_name = name;
  gpu.on_unbind.emplace_back([&gpu, &added] { gpu.host.perf.remove_pmu(added); });
  return added;
}

std::string pmu_name_with_address(const device& gpu, std::string_view driver_name) {
  std::string name = concat(driver_name, "_", gpu.pci_address);
  std::replace(name.begin(), name.end(), ':', '_');
  return name;
}

std::string hex(std::uint64_t value, int digits) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "0x%0*" PRIx64, digits, value);
  return text.data();
}

unsigned intel_class_number(engine_class kind) {
  return static_cast<unsigned>(std::find(intel_classes.begin(), intel_classes.end(), kind) -
                               intel_classes.begin());
}

}  // namespace gputap::inline v2::mock::internal
