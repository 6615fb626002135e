// perf_pmu on the simulated GPU's i915 and xe.
#include <gputap/mock/mock.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include "core/measure.hpp"
#include "support/support.hpp"

#include <set>

using namespace gputap;
using namespace gputap::test;
using namespace std::chrono_literals;
using doctest::Approx;
using mock::call;
using mock::driver;

namespace {

const std::array<mock::gpu_options, 4> every_gpu{{{.driver = driver::i915},
                                                  {.driver = driver::i915, .discrete = true},
                                                  {.driver = driver::xe},
                                                  {.driver = driver::xe, .discrete = true}}};

template <class Check>
void on_every_gpu(Check check) {
  for (const mock::gpu_options& options : every_gpu) {
    const mock::gpu gpu{options};
    CAPTURE(gpu.pmu_name());
    check(gpu, options);
    CHECK(gpu.machine().open_descriptors() == 0);
  }
}

any_source open(const auto& host, const selection& wanted, perf_options options = {}) {
  return select(perf_pmu{host.kernel(), options}, wanted);
}

counter_info info_of(const any_source& source, std::string_view name) {
  for (const counter_info& info : source.layout()->counters) {
    if (info.name == name && !info.internal) return info;
  }
  FAIL("not enabled: ", std::string{name});
  return {};
}

std::string only_problem(any_source source) {
  const std::vector<error> problems = source.problems();
  REQUIRE(problems.size() == 1);
  return problems[0].message();
}

// The render engine works for `busy`, then rests for `idle`.
measurement frame(any_source& source, const mock::gpu& gpu, std::chrono::nanoseconds busy,
                  std::chrono::nanoseconds idle = {}) {
  return measure(source, [&] {
    gpu.submit({.fixed = busy}).wait();
    gpu.advance(idle);
  });
}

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

TEST_CASE("a multiplexed window is scaled and estimated, and the next is exact again") {
  on_every_gpu([](const mock::gpu& gpu, const mock::gpu_options& /*options*/) {
    any_source source = open(gpu, {"gpu.busy"});
    const auto at_share = [&](double share) {
      REQUIRE(gpu.machine().multiplex(gpu.pmu_name(), share));
      return value_of(frame(source, gpu, 30ms, 10ms), "gpu.busy");
    };
    CHECK(at_share(0.25).value.value_or(0) == Approx(0.75));
    CHECK(at_share(0.25).quality == quality::estimated);
    CHECK_FALSE(at_share(0).value);
    CHECK(at_share(1).value.value_or(0) == Approx(0.75));
    CHECK(at_share(1).quality == quality::exact);
  });
}

TEST_CASE("busy time that dips is held, and no count is lost or invented") {
  const mock::gpu gpu;
  any_source source = open(gpu, {"rcs0-busy"});
  frame(source, gpu, 10ms);
  measurement dipped;
  measurement recovered;
  const measurement whole = measure(source, [&] {
    dipped = measure(source, [&] {
      gpu.dip_busy(3ms, 2ms);
      gpu.submit({.fixed = 1ms}).wait();
    });
    recovered = frame(source, gpu, 5ms);
  });
  CHECK(dipped["rcs0-busy"] == 0);
  CHECK(value_of(dipped, "rcs0-busy").quality == quality::estimated);
  CHECK(value_of(recovered, "rcs0-busy").quality == quality::estimated);
  CHECK(whole["rcs0-busy"] == 6e6);
  CHECK(value_of(frame(source, gpu, 1ms), "rcs0-busy").quality == quality::exact);
}

TEST_CASE("an unbound GPU's frozen counters are unknown, even once its PMU's name is back") {
  on_every_gpu([](const mock::gpu& gpu, const mock::gpu_options& /*options*/) {
    any_source source = open(gpu, {"gpu.busy", "task-clock"});
    const measurement cost = measure(source, [&] {
      gpu.unbind();
      gpu.machine().add_pmu(gpu.pmu_name());
      gpu.advance(5ms);
    });
    CHECK_FALSE(cost["gpu.busy"]);
    CHECK(cost["task-clock"] == 5e6);
    CHECK_FALSE(measure(source, [&] { gpu.advance(10us); })["gpu.busy"]);
    CHECK_CONTAINS(only_problem(std::move(source)), "its driver unbound");
  });
}

TEST_CASE("a failed read spoils only its own PMU and its own window") {
  const mock::gpu gpu;
  any_source source = open(gpu, {"rcs0-busy", "task-clock"});
  gpu.machine().fail({.error = EINTR, .count = 3, .target = "i915"});
  CHECK(frame(source, gpu, 1ms)["rcs0-busy"] == 1e6);

  gpu.machine().fail({.error = EIO, .target = "i915"});
  const measurement cost = frame(source, gpu, 1ms);
  CHECK_FALSE(cost["rcs0-busy"]);
  CHECK(cost["task-clock"] == 1e6);
  CHECK(frame(source, gpu, 2ms)["rcs0-busy"] == 2e6);
  CHECK_CONTAINS(only_problem(std::move(source)), "read the events of i915: Input/output error");
}

TEST_CASE("no failure while enabling leaks a descriptor") {
  on_every_gpu([](const mock::gpu& gpu, const mock::gpu_options& /*options*/) {
    const mock::machine machine = gpu.machine();
    machine.fail({.call = call::ioctl});
    CHECK_CONTAINS(only_problem(open(gpu, {"gpu.busy"})), "start the events of");

    machine.fail({.call = call::perf_event_open, .error = EMFILE, .target = gpu.pmu_name()});
    any_source source = open(gpu, {"gpu.busy", "task-clock"});
    CHECK(machine.open_descriptors() == 1);
    CHECK_CONTAINS(only_problem(std::move(source)), "ulimit -n");
  });

  // A universal counter that fails part of the way through closes what it had opened.
  const mock::gpu gpu;
  gpu.machine().add_file("/sys/devices/i915/events/vcs7-busy", "config=0x2070\n");
  any_source source = open(gpu, {"gpu.busy", "task-clock"});
  CHECK(gpu.machine().open_descriptors() == 1);
  CHECK(frame(source, gpu, 1ms)["task-clock"] == 1e6);
}

TEST_CASE("a raw source has one lease at a time, and checks its span") {
  const mock::gpu gpu;
  perf_pmu pmu{gpu.kernel()};
  std::array<reading, 2> out;
  {
    const result<lease> held = pmu.enable({"rcs0-busy", "bcs0-busy"});
    CHECK_CONTAINS(pmu.enable({"task-clock"}).error().message(), "already has a lease");
    CHECK_CONTAINS(pmu.read(std::span{out}.first(1)).error().message(), "span is shorter");
    gpu.submit({.fixed = 1ms}).wait();
    CHECK(pmu.read(out));
    CHECK(out[0].value == 1'000'000);
  }
  CHECK(gpu.machine().open_descriptors() == 0);
  CHECK(pmu.enable({"task-clock"}));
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

TEST_CASE("a bad name says what is wrong, and the rest still count") {
  const mock::gpu gpu;
  const auto refusal = [&](std::string_view name) {
    any_source source = open(gpu, {name, "task-clock"});
    const measurement cost = frame(source, gpu, 1ms);
    CHECK(cost["task-clock"] == 1e6);
    CHECK(lookup_error(cost, name) == only_problem(std::move(source)));
    return lookup_error(cost, name);
  };
  CHECK_CONTAINS(refusal("i915/rcs0-bsy/"),
                 "open perf event i915/rcs0-bsy/: the PMU i915 has no such event. "
                 "The nearest names are i915/rcs0-busy/, ");
  CHECK_CONTAINS(refusal("page-fault"), "The nearest names are page-faults, ");
  CHECK_CONTAINS(refusal("amdgpu/busy/"), "there is no PMU named amdgpu");
  CHECK_CONTAINS(refusal("i951/rcs0-busy/"), "driver is loaded. The nearest names are i915");
  CHECK_CONTAINS(refusal("i915/config=0x4000/"), "no such event or engine");
  CHECK_CONTAINS(refusal("i915/rcs0-busy,period=1/"), "never samples");
  CHECK_CONTAINS(refusal("power/energy-gpu/u"), "remove any :u or :k");
  CHECK_CONTAINS(refusal("page-faults:p"), "not a modifier");
  CHECK_CONTAINS(refusal("cycles"), "no hardware counters");
  CHECK_CONTAINS(refusal("nothing*"), "no event has that name");
  CHECK_CONTAINS(refusal("\x1b[2J"), "open perf event \\x1b[2J: ");
  for (const char* odd : {"", "/", "//", ":", "i915//", "i915/,/", "i915/=/", "../i915/x/"}) {
    CHECK_CONTAINS(refusal(odd), "open perf event ");
  }
  CHECK_CONTAINS(only_problem(open(mock::machine{}, {"gpu.busy"})), "It needs an Intel GPU");
}

TEST_CASE("the advice for a refused event works when it is followed") {
  const mock::gpu gpu;
  const auto under = [&](mock::permissions allowed, std::string_view name) {
    gpu.machine().set_permissions(allowed);
    const std::vector<error> problems = open(gpu, {name}).problems();
    return problems.empty() ? "allowed" : problems[0].message();
  };
  CHECK(under({.paranoid = 2}, "gpu.busy") ==
        "open perf event gpu.busy: kernel.perf_event_paranoid is 2, which denies device-wide "
        "events to unprivileged users. Grant CAP_PERFMON (`sudo setcap cap_perfmon=ep PROGRAM`), "
        "or run `sudo sysctl kernel.perf_event_paranoid=0`.");
  CHECK(under({.paranoid = 2, .cap_perfmon = true}, "gpu.busy") == "allowed");
  CHECK(under({.paranoid = 0}, "gpu.busy") == "allowed");

  const std::string debian = under({.paranoid = 3, .cap_perfmon = true}, "gpu.busy");
  CHECK_CONTAINS(debian, "CAP_PERFMON is not enough");
  CHECK_CONTAINS(debian, "paranoid=0`, or run as root, or set it to 2 and grant CAP_PERFMON");
  CHECK(under({.paranoid = 3, .root = true}, "gpu.busy") == "allowed");

  CHECK_CONTAINS(under({.paranoid = 3}, "page-faults"), "paranoid=2`, or run as root.");
  CHECK(under({.paranoid = 2}, "page-faults") == "allowed");
  CHECK(info_of(open(gpu, {"page-faults"}), "page-faults").description == "User space only");

  // These happen in the kernel, so counting user space alone would give a false 0.
  CHECK_CONTAINS(under({.paranoid = 2}, "context-switches"), "paranoid=1`");
  CHECK_CONTAINS(under({.paranoid = 2}, "software/config=3/"), "paranoid=1`");
  CHECK(under({.paranoid = 1}, "context-switches") == "allowed");

  gpu.machine().fail({.call = call::perf_event_open, .error = EPERM});
  CHECK_CONTAINS(under({.paranoid = -1}, "gpu.busy"), "A sandbox");
}
