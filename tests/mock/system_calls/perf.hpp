// perf_event_open, and the i915 PMU. See host.hpp.
#pragma once

#include "host.hpp"

#include <sys/stat.h>

namespace gputap::test::system_calls {

template <class Host>
class perf_checks {
 public:
  void pmu_files() {
    CHECK(text_of(kernel_, folder + "/cpumask") == "0\n");
    CHECK(text_of(kernel_, folder + "/format/i915_eventid") == "config:0-20\n");
    std::string events;
    for (const std::string& name : detail::directory_names(kernel_, folder + "/events")) {
      events += concat(name, " ", text_of(kernel_, concat(folder, "/events/", name)));
    }
    CHECK(events ==
          "actual-frequency config=0x100000\nactual-frequency.unit M\n"
          "bcs0-busy config=0x1000\nbcs0-busy.unit ns\nbcs0-sema config=0x1002\nbcs0-sema.unit ns\n"
          "bcs0-wait config=0x1001\nbcs0-wait.unit ns\ninterrupts config=0x100002\n"
          "rc6-residency config=0x100003\nrc6-residency.unit ns\n"
          "rcs0-busy config=0x0\nrcs0-busy.unit ns\nrcs0-sema config=0x2\nrcs0-sema.unit ns\n"
          "rcs0-wait config=0x1\nrcs0-wait.unit ns\n"
          "requested-frequency config=0x100001\nrequested-frequency.unit M\n"
          "software-gt-awake-time config=0x100004\nsoftware-gt-awake-time.unit ns\n");

    std::string target;
    CHECK(kernel_.readlink(folder.c_str(), target) == 0);
    CHECK(target == "../../../devices/i915");
    CHECK(text_of(kernel_, "/sys/bus/event_source/devices/software/type") == "1\n");
    CHECK(type_ >= PERF_TYPE_MAX);

    const std::string type_file = folder + "/type";
    detail::file_status status;
    CHECK(kernel_.stat(type_file.c_str(), status) == 0);
    CHECK(status.mode == (S_IFREG | 0444));
    CHECK(status.size == 4096);
    CHECK(status_of(open_file(kernel_, type_file, O_WRONLY)) == -EACCES);
    CHECK(status_of(open_file(kernel_, type_file + "/more", O_RDONLY)) == -ENOTDIR);
    CHECK(status_of(open_file(kernel_, folder + "/absent", O_RDONLY)) == -ENOENT);
    CHECK(text_of(kernel_, folder) == concat("errno ", std::to_string(EISDIR)));
    CHECK(kernel_.readlink(type_file.c_str(), target) == -EINVAL);
    CHECK(kernel_.mkdir((folder + "/more").c_str()) == -EPERM);
  }

  void open_errors() {
    CHECK(attempt(gpu_event(busy)) == 0);
    CHECK(attempt(gpu_event(0x10)) == -ENODEV);    // A second render engine.
    CHECK(attempt(gpu_event(0x2000)) == -ENODEV);  // A video engine.
    CHECK(attempt(gpu_event(0x3)) == -ENOENT);
    CHECK(attempt(gpu_event(0x100005)) == -ENOENT);
    CHECK(attempt(gpu_event(interrupts | 1ULL << 60)) == -ENOENT);  // On a second GT.
    CHECK(attempt(event(type_ + 1000, 0)) == -ENOENT);
    CHECK(attempt(event(PERF_TYPE_SOFTWARE, 1000), 0, -1) == -ENOENT);

    CHECK(attempt(gpu_event(busy), -1, 1) == -EINVAL);  // Not in its cpumask.
    CHECK(attempt(gpu_event(busy), -1, -1) == -EINVAL);
    CHECK(attempt(gpu_event(busy), 0, -1) == -EINVAL);
    CHECK(attempt(gpu_event(busy), 0, 0) == -EINVAL);
    CHECK(attempt(page_faults(), -1, 2) == -EINVAL);
    CHECK(attempt(page_faults(), 4'000'000, -1) == -ESRCH);
    CHECK(kernel_.perf_event_open(gpu_event(busy), -1, 0, -1, 1UL << 20) == -EINVAL);

    const auto changed = [&](auto change) {
      perf_event_attr attr = gpu_event(busy);
      change(attr);
      return attempt(attr);
    };
    CHECK(changed([](perf_event_attr& attr) { attr.sample_period = 1000; }) == -EINVAL);
    CHECK(changed([](perf_event_attr& attr) { attr.read_format = 1 << 5; }) == -EINVAL);
    CHECK(changed([](perf_event_attr& attr) { attr.sample_type = 1ULL << 60; }) == -EINVAL);
    CHECK(changed([](perf_event_attr& attr) { attr.__reserved_1 = 1; }) == -EINVAL);
    CHECK(changed([](perf_event_attr& attr) {
            attr.use_clockid = 1;
            attr.clockid = CLOCK_PROCESS_CPUTIME_ID;
          }) == -EINVAL);
    CHECK(changed([](perf_event_attr& attr) { attr.size = 8; }) == -E2BIG);
    CHECK(changed([](perf_event_attr& attr) { attr.size = 8192; }) == -E2BIG);
    CHECK(changed([](perf_event_attr& attr) { attr.size = 0; }) == 0);
    CHECK(changed([](perf_event_attr& attr) { attr.exclude_kernel = 1; }) == 0);
  }

  void group_errors() {
    const auto leader = open(gpu_event(busy));
    const auto member = open(gpu_event(interrupts), leader.get());
    const auto file = open_file(kernel_, folder + "/type", O_RDONLY);
    REQUIRE(member);
    CHECK(attempt(gpu_event(busy), -1, 0, 999) == -EBADF);
    CHECK(attempt(gpu_event(busy), -1, 0, file.get()) == -EBADF);
    CHECK(attempt(gpu_event(busy), -1, 0, member.get()) == -EINVAL);
    CHECK(attempt(page_faults(), -1, 0, leader.get()) == 0);
    CHECK(attempt(page_faults(), -1, 1, leader.get()) == -EINVAL);
    CHECK(attempt(page_faults(), 0, 0, leader.get()) == -EINVAL);

    perf_event_attr attr = gpu_event(busy);
    attr.pinned = 1;
    CHECK(attempt(attr, -1, 0, leader.get()) == -EINVAL);
    attr = gpu_event(busy);
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    CHECK(attempt(attr, -1, 0, leader.get()) == -EINVAL);
  }

  void permission_levels() {
    struct level {
      mock::permissions allowed;
      int device, task_with_kernel, task;
    };
    constexpr int refused = -EACCES;
    for (const level& each :
         {level{{.paranoid = -1}, 0, 0, 0}, level{{.paranoid = 0}, 0, 0, 0},
          level{{.paranoid = 1}, refused, 0, 0}, level{{.paranoid = 2}, refused, refused, 0},
          level{{.paranoid = 3}, refused, refused, refused},
          level{{.paranoid = 2, .cap_perfmon = true}, 0, 0, 0},
          level{{.paranoid = 3, .cap_perfmon = true}, refused, refused, refused},
          level{as_root, 0, 0, 0}}) {
      INFO("paranoid ", each.allowed.paranoid, ", CAP_PERFMON ", each.allowed.cap_perfmon);
      host_.permit(each.allowed);
      CHECK(text_of(kernel_, "/proc/sys/kernel/perf_event_paranoid") ==
            std::to_string(each.allowed.paranoid) + "\n");
      CHECK(attempt(gpu_event(busy)) == each.device);
      perf_event_attr attr = page_faults();
      CHECK(attempt(attr, 0, -1) == each.task_with_kernel);
      attr.exclude_kernel = 1;
      CHECK(attempt(attr, 0, -1) == each.task);
      CHECK(attempt(attr, -1, 0) == each.device);
    }

    // The PMU is asked before the right to watch a whole CPU is.
    const auto opened_as_root = open(gpu_event(interrupts));
    host_.permit({.paranoid = 1});
    CHECK(attempt(gpu_event(0x2000)) == -ENODEV);
    CHECK(read_words(opened_as_root) == words{0});

    // Another user's task is closed even at the most open level.
    host_.permit({.paranoid = -1});
    CHECK(attempt(page_faults(), 1, -1) == refused);
    host_.permit({.paranoid = 2, .cap_perfmon = true});
    CHECK(attempt(page_faults(), 1, -1) == 0);
  }

  void group_reads() {
    constexpr std::uint64_t lost = 1 << 4;
    perf_event_attr attr = gpu_event(busy);
    attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED |
                       PERF_FORMAT_TOTAL_TIME_RUNNING | lost;
    attr.disabled = 1;
    auto leader = open(attr);
    const auto member = open(gpu_event(interrupts), leader.get());
    std::uint64_t first = 0;
    std::uint64_t second = 0;
    REQUIRE(kernel_.ioctl(leader.get(), PERF_EVENT_IOC_ID, &first) == 0);
    REQUIRE(kernel_.ioctl(member.get(), PERF_EVENT_IOC_ID, &second) == 0);
    CHECK(second > first);

    // A member counts nothing while its leader is disabled.
    host_.run(i915, {});
    CHECK(read_words(leader) == words{2, 0, 0, 0, first, 0, 0, second, 0});

    CHECK(kernel_.ioctl(leader.get(), PERF_EVENT_IOC_ENABLE, nullptr) == 0);
    const std::uint64_t busy_ns = host_.run(i915, {}) + host_.run(i915, {});
    CHECK(kernel_.ioctl(leader.get(), PERF_EVENT_IOC_DISABLE, nullptr) == 0);
    host_.run(i915, {});
    const std::uint64_t on_ns = read_words(leader).at(1);
    CHECK(on_ns > 0);
    CHECK(read_words(leader) == words{2, on_ns, on_ns, busy_ns, first, 0, 2, second, 0});
    CHECK(read_words(member) == words{2});

    CHECK(kernel_.ioctl(leader.get(), PERF_EVENT_IOC_RESET, nullptr) == 0);
    CHECK(read_words(leader) == words{2, on_ns, on_ns, 0, first, 0, 2, second, 0});
    // NOLINTNEXTLINE(performance-no-int-to-ptr): this ioctl takes flags, not an address.
    void* const whole_group = reinterpret_cast<void*>(PERF_IOC_FLAG_GROUP);
    CHECK(kernel_.ioctl(leader.get(), PERF_EVENT_IOC_RESET, whole_group) == 0);
    CHECK(read_words(member) == words{0});

    std::array<std::uint64_t, 9> room{};
    CHECK(kernel_.read(leader.get(), room.data(), sizeof room - 1) == -ENOSPC);
    CHECK(kernel_.pread(leader.get(), room.data(), sizeof room, 0) == -ESPIPE);
    CHECK(kernel_.write(leader.get(), room.data(), sizeof room) == -EINVAL);
    CHECK(kernel_.ioctl(leader.get(), _IO('$', 99), nullptr) == -ENOTTY);
    CHECK(kernel_.ioctl(leader.get(), PERF_EVENT_IOC_ID, nullptr) == -EFAULT);

    // A member outlives its leader.
    CHECK(kernel_.ioctl(leader.get(), PERF_EVENT_IOC_ENABLE, nullptr) == 0);
    CHECK(leader.close() == 0);
    host_.run(i915, {});
    CHECK(read_words(member) == words{1});
  }

  void unbinding() {
    const auto counter = open(gpu_event(busy));
    const auto type_file = open_file(kernel_, folder + "/type", O_RDONLY);
    const std::uint64_t busy_ns = host_.run(i915, {});
    CHECK(read_words(counter) == words{busy_ns});
    host_.unbind(i915);
    CHECK(read_words(counter) == words{busy_ns});
    CHECK(stat_of(kernel_, folder) == -ENOENT);
    CHECK(attempt(gpu_event(busy)) == -ENOENT);
    std::array<char, 16> text{};
    CHECK(kernel_.pread(type_file.get(), text.data(), text.size(), 0) == -ENODEV);
  }

 private:
  using words = std::vector<std::uint64_t>;
  using kernel_type = decltype(Host::kernel);
  using descriptor = detail::descriptor<kernel_type>;

  static inline const std::string folder = "/sys/bus/event_source/devices/i915";
  static constexpr std::uint64_t busy = 0;
  static constexpr std::uint64_t interrupts = 0x100002;

  static perf_event_attr event(std::uint32_t type, std::uint64_t config) {
    perf_event_attr attr{};
    attr.size = sizeof attr;
    attr.type = type;
    attr.config = config;
    return attr;
  }
  static perf_event_attr page_faults() {
    return event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
  }
  perf_event_attr gpu_event(std::uint64_t config) const { return event(type_, config); }

  descriptor open(const perf_event_attr& attr, int group = -1) const {
    return {kernel_, kernel_.perf_event_open(attr, -1, 0, group, PERF_FLAG_FD_CLOEXEC)};
  }

  int attempt(const perf_event_attr& attr, int pid = -1, int cpu = 0, int group = -1) const {
    return status_of(descriptor{kernel_, kernel_.perf_event_open(attr, pid, cpu, group, 0)});
  }

  words read_words(const descriptor& counter) const {
    words all(32);
    const long bytes = kernel_.read(counter.get(), all.data(), all.size() * sizeof all[0]);
    REQUIRE(bytes > 0);
    all.resize(static_cast<std::size_t>(bytes) / sizeof all[0]);
    return all;
  }

  Host host_{host_options{}};
  kernel_type kernel_ = host_.kernel;
  std::uint32_t type_ = detail::read_number<std::uint32_t>(kernel_, folder + "/type").value();
};

TEST_CASE_TEMPLATE_DEFINE("perf's system calls", Host, perf_calls) {
  perf_checks<Host> check;
  SUBCASE("the PMU's files") { check.pmu_files(); }
  SUBCASE("errors in opening") { check.open_errors(); }
  SUBCASE("errors in grouping") { check.group_errors(); }
  SUBCASE("permission levels") { check.permission_levels(); }
  SUBCASE("group reads") { check.group_reads(); }
  SUBCASE("unbinding") { check.unbinding(); }
}

}  // namespace gputap::test::system_calls
