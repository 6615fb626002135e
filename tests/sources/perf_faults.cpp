// perf_pmu when the kernel misbehaves or refuses, or is asked for nonsense.
#include "simulated.hpp"

using namespace gputap;
using namespace gputap::test;
using namespace std::chrono_literals;
using doctest::Approx;
using mock::call;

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

TEST_CASE("a lone group, which is read on a shorter path, gives the same results through faults") {
  const auto history = [](const selection& wanted, auto fault) {
    const mock::gpu gpu;
    any_source source = open(gpu, wanted);
    std::string results;
    const auto note = [&](const measurement& cost) {
      for (const char* name : {"interrupts", "rcs0-busy"}) {
        const counter_value got = value_of(cost, name);
        results += detail::concat(std::to_string(got.value.value_or(-1)), to_string(got.quality));
      }
    };
    note(measure(source, [&] {
      note(frame(source, gpu, 10ms));
      note(measure(source, [&] {
        fault(gpu);
        gpu.submit({.fixed = 1ms}).wait();
      }));
      gpu.machine().multiplex("i915", 1);
      for (int i = 0; i < 3; ++i) note(frame(source, gpu, 4ms));
    }));
    return results;
  };
  const auto compare = [&](const std::function<void(const mock::gpu&)>& fault) {
    const std::string lone = history({"interrupts", "rcs0-busy"}, fault);
    CHECK(lone == history({"interrupts", "rcs0-busy", "task-clock"}, fault));
    return lone;
  };
  const std::string flawless = compare([](const mock::gpu& /*gpu*/) {});
  CHECK(compare([](auto& gpu) { gpu.machine().fail({.error = EINTR, .target = "i915"}); }) ==
        flawless);
  CHECK(compare([](auto& gpu) { gpu.machine().fail({.target = "i915"}); }) != flawless);
  CHECK(compare([](auto& gpu) { gpu.machine().shorten_read(32, "i915"); }) != flawless);
  CHECK(compare([](auto& gpu) { gpu.machine().multiplex("i915", 0.5); }) != flawless);
  CHECK(compare([](auto& gpu) { gpu.machine().multiplex("i915", 0); }) != flawless);
  CHECK(compare([](auto& gpu) { gpu.dip_busy(3ms, 2ms); }) != flawless);
  CHECK(compare([](auto& gpu) { gpu.unbind(); }) != flawless);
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
  CHECK(
      under({.paranoid = 2}, "gpu.busy") ==
      "Cannot open perf event gpu.busy: kernel.perf_event_paranoid is 2, which denies device-wide "
      "events to unprivileged users. Grant CAP_PERFMON (`sudo setcap cap_perfmon=ep PROGRAM`), "
      "or run `sudo sysctl kernel.perf_event_paranoid=0`.");
  CHECK(under({.paranoid = 2, .cap_perfmon = true}, "gpu.busy") == "allowed");
  CHECK(under({.paranoid = 0}, "gpu.busy") == "allowed");

  const mock::permissions debian{.paranoid = 3, .cap_perfmon = true};
  CHECK_CONTAINS(under(debian, "gpu.busy"), "CAP_PERFMON is not enough");
  CHECK_CONTAINS(under(debian, "gpu.busy"),
                 "paranoid=0`, or run as root, or set it to 2 and grant CAP_PERFMON");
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
