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

#include <functional>
#include <tuple>

namespace gputap::inline v2 {
namespace detail {

// What a client did since the previous look, for those who add it up.
struct client_step {
  std::vector<busy_step> engines{};  // In the order of the client's own.
  bool is_new = false;               // Its steps are then all of its life so far.
  bool just_opened = false;          // It is new, and was not there at the previous look.
  bool is_own = false;               // The scope's process holds it.
  bool is_unread = false;            // It was left out of this look, and has no engines.
  std::uint64_t elapsed_ns = 0;      // Since it was last read, which may be several looks ago.
  bool hides_work = false;           // It may have run work that `engines` lack, as ROCm does.
  std::optional<std::uint64_t> evicted_bytes{};  // From video memory, at this look.

  // Whether `engines` hold what it did since the previous look, and nothing older.
  bool is_of(std::optional<std::uint64_t> interval_ns) const noexcept {
    return interval_ns && (is_new ? just_opened : elapsed_ns == *interval_ns);
  }
  bool has_worked() const noexcept {
    return std::ranges::any_of(engines, [](const busy_step& each) { return each.ns >= 1; });
  }
};

// What a look could not see, beyond what its report says.
struct look_gaps {
  std::set<std::string> unread{};      // Devices of which some client was left out.
  std::set<std::string> own_unread{};  // Those of which one of the scope's process was.
  std::set<std::string> own_silent{};  // The silent devices that it holds open.
  bool own_is_partial = false;
  bool has_ended_process = false;  // In the tree. It may have had a client that no look saw.
};

// Whether to leave a device's clients unread: `(device, is_own, now_ns)`.
using client_filter = std::function<bool(const std::string&, bool, std::uint64_t)>;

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
    detail_scan();
    return detail_look({});
  }

  // gputap's own: the two halves of `refresh`. A look with no scan before it finds no new client of
  // another process.
  void detail_scan() {
    scanner_.scan_others(kernel_.now_ns());
    is_scanned_ = true;
  }

  const client_report& detail_look(const detail::client_filter& leaves_out) {
    const std::uint64_t now_ns = kernel_.now_ns();
    report_ = {.time_ns = now_ns,
               .interval_ns = has_looked_
                                  ? std::optional{now_ns - std::min(now_ns, report_.time_ns)}
                                  : std::nullopt};
    has_looked_ = true;
    steps_.clear();
    std::map<key, sighting> seen = look(now_ns, leaves_out);
    std::erase_if(known_, [&](auto& each) {
      if (seen.contains(each.first)) return false;
      report_.events.push_back({now_ns, false, std::move(each.second.last)});
      return true;
    });
    detail::user_finder users{kernel_};
    for (auto& [its_key, found] : seen) {
      const auto [entry, is_new] = known_.try_emplace(its_key);
      history& past = entry->second;
      gpu_client& client = report_.clients.emplace_back(describe(its_key, found));
      if (is_scanned_ || client.pids != past.last.pids) {
        users.name(client);
      } else {
        client.user_pid = past.last.user_pid;
        client.process = past.last.process;
      }
      measure(found, past, is_new, client);
      past.last = client;
      if (is_new) report_.events.push_back({now_ns, true, client});
    }
    was_scanned_ = std::exchange(is_scanned_, false);
    return report_;
  }

  // gputap's own: one for each client of the latest report.
  std::span<const detail::client_step> detail_steps() const noexcept { return steps_; }
  const detail::look_gaps& detail_gaps() const noexcept { return gaps_; }

 private:
  // Some counters move only when a job ends, so a shorter interval is meaningless.
  static constexpr std::uint64_t shortest_interval_ns = 10'000'000;
  static constexpr std::size_t largest_fdinfo = std::size_t{64} << 10;

  // Driver, device, id; and with no id, the pid, so that duplicates still count once.
  using key = std::tuple<std::string, std::string, std::optional<std::uint64_t>, int>;

  struct sighting {
    std::optional<detail::fdinfo_fields> fields;  // Empty if it was left out.
    std::set<std::int32_t> pids;
    bool just_opened = true;
    bool holds_kfd = false;
  };

  struct history {
    std::map<std::string, detail::engine_meter> meters;
    gpu_client last;
    std::optional<std::uint64_t> read_ns;
  };

  // Which client a descriptor was when it was last read.
  struct identity {
    key client;
    std::uint64_t read_in_look = 0;
  };
  using descriptor_key = std::tuple<int, int, std::uint32_t>;  // Pid, number and the node's minor.

  struct candidate {
    int pid;
    detail::scanned_process* process;
    const detail::drm_descriptor* descriptor;
    std::optional<identity> was;
  };

  // Printing a client may take a lock that its submits need, so each is read through only one of
  // its descriptors. They take turns, so one whose number has been reused is soon found out.
  std::map<key, sighting> look(std::uint64_t now_ns, const detail::client_filter& leaves_out) {
    const std::set<std::string> unread_before = std::exchange(gaps_, {}).unread;
    gaps_.has_ended_process = scanner_.take_ended_process();
    ++looks_;
    std::map<key, sighting> seen;
    for (candidate& each : take_candidates(now_ns)) {
      const detail::file_status& node = each.descriptor->node;
      const bool is_own = each.pid == scanner_.root();
      const std::string& device = device_of(node);
      const auto twin = each.was ? seen.find(each.was->client) : seen.end();
      std::optional<detail::fdinfo_fields> fields;
      if (twin == seen.end() || !twin->second.fields) {
        if (leaves_out && leaves_out(device, is_own, now_ns)) {
          gaps_.unread.insert(device);
          if (is_own) gaps_.own_unread.insert(device);
        } else {
          fields = read(each.pid, *each.descriptor);
          // It may have been closed, and its number reused.
          if (!fields) each.process->descriptor_count.reset();
          if (!fields || fields->driver.empty()) continue;
          each.was = {key_of(*fields, each.pid, node), looks_};
        }
      }
      if (!each.was) continue;
      identities_[{each.pid, each.descriptor->fd, node.device_minor}] = *each.was;
      sighting& client = seen[each.was->client];
      if (!client.fields) client.fields = std::move(fields);
      client.pids.insert(each.pid);
      client.holds_kfd |= each.process->holds_kfd;
      client.just_opened &= each.process->just_changed && !unread_before.contains(device) &&
                            (is_own || (is_scanned_ && was_scanned_));
    }
    return seen;
  }

  // Every DRM descriptor, the longest unread first. It empties `identities_`.
  std::vector<candidate> take_candidates(std::uint64_t now_ns) {
    std::multimap<std::uint64_t, candidate> by_turn;
    for (auto& [pid, process] : scanner_.scan_root(now_ns)) {
      report_.hidden_processes += process.hidden ? 1 : 0;
      report_.skipped += process.unreadable ? 1 : 0;
      if (process.unreadable) note_partial(pid);
      for (const detail::drm_descriptor& descriptor : process.descriptors) {
        candidate found{pid, &process, &descriptor, {}};
        // With no id, or in a snapshot, nothing shows that two descriptors are of one client.
        const auto known = identities_.find({pid, descriptor.fd, descriptor.node.device_minor});
        if (known != identities_.end() && std::get<2>(known->second.client) &&
            descriptor.node.mode != 0) {
          found.was = std::move(known->second);
        }
        const std::uint64_t turn = found.was ? found.was->read_in_look : 0;
        by_turn.emplace(turn, std::move(found));
      }
    }
    identities_.clear();
    std::vector<candidate> all;
    all.reserve(by_turn.size());
    for (auto& entry : by_turn) all.push_back(std::move(entry.second));
    return all;
  }

  key key_of(const detail::fdinfo_fields& fields, int pid, const detail::file_status& node) {
    std::string device = fields.pci_address.empty() ? device_of(node) : fields.pci_address;
    if (device.empty() && node.mode == 0) device = only_device_of(fields.driver);
    return {fields.driver, std::move(device), fields.client_id, fields.client_id ? 0 : pid};
  }

  void note_partial(int pid) noexcept {
    report_.is_partial = true;
    gaps_.own_is_partial |= pid == scanner_.root();
  }

  // Empty when the descriptor is no longer what it was.
  std::optional<detail::fdinfo_fields> read(int pid, const detail::drm_descriptor& descriptor) {
    const std::string folder = scanner_.folder_of(pid);
    const std::string fd = std::to_string(descriptor.fd);
    const int outcome =
        detail::read_file(kernel_, detail::concat(folder, "/fdinfo/", fd), text_, largest_fdinfo);
    if (outcome < 0) {
      ++report_.skipped;
      if (outcome != -ENOENT && outcome != -ESRCH) note_partial(pid);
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
    if (pid == scanner_.root()) gaps_.own_silent.insert(device);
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
    gpu_client client{.driver = std::get<0>(its_key),
                      .device = std::get<1>(its_key),
                      .id = std::get<2>(its_key),
                      .pids = {found.pids.begin(), found.pids.end()}};
    if (found.fields) {
      client.pci_address = found.fields->pci_address;
      client.name = found.fields->client_name;
      client.memory = std::move(found.fields->regions);
    }
    return client;
  }

  void measure(const sighting& found, history& past, bool is_new, gpu_client& client) {
    detail::client_step& step = steps_.emplace_back();
    step.is_own = found.pids.contains(scanner_.root());
    step.is_unread = !found.fields;
    step.hides_work = found.holds_kfd && client.driver == "amdgpu";
    if (!found.fields) return;
    step.evicted_bytes = found.fields->evicted_bytes;
    const std::uint64_t now_ns = report_.time_ns;
    const std::uint64_t elapsed_ns =
        past.read_ns ? now_ns - std::min(now_ns, *past.read_ns) : report_.interval_ns.value_or(0);
    past.read_ns = now_ns;
    step.elapsed_ns = elapsed_ns;
    step.is_new = is_new;
    step.just_opened = is_new && found.just_opened;
    std::map<std::string, detail::engine_meter> meters;
    for (const detail::engine_fields& engine : found.fields->engines) {
      detail::engine_meter& meter = meters[engine.name] = past.meters[engine.name];
      const detail::busy_step& busy = step.engines.emplace_back(meter.step(engine, elapsed_ns));
      engine_use& use =
          client.engines.emplace_back(engine_use{engine.name, engine.capacity.value_or(1)});
      if (is_new || !busy.ns || elapsed_ns < shortest_interval_ns) continue;
      if (step.hides_work && *busy.ns == 0) continue;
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
  std::uint64_t looks_ = 0;
  std::map<descriptor_key, identity> identities_;
  detail::look_gaps gaps_;
  bool is_scanned_ = false;   // Since the last look.
  bool was_scanned_ = false;  // For the last look.
};

drm_clients(const fdinfo_options&) -> drm_clients<linux_kernel>;

}  // namespace gputap::inline v2
