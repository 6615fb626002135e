// /proc, debugfs and the sensors in sysfs, at the system call.
#include <gputap/mock/mock.hpp>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <string>

using namespace gputap;
using namespace std::chrono_literals;
using mock::driver;
using mock::engine_class;
using std::to_string;

namespace {

constexpr std::uint64_t mib = 1 << 20;
constexpr std::array drivers{driver::i915, driver::xe, driver::amdgpu, driver::panfrost,
                             driver::msm};

struct observed : mock::gpu {
  using mock::gpu::gpu;
  explicit observed(const mock::gpu& made) : mock::gpu{made} {}

  const mock::kernel sys = kernel();

  // The text, or the negative errno in decimal.
  std::string text(int fd) const {
    std::string bytes(4096, '\0');
    const long count = sys.pread(fd, bytes.data(), bytes.size(), 0);
    return count < 0 ? to_string(count) : bytes.substr(0, static_cast<std::size_t>(count));
  }

  std::string text(const std::string& path) const {
    const int fd = sys.open(path.c_str(), O_RDONLY);
    if (fd < 0) return to_string(fd);
    std::string read = text(fd);
    sys.close(fd);
    return read;
  }

  std::string card(const std::string& name) const { return text("/sys/class/drm/card0/" + name); }
  std::string hwmon(const std::string& name) const { return card("device/hwmon/hwmon0/" + name); }
  bool asleep() const { return card("device/power/runtime_status") == "suspended\n"; }

  std::string fdinfo(const mock::client& of) const {
    return text("/proc/" + to_string(of.truth().pid) + "/fdinfo/" + to_string(of.fd()));
  }

  std::string link(const char* path) const {
    std::string target;
    const int returned = sys.readlink(path, target);
    return returned < 0 ? to_string(returned) : target;
  }

  detail::file_status status(const char* path) const {
    detail::file_status found;
    REQUIRE(sys.stat(path, found) == 0);
    return found;
  }

  // 3 ms of rendering at 1,200 MHz in 10 ms, by a client that holds 2 MiB.
  mock::client draw() const {
    mock::client user = add_client({.name = "game", .pid = 70});
    user.allocate(2 * mib);
    user.submit({.fixed = 3ms});
    advance(10ms);
    return user;
  }

  std::string drawn_fdinfo() const {
    const std::string all = fdinfo(draw());
    const std::string head = "pos:\t0\nflags:\t02100002\nmnt_id:\t26\nino:\t728\n";
    REQUIRE(all.starts_with(head));
    return all.substr(head.size());
  }
};

std::string failure(int number) { return to_string(-number); }
doctest::Contains has(const std::string& part) { return doctest::Contains{part.c_str()}; }
doctest::String in(const std::string& text) { return text.c_str(); }

std::string region(const std::string& name, const std::string& size, bool active = true,
                   bool purgeable = true) {
  return "drm-total-" + name + ":\t" + size + "\ndrm-shared-" + name + ":\t0\n" +
         (active ? "drm-active-" + name + ":\t0\n" : "") + "drm-resident-" + name + ":\t" + size +
         "\n" + (purgeable ? "drm-purgeable-" + name + ":\t0\n" : "");
}

}  // namespace

TEST_CASE("a process shows its parent and its descriptors") {
  const observed gpu;
  const mock::client user = gpu.add_client({.name = "a) b", .pid = 70, .process = {.parent = 60}});
  const std::string stat = gpu.text("/proc/70/stat");
  CHECK(stat.starts_with("70 (a) b) S 60 "));
  CHECK(std::ranges::count(stat, ' ') == 52);  // 52 fields, and a space in the name.
  CHECK(user.fd() == 5);
  CHECK(gpu.status("/proc/70/fd").size == 6);
  CHECK(gpu.link("/proc/70/fd/5") == "/dev/dri/renderD128");
  CHECK(S_ISCHR(gpu.status("/proc/70/fd/5").mode));
  CHECK(gpu.status("/proc/70/fd/5").device_major == 226);
  CHECK(gpu.status("/proc/70/fd/0").device_major == 136);
  CHECK(S_ISSOCK(gpu.status("/proc/70/fd/4").mode));
  CHECK(gpu.text("/proc/70/fdinfo/4").find("drm") == std::string::npos);

  gpu.machine().add_process(60, "shell", {.plain_descriptors = 50});
  CHECK(gpu.status("/proc/60/fd").size == 50);
  const int held = gpu.sys.open("/proc/60/stat", O_RDONLY);
  gpu.machine().end_process(60);
  CHECK(gpu.text(held) == failure(ESRCH));
  CHECK(gpu.text("/proc/70/stat").starts_with("70 (a) b) S 1 "));

  const observed old{{}, {.counts_descriptors = false}};
  CHECK(old.status("/proc/self/fd").size == 0);
}

TEST_CASE("a shared client lives until its last holder ends") {
  const observed gpu;
  const mock::client user = gpu.draw();
  const std::string text = gpu.fdinfo(user);
  CHECK(user.share_with(70) == 6);
  CHECK(user.share_with(80) == 5);
  CHECK(gpu.text("/proc/70/fdinfo/6") == text);
  gpu.machine().end_process(70);
  CHECK(user.fd() == -1);
  CHECK(gpu.text("/proc/80/fdinfo/5") == text);
  gpu.machine().end_process(80);
  CHECK(gpu.truth().clients.empty());
  CHECK(user.share_with(90) == -1);
}

TEST_CASE("an open fdinfo file follows its descriptor's number") {
  const observed gpu;
  const mock::client first = gpu.draw();
  first.share_with(80);
  const int held = gpu.sys.open("/proc/70/fdinfo/5", O_RDONLY);
  first.close();
  CHECK(gpu.text(held) == failure(ENOENT));
  CHECK(gpu.link("/proc/80/fd/5") == failure(ENOENT));
  CHECK(gpu.status("/proc/70/fd").size == 5);
  gpu.add_client({.name = "menu", .pid = 70});
  CHECK(in(gpu.text(held)) == has("id:\t2\ndrm-pdev:\t0000:00:02.0\ndrm-client-name:\tmenu\n"));
  CHECK(gpu.fdinfo(gpu.add_client({.name = "a b", .pid = 70})).find("name") == std::string::npos);
}

TEST_CASE("the process under test shows what it opens") {
  const observed gpu;
  CHECK(in(gpu.fdinfo(gpu.self())) == has("drm-client-id:\t1\n"));
  CHECK(gpu.machine().open_descriptors() == 0);
  REQUIRE(gpu.sys.open("/dev/dri/card0", O_RDWR) == 3);
  CHECK(gpu.link("/proc/self/fd/3") == "/dev/dri/card0");
  CHECK(in(gpu.text("/proc/self/fdinfo/3")) == has("drm-client-id:\t2\n"));
  CHECK(gpu.status("/proc/self/fd").size == 5);
  gpu.sys.close(3);
  CHECK(gpu.link("/proc/self/fd/3") == failure(ENOENT));
}

TEST_CASE("only root sees another user's descriptors, and debugfs") {
  const observed gpu;
  const mock::client user = gpu.add_client({.name = "x", .pid = 70, .process{.other_user = true}});
  const std::string list = "/sys/kernel/debug/dri/0/clients";
  std::vector<std::string> names;
  CHECK(gpu.text("/proc/70/comm") == "x\n");
  CHECK(gpu.sys.list_directory("/proc/70/fd", names) == -EACCES);
  CHECK(gpu.fdinfo(user) == failure(EACCES));
  CHECK(gpu.text(list) == failure(EACCES));
  gpu.machine().set_permissions({.root = true});
  CHECK(in(gpu.fdinfo(user)) == has("drm-driver:\ti915\n"));
  CHECK(gpu.text(list) ==
        "             command  tgid dev master a   uid      magic\n"
        "                   x    70 128   n    n  1001          0\n");

  const observed newer{{}, {.permissions{.root = true}, .debugfs_client_ids = true}};
  newer.draw();
  const auto gap = [](std::size_t width) { return std::string(width, ' '); };
  CHECK(in(newer.text(list)) == has("magic" + gap(61) + "name" + gap(19) + "id\n"));
  CHECK(newer.text(list).ends_with(" 0" + gap(58) + "<unset>" + gap(20) + "1\n"));
}

TEST_CASE("i915's fdinfo gives time and capacity") {
  CHECK(observed{}.drawn_fdinfo() ==
        "drm-driver:\ti915\ndrm-client-id:\t1\ndrm-pdev:\t0000:00:02.0\n" +
            region("system0", "2 MiB") + region("stolen-system0", "0") +
            "drm-engine-render:\t3000000 ns\ndrm-engine-copy:\t0 ns\ndrm-engine-video:\t0 ns\n"
            "drm-engine-capacity-video:\t2\ndrm-engine-video-enhance:\t0 ns\n");
}

TEST_CASE("xe's fdinfo gives cycles, and reading it wakes the GPU") {
  const observed gpu{{.driver = driver::xe,
                      .discrete = true,
                      .engines{engine_class::render, engine_class::render},
                      .sleep_after = 1ms}};
  CHECK(gpu.drawn_fdinfo() ==
        "drm-driver:\txe\ndrm-client-id:\t1\ndrm-pdev:\t0000:03:00.0\n" + region("system", "0") +
            region("gtt", "0", true, false) + region("vram0", "2 MiB", true, false) +
            region("stolen", "0", true, false) +
            "drm-cycles-rcs:\t57600\ndrm-total-cycles-rcs:\t192000\ndrm-engine-capacity-rcs:\t2\n");
  CHECK_FALSE(gpu.asleep());
  CHECK(gpu.card("device/power/autosuspend_delay_ms") == "1\n");
  gpu.advance(1ms);
  CHECK(gpu.asleep());
}

TEST_CASE("amdgpu's fdinfo leaves out unused engines") {
  const std::string text = observed{{.driver = driver::amdgpu}}.drawn_fdinfo();
  CHECK(in(text) == has(region("vram", "2 MiB", false)));
  CHECK(in(text) == has("drm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t0 KiB\n"));
  CHECK(text.substr(text.find("drm-engine")) == "drm-engine-gfx:\t3000000 ns\n");
}

TEST_CASE("panfrost's and msm's fdinfo give time, cycles and clocks") {
  CHECK(observed{{.driver = driver::msm}}.drawn_fdinfo() ==
        "drm-driver:\tmsm\ndrm-client-id:\t1\ndrm-engine-gpu:\t3000000 ns\n"
        "drm-cycles-gpu:\t3600000\ndrm-maxfreq-gpu:\t1200000000 Hz\n" +
            region("memory", "2 MiB"));
  CHECK(in(observed{{.driver = driver::panfrost}}.drawn_fdinfo()) ==
        has("id:\t1\ndrm-engine-fragment:\t3000000 ns\ndrm-cycles-fragment:\t3600000\n"
            "drm-maxfreq-fragment:\t1200000000 Hz\ndrm-curfreq-fragment:\t1200000000 Hz\n"
            "drm-engine-vertex-tiler:\t0 ns\n"));
  const observed quiet{{.driver = driver::panfrost, .mali{.profiling = false}}};
  CHECK(quiet.card("device/profiling") == "0\n");
  const std::string text = quiet.drawn_fdinfo();
  CHECK(text.find("drm-engine") == std::string::npos);
  CHECK(text.find("drm-cycles") == std::string::npos);
}

TEST_CASE("fdinfo's memory changes unit, and its time dips") {
  const observed gpu{{.driver = driver::msm}};
  const mock::client user = gpu.draw();
  gpu.add_client().import(user.allocate(4096));
  CHECK(in(gpu.fdinfo(user)) == has("total-memory:\t2052 KiB\ndrm-shared-memory:\t4 KiB\n"));
  user.allocate(1);
  user.submit({.fixed = 1s});
  CHECK(in(gpu.fdinfo(user)) == has("drm-active-memory:\t2101249\n"));

  gpu.dip_busy(1ms, 1ms);
  CHECK(in(gpu.fdinfo(user)) == has("gpu:\t2000000 ns\ndrm-cycles-gpu:\t2400000\n"));
  gpu.advance(1ms);
  CHECK(in(gpu.fdinfo(user)) == has("gpu:\t4000000 ns\n"));
}

TEST_CASE("a sleeping Intel GPU has no clock, and its energy wakes it") {
  for (const driver id : {driver::i915, driver::xe}) {
    const observed gpu{{.driver = id, .discrete = true}};
    const bool xe = id == driver::xe;
    const std::string actual = xe ? "device/tile0/gt0/freq0/act_freq" : "gt_act_freq_mhz";
    gpu.throttle(600);
    gpu.draw();
    CHECK(gpu.card(actual) == "600\n");
    CHECK(gpu.card(xe ? "device/tile0/gt0/freq0/cur_freq" : "gt_cur_freq_mhz") == "1200\n");
    gpu.advance(10ms);
    CHECK(gpu.card(actual) == "0\n");
    CHECK(gpu.card(xe ? "device/tile0/gt0/gtidle/idle_residency_ms" : "gt/gt0/rc6_residency_ms") ==
          "7\n");
    CHECK(gpu.asleep());
    CHECK(gpu.hwmon("energy1_input") == "23500\n");  // 4.5 W for 3 ms, then 1 W for 10.
    CHECK_FALSE(gpu.asleep());
    CHECK(observed{{.driver = id}}.hwmon("name") == failure(ENOENT));
  }
}

TEST_CASE("amdgpu averages its load, and refuses while asleep") {
  const observed gpu{{.driver = driver::amdgpu, .discrete = true}};
  gpu.self().allocate(mib);
  CHECK(gpu.card("device/gpu_busy_percent") == failure(EPERM));
  CHECK(gpu.hwmon("temp1_input") == failure(EPERM));
  CHECK(gpu.card("device/mem_info_vram_used") == "1048576\n");
  gpu.pin_frequency(1200);
  gpu.submit({.fixed = 1s});
  gpu.advance(30ms);
  CHECK(gpu.card("device/gpu_busy_percent") == "30\n");
  CHECK(gpu.hwmon("power1_average") == "4500000\n");
  CHECK(gpu.hwmon("freq1_input") == "1200000000\n");
  CHECK(gpu.hwmon("temp1_input") == "80000\n");
  gpu.advance(975ms);
  CHECK(gpu.card("device/gpu_busy_percent") == "95\n");
  gpu.advance(1s);
  gpu.machine().add_file("/sys/class/drm/card0/device/gpu_busy_percent", "mine");
  CHECK(gpu.card("device/gpu_busy_percent") == "mine");
}

TEST_CASE("unbinding takes the sensors and the figures, but not the descriptors") {
  const observed gpu{{.driver = driver::panfrost}};
  const mock::client user = gpu.draw();
  gpu.pin_frequency(400);
  const int held = gpu.sys.open("/sys/class/devfreq/fde60000.gpu/cur_freq", O_RDONLY);
  CHECK(gpu.text(held) == "400000000\n");
  gpu.unbind();
  CHECK(gpu.text(held) == failure(ENODEV));
  CHECK(gpu.link("/sys/class/devfreq/fde60000.gpu") == failure(ENOENT));
  CHECK(gpu.link("/proc/70/fd/5") == "/dev/dri/renderD128 (deleted)");
  CHECK(gpu.status("/proc/70/fd/5").device_major == 226);
  CHECK(gpu.fdinfo(user).ends_with("ino:\t728\n"));
}

TEST_CASE("on every driver the desktop keeps its pace, and logind holds the compositor's file") {
  for (const driver id : drivers) {
    CAPTURE(static_cast<int>(id));
    mock::scenario plan = *mock::load_scenario("desktop");
    plan.gpu.driver = id;
    const observed gpu{mock::simulate(plan)};
    gpu.advance(2s);
    const mock::client_truth compositor = gpu.truth().clients.at(1);
    CHECK(compositor.usage[engine_class::render].finished_jobs >= 118);
    CHECK(compositor.pid > 700);
    CHECK(gpu.text("/proc/700/comm") == "systemd-logind\n");
    const std::string text = gpu.text("/proc/" + to_string(compositor.pid) + "/fdinfo/5");
    CHECK(in(text) == has(":\t192 MiB\n"));
    CHECK(gpu.text("/proc/700/fdinfo/5") == text);
  }
}

TEST_CASE("a T820 and a T830 count tiler cycles in word 22") {
  for (const std::uint32_t product : {0x820U, 0x830U}) {
    const mock::gpu gpu{{.driver = driver::panfrost, .mali{.product_id = product}}};
    gpu.submit({.engine = engine_class::compute, .fixed = 1ms}).wait();
    CHECK(mock::mali_counters{gpu}.total(mock::mali_block::tiler, 0, 22) == 750'000);
    CHECK(mock::mali_counters{gpu}.total(mock::mali_block::tiler, 0, 45) == 0);
  }
}
