// What a profiler records of the processes that share an NVIDIA GPU.
#include <gputap/record/session/sampling_task.hpp>

#include "nvml_machine.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;

// Its wall clock runs with the simulation, far from its monotonic clock.
struct dated_kernel : mock::kernel {
  std::uint64_t wall_ns() const { return now_ns() + *wall_offset_ns; }

  std::shared_ptr<std::uint64_t> wall_offset_ns =
      std::make_shared<std::uint64_t>(1'800'000'000 * detail::ns_per_second);
};

// The game is process 30, on the second GPU. The driver samples who runs every 200 ms.
struct shared_nvidia : nvidia {
  static constexpr std::uint64_t period_ns = 200'000'000;

  shared_nvidia() {
    host.add_process(30, "game");
    host.add_process(40, "miner");
    gpu(1).graphics = {{30, 100}};
    nvml->wall_us = [this] { return kernel.wall_ns() / 1000; };
    nvml->spend = [this](std::chrono::nanoseconds cost) {
      spent += cost;
      host.advance(cost);
    };
  }

  void start(bool other_clients = true) {
    const auto made = [&] {
      return nvml_device<dated_kernel>::detail_as_default(kernel, {library, 30}, other_clients);
    };
    task = std::make_unique<detail::sampling_task>(
        detail::session_sources{.given = detail::paced_source{select(made()), usual_budget(), ""}},
        profiler_options{});
    task->begin(host.now_ns());
    next_sample_ns = host.now_ns() + 130'000'000;
  }

  // `pid` has the GPU to itself meanwhile. With 0, nobody uses it.
  void run(std::chrono::nanoseconds length, std::uint32_t pid = 30, bool is_slow = false) {
    const std::uint64_t end_ns = host.now_ns() + static_cast<std::uint64_t>(length.count());
    while (host.now_ns() < end_ns) {
      for (; next_sample_ns <= host.now_ns(); next_sample_ns += period_ns) {
        const std::uint64_t date_us = (next_sample_ns + *kernel.wall_offset_ns) / 1000;
        if (pid != 0) gpu(1).samples.push_back({.pid = pid, .shaders = 95, .date_us = date_us});
        truth[next_sample_ns / 1'000'000] = pid;
      }
      if (is_slow) task->note_slow_frame();
      const std::uint64_t due_ns = task->step(host.now_ns());
      host.advance(std::chrono::nanoseconds{due_ns - std::min(due_ns, host.now_ns())});
    }
    for (const detail::queued_chunk& chunk : task->take_device_events().chunks) {
      REQUIRE(chunk.type == detail::record_kind<usage_interval>::type);
      for (detail::field_reader in{chunk.payload}; in.has_more();) in.record(told.emplace_back());
    }
  }

  void check_against_truth() const {
    std::uint64_t before_ns = 0;
    for (const usage_interval& interval : told) {
      CHECK(interval.estimated);
      CHECK(interval.begin_ns >= std::exchange(before_ns, interval.end_ns));
      CHECK(interval.end_ns - interval.begin_ns <= period_ns + 2000);
      const auto sample = truth.lower_bound(interval.end_ns / 1'000'000 - 1);
      REQUIRE(sample != truth.end());
      CHECK(sample->first <= interval.end_ns / 1'000'000 + 1);
      REQUIRE(interval.clients.size() == 1);
      const client_usage& use = interval.clients[0];
      CHECK(use.pid == static_cast<std::int32_t>(sample->second));
      CHECK(use.own == (use.pid == 30));
      CHECK(use.process == (use.own ? "game" : "miner"));
      CHECK(use.device == second);
      CHECK(use.engine == "shaders");
      CHECK(use.busy_ns == (interval.end_ns - interval.begin_ns) * 95 / 100);
    }
  }

  std::ptrdiff_t intervals_of(std::int32_t pid) const {
    return std::ranges::count_if(told,
                                 [&](const auto& each) { return each.clients[0].pid == pid; });
  }
  int sample_reads(std::size_t index = 1) const { return gpu(index).calls["ProcessUtilization"]; }

  dated_kernel kernel{host.kernel()};
  std::unique_ptr<detail::sampling_task> task;
  std::chrono::nanoseconds spent{};
  std::uint64_t next_sample_ns = 0;
  std::map<std::uint64_t, std::uint32_t> truth;  // Who ran, by the millisecond of the sample.
  std::vector<usage_interval> told;
};

TEST_CASE_FIXTURE(shared_nvidia, "a capture soon says which NVIDIA GPU the process uses") {
  SUBCASE("it is at work already") { start(); }
  SUBCASE("it opens the GPU after the start") {
    gpu(1).graphics.clear();
    start();
    run(1s, 0);
    gpu(1).graphics = {{30, 100}};
  }
  run(800ms);
  CHECK(intervals_of(30) >= 1);
  check_against_truth();
  CHECK(sample_reads(0) == 0);
}

TEST_CASE_FIXTURE(shared_nvidia, "a slow frame has NVML's samples around it read") {
  start();
  run(10s);
  const int reads_before = sample_reads();
  told.clear();
  run(400ms, 40);
  const std::uint64_t noticed_ns = host.now_ns();
  run(1ms, 40, /*is_slow=*/true);
  run(5s);
  check_against_truth();
  CHECK(intervals_of(40) >= 2);
  REQUIRE_FALSE(told.empty());
  CHECK(told.front().begin_ns <= noticed_ns - 900'000'000);
  CHECK(told.back().end_ns >= noticed_ns + period_ns);
  CHECK(told.back().end_ns <= noticed_ns + 4 * period_ns);
  for (std::size_t i = 1; i < told.size(); ++i) CHECK(told[i].begin_ns == told[i - 1].end_ns);
  CHECK(sample_reads() - reads_before <= 4);
}

TEST_CASE_FIXTURE(shared_nvidia, "steady frames pay nothing more for NVIDIA's other clients") {
  start();
  run(20s);
  told.clear();
  spent = {};
  run(200s);
  CHECK(spent <= 306ms);
  CHECK(told.size() >= 20);  // Those of "gpu.busy.self".
  CHECK(told.size() <= 45);
  check_against_truth();
}

TEST_CASE_FIXTURE(shared_nvidia, "frames that are always slow pay 1% of a core for NVML") {
  SUBCASE("on one GPU") {}
  SUBCASE("on two") { gpu(0).graphics = {{30, 100}}; }
  start();
  run(2s);
  spent = {};
  told.clear();
  run(60s, 40, /*is_slow=*/true);
  CHECK(spent <= 610ms);
  CHECK(intervals_of(40) >= 297);
  check_against_truth();
}

TEST_CASE_FIXTURE(shared_nvidia, "a step of the wall clock does not move NVML's later samples") {
  start();
  run(10s);
  gpu(1).samples.clear();
  *kernel.wall_offset_ns -= 3600 * detail::ns_per_second;
  run(2s, 40, /*is_slow=*/true);
  CHECK(intervals_of(40) >= 8);
  check_against_truth();
}

TEST_CASE_FIXTURE(shared_nvidia, "NVIDIA's clients are not recorded unasked, or by a foreign pid") {
  SUBCASE("without other_clients") { start(/*other_clients=*/false); }
  SUBCASE("NVML knows the process by the host's pid") {
    gpu(1).graphics = {{40, 100}};
    start();
  }
  run(5s, 40, /*is_slow=*/true);
  CHECK(told.empty());
  CHECK(sample_reads() <= 2);
}

TEST_CASE("NVML's samples of one period make one interval, whatever their order") {
  detail::nvml::usage_timeline timeline{"gpu", 1'000'000'000};
  const detail::nvml::instant now{.monotonic_ns = 3'000'000'000, .wall_us = 53'000'000};
  const std::vector<detail::nvml::process_sample> samples{{7, 52'800'100, 30, 0, 0, 50},
                                                          {8, 52'800'000, 60, 0, 4000, 0},
                                                          {9, 51'100'000, 10, 0, 0, 0},
                                                          {9, 50'900'000, 10, 0, 0, 0}};
  const std::vector<usage_interval> all = timeline.add(samples, now);
  REQUIRE(all.size() == 2);
  CHECK(all[0].begin_ns == 1'000'000'000);  // The recording began then.
  CHECK(all[0].end_ns == 1'100'000'000);
  CHECK(all[1].begin_ns == 2'600'000'000);
  REQUIRE(all[1].clients.size() == 3);
  CHECK(all[1].clients[0].busy_ns == 120'000'000);
  CHECK(all[1].clients[2].engine == "decoder");
  CHECK(timeline.add(samples, now).empty());
}

}  // namespace
}  // namespace gputap::test
