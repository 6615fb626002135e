// The broker as root, with only its unit's capabilities, and clients that have no privilege.
#include "rig.hpp"

namespace gputap::test {
namespace {

// Every real source is closed to ordinary users: perf by Debian's default, tracefs and the nodes by
// their modes.
struct guarded_machine {
  guarded_machine() {
    run_or_fail("echo 3 >/proc/sys/kernel/perf_event_paranoid && chmod 600 /dev/dri/render*");
    broker.emplace(
        "setpriv --regid 4000 --clear-groups --no-new-privs --inh-caps -all "
        "--bounding-set -all,+perfmon,+sys_admin gputap serve --group 4000 --json");
    CHECK(json::parse(broker->read_until()).at("socket") == "/run/gputap/broker.sock");
  }

  std::string as(int user, const std::string& groups, const std::string& arguments) const {
    const std::string id = std::to_string(user);
    return detail::concat("env -u GPUTAP_BROKER setpriv --reuid ", id, " --regid ", id, " ", groups,
                          " ", command.path(), " ", arguments);
  }

  sim_module module{"i915,panfrost"};
  public_command command;
  std::optional<child_process> broker;
};

TEST_CASE_FIXTURE(guarded_machine,
                  "two users share the PMU, a Mali and the jobs through the broker") {
  const sim_client intel{node_of(0)};
  const sim_client mali{node_of(1)};
  const auto draw = [&](std::uint64_t triangles) {
    mali.wait(mali.submit({2'000'000, 0, 0, triangles, 0, 0, 0}));
    run_jobs(intel, 1, 3ms);
    return intel.account().device.busy_ns[0];
  };
  const std::string stat =
      "stat --json -o - -e i915/rcs0-busy/,mali/triangles,gpu.jobs --" + held_open;
  const auto check = [](child_process& reader, int triangles, std::uint64_t busy_ns) {
    const json record = json::parse(reader.finish());
    CHECK(counter_of(record, "mali/triangles").at("value") == triangles);
    CHECK(counter_of(record, "i915/rcs0-busy/").at("value") == busy_ns);
    CHECK(counter_of(record, "gpu.jobs").at("value") == 4);
  };
  CHECK(shell({}, "GPUTAP_BROKER=none; setpriv --reuid 4001 --regid 4001 --groups 4000 " +
                      command.path() + " " + stat)
            .status == 2);

  const std::uint64_t at_start = draw(1);
  child_process first{as(4001, "--groups 4000", stat)};
  first.read_until("ready\n");
  const std::uint64_t after_one = draw(20);
  child_process second{as(4002, "--groups 4000", stat)};
  second.read_until("ready\n");
  const std::uint64_t after_two = draw(300);
  check(first, 320, after_two - at_start);
  check(second, 4300, draw(4000) - after_one);

  // The last monitor has gone, so the hardware is free.
  wait_until([] { return std::filesystem::is_empty("/sys/kernel/tracing/instances"); });
  wait_until([] { return shell({}, "gputap stat -e mali/triangles -- true").status == 0; });

  // A stranger is stopped by the socket's mode, and without that by its credentials.
  const std::string stranger = as(4003, "--clear-groups", "stat -e i915/rcs0-busy/ -- true");
  const outcome by_mode = shell({}, stranger);
  CHECK(by_mode.status == 2);
  CHECK_CONTAINS(by_mode.err, "Permission denied. Join the group that it serves");
  run_or_fail("chmod 666 /run/gputap/broker.sock");
  const outcome by_credentials = shell({}, stranger);
  CHECK(by_credentials.status == 2);
  CHECK_CONTAINS(by_credentials.err, "user 4003 is not in group 4000");
  CHECK(json::parse(broker->read_until()).at("event") == "refused");

  // Root's job is there for a member to see, with no thread and no address.
  child_process events{as(4001, "--groups 4000", "events -e gpu_scheduler/drm_sched_job --json")};
  wait_until([&] {
    run_jobs(intel, 1, 1ms);
    pollfd printed{events.socket(), POLLIN, 0};
    return poll(&printed, 1, 50) == 1;
  });
  const json event = json::parse(events.read_until());
  CHECK_MESSAGE(event.at("tid") == 0, event);
  CHECK_MESSAGE(event.at("fields").at("fence") < 1'000'000, event);
  events.finish(SIGINT);
  broker->finish(SIGTERM);
  CHECK(!std::filesystem::exists("/run/gputap/broker.sock"));
}

}  // namespace
}  // namespace gputap::test
