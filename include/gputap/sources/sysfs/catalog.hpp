// Which sensor files each driver has, and what they mean. Listing never reads a sensor.
#pragma once

#include <gputap/core/universal.hpp>
#include <gputap/sources/sysfs/devices.hpp>
#include <gputap/sources/sysfs/sensor.hpp>

namespace gputap::inline v2::detail {

template <kernel_policy Kernel>
class sensor_catalog {
 public:
  sensor_catalog(const Kernel& kernel, const drm_device& device)
      : kernel_{kernel}, found_{device}, folder_{device.folder + "/device"} {}

  device_sensors list() && {
    const std::string& driver = found_.device.driver;
    if (driver == "i915") {
      add_i915();
    } else if (driver == "xe") {
      add_xe();
    } else if (driver == "amdgpu") {
      add_amdgpu();
    } else if (driver == "v3d") {
      add_v3d();
    } else if (driver == "intel_vpu" || driver == "ivpu") {
      add_ivpu();
    } else {
      add_hwmon(/*has_clock=*/add_devfreq());
    }
    if (exists(folder_ + "/power/runtime_status")) found_.power_folder = folder_ + "/power";
    return std::move(found_);
  }

 private:
  using position = std::optional<std::uint32_t>;

  bool exists(const std::string& path) const {
    file_status status;
    return kernel_.stat(path.c_str(), status) == 0;
  }

  std::vector<std::string> names_in(const std::string& folder, std::string_view prefix) const {
    std::vector<std::string> names = directory_names(kernel_, folder);
    std::erase_if(names, [&](const std::string& name) {
      return !name.starts_with(prefix) ||
             !parse_number<unsigned>(std::string_view{name}.substr(prefix.size()));
    });
    return names;
  }

  // The whole device's monitor: i915 may add one for each GT.
  std::string hwmon() const {
    for (const std::string& name : names_in(folder_ + "/hwmon", "hwmon")) {
      std::string folder = concat(folder_, "/hwmon/", name);
      if (!read_attribute(kernel_, folder + "/name").value_or("").starts_with("i915_gt")) {
        return folder;
      }
    }
    return folder_ + "/hwmon";
  }

  std::size_t file_at(const std::string& path) {
    auto file = std::ranges::find(found_.files, path, &sensor_file::path);
    if (file == found_.files.end()) file = found_.files.insert(file, {path, reads_hardware_});
    return static_cast<std::size_t>(file - found_.files.begin());
  }

  position add(std::string_view name, const std::string& path, const sensor_kinds::kind& kind,
               std::string_view description) {
    if (!exists(path)) return std::nullopt;
    const std::size_t file = file_at(path);
    const auto counting = kind.sampled ? counter_class::timer_sampled : counter_class::free_running;
    // If this were nested in the sensor's braces and `files` threw, GCC 12 would destroy it twice.
    counter_info info{.device = found_.device.name,
                      .name = concat("sysfs/", name),
                      .unit = std::string{kind.unit},
                      .kind = kind.counts,
                      .counting = counting,
                      .owner = counter_owner::device,
                      .description = std::string{description},
                      .scale = kind.scale,
                      .resolution = kind.resolution,
                      .simulated = kernel_.simulated()};
    found_.sensors.push_back({.info = std::move(info), .files = {file}});
    return static_cast<std::uint32_t>(found_.sensors.size() - 1);
  }

  position add_clock(std::string_view name, const std::string& path,
                     const sensor_kinds::kind& kind) {
    const position clock =
        add(name, path, kind, "Actual clock frequency, at the moment of reading");
    if (clock) found_.sensors[*clock].zero_is_asleep = true;
    return clock;
  }

  position shows_work(position native) {
    if (native) found_.files[found_.sensors[*native].files[0]].shows_work = true;
    return native;
  }

  void add_alias(std::string_view name, position native) {
    if (!native) return;
    sensor alias = found_.sensors[*native];
    alias.info = universal::rename(std::move(alias.info), name, provider::sysfs);
    found_.sensors.push_back(std::move(alias));
  }

  // The sum of two native counters.
  void add_alias(std::string_view name, position native, position other) {
    if (!native || !other) return;
    add_alias(name, native);
    found_.sensors.back().files.push_back(found_.sensors[*other].files[0]);
  }

  void add_ratio(std::string_view name, std::vector<ratio_term> terms) {
    if (terms.empty()) return;
    counter_info like = found_.sensors[terms[0].numerators[0]].info;
    found_.sensors.push_back(
        {universal::ratio(std::move(like), name, provider::sysfs, std::move(terms))});
  }

  position add_energy(std::string_view name, const std::string& path, std::string_view what) {
    const position energy = add(name, path, sensor_kinds::microjoules, what);
    // Taken to advance once a millisecond, like the processor's counter of the same design.
    if (energy) found_.sensors[*energy].info.sample_period_ns = 1'000'000;
    if (energy) found_.sensors[*energy].is_energy = true;
    return energy;
  }

  // Some cards' own counter stays at 0. A card never draws less than its chip, so the larger of the
  // two is the card's wherever that counts.
  void add_power_of_card_or_chip(position card, position chip) {
    if (!card || !chip) {
      if (const position energy = card ? card : chip) add_ratio(universal::power, {{{*energy}}});
      return;
    }
    sensor input = found_.sensors[*card];
    input.info.name = "sysfs/energy or 0";
    input.info.internal = true;
    found_.sensors.push_back(std::move(input));
    const auto card_or_zero = static_cast<std::uint32_t>(found_.sensors.size() - 1);
    add_ratio(universal::power, {{{card_or_zero}}, {{*chip}}});
  }

  void add_power_limits(const std::string& monitor) {
    for (const char* const name : {"/power1_crit", "/power2_crit"}) {
      if (exists(monitor + name)) found_.power_limits.push_back(monitor + name);
    }
  }

  void add_temperature(const std::string& path) {
    add("temperature", path, sensor_kinds::millidegrees, "Temperature in degrees Celsius");
  }

  // Null if there is no such file. It is valid until the next sensor is added.
  sensor* add_throttle(throttle_reason reason, const std::string& path) {
    if (!add({}, path, sensor_kinds::flag, {})) return nullptr;
    sensor& added = found_.sensors.back();
    added.info = universal::rename(std::move(added.info), counter_of(reason).name, provider::sysfs);
    added.reason = reason;
    return &added;
  }

  // Both of Intel's drivers have a file for each limit, and one that says whether any holds.
  void add_intel_throttles(const std::string& status, const std::string& prefix) {
    using enum throttle_reason;
    if (add_throttle(any, status) == nullptr) return;
    for (auto [reason, names] :
         {std::pair<throttle_reason, std::string_view>{heat, "thermal prochot ratl vr_thermalert"},
          {current, "vr_tdc"},
          {power, "pl1 pl2 pl4"}}) {
      sensor* added = nullptr;
      while (!names.empty()) {
        const std::string path = concat(prefix, take_until(names, ' '));
        if (!exists(path)) continue;
        if (added == nullptr) {
          added = add_throttle(reason, path);
        } else {
          added->files.push_back(file_at(path));
          added->takes_largest = true;
        }
        found_.files.back().summary = file_at(status);
      }
    }
  }

  void add_gpu_metrics(const std::string& path) {
    if (!exists(path)) return;
    for (const throttle_counter& each : throttle_counters) add_throttle(each.reason, path);
    found_.files.back().is_gpu_metrics = true;
  }

  position add_vram_total(const std::string& path) {
    return add("vram-total", path, sensor_kinds::bytes, "Video memory fitted");
  }

  void add_i915() {
    using namespace sensor_kinds;
    const std::string card = found_.device.folder;
    add_alias(universal::memory_budget, add_vram_total(card + "/lmem_total_bytes"));
    reads_hardware_ = true;
    position clock = shows_work(add_clock("frequency", card + "/gt_act_freq_mhz", megahertz));
    add("frequency-requested", card + "/gt_cur_freq_mhz", megahertz, "Requested clock frequency");
    add("frequency-max", card + "/gt_max_freq_mhz", megahertz_limit, "Highest frequency allowed");
    add("frequency-rated", card + "/gt_RP0_freq_mhz", megahertz_limit,
        "Highest possible frequency");
    for (const std::string& gt : names_in(card + "/gt", "gt")) {
      const std::string folder = concat(card, "/gt/", gt);
      const position own =
          shows_work(add_clock(gt + "/frequency", folder + "/rps_act_freq_mhz", megahertz));
      // The card's own file is the highest of its GTs, which may be the one for video.
      if (own && gt == "gt0") clock = own;
      add(gt + "/idle-time", folder + "/rc6_residency_ms", milliseconds, "Time powered down");
    }
    add_alias(universal::frequency, clock);
    add_intel_throttles(card + "/gt/gt0/throttle_reason_status", card + "/gt/gt0/throttle_reason_");
    const std::string monitor = hwmon();
    add_temperature(monitor + "/temp1_input");
    if (const position energy = add_energy("energy", monitor + "/energy1_input", "Energy used")) {
      add_ratio(universal::power, {{{*energy}}});
    }
    add_power_limits(monitor);
  }

  void add_xe() {
    using namespace sensor_kinds;
    add_alias(universal::memory_budget,
              add_vram_total(folder_ + "/tile0/physical_vram_size_bytes"));
    reads_hardware_ = true;
    position clock;
    for (const std::string& tile : names_in(folder_, "tile")) {
      for (const std::string& gt : names_in(concat(folder_, "/", tile), "gt")) {
        const std::string folder = concat(folder_, "/", tile, "/", gt);
        const position own =
            shows_work(add_clock(gt + "/frequency", folder + "/freq0/act_freq", megahertz));
        if (!clock) clock = own;
        add(gt + "/frequency-requested", folder + "/freq0/cur_freq", megahertz,
            "Requested clock frequency");
        add(gt + "/frequency-max", folder + "/freq0/max_freq", megahertz_limit,
            "Highest frequency allowed");
        add(gt + "/idle-time", folder + "/gtidle/idle_residency_ms", milliseconds,
            "Time powered down");
      }
    }
    add_alias(universal::frequency, clock);
    const std::string limits = folder_ + "/tile0/gt0/freq0/throttle/";
    add_intel_throttles(limits + "status", limits + "reason_");
    const std::string monitor = hwmon();
    add_temperature(monitor + "/temp2_input");
    const position card = add_energy("energy", monitor + "/energy1_input", "Energy the card used");
    const position package =
        add_energy("package-energy", monitor + "/energy2_input", "Energy the chip used");
    add_power_of_card_or_chip(card, package);
    add_power_limits(monitor);
  }

  void add_amdgpu_memory(bool apu) {
    using sensor_kinds::bytes;
    const position vram =
        add("vram-used", folder_ + "/mem_info_vram_used", bytes, "Video memory in use");
    const position gtt =
        add("gtt-used", folder_ + "/mem_info_gtt_used", bytes, "System memory that the GPU uses");
    const position vram_total = add_vram_total(folder_ + "/mem_info_vram_total");
    const position gtt_total = add("gtt-total", folder_ + "/mem_info_gtt_total", bytes,
                                   "System memory that the GPU may use");
    add_alias(universal::memory, vram, gtt);
    if (apu) {  // Its VRAM is only a part of system memory, and is often full at no cost.
      add_alias(universal::video_memory, vram, gtt);
      add_alias(universal::memory_budget, vram_total, gtt_total);
    } else {
      add_alias(universal::video_memory, vram);
      add_alias(universal::memory_budget, vram_total);
    }
  }

  void add_amdgpu() {
    using namespace sensor_kinds;
    const std::string monitor = hwmon();
    const bool apu = exists(monitor + "/in1_input");  // Only those have a north bridge's voltage.
    add_amdgpu_memory(apu);
    reads_hardware_ = true;
    const position busy = shows_work(add("busy", folder_ + "/gpu_busy_percent", percent,
                                         "Recent load, as the firmware averages it"));
    const position video = shows_work(add("video-busy", folder_ + "/vcn_busy_percent", percent,
                                          "Recent load on the video engines"));
    if (busy && video) {
      add_alias(universal::busy, busy, video);
      found_.sensors.back().takes_largest = true;
    } else {
      add_alias(universal::busy, busy);
    }
    add("memory-busy", folder_ + "/mem_busy_percent", percent, "Recent load on video memory");
    add_alias(universal::frequency, add_clock("frequency", monitor + "/freq1_input", hertz));
    add_gpu_metrics(folder_ + "/gpu_metrics");
    add_temperature(monitor + "/temp1_input");
    if (apu) found_.markers.push_back(monitor + "/in1_input");
    const position power = add("power", power_file(monitor), microwatts,
                               apu ? "Power drawn by the GPU and CPU together" : "Power drawn");
    if (!apu) add_alias(universal::power, power);
  }

  void add_v3d() {
    std::vector<ratio_term> terms;
    for (const std::string_view queue : {"bin", "render", "tfu", "csd"}) {
      const position time = add(concat(queue, "/busy-time"), folder_ + "/gpu_stats",
                                sensor_kinds::nanoseconds, "Time that the queue ran jobs");
      if (!time) return;
      found_.sensors[*time].row = queue;
      terms.push_back({{*time}, {}, 1e-9});
    }
    add_ratio(universal::busy, std::move(terms));
  }

  void add_ivpu() {
    if (const position time = add("busy-time", folder_ + "/npu_busy_time_us",
                                  sensor_kinds::microseconds, "Time that it had jobs to run")) {
      add_ratio(universal::busy, {{{*time}, {}, 1e-9}});
    }
  }

  // Returns whether it found the clock.
  bool add_devfreq() {
    using namespace sensor_kinds;
    std::string folder = "/sys/class/devfreq/" + found_.device.name;
    if (found_.device.folder.starts_with("/sys/class/devfreq/")) folder = found_.device.folder;
    if (!exists(folder)) {
      // The GPU may be a device of its own, which sleeps alone.
      for (const std::string& name : directory_names(kernel_, "/sys/class/devfreq")) {
        if (!stands_for(found_.device, name)) continue;
        folder = "/sys/class/devfreq/" + name;
        folder_ = folder + "/device";
      }
    }
    const position clock = add_clock("frequency", folder + "/cur_freq", hertz);
    add_alias(universal::frequency, clock);
    add("frequency-min", folder + "/min_freq", hertz_limit, "Lowest frequency allowed");
    add("frequency-max", folder + "/max_freq", hertz_limit, "Highest frequency allowed");
    return clock.has_value();
  }

  // hwmon's names and units are the same for every driver.
  void add_hwmon(bool has_clock) {
    using namespace sensor_kinds;
    const bool is_own_folder = found_.device.folder.starts_with("/sys/class/hwmon/");
    const std::string monitor = is_own_folder ? found_.device.folder : hwmon();
    if (!has_clock)
      add_alias(universal::frequency, add_clock("frequency", monitor + "/freq1_input", hertz));
    add_temperature(monitor + "/temp1_input");
    add_alias(universal::power, add("power", power_file(monitor), microwatts, "Power drawn"));
  }

  std::string power_file(const std::string& monitor) const {
    return monitor + (exists(monitor + "/power1_average") ? "/power1_average" : "/power1_input");
  }

  const Kernel& kernel_;
  device_sensors found_;
  std::string folder_;
  bool reads_hardware_ = false;  // Of the files added from here on.
};

template <kernel_policy Kernel>
device_sensors list_sensors(const Kernel& kernel, const drm_device& device) {
  device_sensors found = sensor_catalog{kernel, device}.list();
  // With no file that tells work from idleness, polling cannot know when to leave the card alone.
  if (!found.power_folder.empty() && std::ranges::none_of(found.files, &sensor_file::shows_work)) {
    for (sensor& each : found.sensors) {
      const bool restarts = each.files.empty() || found.files[each.files[0]].restarts_autosuspend;
      if (restarts && std::ranges::any_of(found.files, &sensor_file::restarts_autosuspend)) {
        each.info.disturbs = disturbance::wakes_device;
      }
    }
  }
  return found;
}

}  // namespace gputap::inline v2::detail
