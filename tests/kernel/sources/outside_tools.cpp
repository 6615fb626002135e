// gputap beside perf, trace-cmd and intel_gpu_top, and all of them beside the module's account.
// The GPU is idle at both ends of every window, so the windows need not be the same.
#include <gputap/sources/gpu_memory.hpp>
#include <gputap/sources/perf_pmu.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include "rig.hpp"

#include <map>

namespace gputap::test {
namespace {

TEST_CASE("PMU totals equal those of perf stat and of the account") {
  const sim_module module{"i915"};
  const sim_client client;
  run_jobs(client, 2, 3ms);  // So that no total starts from 0.

  const std::vector<std::string> names{"i915/rcs0-busy/", "i915/bcs0-busy/", "i915/interrupts/",
                                       "i915/software-gt-awake-time/"};
  const std::string events = " -e " + detail::join(names, ",");
  child_process perf{"perf stat -a -x, --log-fd 1" + events + held_open};
  child_process stat{"gputap stat --json -o -" + events + " --" + held_open};
  perf.read_until("ready\n");
  stat.read_until("ready\n");

  any_source pmu = select(perf_pmu{}, selection{names});
  const sim_account before = client.account();
  const measurement cost = measure(pmu, [&] {
    const std::uint32_t copy = client.submit(35ms, 1);
    run_jobs(client, 20, 5ms);
    client.wait(copy);
  });
  const sim_account after = client.account();
  const std::array<std::uint64_t, 4> truth{after.device.busy_ns[0] - before.device.busy_ns[0],
                                           after.device.busy_ns[1] - before.device.busy_ns[1], 21,
                                           after.awake_ns - before.awake_ns};
  CHECK(truth[0] >= 100'000'000);

  const std::vector<std::string> theirs = lines_of(perf.finish());
  const json ours = json::parse(stat.finish());
  REQUIRE(theirs.size() == names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    CHECK_CONTAINS(theirs[i], names[i]);
    CHECK(std::stoull(theirs[i]) == truth[i]);
    CHECK(cost[names[i]] == real(truth[i]));
    CHECK(counter_of(ours, names[i]).at("value") == truth[i]);
    CHECK(counter_of(ours, names[i]).at("quality") == "exact");
  }
  std::cout << "simulated render time in ns: perf stat " << std::stoull(theirs[0])
            << ", gputap stat " << counter_of(ours, names[0]).at("value") << ", account "
            << truth[0] << '\n';
}

// Each event's time, by the rest of it as JSON.
using timed_events = std::multimap<json, std::int64_t>;

timed_events read_gputap_events(const std::string& output) {
  timed_events events;
  for (const std::string& line : lines_of(output)) {
    json event = json::parse(line);
    const std::int64_t time_ns = event.at("time_ns");
    const std::string name = event.at("event");
    event["event"] = name.substr(name.find('/') + 1);
    event.erase("time_ns");
    events.emplace(event, time_ns);
  }
  return events;
}

// Lines are as "buffer: task-206 [000] 14.660940063: gpu_mem_total: gpu_id=1 pid=0 size=4096".
timed_events read_trace_cmd_report(const std::string& output) {
  timed_events events;
  for (const std::string& line : lines_of(output)) {
    const std::size_t cpu = line.find(" [");
    if (cpu == std::string::npos) continue;
    std::istringstream rest{line.substr(line.find(']', cpu) + 1)};
    std::string time;
    std::string name;
    rest >> time >> name;
    name.pop_back();
    json event{{"cpu", std::stoi(line.substr(cpu + 2))},
               {"tid", std::stoi(line.substr(line.rfind('-', cpu) + 1))},
               {"event", name}};
    for (std::string field; rest >> field;) {
      const std::string value = field.substr(field.find('=') + 1);
      event["fields"][field.substr(0, field.find('='))] =
          std::isdigit(value.at(0)) != 0 ? json(std::stoull(value, nullptr, 0)) : json(value);
    }
    std::erase(time, '.');
    events.emplace(event, std::stoll(time));
  }
  return events;
}

// Gives `to` a buffer of `from`'s, by DRM_IOCTL_PRIME_HANDLE_TO_FD and back.
void share_buffer(const sim_client& from, std::uint32_t handle, const sim_client& to) {
  struct prime {
    std::uint32_t handle, flags;
    std::int32_t fd;
  };
  const prime exported = from.call(_IOWR('d', 0x2d, prime), prime{handle, O_CLOEXEC, -1});
  to.call(_IOWR('d', 0x2e, prime), exported);
  close(exported.fd);
}

TEST_CASE("events equal those of trace-cmd, field for field") {
  std::string layout;
  SUBCASE("memory by process") { layout = "mainline"; }
  SUBCASE("memory by context") { layout = "proposed"; }
  const sim_module module{"amdgpu", layout};
  const scratch_folder folder;
  const std::string file = folder / "trace.dat";

  // Fences are destroyed some time after their jobs, so only one of the tools might see that.
  const std::string wanted =
      " -e gpu_scheduler/* -e gpu_mem/* -e dma_fence/dma_fence_init -e dma_fence/dma_fence_signaled"
      " -e dma_fence/dma_fence_wait_start -e dma_fence/dma_fence_wait_end";
  std::string their_wanted = wanted;
  std::ranges::replace(their_wanted, '/', ':');
  // Copying the kernel's symbols would be most of trace-cmd's time.
  child_process recorder{"unshare -m -w " + folder.path() +
                         " sh -c 'mount --bind /dev/null /proc/kallsyms && exec \"$@\" 2>&1' sh"
                         " trace-cmd record --compression none -B oracle -C mono" +
                         their_wanted + held_open};
  child_process events{"gputap events --json" + wanted};
  recorder.read_until("ready\n");
  wait_until_tracing(events);

  const sim_client client;
  const sim_client other;
  any_source memory = reduce(
      tracefs_stream{}, gpu_memory{{.context = static_cast<unsigned>(client.account().client_id)}});
  const measurement cost = measure(memory, [&] {
    share_buffer(other, other.allocate(5000 * mib), client);
    client.allocate(3 * mib);
    for (std::uint32_t i = 0; i < 20; ++i) run_jobs(i % 3 == 0 ? other : client, 1, 2ms, i % 2);
  });
  const sim_account truth = client.account();
  CHECK(truth.device.bytes == 5003 * mib);
  CHECK(cost["gpu.memory"] == real(truth.device.bytes));
  CHECK(cost["gpu.memory.self"] == real(truth.client.bytes));
  if (layout == "proposed") CHECK(cost["gpu.memory.self.imported"] == real(5000 * mib));

  const timed_events ours = read_gputap_events(events.finish(SIGINT));
  recorder.finish();
  const timed_events theirs =
      read_trace_cmd_report(run_or_fail("trace-cmd report -N -R -t " + file));
  REQUIRE(ours.size() == theirs.size());
  std::map<std::string, std::uint64_t> counts;
  std::vector<std::int64_t> apart_ns;
  for (auto our = ours.begin(), their = theirs.begin(); our != ours.end(); ++our, ++their) {
    CHECK(our->first.dump() == their->first.dump());
    ++counts[our->first.at("event")];
    apart_ns.push_back(std::abs(our->second - their->second));
  }
  for (const char* const name : {"drm_sched_job", "drm_run_job", "drm_sched_process_job"}) {
    CHECK(counts[name] == truth.device.jobs[0] + truth.device.jobs[1]);
  }
  CHECK(counts["dma_fence_signaled"] == 3 * 20);  // The engine's, and the scheduler's two.
  CHECK(counts["gpu_mem_total"] == 2 * 3);

  // Each buffer reads the clock for itself, one after the other.
  std::ranges::sort(apart_ns);
  CHECK(apart_ns[apart_ns.size() / 2] < 1'000'000);
  std::cout << "trace-cmd, " << layout << " layout: " << ours.size()
            << " events compared; their times are a median of " << apart_ns[apart_ns.size() / 2]
            << " ns apart\n";
}

// Its JSON is objects one after another, and only the outermost braces start a line.
json next_intel_sample(child_process& tool) {
  const std::string text = tool.read_until("\n}");
  return json::parse(text.substr(text.find('{')) + "}");
}

TEST_CASE("each client's busyness is within 3 points of intel_gpu_top's and of the account's") {
  const sim_module module{"i915"};
  const auto worker = [](std::chrono::milliseconds length, std::chrono::milliseconds copy) {
    return [=] {
      const sim_client client;
      run_jobs(client, 1, 1ms);
      const sim_account before = client.account();
      std::cout << "ready" << '\n' << std::flush;
      std::cin.ignore();
      for (int i = 0; i < 40; ++i) {
        run_jobs(client, 1, length);
        run_jobs(client, 1, copy, 1);
      }
      for (std::size_t engine = 0; engine < SIM_ENGINES; ++engine) {
        std::cout << client.account().client.busy_ns[engine] - before.client.busy_ns[engine]
                  << '\n';
      }
      std::cout.flush();
      std::cin.ignore();
    };
  };
  std::array workers{child_process{worker(20ms, 15ms)}, child_process{worker(8ms, 25ms)}};
  for (child_process& each : workers) each.read_until();

  constexpr double period_ns = 400e6;
  child_process intel{"intel_gpu_top -J -s 400"};
  child_process top{"gputap top --json -d 400ms"};
  for (int i = 0; i < 2; ++i) next_intel_sample(intel);  // The first is since the clients began.
  next_whole_record(top);

  using engine_times = std::map<int, std::array<double, SIM_ENGINES>>;  // By pid.
  engine_times truth;
  const std::uint64_t begin_ns = guest_now_ns();
  for (const child_process& each : workers) each.tell();
  for (child_process& each : workers) {
    for (double& busy_ns : truth[each.pid()]) busy_ns = std::stod(each.read_until());
  }
  const double point_ns = real(guest_now_ns() - begin_ns) / 100;

  engine_times ours;
  next_whole_record(top, [&](const json& record) {
    const double ns_per_percent = record.at("interval_ns").get<double>() / 100;
    for (const json& client : record.at("clients")) {
      auto& sums = ours[client.at("pid")];
      sums[0] += client.at("engines").value("render", 0.0) * ns_per_percent;
      sums[1] += client.at("engines").value("copy", 0.0) * ns_per_percent;
    }
  });

  // It divides a client's time by the period that was asked for, however long the period took.
  engine_times theirs;
  double jobs_left = 2 * 2 * 40;
  for (bool is_last = false; !is_last;) {
    is_last = jobs_left < 0.5;  // One more, since it reads the PMU and the clients apart.
    REQUIRE(guest_now_ns() - begin_ns < 2 * std::chrono::nanoseconds{patience}.count());
    const json sample = next_intel_sample(intel);
    for (const json& client : sample.at("clients")) {
      const auto percent = [&](const char* engine) {
        return std::stod(client.at("engine-classes").at(engine).at("busy").get<std::string>());
      };
      auto& sums = theirs[std::stoi(client.at("pid").get<std::string>())];
      sums[0] += percent("Render/3D") * period_ns / 100;
      sums[1] += percent("Blitter") * period_ns / 100;
    }
    jobs_left -= sample.at("interrupts").at("count").get<double>() *
                 sample.at("period").at("duration").get<double>() / 1000;
  }

  CHECK(ours.size() == 2);
  for (const auto& [pid, engines] : truth) {
    for (std::size_t engine = 0; engine < SIM_ENGINES; ++engine) {
      const double true_percent = engines[engine] / point_ns;
      const double our_percent = ours[pid][engine] / point_ns;
      const double their_percent = theirs[pid][engine] / point_ns;
      CHECK(std::abs(our_percent - their_percent) <= 3);
      CHECK(std::abs(their_percent - true_percent) <= 3);
      CHECK(our_percent == doctest::Approx{true_percent}.epsilon(0.03));
      std::cout << "simulated busyness in %: intel_gpu_top " << their_percent << ", gputap top "
                << our_percent << ", account " << true_percent << '\n';
    }
  }
}

}  // namespace
}  // namespace gputap::test
