// The summary's figures, against captures whose times are known.
#include "simulated_app.hpp"

#include <analysis/diagnosis.hpp>
#include <gputap/measured_scope.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include "support/crafted_capture.hpp"

#include <random>
#include <thread>

namespace gputap::test {
namespace {

using doctest::Approx;

constexpr std::uint64_t ms = 1'000'000;

struct analysed : detail::capture_summary {
  explicit analysed(capture opened) : source{std::move(opened)} {
    result<detail::diagnosis> found = detail::diagnosis::of(source);
    REQUIRE(found);
    detail::capture_summary::operator=(std::move(found->summary));
  }
  explicit analysed(simulated_app& app) : analysed{stop_and_open(app)} {}

  static capture stop_and_open(simulated_app& app) {
    app.stop();
    result<capture> opened = capture::open(app.path);
    REQUIRE(opened);
    return *std::move(opened);
  }

  const std::string& name(std::uint32_t number) const { return source.info().names[number]; }

  const detail::scope_summary& scope(std::string_view wanted) const {
    const auto found = std::find_if(scopes.begin(), scopes.end(),
                                    [&](const auto& one) { return name(one.name) == wanted; });
    REQUIRE_MESSAGE((found != scopes.end()), "no scope ", wanted);
    return *found;
  }

  const detail::counter_summary& counter(std::string_view wanted) const {
    const auto found = std::find_if(counters.begin(), counters.end(),
                                    [&](const auto& one) { return one.counter->name == wanted; });
    REQUIRE_MESSAGE((found != counters.end()), "no counter ", wanted);
    return *found;
  }

  capture source;
};

TEST_CASE("a histogram's percentiles are within 1/128 of the true ones") {
  std::mt19937_64 random{1};
  for (const std::size_t count : {1U, 2U, 99U, 100U, 1024U, 1025U, 20'000U}) {
    for (const unsigned bits : {6U, 9U, 24U, 64U}) {
      detail::duration_histogram histogram;
      std::vector<std::uint64_t> values(count);
      for (std::size_t i = 0; i < count; ++i) {
        // The range widens both ways after the list has given way to buckets.
        values[i] = (random() >> (64 - bits)) >> (i < 2000 ? bits / 2 : random() % bits);
        histogram.add(values[i]);
      }
      std::sort(values.begin(), values.end());
      const duration_spread spread = histogram.spread().value();
      CHECK(spread.min_ns == values.front());
      CHECK(spread.max_ns == values.back());
      for (const auto& [percent, got] :
           {std::pair{50, spread.p50_ns}, {90, spread.p90_ns}, {99, spread.p99_ns}}) {
        const double rank = std::ceil(static_cast<double>(count) * percent / 100);
        const std::uint64_t truth = values[static_cast<std::size_t>(rank) - 1];
        CHECK(std::max(got, truth) - std::min(got, truth) <= truth / 128);
      }
    }
  }
  CHECK_FALSE(detail::duration_histogram{}.spread());
}

TEST_CASE("frame percentiles and lows are exact") {
  simulated_app app;
  app.start();
  for (int i = 1; i <= 1000; ++i) app.frame(1us * (i * 7 % 1000 + 1));  // 1 to 1,000 us, shuffled.
  const analysed run{app};
  CHECK(run.frames.count == 1000);
  CHECK(run.frames.unknown_time == 0);
  const duration_spread times = run.frames.times.value();
  CHECK(times.min_ns == 1'000);
  CHECK(times.p50_ns == 500'000);
  CHECK(times.p90_ns == 900'000);
  CHECK(times.p99_ns == 990'000);
  CHECK(times.max_ns == 1'000'000);
  CHECK(times.mean_ns == 500'500);
  CHECK(run.frames.slowest == 857);
  CHECK(run.frames.fps.value() == Approx(1e6 / 500.5));
  CHECK(run.frames.low_1_percent_fps.value() == Approx(1e6 / 995.5));
  CHECK(run.frames.low_0_1_percent_fps.value() == Approx(1000));
  CHECK(run.scopes.empty());
}

TEST_CASE("a low needs enough frames, and a rate needs time") {
  simulated_app app;
  app.start();
  SUBCASE("99 frames") {
    for (int i = 0; i < 99; ++i) app.frame(1ms);
    CHECK_FALSE(analysed{app}.frames.low_1_percent_fps);
  }
  SUBCASE("100 frames") {
    for (int i = 0; i < 100; ++i) app.frame(1ms);
    const analysed run{app};
    CHECK(run.frames.low_1_percent_fps == 1000);
    CHECK_FALSE(run.frames.low_0_1_percent_fps);
  }
  SUBCASE("no time") {
    app.frame(0ms);
    CHECK_FALSE(analysed{app}.frames.fps);
  }
  SUBCASE("no frames") { CHECK_FALSE(analysed{app}.frames.times); }
}

TEST_CASE("a frame lasts until the next begins, on any thread") {
  simulated_app app;
  app.start();
  app.frame(1ms);
  app.gpu.advance(4ms);
  std::thread{[&] { app.frame(2ms); }}.join();
  app.gpu.advance(5ms);
  SUBCASE("the last has its own length") {
    app.frame(3ms);
    app.gpu.advance(50ms);
    const analysed run{app};
    CHECK(run.frames.count == 3);
    CHECK(run.frames.times->min_ns == 3 * ms);
    CHECK(run.frames.times->p50_ns == 5 * ms);
    CHECK(run.frames.times->max_ns == 7 * ms);
  }
  SUBCASE("an unfinished last one has no time") {
    GPUTAP_FRAME();
    app.gpu.advance(1ms);
    const analysed run{app};
    CHECK(run.frames.count == 3);
    CHECK(run.frames.unfinished == 1);
    CHECK(run.frames.unknown_time == 1);
    CHECK(run.frames.times->mean_ns == 6 * ms);
  }
}

TEST_CASE("where frames hold only their swap, the last swap is no quick frame") {
  simulated_app app;
  app.start();
  for (int i = 0; i < 10; ++i) {
    app.frame(1ms);
    app.gpu.advance(15ms);
  }
  SUBCASE("a usual one") {
    app.frame(1ms);
    const analysed run{app};
    CHECK(run.frames.count == 11);
    CHECK(run.frames.unknown_time == 1);
    CHECK(run.frames.times->min_ns == 16 * ms);
    CHECK(run.frames.fps == 62.5);
  }
  SUBCASE("a long one still shows") {
    app.frame(40ms);
    CHECK(analysed{app}.frames.times->max_ns == 40 * ms);
  }
}

TEST_CASE("a frame whose successor was lost has no time") {
  simulated_app app;
  app.start({.max_threads = 1});
  app.frame(2ms);
  app.frame(1ms);
  std::thread{[&] { app.frame(0ms); }}.join();
  std::uint64_t later = 0;
  SUBCASE("at the end") {}
  SUBCASE("in the middle") {
    app.gpu.advance(200ms);
    app.frame(2ms);
    later = 1;
  }
  const analysed run{app};
  REQUIRE(detail::count_lost(run.losses, lost_item::frame) == 1);
  CHECK(run.frames.count == 2 + later);
  CHECK(run.frames.unknown_time == 1);
  CHECK(run.frames.times->min_ns == 2 * ms);
  CHECK(run.frames.times->max_ns == 2 * ms);
}

TEST_CASE("a frame with far more scopes than fit keeps its time, as do those around it") {
  simulated_app app;
  app.start({.ring_bytes = 64 << 10});
  app.frame(3ms);
  {
    GPUTAP_FRAME();
    for (int i = 0; i < 300'000; ++i) app.scope("inner", 0ms);
    app.scope("outer", 30ms);
  }
  for (int i = 0; i < 3; ++i) app.frame(3ms);
  const analysed run{app};
  CHECK(run.frames.count == 5);
  CHECK(run.frames.unknown_time == 0);
  CHECK(run.frames.times->max_ns == 30 * ms);
  CHECK(run.scope("outer").total_ns == 30 * ms);
  CHECK(run.scope("inner").count + detail::count_lost(run.losses, lost_item::scope) == 300'000);
}

TEST_CASE("frames that were numbered in one order and timed in the other go by time") {
  crafted_capture file;
  for (const auto& [number, begin_ns] : {std::pair{1U, 105U}, {2U, 100U}, {3U, 200U}}) {
    file.thread(1, "racer");
    file.begin_frame(begin_ns, number);
    file.end_frame(begin_ns + 50);
  }
  const analysed run{file.finish()};
  CHECK(run.frames.times->min_ns == 5);
  CHECK(run.frames.times->max_ns == 95);
}

TEST_CASE("scopes have totals and self times, and the largest total comes first") {
  simulated_app app;
  app.start();
  for (int i = 1; i <= 3; ++i) {
    GPUTAP_SCOPE("draw");
    app.gpu.advance(1ms);
    app.scope("shadows", 2ms * i);
    app.scope("frame", 1ms);
  }
  const analysed run{app};
  REQUIRE(run.scopes.size() == 3);
  CHECK(run.name(run.scopes[0].name) == "draw");
  CHECK(run.name(run.scopes[1].name) == "shadows");
  CHECK(run.scope("draw").count == 3);
  CHECK(run.scope("draw").total_ns == 18 * ms);
  CHECK(run.scope("draw").self_ns == 3 * ms);
  CHECK(run.scope("shadows").self_ns == 12 * ms);
  CHECK(run.scope("shadows").times->min_ns == 2 * ms);
  CHECK(run.scope("shadows").times->mean_ns == 4 * ms);
  CHECK(run.scope("shadows").times->max_ns == 6 * ms);
  CHECK(run.scope("frame").times->p50_ns == 1 * ms);
  CHECK(run.frames.count == 0);
}

TEST_CASE("recursion counts once on each thread") {
  simulated_app app;
  app.start();
  {
    GPUTAP_SCOPE("walk");
    app.scope("walk", 100ms);
    GPUTAP_SCOPE("between");
    std::thread{[&] { app.scope("walk", 300ms); }}.join();  // Its chunks come amid this thread's.
    app.scope("walk", 200ms);
    app.gpu.advance(100ms);
  }
  const analysed run{app};
  CHECK(run.scope("walk").count == 4);
  CHECK(run.scope("walk").total_ns == (700 + 300) * ms);
  CHECK(run.scope("walk").self_ns == 600 * ms);
  CHECK(run.scope("walk").times->mean_ns == 325 * ms);
}

TEST_CASE("an unfinished scope has no time, and hides none of the calls inside it") {
  simulated_app app;
  app.start();
  GPUTAP_SCOPE("main");
  GPUTAP_SCOPE("walk");
  app.scope("walk", 2ms);
  app.gpu.advance(7ms);
  const analysed run{app};
  CHECK(run.scope("walk").count == 1);
  CHECK(run.scope("walk").unfinished == 1);
  CHECK(run.scope("walk").total_ns == 2 * ms);
  CHECK(run.scope("main").count == 0);
  CHECK_FALSE(run.scope("main").total_ns);
  CHECK_FALSE(run.scope("main").self_ns);
  CHECK_FALSE(run.scope("main").times);
}

TEST_CASE("self time is unknown around a loss") {
  simulated_app app;
  app.start({.ring_bytes = 64 << 10});
  {
    GPUTAP_SCOPE("outer");
    for (int i = 0; i < 10'000; ++i) app.scope("inner", 0ms);
    app.gpu.advance(200ms);
  }
  const analysed run{app};
  const std::uint64_t lost = detail::count_lost(run.losses, lost_item::scope);
  CHECK(lost > 0);
  CHECK(run.scope("inner").count + lost == 10'000);
  CHECK(run.scope("outer").total_ns == 200 * ms);
  CHECK_FALSE(run.scope("outer").self_ns);
}

TEST_CASE("plots keep values that are not finite apart") {
  constexpr double huge = std::numeric_limits<double>::max();
  simulated_app app;
  app.start();
  GPUTAP_PLOT("draws", -4);
  app.gpu.advance(1us);
  std::thread{[] { GPUTAP_PLOT("draws", 10); }}.join();
  app.gpu.advance(1us);
  for (const double value : {3.0, double{NAN}, double{INFINITY}}) GPUTAP_PLOT("draws", value);
  for (const double value : {huge, huge}) GPUTAP_PLOT("huge", value);
  GPUTAP_PLOT("never", NAN);
  const analysed run{app};
  REQUIRE(run.plots.size() == 3);
  CHECK(run.plots[0].count == 3);
  CHECK(run.plots[0].not_finite == 2);
  CHECK(run.plots[0].values.min() == -4);
  CHECK(run.plots[0].values.mean() == 3);
  CHECK(run.plots[0].values.max() == 10);
  CHECK(run.plots[0].last == 3);
  CHECK(run.plots[1].values.mean() == huge);
  CHECK_FALSE(run.plots[2].values.mean());
  CHECK_FALSE(run.plots[2].last);
}

TEST_CASE("sampled and measured counters match the simulated GPU") {
  simulated_app app;
  app.gpu.pin_frequency(1200);
  auto pmu = share(select(perf_pmu{app.gpu.kernel()}, {"gpu.busy", "i915/rcs0-busy/"}));
  app.start({}, pmu);
  measurement cost;
  for (int i = 0; i < 100; ++i) {
    const auto work = i < 50 ? 2ms : 6ms;
    {
      GPUTAP_MEASURED_SCOPE("draw", pmu, cost);
      app.gpu.submit({.work = work}).wait();
    }
    app.gpu.advance(10ms - work);
  }
  const analysed run{app};
  CHECK(run.counters.size() == 2);  // Not the ratio's internal inputs.
  CHECK(run.counter("i915/rcs0-busy/").run.value == 400 * ms);
  const detail::counter_summary& busy = run.counter("gpu.busy");
  CHECK(busy.run.value.value() == Approx(0.4));
  CHECK(busy.intervals.min().value() == Approx(0.2));
  CHECK(busy.intervals.max().value() == Approx(0.6));
  CHECK(busy.known_share == Approx(1));
  REQUIRE(run.measurements.size() == 2);
  for (const detail::measurement_summary& one : run.measurements) {
    CHECK(run.name(one.scope) == "draw");
    CHECK(one.count == 100);
    if (one.counter->name == "gpu.busy") {
      CHECK(one.values.mean().value() == Approx(1));
      CHECK_FALSE(one.sum());
    } else {
      CHECK(one.sum() == 400 * ms);
    }
  }
}

TEST_CASE("a loss makes a total unknown, and a ratio an estimate") {
  crafted_capture file;
  const std::uint32_t set = file.counter_set(
      {{.name = "draws"},
       {.name = "rate", .kind = counter_kind::ratio, .terms = {{.numerators = {0}}}},
       {.name = "memory", .kind = counter_kind::gauge},
       {.name = "dead"},
       {.name = "dead", .precedence = 1}});
  const auto after_gap = [](std::uint64_t n) {
    return sample{.value = n, .gaps = 1, .known = true};
  };
  const sample peaked{.value = 20, .peak = 90, .known = true, .peak_known = true};
  file.snapshot(set, 0, {level(0), {}, level(5), {}, level(1)});
  file.snapshot(set, 250 * ms, {level(100), {}, peaked, {}, level(2)});
  file.snapshot(set, 500 * ms, {after_gap(100), {}, {}, {}, level(3)});
  file.snapshot(set, 750 * ms, {after_gap(300), {}, level(40), {}, level(4)});
  const analysed run{file.finish()};
  REQUIRE(run.counters.size() == 4);

  const detail::counter_summary& draws = run.counter("draws");
  CHECK_FALSE(draws.run.value);
  CHECK(draws.run.why_unknown == "counts were lost");
  CHECK(draws.intervals.min() == 400);
  CHECK(draws.intervals.max() == 800);
  CHECK(draws.known_share == 0.5);
  CHECK(run.counter("rate").run.value == 600);
  CHECK(run.counter("rate").run.quality == quality::estimated);
  CHECK(run.counter("rate").known_share == 0.5);
  CHECK(run.counter("memory").run.value == 40);
  CHECK(run.counter("memory").intervals.min() == 5);
  CHECK(run.counter("memory").intervals.mean() == 30);
  CHECK(run.counter("memory").intervals.max() == 90);
  CHECK_FALSE(run.counter("dead").run.value);
  CHECK_FALSE(run.counter("dead").intervals.min());
  CHECK(run.counter("dead").known_share == 0);
}

TEST_CASE("too little time gives no false 0") {
  crafted_capture file;
  const std::uint32_t set = file.counter_set({{.name = "draws"}});
  file.snapshot(set, 0, {level(7)});
  SUBCASE("one snapshot") { CHECK_FALSE(analysed{file.finish()}.counter("draws").run.value); }
  SUBCASE("a sliver at the end") {
    file.snapshot(set, 500 * ms, {level(17)});
    file.snapshot(set, 501 * ms, {level(17)});
    CHECK(analysed{file.finish()}.counter("draws").intervals.min() == 20);
  }
}

TEST_CASE("measurements merge across sources, and one that is unknown makes the sum so") {
  crafted_capture file;
  const std::uint32_t first = file.counter_set({{.name = "draws"}});
  const std::uint32_t second = file.counter_set({{.name = "draws"}, {.name = "other"}});
  file.thread(1, "main");
  std::uint64_t now_ns = 0;
  const auto measure = [&](std::uint32_t set, const counter_value& value) {
    file.begin(++now_ns, "pass");
    file.measure(now_ns, "pass", set, {value});
    file.end(++now_ns, "pass");
  };
  measure(first, {.value = 2, .quality = quality::estimated});
  measure(second, {.value = 4, .quality = quality::exact});
  measure(first, {});
  const analysed run{file.finish()};
  REQUIRE(run.measurements.size() == 1);
  CHECK(run.measurements[0].count == 3);
  CHECK(run.measurements[0].unknown == 1);
  CHECK(run.measurements[0].values.mean() == 3);
  CHECK(run.measurements[0].quality == quality::estimated);
  CHECK_FALSE(run.measurements[0].sum());
}

}  // namespace
}  // namespace gputap::test
