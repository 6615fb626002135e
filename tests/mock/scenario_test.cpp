// Scenarios: how they are read, how they are refused, and how they play.
#include <gputap/mock/mock.hpp>

#include "support/decimal_comma.hpp"

#include <fcntl.h>

#include "mock/units.hpp"

using namespace gputap;
using namespace std::chrono_literals;
using mock::engine_class;

namespace {

mock::scenario checked(const result<mock::scenario>& plan) {
  REQUIRE_MESSAGE(plan, (plan ? std::string{} : plan.error().message()));
  return *plan;
}

mock::scenario parse(std::string_view text) { return checked(mock::parse_scenario(text, "test")); }

std::string refusal(const result<mock::scenario>& plan) {
  REQUIRE_FALSE(plan);
  CHECK(plan.error().code);
  CHECK_FALSE(plan.error().remedy.empty());
  return plan.error().message();
}

std::string refusal(std::string_view text) { return refusal(mock::parse_scenario(text, "s.json")); }

std::string with_job(const std::string& members) {
  return R"({"clients": [{"jobs": [{)" + members + "}]}]}";
}

std::chrono::nanoseconds work_of(const std::string& spelling) {
  return parse(with_job(R"("work": ")" + spelling + '"')).clients.at(0).jobs.at(0).work;
}

}  // namespace

TEST_CASE("every key of a scenario reaches its member") {
  const mock::scenario plan = parse(R"({
    "name": "n", "description": "d", "seed": 18446744073709551615,
    "machine": {"real_time": true, "pid": 7, "cpus": 2,
                "permissions": {"paranoid": -1, "cap_perfmon": true, "root": true}},
    "gpu": {"driver": "xe", "discrete": true, "engines": ["compute"], "media_gt": true,
            "min_mhz": 100.0, "max_mhz": 2e3, "sleep_after": "1s", "idle_watts": 2.5,
            "max_watts": 90, "job_history": 5},
    "clients": [{"name": "c", "pid": 9, "memory": "1.5 GiB", "start": "1s", "stop": "2min",
                 "jobs": [{"name": "j", "engine": "compute", "work": "1ms", "fixed": "2ms",
                           "period": "3ms", "offset": "4ms", "jitter": 0.5, "count": 6}]}],
    "faults": [{"kind": "fail", "at": "1s", "lasting": "2s", "call": "ioctl", "error": "EBUSY",
                "count": 3, "target": "/dev"}]})");
  CHECK(plan.name + plan.description == "nd");
  CHECK(plan.seed == UINT64_MAX);
  const mock::machine_options& host = plan.machine;
  CHECK(std::tuple{host.real_time, host.pid, host.cpus} == std::tuple{true, 7, 2});
  CHECK(std::tuple{host.permissions.paranoid, host.permissions.cap_perfmon,
                   host.permissions.root} == std::tuple{-1, true, true});

  const mock::gpu_options& gpu = plan.gpu;
  CHECK(std::tuple{gpu.driver, gpu.discrete, gpu.media_gt} ==
        std::tuple{mock::driver::xe, true, true});
  CHECK(gpu.engines == std::vector{engine_class::compute});
  CHECK(std::tuple{gpu.min_mhz, gpu.max_mhz, gpu.job_history} == std::tuple{100U, 2000U, 5U});
  CHECK(std::tuple{gpu.sleep_after, gpu.idle_watts, gpu.max_watts} == std::tuple{1s, 2.5, 90.0});

  const mock::background_client& user = plan.clients.at(0);
  CHECK(std::tuple{user.name, user.pid, user.memory_bytes, user.start, user.stop} ==
        std::tuple{"c", 9, 1536U << 20, 1s, 120s});
  const mock::periodic_job& job = user.jobs.at(0);
  CHECK(std::tuple{job.name, job.engine, job.jitter, job.count} ==
        std::tuple{"j", engine_class::compute, 0.5, 6U});
  CHECK(std::tuple{job.work, job.fixed, job.period, job.offset} == std::tuple{1ms, 2ms, 3ms, 4ms});

  const mock::timed_fault& fault = plan.faults.at(0);
  CHECK(std::tuple{fault.kind, fault.at, fault.lasting} ==
        std::tuple{mock::fault_kind::fail, 1s, 2s});
  CHECK(std::tuple{fault.failure.call, fault.failure.error, fault.failure.count,
                   fault.failure.target} == std::tuple{mock::call::ioctl, EBUSY, 3U, "/dev"});
}

TEST_CASE("a file as people save it reads like a clean one") {
  const test::scratch_folder folder;
  test::write_file(folder / "my file.json",
                   "\xef\xbb\xbf// Mine\r\n{\"GPU\": {\"Driver\": \" XE \"}, /* two\r\nlines */\r\n"
                   "\"Clients\": [{\"MEMORY\": \"256mib\", \"stop\": null}]}\r\n// The end");
  const mock::scenario plan = checked(mock::load_scenario(folder / "my file.json"));
  CHECK(plan.gpu.driver == mock::driver::xe);
  CHECK(plan.clients.at(0).memory_bytes == 256U << 20);
  CHECK_FALSE(plan.clients.at(0).stop);

  for (const char* spelling : {"16.6ms", "16.6 ms", " 16.6 MS ", "16.6\u00a0ms", "16600us",
                               "16600 \u00b5s", "0.0166s", "1.66e7ns"}) {
    CHECK_MESSAGE(work_of(spelling) == 16'600us, std::string{spelling});
  }
}

TEST_CASE("numbers read the same under a decimal comma") {
  const test::decimal_comma comma;
  if (!test::decimal_comma::is_in_force()) return test::skip("localedef could not make a locale");
  const auto plan = mock::parse_scenario(with_job(R"("work": "1.5ms", "jitter": 0.25)"), "test");
  CHECK(test::decimal_comma::is_in_force());
  CHECK(checked(plan).clients.at(0).jobs.at(0).work == 1500us);
  CHECK(plan->clients.at(0).jobs.at(0).jitter == 0.25);
}

TEST_CASE("an error gives the operation, the line, the key, the cause and the remedy") {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    CHECK(refusal(detail::concat("{/*", end, "*/\"clients\": [{},", end, "{\"start\": 4", end,
                                 "}]}")) ==
          "Cannot read scenario s.json: line 3, clients[1].start: 4 has no unit. Write a number "
          "and one "
          "of ns, us, ms, s, min or h, in quotes, as in \"16.6 ms\".");
  }
}

TEST_CASE("each malformed scenario is refused for its own reason") {
  const std::pair<std::string, const char*> cases[] = {
      {" \n", "it is empty"},
      {"// Nothing", "line 1: this is not JSON (unexpected end of input"},
      {"[]", "line 1: a list is not an object"},
      {"{\n\"seed\": 1,\n}", "line 3, near seed: this is not JSON (unexpected '}'"},
      {"{\"gpu\": {\n\"driver\": xe}}",
       "line 2, near gpu.driver: this is not JSON (unexpected `xe`)"},
      {"```json\n{}\n```", "line 1: this is not JSON (unexpected ````json`)"},
      {R"({"seed": NaN})", "near seed: this is not JSON (unexpected `NaN`)"},
      {R"({"seed": tru})", "(unexpected `tru`)"},
      {R"({"seed": nul)", "(unexpected `nul`)"},
      {"{\u201cseed\u201d: 1}", "(unexpected `\u201cseed\u201d`)"},
      {"{} {}", "expected end of input"},
      {R"({"seed": 1e999})", "near seed: this is not JSON (number overflow"},
      {"{\"name\": \"caf\xe9\"}", "ill-formed UTF-8"},
      {std::string{"\xff\xfe{\0}\0", 6}, "UTF-16"},
      {std::string{"{}\0 more", 8}, "NUL"},
      {std::string(100'000, '['), "nested more than 16 deep"},
      {R"({"gpu": {"maxmhz": 1}})",
       "gpu.maxmhz: there is no such key. The nearest names are max_mhz"},
      {R"({"\u001b[2J": 1})", R"(\x1b[2J: there is no such key)"},
      {"{\"seed\": 1,\n\"Seed\": 1}", "line 2, Seed: the key was already given on line 1"},
      {R"({"name": 5})", "name: 5 is not text"},
      {R"({"seed": "5"})", R"(seed: "5" is not a whole number)"},
      {R"({"seed": 1.5})", "1.5 is not a whole number"},
      {R"({"seed": -1})", "-1 is out of range"},
      {R"({"seed": 18446744073709551616})", "out of range"},
      {R"({"machine": {"real_time": "yes"}})", "is not a boolean"},
      {R"({"machine": {"permissions": {"paranoid": -2}}})", "Use -1 to 4"},
      {R"({"gpu": {"driver": "nvidia"}})", "Use one of i915, xe"},
      {R"({"gpu": {"max_mhz": 10001}})", "Use 1 to 10000"},
      {R"({"gpu": {"max_mhz": 200}})", "min_mhz (300) is above max_mhz (200)"},
      {R"({"gpu": {"idle_watts": 20}})", "gpu.idle_watts: idle_watts is above max_watts"},
      {R"({"clients": {}})", "clients: an object is not a list"},
      {R"({"clients": [{"memory": 256}]})", "256 has no unit"},
      {R"({"clients": [{"memory": "256 MB"}]})", "is not a size"},
      {R"({"clients": [{"start": "2s", "stop": "1s"}]})", "stops no later than it starts"},
      {with_job(""), "clients[0].jobs[0]: the job has no length"},
      {with_job(R"("work": "16,6ms")"), "is not a duration"},
      {with_job(R"("work": "nan ms")"), "is not a duration"},
      {with_job(R"("work": true)"), "true is not a duration"},
      {with_job(R"("work": "-1ms")"), "out of range"},
      {with_job(R"("work": "25h")"), "Use 0 to 24 h"},
      {with_job(R"("offset": "1e300h")"), "Use 0 to 720 h"},
      {with_job(R"("work": "1ms", "period": "0ms")"), "Use 100 us or more"},
      {with_job(R"("work": "1ms", "jitter": 10)"), "jitter: 10 is out of range. Use 0 to 1"},
      {with_job(R"("work": "1ms", "engine": "compute")"), "engine: the GPU has no compute engine"},
      {R"({"faults": [{"at": "1s"}]})", R"(faults[0]: "kind" is missing)"},
      {R"({"faults": [{"kind": "pin"}]})", R"("mhz" is missing)"},
      {R"({"faults": [{"kind": "reset", "mhz": 5}]})", R"(mhz: a fault of kind "reset" does not)"},
  };
  for (const auto& [text, expected] : cases) CHECK_CONTAINS(refusal(text), expected);

  std::string crowd = R"({"clients": [{})";
  for (int i = 0; i < 1000; ++i) crowd += ",{}";
  CHECK_CONTAINS(refusal(crowd + "]}"), "it has 1001 items. Use at most 1000");
  CHECK(refusal("{\"" + std::string(100'000, 'k') + "\": 1}").size() < 300);
  CHECK(refusal("{\"" + std::string(100'000, 'k')).size() < 300);
}

TEST_CASE("a file that cannot be used says why") {
  const test::scratch_folder folder;
  const auto missing = mock::load_scenario(folder / "none.json");
  CHECK_CONTAINS(refusal(missing), "idle, game, desktop");
  CHECK(missing.error().operation == "read scenario " + folder / "none.json");
  CHECK(missing.error().code == std::errc::no_such_file_or_directory);
  CHECK(mock::load_scenario(folder.path()).error().code == std::errc::is_a_directory);
  test::write_file(folder / "huge.json", "{}" + std::string(1 << 20, ' '));
  CHECK_CONTAINS(refusal(mock::load_scenario(folder / "huge.json")), "larger than 1 MiB");
}

TEST_CASE("drivers by name") {
  CHECK(*mock::parse_driver("XE") == mock::driver::xe);
  CHECK(*mock::parse_driver("i915") == mock::driver::i915);
  CHECK_CONTAINS(mock::parse_driver("i965").error().message(), "Use one of i915, xe");
}

TEST_CASE("the built-in scenarios") {
  CHECK(mock::builtin_scenarios() == std::vector<std::string>{"idle", "game", "desktop"});
  const auto after_a_second = [](std::string_view name) {
    const mock::gpu gpu = mock::simulate(checked(mock::load_scenario(name)));
    gpu.advance(1s);
    return gpu.truth();
  };
  CHECK(after_a_second("idle").energy_nj == 0);
  CHECK(after_a_second("Game").engines[0].usage.finished_jobs == 3 * 60);

  const mock::gpu_truth desktop = after_a_second("DESKTOP");
  REQUIRE(desktop.clients.size() == 3);
  CHECK(desktop.clients[1].name == "compositor");
  CHECK(desktop.clients[1].usage[engine_class::render].finished_jobs == 60);
  CHECK(desktop.clients[2].usage[engine_class::video].finished_jobs == 25);
}

TEST_CASE("a client submits on its schedule, between its start and its stop") {
  const mock::gpu gpu = mock::simulate(parse(R"({"clients": [
    {"name": "late", "memory": "1KiB", "start": "10ms", "stop": "45ms", "jobs": [
      {"fixed": "1ms", "period": "10ms", "offset": "2ms"},
      {"engine": "copy", "fixed": "1ms", "period": "1ms", "count": 3}]}]})"));
  const std::uint64_t start_ns = gpu.now_ns();
  CHECK(gpu.truth().clients.empty());
  gpu.advance(10ms);
  CHECK(gpu.truth().clients.at(0).memory_bytes == 1024);
  gpu.advance(1s);
  CHECK(gpu.truth().clients.empty());
  CHECK(gpu.truth().memory_bytes == 0);
  std::vector<std::uint64_t> submitted_ms;
  for (const auto& job : gpu.finished_jobs()) {
    if (job.engine == engine_class::render) submitted_ms.push_back((job.submit_ns - start_ns) / ms);
  }
  CHECK(submitted_ms == std::vector<std::uint64_t>{12, 22, 32, 42});
  CHECK(gpu.truth().busy_ns(engine_class::copy) == 3 * ms);
}

TEST_CASE("jitter spans its share of the job, on both sides") {
  const mock::gpu gpu = mock::simulate(parse(with_job(R"("fixed": "4ms", "jitter": 0.5)")));
  gpu.advance(10s);
  std::uint64_t shortest = UINT64_MAX;
  std::uint64_t longest = 0;
  for (const auto& job : gpu.finished_jobs()) {
    shortest = std::min(shortest, job.end_ns - job.start_ns);
    longest = std::max(longest, job.end_ns - job.start_ns);
  }
  CHECK(shortest / 100'000 == 20);
  CHECK(longest / 100'000 == 59);
}

TEST_CASE("a hang stalls a client at three jobs, until the reset") {
  const mock::gpu gpu = mock::simulate(parse(R"({
    "clients": [{"jobs": [{"fixed": "1ms", "period": "10ms"}]}],
    "faults": [{"kind": "hang", "lasting": "1s"}, {"kind": "reset", "at": "1505ms"},
               {"kind": "unbind", "at": "2s"}]})"));
  gpu.advance(999ms);
  CHECK(gpu.truth().engines[0].queue_depth == 3);
  CHECK(gpu.finished_jobs().empty());
  gpu.advance(2s);
  CHECK(gpu.finished_jobs().at(0).error == EIO);
  CHECK(gpu.finished_jobs().size() == 3 + 100);
  CHECK(gpu.truth().resets == 2);
}

TEST_CASE("overlapping faults of one kind each last their time") {
  const mock::gpu gpu = mock::simulate(parse(R"({"faults": [
    {"kind": "pin", "mhz": 1000, "lasting": "5s"},
    {"kind": "throttle", "mhz": 800, "at": "1s", "lasting": "3s"},
    {"kind": "throttle", "mhz": 400, "at": "2s", "lasting": "1s"}]})"));
  for (const unsigned mhz : {1000U, 800U, 400U, 800U, 1000U, 300U}) {
    CHECK(gpu.truth().gts[0].frequency_mhz == mhz);
    gpu.advance(1s);
  }
}

TEST_CASE("timed faults reach the system call, and end") {
  const mock::gpu gpu = mock::simulate(parse(R"({
    "clients": [{"jobs": [{"fixed": "1h", "count": 1}]}],
    "faults": [{"kind": "dip", "amount": "3ms", "at": "10ms", "lasting": "10ms"},
               {"kind": "multiplex", "share": 0.5, "at": "20ms", "lasting": "10ms"},
               {"kind": "fail", "call": "read", "at": "41ms", "lasting": "20ms"}]})"));
  const mock::kernel kernel = gpu.kernel();
  std::string type(16, '\0');
  kernel.read(kernel.open("/sys/devices/i915/type", O_RDONLY), type.data(), type.size());
  perf_event_attr busy{};
  busy.type = static_cast<std::uint32_t>(std::stoul(type));
  const int fd = kernel.perf_event_open(busy, -1, 0, -1, 0);
  for (const long expected : {7, 20, 25, 35, -EIO, -EIO, 65}) {
    gpu.advance(10ms);
    std::uint64_t ns = 0;
    const long count = kernel.read(fd, &ns, sizeof ns);
    CHECK((count < 0 ? count : static_cast<long>(ns / ms)) == expected);
  }
}
