// The three kinds of source through their adapters, and the arithmetic of a window.
#include "measure.hpp"
#include "scripted.hpp"
#include "support/support.hpp"

using namespace gputap;
using namespace gputap::test;

namespace {

reading after_a_gap(std::uint64_t value) {
  reading out{value};
  out.gap = true;
  return out;
}

reading with_peak(std::uint64_t value, std::uint64_t peak) {
  reading out{value};
  out.peak = peak;
  out.peak_known = true;
  return out;
}

// A snapshot that some other reader takes.
void look(auto& source) {
  measure(source, [] {});
}

// Three cores' words for one counter, a word past the first block, and one outside the buffer.
struct hardware_dump : scripted {
  using scripted::scripted;

  static gputap::dump_format dump_format() { return {70, {{1, 2, 3}, {69}, {70}}}; }
  static std::uint64_t longest_period_ns() { return 4000; }
  result<> dump(std::span<std::uint32_t> out) {
    REQUIRE(out.size() == 70);
    std::ranges::copy(std::exchange(plan_->words, std::vector<std::uint32_t>(70)), out.begin());
    return {};
  }
};

}  // namespace

TEST_CASE("a total is the scaled difference of two readings") {
  const auto plan = make_script({{.name = "bytes", .scale = 64, .resolution = 64}});
  auto source = select(scripted_pmu{plan});
  plan->readings[0] = std::uint64_t{1} << 62;  // Too large for a double to subtract.
  const measurement cost = measure(source, [&] {
    plan->readings[0].value += 3;
    plan->now_ns += 500;
  });
  CHECK(cost["bytes"] == 192);
  CHECK(value_of(cost, "bytes").quality == quality::exact);
  CHECK(value_of(cost, "bytes").resolution == 64);
  CHECK(cost.elapsed() == std::chrono::nanoseconds{500});
}

TEST_CASE("a flaw in one step marks the windows that hold it, and no others") {
  const auto plan = make_script({{.name = "n"}});
  auto source = select(scripted_pmu{plan});
  const auto window_holding = [&](reading step) {
    plan->readings[0] = 100;
    const measurement flawed = measure(source, [&] {
      plan->readings[0] = step;
      look(source);
      plan->readings[0] = 120;
    });
    const measurement next = measure(source, [&] { plan->readings[0] = 125; });
    CHECK(next["n"] == 5);
    CHECK(value_of(next, "n").quality == quality::exact);
    return flawed;
  };
  CHECK_FALSE(window_holding(after_a_gap(110))["n"]);
  CHECK(value_of(window_holding(99), "n").why_unknown == "counts were lost");
  CHECK(window_holding(reading{})["n"] == 20);  // A running total survives a missed read.

  const measurement estimated = window_holding({110, quality::estimated});
  CHECK(estimated["n"] == 20);
  CHECK(value_of(estimated, "n").quality == quality::estimated);

  const measurement saturated = window_holding({110, quality::saturated});
  CHECK_FALSE(saturated["n"]);
  CHECK(value_of(saturated, "n").quality == quality::saturated);
  CHECK(value_of(saturated, "n").value == 20);
}

TEST_CASE("the first flaw of a total that was always exact is noticed") {
  for (const reading flaw :
       {reading{}, reading{99}, after_a_gap(110), reading{110, quality::saturated}}) {
    const auto plan = make_script({{.name = "n"}});
    auto source = select(scripted_pmu{plan});
    plan->readings[0] = 100;
    look(source);
    CHECK_FALSE(measure(source, [&] { plan->readings[0] = flaw; })["n"]);
  }
}

TEST_CASE("a gauge gives its begin, its end, and a peak only if its source knows one") {
  const auto plan = make_script({{.name = "level", .kind = counter_kind::gauge, .scale = 2}});
  auto source = select(scripted_pmu{plan});
  plan->readings[0] = 50;
  const counter_value polled = value_of(measure(source, [&] { plan->readings[0] = 20; }), "level");
  CHECK(polled.begin == 100);
  CHECK(polled.value == 40);
  CHECK(polled.quality == quality::exact);
  CHECK_FALSE(polled.peak);

  plan->readings[0] = with_peak(20, 900);  // Before the window.
  const measurement seen = measure(source, [&] { plan->readings[0] = with_peak(10, 70); });
  CHECK(value_of(seen, "level").peak == 140);
}

TEST_CASE("a peak too old to remember is unknown, not low") {
  const auto plan = make_script({{.name = "level", .kind = counter_kind::gauge}});
  auto source = select(scripted_pmu{plan});
  measurement recent;
  const auto fall = [&](std::uint64_t from, std::uint64_t to) {
    for (; from != to; --from) {
      plan->readings[0] = with_peak(0, from);
      look(source);
    }
  };
  const measurement whole = measure(source, [&] {
    fall(10'000, 1000);
    recent = measure(source, [&] { fall(1000, 500); });
  });
  CHECK_FALSE(value_of(whole, "level").peak);
  CHECK(value_of(recent, "level").peak == 1000);
}

TEST_CASE("a failing source gives unknown values, says why once, and recovers") {
  const auto plan = make_script({{.name = "n"}});
  any_source source;
  SUBCASE("totals") { source.add(scripted_pmu{plan}); }
  SUBCASE("dumps") { source.add(scripted_dump{plan}); }
  SUBCASE("a stream") { source.add(scripted_stream{plan}); }

  CHECK(measure(source, [] {})["n"] == 0);
  CHECK_FALSE(measure(source, [&] { plan->failure = failure("read n"); })["n"]);
  CHECK_FALSE(measure(source, [&] { plan->failure.reset(); })["n"]);
  CHECK(source.problems() == std::vector{failure("read n")});
  CHECK(measure(source, [] {})["n"] == 0);

  for (int i = 0; i < 200; ++i) {
    plan->failure = failure(std::to_string(i));
    look(source);
  }
  CHECK(source.problems().size() == 64);
}

TEST_CASE("a source that cannot be enabled is never read, and lookups give its error") {
  const auto plan = make_script({{.name = "n"}});
  plan->refusal = failure("enable counters");
  any_source source;
  SUBCASE("totals") { source.add(scripted_pmu{plan}); }
  SUBCASE("dumps") { source.add(scripted_dump{plan}); }
  SUBCASE("a stream") { source.add(scripted_stream{plan}); }

  const measurement cost = measure(source, [] {});
  CHECK_FALSE(cost["n"]);
  CHECK(lookup_error(cost, "n") == "Cannot enable counters: it broke. Mend it.");
  CHECK(source.problems() == std::vector{*plan->refusal});
  CHECK(plan->calls == 0);
}

TEST_CASE("select enables what is named, for as long as its source lives") {
  const auto plan = make_script({{.name = "l2.read"}, {.name = "l2.write"}, {.name = "tiles"}});
  {
    auto first = select(scripted_pmu{plan}, {"l2.*", "tils"});
    auto source = std::move(first);
    CHECK(plan->leases == 1);
    const measurement cost = measure(source, [&] { plan->readings = {1, 2, 3}; });
    CHECK(cost["l2.read"] == 1);
    CHECK(cost["l2.write"] == 2);
    CHECK_FALSE(cost["tiles"]);
    CHECK_CONTAINS(lookup_error(cost, "tils"), "The nearest names are tiles, ");
  }
  CHECK(plan->leases == 0);
}

TEST_CASE("only a star is special in a selection") {
  CHECK(detail::name_matches("*/rcs*/", "i915/rcs0-busy/"));
  CHECK(detail::name_matches("pass[0]\\?*", "pass[0]\\?.time"));
  CHECK_FALSE(detail::name_matches("pass[0]*", "pass0"));
  CHECK_FALSE(detail::name_matches("pas?*", "pass"));
  CHECK_FALSE(detail::name_matches("pass", "passes"));
}

TEST_CASE("dumps accumulate past 32 bits, and a word of all ones is a lower bound") {
  const auto plan = make_script({{.name = "cycles"}, {.name = "jobs"}});
  auto source = select(scripted_dump{plan});
  plan->words = {77, 77};  // Before the window.
  const measurement cost = measure(source, [&] {
    for (int i = 0; i < 3; ++i) {
      plan->words = {all_ones - 1, 1};
      look(source);
    }
  });
  CHECK(cost["cycles"] == 3.0 * (all_ones - 1));

  const measurement full = measure(source, [&] { plan->words = {all_ones, 2}; });
  CHECK_FALSE(full["cycles"]);
  CHECK(value_of(full, "cycles").quality == quality::saturated);
  CHECK(value_of(full, "cycles").value == all_ones);
  CHECK(full["jobs"] == 2);
}

TEST_CASE("a dump format sums words, and a word outside the buffer is unknown") {
  const auto plan = make_script({{.name = "cores"}, {.name = "last"}, {.name = "outside"}});
  auto source = select(hardware_dump{plan});
  const measurement cost = measure(source, [&] {
    plan->words[0] = all_ones;  // A header word, which belongs to no counter.
    plan->words[1] = 1;
    plan->words[3] = 20;
    plan->words[69] = 5;
  });
  CHECK(cost["cores"] == 21);
  CHECK(cost["last"] == 5);
  CHECK_FALSE(cost["outside"]);
  CHECK(compose(scripted_pmu{plan}, std::move(source)).layout()->longest_period_ns == 4000);
}

TEST_CASE("reducers share one stream, which is asked for each event once") {
  const auto plan = make_script(
      {{.name = "other"}, {.name = "set", .simulated = true}, {.name = "job", .simulated = true}});
  auto source = reduce(scripted_stream{plan}, event_count{{"job", "set"}}, level_reducer{});
  CHECK(plan->asked == std::vector<std::string>{"job", "set"});
  CHECK(source.layout()->counters.back().simulated);
  CHECK_FALSE(measure(source, [] {})["level"]);

  const auto set = [](std::int32_t level) { return trace_record{.type = 1, .tid = level}; };
  plan->events = {set(900), set(10)};
  const measurement cost = measure(source, [&] {
    plan->events = {set(70), trace_record{.type = 2}, trace_record{.type = 0}, set(30)};
  });
  CHECK(cost["job"] == 1);
  CHECK(cost["set"] == 2);
  CHECK(value_of(cost, "level").begin == 10);
  CHECK(value_of(cost, "level").peak == 70);
  CHECK(cost["level"] == 30);

  const measurement lossy = measure(source, [&] { plan->events = {trace_gap{}, set(5)}; });
  CHECK_FALSE(lossy["job"]);
  CHECK(lossy["level"] == 5);
  CHECK_FALSE(value_of(lossy, "level").peak);
}

TEST_CASE("a reducer that cannot bind leaves the others working") {
  const auto plan = make_script({{.name = "job"}});
  auto source = reduce(scripted_stream{plan}, level_reducer{}, event_count{{"job"}});
  const measurement cost = measure(source, [&] { plan->events = {trace_record{}}; });
  CHECK(cost["job"] == 1);
  CHECK(lookup_error(cost, "level") == failure("bind level").message());
}

TEST_CASE("a sampled total speaks only for windows of several samples") {
  const auto plan = make_script(
      {{.name = "n", .counting = counter_class::timer_sampled, .sample_period_ns = 100}});
  auto source = select(scripted_pmu{plan});
  const auto over = [&](std::uint64_t ns) {
    return value_of(measure(source,
                            [&] {
                              plan->now_ns += ns;
                              plan->readings[0].value += 30;
                            }),
                    "n");
  };
  CHECK_CONTAINS(over(399).why_unknown, "too few");
  CHECK(over(400).value == 30);
  CHECK(over(400).quality == quality::estimated);
  CHECK(over(400).resolution == 10);  // 30 in what may be only three samples.
}

TEST_CASE("a ratio is its largest term, and unknown where it would be mostly rounding") {
  const auto plan = make_script({{.name = "a", .resolution = 1},
                                 {.name = "b"},
                                 {.name = "ticks"},
                                 {.name = "share",
                                  .kind = counter_kind::ratio,
                                  .terms = {{{0}, {2}}, {{1}, {2, 2}}},
                                  .maximum = 1,
                                  .coarsest = 0.25},
                                 {.name = "rate", .kind = counter_kind::ratio, .terms = {{{1}}}}});
  // After another source, so that the terms' positions have to move.
  auto source = compose(scripted_pmu{make_script({{.name = "x"}})},
                        select(scripted_pmu{plan}, {"share", "rate"}));
  const auto over = [&](std::uint64_t a, std::uint64_t b, std::uint64_t ticks) {
    return measure(source, [&] {
      plan->readings[0].value += a;
      plan->readings[1].value += b;
      plan->readings[2].value += ticks;
      plan->now_ns += 500'000'000;
    });
  };
  CHECK(over(25, 10, 100)["share"] == 0.25);
  CHECK(over(25, 100, 100)["share"] == 0.5);
  CHECK(over(101, 0, 100)["share"] == 1);
  CHECK(over(0, 0, 100)["share"] == 0);
  CHECK(value_of(over(0, 0, 100), "share").resolution == 0.01);
  CHECK_FALSE(over(0, 0, 2)["share"]);
  CHECK_FALSE(over(5, 5, 0)["share"]);
  CHECK(over(0, 7, 0)["rate"] == 14);
  CHECK_FALSE(over(1, 1, 100)["ticks"]);  // It only feeds the ratio.
}
