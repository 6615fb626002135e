// Waits are followed to other threads, with the library alone.
#include <gputap/capture/thread_snapshot.hpp>
#include <gputap/mock/mock.hpp>

#include "judged.hpp"
#include "support/crafted_capture.hpp"
#include "support/recording.hpp"
#include "support/second_thread.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;

// Each frame waits for `game`, which stands for another thread. Frame 100 has the hitch.
struct helper_and_game {
  scratch_folder folder{};
  mock::gpu gpu{};
  std::vector<thread_status> threads{{gettid(), "helper", {0, 0}, thread_activity::lock},
                                     {1, "game", {0, 0}, thread_activity::lock},
                                     {2, "audio", {0, 0}, thread_activity::sleep},
                                     {3, "streamer", {0, 0}, thread_activity::lock}};
  thread_status& game = threads[1];
  thread_status& streamer = threads[3];
  std::chrono::microseconds unevenness = 100us;

  // The helper sleeps meanwhile. A runnable `game` runs, unless it is starved.
  void pass(std::chrono::microseconds length, thread_activity activity, bool is_starved = false) {
    constexpr std::uint64_t step_ns = 100'000;
    game.activity = activity;
    for (auto left = length; left.count() > 0; left -= 100us) {
      for (thread_status& one : threads) {
        if (one.activity != thread_activity::runnable) continue;
        std::optional<std::uint64_t>& total =
            &one == &game && is_starved ? one.times.run_queue_ns : one.times.running_ns;
        total = total.value_or(0) + step_ns;
      }
      gpu.machine().sleep(100us);
    }
  }

  judged run(const std::function<void()>& hitch) {
    profiler_options options{.output = folder / "run.gputap", .clock = gpu.clock()};
    options.clock.threads = [this] { return threads; };
    {
      const recording recorded{options};
      for (int frame = 1; frame <= 300; ++frame) {
        GPUTAP_FRAME();
        pass(7ms + frame % 7 * unevenness, thread_activity::runnable);
        if (frame == 100) hitch();
        GPUTAP_SCOPE("present");
        gpu.advance(100us);
      }
    }
    return judged{options.output};
  }
};

TEST_CASE_FIXTURE(helper_and_game, "a helper that presents gets the verdict of the game's thread") {
  SUBCASE("alone") {}
  SUBCASE("beside a thread that always runs") { streamer.activity = thread_activity::runnable; }
  const judged slept = run([&] { pass(40ms, thread_activity::sleep); });
  CHECK(headline(slept.worst()) == "blocked: game");
  CHECK(slept.worst().culprit.waited_for->activity == "sleep");
  CHECK(run([&] { pass(40ms, thread_activity::file); }).worst().culprit.waited_for->activity ==
        "file");
  CHECK(headline(run([&] { pass(40ms, thread_activity::runnable, true); }).worst()) ==
        "CPU-starved: game");
  const judged ran = run([&] { pass(40ms, thread_activity::runnable); });
  CHECK(ran.worst().cause == frame_cause::cpu_bound);
  CHECK(ran.frame(200).cause == frame_cause::cpu_bound);
  if (streamer.activity == thread_activity::runnable) return;
  CHECK(ran.worst().subject == "game");
  CHECK(ran.frame(200).subject == "game");
}

TEST_CASE_FIXTURE(helper_and_game, "a wait is followed past a thread that only waits too") {
  const judged capture = run([&] {
    streamer.activity = thread_activity::runnable;
    pass(40ms, thread_activity::lock);
    streamer.activity = thread_activity::lock;
  });
  CHECK(headline(capture.worst()) == "CPU-bound: streamer");
}

TEST_CASE_FIXTURE(helper_and_game, "a helper's wait is not blamed on a thread that always sleeps") {
  CHECK(run([&] { pass(40ms, thread_activity::lock); }).worst().missing ==
        detail::missing_data::other_threads);
}

TEST_CASE_FIXTURE(helper_and_game, "a long freeze on another thread is no pause") {
  CHECK(run([&] { pass(2500ms, thread_activity::runnable); }).all().pauses.empty());
  CHECK(run([&] { pass(2500ms, thread_activity::event); }).all().pauses.size() == 1);
}

TEST_CASE_FIXTURE(helper_and_game, "a limiter's timed wait is not for a thread that always runs") {
  unevenness = {};
  threads[0].activity = thread_activity::timed_lock;
  CHECK(run([] {}).frame(200).cause == frame_cause::paced);
}

// One frame takes a second more, in which its thread seems runnable but gets no time.
struct frozen_game {
  std::uint64_t frozen = 60;
  std::uint64_t look_every_ms = 1000;
  std::uint64_t queued_ms = 0;
  bool is_in_present = false;

  frame_verdict verdict() const {
    constexpr std::uint64_t one_ms = 1'000'000;
    crafted_capture made;
    made.thread(701, "game");
    made.define({"present", scope_role::present});
    std::uint64_t now = 0;
    for (std::uint64_t number = 1; number <= 100; ++number) {
      const std::uint64_t more_ns = number == frozen ? 1000 * one_ms : 0;
      const std::uint64_t end = now + 16 * one_ms + more_ns;
      made.begin_frame(now, number, number * 2 * one_ms, number > frozen ? queued_ms * one_ms : 0);
      for (std::uint64_t ns = 0; more_ns != 0 && ns <= more_ns; ns += look_every_ms * one_ms) {
        made.add(detail::thread_snapshot{
            crafted_capture::start_ns + now + one_ms + ns,
            {{701, "game", {number * 2 * one_ms, 0}, thread_activity::runnable}}});
      }
      made.scope(now + 2 * one_ms + (is_in_present ? 0 : more_ns), end, "present");
      made.end_frame(now = end);
    }
    made.last_until(now + one_ms);
    made.close();
    return judged{made.path()}.frame(frozen);
  }
};

TEST_CASE_FIXTURE(frozen_game, "nothing is blamed for a stop of the whole process") {
  SUBCASE("while it works") {}
  SUBCASE("while it presents") { is_in_present = true; }
  const frame_verdict stopped = verdict();
  CHECK(headline(stopped) == "inconclusive");
  CHECK(stopped.missing == detail::missing_data::no_stop);
  CHECK(stopped.evidence.at(0).ns == 1e9);
}

TEST_CASE_FIXTURE(frozen_game, "a thread that gets no CPU is not taken to have been stopped") {
  SUBCASE("the recorder went on looking") { look_every_ms = 20; }
  SUBCASE("the kernel counted its wait") { queued_ms = 1000; }
  SUBCASE("the recorder could not yet tell that it was overdue") { frozen = 3; }
  CHECK(verdict().cause == frame_cause::cpu_starved);
}

TEST_CASE("a wait for a job names the worker's scope") {
  const scratch_folder folder;
  const mock::gpu gpu;
  profiler_options options{.output = folder / "run.gputap", .clock = gpu.clock()};
  options.clock.threads = {};
  {
    const recording recorded{options};
    second_thread worker;
    for (int frame = 1; frame <= 60; ++frame) {
      GPUTAP_FRAME();
      gpu.advance(5ms);
      GPUTAP_SCOPE("wait jobs");
      worker.run([&] {
        GPUTAP_THREAD_NAME("jobs 1");
        GPUTAP_SCOPE("find path");
        gpu.machine().sleep(frame == 40 ? 30ms : 1ms);  // It is the frame's thread that sleeps.
      });
      GPUTAP_SCOPE("present");
      gpu.advance(100us);
    }
  }
  const frame_verdict verdict = judged{options.output}.worst();
  CHECK(verdict.subject == "find path");
  CHECK(verdict.culprit.scope == "wait jobs");
  REQUIRE(verdict.culprit.waited_for);
  CHECK(verdict.culprit.waited_for->scope == "find path");
  CHECK(verdict.culprit.waited_for->thread == "jobs 1");
}

TEST_CASE("frames that hop between workers have verdicts") {
  const scratch_folder folder;
  const mock::gpu gpu;
  const profiler_options options{.output = folder / "run.gputap", .clock = gpu.clock()};
  {
    const recording recorded{options};
    std::array<second_thread, 3> workers;
    for (std::size_t frame = 1; frame <= 60; ++frame) {
      workers[frame % workers.size()].run([&] {
        GPUTAP_FRAME();
        GPUTAP_SCOPE("physics");
        gpu.advance(frame == 30 ? 25ms : 5ms);
        if (frame == 41) gpu.machine().sleep(20ms);
        if (frame == 52) gpu.machine().preempt(20ms);
      });
    }
  }
  const judged capture{options.output};
  CHECK(headline(capture.frame(30)) == "CPU-bound: physics");
  CHECK(headline(capture.frame(41)) == "blocked: physics");
  CHECK(headline(capture.frame(52)) == "CPU-starved");
  CHECK(capture.frame(20).cause == frame_cause::cpu_bound);
}

TEST_CASE("Mesa's threads are known by their names") {
  using detail::thread_role;
  for (const char* name : {"glxgears:gl0", "a:b:gdrv0", "game:sh11"})
    CHECK_MESSAGE(detail::default_thread_role(name) == thread_role::driver, name);
  for (const char* name : {"", "7", ":", "a:7", "gl0", "game:gl", "game:disk$0", "pool:worker1"})
    CHECK_MESSAGE(detail::default_thread_role(name) == thread_role::app, name);
  CHECK(detail::default_thread_role("llvmpipe-3") == thread_role::renderer);
}

void spin_for(std::chrono::nanoseconds length) {
  const auto until = std::chrono::steady_clock::now() + length;
  while (std::chrono::steady_clock::now() < until) {
  }
}

TEST_CASE("a real worker that runs, or sleeps, is named" * doctest::test_suite("outside") *
          doctest::skip()) {
  const scratch_folder folder;
  {
    const recording recorded{{.output = folder / "run.gputap"}};
    second_thread worker;
    worker.run([] { pthread_setname_np(pthread_self(), "jobs 1"); });
    for (int frame = 1; frame <= 120; ++frame) {
      GPUTAP_FRAME();
      spin_for(2ms);
      GPUTAP_SCOPE("wait jobs");
      worker.run([&] {
        GPUTAP_SCOPE("find path");
        spin_for(frame == 50 ? 200ms : 4ms);
        if (frame == 100) std::this_thread::sleep_for(200ms);
      });
    }
  }
  const judged capture{folder / "run.gputap"};
  CHECK(headline(capture.frame(50)) == "CPU-bound: find path");
  CHECK(headline(capture.frame(100)) == "blocked: find path");
  for (const unsigned frame : {50U, 100U}) {
    const std::shared_ptr<const detail::culprit> other = capture.frame(frame).culprit.waited_for;
    REQUIRE(other);
    CHECK(other->thread == "jobs 1");
    CHECK(other->activity == (frame == 50 ? "" : "sleep"));
  }
}

}  // namespace
}  // namespace gputap::test
