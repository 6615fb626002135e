// Regions, their measurements, and the ways of combining and sharing sources.
#include "measure.hpp"
#include "scripted.hpp"
#include "support/support.hpp"

#include <atomic>
#include <thread>

using namespace gputap;
using namespace gputap::test;
using namespace std::chrono_literals;
using status = pending_region::status;

static_assert(!std::is_move_constructible_v<region>);
static_assert(std::movable<pending_region> && !std::copyable<pending_region>);
static_assert(std::movable<any_source> && !std::copyable<any_source>);
static_assert(std::copyable<shared_source> && counter_source<const shared_source>);

namespace {

// Counts its own dumps, and is not thread-safe.
struct dump_counter {
  static std::vector<counter_info> counters() { return {{.name = "dumps"}, {.name = "work"}}; }
  static lease enable(const selection& /*wanted*/) { return lease{counters()}; }
  result<> dump(std::span<std::uint32_t> out) const {
    out[0] = 1;
    out[1] = work->exchange(0);
    return {};
  }

  std::atomic<std::uint32_t>* work;
};

// Each dump lasts long enough for the other threads to queue behind it.
struct slow_dump_counter : dump_counter {
  result<> dump(std::span<std::uint32_t> out) const {
    for (int i = 0; i < 20; ++i) std::this_thread::yield();
    return dump_counter::dump(out);
  }
};

}  // namespace

TEST_CASE("a region reads twice, and its measurement is unknown until it ends") {
  const auto plan = make_script({{.name = "n"}});
  auto source = select(scripted_pmu{plan});
  measurement cost;
  CHECK_FALSE(cost["n"]);
  CHECK_CONTAINS(lookup_error(cost, "n"), "no region has run");
  for (const std::uint64_t step : {3U, 4U}) {
    region open{source, cost};
    CHECK_FALSE(cost["n"]);
    CHECK_FALSE(cost.elapsed());
    plan->readings[0].value += step;
    open.end();
    plan->readings[0].value += 100;
    open.end();
    CHECK(cost["n"] == step);
  }
  CHECK(plan->calls == 4);
}

TEST_CASE("a measurement outlives its source, and can move on to another") {
  measurement cost;
  {
    const auto plan = make_script({{.name = "old"}});
    auto source = select(scripted_pmu{plan});
    const region open{source, cost};
    plan->readings[0] = 1;
  }
  CHECK(cost["old"] == 1);
  CHECK_FALSE(cost.at(1).value);

  auto source = select(scripted_pmu{make_script({{.name = "a"}, {.name = "b"}})});
  {
    const region open{source, cost};
  }
  CHECK(cost.counters().size() == 2);
  CHECK(cost["b"] == 0);
  CHECK_FALSE(cost["old"]);
}

TEST_CASE("a source that grows during a region leaves it unknown") {
  any_source source{scripted_pmu{make_script({{.name = "a"}})}};
  CHECK_FALSE(
      measure(source, [&] { source.add(scripted_pmu{make_script({{.name = "b"}})}); })["a"]);
  CHECK(measure(source, [] {})["b"] == 0);
}

TEST_CASE("a name resolves only when it is one device's") {
  const auto plan = make_script({{.device = "card0", .name = "gpu.busy", .precedence = 20},
                                 {.device = "card0", .name = "gpu.busy", .precedence = 10},
                                 {.device = "card0", .name = "memory"},
                                 {.device = "card1", .name = "memory"}});
  auto source = select(scripted_pmu{plan});
  const measurement cost = measure(source, [&] { plan->readings = {1, 2, 3, 4}; });
  CHECK(cost["gpu.busy"] == 2);  // The first provider answers; they are never added.
  CHECK_FALSE(detail::is_shown(cost.counters(), 0));
  CHECK(detail::is_shown(cost.counters(), 1));

  CHECK_FALSE(cost["memory"]);
  CHECK_CONTAINS(lookup_error(cost, "memory"), "Name one of: card0, card1.");
  CHECK(value_of(cost, "memory", "card1").value == 4);
  CHECK(lookup_error(cost, "gpu.busy", "card1") ==
        "Cannot look up gpu.busy: device card1 has no such counter. Name one of: card0.");
  CHECK(lookup_error(cost, "GPU.bsy\n") ==
        "Cannot look up GPU.bsy\\x0a: no counter has that name. The nearest names are gpu.busy, "
        "memory.");
}

TEST_CASE("composed sources of every kind are read as one, and fail apart") {
  const auto totals = make_script({{.name = "a"}, {.name = "b"}});
  const auto dumps = make_script({{.name = "c"}});
  const auto stream = make_script({{.name = "set"}});
  const auto check = [&](auto sources) {
    stream->events = {trace_record{.tid = 1}};
    const auto work = [&] {
      totals->readings[1].value += 2;
      totals->now_ns += 10;
      dumps->words[0] = 3;
      dumps->now_ns += 999;
      stream->events = {trace_record{.tid = 9}, trace_record{.tid = 4}};
    };
    const measurement cost = measure(sources, work);
    CHECK(cost["a"] == 0);
    CHECK(cost["b"] == 2);
    CHECK(cost["c"] == 3);
    CHECK(value_of(cost, "level").peak == 9);
    CHECK(cost.elapsed() == 10ns);
    CHECK(sources.now_ns() == totals->now_ns);

    totals->failure = failure("read a");
    const measurement partial = measure(sources, work);
    CHECK_FALSE(partial["b"]);
    CHECK(partial["c"] == 3);
    REQUIRE(sources.layout()->skipped.size() == 1);
    CHECK(sources.problems() == std::vector{sources.layout()->skipped[0], failure("read a")});
  };
  const auto second = [&] { return select(scripted_dump{dumps}, {"c", "absent"}); };
  const auto third = [&] { return reduce(scripted_stream{stream}, level_reducer{}); };
  SUBCASE("at compile time") { check(compose(scripted_pmu{totals}, compose(second(), third()))); }
  SUBCASE("at run time") {
    any_source sources{scripted_pmu{totals}};
    sources.add(share(second()));
    sources.add(any_source{third()});
    check(std::move(sources));
  }
  CHECK(totals->leases + dumps->leases + stream->leases == 0);
}

TEST_CASE("an empty any_source measures only time") {
  any_source nothing;
  const measurement cost = measure(nothing, [] {});
  CHECK(cost.elapsed() >= 0ns);
  CHECK_CONTAINS(lookup_error(cost, "n"), "There are none to choose from");
}

TEST_CASE("nested and overlapping regions take no counts from each other") {
  const auto plan = make_script({{.name = "n"}});
  std::optional<shared_source> first = share(scripted_dump{plan});
  const shared_source second = *first;
  measurement early;
  measurement late;
  measurement nested;
  region begins_first{*first, early};
  plan->words[0] = 1;
  region ends_last{second, late};
  plan->words[0] = 10;
  {
    const region inner{second, nested};
    plan->words[0] = 100;
  }
  begins_first.end();
  first.reset();
  CHECK(plan->leases == 1);
  plan->words[0] = 1000;
  ends_last.end();
  CHECK(early["n"] == 111);
  CHECK(late["n"] == 1110);
  CHECK(nested["n"] == 100);
}

TEST_CASE("threads share one source without losing a count") {
  constexpr int threads = 4;
  constexpr int regions = 2000;
  std::atomic<std::uint32_t> work = 0;
  std::atomic<int> short_of_their_own = 0;
  const shared_source shared = share(dump_counter{&work});
  const measurement whole = measure(shared, [&] {
    std::vector<std::jthread> running(threads);
    for (std::jthread& thread : running) {
      thread = std::jthread{[&, mine = shared] {
        for (int i = 0; i < regions; ++i) {
          if (measure(mine, [&] { work += 3; })["work"] < 3) ++short_of_their_own;
        }
      }};
    }
  });
  CHECK(short_of_their_own == 0);
  CHECK(whole["work"] == 3 * threads * regions);
  CHECK(whole["dumps"] <= 2 * threads * regions + 1);
}

TEST_CASE("requests that wait together share a dump, and each still has its own counts") {
  constexpr int threads = 4;
  constexpr int regions = 20;
  std::atomic<std::uint32_t> work = 0;
  const shared_source shared = share(slow_dump_counter{{&work}});
  bool any_shared = false;
  for (int attempt = 0; attempt < 1000 && !any_shared; ++attempt) {
    const measurement whole = measure(shared, [&] {
      std::vector<std::jthread> running(threads);
      for (std::jthread& thread : running) {
        thread = std::jthread{[&] {
          for (int i = 0; i < regions; ++i) CHECK(measure(shared, [&] { ++work; })["work"] >= 1);
        }};
      }
    });
    REQUIRE(whole["work"] == threads * regions);
    any_shared = whole["dumps"] < 2 * threads * regions + 1;
  }
  CHECK(any_shared);
}

TEST_CASE("a region can end on a fence") {
  const auto plan = make_script({{.name = "n"}});
  auto source = select(scripted_pmu{plan});
  bool signaled = false;
  measurement cost;
  const auto submit = [&](std::chrono::nanoseconds timeout) {
    region open{source, cost};
    plan->readings[0].value += 1;
    return open.end_on([&] { return signaled; }, timeout);
  };
  std::optional<pending_region> pending = submit(100ns);
  CHECK_FALSE(cost["n"]);
  plan->now_ns += 99;
  CHECK(pending->poll() == status::waiting);
  CHECK_FALSE(pending->cost()["n"]);
  CHECK(plan->calls == 1);

  SUBCASE("it holds the work up to the poll that sees the signal") {
    {
      const region reuses_the_measurement{source, cost};
    }
    pending_region moved = *std::exchange(pending, std::nullopt);
    plan->readings[0].value += 10;
    signaled = true;
    CHECK(moved.poll() == status::finished);
    plan->readings[0].value += 100;
    CHECK(moved.poll() == status::finished);
    CHECK(moved.cost()["n"] == 11);
    CHECK(moved.cost().elapsed() == 99ns);
    CHECK(cost["n"] == 0);
  }
  SUBCASE("it times out for good, on the source's clock") {
    plan->now_ns += 1;
    CHECK(pending->poll() == status::timed_out);
    signaled = true;
    CHECK(pending->poll() == status::timed_out);
    CHECK_FALSE(pending->cost()["n"]);
  }
  SUBCASE("abandoning it reads nothing") {
    signaled = true;
    pending.reset();
    CHECK(plan->calls == 1);
  }
  SUBCASE("extreme timeouts do not wrap") {
    CHECK(submit(std::chrono::nanoseconds::max()).poll() == status::waiting);
    CHECK(submit(std::chrono::nanoseconds::min()).poll() == status::timed_out);
  }
  SUBCASE("a region that has ended keeps its result") {
    region open{source, cost};
    open.end();
    CHECK(open.end_on([] { return true; }).poll() == status::timed_out);
    CHECK(cost["n"] == 0);
  }
}

TEST_CASE("any bytes become valid UTF-8, and printable text") {
  const std::string replacement = "\xef\xbf\xbd";
  CHECK(detail::to_valid_utf8("aé€😀") == "aé€😀");
  CHECK(detail::to_valid_utf8("a\xe2\x82") == "a" + replacement);                // Cut short.
  CHECK(detail::to_valid_utf8("\xc0\xaf") == replacement + replacement);         // Overlong.
  CHECK(detail::to_valid_utf8("\xe0\x80") == replacement + replacement);         // Overlong.
  CHECK(detail::to_valid_utf8("\xed\xa0") == replacement + replacement);         // A surrogate.
  CHECK(detail::to_valid_utf8("\xf4\x90z") == replacement + replacement + "z");  // Too large.

  CHECK(detail::printable("é 😀") == "é 😀");
  CHECK(detail::printable(std::string{"\x1b[2J\0\x7f\xff", 7}) == "\\x1b[2J\\x00\\x7f\\xff");
  CHECK(detail::printable("\xc2\x9b\xe2\x80\xa8") == "\\xc2\\x9b\\xe2\\x80\\xa8");
  CHECK(error{.operation = "open \r", .cause = "no"}.message() == "Cannot open \\x0d: no.");
  CHECK(error{{}, "read it", "it broke.", "Is it on?"}.message() ==
        "Cannot read it: it broke. Is it on?");
  CHECK(error{.operation = "read it"}.message() == "Cannot read it.");
  CHECK(error{.cause = "It broke", .remedy = "Mend it"}.message() == "It broke. Mend it.");
}

TEST_CASE("numbers are parsed whole or not at all") {
  using detail::parse_number;
  CHECK(parse_number<int>(" -12\n") == -12);
  CHECK(parse_number<std::uint64_t>("0xFFFFffffFFFFffff") == ~std::uint64_t{0});
  CHECK(parse_number<double>("2.3283064365386962890625e-10") == 0x1p-32);
  for (const char* bad : {"", " ", "0x", "0x-1", "12a", "1 2", "1.5", "2147483648"}) {
    CAPTURE(std::string{bad});
    CHECK_FALSE(parse_number<int>(bad));
  }
  CHECK_FALSE(parse_number<unsigned>("-1"));
  CHECK_FALSE(parse_number<double>("1,5"));
}

TEST_CASE("text is split, joined and matched to its nearest names") {
  std::string_view text = "a,,b";
  CHECK(detail::take_until(text, ',') == "a");
  CHECK(detail::take_until(text, ',').empty());
  CHECK(detail::take_until(text, ',') == "b");
  CHECK(text.empty());
  CHECK(detail::join(std::vector<std::string>{"", "a", "b"}, "+") == "+a+b");

  CHECK(detail::edit_distance("Kitten", "sitting") == 3);
  CHECK(detail::edit_distance("mena", "mean") == 1);
  CHECK(detail::edit_distance("ABC", "abc") == 0);
  const std::vector<std::string> known{"zzzzzz", "cycle", "cycles", "cycles", "circles"};
  CHECK(detail::suggest_names("cycles!", known) == "The nearest names are cycles, cycle, circles");
  CHECK(detail::suggest_names("a", std::span{known}.first(1)) == "The only one is zzzzzz");
}
