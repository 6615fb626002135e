// What a profiler's default sampling costs, and what it leaves alone. Reads take virtual time.
#include <gputap/mock/mock.hpp>

#include "core/measure.hpp"
#include "sampling.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;

const mock::gpu_options awake_radeon{
    .driver = mock::driver::amdgpu, .discrete = true, .sleep_after = 1h};

std::string folder_of(const mock::gpu& gpu) {
  for (const detail::drm_device& device : detail::list_drm_devices(gpu.kernel())) {
    if (device.name == gpu.pci_address()) return device.folder + "/device";
  }
  return {};
}

std::string sensor_path(const mock::gpu& gpu, const std::string& file) {
  const std::string monitors = folder_of(gpu) + "/hwmon/";
  return monitors + detail::directory_names(gpu.kernel(), monitors).at(0) + "/" + file;
}

std::string fdinfo_of(int pid) { return "/proc/" + std::to_string(pid) + "/fdinfo"; }
const std::string own_fdinfo = "/proc/self/fdinfo";

sampling_run defaults_on(const mock::gpu& gpu, const profiler_options& options = {}) {
  return {gpu.machine(), detail::sources_for(options, gpu.kernel())};
}

auto draws_on(const mock::gpu& gpu) {
  return [gpu] { gpu.submit({.fixed = 20ms}); };
}

// A source that cannot be read in parts. It counts 1000 a second.
struct dear_source {
  std::vector<counter_info> counters() const { return {{.name = "ticks"}}; }
  result<lease> enable(const selection& /*wanted*/) const { return lease{counters()}; }
  result<> read(std::span<reading> out) const {
    host.advance(3ms);
    out[0] = host.now_ns() / 1'000'000;
    return {};
  }
  std::uint64_t now_ns() const { return host.now_ns(); }
  std::uint64_t longest_period_ns() const { return period_ns; }

  mock::machine host;
  std::uint64_t period_ns = 0;
};

TEST_CASE("reads that cost nothing are all made") {
  const mock::gpu gpu{awake_radeon};
  gpu.submit({.fixed = 1ms});
  sampling_run run = defaults_on(gpu, {.other_clients = true});
  run.go(3s, draws_on(gpu));
  CHECK(run.snapshots.size() == 30);
  for (const std::vector<sample>& each : run.snapshots) CHECK(std::ranges::all_of(each, was_read));
}

TEST_CASE("a dear file is read rarely, unless the user chose the period or watches it") {
  const mock::gpu gpu{awake_radeon};
  const std::string power = sensor_path(gpu, "power1_average");
  gpu.machine().delay_reads(power, 3ms);
  gpu.submit({.fixed = 1ms});
  const auto reads_in_20_s = [&](const profiler_options& options) {
    const std::uint64_t before = gpu.machine().delayed_reads(power);
    sampling_run run = defaults_on(gpu, options);
    run.go(20s, draws_on(gpu));
    CHECK(run.reads_of("gpu.frequency") == 200);
    CHECK(run.reads_of("gpu.power") == gpu.machine().delayed_reads(power) - before);
    return run.reads_of("gpu.power");
  };
  CHECK(reads_in_20_s({}) == 10);  // 0.15% of 20 s is 30 ms.
  CHECK(reads_in_20_s({.sample_period = 10ms}) == 200);
  CHECK(reads_in_20_s({.flight = flight_options{.thresholds = {{"gpu.power", 100}}}}) == 200);
}

TEST_CASE("a counter that the user names answers before the default's copy") {
  const mock::gpu gpu{awake_radeon};
  gpu.machine().delay_reads(sensor_path(gpu, "power1_average"), 3ms);
  gpu.submit({.fixed = 1ms});
  any_source all = detail::sources_for({}, gpu.kernel());
  all.add(select(sysfs_sensors{gpu.kernel()}, {"gpu.power"}));
  sampling_run run{gpu.machine(), std::move(all)};
  run.go(2s, draws_on(gpu));
  CHECK(run.reads_of("gpu.power") == 20);
}

TEST_CASE("files that are added up are read together") {
  const mock::gpu gpu{awake_radeon};
  gpu.machine().delay_reads(folder_of(gpu) + "/mem_info_gtt_used", 1ms);
  gpu.self().allocate(4096);
  gpu.submit({.fixed = 1ms});
  sampling_run run = defaults_on(gpu);
  run.go(10s, draws_on(gpu));
  CHECK(run.reads_of("gpu.memory") == 15);
  CHECK(run.summary_of("gpu.memory").run.value == 4096);
  CHECK(run.summary_of("gpu.memory").known_share > 0.9);
}

TEST_CASE("a source that cannot be split is paced whole, unless it would lose counts") {
  for (const bool loses_counts : {false, true}) {
    const mock::machine host;
    const dear_source source{host, loses_counts ? 100'000'000U : 0U};
    sampling_run run{host, detail::paced_source{source, usual_budget(), "ticks"}};
    run.go(20s);
    CHECK(run.reads_of("ticks") == (loses_counts ? 200 : 10));
    run.finish();
    const detail::counter_summary ticks = run.summary_of("ticks");
    CHECK(ticks.run.value == 20'000);
    CHECK(ticks.intervals.min().value_or(0) == doctest::Approx{1000});
    CHECK(ticks.intervals.max().value_or(0) == doctest::Approx{1000});
  }
}

TEST_CASE("time asleep counts for a tenth, and one slow read leaves no hole") {
  const mock::machine host;
  std::uint64_t cpu_ns = 0;
  const auto budget = std::make_shared<detail::read_budget>(
      detail::budget_options{.share_of_core = 0.001, .cpu_ns = [&] { return cpu_ns; }});
  const std::array<counter_info, 1> counters{};
  detail::paced_read file{"a file"};
  file.join(budget, counters, std::array<std::size_t, 1>{});
  const auto reads_in = [&](int periods, auto read) {
    int made = 0;
    for (int i = 0; i < periods; ++i) {
      const std::uint64_t began_ns = host.now_ns();
      budget->earn(began_ns);
      made += file.attempt(host, read) == detail::read_outcome::made ? 1 : 0;
      host.advance(100ms - std::chrono::nanoseconds{host.now_ns() - began_ns});
    }
    return made;
  };
  const auto spin = [&](std::uint64_t us) {
    return [&, us] {
      host.advance(std::chrono::microseconds{us});
      cpu_ns += us * 1000;
    };
  };
  CHECK(reads_in(100, [&] { host.advance(10ms); }) == 10);
  reads_in(100, spin(20));
  CHECK(reads_in(1, spin(1000)) == 1);
  CHECK(reads_in(20, spin(20)) == 20);
  const int dear = reads_in(1000, spin(1000));
  CHECK((dear >= 100 && dear <= 103));
}

TEST_CASE("a default file that stalls is left alone, by profilers, top, stat and regions") {
  const mock::gpu gpu{awake_radeon};
  const std::string power = sensor_path(gpu, "power1_average");
  gpu.machine().delay_reads(power, 500ms);
  gpu.machine().add_file(folder_of(gpu) + "/power/control", "on\n");
  gpu.submit({.fixed = 1ms});
  std::vector<error> problems;
  SUBCASE("a profiler") {
    sampling_run run = defaults_on(gpu);
    run.go(100s);
    CHECK(run.reads_of("gpu.frequency") > 980);
    CHECK(run.summary_of("gpu.power").known_share < 0.02);
    problems = run.problems;
  }
  SUBCASE("the others") {
    any_source source = device_sources(gpu.kernel());
    measurement cost;
    for (int i = 0; i < 100; ++i) cost = measure(source, [&] { gpu.advance(1s); });
    CHECK(cost["gpu.frequency"]);
    CHECK_FALSE(cost["gpu.power"]);
    problems = source.problems();
  }
  CHECK(gpu.machine().delayed_reads(power) == 2);  // At once, and after a minute.
  REQUIRE(problems.size() == 1);
  CHECK_CONTAINS(problems[0].message(), "power1_average: it blocked for 500 ms");

  any_source named = select(sysfs_sensors{gpu.kernel()}, {"gpu.power"});
  CHECK(measure(named, [] {})["gpu.power"]);
  CHECK(gpu.machine().delayed_reads(power) == 4);
}

struct usage_log final : detail::device_observer {
  void job_finished(std::uint64_t /*id*/, const gpu_job& /*job*/) override {}
  void jobs_lost(std::uint64_t /*time_ns*/) override {}
  void clients_ran(const usage_interval& everyone) override { intervals.push_back(everyone); }

  std::vector<usage_interval> intervals;
};

TEST_CASE("each client's fdinfo is read once a sample, however many descriptors it has") {
  const mock::gpu gpu{awake_radeon};
  const mock::client compositor = gpu.add_client({.name = "compositor", .pid = 70});
  for (int i = 0; i < 3; ++i) {
    gpu.self().share_with(gpu.kernel().getpid());
    compositor.share_with(70);
  }
  gpu.machine().add_process(80, "theirs", {.other_user = true});
  sampling_run run = defaults_on(gpu, {.other_clients = true});
  for (const std::string& path : {own_fdinfo, fdinfo_of(70)}) gpu.machine().delay_reads(path, 0s);
  run.go(2s, [&] {
    gpu.submit({.fixed = 20ms});
    compositor.submit({.fixed = 10ms});
  });
  run.finish();
  CHECK(gpu.machine().delayed_reads(own_fdinfo) == 21);
  CHECK(gpu.machine().delayed_reads(fdinfo_of(70)) == 21);
  const counter_value own = run.summary_of("gpu.busy.self").run;
  CHECK(own.value.value_or(0) == doctest::Approx{0.2});
  CHECK(own.quality == quality::exact);  // A hidden process takes nothing from our own figures.
  CHECK(run.summary_of("fdinfo/gfx").run.value == 400e6);
}

TEST_CASE("dear fdinfo keeps to the budget, and its shares stay true") {
  const mock::gpu gpu{awake_radeon};
  const mock::client other = gpu.add_client({.name = "miner", .pid = 70});
  gpu.self();
  sampling_run run = defaults_on(gpu, {.other_clients = true});
  const auto log = std::make_shared<usage_log>();
  run.report_to(log);
  for (const std::string& path : {own_fdinfo, fdinfo_of(70)}) gpu.machine().delay_reads(path, 1ms);
  run.go(20s, [&] {
    gpu.submit({.fixed = 20ms});
    other.submit({.fixed = 30ms});
  });
  CHECK(gpu.machine().delayed_reads(own_fdinfo) == 15);
  const detail::counter_summary own = run.summary_of("gpu.busy.self");
  CHECK(own.intervals.min().value_or(0) == doctest::Approx{0.2}.epsilon(0.005));
  CHECK(own.intervals.max().value_or(0) == doctest::Approx{0.2}.epsilon(0.005));
  CHECK(own.known_share > 0.9);
  const usage_interval& last = log->intervals.back();
  CHECK(static_cast<double>(last.clients.at(0).busy_ns) ==
        doctest::Approx{0.3 * static_cast<double>(last.end_ns - last.begin_ns)});
}

TEST_CASE("a GPU that the process does not use is not read, until it does") {
  const mock::gpu used{awake_radeon};
  const mock::gpu other = used.machine().add_gpu(awake_radeon);
  other.self();  // Vulkan's loader opens every GPU.
  const mock::client desktop = other.add_client({.pid = 70});
  desktop.submit({.fixed = 1ms});
  sampling_run run = defaults_on(used, {.other_clients = true});
  run.go(1s, draws_on(used));
  const mock::machine host = used.machine();
  for (const std::string& path : {folder_of(other), fdinfo_of(70)}) host.delay_reads(path, 0s);
  run.go(2s, draws_on(used));
  CHECK(host.delayed_reads(folder_of(other)) == 0);
  CHECK(host.delayed_reads(fdinfo_of(70)) == 0);
  CHECK(run.reads_of("gpu.frequency", used.pci_address()) == 30);
  CHECK(run.reads_of("gpu.frequency", other.pci_address()) == 2);
  run.go(2s, draws_on(other));
  CHECK(run.reads_of("gpu.frequency", other.pci_address()) == 2 + 18);
  CHECK(host.delayed_reads(fdinfo_of(70)) == 18);
}

TEST_CASE("the defaults leave an idle xe card asleep, and let a card that was at work sleep") {
  const mock::gpu gpu{{.driver = mock::driver::xe, .discrete = true, .sleep_after = 1s}};
  gpu.self();
  gpu.add_client({.pid = 70});
  // A real card's clock reads 0 between light jobs, long before the card is suspended. The sensors
  // then rest at other times than the clients' reader does.
  gpu.machine().add_file(folder_of(gpu) + "/tile0/gt0/freq0/act_freq", "0\n");
  any_source plain = default_sources(gpu.kernel());
  CHECK_FALSE(measure(plain, [&] { gpu.advance(1s); })["gpu.busy.self"]);
  sampling_run run = defaults_on(gpu, {.other_clients = true});
  run.go(2s);
  CHECK(gpu.truth().gts[0].awake_ns == 0);

  for (std::chrono::milliseconds work = 1s; work < 6s; work += 500ms) {
    run.go(work, draws_on(gpu));
    run.go(8s);
    const std::uint64_t awake_ns = gpu.truth().gts[0].awake_ns;
    run.go(2s);
    CHECK(gpu.truth().gts[0].awake_ns == awake_ns);
  }
  const detail::counter_summary own = run.summary_of("gpu.busy.self");
  CHECK(own.intervals.max().value_or(0) == doctest::Approx{0.2}.epsilon(0.001));
}

}  // namespace
}  // namespace gputap::test
