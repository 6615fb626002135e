// SIGKILL at random moments.
#include <gputap/capture/recover.hpp>
#include <gputap/trigger.hpp>

#include <random>

#include "survival/host.hpp"

namespace gputap::test {
namespace {

constexpr int kill_rounds = 200;
constexpr std::uint64_t last_step = 300;

// A child plots 1, 2, 3 and so on. In stepped time these are a millisecond apart.
struct doomed_host : host {
  struct progress {
    std::atomic<std::uint64_t> plotted;
    std::atomic<std::uint64_t> saved;
  };
  shared<progress> done;
  std::minstd_rand random{9};

  // The kernel's timer strikes at any instruction, however the parent is scheduled.
  static void kill_after(long ns) {
    sigevent death{};
    death.sigev_notify = SIGEV_SIGNAL;
    death.sigev_signo = SIGKILL;
    timer_t timer{};
    const itimerspec when{{}, {0, ns}};
    CHILD_REQUIRE(timer_create(CLOCK_MONOTONIC, &death, &timer) == 0);
    CHILD_REQUIRE(timer_settime(timer, 0, &when, nullptr) == 0);
  }

  void run_until_killed(const profiler_options& options) {
    new (&*done) progress{};
    const std::uint64_t fatal_step = 1 + random() % (last_step / 2);
    const auto delay_ns = static_cast<long>(1 + random() % 400'000);
    const int status = run_child([&] {
      const profiler run = start(options);
      for (std::uint64_t step = 1; step <= last_step; ++step) {
        if (step == fatal_step) kill_after(delay_ns);
        GPUTAP_SCOPE("step");
        GPUTAP_PLOT("number", step);
        done->plotted = step;
        if (step % 25 == 0) trigger();
        time.advance(1ms);
        if (!options.clock.now_ns && step % 25 == 0) std::this_thread::sleep_for(1ms);
        if (options.flight) done->saved = run.saved().size();
      }
      for (;;) pause();
    });
    REQUIRE(WIFSIGNALED(status));
    REQUIRE(WTERMSIG(status) == SIGKILL);
  }

  // How far the numbers go. None before that may be missing.
  static std::uint64_t numbers_in(const played& capture) {
    std::uint64_t count = 0;
    CHECK(std::ranges::all_of(capture.plots, [&](const captured_point& point) {
      return point.value == static_cast<double>(++count);
    }));
    CHECK(capture.losses.empty());
    return count;
  }
};

TEST_CASE_FIXTURE(doomed_host, "a killed stream opens, and lacks at most its last 50 ms") {
  for (int round = 0; round < kill_rounds; ++round) {
    CAPTURE(round);
    const bool is_stepped = round % 4 != 0;
    run_until_killed(is_stepped ? in_steps : in_real_time);  // Over the last round's file.
    const played capture{path};
    const std::uint64_t count = numbers_in(capture);
    CHECK(capture.info.damage);
    CHECK(count <= done->plotted + 1);
    if (is_stepped) CHECK(count + 50 >= done->plotted);
  }
}

TEST_CASE_FIXTURE(doomed_host, "a killed flight recorder leaves whole captures, and its ring") {
  for (profiler_options* const options : {&in_real_time, &in_steps}) {
    options->flight = {.cool_down = 0s};
    options->crash_ring = ring;
    options->max_name_bytes = 0;
  }
  const std::string recovered = folder / "recovered";
  std::uint64_t all_captures = 0;
  for (int round = 0; round < kill_rounds; ++round) {
    CAPTURE(round);
    run_until_killed(round % 4 != 0 ? in_steps : in_real_time);
    const result<> made = recover(ring, recovered);
    if (!made) FAIL(made.error().message());
    CHECK(numbers_in(played{recovered}) - done->plotted <= 1);

    std::uint64_t captures = 0;
    for (const auto& entry : std::filesystem::directory_iterator{folder.path()}) {
      if (entry.path().extension() != ".gputap") continue;
      const played capture{entry.path()};
      CHECK_FALSE(capture.info.damage);
      CHECK(numbers_in(capture) >= 25);
      ++captures;
      std::filesystem::remove(entry);
    }
    CHECK(captures >= done->saved);
    all_captures += captures;
  }
  CHECK(all_captures > 0);
}

}  // namespace
}  // namespace gputap::test
