// Measured GL scopes on the simulated driver, with a vendor's query of our own as their source.
#include <gputap/graphics/gl_meter.hpp>

#include <set>

#include "rig.hpp"
#include "support/measured_spans.hpp"

namespace gputap::test {
namespace {

// What the vendor's hardware counts, and how its queries were used.
struct vendor_gpu {
  std::uint64_t cycles = 0;
  std::uint64_t stalls = 0;
  std::uint64_t level = 0;
  quality of_stalls = quality::exact;
  bool can_split = true;
  bool holds_results = false;
  bool is_open = false;
  std::optional<std::uint32_t> active{};
  std::set<std::uint32_t> in_use{};
};

class vendor_query {
 public:
  explicit vendor_query(vendor_gpu& gpu) : gpu_{&gpu} {}

  result<std::vector<counter_info>> open(const gpu_query_request& request) {
    gpu_->is_open = true;
    counts_.resize(request.queries);
    return std::vector<counter_info>{
        {.name = "cycles"},
        {.name = "stalls"},
        {.name = "level", .kind = counter_kind::gauge},
        {.name = "stalled", .kind = counter_kind::ratio, .terms = {{{1}, {0}}}},
        {.name = "clock", .unit = "Hz", .kind = counter_kind::ratio, .terms = {{{0}}}}};
  }
  void close() const { gpu_->is_open = false; }
  bool can_split() const { return gpu_->can_split; }

  void begin(std::uint32_t query) {
    CHECK_FALSE(std::exchange(gpu_->active, query));
    CHECK(gpu_->in_use.insert(query).second);
    counts_.at(query) = {gpu_->cycles, gpu_->stalls};
  }
  void end(std::uint32_t query) {
    CHECK(std::exchange(gpu_->active, std::nullopt) == query);
    std::array<reading, 3>& counts = counts_[query];
    counts = {gpu_->cycles - counts[0].value,
              reading{gpu_->stalls - counts[1].value, gpu_->of_stalls}, gpu_->level};
  }
  bool read(std::uint32_t query, std::span<reading> out) {
    CHECK(gpu_->active != query);
    if (gpu_->holds_results) return false;
    std::ranges::copy(std::exchange(counts_[query], {}), out.begin());  // Reading destroys it.
    return true;
  }
  void recycle(std::uint32_t query) const { CHECK(gpu_->in_use.erase(query) == 1); }

 private:
  vendor_gpu* gpu_;
  std::vector<std::array<reading, 3>> counts_;
};

static_assert(gpu_query_source<vendor_query> && !gpu_query_source<vendor_query, void*>);
static_assert(!gpu_query_source<vendor_gpu>);

struct meter_rig : gl_rig {
  explicit meter_rig(const mock::gl_options& driver = {}, const gl_timer_options& options = {})
      : gl_rig{driver, options} {
    meter.emplace(*timer, vendor_query{vendor});
  }

  // A microsecond for each cycle.
  void work(std::uint64_t cycles) {
    vendor.cycles += 4 * cycles;
    vendor.stalls += cycles;
    vendor.level = cycles;
    context.submit({.fixed = std::chrono::microseconds{4 * cycles}});
  }

  void measure(const std::string& name, std::uint64_t cycles) {
    const measured_scope_id scope = meter->begin(name);
    work(cycles);
    meter->end(scope);
  }

  std::map<std::string, gpu_measurement> results() {
    context.finish();
    return poll_all(*meter);
  }

  vendor_gpu vendor;
  std::optional<gl_meter<vendor_query>> meter;
};

TEST_CASE("a measurement arrives once its work has run, with or without a profiler") {
  for (const bool is_recorded : {false, true}) {
    for (const mock::gl_options& driver :
         {mock::gl_options{},
          {.api = mock::gl_api::es, .counter_bits = 32},
          {.renderer = "Mali-G52 (Panfrost)", .blocks_when_polled = true}}) {
      meter_rig gl{driver};
      REQUIRE(gl.meter->status());
      if (is_recorded) gl.start();
      if (driver.api == mock::gl_api::desktop) gl.context.bind_query_buffer(5);
      {
        GPUTAP_FRAME();
        GPUTAP_GL_MEASURED_SCOPE(*gl.meter, "shadows");
        gl.work(500);
      }
      CHECK_FALSE(gl.meter->poll());
      const gpu_measurement done = gl.results().at("shadows");
      CHECK(done.frame.number == (is_recorded ? 1 : 0));
      CHECK_FALSE(done.failure);
      CHECK(done.why_incomplete.empty());
      CHECK(done.cost.elapsed() == 2ms);
      CHECK(describe(done.cost) == "cycles 2000, stalls 500, level 500, stalled 0.25, clock 1e+06");
      CHECK_FALSE(gl.meter->poll());
      gl.meter.reset();
      CHECK(gl.vendor.in_use.empty());
      CHECK_FALSE(gl.vendor.is_open);
    }
  }
}

TEST_CASE("a capture's span has what the app was given, and a plain scope beside it has nothing") {
  meter_rig gl;
  gl.start();
  gl.pass("plain", 1ms);
  gl.vendor.of_stalls = quality::estimated;
  gl.measure("sampled", 100);
  gl.vendor.of_stalls = quality::unknown;
  gl.measure("partly known", 200);
  const std::map<std::string, gpu_measurement> given = gl.results();
  CHECK(gl.finish().only("sampled").length_ns() == 400'000);
  const std::map<std::string, std::string> captured = measured_spans(gl.path);
  CHECK(given.size() == 2);
  CHECK(captured.at("plain").empty());
  CHECK(captured.at("sampled") == "cycles 400, stalls ~100, level 100, stalled ~0.25, clock 1e+06");
  CHECK(captured.at("partly known") == "cycles 800, stalls ?, level 200, stalled ?, clock 1e+06");
  for (const auto& [name, done] : given) CHECK(describe(done.cost) == captured.at(name));
}

TEST_CASE("measured scopes that nest or overlap each have their own counts") {
  meter_rig gl;
  const measured_scope_id outer = gl.meter->begin("outer");
  gl.work(1);
  gl.measure("inner", 10);
  CHECK(gl.results().at("inner").cost["stalls"] == 10);  // Its slot is now taken by another.
  const measured_scope_id late = gl.meter->begin("late");
  gl.work(100);
  gl.meter->end(outer);
  gl.meter->end(outer);
  gl.work(1000);
  gl.meter->end(late);
  const auto given = gl.results();
  CHECK(given.at("outer").cost["stalls"] == 111);
  CHECK(given.at("outer").cost["level"] == 100);
  CHECK(given.at("late").cost["stalls"] == 1100);
  CHECK(gl.vendor.in_use.empty());
}

TEST_CASE("where a query cannot be split, an inner scope has only its time") {
  meter_rig gl;
  gl.vendor.can_split = false;
  const measured_scope_id outer = gl.meter->begin("outer");
  gl.work(1);
  gl.measure("inner", 10);
  gl.meter->end(outer);
  const auto given = gl.results();
  CHECK(given.at("outer").cost["stalls"] == 11);
  CHECK(describe(given.at("inner").cost) == "cycles ?, stalls ?, level ?, stalled ?, clock ?");
  CHECK(given.at("inner").cost.elapsed() == 40us);
  CHECK_CONTAINS(given.at("inner").why_incomplete, "inside another");
}

TEST_CASE("a pause leaves no query active, and makes an open scope a lower bound") {
  meter_rig gl;
  const measured_scope_id outer = gl.meter->begin("outer");
  gl.work(1);
  gl.meter->pause();
  const measured_scope_id paused = gl.meter->begin("paused");
  CHECK_FALSE(gl.vendor.active);
  gl.work(10);
  gl.meter->resume();
  gl.meter->end(paused);
  gl.measure("resumed", 100);
  gl.meter->end(outer);
  const auto given = gl.results();
  CHECK(describe(given.at("outer").cost).starts_with("cycles >4, stalls >1, level ?, stalled ?"));
  CHECK_FALSE(given.at("outer").cost["cycles"]);
  CHECK_CONTAINS(given.at("outer").why_incomplete, "paused");
  CHECK(describe(given.at("paused").cost).starts_with("cycles ?"));
  CHECK(given.at("resumed").cost["stalls"] == 100);
}

TEST_CASE(
    "with too few queries or slots, a count is a bound or unknown, and later ones are right") {
  meter_rig gl{{}, {.max_scopes = 2}};
  const measured_scope_id outer = gl.meter->begin("outer");
  gl.measure("first", 1);
  gl.measure("no slot", 10);
  auto given = gl.results();
  CHECK(given.at("no slot").failure == gpu_span_failure::out_of_queries);
  CHECK(describe(given.at("no slot").cost).starts_with("cycles ?"));
  gl.measure("last query", 100);
  CHECK(gl.results().at("last query").cost["stalls"] == 100);
  gl.measure("no query", 1000);
  gl.meter->end(outer);
  given = gl.results();
  CHECK(describe(given.at("outer").cost).starts_with("cycles >444,"));
  CHECK_CONTAINS(given.at("no query").why_incomplete, "max_scopes");
  CHECK_FALSE(given.at("no query").cost["stalls"]);
  gl.measure("later", 7);
  CHECK(gl.results().at("later").cost["stalls"] == 7);
}

TEST_CASE("a meter follows its timer's growth, and times the scopes that it has no query for") {
  meter_rig gl;
  gl.start();
  GPUTAP_FRAME();
  for (int i = 0; i < 3000; ++i) gl.measure(std::to_string(i), 1);
  const auto given = gl.results();
  CHECK(given.at("2047").cost["stalls"] == 1);
  CHECK_CONTAINS(given.at("2999").why_incomplete, "max_scopes");
  CHECK(given.at("2999").cost.elapsed() == 4us);
}

TEST_CASE("an app that never polls loses the oldest measurements, and the capture has them all") {
  meter_rig gl{{}, {.max_scopes = 8}};
  gl.start();
  for (std::uint64_t frame = 1; frame <= 50; ++frame) {
    GPUTAP_FRAME();
    gl.measure(std::to_string(frame), frame);
    gl.gpu.advance(1ms);
  }
  gl.finish();
  const auto captured = measured_spans(gl.path);
  CHECK(captured.size() == 50);
  for (const auto& [name, values] : captured) CHECK_CONTAINS(values, "stalls " + name + ",");
  CHECK(gl.meter->missed() == 42);
  const auto given = gl.results();
  CHECK(given.size() == 8);
  CHECK(given.at("43").frame.number == 43);
}

TEST_CASE(
    "a late result holds up no other scope, and a meter that ends leaves its span the times") {
  meter_rig gl;
  gl.start();
  gl.vendor.holds_results = true;
  gl.measure("late", 1);
  CHECK(gl.results().empty());
  gl.vendor.holds_results = false;
  CHECK(gl.results().at("late").cost["stalls"] == 1);
  gl.vendor.holds_results = true;
  gl.measure("never", 1);
  gl.pass("plain", 1ms);
  CHECK(gl.results().empty());
  CHECK(gl.timer->detail_tracker().free_slots() == 1023);
  gl.meter->begin("open");
  gl.meter.reset();
  CHECK_FALSE(gl.vendor.active);
  CHECK(gl.finish().state_of("never") == "known");
  CHECK(measured_spans(gl.path).at("never").empty());
}

TEST_CASE("a scope that fails is delivered once, with the cause and no numbers") {
  meter_rig gl{{.api = mock::gl_api::es}};
  gl.measure("spoiled", 1);
  gpu_span_failure cause = gpu_span_failure::disjoint;
  SUBCASE("the clock is disturbed") { gl.context.disturb_clock(1s); }
  SUBCASE("the context is lost") {
    gl.context.lose();
    cause = gpu_span_failure::device_lost;
  }
  SUBCASE("the timer is abandoned") {
    gl.timer->abandon();
    cause = gpu_span_failure::not_collected;
  }
  const gpu_measurement done = gl.results().at("spoiled");
  CHECK(done.failure == cause);
  CHECK_FALSE(done.cost.elapsed());
  CHECK(describe(done.cost) == "cycles ?, stalls ?, level ?, stalled ?, clock ?");
  const bool works = cause == gpu_span_failure::disjoint;
  CHECK(static_cast<bool>(gl.meter->status()) == works);
  gl.measure("next", 2);
  CHECK(gl.results().size() == (works ? 1 : 0));
  gl.meter.reset();
  CHECK(gl.vendor.is_open != works);  // A context that is gone is not called.
}

TEST_CASE("with no profiler, timestamps that run backwards are still refused") {
  meter_rig gl;
  const measured_scope_id scope = gl.meter->begin("backwards");
  gl.work(10);
  gl.context.finish();
  gl.context.disturb_clock(-1s);
  gl.work(10);
  gl.meter->end(scope);
  CHECK(gl.results().at("backwards").failure == gpu_span_failure::implausible);
}

TEST_CASE("the recorder of a release that has no measured spans gets the times") {
  meter_rig gl;
  gl.start();
  gl.measure("pass", 1);
  std::size_t& size = detail::active_recorder()->size;
  const std::size_t whole =
      std::exchange(size, offsetof(detail::recorder_table, finish_measured_span));
  const auto given = gl.results();
  size = whole;
  CHECK(given.at("pass").cost["stalls"] == 1);
  CHECK(gl.finish().state_of("pass") == "known");
  CHECK(measured_spans(gl.path).at("pass").empty());
}

TEST_CASE("a context with no statistics says what it needs, once, and its scopes are timed") {
  for (const mock::gl_options& driver :
       {mock::gl_options{.version = 45}, {.api = mock::gl_api::es}}) {
    gl_rig gl{driver};
    gl_meter meter{*gl.timer, gl_statistics{mock::gl_context::load}};
    REQUIRE_FALSE(meter.status());
    CHECK(meter.status().error().code == std::errc::not_supported);
    CHECK_CONTAINS(meter.status().error().remedy, "GL_ARB_pipeline_statistics_query");
    gl.start();
    for (const char* const name : {"first", "second"}) {
      const measured_scope_id scope = meter.begin(name);
      gl.context.submit({.fixed = 2ms});
      meter.end(scope);
    }
    const played_spans found = gl.finish();
    CHECK(found.only("second").length_ns() == 2'000'000);
    REQUIRE(found.info.problems.size() == 1);
    CHECK(found.info.problems[0].message() == meter.status().error().message());
    const measurement cost = poll_all(meter).at("first").cost;
    CHECK(cost.elapsed() == 2ms);
    CHECK(cost.find("gpu.fragments").error() == meter.status().error());
  }
}

// Its counter of vertices has 8 bits, it has none of primitives, and each result is 255.
void* load_odd_statistics(const char* name) {
  constexpr std::uint32_t counter_bits = 0x8864;
  constexpr std::uint32_t result_available = 0x8867;
  static std::map<std::uint32_t, std::uint32_t> active;
  static unsigned asks = 0;
  const auto address = [](auto function) { return reinterpret_cast<void*>(+function); };
  const std::map<std::string_view, void*> own{
      {"glBeginQuery",
       address([](std::uint32_t target, std::uint32_t id) { active[target] = id; })},
      {"glEndQuery", address([](std::uint32_t target) { active[target] = 0; })},
      {"glGetQueryiv", address([](std::uint32_t target, std::uint32_t what, std::int32_t* out) {
         const std::int32_t bits = target == 0x82ee ? 8 : target == 0x82ef ? 0 : 64;
         *out = what == counter_bits ? bits : static_cast<std::int32_t>(active[target]);
       })},
      {"glGetQueryObjectui64v", address([](std::uint32_t, std::uint32_t what, std::uint64_t* out) {
         *out = what == result_available && ++asks == 2 ? 0 : 255;
       })}};
  return own.contains(name) ? own.at(name) : mock::gl_context::load(name);
}

TEST_CASE(
    "a statistic that fills up is a bound, one with no bits is left out, and all are awaited") {
  gl_rig gl;
  const std::size_t timers_queries = gl.context.truth().live_queries;
  {
    gl_meter meter{*gl.timer, gl_statistics{load_odd_statistics}};
    meter.end(meter.begin("pass"));
    gl.context.finish();
    CHECK_FALSE(meter.poll());
    CHECK(describe(poll_all(meter).at("pass").cost) ==
          "gpu.vertices >255, gpu.fragments 255, gpu.compute_invocations 255");
  }
  CHECK(gl.context.truth().live_queries == timers_queries);
}

TEST_CASE("a meter whose timer does not work never opens its source") {
  meter_rig gl{{.has_timer = false}};
  CHECK_CONTAINS(gl.meter->status().error().cause, "no timestamp queries");
  gl.measure("pass", 1);
  CHECK(gl.results().empty());
  CHECK_FALSE(gl.vendor.is_open);
}

}  // namespace
}  // namespace gputap::test
