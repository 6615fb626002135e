// Who is using the GPUs, from the kernel's usage statistics in /proc/PID/fdinfo.
//
//   gputap::drm_clients clients{{.scope = gputap::client_scope::everyone}};
//   clients.refresh();
//   sleep(1);
//   for (const gputap::gpu_client& client : clients.refresh().clients) show(client);
#pragma once

#include <gputap/os/drm.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/sources/fdinfo/engine_meter.hpp>
#include <gputap/sources/fdinfo/scanner.hpp>
#include <gputap/sources/fdinfo/users.hpp>

#include <tuple>

namespace gputap::inline v2 {
namespace detail {

// What a client did since the previous look, for those who add it up.
struct client_step {
  std::vector<busy_step> engines{};  // In the order of the client's own.
  bool is_new = false;               // Its steps are then all of its life so far.
  bool just_opened = false;          // It is new, and was not there at the previous look.
};

}  // namespace detail

// Members are only ever appended.
struct client_report {
  std::uint64_t time_ns = 0;
  std::optional<std::uint64_t> interval_ns{};  // Since the previous look; empty for the first.
  std::vector<gpu_client> clients{};           // By driver, device and id.
  std::vector<client_event> events{};          // At the first look, every client arrives.
  std::size_t hidden_processes = 0;            // Other users', whose clients cannot be seen.
  std::size_t skipped = 0;  // Entries that vanished, could not be read, or held malformed lines.

  // Devices that are held open, and whose drivers keep no statistics.
  std::vector<std::string> silent_devices{};

  bool is_partial = false;  // Something that is there could not be read, so clients may be missing.
};

// For one thread at a time. Making one reads nothing.
template <detail::kernel_policy Kernel = linux_kernel>
class drm_clients {
 public:
  explicit drm_clients(Kernel kernel, const fdinfo_options& options = {})
      : kernel_{kernel}, scanner_{std::move(kernel), options} {}
  explicit drm_clients(const fdinfo_options& options = {}) : drm_clients{Kernel{}, options} {}

  // Valid until the next call. On xe, reading a client wakes its GPU. It allocates, and blocks
  // while it reads the fdinfo of each client and looks for new ones, so keep it out of a frame.
  const client_report& refresh() {
    const std::uint64_t now_ns = kernel_.now_ns();
    report_ = {.time_ns = now_ns,
               .interval_ns = has_looked_
                                  ? std::optional{now_ns - std::min(now_ns, report_.time_ns)}
                                  : std::nullopt};
    has_looked_ = true;
    steps_.clear();
    std::map<key, sighting> seen = look(now_ns);
    std::erase_if(known_, [&](auto& each) {
      if (seen.contains(each.first)) return false;
      report_.events.push_back({now_ns, false, std::move(each.second.last)});
      return true;
    });
    detail::user_finder users{kernel_};
    for (auto& [its_key, found] : seen) {
      const auto [entry, is_new] = known_.try_emplace(its_key);
      gpu_client& client = report_.clients.emplace_back(describe(its_key, found));
      users.name(client);
      measure(found, entry->second, is_new, client);
      entry->second.last = client;
      if (is_new) report_.events.push_back({now_ns, true, client});
    }
    return report_;
  }

  // gputap's own: one for each client of the latest report.
  std::span<const detail::client_step> detail_steps() const noexcept { return steps_; }

 private:
  // Some counters move only when a job ends, so a shorter interval is meaningless.
  static constexpr std::uint64_t shortest_interval_ns = 10'000'000;
  static constexpr std::size_t largest_fdinfo = std::size_t{64} << 10;

  // Driver, device, id; and with no id, the pid, so that duplicates still count once.
  using key = std::tuple<std::string, std::string, std::optional<std::uint64_t>, int>;

  struct sighting {
    detail::fdinfo_fields fields;
    std::vector<std::int32_t> pids;
    bool just_opened = true;
  };

  struct history {
    std::map<std::string, detail::engine_meter> meters;
    gpu_client last;
  };

  std::map<key, sighting> look(std::uint64_t now_ns) {
    std::map<key, sighting> seen;
    for (auto& [pid, process] : scanner_.refresh(now_ns)) {
      report_.hidden_processes += process.hidden ? 1 : 0;
      report_.skipped += process.unreadable ? 1 : 0;
      report_.is_partial |= process.unreadable;
      for (const detail::drm_descriptor& descriptor : process.descriptors) {
        std::optional<detail::fdinfo_fields> fields = read(pid, descriptor);
        if (!fields) {
          process.descriptor_count.reset();  // It may have been closed, and its number reused.
          continue;
        }
        if (fields->driver.empty()) continue;
        std::string device =
            fields->pci_address.empty() ? device_of(descriptor.node) : fields->pci_address;
        if (device.empty() && descriptor.node.mode == 0) device = only_device_of(fields->driver);
        sighting& client = seen[{fields->driver, std::move(device), fields->client_id,
                                 fields->client_id ? 0 : pid}];
        if (client.pids.empty()) client.fields = *std::move(fields);
        if (client.pids.empty() || client.pids.back() != pid) client.pids.push_back(pid);
        client.just_opened &= process.just_changed;
      }
    }
    return seen;
  }

  // Empty when the descriptor is no longer what it was.
  std::optional<detail::fdinfo_fields> read(int pid, const detail::drm_descriptor& descriptor) {
    const std::string folder = scanner_.folder_of(pid);
    const std::string fd = std::to_string(descriptor.fd);
    const int outcome =
        detail::read_file(kernel_, detail::concat(folder, "/fdinfo/", fd), text_, largest_fdinfo);
    if (outcome < 0) {
      ++report_.skipped;
      report_.is_partial |= outcome != -ENOENT && outcome != -ESRCH;
      return std::nullopt;
    }
    detail::fdinfo_fields fields = detail::fdinfo_parser::parse(text_);
    report_.skipped += fields.bad_lines != 0 ? 1 : 0;
    if (!fields.driver.empty() || descriptor.node.mode == 0) return fields;
    detail::file_status now;
    if (kernel_.stat(detail::concat(folder, "/fd/", fd).c_str(), now) < 0 ||
        now.device_major != descriptor.node.device_major ||
        now.device_minor != descriptor.node.device_minor) {
      return std::nullopt;
    }
    std::string device = device_of(now);
    if (std::ranges::find(report_.silent_devices, device) == report_.silent_devices.end()) {
      report_.silent_devices.push_back(std::move(device));
    }
    return fields;
  }

  // Remembered, so that a client keeps its key when its device is unplugged.
  const std::string& device_of(const detail::file_status& node) {
    std::string& name = devices_[{node.device_major, node.device_minor}];
    if (!name.empty() || node.mode == 0) return name;
    const char* const prefix = node.device_major == detail::accel_major ? "accel/accel"
                               : node.device_minor < 128                ? "drm/card"
                                                                        : "drm/renderD";
    return name = detail::link_name(
               kernel_,
               detail::concat("/sys/class/", prefix, std::to_string(node.device_minor), "/device"));
  }

  // A snapshot does not say which node a descriptor is of. Empty unless the driver has one device.
  // msm goes by several names in sysfs.
  std::string only_device_of(const std::string& driver) const {
    std::vector<detail::drm_device> devices = detail::list_drm_devices(kernel_);
    std::erase_if(devices, [&](const detail::drm_device& device) {
      const bool is_msm = device.driver.starts_with("msm") || device.driver == "adreno";
      return (is_msm ? "msm" : device.driver) != driver;
    });
    return devices.size() == 1 ? devices[0].name : std::string{};
  }

  static gpu_client describe(const key& its_key, sighting& found) {
    return {.driver = found.fields.driver,
            .device = std::get<1>(its_key),
            .pci_address = found.fields.pci_address,
            .id = found.fields.client_id,
            .pids = std::move(found.pids),
            .name = found.fields.client_name,
            .memory = std::move(found.fields.regions)};
  }

  void measure(const sighting& found, history& past, bool is_new, gpu_client& client) {
    const std::uint64_t elapsed_ns = report_.interval_ns.value_or(0);
    detail::client_step& step = steps_.emplace_back();
    step.is_new = is_new;
    step.just_opened = is_new && found.just_opened;
    std::map<std::string, detail::engine_meter> meters;
    for (const detail::engine_fields& engine : found.fields.engines) {
      detail::engine_meter& meter = meters[engine.name] = past.meters[engine.name];
      const detail::busy_step& busy = step.engines.emplace_back(meter.step(engine, elapsed_ns));
      engine_use& use =
          client.engines.emplace_back(engine_use{engine.name, engine.capacity.value_or(1)});
      if (is_new || !busy.ns || elapsed_ns < shortest_interval_ns) continue;
      const double available_ns =
          static_cast<double>(elapsed_ns) * static_cast<double>(use.capacity);
      use.busy = std::min(*busy.ns / available_ns, 1.0);
      use.estimated = busy.estimated;
    }
    // An engine that is missing from one reading must not count from 0 when it is back.
    if (past.meters.size() < 256) meters.merge(past.meters);
    past.meters = std::move(meters);
  }

  [[no_unique_address]] Kernel kernel_;
  detail::descriptor_scanner<Kernel> scanner_;
  std::map<key, history> known_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::string> devices_;
  client_report report_;
  std::vector<detail::client_step> steps_;
  std::string text_;
  bool has_looked_ = false;
};

drm_clients(const fdinfo_options&) -> drm_clients<linux_kernel>;

}  // namespace gputap::inline v2
