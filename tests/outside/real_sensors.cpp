// The files in sysfs of real AMD and Intel machines, each at one instant.
#include <gputap/sources/sysfs_sensors.hpp>

#include <core/measure.hpp>
#include <sources/throttle_words.hpp>

#include "outside_data.hpp"

#include <set>

namespace gputap::test {
namespace {

// The data has no links, and one machine's text is padded with null characters.
constexpr const char* lay_out_machines = R"sh(set -e
  for card in */*/card?; do
    root=machines/$(basename "$(dirname "$card")")/sys
    mkdir -p "$root/class/drm" "$root/devices"
    chmod -R u+w "$card/.."
    mv "$card/device" "$root/devices/gpu"
    mv "$card" "$root/class/drm/card0"
    ln -s ../../../devices/gpu "$root/class/drm/card0/device"
    ln -s "$(sed -n 's/^DRIVER=//p' "$root/devices/gpu/uevent")" "$root/devices/gpu/driver"
  done
  find machines/rx6900xt -type f ! -name gpu_metrics -exec sed -i 's/\x00//g' {} +)sh";

// The number in the first of these files that the card has. `*` stands for hwmon's folder.
std::optional<double> number_in(const std::filesystem::path& card,
                                std::initializer_list<std::string> files, double scale = 1) {
  std::error_code none;
  const std::filesystem::directory_iterator hwmon{card / "device/hwmon", none};
  for (const std::string& file : files) {
    const bool is_in_hwmon = file.starts_with("*/") && hwmon != end(hwmon);
    std::ifstream in{is_in_hwmon ? hwmon->path() / file.substr(2) : card / file};
    if (double number = 0; in >> number) return number * scale;
  }
  return std::nullopt;
}

void check_levels(const std::filesystem::path& card, const measurement& cost, bool is_apu) {
  const auto memory = [&](const std::string& figure) {
    const std::optional<double> vram = number_in(card, {"device/mem_info_vram_" + figure});
    const std::optional<double> gtt = number_in(card, {"device/mem_info_gtt_" + figure});
    if (!is_apu) return vram;
    return vram && gtt ? std::optional{*vram + *gtt} : std::nullopt;
  };
  CHECK(cost["gpu.memory.video"] == memory("used"));
  CHECK(cost["gpu.memory.budget"] == memory("total"));
  CHECK(cost["sysfs/busy"] == number_in(card, {"device/gpu_busy_percent"}, 0.01));
  const std::optional<double> intel_hz = number_in(
      card, {"gt/gt0/rps_act_freq_mhz", "gt_act_freq_mhz", "device/tile0/gt0/freq0/act_freq"}, 1e6);
  const std::optional<double> hz = intel_hz ? intel_hz : number_in(card, {"*/freq1_input"});
  CHECK(cost["gpu.frequency"] == (hz == 0.0 ? std::nullopt : hz));
  CHECK(cost["sysfs/temperature"] == number_in(card, {"*/temp1_input", "*/temp2_input"}, 1e-3));
  CHECK(cost["sysfs/power"] == number_in(card, {"*/power1_average", "*/power1_input"}, 1e-6));
}

TEST_CASE("the sensors of 25 real machines") {
  const scratch_folder folder;
  if (!unpack(folder, "hardware-sysfs/snapshots.tar.xz")) return;
  const outcome ran = shell(folder, lay_out_machines);
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
  // None was throttled. The others' reasons were not saved.
  const std::set<std::string> with_reasons{"phoenix",   "rx6900xt", "rx7600s",   "rx7800xt",
                                           "rx9070",    "a380-xe",  "a380-i915", "b580",
                                           "b580-6.16", "tigerlake"};
  const std::set<std::string> apus{"phoenix", "strixpoint", "vangogh"};
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator{folder / "machines"}) {
    const std::string name = entry.path().filename();
    INFO(name);
    const snapshot_kernel kernel{entry.path()};
    any_source source = select(sysfs_sensors{kernel}, {"*"});
    const measurement cost = measure(source, [&] { kernel.replay(entry.path(), 1'000'000'000); });
    for (const error& problem : source.problems()) FAIL_CHECK(problem.message());
    check_levels(entry.path() / "sys/class/drm/card0", cost, apus.contains(name));
    const std::string unthrottled = with_reasons.contains(name) ? "" : unknown_reasons;
    CHECK(words_of(cost) == (name == "strixpoint" ? "current?" : unthrottled));
    ++count;
  }
  CHECK(count == 25);
}

TEST_CASE("the gpu_metrics of eight real GPUs") {
  const std::optional<std::string> folder = outside_data("hardware-sysfs/gpu_metrics");
  if (!folder) return;
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator{*folder}) {
    const std::string name = entry.path().stem();
    INFO(name);
    const auto metrics = detail::amdgpu::parse_gpu_metrics(read_file(entry.path()), name);
    REQUIRE(metrics);
    if (name == "strixpoint") {
      CHECK(metrics->totals == detail::amdgpu::residencies{28, 1868, 92382, 257, 1795, 0, 0});
    } else {
      CHECK(words_of(metrics->reasons) == (name == "mangohud-apu" ? "any power" : ""));
    }
    ++count;
  }
  CHECK(count == 8);
}

}  // namespace
}  // namespace gputap::test
