// Clients and their counters: on the simulated GPUs, and on fdinfo text with known faults.
#include <gputap/capture/reader.hpp>
#include <gputap/discovery.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/region.hpp>
#include <gputap/sources/budget/sampled_sources.hpp>

#include "core/measure.hpp"
#include "support/recording.hpp"
#include "support/support.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;
using detail::concat;
using mock::driver;

constexpr std::array drivers{driver::i915, driver::xe, driver::amdgpu, driver::panfrost,
                             driver::msm};
const fdinfo_options everyone{.scope = client_scope::everyone};

double total_busy_ns(const mock::client_truth& client) {
  double ns = 0;
  for (const mock::usage& each : client.usage.classes) ns += static_cast<double>(each.busy_ns);
  return ns;
}

// One process whose fdinfo says whatever a test wants, a second at a time.
struct scripted_proc {
  void write(const std::string& text, const std::string& entry = "70/fdinfo/3") const {
    const std::string pid = entry.substr(0, entry.find('/'));
    write_file(folder / ("proc/" + entry), text);
    write_file(folder / ("proc/" + pid + "/comm"), "app" + pid + "\n");
  }

  const client_report& look(std::chrono::nanoseconds later = 1s) {
    kernel.replay(folder.path(), now_ns += static_cast<std::uint64_t>(later.count()));
    return clients.refresh();
  }

  // The first engine's, with these lines after the client's identity.
  std::optional<double> busy(const std::string& lines, std::chrono::nanoseconds later = 1s) {
    write("drm-driver:\ttest\ndrm-client-id:\t1\n" + lines);
    const gpu_client& client = look(later).clients.at(0);
    return client.engines.empty() ? std::nullopt : client.engines[0].busy;
  }
  std::optional<double> busy_at_ms(std::uint64_t ms) {
    return busy(concat("drm-engine-gfx:\t", std::to_string(ms * 1'000'000), " ns\n"));
  }

  scratch_folder folder;
  snapshot_kernel kernel{folder.path()};
  drm_clients<snapshot_kernel> clients{kernel, everyone};
  std::uint64_t now_ns = 0;
};

TEST_CASE_FIXTURE(scripted_proc, "a dip holds the high value, and a wrap rebases") {
  CHECK_FALSE(busy_at_ms(700'000));
  CHECK(busy_at_ms(699'990) == 0);
  CHECK(busy_at_ms(700'250) == 0.25);
  CHECK_FALSE(busy_at_ms(100));
  CHECK(busy_at_ms(600) == 0.5);
}

TEST_CASE_FIXTURE(scripted_proc, "a drop that lasts rebases too, rather than freezing at 0") {
  busy_at_ms(700'000);
  CHECK(busy_at_ms(600'000) == 0);
  CHECK(busy_at_ms(600'500) == 0);
  CHECK_FALSE(busy_at_ms(601'000));
  CHECK(busy_at_ms(601'500) == 0.5);
}

TEST_CASE_FIXTURE(scripted_proc, "capacity, late engines, repeated keys, and short intervals") {
  busy("");
  CHECK(busy("drm-engine-capacity-video:\t2\ndrm-engine-video:\t500000000 ns\n") == 0.25);
  CHECK(busy("drm-engine-video:\t1 ns\ndrm-engine-video: \t600000000 ns\n") == 0.1);
  busy("");
  CHECK(busy("drm-engine-video:\t700000000 ns\n") == 0.1);
  CHECK_FALSE(busy("drm-engine-video:\t700000100 ns\n", 1ms));
}

TEST_CASE_FIXTURE(scripted_proc, "memory's unit may change between reads") {
  const auto bytes = [&](const std::string& lines) {
    write("drm-driver:\ttest\n" + lines);
    return look().clients.at(0).memory_bytes();
  };
  CHECK(bytes("drm-resident-vram:\t2048 KiB\n") == 2 << 20);
  CHECK(bytes("drm-resident-vram:\t2 MiB\ndrm-memory-vram:\t2048 KiB\n") == 2 << 20);
  CHECK(bytes("drm-total-vram:\t2097152\n") == 2 << 20);
  CHECK_FALSE(bytes(""));
}

TEST_CASE_FIXTURE(scripted_proc, "malformed and huge entries are skipped, and counted") {
  write("drm-driver:\tgood\ndrm-client-id:\t1\n");
  write("drm-driver:\thuge\n" + std::string(1 << 20, 'x'), "71/fdinfo/3");
  write(
      "drm-driver:\tbad\ndrm-engine-a:\t-5 ns\ndrm-engine-b:\t5 weeks\ndrm-engine-:\t1 ns\n"
      "drm-total-x:\t18446744073709551615 MiB\ndrm-engine-c:\t9 ns\ndrm-engine-capacity-c:\t0\n",
      "72/fdinfo/3");
  std::filesystem::create_directories(folder / "proc/73");  // It exited in mid-scan.
  const client_report& report = look();
  CHECK(report.skipped == 2);
  REQUIRE(report.clients.size() == 2);
  REQUIRE(report.clients[0].engines.size() == 1);
  CHECK(report.clients[0].engines[0].capacity == 1);
  CHECK(report.clients[0].memory.empty());
}

TEST_CASE("on the desktop, each client's time equals the ground truth, with every driver") {
  for (const driver each : drivers) {
    CAPTURE(static_cast<int>(each));
    mock::scenario desktop = *mock::load_scenario("desktop");
    desktop.gpu.driver = each;
    const mock::gpu gpu = mock::simulate(desktop);
    gpu.advance(1s);
    drm_clients clients{gpu.kernel(), everyone};
    clients.refresh();
    const mock::gpu_truth before = gpu.truth();
    gpu.advance(2s);
    const mock::gpu_truth after = gpu.truth();
    const client_report& report = clients.refresh();
    REQUIRE(report.clients.size() == after.clients.size());
    REQUIRE(report.clients.size() >= 3);
    for (std::size_t i = 0; i < report.clients.size(); ++i) {
      const gpu_client& client = report.clients[i];
      double busy_ns = 0;
      for (const engine_use& use : client.engines)
        busy_ns += use.busy.value() * static_cast<double>(use.capacity) * 2e9;
      CHECK(busy_ns > 0);
      CHECK(busy_ns ==
            doctest::Approx{total_busy_ns(after.clients[i]) - total_busy_ns(before.clients[i])}
                .epsilon(1e-4));
      CHECK(client.id == after.clients[i].id);
      CHECK(client.user_pid == after.clients[i].pid);
      CHECK(client.memory_bytes() == after.clients[i].memory_bytes);
      CHECK(client.pci_address == gpu.pci_address());
      CHECK_FALSE(client.device.empty());
    }
  }
}

TEST_CASE("the universal counters agree across drivers") {
  for (const driver each : drivers) {
    CAPTURE(static_cast<int>(each));
    // With more clients on the render engine alone, since the drivers' other engines differ.
    mock::scenario desktop = *mock::load_scenario("desktop");
    desktop.gpu.driver = each;
    if (each == driver::xe) desktop.gpu.sleep_after = 1s;  // The defaults do not read it asleep.
    for (mock::background_client& client : desktop.clients) {
      for (mock::periodic_job& job : client.jobs) job.engine = mock::engine_class::render;
    }
    const mock::gpu gpu = mock::simulate(desktop);
    gpu.pin_frequency(1200);
    gpu.self().allocate(64 << 20);
    gpu.advance(1s);
    any_source own = default_sources(gpu.kernel());
    any_source all = drm_fdinfo{gpu.kernel(), everyone};
    any_source named = select_anywhere({"gpu.frequency"}, gpu.kernel());
    const mock::gpu_truth before = gpu.truth();
    measurement device;
    measurement clock;
    const measurement cost = measure(own, [&] {
      const region whole_device{all, device};
      const region frequency{named, clock};
      for (int i = 0; i < 20; ++i) {
        gpu.submit({.fixed = 2ms});
        gpu.advance(100ms);
      }
    });
    const double truth = static_cast<double>(gpu.truth().busy_ns() - before.busy_ns()) / 2e9;
    CHECK(cost["gpu.busy.self"].value_or(-1) == doctest::Approx{0.02}.epsilon(1e-4));
    CHECK(cost["gpu.memory.self"] == 64 << 20);
    CHECK(clock["gpu.frequency"].value_or(-1) == doctest::Approx{1.2e9}.epsilon(0.01));
    CHECK(device.find("gpu.busy")->value.value_or(-1) == doctest::Approx{truth}.epsilon(1e-4));
    CHECK(device.find("gpu.busy")->quality == quality::saturated);  // A lower bound.
    if (each == driver::i915) CHECK(cost["gpu.busy"].value_or(-1) == doctest::Approx{truth});
  }
}

TEST_CASE("xe's cycles add up over several clients, and a descriptor picks one") {
  const mock::gpu gpu{{.driver = driver::xe}};
  const mock::client second = gpu.add_client({.pid = gpu.kernel().getpid()});
  gpu.self().share_with(gpu.kernel().getpid());  // A duplicate counts once.
  any_source process = drm_fdinfo{gpu.kernel()};
  any_source one = drm_fdinfo{gpu.kernel(), {.scope = client_scope::descriptor, .fd = second.fd()}};
  measurement single;
  const measurement both = measure(process, [&] {
    const region region{one, single};
    gpu.submit({.fixed = 300ms});
    second.submit({.fixed = 100ms});
    gpu.advance(1s);
  });
  CHECK(both["gpu.busy.self"].value_or(-1) == doctest::Approx{0.4});
  CHECK(both["fdinfo/rcs"].value_or(-1) == doctest::Approx{4e8});
  CHECK(single["gpu.busy.self"].value_or(-1) == doctest::Approx{0.1});
  CHECK_FALSE(measure(process, [&] { gpu.advance(100us); })["gpu.busy.self"]);
}

TEST_CASE(
    "a descriptor opened after a loading screen counts; one that closes leaves a lower bound") {
  const mock::gpu gpu{{.driver = driver::amdgpu}};
  any_source source = drm_fdinfo{gpu.kernel()};
  CHECK(measure(source, [&] { gpu.advance(1s); })["gpu.busy.self"] == 0);
  const auto draw = [&] {
    gpu.submit({.fixed = 250ms});
    gpu.advance(1s);
  };
  CHECK(measure(source, draw)["gpu.busy.self"] == 0.25);
  const measurement closing = measure(source, [&] {
    draw();
    gpu.self().close();
  });
  CHECK(closing.find("fdinfo/gfx")->quality == quality::saturated);
  CHECK_FALSE(closing["gpu.busy.self"]);
}

TEST_CASE("a new client is found at the next look, or else within the rescan period") {
  for (const bool counts_descriptors : {true, false}) {
    const mock::gpu gpu{{}, {.counts_descriptors = counts_descriptors}};
    for (int pid = 100; pid < 130; ++pid) gpu.machine().add_process(pid, "idle");
    const mock::client first = gpu.add_client({.pid = 100});
    drm_clients clients{gpu.kernel(), everyone};
    const auto seconds_to_find = [&](const mock::client& wanted) {
      for (int seconds = 1; seconds < 100; ++seconds) {
        gpu.advance(1s);
        if (std::ranges::count(clients.refresh().clients, wanted.truth().id, &gpu_client::id) != 0)
          return seconds;
      }
      return 100;
    };
    for (int i = 0; i < 100; ++i) seconds_to_find(first);
    const std::uint64_t listings = gpu.machine().calls(mock::call::list_directory);
    CHECK(seconds_to_find(gpu.add_client({.pid = 900})) == 1);
    CHECK(gpu.machine().calls(mock::call::list_directory) - listings < 10);
    CHECK(seconds_to_find(gpu.add_client({.pid = 110})) <= (counts_descriptors ? 1 : 30));
    first.close();  // The count stays as it was.
    CHECK(seconds_to_find(gpu.add_client({.pid = 100})) <= 2);
  }
}

TEST_CASE("a duplicate descriptor whose number is reused for another client is found out") {
  const mock::gpu gpu;
  const mock::client first = gpu.add_client({.pid = 100});
  const int duplicate = first.share_with(100);
  drm_clients clients{gpu.kernel(), everyone};
  CHECK(clients.refresh().clients.size() == 1);
  gpu.machine().add_file(concat("/proc/100/fdinfo/", std::to_string(duplicate)),
                         "drm-driver:\ti915\ndrm-client-id:\t999\n");
  clients.refresh();
  CHECK(clients.refresh().clients.size() == 2);
}

TEST_CASE("a client is named for its user, never for a service manager") {
  const auto user_of = [](const mock::machine_options& host, bool user_is_hidden = false) {
    const mock::gpu gpu{{}, host};
    gpu.machine().add_process(10, "systemd-logind");
    gpu.machine().add_process(20, "launcher");
    const mock::client client =
        gpu.add_client({.name = "game", .pid = 30, .process = {.other_user = user_is_hidden}});
    client.share_with(10);
    if (!user_is_hidden) client.share_with(20);
    drm_clients clients{gpu.kernel(), everyone};
    const client_report& report = clients.refresh();
    REQUIRE(report.clients.size() == 1);
    CHECK(report.clients[0].pids.size() == (user_is_hidden ? 1 : 3));
    if (user_is_hidden) CHECK(report.hidden_processes >= 1);
    return report.clients[0].process;
  };
  CHECK(user_of({}) == "launcher");  // Nothing better is known.
  CHECK(user_of({.permissions = {.root = true}}) == "game");
  CHECK(user_of({.permissions = {.root = true}, .debugfs_client_ids = true}) == "game");
  CHECK(user_of({}, /*user_is_hidden=*/true).empty());
}

TEST_CASE("a process tree has its descendants, also once they are orphans, and nobody else") {
  const mock::gpu gpu;
  gpu.machine().add_process(500, "shell");
  any_source tree = drm_fdinfo{gpu.kernel(), {.scope = client_scope::process_tree, .pid = 500}};
  gpu.machine().add_process(600, "script", {.parent = 500});
  const mock::client grandchild = gpu.add_client({.pid = 400, .process = {.parent = 600}});
  const measurement cost = measure(tree, [&] {
    gpu.machine().end_process(600);
    grandchild.submit({.fixed = 5ms});
    gpu.add_client().submit({.fixed = 7ms}).wait();
  });
  CHECK(cost["fdinfo/render"] == 5e6);
}

TEST_CASE("what would be a false zero is unknown, with a reason") {
  const auto problem = [](any_source source) {
    CHECK_FALSE(measure(source, [] {})["fdinfo/fragment"]);
    return source.problems().at(0).message();
  };
  const mock::gpu gpu{{.driver = driver::panfrost, .mali = {.profiling = false}}};
  gpu.self();
  gpu.machine().add_process(50, "theirs", {.other_user = true});
  CHECK_CONTAINS(problem(drm_fdinfo{gpu.kernel()}), "run `echo 1 > /sys/bus/platform/devices/");
  CHECK_CONTAINS(problem(drm_fdinfo{gpu.kernel(), {.pid = 50}}), "Run as that process's user");
  CHECK_CONTAINS(problem(drm_fdinfo{gpu.kernel(), {.pid = 51}}), "no such process");
  CHECK_CONTAINS(problem(drm_fdinfo{gpu.kernel(), {.scope = client_scope::descriptor, .fd = 0}}),
                 "descriptor 0 has no DRM usage statistics");
  CHECK_CONTAINS(problem(drm_fdinfo{mock::machine{}.kernel()}), "lists no GPU");
}

TEST_CASE("what cannot be read makes lower bounds, and an old kernel hides no descriptor") {
  const mock::gpu gpu{{}, {.counts_descriptors = false}};
  any_source source = drm_fdinfo{gpu.kernel()};
  for (int i = 0; i < 10; ++i) measure(source, [&] { gpu.advance(1010ms); });
  const auto draw = [&] { gpu.submit({.fixed = 20ms}).wait(); };
  CHECK(measure(source, draw)["fdinfo/render"] == 2e7);
  const measurement blind = measure(source, [&] {
    draw();
    gpu.machine().fail({.call = mock::call::open, .error = EMFILE, .target = "/proc"});
  });
  CHECK_FALSE(blind["fdinfo/render"]);
  CHECK_FALSE(blind["gpu.memory.self"]);

  gpu.machine().add_process(50, "shell");
  gpu.add_client({.process = {.parent = 50, .other_user = true}}).allocate(100);
  any_source tree = drm_fdinfo{gpu.kernel(), {.scope = client_scope::process_tree, .pid = 50}};
  CHECK(measure(tree, [] {}).find("gpu.memory.self")->quality == quality::saturated);
}

TEST_CASE("a device unplugged in mid-run leaves the other's figures") {
  const mock::gpu first{{.driver = driver::amdgpu}};
  const mock::gpu second = first.machine().add_gpu({.driver = driver::amdgpu});
  first.self();
  second.self();
  any_source source = default_sources(first.kernel());
  const measurement cost = measure(source, [&] {
    second.unbind();
    first.submit({.fixed = 3ms}).wait();
  });
  CHECK(cost.find("fdinfo/gfx", first.pci_address())->value == 3e6);
}

TEST_CASE("clients that come and go are events in a capture") {
  const scratch_folder folder;
  const mock::gpu gpu;
  const mock::client early = gpu.add_client({.name = "early", .pid = 40});
  recording run{{.output = folder / "run.gputap", .clock = gpu.clock()},
                drm_fdinfo{gpu.kernel(), everyone}};
  const mock::client late = gpu.add_client({.name = "late", .pid = 41});
  for (const mock::client& each : {early, late}) each.submit({.fixed = 1ms});
  gpu.advance(150ms);
  late.close();
  gpu.advance(100ms);
  REQUIRE(run.stop());
  const capture recorded = *capture::open(folder / "run.gputap");
  struct : capture_visitor {
    std::uint64_t begin_ns = 0;
    std::string text;
    void client(const client_event& event) {
      text += concat(event.arrived ? "+" : "-", event.client.process, "/",
                     std::to_string(event.client.pids.at(0)), "@",
                     std::to_string((event.time_ns - begin_ns) / 1'000'000), " ");
    }
  } events;
  events.begin_ns = recorded.info().begin_ns;
  REQUIRE(recorded.visit(events));
  CHECK(events.text == "+early/40@0 +late/41@100 -late/41@200 ");
}

TEST_CASE("discovery and the defaults disturb nothing") {
  for (const driver each : drivers) {
    CAPTURE(static_cast<int>(each));
    const mock::gpu gpu{{.driver = each}};
    const std::vector<source_listing> all = discover(gpu.kernel());
    CHECK(all.size() == 7);
    for (const source_listing& source : all) {
      CHECK((!source.counters.empty() || !source.problems.empty()));
      for (const error& problem : source.problems) CHECK_FALSE(problem.remedy.empty());
    }
    any_source defaults = default_sources(gpu.kernel());
    measure(defaults, [&] { gpu.advance(1s); });
    CHECK(gpu.truth().gts[0].awake_ns == 0);
    CHECK(gpu.machine().calls(mock::call::write) == 0);
    CHECK(gpu.machine().calls(mock::call::mkdir) == 0);
  }
}

TEST_CASE("a name is found in whichever source has it") {
  const mock::gpu gpu{{.driver = driver::panfrost}};
  any_source chosen = select_anywhere({"mali/triangles", "gpu.jobs", "fdinfo/fragment",
                                       "task-clock", "gpu_scheduler/drm_run_job", "gpu.jbos"},
                                      gpu.kernel());
  const measurement cost =
      measure(chosen, [&] { gpu.submit({.fixed = 2ms, .triangles = 9}).wait(); });
  CHECK(cost["mali/triangles"] == 9);
  CHECK(cost["gpu.jobs"] == 1);
  CHECK(cost["fdinfo/fragment"] == 2e6);
  CHECK(cost["task-clock"] == 2e6);
  CHECK(cost["gpu_scheduler/drm_run_job"] == 1);
  REQUIRE(chosen.problems().size() == 1);
  CHECK_CONTAINS(chosen.problems()[0].message(), "nearest names are gpu.jobs");
}

TEST_CASE("the defaults have no problem on a machine with no DRM device") {
  const mock::machine host;
  CHECK(default_sources(host.kernel()).problems().empty());
  CHECK(detail::sampled_sources(host.kernel(), {}, true).problems().empty());
}

TEST_CASE("no remedy tells root to become root, or anyone to load a driver") {
  const mock::gpu gpu{{}, {.permissions = {.paranoid = 3}}};
  const mock::machine host = gpu.machine();
  host.add_process(50, "theirs", {.other_user = true});
  host.fail({.call = mock::call::list_directory,
             .error = EACCES,
             .count = 1000,
             .target = "/sys/kernel/tracing"});
  const auto remedies = [&] {
    std::string all = select(drm_fdinfo{gpu.kernel(), {.pid = 50}}).problems().at(0).remedy;
    for (const source_listing& source : discover(gpu.kernel())) {
      for (const error& problem : source.problems) all += problem.remedy;
    }
    return all;
  };
  const std::string status = concat("/proc/", std::to_string(gpu.kernel().getpid()), "/status");
  host.add_file(status, "Name:\tapp\nUid:\t0\t1000\t0\t0\n");
  CHECK_CONTAINS(remedies(), "as root");
  host.add_file(status, "Name:\tapp\nUid:\t1000\t0\t0\t0\n");
  for (const char* advice : {"as root", "As root", "sudo", "Load "}) {
    CAPTURE(advice);
    CHECK_FALSE(contains(remedies(), advice));
  }
}

TEST_CASE("a Mali's user is told to write `profiling` only where it exists") {
  const mock::gpu gpu{{.driver = driver::panfrost, .mali = {.profiling = false}}};
  gpu.self().allocate(4096);
  const auto remedy = [&] {
    any_source own = drm_fdinfo{gpu.kernel()};
    measure(own, [] {});
    return own.problems().at(0).remedy;
  };
  CHECK_CONTAINS(remedy(), "/profiling`");
  gpu.machine().remove("/sys/class/drm/card0/device/profiling");
  CHECK_CONTAINS(remedy(), "Update the kernel");
}

// The process under test has /dev/kfd as its standard input.
struct rocm_kernel : mock::kernel {
  int stat(const char* path, detail::file_status& status) const {
    const std::string_view name = path;
    if (name != "/dev/kfd" && name != "/proc/self/fd/0") return mock::kernel::stat(path, status);
    status = {.mode = S_IFCHR, .device_major = 235};
    return 0;
  }
};

TEST_CASE("a ROCm process's load is unknown or a lower bound, and never an exact 0") {
  const mock::gpu gpu{{.driver = driver::amdgpu}};
  gpu.self().allocate(1 << 20);
  const rocm_kernel kernel{gpu.kernel()};
  any_source own = drm_fdinfo{kernel};
  const measurement unseen = measure(own, [&] { gpu.advance(1s); });
  CHECK_FALSE(unseen["gpu.busy.self"]);
  CHECK_FALSE(unseen["fdinfo/compute"]);
  CHECK(unseen["gpu.memory.self"] == 1 << 20);
  CHECK_CONTAINS(own.problems().at(0).message(), "ROCm");

  gpu.submit({.fixed = 10ms}).wait();
  const measurement mixed = measure(own, [&] { gpu.submit({.fixed = 100ms}).wait(); });
  CHECK(value_of(mixed, "gpu.busy.self").quality == quality::saturated);

  drm_clients clients{kernel, everyone};
  clients.refresh();
  gpu.advance(1s);
  const client_report& report = clients.refresh();
  CHECK_FALSE(report.clients.at(0).engines.at(0).busy);
  CHECK_FALSE(detail::usage_in(report, clients.detail_steps(), 0).sees_all);
}

TEST_CASE("a buffer that a process's clients share does not count twice") {
  const mock::gpu gpu{{.driver = driver::amdgpu}};
  const mock::client second = gpu.add_client({.pid = gpu.kernel().getpid()});
  any_source source = drm_fdinfo{gpu.kernel()};
  second.allocate(8 << 20);
  const auto buffer = gpu.self().allocate(64 << 20);
  const auto memory = [&] { return value_of(measure(source, [] {}), "gpu.memory.self"); };
  CHECK(memory().quality == quality::exact);
  second.import(buffer);
  CHECK(memory().value == 72 << 20);
  CHECK(memory().quality == quality::saturated);
}

TEST_CASE("the memory of several clients is an estimate where none says what it shares") {
  const gpu_client silent{.memory = {{.resident_bytes = 100}}};
  detail::memory_sum sum;
  sum.add(silent);
  CHECK(sum.trust() == quality::exact);
  sum.add(silent);
  CHECK(sum.trust() == quality::estimated);
}

TEST_CASE("a descendant that comes and goes between two reads leaves a lower bound") {
  const mock::gpu gpu;
  gpu.machine().add_process(500, "shell");
  const auto set_children_faults = [&](const char* count) {
    gpu.machine().add_file("/proc/500/stat",
                           concat("500 (shell) S 1 500 500 0 -1 0 90 ", count, " 0 0\n"));
  };
  set_children_faults("70");
  any_source tree = drm_fdinfo{gpu.kernel(), {.scope = client_scope::process_tree, .pid = 500}};
  const auto trust = [&](const auto& work) {
    return value_of(measure(tree, work), "fdinfo/render").quality;
  };
  CHECK(trust([] {}) == quality::exact);
  CHECK(trust([&] { set_children_faults("150"); }) == quality::saturated);
  CHECK(trust([] {}) == quality::exact);
}

}  // namespace
}  // namespace gputap::test
