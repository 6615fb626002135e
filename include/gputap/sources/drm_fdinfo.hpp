// Engine time and memory of one context, a process, a process tree, or everyone, as counters.
#pragma once

#include <gputap/core/concepts.hpp>
#include <gputap/core/observer.hpp>
#include <gputap/os/privilege.hpp>
#include <gputap/os/snapshot_kernel.hpp>
#include <gputap/sources/budget/paced_read.hpp>
#include <gputap/sources/fdinfo/device_totals.hpp>
#include <gputap/sources/fdinfo/usage.hpp>
#include <gputap/sources/sysfs/polling.hpp>

#include <numeric>

namespace gputap::inline v2 {

// For each device: "fdinfo/ENGINE", "gpu.busy.self" and "gpu.memory.self". Over everyone it has
// "gpu.busy" instead of those two, and all are lower bounds. The defaults are all of them. It needs
// no privilege for this user's processes, and finds descriptors that are opened later. For one
// thread at a time. A read costs what `drm_clients::refresh` does.
template <detail::kernel_policy Kernel = linux_kernel>
class drm_fdinfo {
 public:
  explicit drm_fdinfo(Kernel kernel = {}, const fdinfo_options& options = {})
      : kernel_{std::move(kernel)}, options_{options} {}
  explicit drm_fdinfo(const fdinfo_options& options) : options_{options} {}

  drm_fdinfo(drm_fdinfo&&) noexcept = default;
  drm_fdinfo& operator=(drm_fdinfo&&) noexcept = default;
  ~drm_fdinfo() = default;

  // gputap's own: the source as one of the defaults. It neither wakes a card nor keeps it awake.
  // Over everyone it has this process's counters and "gpu.busy", so that one pass serves both.
  static drm_fdinfo detail_as_default(Kernel kernel, const fdinfo_options& options = {}) {
    drm_fdinfo made{std::move(kernel), options};
    made.is_default_ = true;
    return made;
  }

  // Reads no client, so it lacks the engines of a driver that gputap does not know; `enable` has
  // them, if a client exists by then.
  std::vector<counter_info> counters() const {
    std::vector<detail::device_totals> devices = find_devices({});
    return describe(devices);
  }

  result<lease> enable(const selection& wanted) {
    clients_.emplace(kernel_, options_).detail_scan();
    const client_report& first = look();
    if (const result<> found = check_target(first); !found) return found.error();
    devices_ = find_devices(first.clients);
    if (devices_.empty()) {
      return detail::make_error(std::errc::no_such_device, "read GPU usage from fdinfo",
                                "/sys/class/drm lists no GPU",
                                "Use another source; in a container, mount /sys");
    }
    present_ = first.events;
    for (detail::device_totals& device : devices_) device.count_clients(first, steps());
    const std::vector<counter_info> all = describe(devices_);
    all_.resize(all.size());
    std::vector<error> skipped;
    detail::picked_counters picked = detail::pick_counters(
        all, detail::match_selection(all, wanted.empty() ? selection{"*"} : wanted, skipped));
    origins_ = std::move(picked.origins);
    return lease{std::move(picked.counters), {}, std::move(skipped)};
  }

  result<> read(std::span<reading> out) {
    if (!clients_) return {};
    drm_clients<Kernel>& clients = *clients_;
    out = out.first(std::min(out.size(), origins_.size()));
    if (reading_.outlook(kernel_.now_ns()) == detail::read_outcome::made) {
      scanning_.attempt(kernel_, [&] { clients.detail_scan(); });
    }
    result<> outcome;
    if (reading_.attempt(kernel_, [&] { outcome = read_clients(clients, out); }) ==
        detail::read_outcome::put_off) {
      std::ranges::fill(out, reading::later());
    }
    if (!outcome) failures_.add(outcome.error());
    for (const detail::paced_read* const part : {&scanning_, &reading_}) {
      if (const std::optional<error>& stall = part->problem()) failures_.add(*stall);
    }
    return failures_.take();
  }

  std::uint64_t now_ns() const { return kernel_.now_ns(); }

  // gputap's own: see detail::observe. It is first told of the clients that are already there.
  bool observe(const std::weak_ptr<detail::device_observer>& observer) {
    observers_.add(observer);
    if (const auto added = observer.lock()) {
      for (const client_event& event : present_) added->client_changed(event, is_own(event));
    }
    return false;
  }

  // gputap's own: see any_source::detail_pace.
  void detail_pace(const std::shared_ptr<detail::read_budget>& budget,
                   std::span<const counter_info> enabled) {
    std::vector<std::size_t> all(enabled.size());
    std::iota(all.begin(), all.end(), 0);
    reading_.join(budget, enabled, all);
    reading_.read_unused_gpus_too();
    scanning_.join(budget, enabled, all);
    scanning_.read_unused_gpus_too();
    budget_ = budget;
  }

 private:
  std::span<const detail::client_step> steps() const noexcept {
    return clients_ ? clients_->detail_steps() : std::span<const detail::client_step>{};
  }

  bool is_own(const client_event& event) const {
    return std::ranges::count(event.client.pids, kernel_.getpid()) != 0;
  }

  // This process's own clients are read on an unused GPU too, since they show when that changes.
  const client_report& look() {
    const auto leaves_out = [&](const std::string& device, bool own, std::uint64_t now_ns) {
      if (!own && budget_ != nullptr && budget_->is_unused(device)) return true;
      return is_default_ && !detail::is_replay(kernel_) && spared_.spares(kernel_, device, now_ns);
    };
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): both callers have made it.
    const client_report& report = clients_->detail_look(leaves_out);
    spared_.end_look();
    return report;
  }

  result<> read_clients(drm_clients<Kernel>& clients, std::span<reading> out) {
    const client_report& report = look();
    tell_events(report);
    tell_work(report);
    result<> outcome;
    std::ranges::fill(all_, reading{});
    std::span<reading> rest = all_;
    for (detail::device_totals& device : devices_) {
      result<> added =
          device.read(report, steps(), clients.detail_gaps(), rest.first(device.counter_count()));
      if (!added) outcome = std::move(added);
      rest = rest.subspan(device.counter_count());
      const std::optional<bool> is_used = device.is_used();
      if (budget_ != nullptr && is_used == true) budget_->note_used(device.device());
      if (budget_ != nullptr && is_used == false) budget_->note_idle(device.device());
    }
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = all_[origins_[i]];
    return outcome;
  }

  // Zeros for a process that is not there, or not ours to see, would be false.
  result<> check_target(const client_report& first) const {
    if (options_.scope == client_scope::everyone) return {};
    const std::string pid = std::to_string(options_.pid.value_or(kernel_.getpid()));
    const std::string operation = "read the GPU usage of process " + pid;
    detail::file_status status;
    if (kernel_.stat(options_.pid ? ("/proc/" + pid).c_str() : "/proc", status) < 0) {
      return detail::make_error(std::errc::no_such_process, operation, "/proc has no such process",
                                "Give the pid of a running process, with /proc mounted");
    }
    std::vector<std::string> names;
    if (options_.pid &&
        kernel_.list_directory(("/proc/" + pid + "/fd").c_str(), names) == -EACCES) {
      return detail::errno_error(EACCES, operation,
                                 detail::is_root(kernel_)
                                     ? "Grant CAP_SYS_PTRACE, which root lacks in most containers"
                                     : "Run as that process's user, or as root");
    }
    if (options_.scope == client_scope::descriptor && first.clients.empty() &&
        (!clients_ || clients_->detail_gaps().unread.empty())) {
      return detail::make_error(std::errc::bad_file_descriptor, operation,
                                detail::concat("descriptor ", std::to_string(options_.fd),
                                               " has no DRM usage statistics"),
                                "Give `fd` an open descriptor of a node in /dev/dri");
    }
    return {};
  }

  bool counts_both() const noexcept {
    return is_default_ && options_.scope == client_scope::everyone;
  }

  std::vector<detail::device_totals> find_devices(std::span<const gpu_client> clients) const {
    using enum detail::counted_clients;
    if (options_.scope != client_scope::everyone) return find_devices(clients, of_task);
    std::vector<detail::device_totals> devices = find_devices(clients, everyone);
    if (!counts_both()) return devices;
    for (detail::device_totals& each : find_devices(clients, own))
      devices.push_back(std::move(each));
    return devices;
  }

  std::vector<detail::device_totals> find_devices(std::span<const gpu_client> clients,
                                                  detail::counted_clients counted) const {
    std::vector<detail::device_totals> devices;
    if (options_.scope != client_scope::descriptor || clients.empty()) {
      for (const detail::drm_device& device : detail::list_drm_devices(kernel_)) {
        if (device.render_node.empty()) continue;
        devices.emplace_back(device.name, device.driver, counted).find_switch(kernel_, device);
      }
    }
    for (const gpu_client& client : clients) {
      auto device = std::ranges::find_if(
          devices, [&](const auto& each) { return each.is_device_of(client); });
      if (device == devices.end()) {
        device = devices.emplace(device, client.device.empty() ? client.driver : client.device,
                                 client.driver, counted);
      }
      device->expect_engines_of(client);
    }
    return devices;
  }

  std::vector<counter_info> describe(std::vector<detail::device_totals>& devices) const {
    std::vector<counter_info> all;
    for (detail::device_totals& device : devices)
      detail::append_counters(all, device.describe(kernel_.simulated(), is_default_));
    for (counter_info& counter : all) {  // Everyone's engines have the same names as our own.
      counter.internal |= counts_both() && counter.owner == counter_owner::device &&
                          counter.name != detail::universal::busy;
    }
    return all;
  }

  void tell_events(const client_report& report) {
    if (report.events.empty()) return;
    for (const client_event& event : report.events) {
      observers_.tell([&](detail::device_observer& observer) {
        observer.client_changed(event, is_own(event));
      });
    }
    present_.clear();
    for (const gpu_client& client : report.clients)
      present_.push_back({report.time_ns, true, client});
  }

  void tell_work(const client_report& report) {
    if (!report.interval_ns) return;
    std::vector<const gpu_client*> workers;
    for (std::size_t i = 0; i < report.clients.size(); ++i) {
      const detail::client_step& step = steps()[i];
      if (!step.has_worked() || (step.is_new && !step.just_opened)) continue;
      workers.push_back(&report.clients[i]);
      spared_.saw_work(report.clients[i].device, report.time_ns);
    }
    observers_.tell([&](detail::device_observer& observer) {
      observer.clients_worked(workers);
      if (options_.scope != client_scope::everyone) return;
      observer.clients_ran(detail::usage_in(report, steps(), kernel_.getpid()));
    });
  }

  [[no_unique_address]] Kernel kernel_{};
  fdinfo_options options_;
  std::optional<drm_clients<Kernel>> clients_;
  std::vector<detail::device_totals> devices_;
  std::vector<reading> all_;
  std::vector<std::size_t> origins_;
  detail::observer_list observers_;
  std::vector<client_event> present_;

  detail::read_failures failures_;
  bool is_default_ = false;
  detail::spared_gpus<Kernel> spared_;
  std::shared_ptr<detail::read_budget> budget_;
  detail::paced_read scanning_{"/proc, for new GPU clients"};
  detail::paced_read reading_{"the GPU clients' fdinfo"};
};

drm_fdinfo(const fdinfo_options&) -> drm_fdinfo<linux_kernel>;

}  // namespace gputap::inline v2
