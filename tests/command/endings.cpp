// However a recorded app ends, no hitch is lost, and only a crash is called one.
#include "scripted_run.hpp"

#include <record/played.hpp>

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(scripted_run, "an ordinary ending gives a whole capture, to its last event") {
  SUBCASE("_exit") { record("-- scripted-app frames 30 3 _exit"); }
  SUBCASE("pthread_exit") { record("-- scripted-app frames 30 3 pthread_exit"); }
  SUBCASE("Ctrl-C") { record("-- scripted-app frames 30 3 interrupt", 130); }
  SUBCASE("Ctrl-C, under a launcher") {
    record("-- sh -c 'scripted-app frames 30 3 interrupt; true'", 130);
  }
  SUBCASE("_exit, under a launcher") {
    record("-- sh -c 'scripted-app frames 30 3 _exit; true'");
    CHECK(says("it did not call `exit`"));
  }
  CHECK(files() == "run.gputap\n");
  CHECK_FALSE(says("crash"));
  const played capture{folder / "run.gputap"};
  CHECK_FALSE(capture.info.damage);
  CHECK(capture.named("frame").size() == 30);
  CHECK(capture.info.frames_begun == 30);
  CHECK(capture.frame_starts.back().time_ns - capture.frame_starts[28].time_ns > 2'900'000);
  CHECK_FALSE(contains(shell(folder, "gputap compare run.gputap run.gputap").err, "unfinished"));
}

TEST_CASE_FIXTURE(scripted_run,
                  "every form of the report says that a run hung or may have crashed") {
  std::string kind;
  std::string caveat;
  SUBCASE("frozen") {
    record("-- scripted-app frames 5 1 freeze", 130);
    kind = "hung";
    caveat = "HUNG: the run hung in frame 6, until it was stopped.";
  }
  SUBCASE("behind a pipe") {
    record("-- sh -c 'scripted-app frames 6 1 abort | cat'");
    kind = "may_have_crashed";
    caveat = "MAY HAVE CRASHED: the run ended without calling `exit` in frame 6";
  }
  const auto report = [&](const std::string& words) {
    const outcome ran = shell(folder, "gputap report run.gputap " + words);
    REQUIRE_MESSAGE(ran.status == 0, ran.err);
    return ran.out;
  };
  for (const std::string range : {"", "--from 2", "--to 3"}) {
    const std::string text = report(range);
    INFO(range, "\n", text);
    CHECK(text.starts_with(caveat));
    CHECK(contains(text, "At the end, thread") == (range != "--to 3"));
    const nlohmann::json ending = nlohmann::json::parse(report(range + " --json")).at("bad_ending");
    CHECK(ending.at("kind") == kind);
    CHECK(ending.at("frame") == 6);
  }
  CHECK_CONTAINS(report("--html -"), caveat);
}

TEST_CASE_FIXTURE(scripted_run, "a run that may have crashed before its first frame has a page") {
  record("-- sh -c 'scripted-app abort | cat'");
  CHECK_CONTAINS(shell(folder, "gputap report run.gputap --html -").out, "MAY HAVE CRASHED");
}

TEST_CASE_FIXTURE(scripted_run, "each program of a process that calls exec has a whole capture") {
  record("-- scripted-app frames 5 0 exec frames 4 0 exec frames 3 0 exec frames 2 0");
  REQUIRE(summary.at("captures").size() == 4);
  for (std::size_t i = 0; i < 4; ++i) {
    CHECK(summary["captures"][i].at("frames") == 5 - i);
    CHECK(summary["captures"][i].at("finished") == true);
  }
  CHECK_FALSE(says("crash"));
}

TEST_CASE_FIXTURE(scripted_run,
                  "with no crash ring, an ordinary ending still finishes the capture") {
  record("-- env -u GPUTAP_CRASH_RING scripted-app frames 30 5 _exit");
  CHECK_FALSE(played{folder / "run.gputap"}.info.damage);
  CHECK(says("record the last 50 ms of scripted-app"));
}

TEST_CASE_FIXTURE(scripted_run, "a crash is called one, also under a shell") {
  SUBCASE("alone") { record("-- scripted-app frames 20 5 abort", 134); }
  SUBCASE("under a shell") { record("-- sh -c 'scripted-app frames 20 5 abort; exit $?'", 134); }
  CHECK(files() == "run-crash.gputap\nrun.gputap\n");
  CHECK(played{folder / "run-crash.gputap"}.open_scopes() == "last;");
}

TEST_CASE_FIXTURE(scripted_run, "a hitch just before an ordinary ending is saved") {
  SUBCASE("the app has seen it") {
    record("--slow 90ms -- scripted-app frames 3 0 frames 1 100 frames 9 9 _exit");
  }
  SUBCASE("it has not") {
    record("--slow 90ms -- scripted-app frames 3 0 frames 1 100 frames 1 0 interrupt", 130);
  }
  SUBCASE("it is the last frame") { record("--slow 90ms -- scripted-app frames 3 0 frames 1 100"); }
  SUBCASE("it is the last before _exit") {
    record("--slow 90ms -- scripted-app frames 3 0 frames 1 100 _exit");
  }
  SUBCASE("there is no crash ring") {
    record(
        "--slow 90ms -- env -u GPUTAP_CRASH_RING scripted-app frames 3 0 frames 1 100 frames 10 80 "
        "_exit");
  }
  SUBCASE("it never ends") { record("--slow 90ms -- scripted-app frames 3 0 freeze", 130); }
  CHECK(capture_of(4) == "run-1.gputap");
  CHECK(files() == "run-1.gputap\n");
  CHECK_FALSE(says("crashed"));
  CHECK(summary.at("captures").at(0).at("triggers").at(0).at("kind") != "crash");
}

TEST_CASE_FIXTURE(scripted_run, "with no hitch, an ordinary ending saves nothing") {
  record("--slow 1h -- scripted-app frames 3 0 interrupt", 130);
  CHECK(files().empty());
  CHECK(says("nothing triggered"));
}

TEST_CASE_FIXTURE(scripted_run, "a frame with a burst of scopes triggers, and is saved with them") {
  const std::string words = "--slow 90ms -- scripted-app frames 5 0 burst 1100000 ";
  SUBCASE("it exits") { record(words + "frames 5 0"); }
  SUBCASE("it ends before the trigger is seen") { record(words + "frames 1 0 _exit"); }
  SUBCASE("it ends before the trigger is saved") { record(words + "frames 3 40 interrupt", 130); }
  REQUIRE(capture_of(6) == "run-1.gputap");
  const outcome report = shell(folder, "gputap report --json run-1.gputap");
  const nlohmann::json all = nlohmann::json::parse(report.out);
  CHECK(all.at("losses").empty());
  CHECK(all.at("worst_frames").at(0).at("frame") == 6);
}

TEST_CASE_FIXTURE(scripted_run, "every trigger is listed, and at the limit the worst is kept") {
  record(
      "--slow 40ms -- scripted-app frames 1 50 frames 9 9 frames 1 600 frames 9 35 frames 1 50 "
      "frames 2 0",
      0, "GPUTAP_MAX_FILES=1 GPUTAP_FRAMES_AFTER=0");
  CHECK(capture_of(1) == "none");
  CHECK(capture_of(11) == "run-1.gputap");
  CHECK(capture_of(21) == "none");
  CHECK(files() == "run-1.gputap\n");
  CHECK(says("has reached `max_files`"));
}

TEST_CASE_FIXTURE(scripted_run, "a capture that cannot be written is an error that says why") {
  const std::string app =
      " -- sh -c 'ulimit -f 4; exec scripted-app frames 2 0 burst 9000 frames 2 0'";
  SUBCASE("a flight recorder's") {
    record("--slow 90ms" + app, 2);
    CHECK(capture_of(3) == "none");
  }
  SUBCASE("a stream") { record(app, 2); }
  SUBCASE("at the start") {
    record("-- sh -c 'GPUTAP_OUTPUT=/dev/full exec scripted-app frames 2 0'", 2);
  }
  REQUIRE(summary.at("errors").size() == 1);
  CHECK(summary["errors"][0].at("operation") == "record scripted-app to run.gputap");
  CHECK((says("File too large") || says("No space left")));
  CHECK_FALSE(says("nothing triggered"));
  CHECK_FALSE(says("crash"));
}

TEST_CASE_FIXTURE(scripted_run, "a recording that fails leaves an earlier capture as it was") {
  record("-- scripted-app frames 7 0");
  record("-- sh -c 'ulimit -f 4; exec scripted-app frames 2 40 burst 9000'", 2);
  CHECK(played{folder / "run.gputap"}.info.frames_begun == 7);
}

TEST_CASE_FIXTURE(scripted_run, "the recording of an app that closes all descriptors carries on") {
  SUBCASE("streaming") {
    record("-- scripted-app frames 10 5 close frames 20 5");
    CHECK(summary.at("captures").at(0).at("frames") == 30);
  }
  SUBCASE("a flight recorder") {
    record("--slow 90ms -- scripted-app close frames 3 0 frames 1 100 frames 2 0");
    CHECK(capture_of(4) == "run-1.gputap");
  }
  CHECK(summary.at("captures").at(0).at("finished") == true);
  CHECK(read_file(folder / "own").empty());
}

}  // namespace
}  // namespace gputap::test
