// panfrost, amdgpu and msm at the system call. Numbers are spelled as the kernel spells them.
#include <gputap/mock/mock.hpp>

#include <doctest/doctest.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <thread>

using namespace gputap;
using namespace std::chrono_literals;
using mock::driver;
using mock::dump_fault;
using mock::engine_class;

namespace {

constexpr std::uint32_t untouched = 0x5a5a5a5a;

struct opened_gpu : mock::gpu {
  using mock::gpu::gpu;

  const mock::kernel sys = kernel();
  const int fd = open();

  int open() const { return sys.open(render_node().c_str(), O_RDWR); }
};

struct mali : opened_gpu {
  explicit mali(const mock::mali_options& options = {})
      : opened_gpu{mock::gpu_options{.driver = driver::panfrost, .mali = options}} {}

  const mock::mali_counters counters{*this};
  std::vector<std::uint32_t> words;
  std::uint32_t state = 0;

  std::uint64_t param(std::uint64_t number) const {
    std::array<std::uint64_t, 2> argument{number, 0};
    REQUIRE(sys.ioctl(fd, 0xc0106444, argument.data()) == 0);
    return argument[1];
  }

  int enable(int file, std::uint32_t on = 1, std::uint32_t set = 0) const {
    std::array argument{on, set};
    return sys.ioctl(file, 0x40086446, argument.data());
  }

  int dump(unsigned long request = 0x40086447) {
    words.assign(std::size_t{64} * 100, untouched);
    std::array<std::uint64_t, 2> argument{reinterpret_cast<std::uintptr_t>(words.data()), 0};
    const int returned = sys.ioctl(fd, request, argument.data());
    state = static_cast<std::uint32_t>(argument[1]);
    return returned;
  }

  std::uint32_t at(std::size_t block, std::size_t word) const { return words[block * 64 + word]; }
  long dumped_bytes() const { return (std::ranges::find(words, untouched) - words.begin()) * 4; }
  void draw() const { submit({.fixed = 1ms}).wait(); }
};

struct amd : opened_gpu {
  using opened_gpu::opened_gpu;

  int info(std::uint32_t query, void* into, std::uint32_t size,
           std::array<std::uint32_t, 4> rest = {0x2004, 1, 0xffffffff, 0}) const {
    struct {
      void* into;
      std::uint32_t size, query;
      std::array<std::uint32_t, 4> rest;
    } argument{into, size, query, rest};
    return sys.ioctl(fd, 0x40206445, &argument);
  }

  std::uint32_t status() const {
    std::uint32_t bits = 0;
    REQUIRE(info(0x15, &bits, 4) == 0);
    return bits;
  }
};

}  // namespace

TEST_CASE("platform GPUs share a machine with PCI ones, and run every class of job") {
  const mock::machine host;
  const mock::gpu first = host.add_gpu({.driver = driver::panfrost});
  const mock::gpu second = host.add_gpu({.driver = driver::msm});
  CHECK(first.pci_address().empty());
  CHECK(host.add_gpu({.driver = driver::amdgpu}).pci_address() == "0000:00:02.0");
  std::string target;
  REQUIRE(host.kernel().readlink("/sys/class/drm/renderD129/device/driver", target) == 0);
  CHECK(target == "../../../bus/platform/drivers/msm");
  CHECK(host.kernel().open("/sys/class/drm/card0/device/vendor", O_RDONLY) == -ENOENT);

  for (const mock::gpu& gpu : {first, second}) gpu.submit({.engine = engine_class::video}).wait();
  CHECK(first.finished_jobs().at(0).engine == engine_class::compute);
  CHECK(second.finished_jobs().at(0).engine == engine_class::render);
}

TEST_CASE("every built-in scenario runs on every driver") {
  for (const char* name : {"i915", "xe", "amdgpu", "Panfrost", "msm"}) {
    mock::scenario plan = *mock::load_scenario("desktop");
    plan.gpu.driver = *mock::parse_driver(name);
    const mock::gpu gpu = mock::simulate(plan);
    gpu.advance(200ms);
    const auto jobs = gpu.finished_jobs();
    CHECK(jobs.size() > 20);
    CHECK(std::ranges::all_of(jobs, [](const auto& job) { return job.error == 0; }));
  }
  CHECK(mock::parse_scenario(
      R"({"gpu": {"driver": "msm"}, "clients": [{"jobs": [{"engine": "compute", "work": "1 ms"}]}]})",
      "test"));
}

TEST_CASE("one open file owns a Mali's counters, and keeps the GPU awake") {
  mali gpu;
  const int other = gpu.open();
  CHECK(gpu.dump() == -EINVAL);
  CHECK(gpu.enable(other, 1, 2) == -EINVAL);
  REQUIRE(gpu.enable(other) == 0);
  CHECK(gpu.enable(other) == 0);
  CHECK(gpu.enable(gpu.fd) == -EBUSY);
  CHECK(gpu.enable(gpu.fd, 0) == -EINVAL);
  CHECK(gpu.dump() == -EINVAL);
  CHECK_FALSE(gpu.counters.hold_elsewhere());
  gpu.advance(1s);
  CHECK(gpu.truth().gts[0].awake);
  gpu.sys.close(other);
  gpu.advance(1s);
  CHECK_FALSE(gpu.truth().gts[0].awake);

  REQUIRE(gpu.counters.hold_elsewhere());
  CHECK(gpu.enable(gpu.fd) == -EBUSY);
  gpu.counters.hold_elsewhere(false);
  CHECK(gpu.enable(gpu.fd) == 0);

  mali locked{mock::mali_options{.unstable_ioctls = false}};
  CHECK(locked.enable(locked.fd) == -ENOSYS);
  CHECK(locked.dump() == -ENOSYS);
  CHECK(locked.param(0) == 0x7212);
}

TEST_CASE("a v5 dump has a block for every slice and core bit, and clears the counters") {
  mali gpu{mock::mali_options{.shader_present = 0b1001, .l2_slices = 2}};
  CHECK(gpu.param(2) == 0b1001);
  CHECK((gpu.param(8) >> 24) == 7);
  CHECK((gpu.param(11) >> 8 & 15) == 1);
  gpu.draw();  // Before the enable, so in no dump.
  REQUIRE(gpu.enable(gpu.fd) == 0);
  gpu.submit({.engine = engine_class::compute, .fixed = 1ms, .triangles = 77});
  gpu.submit({.fixed = 2ms, .bytes_read = 4800, .bytes_written = 480, .quads = 30}).wait();
  REQUIRE(gpu.dump() == 0);
  CHECK(gpu.dumped_bytes() == 8 * 256);
  CHECK(gpu.at(0, 2) == 0xffff);
  CHECK(std::array{gpu.at(0, 6), gpu.at(0, 8), gpu.at(0, 10), gpu.at(0, 18)} ==
        std::array{2'400'000U, 1U, 2'400'000U, 1'200'000U});
  CHECK(gpu.at(1, 6) == 77);
  CHECK(std::array{gpu.at(2, 32), gpu.at(3, 32), gpu.at(2, 47), gpu.at(3, 47)} ==
        std::array{100U, 200U, 10U, 20U});
  CHECK(std::array{gpu.at(4, 11), gpu.at(7, 11)} == std::array{10U, 20U});
  CHECK(gpu.at(5, 11) > 0xdead0000);

  const mock::mali_truth truth = gpu.counters.truth();
  CHECK(truth.gpu_active_cycles == 3'600'000);
  CHECK(truth.bytes_read == 4800);
  CHECK(truth.cores.at(1).bit == 3);
  CHECK(truth.cores.at(1).compute_cycles == gpu.at(7, 22));

  CHECK_FALSE(gpu.counters.add(mock::mali_block::core, 1, 40, 1));
  REQUIRE(gpu.counters.add(mock::mali_block::core, 3, 40, 5'000'000'000));
  REQUIRE(gpu.dump() == 0);
  CHECK(gpu.at(0, 6) == 0);
  CHECK(gpu.at(7, 40) == 0xffffffff);
  CHECK(gpu.counters.total(mock::mali_block::core, 3, 40) == 5'000'000'000);
}

TEST_CASE("Midgard GPUs have their own layouts and words") {
  const mock::job_options job{.fixed = 1ms, .bytes_read = 48, .triangles = 7, .quads = 3};
  mali t720{mock::mali_options{.product_id = 0x720, .shader_present = 0x11, .l2_present = 0x11}};
  CHECK(t720.enable(t720.fd, 1, 1) == -EINVAL);
  REQUIRE(t720.enable(t720.fd) == 0);
  t720.submit(job).wait();
  REQUIRE(t720.dump() == 0);
  CHECK(t720.dumped_bytes() == 16 * 256);
  CHECK(std::array{t720.at(0, 9), t720.at(8, 9), t720.at(4, 4), t720.at(5, 5), t720.at(13, 5),
                   t720.at(7, 4)} == std::array{1U, 2U, 7U, 1U, 2U, 1'200'000U});

  mali t760{mock::mali_options{.product_id = 0x750, .shader_present = 1}};
  REQUIRE(t760.enable(t760.fd) == 0);
  t760.submit(job).wait();
  REQUIRE(t760.dump() == 0);
  CHECK(t760.dumped_bytes() == 4 * 256);
  CHECK(std::array{t760.at(1, 4), t760.at(2, 31), t760.at(3, 14)} == std::array{7U, 3U, 3U});
}

TEST_CASE("a dump sees part of a running job, and its flush delays the job") {
  mali gpu;
  REQUIRE(gpu.enable(gpu.fd) == 0);
  const mock::fence done = gpu.submit({.work = 4ms, .triangles = 1000});
  gpu.advance(1ms);
  REQUIRE(gpu.dump() == 0);
  CHECK(gpu.at(1, 6) == 250);
  done.wait();
  CHECK(gpu.truth().busy_ns() == 4'020'000);
  std::thread{[&] { gpu.dump(); }}.join();
  CHECK(gpu.at(1, 6) == 750);
  CHECK(gpu.counters.truth().flush_ns == 20'000);
  CHECK(gpu.counters.at_my_last_dump().triangles == 250);
  CHECK(gpu.counters.dumps().at(1).truth.triangles == 1000);
}

TEST_CASE("an interrupted dump loses its counts, and one that times out keeps them") {
  mali gpu;
  REQUIRE(gpu.enable(gpu.fd) == 0);
  gpu.counters.fail_next_dump(dump_fault::interrupted);
  gpu.counters.fail_next_dump(dump_fault::timed_out);
  gpu.draw();
  CHECK(gpu.dump() == -EINTR);
  CHECK(gpu.dumped_bytes() == 0);
  gpu.draw();
  CHECK(gpu.dump() == -ETIMEDOUT);
  REQUIRE(gpu.dump() == 0);
  CHECK(gpu.at(0, 8) == 1);
}

TEST_CASE("a reset stops the counters for good, until Linux 7.3") {
  constexpr unsigned long with_state = 0xc0106447;
  for (const bool reports : {false, true}) {
    mali gpu{mock::mali_options{.reports_resets = reports}};
    REQUIRE(gpu.enable(gpu.fd) == 0);
    gpu.draw();
    gpu.reset();
    gpu.draw();
    REQUIRE(gpu.dump(with_state) == 0);
    CHECK(gpu.state == (reports ? 2 : 0));
    CHECK(gpu.at(0, 8) == (reports ? 1 : 0));
    CHECK(gpu.at(0, 2) == (reports ? 0xffff : 0));

    gpu.counters.fail_next_dump(dump_fault::reset);
    CHECK(gpu.dump(with_state) == (reports ? -EAGAIN : -ETIMEDOUT));
    gpu.counters.fail_next_dump(dump_fault::fatal_reset);
    CHECK(gpu.dump(with_state) == (reports ? -EIO : -ETIMEDOUT));
    CHECK((gpu.state & 1) == (reports ? 1 : 0));
    if (!reports) REQUIRE(gpu.enable(gpu.fd, 0) == 0);
    REQUIRE(gpu.enable(gpu.fd) == 0);
    gpu.draw();
    REQUIRE(gpu.dump() == 0);
    CHECK(gpu.at(0, 8) == 1);
  }
}

TEST_CASE("amdgpu tells its family, refuses bad reads, and stays awake 100 ms after one") {
  const amd gpu{{.driver = driver::amdgpu, .amd_family = mock::amd_family::gc_11_0_0}};
  std::array<std::uint32_t, 6> words{0, 0, 0, 0, 0, untouched};
  REQUIRE(gpu.info(0x16, words.data(), 20) == 0);
  CHECK(words[4] == 145);
  CHECK(words[5] == untouched);
  CHECK(gpu.info(0x15, nullptr, 4) == -EINVAL);
  CHECK(gpu.info(0x15, words.data(), 4, {0x2004, 129, 0xffffffff, 0}) == -EINVAL);
  CHECK(gpu.info(0x15, words.data(), 4, {0x2004, 1, 9, 0}) == -EINVAL);
  CHECK_FALSE(gpu.truth().gts[0].awake);
  CHECK(gpu.info(0x15, words.data(), 4, {0x8010, 1, 0xffffffff, 0}) == -EFAULT);
  gpu.advance(50ms);
  CHECK((gpu.status() >> 14) == 0);
  gpu.advance(1s);
  CHECK(gpu.truth().gts[0].awake_ns == 150'000'000);
}

TEST_CASE("GRBM_STATUS shows each unit for its share, whatever the poller's period") {
  const mock::unit_shares shares{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8};
  for (const std::chrono::nanoseconds period : {1ns, 1000ns, 1024ns, 100'000ns}) {
    const bool gfx9 = period == 1000ns;
    const amd gpu{{.driver = driver::amdgpu,
                   .amd_family = gfx9 ? mock::amd_family::rv : mock::amd_family::nv}};
    const std::array bits{30, 26, 25, 24, 22, 20, 14, gfx9 ? 17 : 21, 29, 31};
    constexpr int polls = 3500;
    gpu.submit({.fixed = 1s, .units = shares});
    std::array<std::uint64_t, 10> seen{};
    for (int poll = 0; poll < polls; ++poll) {
      const std::uint32_t status = gpu.status();
      for (std::size_t i = 0; i < bits.size(); ++i) seen[i] += status >> bits[i] & 1;
      gpu.advance(period);
    }
    if (period == 1ns) {
      const mock::unit_times truth = gpu.truth().units;
      CHECK(seen == std::array{truth.color_ns, truth.depth_ns, truth.primitive_assembly_ns,
                               truth.scan_converter_ns, truth.shader_launch_ns,
                               truth.shader_export_ns, truth.texture_addressing_ns,
                               truth.geometry_ns, truth.command_processor_ns,
                               truth.graphics_pipe_ns});
      continue;
    }
    for (std::size_t i = 0; i < 8; ++i) {
      // Four standard deviations.
      CHECK(std::abs(static_cast<double>(seen[i]) / polls - 0.1 * static_cast<double>(i + 1)) <
            0.034);
    }
    gpu.advance(2s);
    CHECK(gpu.truth().units.depth_ns == 200'000'000);
  }
}
