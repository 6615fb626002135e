// Engine time and memory of one context, a process, a process tree, or everyone, as counters.
#pragma once

#include <gputap/core/concepts.hpp>
#include <gputap/core/observer.hpp>
#include <gputap/sources/fdinfo/device_totals.hpp>
#include <gputap/sources/fdinfo/usage.hpp>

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

  // Reads no client, so it lacks the engines of a driver that gputap does not know; `enable` has
  // them, if a client exists by then.
  std::vector<counter_info> counters() const {
    std::vector<detail::device_totals> devices = find_devices({});
    return describe(devices);
  }

  result<lease> enable(const selection& wanted) {
    const client_report& first = clients_.emplace(kernel_, options_).refresh();
    if (const result<> found = check_target(first); !found) return found.error();
    devices_ = find_devices(first.clients);
    if (devices_.empty()) {
      return detail::make_error(std::errc::no_such_device, "read GPU usage from fdinfo",
                                "/sys/class/drm lists no GPU", "Load the GPU's DRM driver");
    }
    present_ = first.events;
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
    const client_report& report = clients_->refresh();
    const std::span<const detail::client_step> steps = clients_->detail_steps();
    tell_events(report);
    if (options_.scope == client_scope::everyone) tell_usage(report);
    result<> outcome;
    std::ranges::fill(all_, reading{});
    std::span<reading> rest = all_;
    for (detail::device_totals& device : devices_) {
      result<> added = device.read(report, steps, rest.first(device.counter_count()));
      if (!added) outcome = std::move(added);
      rest = rest.subspan(device.counter_count());
    }
    for (std::size_t i = 0; i < std::min(out.size(), origins_.size()); ++i)
      out[i] = all_[origins_[i]];
    return outcome;
  }

  std::uint64_t now_ns() const { return kernel_.now_ns(); }

  // gputap's own: see detail::observe. It is first told of the clients that are already there.
  bool observe(const std::weak_ptr<detail::device_observer>& observer) {
    observers_.add(observer);
    if (const auto added = observer.lock()) {
      for (const client_event& event : present_) added->client_changed(event);
    }
    return false;
  }

 private:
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
      return detail::errno_error(EACCES, operation, "Run as that process's user, or as root");
    }
    if (options_.scope == client_scope::descriptor && first.clients.empty()) {
      return detail::make_error(std::errc::bad_file_descriptor, operation,
                                detail::concat("descriptor ", std::to_string(options_.fd),
                                               " has no DRM usage statistics"),
                                "Give `fd` an open descriptor of a node in /dev/dri");
    }
    return {};
  }

  std::vector<detail::device_totals> find_devices(std::span<const gpu_client> clients) const {
    const bool is_everyone = options_.scope == client_scope::everyone;
    std::vector<detail::device_totals> devices;
    if (options_.scope != client_scope::descriptor || clients.empty()) {
      for (const detail::drm_device& device : detail::list_drm_devices(kernel_)) {
        if (!device.render_node.empty())
          devices.emplace_back(device.name, device.driver, is_everyone);
      }
    }
    for (const gpu_client& client : clients) {
      auto device = std::ranges::find_if(
          devices, [&](const auto& each) { return each.is_device_of(client); });
      if (device == devices.end()) {
        device = devices.emplace(device, client.device.empty() ? client.driver : client.device,
                                 client.driver, is_everyone);
      }
      device->expect_engines_of(client);
    }
    return devices;
  }

  std::vector<counter_info> describe(std::vector<detail::device_totals>& devices) const {
    std::vector<counter_info> all;
    for (detail::device_totals& device : devices)
      detail::append_counters(all, device.describe(kernel_.simulated()));
    return all;
  }

  void tell_events(const client_report& report) {
    if (report.events.empty()) return;
    for (const client_event& event : report.events) {
      observers_.tell([&](detail::device_observer& observer) { observer.client_changed(event); });
    }
    present_.clear();
    for (const gpu_client& client : report.clients)
      present_.push_back({report.time_ns, true, client});
  }

  void tell_usage(const client_report& report) {
    if (!report.interval_ns) return;
    observers_.tell([&](detail::device_observer& observer) {
      observer.clients_ran(detail::usage_in(report, clients_->detail_steps(), kernel_.getpid()));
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
};

drm_fdinfo(const fdinfo_options&) -> drm_fdinfo<linux_kernel>;

}  // namespace gputap::inline v2
