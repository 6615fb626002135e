// The library and the command beside the module's account, on each driver's identity.
#include <gputap/one_shot.hpp>
#include <gputap/profiler.hpp>
#include <gputap/sources/amdgpu_idle_flags.hpp>
#include <gputap/sources/drm_fdinfo.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/gpu_memory.hpp>
#include <gputap/sources/panfrost_perfcnt.hpp>
#include <gputap/sources/perf_pmu.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include "rig.hpp"

#include <atomic>

namespace gputap::test {
namespace {

struct identity {
  std::string driver, device, source, counter;  // The source that only this driver has.
  std::array<std::string, SIM_ENGINES> engines;
};

TEST_CASE("list and stat, on each identity") {
  for (const identity& gpu :
       {identity{"i915", "0000:00:02.0", "perf_pmu", "i915/rcs0-busy/", {"render", "copy"}},
        identity{
            "amdgpu", "0000:00:03.0", "amdgpu_idle_flags", "amdgpu/depth-busy", {"gfx", "dma"}},
        identity{"panfrost",
                 "panfrost.0",
                 "panfrost_perfcnt",
                 "mali/triangles",
                 {"fragment", "vertex-tiler"}}}) {
    CAPTURE(gpu.driver);
    const sim_module module{gpu.driver};
    const json listed = json::parse(run_or_fail("gputap list --json"));
    CHECK(listed.at("devices") ==
          json::array({{{"name", gpu.device}, {"driver", gpu.driver}, {"node", node_of(0)}}}));
    const auto source = [&](const std::string& name) {
      return row_of(listed.at("sources"), "name", name);
    };
    CHECK(counter_of(source(gpu.source), gpu.counter).at("device") == gpu.device);
    CHECK(counter_of(source("drm_fdinfo"), "fdinfo/" + gpu.engines[1]).at("device") == gpu.device);
    CHECK(counter_of(source("tracefs_stream"), "gpu.jobs").at("owner") == "device");
    for (const std::string other : {"amdgpu_idle_flags", "panfrost_perfcnt"}) {
      CHECK(source(other).at("counters").empty() == (other != gpu.source));
    }

    // The task's client has a past, and this process's work is not the task's.
    child_process task{[] {
      const sim_client client;
      run_jobs(client, 1, 7ms);
      const sim_account before = client.account();
      std::cout << "ready" << '\n' << std::flush;
      std::cin.ignore();
      client.allocate(6 * mib);
      run_jobs(client, 5, 6ms);
      run_jobs(client, 2, 4ms, 1);
      const sim_usage after = client.account().client;
      std::cout << json{after.busy_ns[0] - before.client.busy_ns[0], after.busy_ns[1]} << '\n'
                << std::flush;
      std::cin.ignore();
    }};
    task.read_until();
    const sim_client bystander;
    child_process stat{"gputap stat --json -o - -I 100 -e 'fdinfo/*,gpu.memory.self,gpu.jobs' -p " +
                       std::to_string(task.pid())};
    stat.read_until();
    task.tell();
    run_jobs(bystander, 3, 5ms);
    const json truth = json::parse(task.read_until());
    const json whole = json::parse(lines_of(stat.finish(SIGINT)).back());
    CHECK(whole.at("whole_run") == true);
    for (std::size_t engine = 0; engine < SIM_ENGINES; ++engine) {
      CHECK(counter_of(whole, "fdinfo/" + gpu.engines[engine]).at("value") == truth.at(engine));
    }
    CHECK(counter_of(whole, "gpu.memory.self").at("value") == 6 * mib);
    CHECK(counter_of(whole, "gpu.jobs").at("value") == 10);
  }
}

// The scheduler's events come just outside a job's time on its engine, and the wait ends after
// them.
struct job_bounds {
  sim_wait truth;
  std::uint64_t waited_ns;

  std::uint64_t least_ns() const { return truth.end_ns - truth.start_ns; }
  std::uint64_t most_ns() const { return waited_ns - truth.submit_ns; }
};

job_bounds await(const sim_client& client, std::uint32_t job) {
  const sim_wait truth = client.wait(job);
  return {truth, guest_now_ns()};
}

TEST_CASE("one region over a PMU, a Mali's dumps and a tracepoint stream") {
  const sim_module module{"i915,panfrost"};
  const sim_client intel{node_of(0)};
  const sim_client mali{node_of(1)};
  auto sources = compose(select(perf_pmu{}, {"i915/rcs0-busy/", "gpu.busy"}), panfrost_perfcnt{},
                         reduce(tracefs_stream{}, gpu_jobs{}, gpu_memory{{.gpu_id = 1}}));
  for (std::uint64_t round = 1; round <= 2; ++round) {
    const sim_submit draw{10'000'000, 0, 0, 1000 * round, 77, 0, 0};
    mali.wait(mali.submit(draw));  // Outside the region.
    run_jobs(intel, 1, 2ms);
    mali.allocate(mib);
    const sim_account intel_before = intel.account();
    const sim_account before = mali.account();
    std::vector<job_bounds> jobs;
    std::uint64_t inner_ns = 0;
    const measurement cost = measure(sources, [&] {
      inner_ns = guest_now_ns();
      for (int i = 0; i < 3; ++i) jobs.push_back(await(mali, mali.submit(draw)));
      jobs.push_back(await(intel, intel.submit(20ms)));
      mali.allocate(2 * mib);
      inner_ns = guest_now_ns() - inner_ns;
    });
    const sim_account after = mali.account();

    const double busy_ns = real(intel.account().device.busy_ns[0] - intel_before.device.busy_ns[0]);
    CHECK(cost["i915/rcs0-busy/"] == busy_ns);
    CHECK(cost["gpu.busy"].value() >= 0.99 * busy_ns / real(after.now_ns - before.now_ns));
    CHECK(cost["gpu.busy"].value() <= 1.01 * busy_ns / real(inner_ns));

    const auto cycles = [](const sim_account& at) { return at.device.busy_ns[0] * SIM_MHZ / 1000; };
    CHECK(cost["mali/triangles"] == real(3000 * round));
    CHECK(cost["mali/bytes-read"] == real(16 * (after.read_beats - before.read_beats)));
    CHECK(cost["mali/fragment-jobs"] == 3);
    CHECK(cost["mali/fragment-cycles"] == real(3 * (cycles(after) - cycles(before))));  // 3 cores.
    CHECK(after.dumps - before.dumps == 2);

    CHECK(cost["gpu.jobs"] == 4);
    double least_ns = 0;
    double most_ns = 0;
    for (const job_bounds& job : jobs) {
      least_ns += real(job.least_ns());
      most_ns += real(job.most_ns());
    }
    CHECK(cost["gpu.job_time"].value() >= least_ns);
    CHECK(cost["gpu.job_time"].value() <= most_ns);
    CHECK(cost["gpu.memory"] == real(after.device.bytes));
    CHECK(value_of(cost, "gpu.memory").begin == real(before.device.bytes));
    std::cout << "simulated job time in ns: gputap " << std::llround(cost["gpu.job_time"].value())
              << ", account " << std::llround(least_ns) << '\n';
  }
  CHECK(sources.problems().empty());
}

TEST_CASE("jobs side by side on rings of one name have true times, or are called estimates") {
  std::string drivers = "panfrost";
  int second_gpu = 0;
  SUBCASE("a Mali's two engines") {}
  SUBCASE("two GPUs") {
    drivers = "amdgpu,i915 ring_name=gfx_0.0.0";
    second_gpu = 1;
  }
  const sim_module module{drivers};
  const std::array<sim_client, 3> clients{sim_client{}, sim_client{},
                                          sim_client{node_of(second_gpu)}};
  std::vector<gpu_job> seen;
  any_source source =
      reduce(tracefs_stream{}, gpu_jobs{[&](const gpu_job& job) { seen.push_back(job); }});

  // The second queues behind the first. The third runs beside both, and ends during the second.
  std::vector<job_bounds> jobs;
  const measurement cost = measure(source, [&] {
    const std::array ids{clients[0].submit(200ms), clients[1].submit(200ms),
                         clients[2].submit(300ms, 1)};
    for (std::size_t i = 0; i < ids.size(); ++i) jobs.push_back(await(clients[i], ids[i]));
  });
  REQUIRE(seen.size() == 3);
  std::ranges::sort(seen, {}, &gpu_job::submit_ns);
  for (std::size_t i = 0; i < seen.size(); ++i) {
    CAPTURE(i);
    CHECK(seen[i].engine == seen[0].engine);
    CHECK(seen[i].tid == gettid());
    CHECK(seen[i].end_ns.value() >= jobs[i].truth.end_ns);
    CHECK(seen[i].end_ns.value() <= jobs[i].waited_ns);
    if (i == 1 && jobs[1].truth.start_ns == jobs[0].truth.end_ns) {
      CHECK((seen[1].estimated || seen[1].start_ns == seen[0].end_ns));
      continue;
    }
    CHECK_FALSE(seen[i].estimated);
    CHECK(seen[i].start_ns >= jobs[i].truth.submit_ns);
    CHECK(seen[i].start_ns <= jobs[i].truth.start_ns);
  }
  CHECK(value_of(cost, "gpu.job_time").quality ==
        (seen[1].estimated ? quality::estimated : quality::exact));
}

TEST_CASE("a one-shot trace gives each batch its own job and its own idle flags") {
  const sim_module module{"amdgpu"};
  const sim_client client;
  const sim_client other;
  one_shot shot{compose(amdgpu_idle_flags{}, reduce(tracefs_stream{}, gpu_jobs{})),
                {.period = 1ms, .timeout = patience}};
  const std::uint64_t earlier_reads = client.account().status_reads;
  constexpr std::array<std::uint32_t, 2> depth_then_color{1U << 26, 1U << 30};
  std::vector<std::uint32_t> ids;
  REQUIRE(shot.arm());
  {
    GPUTAP_ONE_SHOT(shot);
    for (const std::uint32_t flags : depth_then_color) {
      ids.push_back(client.submit({400'000'000, 0, flags, 0, 0, 0, 0}));
      shot.flag("pass", [&client, n = ids.size()] { return client.account().client.jobs[0] >= n; });
    }
    run_jobs(other, 1, 50ms, 1);
  }
  const std::array jobs{await(client, ids[0]), await(client, ids[1])};
  std::optional<one_shot_trace> taken;
  wait_until([&] { return (taken = shot.take()).has_value(); });
  const one_shot_trace& trace = taken.value();

  CHECK(shot.problems().empty());
  CHECK(trace.cut == trace_cut::none);
  CHECK(client.account().status_reads - earlier_reads == trace.polls.size());
  REQUIRE(trace.batches.size() == 2);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    CAPTURE(i);
    const traced_batch& batch = trace.batches[i];
    CHECK(batch.engine == "gfx_0.0.0");
    CHECK_FALSE(batch.estimated);
    CHECK(batch.end_ns.value() >= jobs[i].truth.end_ns);
    CHECK(batch.end_ns.value() <= jobs[i].waited_ns);
    CHECK(batch.begin_ns.value() >= jobs[i].truth.submit_ns);
    CHECK(batch.begin_ns.value() <=
          (i == 0 ? jobs[0].truth.start_ns
                  : std::max<std::uint64_t>(jobs[1].truth.start_ns, jobs[0].waited_ns)));

    // The polls at its two edges may have seen a neighbour.
    const measurement cost = trace.cost(batch);
    const counter_value own = value_of(cost, i == 0 ? "amdgpu/depth-busy" : "amdgpu/color-busy");
    const double edges = 0.05 + 2 * own.resolution;
    CHECK(own.value.value() >= 1 - edges);
    CHECK(cost[i == 0 ? "amdgpu/color-busy" : "amdgpu/depth-busy"].value() <= edges);
    CHECK(cost["amdgpu/geometry-busy"] == 0);
  }
  REQUIRE(trace.unflagged.value().size() == 1);
  CHECK(trace.unflagged.value()[0].engine == "sdma0");
}

// A source that counts the times that it is read.
struct read_count {
  std::atomic<std::uint64_t>* reads;

  static std::vector<counter_info> counters() { return {{.name = "reads"}}; }
  static result<lease> enable(const selection& /*wanted*/) { return lease{counters()}; }
  result<> read(std::span<reading> out) const {
    out[0] = ++*reads;
    return {};
  }
};

TEST_CASE("a profiler's capture reports the frames, counters and jobs that ran") {
  const sim_module module{"i915"};
  const sim_client client;
  const scratch_folder folder;
  const std::string capture = folder / "run.gputap";
  std::atomic<std::uint64_t> reads{0};
  result<profiler> running = profiler::start(
      {.output = capture}, compose(select(perf_pmu{}, {"i915/rcs0-busy/"}), drm_fdinfo{},
                                   reduce(tracefs_stream{}, gpu_jobs{}), read_count{&reads}));
  REQUIRE(running);
  // Totals count from the first sample, and a start waits only briefly for that.
  wait_until([&] { return reads >= 2; });
  std::uint64_t most_ns = 0;
  for (int frame = 0; frame < 20; ++frame) {
    GPUTAP_FRAME();
    GPUTAP_SCOPE("draw");
    const std::uint32_t first = client.submit(5ms);
    const std::uint32_t second = client.submit(5ms);
    const std::uint64_t submit_ns = client.wait(first).submit_ns;
    most_ns += await(client, second).waited_ns - submit_ns;
    run_jobs(client, 1, 2ms, 1);
  }
  CHECK(running->problems().empty());
  REQUIRE(running->stop());

  const sim_usage truth = client.account().device;
  const json report = json::parse(run_or_fail("gputap report --json " + capture));
  CHECK(report.at("frames").at("count") == 20);
  CHECK(row_of(report.at("scopes"), "name", "draw").at("count") == 20);
  CHECK(counter_of(report, "i915/rcs0-busy/").at("value") == truth.busy_ns[0]);
  CHECK(counter_of(report, "fdinfo/copy").at("value") == truth.busy_ns[1]);
  const json render = row_of(report.at("jobs"), "engine", "rcs0");
  CHECK(render.at("count") == truth.jobs[0]);
  CHECK(render.at("own") == truth.jobs[0]);
  CHECK(render.at("busy_ns") >= truth.busy_ns[0]);
  CHECK(render.at("busy_ns") <= most_ns);
  CHECK(row_of(report.at("jobs"), "engine", "bcs0").at("count") == truth.jobs[1]);
  CHECK(report.at("job_gaps") == 0);
  CHECK(row_of(report.at("clients"), "id", client.account().client_id).at("pid") == getpid());
}

}  // namespace
}  // namespace gputap::test
