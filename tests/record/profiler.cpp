// Starting, sampling and stopping, and what happens when one of them fails.
#include <gputap/analysis/intervals.hpp>
#include <gputap/region.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include <sys/wait.h>

#include <thread>

#include "record/rig.hpp"

namespace gputap::test {
namespace {

std::string refusal_of(const profiler_options& options) {
  const std::optional<error> refused = recording::refusal(options);
  REQUIRE(refused);
  GPUTAP_FRAME();  // The app carries on.
  GPUTAP_SCOPE("after a failed start");
  return refused->message();
}

// Registered before the recorder's own handlers, so it runs while they hold the recorder's lock.
[[maybe_unused]] const int scope_at_fork =
    pthread_atfork([] { GPUTAP_SCOPE_DYNAMIC("at fork"); }, nullptr, nullptr);

// Returns the child's exit status.
int in_child(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(WIFEXITED(status));
  return WEXITSTATUS(status);
}

TEST_CASE_FIXTURE(rig, "a process that has blanked its arguments keeps the kernel's name") {
  char blank = '\0';
  char* const name = std::exchange(program_invocation_short_name, &blank);
  recording run{in_virtual_time};
  program_invocation_short_name = name;
  CHECK(stop(run).info.process + "\n" == read_file("/proc/self/comm"));
}

TEST_CASE_FIXTURE(rig, "a start that fails says why, and what to do") {
  CHECK(refusal_of({.output = folder / "none/run.gputap"}) ==
        "Cannot open " + folder / "none/run.gputap" +
            ": No such file or directory. Create its folder, or choose another `output`.");
  CHECK_CONTAINS(refusal_of({.output = folder.path()}), "Give `output` the name of a file");
  CHECK_CONTAINS(refusal_of({.output = "/dev/full"}), "No space left on device. Free some space");
  CHECK_CONTAINS(refusal_of({.output = "", .flight = flight_options{}}), "`output` is empty");
  CHECK_CONTAINS(refusal_of({.output = path, .ring_bytes = 16}), "`ring_bytes` is 16. Choose from");
  CHECK_CONTAINS(refusal_of({.output = path, .max_threads = 0}), "`max_threads` is 0");
  CHECK_CONTAINS(refusal_of({.output = path, .sample_period = -1ms}), "`sample_period` is -1");
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  CHECK_CONTAINS(refusal_of({.output = path}), "Keep the pipe's reader running");
  CHECK_FALSE(recording::refusal({.output = folder / "fine.gputap"}));
}

TEST_CASE_FIXTURE(rig, "a second start is refused, and harms neither file") {
  write_file(folder / "old.gputap", "precious");
  recording run{in_virtual_time};
  CHECK_CONTAINS(refusal_of({.output = folder / "old.gputap"}), "another profiler is running");
  CHECK_CONTAINS(refusal_of(in_virtual_time), "another profiler is running");
  CHECK(read_file(folder / "old.gputap") == "precious");
  CHECK(stop(run).named("after a failed start").size() == 2);
}

TEST_CASE_FIXTURE(rig, "only a capture or an empty file is replaced, and its mode stays") {
  write_file(path, "#!/bin/sh\n");
  CHECK(recording::refusal(in_virtual_time).value().code == std::errc::file_exists);
  CHECK(read_file(path) == "#!/bin/sh\n");

  constexpr auto mode = std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
  write_file(path, "");
  std::filesystem::permissions(path, mode);
  for (int start = 0; start < 2; ++start) CHECK_FALSE(recording::refusal(in_virtual_time));
  CHECK(std::filesystem::status(path).permissions() == mode);
}

TEST_CASE_FIXTURE(rig, "a capture replaces a longer one, even before it is finished") {
  {
    const recording run{in_virtual_time};
    for (int i = 0; i < 10'000; ++i) {
      GPUTAP_SCOPE("old");
    }
  }
  CHECK(played{path}.scopes.size() == 10'000);
  recording run{in_virtual_time};
  CHECK(played{path}.scopes.empty());
  GPUTAP_SCOPE("open");
  gpu.advance(50ms);
  const played so_far{path};
  CHECK(so_far.outline() == "open 0-unfinished\n");
  CHECK(so_far.info.damage);
  CHECK_FALSE(stop(run).info.damage);
  CHECK(std::filesystem::file_size(path) < 1000);
}

TEST_CASE_FIXTURE(rig, "a pipe that closes gives an error from stop, and no SIGPIPE") {
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  recording run{in_virtual_time};
  close(reader);
  for (int i = 0; i < 3; ++i) {
    GPUTAP_SCOPE("unheard");
    gpu.advance(100ms);
  }
  REQUIRE(run.problems().size() == 1);
  for (int call = 0; call < 2; ++call) {
    const result<> stopped = run.stop();
    REQUIRE_FALSE(stopped);
    CHECK(stopped.error().code == std::errc::broken_pipe);
  }
}

TEST_CASE_FIXTURE(rig,
                  "sampled counters equal the ground truth, beside regions on the same source") {
  const shared_source counters =
      share(select(perf_pmu{gpu.kernel()}, {"i915/rcs0-busy/", "i915/rcs9-busy/"}));
  recording run{in_virtual_time, counters};
  for (int frame = 0; frame < 100; ++frame) {
    measurement cost;
    region region{counters, cost};
    gpu.submit({.fixed = 4ms}).wait();
    region.end();
    CHECK(cost["i915/rcs0-busy/"] == 4e6);
    gpu.advance(6ms);
  }
  gpu.advance(10ms);
  const played capture = stop(run);

  REQUIRE(capture.info.counter_sets.size() == 1);
  CHECK(capture.info.counter_sets[0] == counters.layout()->counters);
  REQUIRE(capture.samples.size() == 12);  // At the start, each 100 ms, and at the stop.
  detail::interval_tracker intervals{capture.info};
  intervals.next(0, capture.samples[0]);
  for (std::size_t i = 1; i <= 10; ++i) {
    CHECK((*intervals.next(0, capture.samples[i]))[0].value == 40e6);
    CHECK(capture.samples[i][0].time_ns == capture.info.begin_ns + i * 100'000'000);
  }
  REQUIRE(capture.info.problems.size() == 1);
  CHECK_CONTAINS(capture.info.problems[0].message(), "i915/rcs9-busy/");
  CHECK(run.problems().size() == 1);
}

struct throwing_source {
  static std::vector<counter_info> counters() { return {{.name = "bad"}}; }
  static result<lease> enable(const selection& /*wanted*/) { return lease{counters()}; }
  static result<> read(std::span<reading> /*out*/) { throw std::runtime_error{"no firmware"}; }
};

TEST_CASE_FIXTURE(rig, "a source that throws ends sampling, and scopes carry on") {
  recording run{in_virtual_time, throwing_source{}};
  gpu.advance(300ms);
  {
    GPUTAP_SCOPE("kept");
  }
  const played capture = stop(run);
  CHECK(capture.scopes.size() == 1);
  CHECK(capture.samples.empty());
  REQUIRE(capture.info.problems.size() == 1);
  CHECK_CONTAINS(capture.info.problems[0].cause, "no firmware");
}

TEST_CASE_FIXTURE(rig, "stopping and starting is safe while threads record") {
  in_real_time.ring_bytes = smallest_ring;
  std::atomic<int> rounds{0};
  const auto record = [&](const std::stop_token& token) {
    while (!token.stop_requested()) {
      GPUTAP_FRAME();
      GPUTAP_STAGES(pass, "first");
      GPUTAP_STAGE(pass, "second");
      GPUTAP_SCOPE_DYNAMIC("inner");
      if (++rounds % 64 == 0) std::this_thread::yield();
    }
  };
  const std::array<std::jthread, 2> threads{std::jthread{record}, std::jthread{record}};
  for (int cycle = 0; cycle < 30; ++cycle) {
    recording run{in_real_time};
    for (const int until = rounds + 200; rounds < until;) std::this_thread::yield();
    const played capture = stop(run);
    CHECK_FALSE(capture.named("inner").empty());
    CHECK(capture.lost(lost_item::scope, loss_cause::not_nested) == 0);
  }
}

TEST_CASE_FIXTURE(rig, "a forked child records nothing, and leaves the parent's capture alone") {
  std::optional<recording> run{std::in_place, in_real_time};
  {
    GPUTAP_SCOPE("parent");
    CHECK(in_child([&] {
            {
              GPUTAP_SCOPE("child");
            }
            const bool stopped = static_cast<bool>(run->stop());
            run.reset();
            return stopped ? 0 : 1;
          }) == 0);
  }
  const played capture = stop(*run);
  CHECK(capture.scopes.size() == 1);
  CHECK(capture.only("parent").ending == scope_ending::ended);
}

TEST_CASE_FIXTURE(rig, "a forked child may start a profiler of its own, on another file") {
  recording run{in_virtual_time};
  {
    GPUTAP_SCOPE("parent");
  }
  CHECK(in_child([&] {
          const std::optional<error> same_file = recording::refusal(in_virtual_time);
          if (!same_file || !contains(same_file->cause, "another process")) return 1;
          const recording own{{.output = folder / "child.gputap", .clock = gpu.clock()}};
          GPUTAP_SCOPE("child");
          return 0;
        }) == 0);
  CHECK(stop(run).outline() == "parent 0-0\n");
  CHECK(played{folder / "child.gputap"}.outline() == "child 0-0\n");
}

}  // namespace
}  // namespace gputap::test
