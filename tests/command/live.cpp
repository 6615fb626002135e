// `gputap list`, `stat` and `snapshot`, and the clients in a report.
#include "run_command.hpp"
#include "simulated_app.hpp"

#include <analysis/clients.hpp>
#include <gputap/mock/scenario.hpp>
#include <gputap/os/snapshot_kernel.hpp>
#include <gputap/sources/drm_fdinfo.hpp>

#include <nlohmann/json.hpp>

namespace gputap::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::array drivers{"i915", "xe", "amdgpu", "panfrost", "msm"};

// The game's pid is 50. It is busy for a quarter of the time, and the other client for a tenth.
struct workspace : scratch_folder {
  workspace() {
    write_file(*this / "two.json", R"({"clients": [
      {"name": "game\u001b[2J", "pid": 50, "memory": "64 MiB", "stop": "3s",
       "jobs": [{"name": "draw", "fixed": "2.5ms", "period": "10ms"}]},
      {"name": "other", "pid": 60, "memory": "8 MiB",
       "jobs": [{"name": "blit", "fixed": "1ms", "period": "10ms", "offset": "5ms"}]}]})");
  }

  std::string text(const std::string& script) const {
    const outcome ran = shell(*this, script);
    REQUIRE_MESSAGE(ran.status == 0, script, ": ", ran.err);
    return ran.out;
  }
  json parsed(const std::string& script) const { return json::parse(text(script)); }
  bool has(std::string_view name) const { return fs::exists(*this / name); }
};

json named(const json& rows, const std::string& name) {
  for (const json& row : rows) {
    if (row.at("name") == name) return row;
  }
  FAIL("no ", name, " in ", rows.dump());
  return nullptr;
}

double value_of(const json& record, const std::string& name) {
  return named(record.at("counters"), name).at("value").get<double>();
}

TEST_CASE("list gives each counter, and a fix for each unavailable source") {
  const workspace here;
  for (const std::string driver : drivers) {
    INFO(driver);
    const json listing = here.parsed("gputap list --json --mock idle --driver " + driver);
    CHECK(listing.at("simulated") == true);
    CHECK(listing.at("devices").size() == 1);
    const json fdinfo = named(listing.at("sources"), "drm_fdinfo").at("counters");
    CHECK(named(fdinfo, "gpu.memory.self").at("unit") == "bytes");
    CHECK(named(fdinfo, "gpu.busy.self").at("disturbs") ==
          (driver == "xe" ? "wakes the device" : "passive"));
    CHECK_FALSE(contains(fdinfo.dump(), "fdinfo/engine "));
    for (const json& source : listing.at("sources")) {
      if (source.at("counters").empty()) CHECK(source.at("problems").at(0).at("remedy") != "");
    }
  }
}

TEST_CASE("list folds long families, and is short with no GPU") {
  const workspace here;
  const std::string folded = here.text("gputap list --mock idle");
  CHECK(folded.starts_with("SIMULATED"));
  CHECK_CONTAINS(folded, "--all");
  CHECK_FALSE(contains(folded, "i915/vcs0-wait/"));
  CHECK_CONTAINS(here.text("gputap list --mock idle --all"), "i915/vcs0-wait/");

  const std::string bare = here.text("mkdir -p bare/proc bare/sys && gputap list --replay bare");
  CHECK(bare.starts_with("No GPU found"));
  CHECK_CONTAINS(bare, "/sys/class/drm lists no GPU");
  CHECK(std::ranges::count(bare, '\n') < 35);
}

TEST_CASE("stat tells a simulated task's share from the device's") {
  const workspace here;
  const std::string stat = "gputap stat --mock two.json -p 50 -o - ";
  for (const std::string driver : drivers) {
    INFO(driver);
    const json run = here.parsed(detail::concat(stat, "--json --duration 2s --driver ", driver));
    CHECK(run.at("simulated") == true);
    CHECK(run.at("elapsed_ns") == 2'000'000'000);
    CHECK(std::abs(value_of(run, "gpu.busy.self") - 0.25) < 0.01);
    CHECK(value_of(run, "gpu.memory.self") == 64 << 20);
    CHECK(named(run.at("counters"), "gpu.memory.self").at("quality") == "saturated");
    CHECK(named(run.at("counters"), "gpu.frequency").at("owner") == "device");
  }
  const json run = here.parsed(stat + "--json --duration 2s");
  CHECK(std::abs(value_of(run, "gpu.busy") - 0.35) < 0.01);
  CHECK(std::abs(value_of(run, "fdinfo/render") - 500e6) < 3e6);
  CHECK(named(run.at("counters"), "fdinfo/render").at("quality") == "exact");

  SUBCASE("what a client did before it closed is kept, as a lower bound") {
    const json longer = here.parsed(stat + "--json --duration 5s");
    CHECK(std::abs(value_of(longer, "fdinfo/render") - 745e6) < 6e6);
    CHECK(value_of(longer, "gpu.memory.self") == 64 << 20);
    const std::string text = here.text(stat + "--duration 5s");
    CHECK_CONTAINS(text, "SIMULATED");
    CHECK_CONTAINS(text, "at least 74");
    CHECK(text.find("gpu.busy.self") < text.find("Device-wide"));
    CHECK(text.find("Device-wide") < text.find("gpu.frequency"));
  }
  SUBCASE("intervals add up to the run") {
    std::istringstream lines{here.text(stat + "--json --duration 1s -I 300 -e fdinfo/render")};
    std::vector<std::uint64_t> lengths_ms;
    double left_ns = 0;
    for (std::string line; std::getline(lines, line);) {
      const json record = json::parse(line);
      lengths_ms.push_back(record.at("elapsed_ns").get<std::uint64_t>() / 1'000'000);
      left_ns += value_of(record, "fdinfo/render") * (record.at("whole_run") == true ? 1 : -1);
    }
    CHECK(lengths_ms == std::vector<std::uint64_t>{300, 300, 300, 100, 1000});
    CHECK(left_ns == 0);
  }
  SUBCASE("commas split names, but not a PMU's terms") {
    const json chosen = here.parsed(stat + "--json --duration 1s -e fdinfo/copy,fdinfo/render," +
                                    "i915/config=0,config1=0/,gpu.busy -e fdinfo/copy");
    std::vector<std::string> names;
    for (const json& counter : chosen.at("counters")) names.push_back(counter.at("name"));
    CHECK(detail::join(names, " ") ==
          "fdinfo/copy fdinfo/render i915/config=0,config1=0/ gpu.busy");
  }
  SUBCASE("it stops quietly with its reader") {
    CHECK(shell(here, stat + "--duration 100h -I 10 | head -1").err == "");
  }
  SUBCASE("unknown is null") {
    const json brief = here.parsed(stat + "--json --duration 1ms -e gpu.frequency");
    CHECK(brief.at("counters").at(0).at("value").is_null());
  }
}

TEST_CASE("stat runs a command as a shell would") {
  const workspace here;
  const std::string stat = "gputap stat --mock idle -e gpu.busy ";
  const outcome ran =
      shell(here, stat + R"(-- sh -c 'echo "$@"; exit 7' $(printf '\033') -- -o x)");
  CHECK(ran.status == 7);
  CHECK(ran.out == "-- -o x\n");
  CHECK_CONTAINS(ran.err, "The command is real");
  CHECK_FALSE(contains(ran.err, "\x1b"));
  CHECK(shell(here, stat + "-- sh -c 'kill -9 $$'").status == 137);
  CHECK(shell(here, stat + "-- ./absent").status == 127);
  CHECK(shell(here, stat + "-- ./two.json").status == 126);
  CHECK(shell(here, "env --ignore-signal=CHLD " + stat + "-- sh -c 'exit 3'").status == 3);

  for (const char* signal : {"INT 0", "INT $PPID"}) {
    const outcome stopped =
        shell(here, detail::concat("setsid -w env --default-signal ", stat, "-- sh -c 'kill -",
                                   signal, "; exec sleep 60'"));
    CHECK(stopped.status == 130);
    CHECK_CONTAINS(stopped.err, "gpu.busy");
  }
}

TEST_CASE("stat finds mistakes before the command runs") {
  const workspace here;
  const auto refused = [&](const std::string& flags, std::string_view cause) {
    check_refused(here, "gputap stat --mock idle " + flags, cause);
    CHECK_FALSE(here.has("ran"));
    CHECK_FALSE(here.has("out"));
  };
  refused("-o out -e gpu.busy,gpu.bsy -- touch ran", "gpu.bsy");
  refused("-e i915/nothing/ -- touch ran", "i915/nothing/");
  refused("--driver msm -e gpu.power -- touch ran", "no GPU here provides it");
  refused("-e gpu.busy, -- touch ran", "empty name");
  refused("-o absent/out -- touch ran", "absent/out");
  refused("-I 1 -- touch ran", "10ms");
  refused("-p 1 -- touch ran", "do not go with a command");
  refused("-p 0", "not a process id");
  refused("-p 99999", "no such process");
  refused("-e gpu.busy.self --duration 1s", "is counted for one process");
  refused("--", "nothing to count");
}

TEST_CASE("stat counts a real command's children") {
  const workspace here;
  const std::string stat = "gputap stat --mock idle -e faults --json -o out -- ";
  if (const outcome probe = shell(here, stat + "true"); contains(probe.err, "open perf event")) {
    skip("perf events are not allowed: " + probe.err);
    return;
  }
  const double alone = value_of(here.parsed("cat out"), "faults");
  const json many = here.parsed(stat + "sh -c 'for i in $(seq 20); do env true; done'; cat out");
  CHECK(alone > 0);
  CHECK(value_of(many, "faults") > 15 * alone);
  CHECK(named(many.at("counters"), "faults").at("simulated") == false);
}

json clients_of(const client_report& report) {
  json rows;
  for (const gpu_client& client : report.clients) {
    json row{client.driver, client.device,  client.id.value_or(0),
             client.pids,   client.process, client.memory_bytes().value_or(0)};
    for (const engine_use& engine : client.engines) row += {engine.name, engine.busy.value_or(-1)};
    rows += row;
  }
  return rows;
}

TEST_CASE("snapshots replay as the machine that they were taken of") {
  for (const std::string driver : drivers) {
    INFO(driver);
    const workspace here;
    const std::string mock = " --mock desktop --driver " + driver;
    here.text(detail::concat("gputap snapshot a", mock, " && gputap snapshot b --after 2s", mock));

    const json live = here.parsed("gputap list --json" + mock);
    const json replayed = here.parsed("mv a moved && gputap list --json --replay moved");
    CHECK(replayed.at("simulated") == true);
    CHECK(replayed.at("devices") == live.at("devices"));
    for (const char* source : {"drm_fdinfo", "sysfs_sensors", "perf_pmu"}) {
      CHECK(named(replayed.at("sources"), source).at("counters").dump() ==
            named(live.at("sources"), source).at("counters").dump());
    }

    mock::scenario plan = *mock::load_scenario("desktop");
    plan.gpu.driver = *mock::parse_driver(driver);
    const mock::gpu gpu = mock::simulate(plan);
    const snapshot_kernel saved{here / "moved"};
    drm_clients from_mock{gpu.kernel(), {.scope = client_scope::everyone}};
    drm_clients from_files{saved, {.scope = client_scope::everyone}};
    gpu.advance(1s);
    from_mock.refresh();
    from_files.refresh();
    gpu.advance(1s);
    saved.replay(here / "b", 1'000'000'000);
    const json expected = clients_of(from_mock.refresh());
    CHECK(expected.size() == 3);
    CHECK(clients_of(from_files.refresh()) == expected);
  }
}

TEST_CASE("a snapshot holds nothing else, and overwrites nothing") {
  const workspace here;
  const std::string said = here.text("gputap snapshot snap --mock two.json");
  CHECK_CONTAINS(said, "process names");
  CHECK_CONTAINS(said, "game\\x1b[2J");
  CHECK(here.text("cd snap/proc; find . -type f | sed 's|fdinfo/.*|fdinfo|' | sort") ==
        "./50/comm\n./50/fdinfo\n./60/comm\n./60/fdinfo\n");
  const std::string root = fs::canonical(here / "snap").string() + "/";
  std::size_t links = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{root}) {
    CHECK(fs::canonical(entry).string().starts_with(root));
    if (entry.is_symlink()) ++links;
  }
  CHECK(links == 3);

  check_refused(here, "gputap snapshot snap --mock idle", "not empty");
  check_refused(here, "gputap snapshot two.json --mock idle", "two.json");
  check_refused(here, "gputap snapshot '' --mock idle", "DIR");
  CHECK(here.has("snap/proc/50/comm"));
}

TEST_CASE("a snapshot reads no sensor of a sleeping card") {
  const workspace here;
  CHECK(here.parsed("gputap snapshot snap --json --mock idle").at("asleep").size() == 1);
  CHECK(here.text("cd snap/sys/class/drm/card0; cat gt_* device/power/*") == "suspended\n");
}

TEST_CASE("a report lists the clients that came and went") {
  simulated_app app;
  const mock::client desk = app.gpu.add_client({.name = "desk\x1b", .pid = 40});
  app.start({}, drm_fdinfo{app.gpu.kernel(), {.scope = client_scope::everyone}});
  desk.submit({.fixed = 1ms});
  const auto second = [&] {
    for (int i = 0; i < 100; ++i) app.frame(10ms);
  };
  second();
  app.gpu.add_client({.name = "player", .pid = 41}).submit({.fixed = 1ms});
  second();
  app.gpu.machine().end_process(41);
  second();
  app.stop();

  const json report = json::parse(shell(app.folder, "gputap report run.gputap --json").out);
  const json& rows = report.at("clients");
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].at("arrived_ns") == 0);
  CHECK(rows[0].at("left_ns").is_null());
  CHECK(rows[1].at("process") == "player");
  CHECK(std::abs(rows[1].at("arrived_ns").get<double>() - 1.05e9) <= 0.06e9);
  CHECK(std::abs(rows[1].at("left_ns").get<double>() - 2.05e9) <= 0.06e9);
  CHECK(report.at("clients_left") == 1);
  const std::string text = shell(app.folder, "gputap report run.gputap").out;
  CHECK_CONTAINS(text, "GPU clients");
  CHECK_CONTAINS(text, "desk\\x1b");
}

TEST_CASE("a report keeps a bounded number of clients, and counts them all") {
  detail::client_summarizer clients;
  for (std::uint64_t i = 0; i < 3000; ++i) clients.add({i, i % 2 == 0, {.id = 7}});
  const detail::client_summary summary = clients.finish();
  REQUIRE(summary.stays.size() == 1000);
  CHECK(summary.stays.back().arrived_ns == 1998);
  CHECK(summary.stays.back().left_ns == 1999);
  CHECK(summary.arrived == 1500);
  CHECK(summary.left == 1500);
}

}  // namespace
}  // namespace gputap::test
