// Disks that fill or stall, pipes that close or are not read, and descriptors that run out.
#include <gputap/trigger.hpp>

#include <sys/resource.h>

#include "survival/host.hpp"

namespace gputap::test {
namespace {

class lowered_limit {
 public:
  lowered_limit(int resource, rlim_t value) : resource_{resource} {
    getrlimit(resource_, &before_);
    const rlimit lowered{value, before_.rlim_max};
    REQUIRE(setrlimit(resource_, &lowered) == 0);
  }
  lowered_limit(const lowered_limit&) = delete;
  lowered_limit& operator=(const lowered_limit&) = delete;
  ~lowered_limit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

rlim_t first_free_descriptor() {
  const int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
  close(fd);
  return static_cast<rlim_t>(fd);
}

struct disk_host : host {
  int reader = -1;

  ~disk_host() {
    faults::disk_room = -1;
    faults::is_disk_stalled = false;
    if (reader >= 0) close(reader);
  }

  void make_pipe() {
    REQUIRE(mkfifo(path.c_str(), 0600) == 0);
    reader = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    REQUIRE(fcntl(reader, F_SETPIPE_SZ, 4096) > 0);
  }

  // Raises the limit from `value` until a start succeeds. Gives how many failed first.
  int failed_starts(int resource, rlim_t value, rlim_t step, std::errc expected) const {
    const auto before = files();
    const auto descriptors = open_files();
    for (int failures = 0;; ++failures, value += step) {
      CAPTURE(value);
      std::optional<lowered_limit> limit{std::in_place, resource, value};
      result<profiler> started = profiler::start(in_real_time, counting_source{});
      limit.reset();
      if (started) {
        // The profiler's thread may have written more before the limit was lifted.
        const result<> stopped = started->stop();
        if (stopped) CHECK_FALSE(played{path}.info.damage);
        if (!stopped) CHECK((resource == RLIMIT_FSIZE && stopped.error().code == expected));
        return failures;
      }
      CHECK((started.error().code == expected || contains(started.error().cause, "open files")));
      CHECK_CONTAINS(started.error().remedy, " ");
      REQUIRE((files() == before));
      REQUIRE((open_files() == descriptors));
    }
  }

  // None of this may wait for the writer. Gives the scopes that it attempted.
  static std::uint64_t carry_on(const profiler& run) {
    constexpr std::uint64_t each = 20'000;
    empty_scopes(each);
    std::jthread{empty_scopes, each}.join();
    GPUTAP_MARK_DYNAMIC("a new name");
    CHECK(run.problems().empty());
    CHECK(run.saved().empty());
    CHECK(run_child([] { empty_scopes(1); }) == 0);
    return 2 * each;
  }
};

TEST_CASE_FIXTURE(disk_host, "a start that runs out of room or descriptors changes no file") {
  for (const bool has_earlier_files : {false, true}) {
    CAPTURE(has_earlier_files);
    const auto afresh = [&] {
      std::filesystem::remove(path);
      if (has_earlier_files) leave_earlier_files();
    };
    afresh();
    in_real_time.crash_ring.clear();
    CHECK(failed_starts(RLIMIT_FSIZE, 0, 29, std::errc::file_too_large) > 5);
    in_real_time.crash_ring = ring;
    afresh();
    CHECK(failed_starts(RLIMIT_FSIZE, 0, 700'000, std::errc::file_too_large) > 2);
    afresh();
    // The crash ring needs one, and the capture one, in a table that has only two others.
    CHECK(failed_starts(RLIMIT_NOFILE, 0, 1, std::errc::too_many_files_open) == 4);
  }
  CHECK_CONTAINS(read_file(ring + ".old"), "the last crash");
}

TEST_CASE_FIXTURE(disk_host, "a start that fails at its very last step changes no file") {
  leave_earlier_files();
  const auto before = files();
  in_steps.crash_ring = ring;
  SUBCASE("the disk is full") { faults::disk_room = 0; }
  SUBCASE("the clock cannot take the task") {
    in_steps.clock.schedule = [](const virtual_clock::task& /*task*/) { throw 1; };
  }
  SUBCASE("the crash ring has no folder") { in_steps.crash_ring = folder / "none/ring"; }
  CHECK_FALSE(profiler::start(in_steps, {}));
  time.advance(1s);
  CHECK((files() == before));
}

TEST_CASE_FIXTURE(disk_host, "a disk that fills is reported, and the file keeps what fitted") {
  profiler run = start(in_real_time);
  std::optional<lowered_limit> limit;
  std::errc expected = std::errc::no_space_on_device;
  SUBCASE("no space, simulated") { faults::disk_room = 200'000; }
  SUBCASE("the limit on file size, which raises a signal") {
    limit.emplace(RLIMIT_FSIZE, 200'000);
    expected = std::errc::file_too_large;
  }
  const bool was_reported = eventually([&] {
    empty_scopes(500);
    return !run.problems().empty();
  });
  limit.reset();
  REQUIRE(was_reported);
  empty_scopes(100'000);
  const result<> stopped = run.stop();
  REQUIRE_FALSE(stopped);
  CHECK(stopped.error().code == expected);
  CHECK(run.problems() == std::vector{stopped.error()});
  const played capture{path};
  CHECK(capture.info.damage);
  CHECK(capture.scopes.size() > 4000);
}

TEST_CASE_FIXTURE(disk_host, "a flight recorder with no room or no descriptor saves later") {
  in_steps.flight = {.cool_down = 0s};
  profiler run = start(in_steps);
  const auto trigger_now = [&] {
    empty_scopes(100);
    trigger();
    time.advance(100ms);
  };
  faults::disk_room = 300;
  trigger_now();
  faults::disk_room = -1;
  {
    const lowered_limit limit{RLIMIT_NOFILE, first_free_descriptor()};
    trigger_now();
  }
  CHECK(files().empty());
  trigger_now();
  REQUIRE(run.saved() == std::vector{folder / "run-1.gputap"});
  CHECK(played{run.saved()[0]}.scopes.size() == 300);
  REQUIRE(run.problems().size() == 2);
  CHECK(run.problems()[1].code == std::errc::too_many_files_open);
  CHECK(run.stop().error().code == std::errc::no_space_on_device);
}

TEST_CASE_FIXTURE(disk_host, "with no descriptor left, a running profiler records and stops") {
  profiler run = start(in_real_time);
  result<> stopped;
  {
    const lowered_limit limit{RLIMIT_NOFILE, 0};
    std::jthread{[] {
      errno = EDOM;
      GPUTAP_FRAME();
      GPUTAP_PLOT("errno", errno);
    }}.join();
    stopped = run.stop();
  }
  REQUIRE(stopped);
  const played capture{path};
  CHECK(capture.plots.at(0).value == EDOM);
  CHECK_FALSE(capture.frame_starts.at(0).times.run_queue_ns);
}

TEST_CASE_FIXTURE(disk_host, "a pipe that closes is reported, whichever thread writes to it") {
  make_pipe();
  profiler_options options = in_real_time;
  SUBCASE("the profiler's") {}
  SUBCASE("the app's") { options = in_steps; }
  profiler run = start(options);
  close(std::exchange(reader, -1));
  REQUIRE(eventually([&] {
    empty_scopes(1);
    time.advance(50ms);
    return !run.problems().empty();
  }));
  CHECK(run.stop().error().code == std::errc::broken_pipe);
  sigset_t pending;
  sigpending(&pending);
  CHECK(sigismember(&pending, SIGPIPE) == 0);
}

TEST_CASE_FIXTURE(disk_host, "a stalled disk blocks nothing, and what it costs is counted") {
  profiler run = start(in_real_time);
  faults::is_disk_stalled = true;
  empty_scopes(1);
  REQUIRE(eventually([] { return faults::is_write_stuck.load(); }));
  const std::uint64_t attempted = 1 + carry_on(run);
  faults::is_disk_stalled = false;
  const played capture = stop(run);
  CHECK(capture.lost(lost_item::scope, loss_cause::ring_full) > 0);
  CHECK(scopes_accounted_for(capture) == attempted);
}

TEST_CASE_FIXTURE(disk_host, "a stop gives up on a stalled disk, and the file is finished later") {
  std::string finished = path;
  SUBCASE("streaming") {}
  SUBCASE("a flight recorder") {
    in_real_time.flight.emplace();
    finished = folder / "run-1.gputap";
  }
  in_real_time.stall_timeout = 50ms;
  counting_source source;
  const std::weak_ptr<int> token = source.token;
  {
    profiler run = start(in_real_time, std::move(source));
    faults::is_disk_stalled = true;
    empty_scopes(1);
    trigger();
    REQUIRE(eventually([] { return faults::is_write_stuck.load(); }));
    carry_on(run);
    const result<> stopped = run.stop();
    REQUIRE_FALSE(stopped);
    CHECK_CONTAINS(stopped.error().message(), "it has accepted no data for 50 ms. Check its disk");
    CHECK(run.stop().error() == stopped.error());
    CHECK(run.problems() == std::vector{stopped.error()});
    CHECK(token.expired());
  }
  const profiler_options next{.output = "/dev/null", .clock = time.get()};
  CHECK_FALSE(profiler::start(next, {}));
  faults::is_disk_stalled = false;
  REQUIRE(eventually([&] { return static_cast<bool>(profiler::start(next, {})); }));
  const played capture{finished};
  CHECK_FALSE(capture.info.damage);
  CHECK_FALSE(capture.scopes.empty());
  // Later tests fork, which a sanitizer allows only without other threads.
  REQUIRE(eventually([] { return !has_thread_named("gputap"); }));
}

TEST_CASE("a program whose disk stalls" * doctest::skip()) {
  static const profiler run = start({.stall_timeout = 50ms});
  faults::is_disk_stalled = true;
  empty_scopes(1);
  REQUIRE(eventually([] { return faults::is_write_stuck.load(); }));
}

TEST_CASE_FIXTURE(disk_host, "a program exits though its disk has stalled") {
  CHECK(run_program("a program whose disk stalls") == 0);
  CHECK(played{path}.info.damage);
}

TEST_CASE_FIXTURE(disk_host, "a pipe that is read late blocks nothing, and gets a whole capture") {
  make_pipe();
  profiler run = start(in_real_time);
  std::uint64_t attempted = carry_on(run);
  std::this_thread::sleep_for(100ms);
  attempted += carry_on(run);
  std::string bytes;
  fcntl(reader, F_SETFL, 0);
  std::jthread draining{[&] {
    std::array<char, 4096> part{};
    for (ssize_t got = 0; (got = read(reader, part.data(), part.size())) > 0;) {
      bytes.append(part.data(), static_cast<std::size_t>(got));
    }
  }};
  CHECK(run.stop());
  draining.join();
  write_file(folder / "piped.gputap", bytes);
  const played capture{folder / "piped.gputap"};
  CHECK_FALSE(capture.info.damage);
  CHECK(capture.lost(lost_item::scope, loss_cause::ring_full) > 0);
  CHECK(scopes_accounted_for(capture) == attempted);
}

TEST_CASE_FIXTURE(disk_host, "a stop, and the next start, give up on a pipe that is never read") {
  make_pipe();
  in_steps.stall_timeout = 50ms;
  profiler run = start(in_steps);
  carry_on(run);
  CHECK(run.stop().error().code == std::errc::timed_out);
  const int writer = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
  while (write(writer, "x", 1) == 1) continue;
  close(writer);
  const result<profiler> next = profiler::start(in_steps, {});
  REQUIRE_FALSE(next);
  CHECK(next.error().code == std::errc::timed_out);
  CHECK_CONTAINS(profiler::start({.stall_timeout = 0s}, {}).error().cause, "`stall_timeout` is 0");
}

}  // namespace
}  // namespace gputap::test
