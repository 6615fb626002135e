// When the profiler looks at the app's threads, and what it sees.
#include <gputap/capture/thread_snapshot.hpp>
#include <gputap/os/thread_reader.hpp>
#include <gputap/record/session/thread_log.hpp>

#include <poll.h>

#include <thread>

#include "record/rig.hpp"

namespace gputap::test {
namespace {

struct look_list : capture_visitor {
  using detail_records = detail::record_list<detail::thread_snapshot>;
  void threads(const detail::thread_snapshot& snapshot) { times_ns.push_back(snapshot.time_ns); }

  std::ptrdiff_t between(std::uint64_t from_ns, std::uint64_t to_ns) const {
    return std::ranges::count_if(times_ns,
                                 [&](std::uint64_t ns) { return ns > from_ns && ns < to_ns; });
  }
  std::vector<std::uint64_t> times_ns;
};

TEST_CASE_FIXTURE(rig,
                  "threads are looked at once a second, and closely while a frame is overdue") {
  std::vector<std::chrono::nanoseconds> rhythm{16ms};
  SUBCASE("among even frames") {}
  SUBCASE("among bursts") { rhythm = {1ms, 15ms}; }
  recording run{in_virtual_time};
  const auto frame = [&](std::chrono::nanoseconds length) {
    GPUTAP_FRAME();
    gpu.advance(length);
    return gpu.now_ns();
  };
  const auto play = [&](int rounds) {
    for (int i = 0; i < rounds; ++i) std::ranges::for_each(rhythm, frame);
    return gpu.now_ns();
  };
  const std::uint64_t settled_ns = play(125);
  const std::uint64_t steady_ns = play(625);
  const std::uint64_t hitch_ns = frame(60ms);
  const std::uint64_t between_ns = play(20);
  const std::uint64_t short_hitch_ns = frame(25ms);
  const std::uint64_t before_pause_ns = play(20);
  const std::uint64_t pause_ns = frame(60s);
  REQUIRE(run.stop());

  look_list looks;
  REQUIRE(capture::open(path)->visit(looks));
  CHECK(looks.between(settled_ns, steady_ns) >= 9);
  CHECK(looks.between(settled_ns, steady_ns) <= 11);
  CHECK(looks.between(steady_ns, hitch_ns) >= 4);
  CHECK(looks.between(between_ns, short_hitch_ns) >= 2);
  CHECK(looks.between(before_pause_ns, pause_ns) <= 30);
}

TEST_CASE("looks that cost much grow rare") {
  constexpr std::uint64_t cost_ns = 5'000'000;
  constexpr std::uint64_t length_ns = 100 * detail::ns_per_second;
  detail::overdue_watch watch;
  std::uint64_t spent_ns = 0;
  // Each second has 50 frames of 10 ms, and one of 500.
  for (std::uint64_t now_ns = 1; now_ns < length_ns; now_ns += 1'000'000) {
    const std::uint64_t into_ns = now_ns % detail::ns_per_second;
    const std::uint64_t frame = std::min<std::uint64_t>(into_ns / 10'000'000, 50);
    const detail::overdue_watch::frames_so_far frames{
        now_ns / detail::ns_per_second * 51 + frame + 1, into_ns - frame * 10'000'000, 10'000'000};
    if (watch.step(now_ns, frames) == detail::overdue_watch::look::none) continue;
    watch.charge(now_ns, cost_ns);
    spent_ns += cost_ns;
  }
  CHECK(spent_ns > length_ns / 200);
  CHECK(spent_ns < length_ns / 90);
}

TEST_CASE("a watch that is alerted does not poll, and still sees a late frame become overdue") {
  constexpr std::uint64_t ms = 1'000'000;
  detail::overdue_watch watch;
  std::uint64_t frame = 0;
  while (++frame < 400) {
    const std::uint64_t now_ns = frame * 10 * ms + ms;
    watch.step(now_ns, {frame, ms, 10 * ms, /*is_alerted=*/true});
  }
  const std::uint64_t begin_ns = frame * 10 * ms;
  CHECK(watch.due_ns() > begin_ns + 25 * ms);
  watch.step(begin_ns + 11 * ms, {frame, 11 * ms, 10 * ms, /*is_alerted=*/true});
  CHECK(watch.due_ns() == begin_ns + 12 * ms);
  CHECK(watch.step(watch.due_ns(), {frame, 12 * ms, 0, true}) ==
        detail::overdue_watch::look::first);
}

TEST_CASE("a watch polls again once the alerts have stopped") {
  constexpr std::uint64_t ms = 1'000'000;
  constexpr std::uint64_t lasts_ns = detail::overdue_watch::alert_lasts_ns;
  detail::overdue_watch watch;
  std::uint64_t now_ns = 10 * ms;
  const auto steps_in = [&](std::uint64_t length_ns) {
    int steps = 0;
    for (const std::uint64_t end_ns = now_ns + length_ns; now_ns < end_ns; ++steps) {
      now_ns = std::min(watch.due_ns(), end_ns);
      watch.step(now_ns, {now_ns / (10 * ms), ms, 10 * ms});
    }
    return steps;
  };
  watch.step(now_ns, {1, ms, 10 * ms, /*is_alerted=*/true});
  CHECK(steps_in(lasts_ns) < 12);
  CHECK(steps_in(lasts_ns) > 100);
}

TEST_CASE("a thread with descriptors of its own opens each thread's files once") {
  std::jthread{[] {
    const detail::own_descriptor_table own;
    const std::optional<int> first = detail::own_descriptor_table::take_spare_number();
    if (!first) return skip("this kernel gives a thread no descriptors of its own");
    detail::task_files files;
    detail::task_files::slot kept;
    const std::string text{files.text_of(getpid(), "comm", kept)};
    CHECK_FALSE(text.empty());
    CHECK(kept == *first - 1);
    CHECK(files.text_of(getpid(), "no such file", kept) == text);
    files.release(kept);
    CHECK(files.text_of(getpid(), "stat", kept).starts_with(std::to_string(getpid())));
    CHECK(kept == *first - 1);
    for (int round = 0; round < 2; ++round)
      CHECK(std::ranges::count(files.thread_ids(), gettid()) == 1);
  }}.join();
}

TEST_CASE("a system call tells what a thread waits for") {
  using enum thread_activity;
  const auto in_call = [](long number, const char* arguments = " 0x3 0x0") {
    return detail::activity_in(std::to_string(number) + arguments);
  };
  CHECK(detail::activity_in("running") == runnable);
  CHECK(detail::activity_in("") == unknown);
  CHECK(in_call(SYS_futex, " 0x7f10 0x80 0x0 0x0 0x0") == lock);
  CHECK(in_call(SYS_futex, " 0x7f10 0x89 0x0 0x7ffd20 0x0") == timed_lock);
  CHECK(in_call(SYS_clock_nanosleep) == sleep);
  CHECK(in_call(SYS_pselect6, " 0x0 0x0") == sleep);
  CHECK(in_call(SYS_pselect6) == event);
  CHECK(in_call(SYS_ioctl) == driver);
  CHECK(in_call(-1) == file);
}

TEST_CASE("a real thread that reads a pipe is seen to wait for an event, and later left out") {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const std::jthread reader{[&] {
    pthread_setname_np(pthread_self(), "pipe) R eader");
    char byte = 0;
    CHECK(read(ends[0], &byte, 1) == 0);
    close(ends[0]);
  }};
  const auto find_in = [](const std::vector<thread_status>& all) {
    const auto found = std::ranges::find(all, "pipe) R eader", &thread_status::name);
    return found == all.end() ? thread_status{} : *found;
  };
  std::optional<detail::thread_reader> threads;
  thread_status seen;
  for (int tries = 0; tries < 2000 && seen.activity != thread_activity::event; ++tries) {
    std::this_thread::sleep_for(5ms);
    seen = find_in(threads.emplace().read(1, /*finds_new=*/true));
  }
  CHECK(seen.activity == thread_activity::event);
  CHECK(seen.times.running_ns > 0);
  CHECK(find_in(threads.value().read(10 * detail::ns_per_second, /*finds_new=*/true)).tid == 0);
  close(ends[1]);
}

TEST_CASE("a thread that comes and goes between two looks is unlisted, and no other is") {
  constexpr std::uint64_t work_ns = 50'000'000;
  const auto work = [] {
    const std::uint64_t until_ns = detail::clock_ns(CLOCK_THREAD_CPUTIME_ID) + work_ns;
    while (detail::clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns) continue;
  };
  detail::thread_reader threads;
  const auto look = [&] {
    threads.read(1, /*finds_new=*/true);
    return threads.unlisted_ns();
  };
  const std::uint64_t before_ns = look();
  work();
  std::thread{work}.join();
  std::thread{[&] {
    pthread_setname_np(pthread_self(), "gputap");
    work();
    const std::uint64_t gained_ns = look() - before_ns;
    CHECK(gained_ns > work_ns * 9 / 10);
    CHECK(gained_ns < work_ns * 19 / 10);
  }}.join();
}

TEST_CASE("a real thread is idle in poll, and not while it waits for a lock") {
  detail::thread_log log{{}};
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  std::mutex mutex;
  std::unique_lock held{mutex};
  std::atomic<std::int32_t> tid{0};
  std::thread app{[&] {
    tid = gettid();
    pollfd input{.fd = ends[0], .events = POLLIN, .revents = 0};
    poll(&input, 1, -1);
    const std::lock_guard lock{mutex};
  }};
  // The looker has the name of gputap's threads, and the test's own thread waits for it.
  std::thread{[&] {
    pthread_setname_np(pthread_self(), "gputap");
    const auto becomes = [&](bool idle) {
      for (int i = 0; i < 10'000; ++i) {
        if (log.is_idle(tid, 1) == idle) return true;
        std::this_thread::sleep_for(1ms);
      }
      return false;
    };
    CHECK(becomes(true));
    CHECK(write(ends[1], "", 1) == 1);
    std::this_thread::sleep_for(20ms);
    CHECK(becomes(false));
  }}.join();
  held.unlock();
  app.join();
  std::ranges::for_each(ends, close);
}

}  // namespace
}  // namespace gputap::test
