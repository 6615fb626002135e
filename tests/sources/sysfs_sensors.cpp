// sysfs_sensors over files written to match each driver's.
#include <command/snapshot/sensor_paths.hpp>

#include "support/support.hpp"
#include "sysfs_card.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;

void check_values(const measurement& cost, const std::map<std::string, double>& expected) {
  for (const auto& entry : expected) {
    CAPTURE(entry.first);
    CHECK(value_of(cost, entry.first).value.value_or(-1) == doctest::Approx(entry.second));
  }
}

TEST_CASE("amdgpu's sensors") {
  const card gpu{"amdgpu", radeon};
  any_source source = gpu.open();
  const measurement cost = gpu.second(source, {{"device/gpu_busy_percent", "80"}});
  check_values(cost, {{"gpu.busy", 0.8},
                      {"gpu.frequency", 2.1e9},
                      {"gpu.power", 180},
                      {"sysfs/memory-busy", 0.05},
                      {"sysfs/temperature", 54}});
  CHECK(value_of(cost, "gpu.memory", "0000:03:00.0").value == 5000001000.0);
  CHECK(value_of(cost, "gpu.memory").quality == quality::exact);
  CHECK(value_of(cost, "gpu.busy").quality == quality::estimated);
  CHECK(source.problems().empty());

  const card apu{"amdgpu", {{monitor + "power1_input", "9000000"}, {monitor + "in1_input", "900"}}};
  any_source shared = apu.open({"sysfs/power", "gpu.power"});
  CHECK(sensed(shared, "sysfs/power") == 9.0);
  CHECK_CONTAINS(shared.problems().at(0).message(), "enable gpu.power");
}

TEST_CASE("i915's sensors") {
  const card gpu{"i915",
                 {{"gt_act_freq_mhz", "1300"},
                  {"gt_cur_freq_mhz", "1400"},
                  {"gt/gt0/rps_act_freq_mhz", "900"},
                  {"gt/gt1/rps_act_freq_mhz", "1300"},
                  {"gt/gt0/rc6_residency_ms", "1000"},
                  {"device/hwmon/hwmon10/name", "i915_gt0"},
                  {"device/hwmon/hwmon10/energy1_input", "1"},
                  {monitor + "energy1_input", "7000000"}}};
  any_source source = gpu.open();
  check_values(gpu.second(source, {{"gt/gt0/rc6_residency_ms", "1250"},
                                   {monitor + "energy1_input", "49000000"}}),
               {{"gpu.frequency", 9e8},
                {"sysfs/frequency-requested", 1.4e9},
                {"sysfs/gt1/frequency", 1.3e9},
                {"sysfs/gt0/idle-time", 2.5e8},
                {"gpu.power", 42}});
  CHECK_FALSE(sensed(source, "gpu.power"));
  gpu.set({{"gt/gt0/rps_act_freq_mhz", "0"}});
  CHECK_FALSE(sensed(source, "gpu.frequency"));
  CHECK(source.problems().empty());
}

TEST_CASE("xe's sensors") {
  const card gpu{"xe",
                 {{"device/tile0/gt0/freq0/act_freq", "2000"},
                  {"device/tile0/gt1/freq0/act_freq", "400"},
                  {"device/tile0/gt1/gtidle/idle_residency_ms", "0"},
                  {monitor + "temp2_input", "48500"},
                  {monitor + "energy2_input", "0"}}};
  any_source source = gpu.open({"gpu.*", "sysfs/temperature", "*idle-time"});
  check_values(gpu.second(source, {{"device/tile0/gt1/gtidle/idle_residency_ms", "900"},
                                   {monitor + "energy2_input", "30000000"}}),
               {{"gpu.frequency", 2e9},
                {"sysfs/gt1/idle-time", 9e8},
                {"sysfs/temperature", 48.5},
                {"gpu.power", 30}});
}

TEST_CASE("the sensors of platform GPUs and accelerators") {
  const mock::machine host;
  const auto stats = [](const std::string& bin, const std::string& render) {
    return files{{"device/gpu_stats", "queue\ttimestamp\tjobs\truntime\nbin\t9\t1\t" + bin +
                                          "\nrender\t9\t1\t" + render +
                                          "\ntfu\t9\t0\t0\ncsd\t9\t0\t0\ncpu\t9\t0\t0"}};
  };
  const card pi{"v3d", stats("5", "7"), host, "drm/card0", "fec00000.v3d"};
  const card npu{"intel_vpu", {{"device/npu_busy_time_us", "10"}}, host, "accel/accel0", "npu"};
  const card mali{
      "panfrost", {{"/sys/class/devfreq/mali/cur_freq", "800000000"}}, host, "drm/card1", "mali"};
  const std::string adreno = "/sys/class/devfreq/5000000.gpu/";
  const card msm{
      "msm_dpu",
      {{adreno + "cur_freq", "257000000"}, {adreno + "device/power/runtime_status", "active"}},
      host,
      "drm/card2",
      "display"};
  any_source source = pi.open();
  const measurement cost = measure(source, [&] {
    host.advance(1s);
    pi.set(stats("100000005", "600000007"));
    npu.set({{"device/npu_busy_time_us", "250010"}});
  });
  CHECK(value_of(cost, "gpu.busy", "fec00000.v3d").value.value_or(0) == doctest::Approx(0.6));
  CHECK(value_of(cost, "gpu.busy", "npu").value.value_or(0) == doctest::Approx(0.25));
  CHECK(value_of(cost, "gpu.frequency", "mali").value == 8e8);
  CHECK(value_of(cost, "gpu.frequency", "display").value == 2.57e8);
  msm.set({{adreno + "device/power/runtime_status", "suspended"}});
  CHECK_FALSE(sensed(source, "gpu.frequency", "display"));
  CHECK(source.problems().empty());
}

TEST_CASE("a sleeping card is asked only whether it sleeps") {
  const card gpu{"amdgpu", radeon};
  for (const char* status : {"suspended", "suspending", "resuming"}) {
    gpu.set({{"device/power/runtime_status", status}});
    const std::uint64_t reads = gpu.host.calls(mock::call::read);
    any_source source = gpu.open();
    CHECK(gpu.host.calls(mock::call::read) == reads);
    CHECK_FALSE(sensed(source, "gpu.frequency"));
    CHECK(gpu.host.calls(mock::call::read) == reads + 2);
    CHECK(gpu.host.open_descriptors() == 1);
    gpu.set({{"device/power/runtime_status", "active"}});
    CHECK(sensed(source, "gpu.frequency") == 2.1e9);
    CHECK(source.problems().empty());
  }
  CHECK(gpu.host.open_descriptors() == 0);
}

// Polls at 10 Hz for a minute. The longest time for which the temperature was not read.
std::chrono::milliseconds longest_rest(const files& changes) {
  const card gpu{"amdgpu", radeon};
  gpu.set(changes);
  any_source source = gpu.open({"sysfs/temperature", "gpu.memory"});
  std::chrono::milliseconds rest{};
  std::chrono::milliseconds longest{};
  for (int poll = 0; poll < 600; ++poll) {
    gpu.host.advance(100ms);
    const std::uint64_t reads = gpu.host.calls(mock::call::read);
    const measurement cost = measure(source, [] {});
    CHECK(cost["gpu.memory"]);
    // Deep in a rest, each end of the region reads the status and the two memory files.
    if (rest > 0ms && !cost["sysfs/temperature"]) {
      CHECK(gpu.host.calls(mock::call::read) == reads + 6);
    }
    rest = cost["sysfs/temperature"] ? 0ms : rest + 100ms;
    longest = std::max(longest, rest);
  }
  return longest;
}

TEST_CASE("polling lets an idle card's autosuspend timer run out") {
  const std::pair<const std::string, std::string> idle{"device/gpu_busy_percent", "0"};
  CHECK(longest_rest({idle}) == 7s);
  CHECK(longest_rest({idle, {"card0-DP-1/enabled", "enabled"}, {"card0-DP-1/dpms", "Off"}}) == 7s);
  CHECK(longest_rest({idle, {"card0-DP-1/enabled", "enabled"}, {"card0-DP-1/dpms", "On"}}) == 0s);
  CHECK(longest_rest({idle, {"device/power/control", "on"}}) == 0s);
  CHECK(longest_rest({idle, {"device/power/autosuspend_delay_ms", "-1"}}) == 0s);
  CHECK(longest_rest({}) == 0s);
}

TEST_CASE("a card that wakes during a rest is read at once") {
  const card gpu{"amdgpu", radeon};
  gpu.set({{"device/gpu_busy_percent", "0"}});
  any_source source = gpu.open();
  for (int i = 0; i < 6; ++i) gpu.second(source, {});
  CHECK_FALSE(gpu.second(source, {})["gpu.power"]);
  gpu.second(source, {{"device/power/runtime_status", "suspended"}});
  CHECK(gpu.second(source, {{"device/power/runtime_status", "active"}})["gpu.power"] == 180.0);
}

TEST_CASE("with no sign of work to go by, hardware sensors are not defaults") {
  const card gpu{"amdgpu", radeon};
  gpu.host.remove(gpu.folder + "/device/gpu_busy_percent");
  any_source defaults = gpu.open();
  CHECK(sensed(defaults, "gpu.memory"));
  CHECK_FALSE(measure(defaults, [] {}).find("gpu.power"));
  CHECK(gpu.open({"gpu.power"}).layout()->counters.at(0).disturbs == disturbance::wakes_device);
}

TEST_CASE("files stay open, and each is read once") {
  const card gpu{"amdgpu", radeon};
  any_source source = gpu.open();
  sensed(source, "gpu.busy");
  const std::uint64_t opens = gpu.host.calls(mock::call::open);
  const std::uint64_t reads = gpu.host.calls(mock::call::read);
  sensed(source, "gpu.busy");
  CHECK(gpu.host.calls(mock::call::open) == opens);
  CHECK(gpu.host.calls(mock::call::read) == reads + 2 * (radeon.size() + 1));
}

TEST_CASE("a sensor that fails is unknown, and the others carry on") {
  const card gpu{"amdgpu", radeon};
  const std::string power = gpu.folder + "/" + monitor + "power1_average";
  any_source source = gpu.open();
  const auto check = [&](std::size_t problems) {
    const measurement cost = measure(source, [] {});
    CHECK_FALSE(cost["gpu.power"]);
    CHECK(cost["gpu.busy"] == 0.37);
    CHECK(source.problems().size() == problems);
  };
  for (const int quiet : {EPERM, EBUSY}) {
    gpu.host.fail({.error = quiet, .count = 2, .target = power});
    check(0);
  }
  gpu.host.fail({.error = EINTR, .count = 3, .target = power});
  CHECK(sensed(source, "gpu.power") == 180.0);
  gpu.host.fail({.error = EIO, .count = 2, .target = power});
  check(1);
  for (const std::string& text : std::vector<std::string>{
           "", "\n", "18", "-5\n", "1 W\n", "99999999999999999999\n", std::string{"1\0\n", 3}}) {
    gpu.host.add_file(power, text);
    check(2);
  }
  gpu.host.add_file(power, std::string(100'000, '0') + "\n");
  check(3);
  for (const error& problem : source.problems()) CHECK_CONTAINS(problem.message(), power);
}

TEST_CASE("an unplugged card is one problem, and its totals do not span its absence") {
  const files arc{{"gt_act_freq_mhz", "900"}, {monitor + "energy1_input", "5"}};
  const card gpu{"i915", arc};
  const card other{"amdgpu", radeon, gpu.host, "drm/card1", "0000:04:00.0"};
  any_source source = gpu.open();
  const measurement across = measure(source, [&] {
    gpu.host.remove(gpu.folder);
    gpu.host.remove("/sys/devices/0000:03:00.0");
    for (int i = 0; i < 3; ++i) CHECK_FALSE(sensed(source, "gpu.frequency", "0000:03:00.0"));
    CHECK(sensed(source, "gpu.busy") == 0.37);
    const card back{"i915", arc, gpu.host};
    for (int i = 0; i < 2; ++i) back.second(source, {{monitor + "energy1_input", "9000000"}});
  });
  CHECK(value_of(across, "gpu.frequency", "0000:03:00.0").value == 9e8);
  CHECK(value_of(across, "sysfs/energy").why_unknown == "counts were lost");
  REQUIRE(source.problems().size() == 1);
  CHECK_CONTAINS(source.problems()[0].message(), "0000:03:00.0: the device is gone");
}

TEST_CASE("sensors refuse misuse") {
  const result<lease> none = sysfs_sensors{mock::machine{}.kernel()}.enable({});
  REQUIRE_FALSE(none);
  CHECK(none.error().code == std::errc::no_such_device);

  const card gpu{"amdgpu", radeon};
  CHECK_CONTAINS(gpu.open({"sysfs/temprature"}).problems().at(0).remedy, "sysfs/temperature");
  sysfs_sensors raw{gpu.host.kernel()};
  {
    const result<lease> held = raw.enable({});
    CHECK_FALSE(raw.enable({}));
    CHECK_FALSE(raw.read({}));
  }
  CHECK(raw.enable({}));
}

TEST_CASE("a copy of the listed paths replays, and follows the snapshot's folder") {
  const card gpu{"amdgpu", radeon};
  const mock::kernel live = gpu.host.kernel();
  const detail::drm_device device = detail::list_drm_devices(live).at(0);
  const scratch_folder scratch;
  const auto save = [&](const std::string& root) {
    namespace fs = std::filesystem;
    fs::create_directories(root + gpu.folder);
    fs::create_directories(root + "/sys/devices/" + device.name);
    fs::create_symlink("../../../devices/" + device.name, root + gpu.folder + "/device");
    fs::create_symlink("../amdgpu", root + gpu.folder + "/device/driver");
    for (const std::string& path : detail::sensor_paths(live, device)) {
      write_file(root + path, detail::read_attribute(live, path).value_or("") + "\n");
    }
  };
  save(scratch / "0");
  gpu.set({{"device/gpu_busy_percent", "90"}});
  save(scratch / "1");

  const snapshot_kernel replayed{scratch / "0"};
  any_source source = select(sysfs_sensors{replayed});
  CHECK(source.layout()->counters.size() == sysfs_sensors{live}.counters().size());
  const measurement cost = measure(source, [&] { replayed.replay(scratch / "1", 1'000'000'000); });
  CHECK(value_of(cost, "gpu.busy").begin == 0.37);
  CHECK(cost["gpu.busy"] == 0.9);

  gpu.set({{"device/power/runtime_status", "suspended"}});
  CHECK(detail::sensor_paths(live, device) ==
        std::vector{gpu.folder + "/device/power/runtime_status"});
}

TEST_CASE("an energy counter that stays at 0 is not 0 W") {
  const card gpu{"xe",
                 {{"device/tile0/gt0/freq0/act_freq", "400"},
                  {monitor + "energy1_input", "0"},
                  {monitor + "energy2_input", "5000000"}}};
  any_source source = gpu.open();
  const measurement cost = gpu.second(source, {{monitor + "energy2_input", "30000000"}});
  check_values(cost, {{"gpu.power", 25}});
  CHECK_FALSE(cost["sysfs/energy"]);
  check_values(gpu.second(source, {{monitor + "energy1_input", "40000000"},
                                   {monitor + "energy2_input", "55000000"}}),
               {{"gpu.power", 40}});

  const card older{"i915", {{"gt_act_freq_mhz", "400"}, {monitor + "energy1_input", "0"}}};
  any_source lone = older.open();
  CHECK_FALSE(older.second(lone, {})["gpu.power"]);
}

TEST_CASE("power far above what the card can draw is unknown") {
  const card gpu{
      "xe", {{"device/tile0/gt0/freq0/act_freq", "400"}, {monitor + "energy1_input", "1000000"}}};
  std::string excessive = "4351000000";
  SUBCASE("with no stated limit") {}
  SUBCASE("with one") {
    gpu.set({{monitor + "power1_crit", "300000000"}});
    excessive = "1051000000";
  }
  any_source source = gpu.open();
  check_values(gpu.second(source, {{monitor + "energy1_input", "351000000"}}),
               {{"gpu.power", 350}});
  CHECK(source.problems().empty());
  const measurement cost = gpu.second(source, {{monitor + "energy1_input", excessive}});
  CHECK_FALSE(cost["gpu.power"]);
  CHECK_FALSE(cost["sysfs/energy"]);
  CHECK_CONTAINS(source.problems().at(0).message(), "more energy than the card can draw");
}

TEST_CASE("a GPU's devfreq and hwmon are found with no DRM node, or with an unknown driver") {
  const mock::machine host;
  const card old{
      "radeon", {{monitor + "freq1_input", "250000000"}, {monitor + "temp1_input", "31000"}}, host};
  host.add_link("/sys/class/hwmon/hwmon3/device", "/sys/devices/0000:03:00.0");
  const card mali{"vendor", {{"cur_freq", "600000000"}}, host, "devfreq/devfreq0", "ff400000.gpu"};
  const card vivante{
      "galcore", {{"cur_freq", "500000000"}}, host, "devfreq/38000000.gc", "38000000.gc"};
  const card headless{"vendor",
                      {{"device/class", "0x030200"}, {"power1_input", "90000000"}},
                      host,
                      "hwmon/hwmon1",
                      "0000:04:00.0"};
  const card memory{"dmc", {{"cur_freq", "900000000"}}, host, "devfreq/dmc", "dmc"};
  const card bus{"devbw", {{"cur_freq", "762"}}, host, "devfreq/soc:qcom,gpubw", "soc:qcom,gpubw"};
  const card disk{"nvme",
                  {{"device/class", "0x010802"}, {"temp1_input", "40000"}},
                  host,
                  "hwmon/hwmon2",
                  "0000:05:00.0"};
  CHECK(detail::list_sensor_devices(host.kernel()).size() == 4);
  any_source source = old.open();
  CHECK(sensed(source, "gpu.frequency", "0000:03:00.0") == 2.5e8);
  CHECK(sensed(source, "sysfs/temperature", "0000:03:00.0") == 31);
  CHECK(sensed(source, "gpu.frequency", "ff400000.gpu") == 6e8);
  CHECK(sensed(source, "gpu.frequency", "38000000.gc") == 5e8);
  CHECK(sensed(source, "gpu.power", "0000:04:00.0") == 90);
  mali.set({{"device/power/runtime_status", "suspended"}});
  CHECK_FALSE(sensed(source, "gpu.frequency", "ff400000.gpu"));
  CHECK(source.problems().empty());
}

TEST_CASE("amdgpu's load is that of its video engines where they are the busiest") {
  const card gpu{"amdgpu", radeon};
  gpu.set({{"device/vcn_busy_percent", "90"}});
  any_source source = gpu.open();
  check_values(gpu.second(source, {}),
               {{"gpu.busy", 0.9}, {"sysfs/busy", 0.37}, {"sysfs/video-busy", 0.9}});
  check_values(gpu.second(source, {{"device/vcn_busy_percent", "10"}}), {{"gpu.busy", 0.37}});
}

TEST_CASE("work that starts during a rest ends it") {
  const card gpu{"amdgpu", radeon};
  gpu.set({{"device/gpu_busy_percent", "0"}, {"device/power/runtime_usage", "0"}});
  any_source source = gpu.open();
  for (int i = 0; i < 6; ++i) gpu.second(source, {});
  CHECK_FALSE(gpu.second(source, {})["gpu.power"]);
  CHECK(gpu.second(source, {{"device/power/runtime_usage", "2"}})["gpu.power"] == 180.0);
}

}  // namespace
}  // namespace gputap::test
