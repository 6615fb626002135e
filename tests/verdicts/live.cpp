// The live figures of seeded games, against the report of the same run and the injected cause.
#include <gputap/live.hpp>

#include "game.hpp"
#include "judged.hpp"
#include "support/recording.hpp"

namespace gputap::test {
namespace {

// It has joined a profiler that has stopped since, and so follows the next.
live_monitor idle_monitor(std::size_t frames) {
  const recording earlier{{.output = ""}};
  result<live_monitor> started = live_monitor::start({.frames = frames});
  if (!started) FAIL(started.error().message());
  return *std::move(started);
}

auto fields_of(const std::optional<duration_spread>& times) {
  REQUIRE(times);
  return std::tuple{times->mean_ns, times->min_ns, times->p50_ns,
                    times->p90_ns,  times->p99_ns, times->max_ns};
}

void check_frames(const live_figures& live, const judged& report) {
  const detail::frame_table& frames = report.all().frames();
  REQUIRE(live.frames.size() == frames.size());
  for (std::size_t at = 0; at < frames.size(); ++at) {
    const live_frame& frame = live.frames[at];
    const detail::frame_row row = frames[at];
    CHECK(std::tuple{frame.number, frame.time_ns, frame.cpu_ns, frame.is_slow} ==
          std::tuple{row.number, row.end_ns - row.begin_ns, row.spent.running_ns, row.is_slow});
  }
  const detail::capture_summary& summary = report.all().summary;
  CHECK(fields_of(live.frame_times) == fields_of(summary.frames.times));
  CHECK(live.fps == summary.frames.fps);
  CHECK(fields_of(live.gpu_times) == fields_of(summary.gpu_frames.times));
}

// The report's times are of calls, so they can be compared for what runs once in a frame.
void check_times(const live_scope* live, const std::optional<duration_spread>& reported) {
  REQUIRE(live != nullptr);
  REQUIRE(reported);
  CAPTURE(live->name);
  if (live->name == "present" && live->calls == 2) return;  // Some games wait in it too.
  CHECK(live->calls == 1);
  CHECK(live->typical_ns == reported->p50_ns);
  CHECK(live->max_ns == reported->max_ns);
}

void check_counters(const live_figures& live, const detail::capture_summary& summary) {
  REQUIRE(live.counters.size() == summary.counters.size());
  const live_counter* const busy = live.counter("gpu.busy");
  REQUIRE(busy != nullptr);
  CHECK(busy->value > 0);
  for (std::size_t at = 0; at < live.counters.size(); ++at) {
    CHECK(live.counters[at].name == summary.counters[at].counter->name);
    CHECK(live.counters[at].value == summary.counters[at].latest.value);
  }
}

TEST_CASE("live figures are the report's, and name the scope or pass that was made slow") {
  const live_monitor monitor = idle_monitor(4096);
  const scratch_folder folder;
  int culprits = 0;
  int named = 0;
  for (std::uint64_t seed = 0; seed < 28; ++seed) {
    CAPTURE(seed);
    const injection truth =
        play_game(seed, sources_seen::no_root, driver_habit::none, folder / "game.gputap");
    const judged report{folder / "game.gputap"};
    const detail::capture_summary& summary = report.all().summary;
    const live_monitor::snapshot live = monitor.figures();
    CHECK(live->is_final);
    CHECK(live->is_simulated);
    check_frames(*live, report);
    check_counters(*live, summary);
    CHECK(live->scopes.size() == summary.scopes.size());
    for (const detail::scope_summary& scope : summary.scopes)
      check_times(live->scope(report.info().names[scope.name]), scope.times);
    CHECK(live->passes.size() == summary.gpu_passes.size());
    for (const detail::gpu_pass_summary& pass : summary.gpu_passes)
      check_times(live->pass(report.info().names[pass.name]), pass.times);

    CHECK(live->slow_frames.size() == std::min<std::size_t>(report.slow().size(), 16));
    if (truth.subject.empty() || truth.cause == frame_cause::other_client) continue;
    if (live->slow_frames.empty()) continue;
    const live_slow_frame worst =
        std::ranges::max(live->slow_frames, {}, &live_slow_frame::time_ns);
    // After the injected frame, a governor may slow down more frames than are listed.
    if (report.frame(worst.number).subject != truth.subject) continue;
    const auto& culprit = truth.cause == frame_cause::gpu_bound ? worst.pass : worst.scope;
    CHECK_MESSAGE(culprit.value_or(live_culprit{}).name == truth.subject, truth.setting);
    named += culprit ? 1 : 0;
    ++culprits;
  }
  CHECK(culprits >= 10);
  CHECK(named == culprits);
}

}  // namespace
}  // namespace gputap::test
