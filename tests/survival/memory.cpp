// Fails the Nth allocation, for every N.
#include <gputap/gpu_span.hpp>
#include <gputap/measured_scope.hpp>
#include <gputap/one_shot.hpp>
#include <gputap/os/snapshot_kernel.hpp>
#include <gputap/sources/sysfs_sensors.hpp>
#include <gputap/trigger.hpp>

#include "survival/host.hpp"

namespace gputap::test {
namespace {

// Calls `attempt(N)` for N = 1, 2 and so on, until one has met no failure. Gives that N.
std::int64_t for_each_allocation(const std::function<void(std::int64_t)>& attempt) {
  for (std::int64_t nth = 1;; ++nth) {
    CAPTURE(nth);
    faults::has_failed = false;
    attempt(nth);
    if (!faults::has_failed) return nth;
  }
}

// The test itself may allocate nothing while one of these lives.
struct failing_allocation {
  explicit failing_allocation(std::int64_t nth) { faults::allocations_left = nth; }
  failing_allocation(const failing_allocation&) = delete;
  failing_allocation& operator=(const failing_allocation&) = delete;
  ~failing_allocation() { faults::allocations_left = 0; }
};

struct starved_host : host {
  any_source measured = counting_source{};
  measurement cost;

  starved_host() { const region sizes_the_measurement{measured, cost}; }

  void one_of_everything() {
    GPUTAP_THREAD_NAME("a thread with a long name");
    GPUTAP_FRAME();
    GPUTAP_STAGES(pass, "the first of two stages");
    GPUTAP_STAGE(pass, "the second of two stages");
    GPUTAP_SCOPE_DYNAMIC("a name that is given at run time");
    GPUTAP_MARK("the only mark that there is");
    GPUTAP_PLOT_DYNAMIC("the only plot that there is", 1);
    gpu_span::issue("the only span on the GPU", "the only queue of the GPU").finish(1, 2);
    GPUTAP_MEASURED_SCOPE("a scope that is measured", measured, cost);
  }

  static void check_everything(const played& capture, std::uint64_t times) {
    CHECK(scopes_accounted_for(capture) == 4 * times);
    CHECK(capture.frame_starts.size() + capture.lost(lost_item::frame) == times);
    CHECK(capture.marks.size() + capture.lost(lost_item::mark) == times);
    CHECK(capture.plots.size() + capture.lost(lost_item::plot) == times);
    CHECK(capture.spans.size() + capture.lost(lost_item::gpu_span) == times);
    CHECK(capture.measurements.size() + capture.lost(lost_item::measurement) ==
          capture.named("a scope that is measured").size());
  }

  // A whole run, from a start over earlier files to its end.
  void live(const profiler_options& options, std::int64_t nth) {
    for (const auto& entry : std::filesystem::directory_iterator{folder.path()}) {
      std::filesystem::remove(entry);
    }
    leave_earlier_files();
    const auto before = files();
    any_source sources = counting_source{};
    std::optional<failing_allocation> failing{std::in_place, nth};
    result<profiler> run = profiler::start(options, std::move(sources));
    for (int frame = 0; frame < 2; ++frame) {
      one_of_everything();
      time.advance(60ms);
    }
    trigger();
    const result<> stopped = run ? run->stop() : result<>{};
    failing.reset();

    for (const std::string& file : open_files()) CHECK_FALSE(file.starts_with(folder.path()));
    if (!run || !stopped) {
      REQUIRE(faults::has_failed);
      CHECK((run ? stopped.error() : run.error()).code == std::errc::not_enough_memory);
    }
    if (!run) {
      CHECK((files() == before));
    } else if (stopped) {
      check_everything(played{options.flight ? run->saved().at(0) : path}, 2);
    } else if (!options.flight) {
      CHECK(played{path}.info.damage);
    } else {
      CHECK(files().size() == 2 + run->saved().size());  // No draft is left.
    }
  }
};

TEST_CASE_FIXTURE(starved_host, "a program that runs out of memory" * doctest::skip()) {
  const auto with = [&](const profiler_options& options) {
    return for_each_allocation([&](std::int64_t nth) { live(options, nth); });
  };
  CHECK(with(in_steps) > 50);  // The first start in a process allocates more than later ones.
  in_real_time.crash_ring = in_steps.crash_ring = ring;
  CHECK(with(in_real_time) > 50);
  in_steps.flight.emplace();
  CHECK(with(in_steps) > 50);
  faults::keeps_failing = true;
  CHECK(with(in_steps) > 50);
  CHECK(with(in_real_time) > 50);

  const std::size_t descriptors = open_files().size();
  CHECK(for_each_allocation([&](std::int64_t nth) {
          const failing_allocation failing{nth};
          static_cast<void>(profiler::start(in_real_time));  // With the default sources.
        }) > 50);
  CHECK(open_files().size() == descriptors);
  write_file("./finished", "yes");
}

TEST_CASE_FIXTURE(host, "any allocation may fail in a start, a scope, the sampler or a stop") {
  CHECK(run_program("a program that runs out of memory") == 0);
  CHECK(read_file(folder / "finished") == "yes");
}

TEST_CASE_FIXTURE(host, "any allocation may fail while a start builds its error") {
  in_steps.output = folder / "none/run.gputap";
  CHECK(for_each_allocation([&](std::int64_t nth) {
          any_source none;
          std::optional<failing_allocation> failing{std::in_place, nth};
          const result<profiler> run = profiler::start(in_steps, std::move(none));
          failing.reset();
          REQUIRE_FALSE(run);
          CHECK(run.error().code == (faults::has_failed ? std::errc::not_enough_memory
                                                        : std::errc::no_such_file_or_directory));
        }) > 3);
}

// The default sources find nothing to list on a machine with no GPU.
TEST_CASE("any allocation may fail while a GPU's sensors are listed") {
  const scratch_folder machine;
  write_file(machine / "0000:03:00.0/gpu_busy_percent", "40\n");
  std::filesystem::create_symlink("amdgpu", machine / "0000:03:00.0/driver");
  std::filesystem::create_directories(machine / "sys/class/drm/card0");
  std::filesystem::create_symlink(machine / "0000:03:00.0", machine / "sys/class/drm/card0/device");
  const sysfs_sensors sensors{snapshot_kernel{machine.path()}};
  std::size_t listed = 0;
  for_each_allocation([&](std::int64_t nth) {
    const failing_allocation failing{nth};
    try {
      listed = sensors.counters().size();
    } catch (const std::bad_alloc&) {
      listed = 0;
    }
  });
  CHECK(listed == 2);  // sysfs/busy and gpu.busy.
}

TEST_CASE_FIXTURE(host, "a thread that found no memory for a ring gets one later") {
  profiler run = start(in_steps);
  for (std::size_t i = 0; i < detail::directory::threads_prepared_for; ++i) {
    std::jthread{[] { GPUTAP_THREAD_NAME(""); }}.join();
  }
  {
    const failing_allocation failing{1};
    empty_scopes(1);
  }
  time.advance(50ms);
  empty_scopes(1);
  const played capture = stop(run);
  CHECK(capture.lost(lost_item::scope, loss_cause::no_ring) == 1);
  CHECK(capture.scopes.size() == 1);
}

TEST_CASE("any allocation may fail in a one-shot trace, and the next one works") {
  CHECK(for_each_allocation([](std::int64_t nth) {
          one_shot shot{counting_source{}, {.timeout = 1h, .buffer_bytes = 4096}};
          const auto trace = [&] {
            GPUTAP_ONE_SHOT(shot);
            shot.flag("a batch with a long name", [] { return true; });
          };
          const auto has_ended = [&] { return shot.take() || !shot.problems().empty(); };
          REQUIRE(shot.arm());
          {
            const failing_allocation failing{nth};
            trace();
            while (!faults::has_failed && !shot.take()) std::this_thread::yield();
          }
          if (!faults::has_failed) return;
          REQUIRE(eventually(has_ended));
          REQUIRE(shot.arm());
          trace();
          CHECK(eventually([&] { return shot.take().has_value(); }));
        }) > 3);
}

TEST_CASE_FIXTURE(host, "a forked child with no memory can drop the profiler that it inherits") {
  std::optional<profiler> run = start(in_real_time);
  CHECK(run_child([&] {
          const failing_allocation failing{1};
          run.reset();
          CHILD_REQUIRE(faults::has_failed);
        }) == 0);
  CHECK_FALSE(stop(*run).info.damage);
}

}  // namespace
}  // namespace gputap::test
