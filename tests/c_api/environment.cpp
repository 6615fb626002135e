// Starting from the environment, from C++ and from C drivers that are loaded and unloaded.
#include <gputap/hosted/environment_settings.hpp>
#include <gputap/record/rings/session_claim.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

#include "c_api/environment_rig.hpp"

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(environment_rig, "GPUTAP_OUTPUT may hold the process's id and name") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_OUTPUT", folder / "%n-%p-100%%.gputap");
  {
    const auto hold = environment_profiler::start();
    REQUIRE(hold);
    CHECK(hold->is_recording());
    GPUTAP_FRAME();
  }
  const std::string name = "test-c-api-" + std::to_string(getpid()) + "-100%.gputap";
  REQUIRE(files() == file_names{name});
  CHECK(played_driver{folder / name}.count("frame") == 1);
}

TEST_CASE_FIXTURE(environment_rig, "a wrong variable is named, and nothing is recorded") {
  if (!in_own_process()) return;
  const std::vector<std::pair<const char*, std::string>> wrong{
      {"GPUTAP_OUTPUT", folder / "%q"},
      {"GPUTAP_OUTPUT", folder / "run%"},
      {"GPUTAP_FRAMES", "0"},
      {"GPUTAP_FRAMES", "-1"},
      {"GPUTAP_FRAMES", "12 frames"},
      {"GPUTAP_FRAMES", "18446744073709551616"},
      {"GPUTAP_ONE_SHOT", "next"},
      {"GPUTAP_ONE_SHOT", "0"},
      {"GPUTAP_DURATION", "soon"},
      {"GPUTAP_DURATION", "-1s"},
      {"GPUTAP_SLOW", "1x"},
      {"GPUTAP_SLOW", "20"},
      {"GPUTAP_SLOW", "2x,3x"},
      {"GPUTAP_HANG", "2x"},
      {"GPUTAP_THRESHOLDS", "gpu.busy"},
      {"GPUTAP_THRESHOLDS", ">1"},
      {"GPUTAP_CRASH_RING", "%q"},
      {"GPUTAP_OTHER_CLIENTS", "yes"},
      {"GPUTAP_NO_CLOBBER", "yes"},
      {"GPUTAP_DURATION", "0s"},
      {"GPUTAP_SOURCES", "gpu.busy,,gpu.power"}};
  for (const auto& [name, value] : wrong) {
    set_variable(name, value);
    const auto hold = environment_profiler::start();
    REQUIRE_MESSAGE(!hold, std::string{name}, "=", value);
    CHECK(hold.error().cause == std::string{name} + " is `" + value + "`");
    CHECK_FALSE(hold.error().remedy.empty());
    CHECK_FALSE(gputap_start());
    CHECK(gputap_error() == hold.error().message());
    gputap_stop();
    unsetenv(name);
    set_variable("GPUTAP_OUTPUT", path);
  }
  CHECK(files().empty());
}

TEST_CASE_FIXTURE(environment_rig, "a second flight recorder carries on the first one's numbers") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_SLOW", "call");
  set_variable("GPUTAP_CRASH_RING", folder / "%p.ring");
  for (int start = 0; start < 3; ++start) {
    REQUIRE(gputap_start());
    CHECK(std::filesystem::exists(folder / (std::to_string(getpid()) + ".ring")));
    if (start != 1) gputap_trigger();
    gputap_stop();
  }
  CHECK(files() == file_names{"run-1.gputap", "run-2.gputap"});
}

TEST_CASE("the flight recorder's variables reach its options") {
  const std::map<std::string, const char*> given{
      {"GPUTAP_OUTPUT", "run"},
      {"GPUTAP_SLOW", "2.5x, 20ms"},
      {"GPUTAP_THRESHOLDS", "gpu.memory>2e9,pmu/a=1,b=2/<3"},
      {"GPUTAP_FRAMES_BEFORE", "0"},
      {"GPUTAP_FRAMES_AFTER", "4"},
      {"GPUTAP_COOL_DOWN", "0"},
      {"GPUTAP_MAX_FILES", "5"},
      {"GPUTAP_MAX_BYTES", "6"},
      {"GPUTAP_HANG", "7s"}};
  const auto lookup = [&](const char* name) {
    return given.contains(name) ? given.at(name) : nullptr;
  };
  const flight_options got = detail::settings_reader{lookup}.read()->options.flight.value();
  CHECK(std::tuple{got.times_median, got.budget, got.hang, got.cool_down} ==
        std::tuple{2.5, 20ms, 7s, 0s});
  CHECK(std::tuple{got.frames_before, got.frames_after, got.max_files, got.max_bytes} ==
        std::tuple{0U, 4U, 5U, 6U});
  CHECK(got.thresholds.at(0).above == 2e9);
  CHECK(got.thresholds.at(1).counter == "pmu/a=1,b=2/");
  CHECK(got.thresholds.at(1).below == 3);
}

TEST_CASE_FIXTURE(environment_rig, "a failed start's stop, or a stop too many, ends nothing") {
  if (!in_own_process()) return;
  const loaded_driver driver{FIRST_DRIVER};
  set_variable("GPUTAP_OUTPUT", folder / "missing/run.gputap");
  CHECK_FALSE(gputap_start());
  CHECK_CONTAINS(gputap_error(), "open " + folder / "missing/run.gputap");
  set_variable("GPUTAP_OUTPUT", path);
  REQUIRE(gputap_start());
  gputap_stop();
  driver->stop();
  CHECK(profiler_runs());
  gputap_stop();
  CHECK_FALSE(profiler_runs());
  CHECK(files() == file_names{"run.gputap"});
}

TEST_CASE_FIXTURE(environment_rig, "without GPUTAP_OUTPUT nothing starts, and a driver unloads") {
  if (!in_own_process()) return;
  unsetenv("GPUTAP_OUTPUT");
  set_variable("GPUTAP_FRAMES", "not read");
  std::filesystem::current_path(folder.path());
  auto hold = environment_profiler::start();
  REQUIRE(hold);
  CHECK_FALSE(hold->is_recording());
  CHECK(hold->one_shot_for_frame() == nullptr);

  loaded_driver driver{FIRST_DRIVER};
  CHECK(driver->start());
  CHECK_FALSE(profiler_runs());
  driver->swap();
  CHECK_FALSE(driver->arm());
  CHECK_CONTAINS(driver->error(), "Set GPUTAP_OUTPUT");
  driver->stop();
  CHECK(driver.close());
  CHECK(files().empty());
}

TEST_CASE_FIXTURE(environment_rig, "the last hold ends the capture, whichever module started it") {
  if (!in_own_process()) return;
  const loaded_driver first{FIRST_DRIVER};
  const loaded_driver second{SECOND_DRIVER};
  std::optional<result<environment_profiler>> hold;
  const std::function<bool()> starts[]{
      first->start, second->start,
      [&] { return static_cast<bool>(hold.emplace(environment_profiler::start())); }};
  const std::function<void()> stops[]{first->stop, second->stop, [&] { hold.reset(); }};

  std::uint64_t captures = 0;
  for (const auto& [starter, joiner] : {std::pair{0, 1}, {1, 0}, {0, 2}, {2, 0}}) {
    for (const bool starter_stops_first : {true, false}) {
      ++captures;
      CAPTURE(captures);
      REQUIRE(starts[starter]());
      first->swap();
      REQUIRE(starts[joiner]());
      stops[starter_stops_first ? starter : joiner]();
      second->swap();
      stops[starter_stops_first ? joiner : starter]();
      CHECK_FALSE(profiler_runs());
      REQUIRE(files().size() == captures);
      const std::string name = captures == 1 ? "run" : "run-" + std::to_string(captures);
      CHECK(played_driver{folder / (name + ".gputap")}.count("frame") == 2);
    }
  }
}

TEST_CASE_FIXTURE(environment_rig, "threads that start at once share one capture") {
  if (!in_own_process()) return;
  const loaded_driver first{FIRST_DRIVER};
  const loaded_driver second{SECOND_DRIVER};
  std::optional<result<environment_profiler>> hold;
  {
    const std::jthread one{[&] { CHECK(first->start()); }};
    const std::jthread two{[&] { CHECK(second->start()); }};
    CHECK(hold.emplace(environment_profiler::start()));
  }
  first->stop();
  hold.reset();
  c_calls.swap();
  second->stop();
  CHECK(files() == file_names{"run.gputap"});
  CHECK(played_driver{path}.count("frame") == 1);
}

TEST_CASE_FIXTURE(environment_rig, "a driver joins the app's own profiler, and leaves it running") {
  if (!in_own_process()) return;
  recording own{{.output = folder / "own.gputap"}};
  const loaded_driver driver{FIRST_DRIVER};
  REQUIRE(driver->start());
  CHECK(environment_profiler::start()->is_recording());
  {
    GPUTAP_FRAME();
    driver->swap();
  }
  driver->stop();
  GPUTAP_MARK("after");
  detail::report_problem({{}, "read a register", "it is absent", "Ask for another"});
  REQUIRE(own.stop());

  CHECK(files() == file_names{"own.gputap"});
  const played_driver capture{folder / "own.gputap"};
  CHECK(capture.count("frame") == 1);
  CHECK(capture.only("present").depth == 1);
  CHECK(capture.marks.size() == 1);
  REQUIRE(capture.info.problems.size() == 1);
  CHECK(capture.info.problems[0].message() ==
        "Cannot read a register: it is absent. Ask for another.");
}

TEST_CASE_FIXTURE(environment_rig, "exiting without a stop finishes the file, and its last trace") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_ONE_SHOT", "2");
  loaded_driver driver{FIRST_DRIVER};
  CHECK(holds_in_child([&] {
    const bool started = driver->start();
    driver->swap();
    driver->swap();
    driver->flush();
    driver.close();
    return started;
  }));
  const played_driver capture{path};
  CHECK(capture.count("frame") == 2);
  REQUIRE(capture.traces.size() == 1);
  CHECK(capture.traces[0].batches.size() == 1);
}

TEST_CASE_FIXTURE(environment_rig, "drivers may be closed during a capture, and loaded again") {
  if (!in_own_process()) return;
  loaded_driver first{FIRST_DRIVER};
  REQUIRE(first->start());
  REQUIRE(gputap_start());
  first->swap();
  first->stop();
  CHECK_FALSE(first.close());  // The profiler's code is in it.
  for (int load = 0; load < 2; ++load) {
    loaded_driver second{SECOND_DRIVER};
    REQUIRE(second->start());
    REQUIRE(second->arm());
    second->swap();
    second->flush();
    second->stop();
    CHECK(second.close());
  }
  c_calls.swap();
  gputap_stop();
  const played_driver capture{path};
  CHECK(capture.count("present") == 4);
  CHECK(capture.traces.size() == 2);
}

TEST_CASE_FIXTURE(environment_rig, "a forked child leaves its parent's capture and trace alone") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_ONE_SHOT", "1");
  REQUIRE(gputap_start());
  std::optional hold{environment_profiler::start()};
  c_calls.swap();
  CHECK(holds_in_child([&] {
    const bool traces = gputap_is_tracing() || gputap_arm_one_shot();
    c_calls.swap();
    c_calls.flush();
    gputap_stop();
    hold.reset();
    const bool starts = gputap_start();
    c_calls.swap();
    gputap_stop();
    return !traces && starts;
  }));
  c_calls.flush();
  c_calls.swap();
  gputap_stop();
  hold.reset();
  CHECK(played_driver{folder / "run-2.gputap"}.count("frame") == 1);
  const played_driver capture{path};
  CHECK(capture.count("frame") == 2);
  CHECK(capture.count("flush") == 1);
  CHECK(capture.traces.size() == 1);
}

TEST_CASE_FIXTURE(environment_rig,
                  "GPUTAP_FRAMES gives exactly that many frames, and their scopes") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_FRAMES", "5");
  REQUIRE(gputap_start());
  for (int frame = 0; frame < 50; ++frame) {
    c_calls.swap();
    c_calls.flush();
  }
  gputap_stop();
  const played_driver capture{path};
  CHECK(capture.count("frame") == 5);
  CHECK(capture.count("present") == 5);
  CHECK(capture.count("flush") == 5);
  CHECK(capture.losses.empty());
}

TEST_CASE_FIXTURE(environment_rig, "a holder that comes after a limit starts no second capture") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_DURATION", "1ms");
  const loaded_driver driver{FIRST_DRIVER};
  REQUIRE(driver->start());
  await([] { return !detail::session_claim::is_taken(); });
  CHECK(environment_profiler::start());
  driver->stop();
  CHECK(files() == file_names{"run.gputap"});
}

TEST_CASE_FIXTURE(environment_rig, "GPUTAP_DURATION ends the capture while the app goes on") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_DURATION", "20ms");
  REQUIRE(gputap_start());
  await([] { return !profiler_runs(); });
  c_calls.swap();
  gputap_stop();
  const played_driver capture{path};
  CHECK(capture.scopes.empty());
  CHECK(capture.info.end_ns - capture.info.begin_ns >= 19'000'000);
}

TEST_CASE_FIXTURE(environment_rig,
                  "what GPUTAP_SOURCES names is sampled and traced, or explained") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_SOURCES", "task-clock,no-such-counter");
  REQUIRE(gputap_start());
  REQUIRE(gputap_arm_one_shot());
  c_calls.swap();
  gputap_stop();
  const played_driver capture{path};
  const auto explains = [&](const char* name) {
    return std::ranges::any_of(capture.info.problems,
                               [&](const error& each) { return contains(each.message(), name); });
  };
  const auto has_clock = [](std::span<const counter_info> set) {
    return std::ranges::any_of(set, [](auto& each) { return contains(each.name, "task-clock"); });
  };
  CHECK(explains("no-such-counter"));
  REQUIRE(capture.traces.size() == 1);
  // A container may refuse perf.
  if (explains("task-clock")) return;
  CHECK(has_clock(capture.traces[0].polls.counters()));
  CHECK(std::ranges::any_of(capture.info.counter_sets, has_clock));
  CHECK_FALSE(capture.samples.empty());
}

}  // namespace
}  // namespace gputap::test
