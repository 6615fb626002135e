// Frequency, throttling, power, temperature, load and memory from the drivers' files in sysfs.
#pragma once

#include <gputap/core/select.hpp>
#include <gputap/sources/sysfs/reader.hpp>

namespace gputap::inline v2 {

// Counters such as "sysfs/temperature" for every GPU in sysfs, and the device-wide universal ones
// that its driver can tell. The defaults are the
// passive ones. A sleeping card is left asleep, and its values are unknown. For one thread at a
// time. A read is one system call for each file, in which a driver may wait for its firmware.
// Among the defaults, a file that stalls a read is then left alone for a long time.
template <detail::kernel_policy Kernel = linux_kernel>
class sysfs_sensors {
 public:
  explicit sysfs_sensors(Kernel kernel = {}) : kernel_{std::move(kernel)} {}

  sysfs_sensors(sysfs_sensors&&) noexcept = default;
  sysfs_sensors& operator=(sysfs_sensors&&) noexcept = default;
  ~sysfs_sensors() = default;

  // Reads no sensor, so one that is listed may still refuse.
  std::vector<counter_info> counters() const { return counters_of(list()); }

  // One lease at a time. With no sensor at all, the error is std::errc::no_such_device.
  result<lease> enable(const selection& wanted) {
    if (readers_ != nullptr && !readers_->empty()) return detail::lease_is_held("enable sensors");
    std::vector<detail::device_sensors> devices = list();
    const std::vector<counter_info> all = counters_of(devices);
    if (all.empty()) {
      return detail::make_error(std::errc::no_such_device, "find a GPU's sensors",
                                "no GPU has any in sysfs",
                                "Use another source; in a container, mount /sys");
    }
    std::vector<error> skipped;
    detail::picked_counters picked =
        detail::pick_counters(all, detail::match_or_passive(all, wanted, skipped));
    if (picked.counters.empty()) return detail::nothing_enabled(std::move(skipped));

    readers_ = std::make_shared<reader_list>();
    std::size_t first = 0;
    std::size_t position = 0;
    for (detail::device_sensors& device : devices) {
      const std::size_t end = first + device.sensors.size();
      auto& reader = readers_->emplace_back(kernel_, std::move(device));
      for (; position < picked.origins.size() && picked.origins[position] < end; ++position) {
        reader.enable(picked.origins[position] - first, position);
      }
      if (wanted.empty()) reader.avoid_stalls();
      first = end;
    }
    enabled_counters_ = position;
    failures_ = {};
    return lease{std::move(picked.counters), [readers = readers_] { readers->clear(); },
                 std::move(skipped)};
  }

  // A file that fails leaves its own counters unknown; the others are still read.
  result<> read(std::span<reading> out) {
    if (readers_ == nullptr) return {};
    if (out.size() < enabled_counters_) return detail::span_is_short("read sensors");
    for (auto& reader : *readers_) reader.read(kernel_, out, failures_);
    return failures_.take();
  }

  std::uint64_t now_ns() const { return kernel_.now_ns(); }

  // gputap's own: see any_source::detail_pace.
  void detail_pace(const std::shared_ptr<detail::read_budget>& budget,
                   std::span<const counter_info> enabled) {
    for (auto& reader : *readers_) reader.join(budget, enabled);
  }

 private:
  using reader_list = std::vector<detail::sensor_reader<Kernel>>;

  std::vector<detail::device_sensors> list() const {
    std::vector<detail::device_sensors> devices;
    for (const detail::drm_device& device : detail::list_sensor_devices(kernel_)) {
      devices.push_back(detail::list_sensors(kernel_, device));
    }
    return devices;
  }

  static std::vector<counter_info> counters_of(std::span<const detail::device_sensors> devices) {
    std::vector<counter_info> all;
    for (const detail::device_sensors& device : devices) {
      std::vector<counter_info> own;
      own.reserve(device.sensors.size());
      for (const detail::sensor& each : device.sensors) own.push_back(each.info);
      detail::append_counters(all, own);
    }
    return all;
  }

  [[no_unique_address]] Kernel kernel_;
  std::shared_ptr<reader_list> readers_;
  detail::read_failures failures_;
  std::size_t enabled_counters_ = 0;
};

}  // namespace gputap::inline v2
