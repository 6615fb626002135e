// gputap record in a real terminal, on the test game.
#include "terminal_window.hpp"

#include <cstring>
#include <regex>

namespace gputap::test {
namespace {

// It goes on until it is stopped, with a hitch in `wait_for_asset` about every 25 frames.
const std::string game =
    "game-gl --limit 16000 --gpu-rounds 1 --cause sleep --hitches 1000 --truth /dev/null";
const std::string record = "-u DISPLAY -u SteamAppId LIBGL_ALWAYS_SOFTWARE=1 gputap record ";

bool matches(const std::string& text, const std::string& pattern) {
  return std::regex_search(text, std::regex{pattern});
}

// With the rows that record has wrapped joined again.
std::string unwrapped(const window& terminal) {
  return std::regex_replace(terminal.history(), std::regex{"\n  +(?![ 0-9]|gputap)"}, " ");
}

bool ends_with_live_line(const std::string& screen) {
  return matches(screen, R"(\ngputap: [0-9.]+ fps  CPU [0-9.]+ ms  GPU (<=)?<?[0-9.]+ ms  )"
                         R"(\d+ hitch(es)?  (\d+ saved  )?\(game-gl\)\n$)");
}

void see_hitch(const window& terminal) {
  terminal.until([&](const std::string& screen) {
    return ends_with_live_line(screen) &&
           matches(unwrapped(terminal), "gputap: At .*game::wait_for_asset");
  });
}

std::string output_of(const window& terminal, const std::string& script) {
  const outcome ran = shell(terminal.folder(), script);
  REQUIRE_MESSAGE(ran.status == 0, script, "\n", ran.err);
  return ran.out;
}

TEST_CASE("hitches show as they happen, as the report has them, and the end says what to do next") {
  if (!has_tmux()) return;
  const window terminal;
  terminal.start(record + "-- " + game);
  see_hitch(terminal);
  CHECK(!terminal.scrolls_all_rows());
  terminal.keys("C-c");
  terminal.see("xdg-open");
  terminal.see("ready:");
  CHECK(terminal.scrolls_all_rows());
  const std::string all = unwrapped(terminal);
  INFO(all);
  CHECK(!contains(all, "fps  CPU"));
  CHECK(!contains(all, "killed by signal"));
  CHECK(matches(all, R"(gputap: wrote game-gl-\d{4}-\d\d-\d\d-\d{6}\.gputap: )"));
  CHECK(matches(all, R"(\nIt ran at [0-9.]+ fps, and \d+ of \d+ frames w)"));
  CHECK(matches(all, R"(\n  [123]\. .*game::wait_for_asset)"));

  std::smatch hitch;
  REQUIRE(std::regex_search(all, hitch,
                            std::regex{R"(frame (\d+) took ([0-9.]+) ms.*game::wait_for_asset)"}));
  const std::string report = output_of(terminal, "gputap report *.gputap --frame " + hitch.str(1));
  CHECK_CONTAINS(report, "game::wait_for_asset");
  CHECK_CONTAINS(report, "It is slow");
  const std::size_t time = report.find(" took ") + std::strlen(" took ");
  CHECK(std::abs(std::stod(report.substr(time)) - std::stod(hitch.str(2))) < 0.05);

  const std::string opens = terminal.tmux("capture-pane -p -J | grep '^  gputap report'");
  CHECK_CONTAINS(output_of(terminal, "open() { cat \"$1\"; }; alias xdg-open=open\n" + opens),
                 "<html");
}

TEST_CASE("the app keeps its terminal, its input, its half-written lines and its exit status") {
  if (!has_tmux()) return;
  const window terminal;
  write_file(terminal.folder() / "launcher", R"sh([ -t 0 ] && [ -t 1 ] && [ -t 2 ] || exit 1
    "$@" &
    seq 100 160
    printf '\033[32mname? '
    read -r name
    printf 'hello, %s\033[m\n' "$name"
    seq 200 260
    kill $!
    exit 7)sh");
  terminal.start(record + "-o run.gputap -- sh launcher " + game);
  terminal.see("name?");
  terminal.keys("A d");
  terminal.see("name? Ad");
  terminal.until([](const std::string& screen) {
    const std::size_t hitch = screen.find("gputap: At", screen.find("160\n"));
    return ends_with_live_line(screen) && hitch < screen.find("name? Ad");
  });
  terminal.keys("a Enter");
  terminal.check_restored(7);
  const std::string apps =
      std::regex_replace(unwrapped(terminal), std::regex{"gputap: [^\n]*\n"}, "");
  CHECK_CONTAINS(apps,
                 output_of(terminal, "seq 100 160; echo 'name? Ada\nhello, Ada'; seq 200 260"));
  CHECK(matches(terminal.tmux("capture-pane -p -e -S -"), "\033\\[32mname\\? Ada\nhello, Ada"));
}

TEST_CASE("the live line follows a resize, and gives way to the shell and to a full screen") {
  if (!has_tmux()) return;
  const window terminal;
  terminal.keys("'env " + record + "-o run.gputap -- " + game + "' Enter");
  terminal.until(ends_with_live_line);
  for (const char* const size : {"-x 90 -y 40", "-x 80 -y 12"}) {
    terminal.tmux(std::string{"resize-window "} + size);
    terminal.until([&](const std::string& screen) {
      return ends_with_live_line(screen) && !terminal.scrolls_all_rows() &&
             screen.find("fps  CPU") == screen.rfind("fps  CPU");
    });
  }
  const auto is_given_back = [&](const std::string& screen) {
    return terminal.scrolls_all_rows() && !contains(screen, "fps  CPU");
  };
  const std::string its_terminal = " < " + terminal.tmux("display -p '#{pane_tty}'");
  output_of(terminal, "stty -onlcr" + its_terminal);
  terminal.until(is_given_back);
  output_of(terminal, "stty onlcr" + its_terminal);
  terminal.until(ends_with_live_line);

  terminal.keys("C-z");
  terminal.see("Stopped");
  CHECK(is_given_back(terminal.screen()));
  terminal.keys("fg Enter");
  terminal.until(ends_with_live_line);
  terminal.keys("C-c");
  terminal.see("xdg-open");
  CHECK(is_given_back(terminal.screen()));
}

TEST_CASE("a new pace is no run of hitches, and a game that stops drawing has no frame rate") {
  if (!has_tmux()) return;
  const window terminal;
  terminal.start(record + "-o run.gputap -- " SCRIPTED_APP
                          " frames 150 8 frames 100 40 frames 1 100000");
  terminal.see("no frame for");
  std::smatch count;
  const std::string screen = terminal.screen();
  REQUIRE(
      std::regex_search(screen, count, std::regex{R"(gputap: no frame for \d+ s  (\d+) hitch)"}));
  terminal.signal("TERM");
  terminal.check_restored(143);
  // Without the wait, the first 55 frames at the new pace would count. A busy machine adds some to
  // both.
  const std::string all = terminal.history();
  std::smatch slow;
  REQUIRE(std::regex_search(all, slow, std::regex{R"(and (none|\d+) of \d+ frames)"}));
  CHECK(std::stoi(count.str(1)) < (slow.str(1) == "none" ? 0 : std::stoi(slow.str(1))) + 30);
}

TEST_CASE("a dumb terminal gets only the hitches, and --no-live nothing") {
  if (!has_tmux()) return;
  const window terminal;
  terminal.start("env TERM=dumb env " + record + "-- " + game);
  terminal.see("gputap: At");
  CHECK(terminal.scrolls_all_rows());
  CHECK(!contains(terminal.screen(), "fps  CPU"));
  terminal.signal("TERM");
  terminal.check_restored(143);

  const window quiet;
  quiet.start(record + "--no-live --process game-gl --frames 60 -- " + game);
  quiet.check_restored(0);
  CHECK_CONTAINS(quiet.history(), "gputap: wrote");
  CHECK(!matches(quiet.history(), "gputap: At|xdg-open"));
}

TEST_CASE("SIGUSR1 saves a flight recorder's history at once, with its culprits") {
  if (!has_tmux()) return;
  const window terminal;
  terminal.start(record + "-o run.gputap --slow call -- " + game);
  see_hitch(terminal);
  terminal.see("0 saved");
  for (const std::string name : {"run-history.gputap", "run-history-2.gputap"}) {
    terminal.signal("USR1");
    terminal.until([&](const std::string& /*screen*/) {
      return contains(terminal.history(), "gputap: wrote " + name);
    });
    const std::string report = output_of(terminal, "gputap report " + name);
    CHECK_CONTAINS(report, "asked for it in frame");
    CHECK_CONTAINS(report, "game::wait_for_asset");
  }
  terminal.signal("TERM");
  terminal.check_restored(143);
  CHECK_CONTAINS(terminal.history(), "2 triggers, 2 saved");
}

TEST_CASE("a flight recorder takes a rate, and ends at --duration") {
  if (!has_tmux()) return;
  const window terminal;
  terminal.start(record + "-o %n.gputap --slow 40fps --duration 3s -- " + game);
  terminal.check_restored(0);
  CHECK_CONTAINS(terminal.history(), "gputap: At");
  CHECK_CONTAINS(terminal.history(), "gputap report game-gl-");
  CHECK_CONTAINS(output_of(terminal, "gputap report game-gl-1.gputap | tr '\\n' ' '"),
                 "over the budget of 25.0 ms");
}

TEST_CASE("--delay leaves out the start, and SIGUSR1 traces a frame") {
  if (!has_tmux()) return;
  const window terminal;
  terminal.start(record + "-o run.gputap --delay 2s -- " + game);
  terminal.see("after a delay of 2.00 s");
  terminal.until(ends_with_live_line);
  terminal.signal("USR1");
  // Frames go on after the request.
  terminal.until([&](const std::string& /*screen*/) {
    return matches(terminal.history(),
                   "one-shot trace(.*\n)+gputap: At(.*\n)+gputap: At(.*\n)+gputap: At");
  });
  terminal.signal("TERM");
  terminal.check_restored(143);
  CHECK(!contains(terminal.history(), "on SIGUSR1"));
  CHECK_CONTAINS(output_of(terminal, "gputap report run.gputap"), "One-shot trace");
}

}  // namespace
}  // namespace gputap::test
