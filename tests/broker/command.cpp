// `gputap serve` as a process, and the tools and the profiler that find it.
#include <gputap/capture/reader.hpp>
#include <gputap/scope.hpp>
#include <gputap/sources/defaults.hpp>

#include <support/recording.hpp>

#include "rig.hpp"

namespace gputap::test {
namespace {

json row_named(const json& rows, const std::string& key, const std::string& name) {
  const auto found =
      std::find_if(rows.begin(), rows.end(), [&](const json& row) { return row.at(key) == name; });
  REQUIRE_MESSAGE(found != rows.end(), name, " in ", rows);
  return *found;
}

TEST_CASE("stat, top, events and list turn to the broker") {
  serve_process broker{"--mock desktop --driver panfrost --share-clients"};
  CHECK(broker.announced.at("simulated") == true);
  CHECK(broker.announced.at("metrics").is_null());
  const json counted = json::parse(
      broker.output_of("gputap stat --json -o - -e 'mali/active-cycles,gpu.jobs' -- sleep 0.2"));
  CHECK(counted.at("simulated") == true);
  for (const char* name : {"mali/active-cycles", "gpu.jobs"}) {
    CHECK(row_named(counted.at("counters"), "name", name).at("value") > 0);
    CHECK(row_named(counted.at("counters"), "name", name).at("simulated") == true);
  }
  const json top = json::parse(broker.output_of("gputap top --json -n 1 --interval 200ms --jobs"));
  CHECK(top.at("simulated") == true);
  CHECK(row_named(top.at("clients"), "comm", "game").at("engines").at("fragment") > 0);
  CHECK(top.at("devices").at(0).at("queue_depth").is_array());
  CHECK_CONTAINS(broker.output_of("gputap events -n 3"), "gpu_scheduler/drm_");
  const json listed = json::parse(broker.output_of("gputap list --json"));
  row_named(row_named(listed.at("sources"), "name", "broker").at("counters"), "name", "mali/quads");

  CHECK(broker.child.finish(SIGTERM) == "");
  CHECK_FALSE(std::filesystem::exists(broker.folder / "broker"));
  const outcome without =
      shell(broker.folder, "GPUTAP_BROKER=broker gputap stat -e gpu.busy -- true");
  CHECK(without.status == 2);
  CHECK_CONTAINS(without.err, "reach the broker at broker: No such file");
}

TEST_CASE("top follows a broker that comes back with other counters, and says what is simulated") {
  serve_process broker{"--mock game"};
  const std::string socket = broker.folder / "broker";
  child_process top{"env GPUTAP_BROKER=" + socket + " gputap top --json --interval 50ms"};
  const auto knows_power = [&] {
    const json now = json::parse(top.read_until());
    CHECK(now.at("simulated") == true);
    return now.at("devices").at(0).at("power_w").is_object();
  };
  wait_until(knows_power);
  broker.child.finish(SIGTERM);
  wait_until([&] { return !knows_power(); });
  const child_process next{"gputap serve --json --mock game --driver xe --socket " + socket};
  wait_until(knows_power);

  const serve_process jobs_only{"--mock game --driver panfrost"};
  CHECK(json::parse(jobs_only.output_of("gputap top --json -n 1 --interval 50ms --jobs"))
            .at("simulated") == true);
}

TEST_CASE("a profiler's default sources come from the broker, and it outlives a killed one") {
  serve_process broker{"--mock game"};
  CHECK(json::parse(broker.output_of("gputap top --json -n 1 --interval 200ms"))
            .at("devices")
            .at(0)
            .at("busy")
            .at("value") > 0);
  setenv("GPUTAP_BROKER", (broker.folder / "broker").c_str(), 1);
  recording run{{.output = broker.folder / "run.gputap", .sample_period = 10ms}, default_sources()};
  setenv("GPUTAP_BROKER", "none", 1);
  broker.child.finish(SIGKILL);
  wait_until([&] {
    GPUTAP_FRAME();
    return std::ranges::any_of(run.problems(), [](const error& problem) {
      return contains(problem.message(), "reach the broker");
    });
  });
  REQUIRE(run.stop());
  const json report = json::parse(broker.output_of("gputap report run.gputap --json"));
  CHECK(report.at("frames").at("count") > 0);
  row_named(report.at("counters"), "name", "gpu.busy");

  // The killed one has left its socket.
  child_process next{"gputap serve --json --mock idle --socket " + broker.folder / "broker"};
  CHECK(json::parse(next.read_until()).at("event") == "listening");
  next.finish(SIGINT);
}

TEST_CASE(
    "a stopped broker holds a client up once, and a forked child takes nothing from its parent") {
  const serve_process broker{"--mock game"};
  any_source source = select(broker_source{{broker.folder / "broker"}}, {"i915/rcs0-busy/"});
  const auto busy_ns = [&] { return measure(source, [] {})["i915/rcs0-busy/"]; };
  const measurement around_fork = measure(source, [&] {
    const pid_t child = fork();
    if (child == 0) {
      const bool reads = busy_ns().has_value();
      source = {};
      _exit(reads ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  });
  CHECK(around_fork["i915/rcs0-busy/"].has_value());

  kill(broker.child.pid(), SIGSTOP);
  waitpid(broker.child.pid(), nullptr, WUNTRACED);
  for (int i = 0; i < 1000; ++i) CHECK(busy_ns() == std::nullopt);  // Each wait would take 3 s.
  CHECK_CONTAINS(all_problems(std::move(source)), "it does not answer");
}

TEST_CASE("serve refuses wrong arguments, and leaves no socket") {
  const scratch_folder folder;
  const std::string start = "gputap serve --mock idle --socket broker ";
  check_refused(folder, start + "--group no-such-group", "there is none of that name");
  check_refused(folder, start + "--max-dump-rate 0", "from 2 to");
  check_refused(folder, start + "--max-connections many", "out of range");
  check_refused(folder, start + "--metrics 65536", "no port");
  check_refused(folder, start + "--metrics ::1:9400", "needs brackets");
  check_refused(folder, "gputap serve --mock idle --socket ''", "107 bytes");
  CHECK(std::filesystem::is_empty(folder.path()));
}

// systemd-analyze finds no fault with either mistake.
TEST_CASE("the unit may write trace instances, and open a GPU whose driver loads late") {
  const std::string unit = read_file(BROKER_UNIT);
  CHECK_CONTAINS(unit, "\nReadWritePaths=-/sys/kernel/tracing/instances\n");
  CHECK_CONTAINS(unit, "\nWants=modprobe@drm.service\nAfter=modprobe@drm.service ");
}

TEST_CASE("systemd accepts the unit, and finds it hardened" * doctest::test_suite("outside") *
          doctest::skip()) {
  const scratch_folder folder;
  if (shell(folder, "command -v systemd-analyze").status != 0) return skip("it needs systemd");
  const outcome ran = shell(folder, R"(
      sed "s|@GPUTAP_COMMAND@|$TEST_BIN/gputap|" ')" BROKER_UNIT R"(' >broker.service &&
      systemd-analyze verify --man=no ./broker.service &&
      systemd-analyze security --offline=true --threshold=20 ./broker.service)");
  CHECK_MESSAGE(ran.status == 0, ran.out, ran.err);
  CHECK_FALSE_MESSAGE(contains(ran.err, "broker.service"), ran.err);
}

}  // namespace
}  // namespace gputap::test
