// gputap top's records: from snapshots, from the simulated GPU, and through the command.
#include "run_command.hpp"

#include <command/monitor/nvidia.hpp>
#include <command/monitor/sampler.hpp>
#include <command/top/rows.hpp>
#include <command/top/widgets.hpp>

#include <gputap/mock/scenario.hpp>

#include <nlohmann/json.hpp>

namespace gputap::test {
namespace {

using namespace std::chrono_literals;
using namespace command::monitoring;
using nlohmann::json;

const std::string cases = GPUTAP_FDINFO_CASES;

std::vector<json> run_json(const std::string& arguments, const scratch_folder& folder = {}) {
  const outcome ran = shell(folder, "gputap top --json " + arguments);
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
  CHECK(ran.err.empty());
  std::vector<json> records;
  std::istringstream lines{ran.out};
  for (std::string line; std::getline(lines, line);) records.push_back(json::parse(line));
  return records;
}

std::string replay_of(const std::string& name) {
  return detail::concat("--replay '", cases, "/", name, "/t0' '", cases, "/", name, "/t1'");
}

std::string names_in(const json& one) {
  std::vector<std::string> names;
  for (const json& client : one.at("clients")) names.push_back(client.at("comm"));
  return detail::join(names, " ");
}

void check_client(const json& got, const json& expected) {
  for (const auto& [key, value] : expected.items()) {
    INFO(key);
    if (key != "engines") CHECK(got.at(key) == value);
  }
  CHECK(got.at("engines").size() == expected.at("engines").size());
  for (const auto& [name, percent] : expected.at("engines").items()) {
    CHECK(std::abs(got.at("engines").at(name).get<double>() - percent.get<double>()) <= 0.001);
  }
}

mock::gpu desktop(std::string_view driver, const mock::permissions& allowed = {}) {
  mock::scenario plan = *mock::load_scenario("desktop");
  plan.gpu.driver = *mock::parse_driver(driver);
  plan.machine.permissions = allowed;
  return mock::simulate(plan);
}

record after_a_second(sampler& source, const mock::gpu& gpu) {
  source.look();
  gpu.advance(1s);
  return source.look();
}

double known(const figure& one) { return one.value.value_or(NAN); }

TEST_CASE("top gives every fdinfo case its expected result") {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator{cases}) {
    const std::string name = entry.path().filename();
    INFO(name);
    const json expected = json::parse(read_file(entry.path() / "expected.json"));
    const std::vector<json> got = run_json(replay_of(name) + " --interval 1s");
    REQUIRE(got.size() == 1);
    CHECK(got[0].at("interval_ns") == expected.at("interval_ns"));
    REQUIRE(got[0].at("clients").size() == expected.at("clients").size());
    for (std::size_t i = 0; i < expected.at("clients").size(); ++i) {
      check_client(got[0].at("clients")[i], expected.at("clients")[i]);
    }
    ++count;
  }
  CHECK(count == 14);
}

TEST_CASE("top divides a replay by its interval, and marks sums as lower bounds") {
  const json got = run_json(replay_of("01-i915-engine-capacity") + " -d 2s").at(0);
  const json& device = got.at("devices").at(0);
  CHECK(device.at("busy") == json{{"value", 37.5}, {"lower_bound", true}, {"estimated", false}});
  CHECK(device.at("engines").at("render").at("value") == 6.25);
  for (const char* key : {"frequency_hz", "power_w", "queue_depth"})
    CHECK(device.at(key).is_null());
}

TEST_CASE("top shows one snapshot's clients and memory, with no busyness") {
  const json got = run_json("--replay '" + cases + "/01-i915-engine-capacity/t1'").at(0);
  CHECK(got.at("interval_ns").is_null());
  CHECK(got.at("devices").at(0).at("busy").is_null());
  CHECK(got.at("clients").at(0).at("engines").empty());
  CHECK(got.at("clients").at(0).at("memory_bytes") == 417464320);
}

TEST_CASE("top reads a replay's sensors from the later snapshot") {
  const scratch_folder folder;
  REQUIRE(shell(folder, R"(
    for t in 10 70; do
      d=$t/sys/devices/0000:03:00.0; mkdir -p $d/drm/card0 $t/sys/class/drm
      ln -s ../../devices/0000:03:00.0/drm/card0 $t/sys/class/drm/card0
      ln -s ../../../0000:03:00.0 $d/drm/card0/device; ln -s ../drivers/amdgpu $d/driver
      echo ${t}000 > $d/mem_info_vram_used; echo 0 > $d/mem_info_gtt_used
    done)")
              .status == 0);
  const json device = run_json("--replay 10 70", folder).at(0).at("devices").at(0);
  CHECK(device.at("memory_bytes") ==
        json{{"value", 70000}, {"lower_bound", false}, {"estimated", false}});
}

TEST_CASE("top keeps control characters out of its output, and counts malformed entries") {
  const scratch_folder folder;
  write_file(folder / "proc/7/comm", "a\x1b]0;b\a\xc2\x9b\x7f\xff\n");
  write_file(folder / "proc/7/fdinfo/3",
             "drm-driver: x\x1b[2J\ndrm-client-id: 1\ndrm-client-name: \x1b[1m\n"
             "drm-engine-\x1b[0m\xff: 5 ns\ndrm-total-vram: many\n");
  for (const std::string flags : {"", "-c", "--json"}) {
    const outcome ran = shell(folder, "gputap top --replay . . " + flags);
    CHECK(ran.status == 0);
    CHECK_CONTAINS(ran.out, flags == "--json" ? R"(a\u001b]0;b)" : R"(a\x1b]0;b)");
    CHECK_CONTAINS(ran.out, "Skipped 1 entry");
    CHECK(std::ranges::all_of(ran.out, [](char c) { return c == '\n' || (c >= 32 && c < 127); }));
  }
}

TEST_CASE("top prints a whole record for each interval, in virtual time") {
  const std::vector<json> records = run_json("--mock desktop -n 3 -d 2s");
  REQUIRE(records.size() == 3);
  for (const json& one : records) {
    CHECK(one.at("simulated") == true);
    CHECK(one.at("interval_ns") == 2'000'000'000);
    CHECK(names_in(one) == "game compositor video-player");
  }
  const outcome text = shell({}, "gputap top --mock desktop -n 2 | grep -c 'SIMULATED\\|game'");
  CHECK(text.out == "4\n");
}

TEST_CASE("top ends quietly when its reader does") {
  const outcome ran = shell({}, "{ gputap top --mock idle --json; echo $? >&2; } | head -n 1");
  CHECK(json::parse(ran.out).at("clients").empty());
  CHECK(ran.err == "0\n");
}

TEST_CASE("top sorts and filters by flags") {
  const auto names = [](const std::string& flags) {
    return names_in(run_json("--mock desktop -n 1 " + flags).at(0));
  };
  CHECK(names("--sort name") == "compositor game video-player");
  CHECK(names("--sort memory") == "game video-player compositor");
  CHECK(names("--sort memory --reverse") == "compositor video-player game");
  CHECK(names("--sort video").starts_with("video-player"));
  CHECK(names("--filter COMP") == "compositor");
  // The two that have just come have an unknown load.
  CHECK(names_in(run_json(replay_of("14-clients-come-and-go") + " --active").at(0)) ==
        "questline questline thumbgen");
  CHECK_CONTAINS(shell({}, "gputap top --mock desktop -n 1 -s rendr").err, "busy, render, copy");
}

TEST_CASE("top refuses bad arguments") {
  const scratch_folder folder;
  write_file(folder / "good/proc/1/comm", "init\n");
  check_refused(folder, "gputap top --mock idle -n 0", "not a positive whole number");
  check_refused(folder, "gputap top --mock idle -d 1", "not a duration");
  check_refused(folder, "gputap top --mock idle -d 1ms", "too short");
  check_refused(folder, "gputap top --mock idle good", "not expected");
  check_refused(folder, "gputap top --replay .", "holds `proc/`");
  check_refused(folder, "gputap top --replay good missing", "replay missing");
  check_refused(folder, "gputap top --replay good --jobs", "running machine");
  check_refused(folder, "gputap top --mock idle -n 1 >/dev/full", "No space");
}

TEST_CASE("top's header agrees with the truth on every driver") {
  for (const std::string driver : {"i915", "xe", "amdgpu", "panfrost", "msm"}) {
    INFO(driver);
    const mock::gpu gpu = desktop(driver);
    sampler source{command::any_kernel{gpu.kernel()}, true};
    source.look();
    const auto covered = driver == "amdgpu" ? 100ms : 1000ms;  // By its sensor of busyness.
    gpu.advance(1s - covered);
    const mock::gpu_truth before = gpu.truth();
    gpu.advance(covered);
    const record now = source.look();
    REQUIRE(now.devices.size() == 1);
    const device_record& device = now.devices[0];
    const mock::gpu_truth truth = gpu.truth();
    CHECK(device.driver == driver);
    CHECK(now.clients.size() == 3);
    CHECK(now.problems.empty());
    const double busy = static_cast<double>(truth.busy_ns() - before.busy_ns()) /
                        static_cast<double>(truth.time_ns - before.time_ns);
    CHECK(std::abs(known(device.busy) - busy) < 0.03);
    CHECK(device.busy.estimated == (driver == "amdgpu"));
    CHECK(known(device.memory_bytes) == static_cast<double>(truth.memory_bytes));
    double in_queue_ns = 0;
    for (const mock::job_record& job : gpu.finished_jobs()) {
      in_queue_ns += static_cast<double>(job.end_ns - job.submit_ns);
    }
    CHECK(std::abs(device.queue_depth.value_or(std::array{-1., -1., -1.})[0] - in_queue_ns / 1e9) <
          0.1);
  }
}

TEST_CASE("top takes engines from the PMU where it may, and else sums the visible clients") {
  for (const bool allowed : {true, false}) {
    const mock::gpu gpu{{}, {.permissions = {.paranoid = allowed ? 0 : 2}}};
    const mock::client mine = gpu.add_client({.name = "mine"});
    const mock::client theirs = gpu.add_client({.name = "theirs", .process = {.other_user = true}});
    sampler source{command::any_kernel{gpu.kernel()}, false};
    source.look();
    mine.submit({.fixed = 200ms});
    theirs.submit({.fixed = 300ms});
    gpu.advance(1s);
    const record now = source.look();
    const engine_figure& render = now.devices.at(0).engines.at(0);
    CHECK(render.name == "render");
    CHECK(known(render.busy) == doctest::Approx(allowed ? 0.5 : 0.2).epsilon(0.001));
    CHECK(render.busy.lower_bound == !allowed);
    CHECK(now.devices[0].busy.lower_bound == !allowed);
    CHECK_CONTAINS(notes(now).at(0), "Other users' clients are hidden: 1 process ");
    CHECK(gpu.machine().calls(mock::call::mkdir) == 0);  // No tracefs instance was asked for.
  }
}

TEST_CASE("top believes the clients over a sensor that does not see their engine") {
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  const mock::client player = gpu.add_client();
  sampler source{command::any_kernel{gpu.kernel()}, false};
  source.look();
  player.submit({.engine = mock::engine_class::video, .fixed = 800ms});
  gpu.advance(1s);
  const figure busy = source.look().devices.at(0).busy;
  CHECK(known(busy) >= 0.39);  // Of one video engine or two.
  CHECK(busy.lower_bound);
}

TEST_CASE("top says why it cannot trace jobs") {
  const mock::gpu gpu{{}, {.tracefs = {.access = mock::tracefs_access::forbidden}}};
  sampler source{command::any_kernel{gpu.kernel()}, true};
  const record now = after_a_second(source, gpu);
  CHECK(!now.devices.at(0).queue_depth);
  CHECK_CONTAINS(detail::join(notes(now), "\n"), "trac");
}

TEST_CASE("top outlives an unplugged GPU, and says when there is none") {
  const mock::gpu gpu = desktop("amdgpu");
  sampler source{command::any_kernel{gpu.kernel()}, true};
  CHECK(after_a_second(source, gpu).devices.at(0).frequency_hz.value);
  gpu.unbind();
  for (const device_record& device : after_a_second(source, gpu).devices) {
    CHECK(!device.frequency_hz.value);
  }
  sampler nothing{command::any_kernel{mock::machine{}.kernel()}, false};
  CHECK_CONTAINS(notes(nothing.look()).at(0), "No GPU was found");
}

TEST_CASE("top reads the counters of a GPU that comes after it has started") {
  const mock::gpu first;
  sampler source{command::any_kernel{first.kernel()}, false};
  source.look();
  first.unbind();
  source.look();
  const mock::gpu later = first.machine().add_gpu();
  later.submit({.fixed = 250ms});
  const record now = after_a_second(source, later);
  REQUIRE(now.devices.size() == 1);
  CHECK(known(now.devices[0].busy) == doctest::Approx{0.25});
  CHECK_FALSE(now.devices[0].busy.lower_bound);
  CHECK(now.problems.empty());
}

TEST_CASE("top gives the clock's limits and video memory, live and from a snapshot") {
  const scratch_folder folder;
  write_file(folder / "hot.json", R"({"gpu": {"driver": "amdgpu", "discrete": true},
    "clients": [{"memory": "3 GiB", "jobs": [{"fixed": "1h", "count": 1}]}],
    "faults": [{"kind": "throttle", "mhz": 500, "limit": "power", "at": "1.5s"}]})");
  const std::vector<json> records = run_json("--mock hot.json -n 2", folder);
  CHECK(records.at(0).at("devices").at(0).at("throttle") == json::array());
  const json& device = records.at(1).at("devices").at(0);
  CHECK(device.at("throttle") == json::array({"power"}));
  CHECK(device.at("video_memory_bytes").at("value") == 3 * 0x1p30);
  CHECK(device.at("memory_budget_bytes").at("value") == 16 * 0x1p30);
  CHECK(run_json("--mock idle -n 1").at(0).at("devices").at(0).at("throttle").is_null());

  for (const std::string driver : {"amdgpu", "i915", "xe"}) {
    const outcome ran =
        shell(folder, detail::concat("gputap snapshot --mock hot.json --after 2s ", driver,
                                     " --driver ", driver, " && gputap top --replay ", driver));
    CHECK_CONTAINS(ran.out, "throttle power");
  }
}

TEST_CASE("top says when a driver keeps no statistics") {
  const mock::gpu gpu;
  gpu.machine().add_file("/proc/77/comm", "old\n");
  gpu.machine().add_link("/proc/77/fd/3", gpu.render_node());
  gpu.machine().add_file("/proc/77/fdinfo/3", "pos:\t0\n");
  sampler source{command::any_kernel{gpu.kernel()}, false};
  CHECK_CONTAINS(notes(source.look()).at(0), "0000:00:02.0 keeps no usage statistics");
}

TEST_CASE("top lists NVIDIA's processes, and leaves a sleeping card asleep") {
  const mock::machine host;
  host.add_process(40, "trainer");
  record now;
  add_nvidia_gpu(now, {"0000:01:00.0", "Card", {{40, 1024, 0.5}, {41}}}, host.kernel());
  complete_from_clients(now);
  CHECK(now.clients.at(0).process == "trainer");
  CHECK(now.clients.at(0).memory_bytes() == 1024);
  CHECK(!now.clients.at(1).memory_bytes());
  CHECK(known(now.devices.at(0).engines.at(0).busy) == 0.5);
  CHECK(!now.devices[0].engines.at(1).busy.value);

  const std::string status = "/sys/bus/pci/drivers/nvidia/0000:01:00.0/power/runtime_status";
  host.add_file(status, "suspended\n");
  CHECK(sleeping_nvidia_gpus(host.kernel()) == std::vector<std::string>{"0000:01:00.0"});
  host.add_file(status, "active\n");
  CHECK(sleeping_nvidia_gpus(host.kernel()).empty());
}

TEST_CASE("load averages start at the first level, and forget it at their own rates") {
  load_average load;
  for (const double average : load.add(2, 6000)) CHECK(average == doctest::Approx(2));
  const auto later = load.add(0, 10);
  CHECK(later[0] < 0.001);
  CHECK(later[1] == doctest::Approx(2 / std::exp(1.0)));
  CHECK(later[2] == doctest::Approx(2 / std::exp(1.0 / 6)));
  CHECK(load_average{}.add(3, 0.1)[2] == doctest::Approx(3));
}

TEST_CASE("hidden processes do not send root to root, and do not matter to NVML") {
  record now{.devices = {{"i915", "0000:00:02.0"}}, .hidden_processes = 2, .is_root = true};
  CHECK_CONTAINS(notes(now).at(0), "Grant CAP_SYS_PTRACE");
  now.devices[0].driver = nvidia_driver;
  CHECK(notes(now).empty());
}

TEST_CASE("a client of unknown load counts as active, unless its device is idle") {
  record now{.devices = {{"amdgpu", "card", {0.9}}},
             .clients = {{.driver = "amdgpu", .device = "card", .pids = {5}, .user_pid = 5},
                         {.driver = "amdgpu",
                          .device = "card",
                          .pids = {6},
                          .user_pid = 6,
                          .engines = {{"gfx", 1, 0.0}}}}};
  complete_from_clients(now);
  const auto active = [&] {
    return command::top::rows_of(now, now.devices[0], {.active_only = true});
  };
  REQUIRE(active().size() == 1);
  CHECK(active()[0].pid == 5);
  now.devices[0].busy = {0.0};
  CHECK(active().empty());
}

TEST_CASE("a GPU with no DRM node is in list, in top and in a snapshot") {
  const scratch_folder folder;
  write_file(folder / "board/sys/class/devfreq/1000.gpu/cur_freq", "450000000\n");
  const outcome listed =
      shell(folder,
            "mkdir -p board/proc board/sys/devices/1000.gpu && "
            "ln -s ../../../devices/1000.gpu board/sys/class/devfreq/1000.gpu/device && "
            "gputap snapshot --replay board copy >/dev/null && gputap list --json --replay copy");
  REQUIRE_MESSAGE(listed.status == 0, listed.err);
  CHECK_CONTAINS(json::parse(listed.out).at("devices").dump(), "1000.gpu");
  const json device = run_json("--replay copy", folder).at(0).at("devices").at(0);
  CHECK(device.at("frequency_hz").at("value") == 450e6);
}

TEST_CASE("a row marks what is estimated, and counts its contexts' shared buffers once") {
  const auto context = [](std::uint64_t id, std::uint64_t shared_bytes) {
    return gpu_client{.device = "card",
                      .id = id,
                      .user_pid = 5,
                      .engines = {{"gfx", 1, 0.25, /*estimated=*/true}},
                      .memory = {{.shared_bytes = shared_bytes, .resident_bytes = 100}}};
  };
  record now{.clients = {context(1, 40), context(2, 30)}};
  complete_from_clients(now);
  const command::top::row both = command::top::rows_of(now, now.devices.at(0), {}).at(0);
  CHECK(command::top::share_text(both.busy, command::top::ascii_glyphs) == "~50.0%");
  CHECK(both.memory_bytes.value == 170);
  CHECK(both.memory_bytes.lower_bound);
}

TEST_CASE("a snapshot of an NVIDIA GPU replays with that GPU, and points to its figures") {
  const scratch_folder folder;
  write_file(folder / "box/sys/bus/pci/drivers/nvidia/0000:0a:00.0/power/control", "on\n");
  write_file(folder / "box/nvml.txt", "0000:0a:00.0: Card\n");
  const outcome saved = shell(folder, "mkdir box/proc && gputap snapshot --replay box copy");
  REQUIRE_MESSAGE(saved.status == 0, saved.err);
  CHECK_CONTAINS(saved.out, "nvml.txt has what NVML says");
  const json shown = run_json("--replay copy", folder).at(0);
  CHECK(shown.at("devices").at(0).at("driver") == "nvidia");
  CHECK_CONTAINS(shown.at("notes").dump(), "nvml.txt");
}

}  // namespace
}  // namespace gputap::test
