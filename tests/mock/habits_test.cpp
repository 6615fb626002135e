// What real drivers do, as the simulated ones copy it, and the threads that the clock reports.
#include <gputap/mock/mock.hpp>

#include <doctest/doctest.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "mock/units.hpp"

using namespace gputap;
using namespace std::chrono_literals;

namespace {

// A context whose GPU clock, like `now`, counts from 0.
struct driver_rig {
  explicit driver_rig(mock::gl_options options, const mock::gpu_options& hardware = {})
      : gpu{hardware}, context{gpu, from_zero(std::move(options))} {
    context.make_current();
    call("glGenQueries", 4, names.data());
  }

  static mock::gl_options from_zero(mock::gl_options options) {
    options.first_ticks = 0;
    return options;
  }

  template <class Result = void, class... Arguments>
  static Result call(const char* name, Arguments... arguments) {
    return reinterpret_cast<Result (*)(Arguments...)>(mock::gl_context::load(name))(arguments...);
  }

  void stamp(std::size_t query) const { call("glQueryCounter", names.at(query), 0x8e28U); }
  std::uint64_t read(std::size_t query, std::uint32_t what = 0x8866) const {
    std::uint64_t value = UINT64_MAX;
    call("glGetQueryObjectui64v", names.at(query), what, &value);
    return value;
  }
  bool is_available(std::size_t query) const { return read(query, 0x8867) == 1; }
  std::uint64_t now() const { return gpu.now_ns() - start_ns; }

  // The threads, as a task sees them 1 ms into `action`.
  template <class Action>
  std::vector<thread_status> threads_during(Action action) const {
    std::vector<thread_status> seen;
    const std::uint64_t due_ns = gpu.now_ns() + 1 * ms;
    clock.schedule([&](std::uint64_t now_ns) -> std::optional<std::uint64_t> {
      if (now_ns < due_ns) return due_ns;
      seen = clock.threads();
      CHECK(seen.at(0).times.running_ns == clock.times().running_ns);
      return std::nullopt;
    });
    action();
    REQUIRE(!seen.empty());
    return seen;
  }

  mock::gpu gpu;
  mock::gl_context context;
  virtual_clock clock = gpu.clock();
  std::uint64_t start_ns = gpu.now_ns();
  std::array<std::uint32_t, 4> names{};
};

TEST_CASE("the app's thread is reported as it is in the middle of a call") {
  const driver_rig gl{{}};
  const mock::machine machine = gl.gpu.machine();
  const auto check = [&](auto action, thread_activity activity, std::uint64_t running_ns,
                         std::uint64_t run_queue_ns) {
    const std::vector<thread_status> seen = gl.threads_during(action);
    CHECK(seen.size() == 1);
    CHECK(seen[0].tid == gettid());
    CHECK(seen[0].activity == activity);
    CHECK(seen[0].times.running_ns == running_ns);
    CHECK(seen[0].times.run_queue_ns == run_queue_ns);
  };
  check([&] { machine.advance(3ms); }, thread_activity::runnable, 1 * ms, 0);
  check([&] { machine.preempt(2ms); }, thread_activity::runnable, 3 * ms, 1 * ms);
  check([&] { machine.sleep(2ms); }, thread_activity::sleep, 3 * ms, 2 * ms);
  check([&] { gl.context.submit({.fixed = 2ms}).wait(); }, thread_activity::driver, 3 * ms, 2 * ms);

  int other = 0;
  std::thread{[&] {
    other = gettid();
    machine.advance(1ms);
  }}.join();
  CHECK(gl.clock.threads().at(0).tid == other);
  CHECK(gl.clock.times().running_ns == 4 * ms);
}

TEST_CASE("a wait that spins is running time") {
  const driver_rig gl{{.waits_spin = true}};
  const auto seen = gl.threads_during([&] { gl.context.submit({.fixed = 3ms}).wait(); });
  CHECK(seen[0].activity == thread_activity::runnable);
  CHECK(seen[0].times.running_ns == 1 * ms);
  gl.context.submit({.fixed = 4ms});
  gl.context.finish();
  CHECK(gl.clock.times().running_ns == 7 * ms);
}

TEST_CASE("held commands reach the GPU together, and their stamps are taken then") {
  for (int way = 0; way < 5; ++way) {
    CAPTURE(way);
    const driver_rig gl{{.stamps_ride_with_jobs = false, .holds_until_flush = true}};
    gl.stamp(0);
    gl.gpu.advance(5ms);
    const mock::fence drawn = gl.context.submit({.fixed = 1ms});
    gl.stamp(1);
    gl.gpu.advance(3ms);
    CHECK(gl.gpu.truth().busy_ns() == 0);
    if (way == 0) driver_rig::call("glFlush");
    if (way == 1) gl.context.swap();
    if (way == 2) gl.context.finish();
    if (way == 3) CHECK(drawn.wait());
    if (way == 4) CHECK(!gl.is_available(1));
    gl.gpu.advance(2ms);
    CHECK(drawn.signaled());
    CHECK(gl.read(0) == 8 * ms);
    CHECK(gl.read(1) == 9 * ms);
    CHECK(gl.context.truth().stalls == 0);
  }
}

TEST_CASE("a sync object behind held commands signals only after a flush") {
  const driver_rig gl{{.holds_until_flush = true}};
  void* const sync = driver_rig::call<void*>("glFenceSync", 0x9117U, 0U);
  const auto is_signaled = [&] {
    std::int32_t status = 0;
    driver_rig::call("glGetSynciv", sync, 0x9114U, 1, static_cast<std::int32_t*>(nullptr), &status);
    return status == 0x9119;
  };
  CHECK(!is_signaled());
  gl.context.swap();
  CHECK(is_signaled());
}

TEST_CASE("a stall on the driver's thread holds up later commands, and the swap") {
  const driver_rig gl{{.has_driver_thread = true, .driver_time_per_job = 1ms}};
  gl.stamp(0);
  gl.context.submit({.fixed = 1ms});
  gl.context.stall_driver(10ms);
  const mock::fence last = gl.context.submit({.fixed = 2ms});
  gl.stamp(1);
  CHECK(gl.now() == 0);
  gl.gpu.advance(3ms);

  const auto seen = gl.threads_during([&] { gl.context.swap(); });
  REQUIRE(seen.size() == 2);
  CHECK(seen[0].activity == thread_activity::lock);
  CHECK(seen[1].name == seen[0].name + ":gdrv0");
  CHECK(seen[1].tid != seen[0].tid);
  CHECK(seen[1].activity == thread_activity::runnable);
  CHECK(seen[1].times.running_ns == 4 * ms);
  CHECK(gl.now() == 12 * ms);
  CHECK(!last.signaled());

  gl.context.finish();
  CHECK(gl.read(0) == 1 * ms);
  CHECK(gl.read(1) == 14 * ms);
  CHECK(gl.gpu.truth().busy_ns() == 3 * ms);
  CHECK(gl.clock.times().running_ns == 3 * ms);
  CHECK(gl.clock.threads().at(1).activity == thread_activity::lock);
  CHECK(gl.clock.threads().at(1).times.running_ns == 12 * ms);
}

TEST_CASE("with no driver thread, the caller does the driver's work") {
  const driver_rig gl{{}};
  gl.context.stall_driver(10ms);
  CHECK(gl.clock.times().running_ns == 10 * ms);
}

TEST_CASE("a pair within one flush times only the last tile") {
  const driver_rig gl{{.tiles = 8}};
  gl.stamp(0);
  gl.context.submit({.fixed = 8ms});
  gl.stamp(1);
  gl.context.submit({.fixed = 16ms});
  gl.context.finish();
  CHECK(gl.read(0) == 21 * ms);
  CHECK(gl.read(1) == 22 * ms);

  gl.stamp(2);
  driver_rig::call("glFlush");
  gl.context.submit({.fixed = 8ms});
  driver_rig::call("glFlush");
  gl.stamp(3);
  gl.context.finish();
  CHECK(gl.read(3) - gl.read(2) == 8 * ms);
}

TEST_CASE("a poll that blocks returns when the query's work has ended") {
  const driver_rig gl{{.blocks_when_polled = true}};
  gl.context.submit({.fixed = 3ms});
  gl.stamp(1);
  gl.context.submit({.fixed = 5ms});
  const auto seen = gl.threads_during([&] { CHECK(gl.is_available(1)); });
  CHECK(seen[0].activity == thread_activity::driver);
  CHECK(gl.now() == 3 * ms);
  CHECK(gl.context.truth().stalls == 1);
}

TEST_CASE("another client's slices lengthen a job and its pass, but not its busy time") {
  const driver_rig gl{{}, {.time_slice = 1ms}};
  const mock::client other = gl.gpu.add_client();
  gl.stamp(0);
  const mock::fence own = gl.context.submit({.fixed = 3ms});
  gl.stamp(1);
  const mock::fence hog = other.submit({.fixed = 20ms});
  gl.context.finish();
  CHECK(own.job().value_or(mock::job_record{}).start_ns == gl.start_ns);
  CHECK(gl.read(1) - gl.read(0) == 5 * ms);
  CHECK(gl.gpu.self().truth().usage[mock::engine_class::render].busy_ns == 3 * ms);

  gl.context.submit({.fixed = 3ms});
  gl.gpu.advance(1500us);
  CHECK(gl.gpu.truth().units.graphics_pipe_ns == gl.gpu.truth().busy_ns());
  gl.gpu.unbind();
  CHECK(gl.gpu.truth().units.graphics_pipe_ns == gl.gpu.truth().busy_ns());
  CHECK(hog.job().value_or(mock::job_record{}).start_ns == gl.start_ns + 1 * ms);
}

TEST_CASE("a job may have longer turns than the GPU's") {
  const mock::gpu gpu{{.time_slice = 1ms}};
  const std::uint64_t start_ns = gpu.now_ns();
  const mock::fence own = gpu.submit({.fixed = 3ms});
  gpu.add_client().submit({.fixed = 20ms, .time_slice = 4ms});
  own.wait();
  CHECK(gpu.now_ns() - start_ns == 11 * ms);
}

}  // namespace
