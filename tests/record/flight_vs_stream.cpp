// Seeded runs, recorded twice: the flight recorder must save what streaming writes.
#include <gputap/gpu_span.hpp>
#include <gputap/sources/drm_fdinfo.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include <random>

#include "record/rig.hpp"
#include "support/second_thread.hpp"

namespace gputap::test {
namespace {

constexpr std::uint64_t slow_frame = 190;

void flood(std::uint64_t marks, const mock::gpu* drained_by = nullptr) {
  GPUTAP_SCOPE("flood");
  for (; marks != 0; --marks) GPUTAP_MARK("drop");
  if (drained_by != nullptr) drained_by->advance(1ms);
}

played seeded_run(std::uint32_t seed, bool in_flight) {
  const scratch_folder folder;
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  std::minstd_rand random{seed};
  const auto within = [&](std::uint32_t us) { return std::chrono::microseconds{random() % us}; };
  // The high half of the ticks changes near the slow frame.
  gpu.advance(std::chrono::nanoseconds{(3LL << 32) - (gpu.now_ns() & UINT32_MAX)} - 1400ms -
              within(500'000));
  profiler_options options{.output = folder / "run.gputap",
                           .clock = gpu.clock(),
                           .ring_bytes = smallest_ring,
                           .sample_period = 20ms,
                           .history_bytes = 1 << 20};
  if (in_flight)
    options.flight = {.budget = 50ms, .frames_before = 20 + seed % 20, .frames_after = 10};
  if (seed % 2 == 0) options.crash_ring = folder / "ring";
  any_source sources = reduce(tracefs_stream{gpu.kernel()}, gpu_jobs{});
  sources.add(drm_fdinfo{gpu.kernel()});
  gpu.self();
  recording run{options, std::move(sources)};
  {
    GPUTAP_SCOPE("main loop");
    std::optional<second_thread> worker;
    gpu_span earlier;
    for (std::uint64_t frame = 1; frame < slow_frame + 30; ++frame) {
      GPUTAP_FRAME();
      if (frame == 1 || random() % 40 == 0) worker.emplace(), worker->run([] {});
      GPUTAP_SCOPE_DYNAMIC("pass " + std::to_string(random() % (frame + 1)));
      worker->run([&] {
        earlier.finish(gpu.now_ns() - 500, gpu.now_ns());
        flood(random() % 30 == 0 ? 9000 : 400);
      });
      earlier = gpu_span::issue("blit", "copy");
      gpu.submit({.fixed = 100us + within(3000)});
      gpu.advance(frame == slow_frame ? 60ms : 4ms + within(8000));
      const bool may_overflow = frame + 6 < slow_frame || frame > slow_frame;  // Not its records.
      flood(random() % 30 == 0 && may_overflow ? 9000 : 200, &gpu);
    }
  }
  REQUIRE(run.stop());
  REQUIRE(run.problems().empty());
  return played{in_flight ? run.saved().at(0) : options.output};
}

// What lies strictly between two times; an event at either may be on both sides of it.
auto stretch_of(const played& capture, std::uint64_t from, std::uint64_t to) {
  std::vector<std::tuple<std::string, std::uint64_t, std::uint64_t, std::uint64_t, int>> all;
  const auto inside = [&](std::uint64_t ns) { return from < ns && ns < to; };
  for (const captured_scope& scope : capture.scopes) {
    if (!inside(scope.end_ns) || scope.ending == scope_ending::unfinished) continue;
    if (scope.frame != 0 && !inside(scope.begin_ns)) continue;
    all.emplace_back(capture.info.names[scope.name], std::max(scope.begin_ns, from), scope.end_ns,
                     scope.frame * 1000 + scope.thread, scope.ending == scope_ending::lost);
  }
  std::map<std::uint64_t, std::uint64_t> marks;
  for (const captured_point& mark : capture.marks) ++marks[mark.time_ns];
  for (const auto& [ns, count] : marks) {
    if (inside(ns)) all.emplace_back("marks", ns, count, 0, 0);
  }
  for (const captured_gpu_span& span : capture.spans) {
    if (inside(span.end_ns)) all.emplace_back("span", span.begin_ns, span.end_ns, span.frame, 0);
  }
  for (const gpu_job& job : capture.jobs) {
    // A job is written with the next sample.
    if (inside(*job.end_ns) && inside(*job.end_ns + 20'000'000)) {
      all.emplace_back(job.engine, job.start_ns, *job.end_ns, 0, 0);
    }
  }
  for (const std::vector<sample>& snapshot : capture.samples) {
    for (const sample& one : snapshot) {
      if (inside(one.time_ns)) all.emplace_back("sample", one.time_ns, one.value, one.gaps, 0);
    }
  }
  std::ranges::sort(all);
  return all;
}

TEST_CASE("a saved capture holds what streaming gives for that stretch") {
  std::uint64_t all_lost = 0;
  for (std::uint32_t seed = 1; seed <= 6; ++seed) {
    CAPTURE(seed);
    const played whole = seeded_run(seed, false);
    const played part = seeded_run(seed, true);
    const std::uint64_t from = part.info.begin_ns;
    const std::uint64_t to = part.info.end_ns;
    CHECK(whole.marks.size() > 131'072);  // The history has wrapped.
    CHECK(part.frame_starts.front().frame <= slow_frame - 20 - seed % 20);
    CHECK(part.frame_starts.back().frame > slow_frame + 10);
    CHECK(part.only("main loop").ending == scope_ending::unfinished);
    CHECK(std::min({part.spans.size(), part.jobs.size(), part.samples.size()}) > 10);
    CHECK(stretch_of(part, from, to) == stretch_of(whole, from, to));

    std::uint64_t lost = 0;
    for (const captured_gap& gap : whole.gaps) {
      if (from <= gap.begin_ns && gap.begin_ns < to) lost += gap.events;
    }
    std::uint64_t counted = 0;
    for (const loss& each : part.losses) counted += each.count;
    CHECK(counted == lost);
    all_lost += lost;
  }
  CHECK(all_lost != 0);
}

}  // namespace
}  // namespace gputap::test
