// Suspend and resume, simulated through the clocks.
#include "survival/host.hpp"

namespace gputap::test {
namespace {

struct laptop_clocks {
  static inline std::uint64_t counter = 0;
  static inline std::uint64_t awake = 0;
  static inline std::uint64_t asleep = 0;

  static std::uint64_t ticks() { return counter; }
  static std::uint64_t awake_ns() { return awake; }
  static std::uint64_t since_boot_ns() { return awake + asleep; }
  static void run(std::uint64_t ns) {
    awake += ns;
    counter += 3 * ns;
  }
};

TEST_CASE("ticks keep their rate and their order, whatever a suspend does to the counter") {
  using machine = laptop_clocks;
  machine::counter = std::uint64_t{1000} << 32;
  machine::awake = 500'000'000'000;
  machine::asleep = 7'000'000'000;  // An earlier suspend is none of this run's business.
  const detail::steady_counter<machine> counter;
  machine::run(5'000'000'000);
  REQUIRE(counter.anchor().ticks == machine::counter);
  machine::run(10'000'000);
  std::uint64_t before = counter.ticks();
  REQUIRE(counter.is_raw());

  machine::asleep += 1'000'000;
  SUBCASE("it starts afresh") { machine::counter = 12'345; }
  SUBCASE("it runs on") { machine::counter += std::uint64_t{5000} << 32; }
  SUBCASE("it stands still") {}
  SUBCASE("it runs on so briefly that scopes use it before the sampler looks") {
    machine::counter += 3'000'000;
    before = counter.ticks();
    REQUIRE(before == machine::counter);
  }
  machine::run(1000);
  CHECK(counter.ticks() == before + 3000);
  CHECK(counter.anchor().ticks == before + 3000);
  CHECK_FALSE(counter.is_raw());
  machine::run(60'000'000'000);
  CHECK(counter.ticks() == before + 3000 + 180'000'000'000);
  CHECK(counter.anchor().ns == machine::awake);
  CHECK(counter.ns_per_tick() == doctest::Approx(1.0 / 3));
}

TEST_CASE("a suspend that scopes did not notice is taken out of their times") {
  using machine = laptop_clocks;
  machine::counter = std::uint64_t{1000} << 32;
  const detail::steady_counter<machine> counter;
  detail::timebase clock;
  clock.add(counter.anchor());
  machine::run(50'000'000);
  clock.add(counter.anchor());

  std::uint64_t slept_ns = 500'000'000;
  SUBCASE("within an epoch") {}
  SUBCASE("the epoch ends just after it") { slept_ns = 1'360'000'000; }
  std::vector<detail::clock_anchor> events;
  for (int i = 0; i < 40; ++i) {
    if (i == 13) {
      machine::asleep += slept_ns;
      machine::counter += 3 * slept_ns;
    }
    machine::run(1'000'000);
    events.push_back({counter.ticks(), machine::awake});
  }
  machine::run(1'000'000);
  clock.add(counter.anchor());
  const detail::short_suspend suspend = counter.take_suspend().value_or(detail::short_suspend{});
  CHECK_FALSE(counter.take_suspend());
  clock.set_jump(suspend.jump().value_or(detail::counter_jump{}));
  machine::run(50'000'000);
  clock.add(counter.anchor());

  detail::timebase::cursor cursor;
  for (const detail::clock_anchor& event : events) {
    CHECK(cursor.to_ns(clock, event.ticks) + 2 - event.ns <= 4);
  }
  CHECK_FALSE(detail::short_suspend{{0, 0}, {100, 20}, 40}.jump());  // Too short to place.
}

TEST_CASE_FIXTURE(host, "scopes on both sides of a suspend keep their times") {
  struct bounds {
    std::uint64_t before_begin, after_begin, before_end, after_end;
  };
  const shared<std::array<bounds, 3>> seen;
  const shared<std::atomic<std::int64_t>> asleep_ns;
  bool is_long = true;
  SUBCASE("a long one") {}
  SUBCASE("a short one") { is_long = false; }
  const auto epoch = [] { return detail::read_ticks() >> 32; };
  const pid_t child = start_child([&] {
    faults::asleep_ns = &*asleep_ns;
    const auto timed = [](bounds& times, const std::function<void()>& inside) {
      times.before_begin = detail::monotonic_ns();
      {
        GPUTAP_SCOPE("timed");
        times.after_begin = detail::monotonic_ns();
        inside();
        times.before_end = detail::monotonic_ns();
      }
      times.after_end = detail::monotonic_ns();
    };
    const auto work = [] { std::this_thread::sleep_for(20ms); };
    profiler run = start(in_real_time);
    timed((*seen)[0], work);
    timed((*seen)[1], [] { raise(SIGSTOP); });
    timed((*seen)[2], work);
    CHILD_REQUIRE(run.stop());
  });

  // The process is frozen, and the CPU's counter runs on: for a long one, until its high half has
  // changed.
  REQUIRE(WIFSTOPPED(wait_status(child, WUNTRACED)));
  const std::uint64_t frozen_ns = detail::monotonic_ns();
  const std::uint64_t frozen_epoch = epoch();
  const bool uses_counter = detail::tick_clock{{}}.is_cpu_counter();
  const auto has_changed = [&] { return !is_long || !uses_counter || epoch() != frozen_epoch; };
  do {
    std::this_thread::sleep_for(400ms);
  } while (!has_changed() && detail::monotonic_ns() - frozen_ns < 5'000'000'000);
  const bool was_long_enough = has_changed();
  *asleep_ns = static_cast<std::int64_t>(detail::monotonic_ns() - frozen_ns);
  kill(child, SIGCONT);
  REQUIRE(wait_status(child) == 0);

  const std::vector<captured_scope> scopes = played{path}.named("timed");
  REQUIRE(scopes.size() == 3);
  if (!was_long_enough) return skip("this CPU's counter is too slow to simulate a long suspend");
  constexpr std::uint64_t slack_ns = 1'000'000;
  for (std::size_t i = 0; i < scopes.size(); ++i) {
    CAPTURE(i);
    CHECK(scopes[i].begin_ns + slack_ns >= (*seen)[i].before_begin);
    CHECK(scopes[i].begin_ns <= (*seen)[i].after_begin + slack_ns);
    CHECK(scopes[i].end_ns + slack_ns >= (*seen)[i].before_end);
    CHECK(scopes[i].end_ns <= (*seen)[i].after_end + slack_ns);
  }
}

}  // namespace
}  // namespace gputap::test
