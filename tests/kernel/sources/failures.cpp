// Real failures: each gets the right message, and the remedy that it names is run and works.
#include <gputap/sources/drm_fdinfo.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/panfrost_perfcnt.hpp>
#include <gputap/sources/perf_pmu.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include "rig.hpp"

#include <cstring>

namespace gputap::test {
namespace {

const std::string as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups ";

// The command in backquotes that holds `part`, for root to run, with a placeholder filled in.
std::string remedy_in(const std::string& message, std::string_view part,
                      std::string_view placeholder = "sudo ", const std::string& value = {}) {
  const std::size_t at = message.find(part, message.find('`'));
  REQUIRE_MESSAGE(at != std::string::npos, message);
  const std::size_t begin = message.rfind('`', at) + 1;
  std::string command = message.substr(begin, message.find('`', at) - begin);
  command.replace(command.find(placeholder), placeholder.size(), value);
  if (contains(command, "sudo ")) command.erase(command.find("sudo "), 5);
  return command;
}

std::string refusal_of(const std::string& script) {
  const outcome ran = shell(scratch_folder{}, script);
  CHECK_MESSAGE(ran.status == 2, script, ": ", ran.err);
  return ran.err;
}

std::string first_problem(any_source source) { return source.problems().at(0).message(); }

// Runs `events` for one job, and requires that it sees the job.
void check_sees_a_job(child_process& events) {
  wait_until_tracing(events);
  run_jobs(sim_client{}, 1, 1ms);
  events.read_until("gpu_scheduler/drm_sched_process_job");
  events.finish(SIGINT);
  CHECK(std::filesystem::is_empty("/sys/kernel/tracing/instances"));
}

TEST_CASE("an unprivileged user under perf_event_paranoid 3 and 2") {
  const sim_module module{"i915"};
  const sim_client client;
  const public_command command;
  const std::string stat =
      as_nobody + command.path() + " stat --json -o - -e i915/interrupts/ --" + held_open;
  const auto check_counts = [&] {
    child_process counting{stat};
    counting.read_until("ready\n");
    run_jobs(client, 3, 1ms);
    CHECK(counter_of(json::parse(counting.finish()), "i915/interrupts/").at("value") == 3);
  };

  for (const std::string level : {"2", "3"}) {
    CAPTURE(level);
    const std::string set_level = "echo " + level + " >/proc/sys/kernel/perf_event_paranoid";
    run_or_fail(set_level);
    const std::string message = refusal_of(stat);
    CHECK_CONTAINS(message, "kernel.perf_event_paranoid is " + level);
    run_or_fail(remedy_in(message, "sysctl"));
    check_counts();

    run_or_fail(set_level + " && " + remedy_in(message, "setcap", "PROGRAM", command.path()));
    if (level == "3") {
      CHECK_CONTAINS(refusal_of(stat), "CAP_PERFMON is not enough");
      CHECK_CONTAINS(message, "or set it to 2 and grant CAP_PERFMON");
      run_or_fail("echo 2 >/proc/sys/kernel/perf_event_paranoid");
    }
    check_counts();
    run_or_fail("setcap -r " + command.path() + " && " + set_level);
  }
}

TEST_CASE("tracefs forbidden") {
  const sim_module module{"amdgpu"};
  const public_command command;
  const std::string events = as_nobody + command.path() + " events";
  const std::string message = refusal_of(events);
  CHECK_CONTAINS(message, "Permission denied");
  run_or_fail(remedy_in(message, "remount", "USER", "nobody"));
  child_process allowed{events};
  check_sees_a_job(allowed);
  run_or_fail(remedy_in(message, "remount", "USER", "root"));
}

TEST_CASE("tracefs unmounted") {
  const sim_module module{"amdgpu"};
  const auto after = [](const std::string& steps) {
    return "unshare -m sh -c 'umount /sys/kernel/tracing && " + steps + " && exec gputap events'";
  };
  child_process through_debugfs{after("true")};
  check_sees_a_job(through_debugfs);

  const std::string no_debugfs = "umount -l /sys/kernel/debug";
  const std::string message = refusal_of(after(no_debugfs));
  CHECK_CONTAINS(message, "tracefs is not mounted");
  child_process mounted{after(no_debugfs + " && " + remedy_in(message, "mount", ""))};
  check_sees_a_job(mounted);
}

TEST_CASE("the next start removes the instance that SIGKILL left, and leaves a live one") {
  const sim_module module{"amdgpu"};
  child_process killed{"gputap events"};
  child_process live{"gputap events"};
  const std::string left = wait_until_tracing(killed);
  const std::string in_use = wait_until_tracing(live);
  killed.finish(SIGKILL);
  CHECK(std::filesystem::exists(left));
  CHECK(any_source{tracefs_stream{}}.problems().empty());
  CHECK_FALSE(std::filesystem::exists(left));
  CHECK(std::filesystem::exists(in_use));
  check_sees_a_job(live);
}

TEST_CASE("a Mali's counters have one owner, and need unstable_ioctls") {
  const sim_module module{"panfrost"};
  const sim_client client;
  const auto check_counts = [&](auto&& source) {
    const auto draw = [&] { client.wait(client.submit({1'000'000, 0, 0, 42, 0, 0, 0})); };
    CHECK(measure(source, draw)["mali/triangles"] == 42);
  };

  child_process owner{"gputap stat -e mali/triangles --" + held_open};
  owner.read_until("ready\n");
  CHECK_CONTAINS(first_problem(panfrost_perfcnt{}), "another process holds them");
  REQUIRE(kill(owner.pid(), SIGKILL) == 0);
  owner.tell();
  owner.finish(SIGKILL);
  {
    auto first = share(panfrost_perfcnt{});
    CHECK_CONTAINS(first_problem(panfrost_perfcnt{}), "pass it to gputap::share");
    auto copy = first;
    check_counts(copy);
  }

  run_or_fail("echo 0 >/sys/module/gputap_sim/parameters/unstable_ioctls");
  const std::string message = refusal_of("gputap stat -e mali/triangles -- true");
  CHECK_CONTAINS(message, "unstable_ioctls is off");
  run_or_fail(remedy_in(message, "echo", "/module/panfrost/", "/module/gputap_sim/"));
  check_counts(any_source{panfrost_perfcnt{}});
}

TEST_CASE("an overrun is a gap and an unknown total, and a larger buffer holds it all") {
  const sim_module module{"amdgpu"};
  const sim_client client;
  any_source small = reduce(tracefs_stream{{.buffer_bytes = 4096}}, gpu_jobs{});
  any_source large = reduce(tracefs_stream{}, gpu_jobs{});
  CHECK(measure(small, [&] { run_jobs(client, 5, 100us); })["gpu.jobs"] == 5);

  measurement overrun;
  const auto flood = [&] { overrun = measure(small, [&] { run_jobs(client, 600, 10us); }); };
  CHECK(measure(large, flood)["gpu.jobs"] == 600);
  for (const char* const name : {"gpu.jobs", "gpu.job_time", "gpu.queue_wait"}) {
    CHECK_FALSE(value_of(overrun, name).value);
    CHECK_CONTAINS(value_of(overrun, name).why_unknown, "lost");
  }
  CHECK(measure(small, [&] { run_jobs(client, 5, 100us); })["gpu.jobs"] == 5);
}

// Sends `fd` with one byte or, given none, receives one.
int pass_descriptor(int socket, int fd = -1) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
  const cmsghdr header{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(control.data(), &header, sizeof header);
  std::memcpy(&control[CMSG_LEN(0)], &fd, sizeof fd);
  REQUIRE((fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) == 1);
  std::memcpy(&fd, &control[CMSG_LEN(0)], sizeof fd);
  return fd;
}

TEST_CASE("a descriptor passed over a Unix socket is one client with two pids") {
  const sim_module module{"amdgpu"};
  child_process receiver{[] {
    const sim_client client{pass_descriptor(STDIN_FILENO)};
    do {
      run_jobs(client, 4, 10ms);
      std::cout << "done" << '\n' << std::flush;
    } while (std::cin.get() != EOF);
  }};
  const sim_client client;
  client.allocate(8 * mib);
  pass_descriptor(receiver.socket(), client.fd());
  receiver.read_until();

  any_source tree = select(drm_fdinfo{{.scope = client_scope::process_tree}});
  const sim_account before = client.account();
  const measurement cost = measure(tree, [&] {
    receiver.tell();
    receiver.read_until();
  });
  CHECK(cost["fdinfo/gfx"] == real(client.account().client.busy_ns[0] - before.client.busy_ns[0]));
  CHECK(cost["gpu.memory.self"] == real(8 * mib));

  receiver.tell();
  receiver.read_until();
  const json record = json::parse(run_or_fail("gputap top --json -n 1 -d 50ms"));
  REQUIRE(record.at("clients").size() == 1);
  const json& shown = record.at("clients").at(0);
  CHECK(shown.at("client_id") == before.client_id);
  CHECK(shown.at("pids") == json::array({getpid(), receiver.pid()}));
  CHECK(shown.at("pid") == receiver.pid());  // debugfs names the last to use it, not its opener.
  CHECK(record.at("devices").at(0).at("memory_bytes").at("value") == 8 * mib);
  receiver.finish();
}

TEST_CASE("a device unbound mid-run is unknown, not idle, until it is enabled again") {
  const sim_module module{"i915"};
  const auto tell_driver = [](const std::string& action) {
    run_or_fail("echo 0000:00:02.0 >/sys/bus/pci/drivers/i915/" + action);
  };
  const selection names{"gpu.busy", "i915/rcs0-busy/"};
  any_source pmu = select(perf_pmu{}, names);
  any_source plain = select(perf_pmu{}, {"i915/rcs0-busy/"});
  child_process stat{"gputap stat --json -o - -e gpu.busy,i915/rcs0-busy/ --" + held_open};
  child_process top{"gputap top --json -d 100ms"};
  stat.read_until("ready\n");
  CHECK(next_whole_record(top).at("devices").at(0).at("busy").at("value") == 0);

  {
    const sim_client client;
    const measurement across = measure(pmu, [&] {
      client.submit(5s);
      tell_driver("unbind");
    });
    CHECK_FALSE(value_of(across, "gpu.busy").value);
    CHECK_FALSE(value_of(across, "i915/rcs0-busy/").value);
  }
  CHECK_FALSE(measure(plain, [] {})["i915/rcs0-busy/"]);
  CHECK_CONTAINS(pmu.problems().at(0).message(), "its driver unbound. Enable the counters again");
  const json unbound = next_whole_record(top);
  for (const json& device : unbound.at("devices")) CHECK(device.at("busy") == nullptr);
  const json counted = json::parse(stat.finish());
  CHECK(counter_of(counted, "i915/rcs0-busy/").at("value") == nullptr);
  CHECK(counter_of(counted, "gpu.busy").at("quality") == "estimated");  // From before it went.
  CHECK_CONTAINS(counted.at("problems").dump(), "driver unbound");

  tell_driver("bind");
  const sim_client client{node_of(1)};  // The frozen PMU keeps the old device's number in use.
  const auto work = [&] { run_jobs(client, 2, 5ms); };
  any_source again = select(perf_pmu{}, names);
  const measurement cost = measure(again, work);
  CHECK(cost["i915/rcs0-busy/"] == real(client.account().device.busy_ns[0]));
  CHECK_FALSE(measure(pmu, work)["i915/rcs0-busy/"]);

  // The first record may be the one in which `top` notices.
  next_whole_record(top);
  const json rebound = next_whole_record(top);
  CHECK(rebound.at("devices").at(0).at("busy").at("value") == 0);
  CHECK(rebound.at("devices").at(0).at("busy").at("lower_bound") == false);
  CHECK(rebound.at("notes").empty());
  top.finish(SIGINT);
}

}  // namespace
}  // namespace gputap::test
