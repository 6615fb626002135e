// The simulated GPU itself, seen through its ground truth.
#include <gputap/mock/mock.hpp>

#include <doctest/doctest.h>

#include <cmath>
#include <thread>

#include "mock/units.hpp"

using namespace gputap;
using namespace std::chrono_literals;
using mock::engine_class;

namespace {

constexpr std::uint64_t boot_ns = 1'000'000 * ms;

// When a job started and ended, in ms from the start.
using span = std::pair<double, double>;
span ran(const mock::fence& done) {
  REQUIRE(done.job());
  const auto in_ms = [](std::uint64_t ns) { return static_cast<double>(ns - boot_ns) / 1e6; };
  return {in_ms(done.job()->start_ns), in_ms(done.job()->end_ns)};
}

int error_of(const mock::fence& done) {
  REQUIRE(done.job());
  return done.job()->error;
}

unsigned mhz(const mock::gpu& gpu) { return gpu.truth().gts[0].frequency_mhz; }

}  // namespace

TEST_CASE("a fence signals when its job ends, and only waiting moves time") {
  const mock::gpu gpu;
  const mock::fence done = gpu.submit({.name = "draw", .work = 4ms});
  CHECK_FALSE(done.signaled());
  CHECK_FALSE(done.job());
  CHECK(gpu.now_ns() == boot_ns);

  CHECK_FALSE(done.wait(1ms));
  CHECK(gpu.truth().busy_ns() == 1 * ms);
  CHECK(done.wait());
  CHECK(gpu.now_ns() == boot_ns + 4 * ms);
  CHECK(ran(done) == span{0, 4});
  CHECK(done.job()->name == "draw");
  CHECK(gpu.truth().engines[0].usage.busy_cycles == 4'800'000);
  CHECK(gpu.truth().interrupts == 1);
  CHECK(mock::fence{}.wait());
}

TEST_CASE("an engine runs one job at a time, and engines run side by side") {
  const mock::gpu gpu;
  const auto first = gpu.submit({.work = 2ms});
  const auto second = gpu.add_client().submit({.work = 3ms});
  const auto video0 = gpu.submit({.engine = engine_class::video, .work = 4ms});
  const auto video1 = gpu.submit({.engine = engine_class::video, .work = 4ms});
  const auto pinned = gpu.submit({.engine = engine_class::video, .work = 1ms, .instance = 1});
  CHECK(gpu.truth().engines[0].queue_depth == 2);
  gpu.advance(10ms);
  CHECK(ran(first) == span{0, 2});
  CHECK(ran(second) == span{2, 5});
  CHECK(ran(video0) == span{0, 4});
  CHECK(ran(video1) == span{0, 4});
  CHECK(ran(pinned) == span{4, 5});
  CHECK(gpu.truth().busy_ns(engine_class::video) == 9 * ms);
}

TEST_CASE("a blocked job holds back its own context only") {
  const mock::gpu gpu;
  const mock::context other = gpu.self().add_context();
  const auto upload = gpu.submit({.engine = engine_class::copy, .work = 5ms});
  const auto blocked = gpu.submit({.work = 1ms, .after = {upload, mock::fence{}}});
  const auto behind = gpu.submit({.work = 1ms});
  const auto apart = other.submit({.work = 2ms});
  REQUIRE(behind.wait());
  CHECK(ran(apart) == span{0, 2});
  CHECK(ran(blocked) == span{5, 6});
  CHECK(ran(behind) == span{6, 7});
  CHECK(apart.job()->context_id == other.id());
  CHECK(other.truth()[engine_class::render].busy_ns == 2 * ms);
  CHECK(gpu.self().truth().usage[engine_class::render].busy_ns == 4 * ms);
}

TEST_CASE("a job may wait for another GPU of its machine") {
  const mock::machine host;
  const auto first = host.add_gpu().submit({.work = 3ms});
  const auto second = host.add_gpu().submit({.work = 1ms, .after = {first}});
  REQUIRE(second.wait());
  CHECK(ran(second) == span{3, 4});
  CHECK(host.gpus().at(1).pci_address() == "0000:03:00.0");
}

TEST_CASE("a job that cannot be queued says why") {
  const mock::gpu gpu;
  CHECK(error_of(gpu.submit({.engine = engine_class::compute})) == EINVAL);
  CHECK(error_of(gpu.submit({.instance = 1})) == EINVAL);
  CHECK(error_of(gpu.submit({.after = {mock::gpu{}.submit({})}})) == EINVAL);

  const mock::client user = gpu.add_client();
  const auto queued = user.submit({.work = 1ms});
  user.close();
  CHECK(error_of(user.submit({})) == EBADF);
  REQUIRE(queued.wait());
  CHECK(error_of(queued) == 0);
}

TEST_CASE("the history keeps the latest jobs") {
  const mock::gpu gpu{{.job_history = 2}};
  for (int i = 0; i < 5; ++i) gpu.submit({});
  const auto jobs = gpu.finished_jobs();
  REQUIRE(jobs.size() == 2);
  CHECK(jobs[0].id == 4);
  CHECK(jobs[1].id == 5);
}

TEST_CASE("a shared buffer counts once, until its last holder frees it") {
  const mock::gpu gpu;
  const mock::client maker = gpu.add_client({.name = "maker"});
  const mock::client user = gpu.add_client({.name = "user"});
  const mock::buffer made = maker.allocate(1000);
  user.import(made);
  user.allocate(50);
  CHECK(gpu.truth().memory_bytes == 1050);
  CHECK(user.truth().imported_bytes == 1000);

  made.free();
  made.free();
  user.import(made);
  user.import(mock::gpu{}.self().allocate(7));
  CHECK(maker.truth().memory_bytes == 0);
  CHECK(maker.truth().peak_memory_bytes == 1000);
  CHECK(user.truth().imported_bytes == 1000);
  CHECK(gpu.truth().memory_bytes == 1050);

  user.close();
  user.allocate(9);
  CHECK(gpu.truth().memory_bytes == 0);
  CHECK(gpu.truth().peak_memory_bytes == 1050);
  CHECK(gpu.truth().clients.size() == 1);
}

TEST_CASE("work scales with the clock, and the fixed part does not") {
  const mock::gpu gpu;
  gpu.pin_frequency(600);
  const auto slow = gpu.submit({.work = 2ms, .fixed = 1ms});
  REQUIRE(slow.wait());
  CHECK(ran(slow) == span{0, 5});

  gpu.pin_frequency(5000);
  CHECK(mhz(gpu) == 1200);
  const auto cut = gpu.submit({.work = 2ms});
  gpu.advance(1ms);
  gpu.throttle(300);
  REQUIRE(cut.wait());
  CHECK(ran(cut) == span{5, 10});
  CHECK(gpu.truth().gts[0].requested_mhz == 1200);
  gpu.throttle(std::nullopt);
  CHECK(mhz(gpu) == 1200);
}

TEST_CASE("the governor steps down when idle and jumps up when saturated") {
  const mock::gpu gpu;
  gpu.advance(50ms);
  CHECK(mhz(gpu) == 975);
  gpu.advance(927ms);  // Stopping between two of its looks must not move the later ones.
  gpu.advance(23ms);
  CHECK(mhz(gpu) == 300);
  gpu.submit({.work = 1s});
  gpu.advance(49ms);
  CHECK(mhz(gpu) == 300);
  gpu.advance(1ms);
  CHECK(mhz(gpu) == 1200);
}

TEST_CASE("each GT sleeps by itself, and draws power only awake") {
  const mock::gpu gpu{{.media_gt = true}};
  CHECK_FALSE(gpu.truth().gts[0].awake);
  gpu.submit({.work = 4ms});
  CHECK(gpu.truth().power_watts == 15);
  gpu.advance(13ms);
  CHECK(gpu.truth().power_watts == 1);
  gpu.advance(1h);

  const mock::gpu_truth truth = gpu.truth();
  CHECK(truth.power_watts == 0);
  CHECK(truth.gts[0].awake_ns == 14 * ms);
  CHECK(truth.gts[0].power_transitions == 2);
  CHECK(truth.gts[1].awake_ns == 0);
  CHECK(truth.energy_nj == (4 * 15 + 10 * 1) * ms);
}

TEST_CASE("options out of range move to the nearest end") {
  const mock::gpu gpu{{.engines = std::vector(100, engine_class::render),
                       .min_mhz = 900,
                       .max_mhz = 0,
                       .idle_watts = std::nan(""),
                       .max_watts = 1e9}};
  CHECK(gpu.submit({.work = -1ms}).signaled());
  gpu.advance(-1s);
  CHECK(gpu.now_ns() == boot_ns);
  gpu.submit({.work = std::chrono::nanoseconds::max()});
  CHECK(gpu.truth().engines.size() == 64);
  CHECK(mhz(gpu) == 1);
  CHECK(gpu.truth().power_watts == 10'000);
}

TEST_CASE("a hung job holds its engine until a reset") {
  const mock::gpu gpu;
  const auto hung = gpu.submit({.work = 1ms, .hangs = true});
  const auto next = gpu.submit({.work = 1ms});
  CHECK_FALSE(next.wait(2s));
  CHECK(gpu.truth().busy_ns() == 2000 * ms);
  gpu.reset();
  REQUIRE(next.wait());
  CHECK(error_of(hung) == EIO);
  CHECK(ran(next) == span{2000, 2001});
  CHECK(gpu.truth().resets == 1);
  CHECK(gpu.truth().engines[0].usage.finished_jobs == 1);
}

TEST_CASE("an unbind fails running, queued and later jobs") {
  const mock::gpu gpu;
  const auto running = gpu.submit({.work = 5ms});
  const auto queued = gpu.submit({.work = 5ms});
  gpu.advance(1ms);
  gpu.unbind();
  CHECK(ran(running) == span{0, 1});
  CHECK(ran(queued) == span{1, 1});
  for (const auto& done : {running, queued, gpu.submit({})}) CHECK(error_of(done) == ENODEV);
}

TEST_CASE("tasks run at exactly their deadlines, and may use the machine") {
  const mock::gpu gpu;
  std::vector<std::uint64_t> busy_ns;
  gpu.clock().schedule([&](std::uint64_t now_ns) -> std::optional<std::uint64_t> {
    CHECK(now_ns == boot_ns + busy_ns.size() * 3 * ms);
    CHECK(gpu.clock().now_ns() == now_ns);
    busy_ns.push_back(gpu.truth().busy_ns());
    if (busy_ns.size() == 4) return std::nullopt;
    return now_ns + 3 * ms;
  });
  CHECK(busy_ns.empty());
  REQUIRE(gpu.submit({.work = 7ms}).wait());
  CHECK(busy_ns.size() == 3);
  gpu.advance(1s);
  CHECK(busy_ns == std::vector<std::uint64_t>{0, 3 * ms, 6 * ms, 7 * ms});
}

TEST_CASE("an unfinished task goes with its machine, and a kernel outlasts both") {
  const auto token = std::make_shared<int>();
  const mock::kernel kernel = [&] {
    const mock::gpu gpu;
    gpu.clock().schedule([token, own = gpu.kernel()](std::uint64_t now_ns) { return now_ns; });
    gpu.advance(10ns);  // Ends, though the task is always due again at once.
    CHECK(token.use_count() == 2);
    return gpu.kernel();
  }();
  CHECK(token.use_count() == 1);
  CHECK(kernel.now_ns() == boot_ns + 10);
}

TEST_CASE("threads take turns with virtual time") {
  const mock::gpu gpu;
  const auto work = [&] {
    const mock::client user = gpu.add_client();
    for (int i = 0; i < 200; ++i) {
      user.submit({.fixed = 100us});
      gpu.advance(1ms);
    }
  };
  std::thread other{work};
  work();
  other.join();
  CHECK(gpu.now_ns() == boot_ns + 400 * ms);
  CHECK(gpu.truth().busy_ns() == 40 * ms);
}

TEST_CASE("real time is CLOCK_MONOTONIC, and jobs still take exactly their length") {
  const std::uint64_t before_ns = detail::monotonic_ns();
  const mock::gpu gpu{{}, {.real_time = true}};
  CHECK_FALSE(gpu.clock().schedule);
  const auto done = gpu.submit({.fixed = 1ms});
  REQUIRE(done.wait());
  CHECK(done.job()->start_ns >= before_ns);
  CHECK(done.job()->end_ns == done.job()->start_ns + 1 * ms);
  CHECK(done.job()->end_ns <= detail::monotonic_ns());
}
