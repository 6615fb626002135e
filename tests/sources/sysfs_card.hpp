// A card whose files in sysfs a test writes.
#pragma once

#include <gputap/mock/machine.hpp>
#include <gputap/sources/sysfs_sensors.hpp>

#include "core/measure.hpp"

#include <map>

namespace gputap::test {

using files = std::map<std::string, std::string>;

inline const std::string monitor = "device/hwmon/hwmon3/";

struct card {
  card(const std::string& driver, const files& contents, const mock::machine& on = mock::machine{},
       const std::string& node = "drm/card0", const std::string& name = "0000:03:00.0")
      : host{on}, folder{"/sys/class/" + node} {
    host.add_link("/sys/devices/" + name + "/driver", "/sys/bus/pci/drivers/" + driver);
    host.add_link(folder + "/device", "/sys/devices/" + name);
    set({{"device/power/runtime_status", "active"},
         {"device/power/control", "auto"},
         {"device/power/autosuspend_delay_ms", "5000"}});
    set(contents);
  }

  void set(const files& contents) const {
    for (const auto& [path, text] : contents) {
      host.add_file(path.starts_with('/') ? path : folder + "/" + path, text + "\n");
    }
  }
  any_source open(const selection& wanted = {}) const {
    return select(sysfs_sensors{host.kernel()}, wanted);
  }
  measurement second(any_source& source, const files& changes) const {
    return measure(source, [&] {
      host.advance(std::chrono::seconds{1});
      set(changes);
    });
  }

  mock::machine host;
  std::string folder;
};

inline const files radeon{
    {"device/gpu_busy_percent", "37"},           {"device/mem_busy_percent", "5"},
    {"device/mem_info_vram_used", "5000000000"}, {"device/mem_info_gtt_used", "1000"},
    {monitor + "freq1_input", "2100000000"},     {monitor + "temp1_input", "54000"},
    {monitor + "power1_average", "180000000"}};

inline std::optional<double> sensed(any_source& source, std::string_view name,
                                    std::string_view device = {}) {
  return value_of(measure(source, [] {}), name, device).value;
}

}  // namespace gputap::test
