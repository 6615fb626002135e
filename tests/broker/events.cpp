// Events and other users' clients through the broker: all that is needed, and no more.
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/gpu_memory.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include <command/monitor/client_reports.hpp>
#include <command/monitor/shared_clients.hpp>

#include "rig.hpp"

namespace gputap::test {
namespace {

constexpr int other_pid = 5'000'000;  // No real thread has such an id.

// This user's client, and another's.
struct two_users : served {
  explicit two_users(mock::driver driver = mock::driver::msm, mock::tracefs_options tracefs = {})
      : served{mock::machine{{.permissions = {.root = true}, .tracefs = tracefs}}},
        gpu{machine.add_gpu({.driver = driver, .traces_memory = true})} {
    machine.add_process(gettid());  // The simulated /proc has no threads of its own.
  }

  void work() const {
    for (int i = 0; i < 3; ++i) {
      own.submit({.fixed = 2ms});
      other.submit({.fixed = 3ms});
      machine.advance(10ms);
    }
  }

  template <class Stream>
  static any_source collect_jobs(Stream from, std::vector<gpu_job>& into) {
    return reduce(std::move(from), gpu_jobs{[&](const gpu_job& job) { into.push_back(job); }});
  }

  mock::gpu gpu;
  mock::client own = gpu.self();
  mock::client other = gpu.add_client({"secret", other_pid, {.other_user = true}});
};

// Keeps every byte that a stream delivers.
struct raw_events {
  void record(const trace_record& event) { bytes += detail::bytes_in(event.payload); }
  void gap(const trace_gap& /*lost*/) { ++gaps; }

  std::string bytes;
  int gaps = 0;
};

TEST_CASE("jobs are those that tracefs gives, less who ran other users' unless that is shared") {
  using enum mock::driver;
  for (const auto& [driver, tracefs] : {std::pair<mock::driver, mock::tracefs_options>{i915, {}},
                                        {i915, {.i915_low_level_events = true}},
                                        {amdgpu, {}},
                                        {panfrost, {}},
                                        {xe, {.new_scheduler_events = true}}}) {
    for (const bool shares : {true, false}) {
      CAPTURE(static_cast<int>(driver));
      CAPTURE(shares);
      two_users rig{driver, tracefs};
      rig.settings.shares_clients = shares;
      rig.start();
      std::vector<gpu_job> expected;
      std::vector<gpu_job> seen;
      auto both = compose(two_users::collect_jobs(tracefs_stream{rig.machine.kernel()}, expected),
                          two_users::collect_jobs(rig.stream(), seen));
      measure(both, [&] { rig.work(); });
      REQUIRE(expected.size() == 6);
      REQUIRE(std::ranges::count(expected, other_pid, &gpu_job::tid) == 3);
      for (gpu_job& job : expected) {
        if (shares || job.tid != other_pid) continue;
        job.tid = 0;
        job.client_id.reset();
      }
      CHECK(seen == expected);
    }
  }
}

TEST_CASE_FIXTURE(two_users, "no kernel address leaves the broker") {
  settings.shares_clients = true;
  start();
  const auto bytes_from = [&](auto source) {
    const result<lease> enabled = source.enable({});
    REQUIRE(enabled);
    work();
    raw_events all;
    REQUIRE(source.drain(all));
    REQUIRE_FALSE(all.bytes.empty());
    return all.bytes;
  };
  CHECK(contains(bytes_from(tracefs_stream{machine.kernel()}), "\xff\xff"));
  CHECK_FALSE(contains(bytes_from(stream()), "\xff\xff"));
  std::vector<std::string> instances;
  wait_until([&] {
    machine.kernel().list_directory("/sys/kernel/tracing/instances", instances);
    return instances.empty();
  });
}

TEST_CASE("another user's memory counts only in the device's, unless it is shared") {
  for (const bool per_context : {false, true}) {
    for (const bool shares : {false, true}) {
      CAPTURE(per_context);
      two_users rig{mock::driver::msm, {.memory_per_context = per_context}};
      rig.settings.shares_clients = shares;
      rig.start();
      auto memory = reduce(rig.stream(), gpu_memory{});
      const measurement cost = measure(memory, [&] {
        rig.own.allocate(4096);
        rig.other.allocate(8192);
        const mock::client brief = rig.gpu.add_client({.pid = other_pid + 1});
        brief.allocate(65536);
        measure(memory, [&] { rig.machine.advance(1ms); });
        rig.machine.advance(1ms);
        brief.close();
        rig.machine.end_process(other_pid + 1);
        rig.machine.advance(1ms);
      });
      CHECK(cost["gpu.memory"] == 4096 + 8192);
      CHECK(value_of(cost, "gpu.memory.clients").value == 4096 + (shares ? 8192 : 0));
    }
  }
}

TEST_CASE_FIXTURE(two_users, "what a member's process allocated just before it ended is shown") {
  start();
  auto memory = reduce(stream(), gpu_memory{{.pid = other_pid + 1}});
  const mock::client brief = gpu.add_client({.pid = other_pid + 1});
  brief.allocate(4096);
  machine.advance(1ms);
  const measurement cost = measure(memory, [&] {
    brief.allocate(65536);
    machine.end_process(other_pid + 1);
    machine.advance(1ms);
  });
  CHECK(value_of(cost, "gpu.memory.self").peak == 4096 + 65536);
}

TEST_CASE_FIXTURE(two_users, "a client that reads too seldom, or loses the broker, gets a gap") {
  settings.most.event_bytes = 4096;
  start();
  auto slow = reduce(stream(), gpu_jobs{});
  auto quick = reduce(stream(), gpu_jobs{});
  const auto count_jobs = [&](auto& source) {
    return measure(source, [&] { work(); })["gpu.jobs"];
  };
  const measurement long_window = measure(slow, [&] {
    for (int i = 0; i < 10; ++i) CHECK(count_jobs(quick) == 6);
  });
  CHECK(long_window["gpu.jobs"] == std::nullopt);
  machine.advance(1ms);
  CHECK(count_jobs(slow) == 6);

  const measurement across = measure(slow, [&] {
    stop();
    start();
  });
  CHECK(across["gpu.jobs"] == std::nullopt);
  machine.advance(1ms);
  CHECK(count_jobs(slow) == 6);
}

TEST_CASE_FIXTURE(two_users,
                  "other users' clients need the option, and each monitor has its interval") {
  const auto open_clients = [&] {
    return protocol::monitor::open(settings.socket, protocol::service::clients, {});
  };
  start();
  CHECK_CONTAINS(open_clients().error().message(), "--share-clients");
  stop();
  settings.shares_clients = true;
  start();
  const auto others_share = [](result<protocol::monitor>& from) {
    const client_report report =
        command::monitoring::decode_report(from->read()->body).value().report;
    const auto found = std::ranges::find(report.clients, "secret", &gpu_client::process);
    REQUIRE(found != report.clients.end());
    return found->engines.at(0).busy;
  };
  result<protocol::monitor> seldom = open_clients();
  result<protocol::monitor> often = open_clients();
  REQUIRE((seldom && often));
  CHECK(others_share(seldom) == std::nullopt);
  CHECK(others_share(often) == std::nullopt);
  work();
  CHECK(others_share(often).value() == doctest::Approx(0.3));
  machine.advance(60ms);
  CHECK(others_share(seldom).value() == doctest::Approx(0.1));
  CHECK(others_share(often) == 0);
}

TEST_CASE("top keeps the clients that it can read and the broker cannot, and counts none twice") {
  const auto client = [](std::optional<std::uint64_t> id, std::int32_t pid) {
    return gpu_client{.driver = "xe", .device = "gpu", .id = id, .pids = {pid}};
  };
  const auto merged = [&](bool simulated) {
    command::monitoring::record now{.clients = {client(1, 10), client(2, 20), client({}, 30)},
                                    .hidden_processes = 5};
    command::monitoring::add_shared_clients(
        now, {{.clients = {client(1, 11), client({}, 30), client({}, 40)}, .hidden_processes = 9},
              simulated});
    CHECK(now.simulated == simulated);
    CHECK(now.hidden_processes == 5);
    std::vector<std::int32_t> pids;
    pids.reserve(now.clients.size());
    for (const gpu_client& each : now.clients) pids.push_back(each.pids.at(0));
    return pids;
  };
  CHECK(merged(false) == std::vector{11, 30, 40, 20});
  CHECK(merged(true) == std::vector{11, 30, 40});
}

}  // namespace
}  // namespace gputap::test
