// nvml_device over a stand-in library, through the loader that ships.
#include "core/measure.hpp"
#include "nvml_machine.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;

std::optional<double> now(any_source& source, std::string_view name,
                          std::string_view device = first) {
  return value_of(measure(source, [] {}), name, device).value;
}

TEST_CASE_FIXTURE(nvidia, "NVML's figures arrive in gputap's units, under sysfs's device names") {
  gpu(1).decoder = 90;
  any_source all = open();
  const measurement cost = measure(all, [&] {
    host.advance(2s);
    gpu().millijoules += 250'000;
  });
  const std::map<std::string, double> expected{
      {"gpu.busy", 0.4},          {"gpu.frequency", 1.5e9},   {"gpu.power", 123.5},
      {"gpu.memory", 6442450944}, {"nvml/memory-busy", 0.07}, {"nvml/memory-total", 25769803776},
      {"nvml/energy", 250},       {"nvml/temperature", 61},   {"nvml/encoder-busy", 0.1}};
  for (const auto& entry : expected) {
    CAPTURE(entry.first);
    CHECK(value_of(cost, entry.first, first).value.value_or(-1) == doctest::Approx(entry.second));
  }
  CHECK(value_of(cost, "gpu.busy", second).value == 0.9);
  CHECK(value_of(cost, "gpu.busy", first).quality == quality::estimated);
  CHECK(value_of(cost, "gpu.memory", first).quality == quality::exact);
  CHECK_FALSE(now(all, "nvml/energy"));
  CHECK(all.problems().empty());
  CHECK(all.layout()->counters == source().counters());

  gpu().mhz = 0;
  gpu().busy = ~0U;
  CHECK_FALSE(now(all, "gpu.frequency"));
  CHECK_FALSE(now(all, "gpu.busy"));
}

TEST_CASE_FIXTURE(nvidia, "NVML is not started to list, for a typo, or by default on a laptop") {
  set_control(second, "auto");
  const std::vector<counter_info> all = source().counters();
  CHECK(all.size() == 42);
  for (const counter_info& info : all) CHECK(info.disturbs == disturbance::wakes_device);
  CHECK_CONTAINS(refusal().message(), "would wake");
  CHECK_CONTAINS(refusal({"gpu.bsy"}).message(), "gpu.busy");
  CHECK(nvml->inits == 0);
  any_source named = open({"gpu.busy"});
  CHECK(now(named, "gpu.busy") == 0.4);
}

TEST_CASE_FIXTURE(nvidia, "each way in which NVML cannot start has its cause and remedy") {
  SUBCASE("no library") {
    library = "/no/such/libnvidia-ml.so.1";
    CHECK(refusal().code == std::errc::no_such_device);
    CHECK_CONTAINS(refusal().message(), "install its driver's");
    CHECK_FALSE(source().processes());
  }
  SUBCASE("a simulated machine never reaches the real library") {
    library.clear();
    CHECK(refusal().code == std::errc::no_such_device);
    CHECK_CONTAINS(refusal().cause, "simulated");
  }
  SUBCASE("another library") {
    library = "libm.so.6";
    CHECK_CONTAINS(refusal().cause, "nvmlInit_v2");
  }
  SUBCASE("no GPU") {
    nvml->gpus.clear();
    CHECK(refusal().code == std::errc::no_such_device);
    host.remove("/sys/bus/pci/drivers/nvidia");
    CHECK(refusal().code == std::errc::no_such_device);
    CHECK(nvml->inits == 1);
  }
  SUBCASE("the driver refuses") {
    for (const auto& [code, remedy] : std::map<int, std::string>{
             {4, "/dev/nvidia"}, {9, "modprobe"}, {18, "Reboot"}, {999, "error 999"}}) {
      nvml->init_error = code;
      CHECK_CONTAINS(refusal().message(), remedy);
    }
  }
  SUBCASE("one GPU is closed to us") {
    gpu().errors["HandleByIndex"] = 4;
    any_source rest = open();
    CHECK(now(rest, "gpu.busy", second) == 0.4);
    REQUIRE(rest.problems().size() == 1);
    CHECK(rest.problems()[0].code == std::errc::permission_denied);
    CHECK(listed().at(0).problems == rest.problems());
  }
}

TEST_CASE("an older NVML gives what it has") {
  const nvidia old{OLD_NVML_STAND_IN};
  any_source some = old.open({"gpu.memory", "gpu.power"});
  CHECK(now(some, "gpu.memory") == 6442450944.0 + (480 << 20));  // With the driver's reserve.
  CHECK_CONTAINS(some.problems().at(0).message(), "Update NVIDIA's driver");
  CHECK(old.listed().at(0).name.empty());
  CHECK(old.listed().at(0).problems.size() == 1);
}

TEST_CASE_FIXTURE(nvidia, "under MIG, load is left out, and is an error only when named") {
  gpu().errors = {{"UtilizationRates", 3}, {"ProcessUtilization", 3}};
  gpu().compute = {{7, 100, 1}, {7, 50, 2}};
  any_source defaults = open();
  CHECK(defaults.problems().empty());
  CHECK_FALSE(measure(defaults, [] {}).find("gpu.busy", first));
  CHECK_CONTAINS(open({"gpu.busy"}).problems().at(0).message(), "MIG");
  const nvml_gpu seen = listed().at(0);
  CHECK(seen.processes.at(0).memory_bytes == 150);
  CHECK_FALSE(seen.processes.at(0).shaders);
  CHECK(seen.problems.size() == 1);
}

TEST_CASE_FIXTURE(nvidia, "a lost GPU is one problem, and hides neither values nor problems") {
  any_source all = open();
  gpu().errors["*"] = 15;
  gpu(1).errors["Temperature"] = 999;
  CHECK_FALSE(now(all, "gpu.busy"));
  CHECK_FALSE(now(all, "gpu.memory"));
  CHECK(now(all, "gpu.busy", second) == 0.4);
  REQUIRE(all.problems().size() == 2);
  CHECK_CONTAINS(all.problems()[0].message(), "read 0000:0a:00.0: the GPU is lost");
  CHECK_CONTAINS(all.problems()[1].message(), "nvml/temperature");
}

TEST_CASE_FIXTURE(nvidia, "NVML's processes count once, and what it does not tell is empty") {
  gpu().compute = {{30, 4096}, {20, ~0ULL}};
  gpu().graphics = {{30, 4096}, {10, 512}};
  gpu().samples = {{30, 20, 0, 60}, {30, 30, 0, 90}, {30, 100, 0, 0, 3'600'000'000}, {20, 4000}};
  const nvml_gpu seen = listed().at(0);
  CHECK(seen.device == first);
  CHECK(seen.name == "Card A");
  CHECK(seen.problems.empty());
  REQUIRE(seen.processes.size() == 3);
  CHECK(seen.processes[0].shaders == 0.0);
  CHECK_FALSE(seen.processes[1].memory_bytes);
  CHECK_FALSE(seen.processes[1].shaders);
  CHECK(seen.processes[2].pid == 30);
  CHECK(seen.processes[2].memory_bytes == 4096);
  CHECK(seen.processes[2].shaders == 0.25);
  CHECK(seen.processes[2].encoder == 0.0);

  any_source own = open({"*.self"}, 30);
  CHECK(now(own, "gpu.memory.self") == 4096.0);
  CHECK(now(own, "gpu.busy.self") == 0.75);
  CHECK_FALSE(now(own, "gpu.memory.self", second));
  gpu().samples.clear();
  CHECK_FALSE(now(own, "gpu.busy.self"));
  CHECK(own.problems().empty());
}

TEST_CASE_FIXTURE(nvidia, "a buffer that is too small grows, but not for ever") {
  for (std::uint32_t pid = 1; pid <= 500; ++pid) {
    gpu().compute.push_back({pid, pid});
    gpu().samples.push_back({pid, 50});
  }
  gpu(1).errors["GraphicsRunningProcesses"] = 7;
  const std::vector<nvml_gpu> gpus = listed();
  CHECK(gpus.at(0).processes.at(499).memory_bytes == 500);
  CHECK(gpus.at(0).processes.at(499).shaders == 0.5);
  CHECK(gpus.at(1).problems.at(0).code == std::errc::no_buffer_space);
}

TEST_CASE_FIXTURE(nvidia, "NVML runs as long as the lease, and a read makes each call once") {
  auto raw = source();
  std::array<reading, 4> out;
  {
    const result<lease> held = raw.enable({"nvml/memory-used", "gpu.memory"});
    REQUIRE(held);
    CHECK_FALSE(raw.enable({}));
    CHECK_FALSE(raw.read(std::span{out}.first(3)));
    nvml->device_calls = 0;
    CHECK(raw.read(out));
    CHECK(nvml->device_calls == 2);
  }
  CHECK(nvml->users == 0);
  CHECK(raw.read(out));
  CHECK(nvml->device_calls == 2);
  CHECK(raw.enable({}));
}

TEST_CASE_FIXTURE(nvidia, "with a real driver's costs, sampling keeps to its budget") {
  gpu(1).graphics = {{30, 4096}};
  gpu(1).samples = {{30, 20}};
  sampling_run run = paced();
  std::chrono::nanoseconds spent{};
  nvml->spend = [&](std::chrono::nanoseconds cost) {
    spent += cost;
    host.advance(cost);
    gpu(1).millijoules = host.now_ns() / 5'000;  // 200 W.
  };
  run.go(20s);
  spent = {};
  gpu().calls.clear();
  gpu(1).calls.clear();
  run.go(200s);
  CHECK(spent <= 306ms);  // 0.15%, and the reads that were paid for before.
  CHECK(spent >= 290ms);
  CHECK(gpu(1).calls["ClockInfo"] >= 1500);
  CHECK(gpu(1).calls["ClockReasons"] >= 500);
  CHECK(gpu(1).calls["UtilizationRates"] >= 500);
  CHECK(gpu(1).calls["TotalEnergyConsumption"] <= 5);
  // The other GPU is asked only whether the process has begun to use it.
  CHECK(gpu().calls.size() == 2);
  CHECK(gpu().calls.contains("GraphicsRunningProcesses"));

  run.finish();
  const detail::counter_summary energy = run.summary_of("nvml/energy", second);
  CHECK(energy.run.value.value_or(0) == doctest::Approx{200 * 220}.epsilon(0.001));
  CHECK(energy.intervals.max().value_or(0) == doctest::Approx{200}.epsilon(0.001));
  CHECK(energy.intervals.min().value_or(0) == doctest::Approx{200}.epsilon(0.001));
  CHECK(energy.known_share > 0.99);
  CHECK(run.summary_of("gpu.busy.self", second).intervals.min() == 0.2);
  CHECK(run.problems.empty());
}

TEST_CASE_FIXTURE(nvidia, "where no GPU lists the process, as in a container, all are read") {
  sampling_run run = paced();
  run.go(1s);
  CHECK(run.reads_of("gpu.frequency", first) == 10);
  CHECK(run.reads_of("gpu.frequency", second) == 10);
}

TEST_CASE_FIXTURE(nvidia, "the defaults follow a laptop's GPU, and never wake it") {
  gpu().errors["Temperature"] = 3;
  set_status("suspended");
  any_source all = as_default();
  for (const counter_info& info : all.layout()->counters)
    CHECK(info.disturbs == disturbance::passive);
  CHECK_FALSE(now(all, "gpu.busy", second));
  CHECK(nvml->inits == 0);

  set_status("active");
  CHECK(now(all, "gpu.busy", second) == 0.4);
  set_status("suspended");
  const int calls = nvml->device_calls;
  CHECK_FALSE(now(all, "gpu.busy", second));
  CHECK(nvml->device_calls == calls);
  CHECK(nvml->users == 0);
  CHECK(all.problems().empty());

  set_status("active");
  nvml->init_error = 18;
  CHECK_FALSE(now(all, "gpu.busy", second));
  CHECK(nvml->inits == 2);
  CHECK_CONTAINS(all.problems().at(0).message(), "Reboot");
}

TEST_CASE_FIXTURE(nvidia, "the defaults let an idle GPU sleep, unless the process holds it") {
  set_status("active");
  for (fake_gpu& each : nvml->gpus) each.busy = each.encoder = each.decoder = 0;
  any_source all = as_default();
  const auto seconds_known = [&](int seconds) {
    int known = 0;
    for (int i = 0; i < seconds; ++i) {
      host.advance(1s);
      known += now(all, "gpu.frequency") ? 1 : 0;
    }
    return known;
  };
  SUBCASE("it idles") {
    CHECK(seconds_known(20) == 5);
    CHECK(nvml->users == 0);
    CHECK(seconds_known(10) == 5);
  }
  SUBCASE("it works") {
    gpu(1).decoder = 3;
    CHECK(seconds_known(30) == 30);
  }
  SUBCASE("NVML lists the process") {
    gpu(1).graphics = {{30, 100}};
    CHECK(seconds_known(30) == 30);
  }
  SUBCASE("the process opens it during a rest") {
    host.add_link("/proc/30/fd/3", "/dev/nvidiactl");
    CHECK(seconds_known(10) == 5);
    host.add_link("/proc/30/fd/4", "/dev/nvidia1");
    CHECK(seconds_known(30) == 30);
  }
}

TEST_CASE_FIXTURE(nvidia, "a task's figures add up its descendants") {
  host.add_process(30, "launcher");
  host.add_process(31, "game", {.parent = 30});
  host.add_process(32, "helper", {.parent = 31});
  host.add_process(40, "stranger");
  gpu().graphics = {{31, 100}, {32, 20}, {40, 3}};
  gpu().samples = {{31, 50}, {32, 10}, {40, 30}};
  nvml_options options = detail::nvml_description::options_for(
      {.fdinfo = {.scope = client_scope::process_tree, .pid = 30}});
  options.library = library;
  any_source tree = nvml_device{host.kernel(), options};
  CHECK(now(tree, "gpu.memory.self") == 120);
  CHECK(now(tree, "gpu.busy.self").value_or(0) == doctest::Approx(0.6));
  any_source alone = open({}, 30);
  CHECK_FALSE(now(alone, "gpu.memory.self"));
}

TEST_CASE("NVML is not called once an exit may have run its destructors") {
  CHECK(std::system("'" NVML_EXIT "'") == 0);
  CHECK(std::system("'" NVML_EXIT "' on-a-thread") == 0);
}

}  // namespace
}  // namespace gputap::test
