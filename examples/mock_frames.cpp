// Profiles a game on a simulated Mali GPU, in virtual time. Its render pass is a region over a
// source of each kind, and one frame gets a one-shot trace. It then checks both against the
// simulation's ground truth.
//
//   example-mock-frames [OUTPUT]
#include <gputap/gputap.hpp>
#include <gputap/mock/mock.hpp>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>

using namespace std::chrono_literals;
namespace mock = gputap::mock;

namespace {

constexpr int frames = 240;
constexpr int frame_of_interest = 120;

std::uint64_t triangles_in(int frame) {
  return 200'000 + 1'000 * static_cast<std::uint64_t>(frame);
}

std::array<mock::job_options, 2> batches_of(int frame) {
  return {{{.name = "geometry",
            .engine = mock::engine_class::compute,
            .work = 2ms,
            .bytes_read = 48 * triangles_in(frame),
            .triangles = triangles_in(frame)},
           {.name = "lighting",
            .work = 4ms,
            .bytes_read = 40 << 20,
            .bytes_written = 16 << 20,
            .quads = 900'000}}};
}

// Submits a frame's batches, and waits for the last.
void render(const mock::gpu& gpu, gputap::one_shot& shot, int frame) {
  mock::fence done;
  for (mock::job_options batch : batches_of(frame)) {
    GPUTAP_SCOPE_DYNAMIC(batch.name);
    batch.after = {done};
    done = gpu.submit(batch);
    shot.flag(batch.name, [done] { return done.signaled(); });
  }
  GPUTAP_SCOPE("wait for the GPU");
  done.wait();
}

bool matches(const std::string& what, std::optional<double> measured, std::uint64_t truth,
             double margin = 0) {
  const bool same = std::abs(measured.value_or(NAN) - static_cast<double>(truth)) <= margin;
  std::printf("  %-28s %12.0f %12.0f  %s\n", what.c_str(), measured.value_or(NAN),
              static_cast<double>(truth), same ? "" : "DIFFERENT");
  return same;
}

// A batch's counts can hold up to one poll of its neighbour's work. A poll is 100 us, or 5% of the
// shorter batch.
bool trace_matches(const gputap::one_shot_trace& trace, std::span<const mock::job_record> jobs) {
  const std::array<mock::job_options, 2> truth = batches_of(frame_of_interest);
  std::printf("%-30s %12s %12s\n", "The one-shot trace (simulated)", "measured", "truth");
  bool right = trace.batches.size() == truth.size();
  for (std::size_t i = 0; i < std::min(trace.batches.size(), truth.size()); ++i) {
    const gputap::traced_batch& batch = trace.batches[i];
    const auto ns = static_cast<double>(batch.end_ns.value_or(0) - batch.begin_ns.value_or(0));
    right &= matches(batch.name + ": ns", ns, jobs[i].end_ns - jobs[i].start_ns);
    const gputap::measurement cost = trace.cost(batch);
    for (const auto& [name, count] : {std::pair{"mali/triangles", &mock::job_options::triangles},
                                      {"mali/quads", &mock::job_options::quads},
                                      {"mali/bytes-read", &mock::job_options::bytes_read},
                                      {"mali/bytes-written", &mock::job_options::bytes_written}}) {
      right &= matches(batch.name + ": " + name, cost[name], truth[i].*count,
                       0.05 * static_cast<double>(truth[1 - i].*count));
    }
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  const char* const output = argc > 1 ? argv[1] : "run.gputap";
  const mock::gpu gpu{{.driver = mock::driver::panfrost, .traces_memory = true},
                      {.tracefs = {.new_scheduler_events = true}}};
  const mock::mali_counters mali{gpu};
  gpu.pin_frequency(1200);

  // On real hardware, leave out `gpu.kernel()` and `gpu.clock()`. Shared, since three readers want
  // them.
  const auto counters = gputap::share(
      gputap::compose(gputap::select(gputap::perf_pmu{gpu.kernel()}, {"page-faults"}),
                      gputap::select(gputap::panfrost_perfcnt{gpu.kernel()},
                                     {"mali/triangles", "mali/quads", "mali/bytes-*"}),
                      gputap::reduce(gputap::tracefs_stream{gpu.kernel()}, gputap::gpu_jobs{},
                                     gputap::gpu_memory{{.pid = gpu.kernel().getpid()}})));
  gpu.self().allocate(96 << 20);

  auto profiler = gputap::profiler::start({.output = output, .clock = gpu.clock()}, counters);
  if (!profiler) std::cerr << profiler.error().message() << '\n';
  gputap::one_shot shot{counters, {.clock = gpu.clock()}};

  GPUTAP_THREAD_NAME("render");
  gputap::measurement cost;
  mock::mali_truth before;
  for (int frame = 1; frame <= frames; ++frame) {
    if (frame == frame_of_interest) static_cast<void>(shot.arm());
    GPUTAP_FRAME();
    GPUTAP_ONE_SHOT(shot);
    GPUTAP_PLOT("triangles", triangles_in(frame));
    {
      GPUTAP_STAGES(update, "physics");
      gpu.advance(1500us);  // Stands for work on the CPU.
      GPUTAP_STAGE(update, "cull");
      gpu.advance(500us);
    }
    if (frame % 80 == 60) {
      GPUTAP_MARK("new material");
      GPUTAP_SCOPE("compile shader");
      gpu.self().allocate(8 << 20);
      gpu.advance(20ms);
    }
    before = mali.truth();
    GPUTAP_MEASURED_SCOPE("render", counters, cost);
    gpu.machine().count_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 12);
    render(gpu, shot, frame);
  }

  const mock::mali_truth after = mali.truth();
  const std::vector<mock::job_record> jobs = gpu.finished_jobs();
  const auto length = [&](std::size_t job) { return jobs.at(job).end_ns - jobs.at(job).start_ns; };
  std::printf("%-30s %12s %12s\n", "The last frame (simulated)", "measured", "truth");
  bool right = matches("page-faults (PMU)", cost["page-faults"], 12);
  right &=
      matches("mali/triangles (dump)", cost["mali/triangles"], after.triangles - before.triangles);
  right &= matches("mali/bytes-read (dump)", cost["mali/bytes-read"],
                   after.bytes_read - before.bytes_read);
  right &= matches("gpu.job_time (stream)", cost["gpu.job_time"],
                   length(jobs.size() - 2) + length(jobs.size() - 1));
  right &= matches("gpu.memory (stream)", cost["gpu.memory"], gpu.truth().memory_bytes);

  const std::optional<gputap::one_shot_trace> trace = shot.take();
  right &= trace &&
           trace_matches(*trace, std::span{jobs}.subspan(2 * std::size_t{frame_of_interest - 1}));

  if (!profiler) return EXIT_FAILURE;
  if (const auto stopped = profiler->stop(); !stopped) {
    std::cerr << stopped.error().message() << '\n';
    return EXIT_FAILURE;
  }
  std::cout << "Recorded " << frames << " frames on a simulated GPU in " << output << '\n';
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
