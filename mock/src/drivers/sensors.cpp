// Each driver's clocks, throttling, power, temperature, load and memory in sysfs.
#include <gputap/core/text.hpp>

#include "../machine_state.hpp"
#include "drivers.hpp"
#include "gpu_metrics.hpp"

#include <algorithm>
#include <cerrno>
#include <deque>
#include <functional>
#include <memory>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;
using reading = std::function<std::uint64_t()>;

constexpr std::uint64_t million = 1'000'000;
constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30;

bool is_awake(const device& gpu) {
  return std::any_of(gpu.gts.begin(), gpu.gts.end(),
                     [](const gt& tile) { return tile.truth().awake; });
}

std::uint64_t power_mw(const device& gpu) {
  std::uint64_t sum = 0;
  for (const gt& tile : gpu.gts) sum += tile.power_mw();
  return sum;
}

// From 35 degrees at no power to 80 at the most, with no delay.
std::uint64_t millidegrees(const device& gpu) {
  const auto most_mw = static_cast<std::uint64_t>(gpu.options.max_watts * 1000) * gpu.gts.size();
  return 35'000 + (most_mw > 0 ? std::min(power_mw(gpu), most_mw) * 45 / most_mw * 1000 : 0);
}

std::uint64_t actual_mhz(const gt& tile) {
  return tile.truth().awake ? tile.truth().frequency_mhz : 0;
}

// The averages that an AMD GPU's firmware keeps.
class recent_load final : public device_view {
 public:
  explicit recent_load(const device& gpu) : gpu_{&gpu} {}

  void elapse(std::uint64_t from_ns, std::uint64_t to_ns) override {
    const bool busy = std::any_of(gpu_->engines.begin(), gpu_->engines.end(), [](const engine& it) {
      return it.running && (it.kind == engine_class::render || it.kind == engine_class::compute);
    });
    const span now{from_ns, to_ns, busy ? 100U : 0U, power_mw(*gpu_) * 1000};
    if (!spans_.empty() && spans_.back().percent == now.percent && spans_.back().uw == now.uw) {
      spans_.back().to_ns = to_ns;
    } else {
      spans_.push_back(now);
    }
    while (spans_.front().to_ns + window_ns <= to_ns) spans_.pop_front();
  }

  std::uint64_t busy_percent() const { return average(&span::percent); }
  std::uint64_t microwatts() const { return average(&span::uw); }

 private:
  struct span {
    std::uint64_t from_ns, to_ns, percent, uw;
  };
  static constexpr std::uint64_t window_ns = 100 * million;

  std::uint64_t average(std::uint64_t span::* value) const {
    const std::uint64_t start_ns = std::max(gpu_->host.time_ns, window_ns) - window_ns;
    std::uint64_t sum = 0;
    for (const span& each : spans_) {
      sum += each.*value * (each.to_ns - std::max(each.from_ns, start_ns));
    }
    return (sum + window_ns / 2) / window_ns;
  }

  const device* gpu_;
  std::deque<span> spans_;
};

enum class when_asleep { reads, wakes, refuses };

// A folder of attributes, which go on unbind.
struct attributes {
  device& gpu;
  std::string folder;

  attributes operator/(std::string_view name) const {
    std::string path = concat(folder, "/", name);
    remove_on_unbind(gpu, path);
    return {gpu, std::move(path)};
  }

  void add(std::string_view name, reading value, when_asleep rule = when_asleep::reads) const {
    add_bytes(
        name, [read = std::move(value)] { return concat(std::to_string(read()), "\n"); }, rule);
  }

  void add_bytes(std::string_view name, std::function<std::string()> bytes,
                 when_asleep rule) const {
    const auto show = [&unit = gpu, read = std::move(bytes), rule](std::string& text) {
      if (rule == when_asleep::refuses && !is_awake(unit)) return -EPERM;
      if (rule == when_asleep::wakes) unit.wake();
      text = read();
      return 0;
    };
    gpu.host.files.add_attribute((*this / name).folder, show);
  }

  void add_fixed(std::string_view name, std::uint64_t value) const {
    add(name, [value] { return value; });
  }

  // Makes KIND/NAME here, and lists it in /sys/class/KIND.
  attributes class_device(std::string_view kind, std::string_view name) const {
    attributes made = *this / kind / name;
    const std::string link = concat("/sys/class/", kind, "/", name);
    gpu.host.files.add_relative_link(concat(made.folder, "/device"), folder);
    gpu.host.files.add_relative_link(link, made.folder);
    remove_on_unbind(gpu, link);
    return made;
  }

  attributes hwmon() const {
    attributes made = class_device("hwmon", concat("hwmon", std::to_string(gpu.index)));
    gpu.host.files.add_file(concat(made.folder, "/name"), concat(personality_of(gpu).name, "\n"));
    return made;
  }
};

// The card's own files give the highest of its GTs.
void add_i915_clocks(const attributes& in, std::string_view prefix, std::span<const gt> tiles) {
  const auto highest = [tiles](std::uint64_t (*mhz)(const gt&)) {
    return [tiles, mhz] {
      std::uint64_t most = 0;
      for (const gt& tile : tiles) most = std::max(most, mhz(tile));
      return most;
    };
  };
  const auto name = [&](std::string_view which) { return concat(prefix, which, "_freq_mhz"); };
  in.add(name("act"), highest(actual_mhz));
  in.add(name("cur"),
         highest([](const gt& tile) -> std::uint64_t { return tile.truth().requested_mhz; }));
  for (const char* which : {"max", "RP0"}) in.add_fixed(name(which), in.gpu.options.max_mhz);
  for (const char* which : {"min", "RPn"}) in.add_fixed(name(which), in.gpu.options.min_mhz);
}

void add_intel_limits(const attributes& in, std::string_view status, std::string_view prefix,
                      const gt& tile) {
  in.add(status, [&tile] { return tile.limit() ? 1U : 0U; }, when_asleep::wakes);
  for (const auto& [name, limit] : {std::pair{"pl1", clock_limit::power},
                                    {"thermal", clock_limit::heat},
                                    {"vr_tdc", clock_limit::current}}) {
    in.add(
        concat(prefix, name), [&tile, own = limit] { return tile.limit() == own ? 1U : 0U; },
        when_asleep::wakes);
  }
  for (const char* name : {"pl2", "pl4", "prochot", "ratl", "vr_thermalert"}) {
    in.add(concat(prefix, name), [] { return 0U; }, when_asleep::wakes);
  }
}

void add_i915(device& gpu, const attributes& root) {
  const attributes card = root / concat("drm/card", std::to_string(gpu.index));
  add_i915_clocks(card, "gt_", gpu.gts);
  for (unsigned i = 0; i < gpu.gts.size(); ++i) {
    const attributes tile = card / concat("gt/gt", std::to_string(i));
    add_i915_clocks(tile, "rps_", {&gpu.gts[i], 1});
    add_intel_limits(tile, "throttle_reason_status", "throttle_reason_", gpu.gts[i]);
    tile.add("rc6_residency_ms", [&gpu, i] { return gpu.asleep_ns(i) / million; });
  }
  if (!gpu.options.discrete) return;
  const attributes hwmon = root.hwmon();
  hwmon.add("energy1_input", [&gpu] { return gpu.energy_nj() / 1000; }, when_asleep::wakes);
  hwmon.add("temp1_input", [&gpu] { return millidegrees(gpu); }, when_asleep::wakes);
}

void add_xe(device& gpu, const attributes& root) {
  for (unsigned i = 0; i < gpu.gts.size(); ++i) {
    const attributes tile = root / "tile0" / concat("gt", std::to_string(i));
    tile.add("freq0/act_freq", [&gpu, i] { return actual_mhz(gpu.gts[i]); });
    tile.add("freq0/cur_freq", [&gpu, i] { return gpu.gts[i].truth().requested_mhz; });
    tile.add_fixed("freq0/max_freq", gpu.options.max_mhz);
    tile.add_fixed("freq0/rp0_freq", gpu.options.max_mhz);
    tile.add_fixed("freq0/min_freq", gpu.options.min_mhz);
    tile.add_fixed("freq0/rpn_freq", gpu.options.min_mhz);
    add_intel_limits(tile / "freq0/throttle", "status", "reason_", gpu.gts[i]);
    tile.add("gtidle/idle_residency_ms", [&gpu, i] { return gpu.asleep_ns(i) / million; });
  }
  if (!gpu.options.discrete) return;
  const attributes hwmon = root.hwmon();
  // The card and its package: nothing else on the simulated card draws power.
  for (const char* name : {"energy1_input", "energy2_input"}) {
    hwmon.add(name, [&gpu] { return gpu.energy_nj() / 1000; }, when_asleep::wakes);
  }
  hwmon.add("temp2_input", [&gpu] { return millidegrees(gpu); }, when_asleep::wakes);
}

void add_amdgpu(device& gpu, const attributes& root) {
  auto owned = std::make_unique<recent_load>(gpu);
  const recent_load* const load = owned.get();
  gpu.views.push_back(std::move(owned));

  constexpr when_asleep refuses = when_asleep::refuses;
  root.add("gpu_busy_percent", [load] { return load->busy_percent(); }, refuses);
  root.add_bytes(
      "gpu_metrics", [&gpu] { return gpu_metrics(gpu, millidegrees(gpu) / 1000); }, refuses);
  const auto evicted = [&gpu] { return gpu.evicted_of(gpu.memory.bytes); };
  root.add("mem_info_vram_used", [&gpu, evicted] { return gpu.memory.bytes - evicted(); });
  root.add_fixed("mem_info_vram_total", gpu.video_memory_bytes());
  root.add("mem_info_gtt_used", evicted);
  root.add_fixed("mem_info_gtt_total", 8 * gibibyte);

  const attributes hwmon = root.hwmon();
  hwmon.add("freq1_input", [&gpu] { return gpu.gts[0].truth().frequency_mhz * million; }, refuses);
  hwmon.add("temp1_input", [&gpu] { return millidegrees(gpu); }, refuses);
  if (gpu.options.discrete) {
    root.add("mem_busy_percent", [load] { return load->busy_percent() / 2; }, refuses);
    hwmon.add("power1_average", [load] { return load->microwatts(); }, refuses);
  } else {
    hwmon.add("power1_input", [&gpu] { return power_mw(gpu) * 1000; }, refuses);
  }
}

void add_devfreq(device& gpu, const attributes& root) {
  const attributes devfreq = root.class_device("devfreq", gpu.bus_name);
  devfreq.add("cur_freq", [&gpu] { return gpu.gts[0].truth().frequency_mhz * million; });
  devfreq.add_fixed("min_freq", gpu.options.min_mhz * million);
  devfreq.add_fixed("max_freq", gpu.options.max_mhz * million);
}

}  // namespace

void add_sensors(device& gpu, const std::string& device_folder) {
  const attributes root{gpu, device_folder};
  gpu.host.files.add_generated((root / "power/runtime_status").folder,
                               [&gpu] { return is_awake(gpu) ? "active\n" : "suspended\n"; });
  gpu.host.files.add_file((root / "power/control").folder, "auto\n");
  root.add_fixed("power/autosuspend_delay_ms", to_ns(gpu.options.sleep_after) / million);
  switch (gpu.options.driver) {
    case driver::i915: add_i915(gpu, root); break;
    case driver::xe: add_xe(gpu, root); break;
    case driver::amdgpu: add_amdgpu(gpu, root); break;
    case driver::panfrost:
      root.add_fixed("profiling", gpu.options.mali.profiling ? 1 : 0);
      [[fallthrough]];
    case driver::msm: add_devfreq(gpu, root); break;
  }
}

}  // namespace gputap::inline v2::mock::internal
