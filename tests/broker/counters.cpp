// Counters through the broker, against the simulation's ground truth.
#include <gputap/discovery.hpp>
#include <gputap/sources/panfrost_perfcnt.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include "rig.hpp"

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(two_gpus, "the defaults are those of the PMU, and read the same") {
  start();
  any_source direct = perf_pmu{machine.kernel()};
  any_source shared = open({});
  CHECK(shared.layout()->counters == direct.layout()->counters);
  CHECK_FALSE(hardware.enabled());
  measurement expected;
  const measurement cost = measure(shared, [&] {
    const region around{direct, expected};
    intel.submit({.fixed = 30ms});
    machine.advance(100ms);
  });
  CHECK(cost["gpu.busy"].value() == doctest::Approx(0.3));
  for (const char* name : {"gpu.busy", "gpu.frequency", "gpu.power"}) {
    CHECK(cost[name] == expected[name]);
  }
}

TEST_CASE_FIXTURE(two_gpus, "only a GPU's own counters can be had") {
  start();
  const std::vector<std::string> names =
      detail::public_names(broker_source{{settings.socket}}.counters());
  for (const char* name : {"gpu.busy", "i915/rcs0-busy/", "mali/triangles", "mali/core.1/quads"}) {
    CHECK(std::ranges::count(names, name) == 1);
  }
  using enum protocol::service;
  for (const auto& [service, name] : {std::pair{pmu, "task-clock"},
                                      {pmu, "power/energy-pkg/"},
                                      {pmu, "i915/config=0/"},
                                      {pmu, "i915/*"},
                                      {pmu, "/dev/dri/renderD128"},
                                      {perfcnt, "mali/core/4"},
                                      {events, "ftrace/print"},
                                      {events, "gpu_scheduler/../ftrace/print"}}) {
    CAPTURE(std::string{name});
    const auto opened = protocol::monitor::open(settings.socket, service, {name});
    REQUIRE_FALSE(opened);
    CHECK_CONTAINS(opened.error().message(), "offers nothing of that name");
    CHECK_CONTAINS(logged(), name);
  }
  CHECK(machine.perf_opens().empty());
  CHECK(machine.calls(mock::call::mkdir) == 0);
  CHECK_CONTAINS(all_problems(open({"mali/triangle"})), "nearest names are mali/triangles");
}

TEST_CASE_FIXTURE(two_gpus, "the hardware is held from the first monitor to the last") {
  start();
  CHECK_FALSE(hardware.enabled());
  std::optional<any_source> first = open({"mali/triangles"});
  std::optional<any_source> second = open({"mali/*"});
  first.reset();
  CHECK(triangles_seen_by(*second) == 500);

  const std::uint64_t dumps = hardware.truth().dumps;
  wait_until([&] { return hardware.truth().dumps > dumps; });  // Unasked, so that no word fills.
  second.reset();
  wait_until([&] { return !hardware.enabled() && machine.open_descriptors() == 0; });

  REQUIRE(hardware.hold_elsewhere());
  CHECK(all_problems(open({"mali/triangles"})) ==
        all_problems(select(panfrost_perfcnt{machine.kernel()}, {"mali/triangles"})));
}

TEST_CASE_FIXTURE(two_gpus, "a flaw in one client's dump marks every window that holds it") {
  start();
  any_source bystander = open({"mali/triangles", "i915/rcs0-busy/"});
  any_source asker = open({"mali/quads"});
  const measurement lost = measure(bystander, [&] {
    draw(7);
    hardware.fail_next_dump(mock::dump_fault::interrupted);
    measure(asker, [] {});
  });
  CHECK(lost["mali/triangles"] == std::nullopt);
  CHECK(lost["i915/rcs0-busy/"] == 2e6);
  CHECK(bystander.problems().size() == 1);
  CHECK(triangles_seen_by(bystander) == 500);

  const measurement full = measure(bystander, [&] {
    draw(std::uint64_t{1} << 40);
    measure(asker, [] {});
  });
  CHECK(value_of(full, "mali/triangles").quality == quality::saturated);
}

TEST_CASE_FIXTURE(two_gpus, "a dump that follows the PMU's read has its own time") {
  start();
  any_source both = open({"i915/rcs0-busy/", "mali/triangles"});
  std::vector<sample> latest(both.layout()->counters.size());
  REQUIRE(both.layout()->counters.back().name == "mali/triangles");
  const std::jthread clock{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) machine.advance(1us);
  }};
  wait_until([&] {
    const std::uint64_t time_ns = both.snapshot(latest, {});
    CHECK(latest.front().time_ns == time_ns);
    return latest.back().time_ns > time_ns;
  });
}

TEST_CASE_FIXTURE(two_gpus, "no number of clients makes more dumps than the limit") {
  settings.most.dumps_per_second = 100;
  start();
  const auto began = serve::steady::now();
  {
    std::vector<std::jthread> readers;
    while (readers.size() < 6) {
      readers.emplace_back([&] {
        any_source source = open({"mali/triangles"});
        for (int i = 0; i < 15; ++i) CHECK(measure(source, [] {})["mali/triangles"] == 0);
      });
    }
  }
  const std::chrono::duration<double> passed = serve::steady::now() - began;
  CHECK(static_cast<double>(hardware.truth().dumps) <= 10 + 100 * passed.count());
  CHECK(passed.count() >= (30 - 5) / 50.0);  // Each has half the rate, after its burst.
}

TEST_CASE_FIXTURE(two_gpus, "values are unknown while the broker is away, and come back with it") {
  CHECK_CONTAINS(all_problems(open({"gpu.busy"})), "Start `gputap serve`");
  start();
  any_source source = open({"mali/triangles", "i915/rcs0-busy/"});
  const measurement across = measure(source, [&] {
    stop();
    draw(9);
    start();
  });
  CHECK(across["mali/triangles"] == std::nullopt);
  CHECK(across["i915/rcs0-busy/"] == std::nullopt);
  CHECK(triangles_seen_by(source) == 500);

  stop();
  CHECK(triangles_seen_by(source) == std::nullopt);
  CHECK_CONTAINS(source.problems().at(0).message(), "reach the broker");
  start();
  wait_until([&] { return triangles_seen_by(source).has_value(); });
  CHECK(triangles_seen_by(source) == 500);

  stop();
  machine = mock::gpu{{.driver = mock::driver::panfrost, .mali = {.bus_bits = 64}}}.machine();
  machine.add_gpu({.discrete = true});
  start();
  any_source bytes = open({"mali/bytes-read"});
  stop();
  machine = mali.machine();
  start();
  CHECK(measure(bytes, [] {})["mali/bytes-read"] == std::nullopt);
  CHECK_CONTAINS(all_problems(std::move(bytes)), "with other counters than before");
}

TEST_CASE_FIXTURE(two_gpus,
                  "what a pattern matches beyond the broker's offer is counted directly") {
  start();
  mock::machine unprivileged{{.permissions = {.paranoid = 2}}};
  unprivileged.add_gpu({});
  setenv("GPUTAP_BROKER", settings.socket.c_str(), 1);
  any_source chosen =
      detail::select_from<detail::source_table<detail::perf_description>>(detail::counter_request{
          {"*-*", "gpu.busy"}, unprivileged.kernel(), {}, /*may_ask_broker=*/true});
  setenv("GPUTAP_BROKER", "none", 1);
  const std::vector<std::string> names = detail::public_names(chosen.layout()->counters);
  for (const char* name : {"i915/rcs0-busy/", "gpu.busy", "task-clock"}) {
    CHECK(std::ranges::count(names, name) == 1);
  }
  CHECK_FALSE(contains(all_problems(std::move(chosen)), "i915"));
}

}  // namespace
}  // namespace gputap::test
