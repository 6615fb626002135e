// The bytes and errnos at the system call. Expected values are spelled as the kernel spells them.
#include <gputap/mock/mock.hpp>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "mock/units.hpp"

using namespace gputap;
using namespace std::chrono_literals;
using mock::call;

namespace {

using words = std::vector<std::uint64_t>;
using names = std::vector<std::string>;

constexpr std::uint64_t rcs0_busy = 0;
constexpr std::uint64_t i915_interrupts = 0x100002;
const char* const xe_pmu = "xe_0000_00_02.0";

// A GPU, and the calls that a program would make to it.
struct rig : mock::gpu {
  using mock::gpu::gpu;

  const mock::kernel sys = kernel();

  std::string text(const std::string& path) const {
    const int fd = sys.open(path.c_str(), O_RDONLY);
    REQUIRE_MESSAGE(fd >= 0, path);
    std::string bytes(4096, '\0');
    const long count = sys.read(fd, bytes.data(), bytes.size());
    sys.close(fd);
    REQUIRE(count >= 0);
    return bytes.substr(0, static_cast<std::size_t>(count));
  }

  std::string pmu_file(const std::string& pmu, const std::string& name) const {
    return text("/sys/bus/event_source/devices/" + pmu + "/" + name);
  }

  perf_event_attr attr(const std::string& pmu, std::uint64_t config,
                       std::uint64_t read_format = 0) const {
    perf_event_attr made{};
    made.size = sizeof made;
    made.type = static_cast<std::uint32_t>(std::stoul(pmu_file(pmu, "type")));
    made.config = config;
    made.read_format = read_format;
    return made;
  }

  int open(const perf_event_attr& event, int group = -1) const {
    return sys.perf_event_open(event, -1, 0, group, PERF_FLAG_FD_CLOEXEC);
  }
  int open(std::uint64_t config) const { return open(attr(pmu_name(), config)); }

  words read(int fd) const {
    words out(16);
    const long count = sys.read(fd, out.data(), out.size() * 8);
    REQUIRE(count > 0);
    out.resize(static_cast<std::size_t>(count) / 8);
    return out;
  }
  std::uint64_t count(int fd) const { return read(fd).front(); }
};

}  // namespace

TEST_CASE("files answer as Linux does") {
  const rig gpu;
  gpu.machine().add_file("/a/b/file", "hello");
  gpu.machine().add_link("/a/link", "b/../b/file");
  gpu.machine().add_link("/a/loop", "loop");
  CHECK(gpu.text("/a/link") == "hello");
  CHECK(gpu.text("/proc/self/comm") == "app\n");
  CHECK(gpu.sys.open("/a/none", O_RDONLY) == -ENOENT);
  CHECK(gpu.sys.open("/a/loop", O_RDONLY) == -ELOOP);
  CHECK(gpu.sys.open("/a/link", O_RDONLY | O_NOFOLLOW) == -ELOOP);
  CHECK(gpu.sys.open("/a/link/below", O_RDONLY) == -ENOTDIR);
  CHECK(gpu.sys.open("/a/link", O_WRONLY) == -EACCES);
  CHECK(gpu.sys.open(nullptr, O_RDONLY) == -EFAULT);
  CHECK(gpu.sys.mkdir("/a/b") == -EEXIST);
  CHECK(gpu.sys.mkdir("/sys/new") == -EACCES);

  names listed;
  CHECK(gpu.sys.list_directory("/a/link", listed) == -ENOTDIR);
  CHECK(gpu.sys.list_directory("/a", listed) == 0);
  std::sort(listed.begin(), listed.end());
  CHECK(listed == names{"b", "link", "loop"});

  std::string bytes(3, '.');
  const int fd = gpu.sys.open("/a/b/file", O_RDONLY);
  CHECK(fd == 3);
  CHECK(gpu.sys.read(fd, bytes.data(), 3) == 3);
  CHECK(gpu.sys.read(fd, bytes.data(), 3) == 2);
  CHECK(gpu.sys.read(fd, bytes.data(), 3) == 0);
  CHECK(bytes == "lol");
  gpu.machine().add_file("/a/b/file", "new");
  CHECK(gpu.sys.pread(fd, bytes.data(), 3, 0) == 3);
  CHECK(bytes == "new");
  gpu.machine().remove("/a");
  CHECK(gpu.sys.pread(fd, bytes.data(), 3, 0) == -ENODEV);
  CHECK(gpu.machine().open_descriptors() == 1);
  CHECK(gpu.sys.close(fd) == 0);
  CHECK(gpu.sys.close(fd) == -EBADF);
}

TEST_CASE("a GPU has a PCI device and a node, and each open of the node is a client") {
  const rig gpu;
  std::string target;
  CHECK(gpu.sys.readlink("/sys/class/drm/renderD128/device/driver", target) == 0);
  CHECK(target == "../../../bus/pci/drivers/i915");
  CHECK(gpu.text("/sys/class/drm/card0/device/vendor") == "0x8086\n");
  detail::file_status status;
  CHECK(gpu.sys.stat(gpu.render_node().c_str(), status) == 0);
  CHECK(S_ISCHR(status.mode));
  CHECK(status.device_major == 226);
  CHECK(status.device_minor == 128);

  const int fd = gpu.sys.open("/dev/dri/renderD128", O_RDWR);
  CHECK(gpu.truth().clients.at(0).pid == gpu.sys.getpid());
  std::string name(8, '.');
  struct {
    std::array<int, 3> number;
    std::size_t name_length;
    char* name;
    std::array<std::size_t, 4> rest;
  } version{{}, name.size(), name.data(), {}};
  CHECK(gpu.sys.ioctl(fd, _IOWR('d', 0, version), &version) == 0);
  CHECK(version.name_length == 4);
  CHECK(name == "i915....");
  gpu.sys.close(fd);
  CHECK(gpu.truth().clients.empty());
}

TEST_CASE("the PMUs' sysfs folders") {
  const rig i915;
  CHECK(i915.pmu_file("i915", "cpumask") == "0\n");
  CHECK(i915.pmu_file("i915", "format/i915_eventid") == "config:0-20\n");
  CHECK(i915.pmu_file("i915", "events/vcs1-sema") == "config=0x2012\n");
  CHECK(i915.pmu_file("i915", "events/rcs0-busy.unit") == "ns\n");
  CHECK(i915.pmu_file("i915", "events/actual-frequency.unit") == "M\n");
  CHECK(i915.pmu_file("power", "events/energy-gpu.scale") == "2.3283064365386962890625e-10\n");

  const rig card{{.discrete = true, .media_gt = true}};
  CHECK(card.pmu_file("i915_0000_03_00.0", "events/rc6-residency-gt1") ==
        "config=0x1000000000100003\n");
  CHECK(card.sys.open("/sys/bus/event_source/devices/power", O_RDONLY) == -ENOENT);

  const rig xe{{.driver = mock::driver::xe}};
  CHECK(xe.pmu_file(xe_pmu, "format/engine_class") == "config:20-27\n");
  CHECK(xe.pmu_file(xe_pmu, "events/engine-total-ticks") == "event=0x03\n");
  CHECK(xe.pmu_file(xe_pmu, "events/gt-c6-residency.unit") == "ms\n");
}

TEST_CASE("i915 counts from the open, and samples at 200 Hz while awake") {
  const rig gpu;
  gpu.pin_frequency(1200);
  gpu.submit({.work = 3ms});
  gpu.advance(1s);
  gpu.throttle(1000);
  const int busy = gpu.open(rcs0_busy);
  const int actual = gpu.open(0x100000);
  const int requested = gpu.open(0x100001);
  const int interrupts = gpu.open(i915_interrupts);
  const int rc6 = gpu.open(0x100003);
  const int awake = gpu.open(0x100004);
  const int copy_sema = gpu.open(0x1002);

  const auto draw = gpu.submit({.fixed = 12ms});
  gpu.submit({.engine = mock::engine_class::copy, .after = {draw}});
  gpu.advance(4ms);
  CHECK(gpu.count(busy) == 4 * ms);
  CHECK(gpu.count(actual) == 0);
  gpu.advance(96ms);
  CHECK(gpu.count(busy) == 12 * ms);
  CHECK(gpu.count(awake) == 22 * ms);
  CHECK(gpu.count(rc6) == 78 * ms);
  CHECK(gpu.count(interrupts) == 2);
  CHECK(gpu.count(copy_sema) == 10 * ms);
  CHECK(gpu.count(actual) == 20);  // Four periods of 5 ms, in MHz * s.
  CHECK(gpu.count(requested) == 24);
}

TEST_CASE("xe counts ticks, adds the clock at each read, and holds the GT awake") {
  const rig gpu{{.driver = mock::driver::xe}};
  gpu.pin_frequency(800);
  const int c6 = gpu.open(1);
  gpu.advance(7ms);
  const int active = gpu.open(2);
  const int total = gpu.open(3);
  const int actual = gpu.open(4);
  gpu.submit({.fixed = 10ms});
  gpu.advance(100ms);
  CHECK(gpu.count(active) == 192'000);
  CHECK(gpu.count(total) == 1'920'000);
  CHECK(gpu.count(actual) == 800);
  CHECK(gpu.count(actual) == 1600);
  CHECK(gpu.count(c6) == 7);
  for (const int fd : {active, total, actual}) gpu.sys.close(fd);
  gpu.advance(30ms);
  CHECK(gpu.count(c6) == 27);
}

TEST_CASE("xe lists its engines") {
  const rig gpu{{.driver = mock::driver::xe, .media_gt = true}};
  const int fd = gpu.sys.open("/dev/dri/renderD128", O_RDWR);
  std::array<std::uint16_t, 84> list{};
  struct {
    std::uint64_t extensions;
    std::uint32_t query, size;
    std::uint64_t data, reserved0, reserved1;
  } request{0, 0, 0, reinterpret_cast<std::uintptr_t>(list.data()), 0, 0};
  CHECK(gpu.sys.ioctl(fd, 0xc0286440, &request) == 0);
  REQUIRE(request.size == sizeof list);
  CHECK(gpu.sys.ioctl(fd, 0xc0286440, &request) == 0);
  CHECK(list[0] == 5);
  CHECK(words{list[52], list[53], list[54]} == words{2, 1, 1});  // vcs1, on GT 1.
  request.size = 8;
  CHECK(gpu.sys.ioctl(fd, 0xc0286440, &request) == -EINVAL);
}

TEST_CASE("RAPL counts in 2^-32 J") {
  const rig gpu{{.max_watts = 16}};
  const int fd = gpu.open(gpu.attr("power", 4));
  gpu.submit({.work = 250ms}).wait();
  CHECK(gpu.count(fd) == std::uint64_t{4} << 32);
}

TEST_CASE("each PMU refuses a bad open with its own errno") {
  const rig i915;
  const rig xe{{.driver = mock::driver::xe}};
  CHECK(i915.open(0x100005) == -ENOENT);
  CHECK(i915.open(0x4000) == -ENODEV);
  CHECK(xe.open(6) == -ENOENT);
  CHECK(xe.open(0x400002) == -ENOENT);
  CHECK(i915.open(i915.attr("power", 9)) == -EINVAL);
  CHECK(i915.sys.perf_event_open(i915.attr("i915", 2), -1, 1, -1, 0) == -EINVAL);
  CHECK(xe.sys.perf_event_open(xe.attr(xe_pmu, 2), -1, 1, -1, 0) >= 0);

  for (const rig* gpu : {&i915, &xe}) {
    perf_event_attr attr = gpu->attr(gpu->pmu_name(), 2);
    CHECK(gpu->sys.perf_event_open(attr, 0, -1, -1, 0) == -EINVAL);
    attr.exclude_kernel = 1;
    CHECK(gpu->open(attr) >= 0);
    attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
    CHECK(gpu->open(attr) == -EOPNOTSUPP);
    attr.sample_period = 1;
    CHECK(gpu->open(attr) == -EINVAL);
    attr.type = 999;
    CHECK(gpu->open(attr) == -ENOENT);
    CHECK(gpu->machine().perf_opens().back().result == -ENOENT);
  }
  perf_event_attr energy = i915.attr("power", 4);
  energy.exclude_kernel = 1;
  CHECK(i915.open(energy) == -EINVAL);
}

TEST_CASE("perf_event_paranoid and capabilities") {
  const rig gpu;
  perf_event_attr own = gpu.attr("software", PERF_COUNT_SW_PAGE_FAULTS);
  own.exclude_kernel = 1;
  const auto errors = [&](const mock::permissions& allowed) {
    gpu.machine().set_permissions(allowed);
    return std::pair{std::min(gpu.open(rcs0_busy), 0),
                     std::min(gpu.sys.perf_event_open(own, 0, -1, -1, 0), 0)};
  };
  CHECK(errors({.paranoid = 0}) == std::pair{0, 0});
  CHECK(errors({.paranoid = 1}) == std::pair{-EACCES, 0});
  CHECK(errors({.paranoid = 2}) == std::pair{-EACCES, 0});
  CHECK(errors({.paranoid = 2, .cap_perfmon = true}) == std::pair{0, 0});
  CHECK(errors({.paranoid = 3, .cap_perfmon = true}) == std::pair{-EACCES, -EACCES});
  CHECK(errors({.paranoid = 3, .root = true}) == std::pair{0, 0});
  CHECK(gpu.text("/proc/sys/kernel/perf_event_paranoid") == "3\n");
}

TEST_CASE("a group is read at once, and runs while its leader is enabled") {
  const rig gpu;
  perf_event_attr attr = gpu.attr(
      "i915", rcs0_busy, PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_ID);
  attr.disabled = 1;
  const int leader = gpu.open(attr);
  const int member = gpu.open(gpu.attr("i915", i915_interrupts), leader);
  CHECK(gpu.open(gpu.attr("power", 4), leader) == -EINVAL);
  CHECK(gpu.open(attr, member) == -EINVAL);
  CHECK(gpu.open(attr, 99) == -EBADF);

  gpu.submit({.work = 1ms}).wait();
  CHECK(gpu.sys.ioctl(leader, PERF_EVENT_IOC_ENABLE, nullptr) == 0);
  gpu.submit({.work = 2ms});
  gpu.advance(5ms);
  CHECK(gpu.sys.ioctl(leader, PERF_EVENT_IOC_DISABLE, nullptr) == 0);
  gpu.submit({.work = 1ms}).wait();
  CHECK(gpu.read(leader) == words{2, 5 * ms, 2 * ms, 1, 1, 2});
  words small(5);
  CHECK(gpu.sys.read(leader, small.data(), 40) == -ENOSPC);
  CHECK(gpu.machine().calls(call::read, "i915") == 2);

  CHECK(gpu.sys.ioctl(leader, PERF_EVENT_IOC_RESET, nullptr) == 0);
  CHECK(gpu.read(leader) == words{2, 5 * ms, 0, 1, 1, 2});
  gpu.sys.close(leader);
  gpu.submit({}).wait();
  CHECK(gpu.count(member) == 2);
}

TEST_CASE("software events and a test's own PMU") {
  const rig gpu;
  const std::uint32_t type = gpu.machine().add_pmu("mine");
  const int mine = gpu.open(gpu.attr("mine", 7));
  const int task_clock = gpu.open(gpu.attr("software", PERF_COUNT_SW_TASK_CLOCK));
  gpu.machine().count_event(type, 7, 40);
  gpu.machine().count_event(type, 8, 1);
  gpu.advance(2ms);
  CHECK(gpu.count(mine) == 40);
  CHECK(gpu.count(task_clock) == 2 * ms);
}

TEST_CASE("a multiplexed event sees its share") {
  const rig gpu;
  const int fd = gpu.open(
      gpu.attr("i915", rcs0_busy, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
  gpu.submit({.work = 6ms});
  gpu.advance(2ms);
  CHECK(gpu.machine().multiplex("i915", 0.25));
  CHECK_FALSE(gpu.machine().multiplex("none", 0.25));
  gpu.advance(8ms);
  CHECK(gpu.read(fd) == words{3 * ms, 10 * ms, 4 * ms});
}

TEST_CASE("a dip lowers what the driver reports for a while, and not the truth") {
  const rig gpu;
  const int fd = gpu.open(rcs0_busy);
  gpu.submit({.work = 5ms}).wait();
  gpu.dip_busy(2ms, 1ms);
  CHECK(gpu.count(fd) == 3 * ms);
  CHECK(gpu.truth().busy_ns() == 5 * ms);
  gpu.advance(1ms);
  CHECK(gpu.count(fd) == 5 * ms);
}

TEST_CASE("after an unbind the files are gone, and open events stand still") {
  const rig gpu;
  const perf_event_attr rc6 = gpu.attr("i915", 0x100003);
  const int event = gpu.open(rc6);
  const int node = gpu.sys.open("/dev/dri/renderD128", O_RDWR);
  gpu.advance(3ms);
  CHECK(gpu.count(event) == 3 * ms);
  gpu.advance(3ms);
  gpu.unbind();
  gpu.advance(1s);
  CHECK(gpu.count(event) == 3 * ms);
  CHECK(gpu.open(rc6) == -ENOENT);
  CHECK(gpu.sys.ioctl(node, _IO('d', 0x1e), nullptr) == -ENODEV);
  for (const char* path : {"/dev/dri/card0", "/sys/class/drm/card0", "/sys/devices/i915"}) {
    CHECK(gpu.sys.open(path, O_RDONLY) == -ENOENT);
  }
}

TEST_CASE("an injected error hits the matching calls, and only so many") {
  const rig gpu;
  const int event = gpu.open(rcs0_busy);
  gpu.machine().add_file("/ab", "x");
  gpu.machine().add_file("/a/b", "x");
  gpu.machine().fail({.call = call::open, .error = EMFILE, .count = 2, .target = "/a"});
  gpu.machine().fail({.call = call::read, .error = EINTR, .target = "i915"});
  CHECK(gpu.text("/ab") == "x");
  CHECK(gpu.sys.open("/a/b", O_RDONLY) == -EMFILE);
  CHECK(gpu.sys.open("/a", O_RDONLY) == -EMFILE);
  CHECK(gpu.text("/a/b") == "x");

  std::uint64_t value = 0;
  CHECK(gpu.sys.read(event, &value, 8) == -EINTR);
  gpu.machine().shorten_read(3, "i915");
  CHECK(gpu.sys.read(event, &value, 8) == 3);
  CHECK(gpu.sys.read(event, &value, 8) == 8);
  gpu.machine().shorten_read(2);
  CHECK(gpu.text("/proc/self/comm") == "ap");

  gpu.machine().fail({.call = call::close});
  CHECK(gpu.sys.close(event) == -EIO);
  CHECK(gpu.machine().open_descriptors() == 0);
}
