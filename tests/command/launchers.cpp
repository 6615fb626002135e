// Whatever else draws, the game ends a recording that has a limit, and gets its file.
#include "scripted_run.hpp"

#include <command/record/game.hpp>

namespace gputap::test {
namespace {

// A capture of a process that drew at a steady rate between two times, in seconds.
command::process_capture drawing(const char* process, int pid, std::uint64_t from, std::uint64_t to,
                                 std::uint64_t frames, bool has_crashed = false) {
  command::process_capture made;
  made.info.process = process;
  made.info.pid = pid;
  made.info.begin_ns = made.first_frame_ns = from * 1'000'000'000;
  made.last_frame_ns = to * 1'000'000'000;
  made.frames = frames;
  if (has_crashed) made.info.damage.emplace();
  return made;
}

TEST_CASE("the game is the last to begin drawing, but for dialogs and helpers") {
  const auto game_among = [](std::vector<command::process_capture> captures) {
    command::put_game_first(captures, "");
    return captures.front().info.process;
  };
  const command::process_capture game = drawing("game", 2, 100, 200, 3000);
  for (const command::process_capture& other :
       {drawing("splash", 1, 98, 99, 5), drawing("launcher", 1, 0, 99, 6000),
        drawing("launcher that stays", 1, 0, 300, 18'000), drawing("gamescope", 1, 95, 201, 6400),
        drawing("launcher that execs, with no ring", 2, 0, 99, 6000, /*has_crashed=*/true),
        drawing("never draws", 3, 110, 110, 0), drawing("dialog", 3, 120, 123, 180),
        drawing("idle browser", 3, 101, 200, 99), drawing("farewell", 3, 201, 202, 20)}) {
    INFO(other.info.process);
    CHECK(game_among({other, game}) == "game");
    CHECK(game_among({game, other}) == "game");
  }
  CHECK(game_among({drawing("crash reporter", 3, 201, 221, 1200),
                    drawing("game", 2, 100, 200, 3000, /*has_crashed=*/true)}) == "game");
}

// The script's `game` is the same program under another name.
struct launched_run : scripted_run {
  launched_run() {
    shell(folder, "mkdir bin; ln -s '" FRAMED_APP_FOLDER "/scripted-app' bin/game");
  }

  void check_game_has(std::uint64_t frames) const {
    const nlohmann::json& first = summary.at("captures").at(0);
    CHECK(first.at("path") == "run.gputap");
    CHECK(first.at("process") == "game");
    CHECK(first.at("frames") == frames);
  }
};

TEST_CASE_FIXTURE(launched_run, "a launcher with more frames does not take the game's file") {
  record("-- scripted-app frames 500 0 start 'bin/game frames 40 1'");
  check_game_has(40);
  CHECK(summary.at("captures").at(1).at("frames") == 500);
}

TEST_CASE_FIXTURE(launched_run, "a launcher's frames do not end the run") {
  const std::string game = "bin/game frames 100000 10'";
  SUBCASE("it draws all along") {
    record("--frames 40 -- scripted-app start 'exec " + game + " frames 100000 2");
  }
  SUBCASE("its game is slow to start") {
    record("--frames 40 -- scripted-app start 'sleep 0.3; exec " + game + " frames 100000 0");
  }
  SUBCASE("it exits") {
    record("--frames 40 -- scripted-app frames 3 10 start 'sleep 0.3; exec " + game +
           " frames 50 0");
  }
  SUBCASE("it starts the game long after its limit, and the user names that") {
    record("--frames 40 --process game -- scripted-app frames 80 5 start 'exec " + game);
  }
  CHECK(summary.at("reached_limit") == true);
  check_game_has(40);
}

TEST_CASE_FIXTURE(launched_run, "a process that was not named leaves the file alone") {
  record("--process game -- scripted-app frames 3 0");
  CHECK(says("no process of that name recorded anything"));
  CHECK_FALSE(contains(files(), "run.gputap"));
  CHECK(summary.at("captures").at(0).at("frames") == 3);
}

TEST_CASE_FIXTURE(launched_run, "a flight recorder with no log and no ring is waited for") {
  // SIGINT to record asks it to stop, after which it gives idle processes just a second. This one
  // ignores the SIGTERM that it then gets.
  record(
      "--slow 90ms -- sh -c 'trap \"\" TERM; GPUTAP_LOG=/dev/null/log GPUTAP_CRASH_RING= "
      "scripted-app frames 70 20 frames 1 100 frames 2 0 & kill -INT $PPID; exec sleep 9'",
      130);
  CHECK_FALSE(summary.at("captures").empty());
}

}  // namespace
}  // namespace gputap::test
