// What perf_pmu counts on the simulated GPU's i915 and xe.
#include "simulated.hpp"

#include <set>

using namespace gputap;
using namespace gputap::test;
using namespace std::chrono_literals;
using doctest::Approx;
using mock::call;
using mock::driver;

namespace {

double known(const measurement& cost, std::string_view name) {
  const counter_value found = value_of(cost, name);
  REQUIRE_MESSAGE(found.value, std::string{found.why_unknown});
  return *found.value;
}

}  // namespace

TEST_CASE("listing names every event and opens none") {
  on_every_gpu([](const mock::gpu& gpu, const mock::gpu_options& options) {
    const std::vector<counter_info> all = perf_pmu{gpu.kernel()}.counters();
    const std::vector<std::string> list = detail::public_names(all);
    const std::set<std::string> names{list.begin(), list.end()};
    CHECK(names.size() == list.size());
    CHECK(names.contains(gpu.pmu_name() +
                         (options.driver == driver::i915 ? "/vcs1-busy/" : "/gt-c6-residency/")));
    CHECK(names.contains("gpu.busy"));
    CHECK(names.contains("gpu.frequency"));
    CHECK(names.contains("task-clock"));
    CHECK(names.contains("gpu.power") == !options.discrete);
    CHECK_FALSE(names.contains("cycles"));
    CHECK(std::ranges::all_of(all, &counter_info::simulated));
    CHECK(gpu.machine().calls(call::perf_event_open) == 0);
  });
}

TEST_CASE("the universal counters mean the same on every GPU") {
  on_every_gpu([](const mock::gpu& gpu, const mock::gpu_options& options) {
    any_source source = open(gpu, {"gpu.*"});
    CHECK(source.problems().empty());
    gpu.pin_frequency(800);
    // One of two video engines for the whole window is half of that class.
    const measurement cost = measure(source, [&] {
      gpu.submit({.fixed = 250ms});
      gpu.submit({.engine = mock::engine_class::video, .fixed = 1s}).wait();
    });
    CHECK(known(cost, "gpu.busy") == Approx(0.5));
    CHECK(known(cost, "gpu.frequency") == Approx(800e6));
    CHECK(info_of(source, "gpu.frequency").unit == "Hz");
    CHECK(info_of(source, "gpu.busy").device == gpu.pci_address());
    CHECK(info_of(source, "gpu.busy").owner == counter_owner::device);
    if (options.discrete) return;
    CHECK(known(cost, "gpu.power") == Approx(static_cast<double>(gpu.truth().energy_nj) / 1e9));
    CHECK(info_of(source, "gpu.power").unit == "W");
  });
}

TEST_CASE("each PMU is one group, read once at each end, and never sampled") {
  on_every_gpu([](const mock::gpu& gpu, const mock::gpu_options& options) {
    const mock::machine machine = gpu.machine();
    any_source source = open(gpu, {"gpu.*", "task-clock", gpu.pmu_name() + "/*", "page-faults"});
    CHECK(source.problems().empty());
    frame(source, gpu, 4ms);
    CHECK(machine.calls(call::read, gpu.pmu_name()) == 2);
    CHECK(machine.calls(call::read, "software") == 2);
    CHECK(machine.calls(call::read, "power") == (options.discrete ? 0 : 2));

    const std::uint64_t before = machine.calls(call::read);
    frame(source, gpu, 100us);  // Too soon to look again whether the device is there.
    CHECK(machine.calls(call::read) - before <= (options.discrete ? 5 : 7));

    int leaders = 0;
    for (const mock::perf_open& request : machine.perf_opens()) {
      const bool task_event = request.pmu == "software";
      CHECK(request.attr.sample_period == 0);
      CHECK(request.attr.sample_type == 0);
      CHECK(request.flags == PERF_FLAG_FD_CLOEXEC);
      CHECK(request.pid == (task_event ? 0 : -1));
      CHECK(request.cpu == (task_event ? -1 : 0));
      leaders += request.result >= 0 && request.group_fd == -1 ? 1 : 0;
    }
    CHECK(leaders == (options.discrete ? 2 : 3));
  });
}

TEST_CASE("i915's counters state their class, unit and resolution") {
  const mock::gpu gpu{{.media_gt = true}};
  any_source source = open(gpu, {"i915/*", "rcs0-busy", "i915/config=0x100000/", "energy-gpu"});
  const auto describe = [&](std::string_view name) {
    const counter_info info = info_of(source, name);
    return detail::concat(to_string(info.counting), " ", to_string(info.kind), " ", info.unit);
  };
  CHECK(describe("i915/rcs0-busy/") == "activated total ns");
  CHECK(describe("i915/rcs0-sema/") == "timer-sampled total ns");
  CHECK(describe("i915/rc6-residency-gt1/") == "free-running total ns");
  CHECK(describe("i915/interrupts/") == "free-running total ");
  CHECK(describe("i915/actual-frequency-gt1/") == "timer-sampled ratio Hz");
  CHECK(describe("i915/config=0x100000/") == "timer-sampled ratio Hz");
  CHECK(describe("energy-gpu") == "free-running total J");
  CHECK(info_of(source, "energy-gpu").scale == 0x1p-32);
  CHECK(info_of(source, "i915/rcs0-sema/").resolution == 5e6);
  CHECK(info_of(source, "i915/actual-frequency-gt0/").sample_period_ns == 5'000'000);

  gpu.throttle(600);
  const measurement second = frame(source, gpu, 1s);
  CHECK(second["rcs0-busy"] == 1e9);
  CHECK(second["i915/interrupts/"] == 1);
  CHECK(known(second, "i915/actual-frequency-gt0/") == Approx(600e6));
  CHECK(known(second, "i915/requested-frequency-gt0/") == Approx(1200e6));
  CHECK(value_of(second, "i915/actual-frequency-gt0/").quality == quality::estimated);
  CHECK(second["i915/actual-frequency-gt1/"] == 0);  // The media GT slept.
  CHECK(second["i915/rc6-residency-gt1/"] == 1e9);

  const measurement brief = frame(source, gpu, 4ms);
  CHECK(brief["i915/rcs0-busy/"] == 4e6);
  CHECK_FALSE(brief["i915/actual-frequency-gt0/"]);
  CHECK_FALSE(brief["i915/rcs0-sema/"]);
}

TEST_CASE("i915's frequency is unknown, not 0, when the GPU is awake for too few samples") {
  const mock::gpu gpu{{.sleep_after = 0ms}};
  any_source source = open(gpu, {"gpu.frequency"});
  CHECK_FALSE(measure(source, [&] { gpu.advance(1s); })["gpu.frequency"]);
  CHECK_FALSE(frame(source, gpu, 14ms, 1s)["gpu.frequency"]);
  const measurement naps = measure(source, [&] {
    for (int i = 0; i < 60; ++i) frame(source, gpu, 4ms, 12ms);
  });
  CHECK_FALSE(naps["gpu.frequency"]);

  gpu.pin_frequency(1000);
  const counter_value rough = value_of(frame(source, gpu, 24ms, 1s), "gpu.frequency");
  CHECK(std::abs(rough.value.value_or(0) - 1000e6) <= rough.resolution);
}

TEST_CASE("i915's frequency is a lower bound over a window in which the GPU slept") {
  const mock::gpu gpu{{.sleep_after = 0ms}};
  gpu.pin_frequency(1000);
  any_source source = open(gpu, {"gpu.frequency"});
  const measurement naps = measure(source, [&] {
    for (int i = 0; i < 60; ++i) frame(source, gpu, 9ms, 7ms);
  });
  CHECK(known(naps, "gpu.frequency") < 600e6);
  CHECK(value_of(naps, "gpu.frequency").quality == quality::saturated);
  const measurement awake = frame(source, gpu, 1s, 0ms);
  CHECK(known(awake, "gpu.frequency") == Approx(1000e6));
  CHECK(value_of(awake, "gpu.frequency").quality == quality::estimated);
}

TEST_CASE("xe's frequency is the level at each read, and its residency is in nanoseconds") {
  const mock::gpu gpu{{.driver = driver::xe}};
  any_source asleep = open(gpu, {"xe/gt-c6-residency/"});
  CHECK(measure(asleep, [&] { gpu.advance(30ms); })["xe/gt-c6-residency/"] == 30e6);
  CHECK(info_of(asleep, "xe/gt-c6-residency/").resolution == 1e6);
  CHECK(info_of(asleep, "xe/gt-c6-residency/").disturbs == disturbance::wakes_device);

  const std::string name = "xe/gt-actual-frequency/";
  any_source source = open(gpu, {name});
  CHECK(info_of(source, name).disturbs == disturbance::perturbs);
  gpu.pin_frequency(400);
  const measurement cost = measure(source, [&] {
    frame(source, gpu, 3s);
    gpu.pin_frequency(900);
  });
  CHECK(value_of(cost, name).begin == 400e6);
  CHECK(cost[name] == 900e6);

  // The driver added a level that was never delivered, so the next difference holds two.
  gpu.machine().shorten_read(8, gpu.pmu_name());
  CHECK_FALSE(frame(source, gpu, 1ms)[name]);
  CHECK(frame(source, gpu, 1ms)[name] == 900e6);
  gpu.machine().multiplex(gpu.pmu_name(), 0);
  CHECK_FALSE(frame(source, gpu, 1ms)[name]);
}

TEST_CASE("the defaults never keep a GPU awake") {
  const mock::gpu i915;
  CHECK(detail::public_names(open(i915, {}).layout()->counters) ==
        std::vector<std::string>{"gpu.busy", "gpu.frequency", "gpu.power"});

  const mock::gpu xe{{.driver = driver::xe}};
  any_source source = open(xe, {});
  CHECK(xe.machine().calls(call::perf_event_open, xe.pmu_name()) == 0);
  CHECK_CONTAINS(lookup_error(frame(source, xe, 1ms), "gpu.busy"), "Select the counter by name");

  CHECK(open(mock::machine{}, {}).problems().empty());  // No GPU is not an error.
}

TEST_CASE("with several GPUs, a name needs its device") {
  const mock::machine machine;
  const mock::gpu integrated = machine.add_gpu();
  const mock::gpu first = machine.add_gpu({.driver = driver::xe, .discrete = true});
  const mock::gpu second = machine.add_gpu({.driver = driver::xe, .discrete = true});
  const mock::gpu arc = machine.add_gpu({.discrete = true});
  any_source source = open(machine, {"gpu.busy", "i915/rcs0-busy/", "xe/engine-active-*"});
  arc.submit({.fixed = 1ms});
  const measurement cost = frame(source, second, 5ms, 5ms);
  CHECK_FALSE(cost["gpu.busy"]);
  CHECK(*value_of(cost, "gpu.busy", second.pci_address()).value == Approx(0.5));
  CHECK(*value_of(cost, "gpu.busy", arc.pci_address()).value == Approx(0.1));
  CHECK(value_of(cost, "gpu.busy", first.pci_address()).value == 0);
  CHECK(cost["i915/rcs0-busy/"] == 0);  // The PMU of exactly that name: the integrated GPU's.
  CHECK(value_of(cost, "xe/engine-active-ticks/", second.pci_address()).value == 96'000);
}

TEST_CASE("sysfs gives an event its terms, scale, unit and CPU") {
  const mock::machine machine;
  const std::uint32_t type = machine.add_pmu("uncore");
  const std::string folder = "/sys/devices/uncore/";
  machine.add_file(folder + "cpumask", "2-3\n");
  machine.add_file(folder + "format/event", "config:0-3,8-11\n");
  machine.add_file(folder + "events/reads", "event=0x21\n");
  machine.add_file(folder + "events/reads.scale", "6.103515625e-5\n");
  machine.add_file(folder + "events/reads.unit", "MiB\n");
  machine.add_file(folder + "events/reads.per-pkg", "1\n");
  any_source source = open(machine, {"uncore/*"});
  CHECK(source.problems().empty());
  CHECK(measure(source, [&] { machine.count_event(type, 0x201, 32'768); })["uncore/reads/"] == 2);
  CHECK(info_of(source, "uncore/reads/").unit == "MiB");
  REQUIRE(machine.perf_opens().size() == 1);
  CHECK(machine.perf_opens()[0].cpu == 2);

  for (const char* scale : {"0,5", "nan", "inf", "0", "-1"}) {
    machine.add_file(folder + "events/reads.scale", scale);
    CHECK_CONTAINS(only_problem(open(machine, {"uncore/reads/"})), ".scale file");
  }
}

TEST_CASE("options reach task events only") {
  const mock::gpu gpu;
  const int pid = gpu.add_client({.name = "game"}).truth().pid;
  const any_source source = open(gpu, {"page-faults:u", "rcs0-busy"},
                                 {.pid = pid, .inherit = true, .start_on_exec = true});
  const std::vector<mock::perf_open> opens = gpu.machine().perf_opens();
  REQUIRE(opens.size() == 2);
  CHECK(opens[0].pid == pid);
  CHECK((opens[0].attr.inherit && opens[0].attr.enable_on_exec && opens[0].attr.exclude_kernel));
  CHECK_FALSE((opens[1].attr.inherit || opens[1].attr.enable_on_exec));
  CHECK(gpu.machine().calls(call::ioctl, "software") == 0);
  CHECK_CONTAINS(only_problem(open(gpu, {"task-clock"}, {.pid = 99'999})), "a running process");
}
