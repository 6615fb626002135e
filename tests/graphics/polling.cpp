// Which polls are waits, on a simulated clock and a simulated CPU time.
#include <injected/polling.hpp>

#include <thread>

#include "record/rig.hpp"

namespace gputap::test {
namespace {

struct polling_app : rig {
  static inline std::uint64_t cpu_ns = 0;

  void work(std::chrono::nanoseconds time) const {
    cpu_ns += static_cast<std::uint64_t>(time.count());
    gpu.advance(time);
  }

  // Its system call takes 10 us.
  void sleep(std::chrono::nanoseconds time) const {
    work(10us);
    gpu.advance(time - 10us);
  }

  // It takes 1 us.
  void ask(std::uint64_t fence, bool is_done = false) {
    watch.poll(name, fence, [&] {
      work(1us);
      return is_done;
    });
  }

  void spin(int asks, std::uint64_t fence = 1) {
    for (int i = 0; i < asks; ++i) ask(fence);
  }

  std::string outline() {
    const played found = stop(run);
    CHECK(found.losses.empty());
    return found.outline();
  }

  recording run{in_virtual_time};
  detail::name_site site{};
  detail::given_name name = detail::constant_name(site, "poll", {});
  injected::poll_watch watch{[] { return cpu_ns; }};
};

TEST_CASE_FIXTURE(polling_app, "a loop that spins is one scope, from its first ask to its last") {
  work(1ms);
  for (int i = 0; i < 100; ++i) {
    ask(1);
    work(1us);
  }
  ask(1, true);
  work(1ms);
  CHECK(outline() == "poll 1000000-1201000\n");
}

TEST_CASE_FIXTURE(polling_app, "a loop that sleeps, backs off and is interrupted is one scope") {
  for (const auto pause : {100us, 1000us, 2000us, 8000us}) {
    ask(1);
    sleep(pause);
  }
  ask(1);
  work(30us);
  ask(1, true);
  CHECK(outline() == "poll 0-11136000\n");
}

TEST_CASE_FIXTURE(polling_app, "a loop over several fences is one scope") {
  for (int turn = 0; turn < 50; ++turn) {
    ask(1, true);
    ask(2);
    ask(3);
    sleep(997us);
  }
  const captured_scope wait = stop(run).only("poll");
  CHECK(wait.end_ns - wait.begin_ns >= 47'000'000);
}

TEST_CASE_FIXTURE(polling_app, "a loop that gives up holds no work, and nests with all scopes") {
  {
    GPUTAP_SCOPE("outer");
    spin(1000);
    work(200us);
    spin(1000);
    {
      GPUTAP_SCOPE("inner");
    }
    spin(1000);
    work(5ms);
  }
  spin(1000);
  work(5ms);
  CHECK(outline() ==
        ".poll 0-1000000\n.poll 1200000-2200000\n.inner 2200000-2200000\n.poll 2200000-3200000\n"
        "outer 0-8200000\npoll 8200000-9200000\n");
}

TEST_CASE_FIXTURE(polling_app, "a thread that ends after a loop leaves its scope") {
  std::thread{[&] { spin(1000); }}.join();
  CHECK(outline() == "poll 0-1000000\n");
}

TEST_CASE_FIXTURE(polling_app, "a loop that never ends is written in parts") {
  for (int i = 0; i < 301; ++i) {
    ask(1);
    sleep(1999us);
  }
  CHECK(outline() == "poll 0-250001000\npoll 250001000-500001000\npoll 500001000-600001000\n");
}

TEST_CASE_FIXTURE(polling_app, "asks that are not a loop are no wait") {
  const auto repeat = [&](int times, auto step) {
    for (int i = 0; i < times; ++i) step(static_cast<std::uint64_t>(i));
    work(1ms);
  };
  repeat(20, [&](auto) { ask(1), work(2ms); });       // Between real work.
  repeat(1000, [&](auto) { ask(1), work(5us); });     // Before each draw.
  repeat(20, [&](auto) { ask(1), sleep(16ms); });     // Once a frame, in an app that idles.
  repeat(3, [&](auto) { ask(1), sleep(1ms); });       // A few times.
  repeat(200, [&](auto) { ask(1); });                 // For each of its buffers.
  repeat(1000, [&](auto) { ask(1, true); });          // About a fence that has signalled.
  repeat(2000, [&](auto query) { ask(query / 2); });  // About each of its queries.
  CHECK(outline() == "");
}

TEST_CASE_FIXTURE(polling_app, "a poll that a driver makes of another's is the same scope") {
  injected::poll_watch above{[] { return cpu_ns; }};
  for (int left = 1000; left-- != 0;) {
    above.poll(detail::dynamic_name("above"), 7, [&] {
      ask(1, left == 0);
      return left == 0;
    });
  }
  CHECK(outline() == "poll 0-1000000\n");
}

TEST_CASE_FIXTURE(polling_app, "a call for a result is a scope only if it waited") {
  for (const auto length : {1us, 3000us, 1us, 50us}) {
    injected::time_if_it_waits(name, [&] { gpu.advance(length); });
  }
  CHECK(outline() == "poll 1000-3001000\npoll 3002000-3052000\n");
}

TEST_CASE_FIXTURE(rig, "a scope in hindsight comes before one that is written inline") {
  recording run{in_real_time};
  for (int i = 0; i < 3; ++i) {
    GPUTAP_SCOPE("outer");
    detail::extend_scope(detail::dynamic_name("late"), 0);
  }
  const std::vector<captured_scope> found = stop(run).named("late");
  CHECK(std::ranges::count(found, 1U, &captured_scope::depth) == 3);
}

}  // namespace
}  // namespace gputap::test
