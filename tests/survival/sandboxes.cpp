// Apps that close every descriptor, or forbid the opening of files.
#include <gputap/trigger.hpp>

#include "support/sandbox.hpp"
#include "survival/host.hpp"

namespace gputap::test {
namespace {

void frames_on_two_threads() {
  const auto some = [] {
    for (int i = 0; i < 5; ++i) {
      GPUTAP_FRAME();
      GPUTAP_SCOPE_DYNAMIC("frame " + std::to_string(i));
      std::this_thread::sleep_for(2ms);
    }
  };
  some();
  std::jthread{some}.join();
}

// It reads and closes a descriptor, as real sources do.
struct file_source {
  detail::descriptor<linux_kernel> file{{}, linux_kernel::open("/dev/zero", O_RDONLY)};

  static std::vector<counter_info> counters() { return {{.name = "zero"}}; }
  static result<lease> enable(const selection& /*wanted*/) { return lease{counters()}; }
  static result<> read(std::span<reading> out) {
    out[0] = 0;
    return {};
  }
};

TEST_CASE("a program that closes all descriptors" * doctest::skip()) {
  profiler run =
      start({.output = "run.gputap", .sample_period = 1ms, .crash_ring = "ring"}, file_source{});
  frames_on_two_threads();
  const int own = 3;
  constexpr int last = 1020;
  for (int round = 0; round < 20; ++round) {
    REQUIRE(close_range(own, UINT_MAX, 0) == 0);
    REQUIRE(open("own", O_RDWR | O_CREAT | O_APPEND, 0600) == own);
    for (int fd = own + 1; fd <= last; ++fd) dup2(own, fd);
    GPUTAP_FRAME();
    empty_scopes(20'000);
  }
  CHECK(run.stop());
  CHECK_CONTAINS(run.problems().at(0).cause, "the app has closed their descriptors");
  for (int fd = own; fd <= last; ++fd) REQUIRE(close(fd) == 0);
}

TEST_CASE_FIXTURE(host,
                  "an app that closes all descriptors loses no event, and no file of its own") {
  REQUIRE(run_program("a program that closes all descriptors") == 0);
  CHECK(read_file(folder / "own").empty());
  const played capture{path};
  CHECK_FALSE(capture.info.damage);
  CHECK(capture.frame_starts.size() == 30);
  CHECK(capture.losses.empty());
}

TEST_CASE_FIXTURE(host, "a file that is opened on a closed descriptor's number is left alone") {
  detail::checked_descriptor kept{open("/dev/null", O_RDONLY | O_CLOEXEC)};
  const int number = kept.get();
  const int other = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  REQUIRE(dup2(other, number) == number);
  CHECK(kept.get() == -EBADF);
  kept.close();
  CHECK(close(number) == 0);
  close(other);
}

TEST_CASE_FIXTURE(host, "a thread gets its wait for a CPU again after its descriptor is closed") {
  detail::scheduler_statistics statistics;
  int asked = 0;
  for (int frame = 0; frame < 8; ++frame) {
    statistics.read([&] { ++asked; });
    if (!statistics.wants_file()) continue;
    detail::checked_descriptor file{open("/dev/null", O_RDONLY | O_CLOEXEC)};
    if (asked == 1) close(file.get());
    statistics.give(std::move(file));
  }
  CHECK(asked == 2);
}

TEST_CASE_FIXTURE(host,
                  "a flight recorder saves after the app has lowered its limit on descriptors") {
  in_real_time.flight.emplace();
  REQUIRE(run_child([&] {
            result<profiler> run = profiler::start(in_real_time, {});
            const rlimit few{64, 64};
            CHILD_REQUIRE(run && setrlimit(RLIMIT_NOFILE, &few) == 0);
            empty_scopes(3);
            trigger();
            CHILD_REQUIRE(run->stop());
          }) == 0);
  CHECK(played{folder / "run-1.gputap"}.scopes.size() == 3);
}

// It ends with `_exit`, since a sanitizer would open files as it looks for leaks.
void record_in_sandbox(const profiler_options& options, bool on_all_threads) {
  result<profiler> run = profiler::start(options);
  CHILD_REQUIRE(run && forbid_opening(on_all_threads));
  frames_on_two_threads();
  trigger();
  const bool can_save = !options.flight || !on_all_threads;
  CHILD_REQUIRE(static_cast<bool>(run->stop()) == can_save);
  CHILD_REQUIRE(can_save || contains(run->stop().error().cause, "seccomp"));
  CHILD_REQUIRE(run->triggers().count == (options.flight ? 1 : 0));
}

TEST_CASE_FIXTURE(host,
                  "an app that forbids opening files after its start lives, and is recorded") {
  in_real_time.crash_ring = ring;
  for (const bool on_all_threads : {false, true}) {
    CAPTURE(on_all_threads);
    in_real_time.flight.reset();
    REQUIRE(run_child([&] { record_in_sandbox(in_real_time, on_all_threads); }) == 0);
    const played capture{path};
    CHECK_FALSE(capture.info.damage);
    CHECK(capture.frame_starts.size() == 10);
    in_real_time.flight.emplace();
    REQUIRE(run_child([&] { record_in_sandbox(in_real_time, on_all_threads); }) == 0);
  }
  CHECK(played{folder / "run-1.gputap"}.frame_starts.size() == 10);
}

}  // namespace
}  // namespace gputap::test
