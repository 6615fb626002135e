// gputap top in a real terminal.
#include "terminal_window.hpp"

#include <algorithm>

namespace gputap::test {
namespace {

const std::string desktop = "gputap top --mock desktop -d 100ms";

bool has_colour(const std::string& styled) {
  return contains(styled, "[32m") || contains(styled, "[33m") || contains(styled, "[36m");
}

TEST_CASE("top follows its keys") {
  if (!has_tmux()) return;
  const window top;
  top.start(desktop);
  top.see("video-player");
  top.see("SIMULATED");
  top.see("█");
  CHECK(has_colour(top.styled()));
  top.keys("Left Left");
  top.see("NAME▲");
  top.until([](const std::string& text) { return text.find("compositor") < text.find("game"); });
  top.keys("/ g a x BSpace Enter");
  top.see("filter: ga ");
  top.see_no("compositor");
  top.keys("Escape");
  top.see("compositor");
  top.keys("c Space");
  top.see("CLIENT");
  top.see("PAUSED");
  top.keys("?");
  top.see("Reverse the order");
  top.keys("x q");
  top.check_restored(0);
}

TEST_CASE("top follows the terminal's size, without waiting for the next record") {
  if (!has_tmux()) return;
  const window top;
  top.start("gputap top --mock desktop -d 1h");
  top.see("HISTORY");
  top.tmux("resize-window -x 34 -y 10");
  top.until([](const std::string& text) {
    return contains(text, "BUSY") && contains(text, "game") && !contains(text, "HISTORY");
  });
  top.tmux("resize-window -x 1 -y 1");
  top.see_no("game");
  top.tmux("resize-window -x 150 -y 40");
  top.see("HISTORY");
  top.until([](const std::string& text) { return text.ends_with("space pause\n"); });
  top.keys("q");
  top.check_restored(0);
}

TEST_CASE("top obeys NO_COLOR and the locale, and shows names as text") {
  if (!has_tmux()) return;
  const window top;
  write_file(top.folder() / "proc/7/comm", "é語\x1b[2J\n");
  write_file(top.folder() / "proc/7/fdinfo/3",
             "drm-driver: msm\ndrm-client-id: 1\ndrm-engine-gpu: 5 ns\n");
  SUBCASE("NO_COLOR") {
    top.start("NO_COLOR=1 gputap top --replay . .");
    top.see("é語\\x1b[2J");
    CHECK(!has_colour(top.styled()));
  }
  SUBCASE("LC_ALL=C") {
    top.start("LC_ALL=C gputap top --replay . .");
    top.see("???\\x1b[2J");
    CHECK_CONTAINS(top.screen(), ">=0.0%");
    CHECK(std::ranges::all_of(top.screen(), [](char c) { return (c & 0x80) == 0; }));
  }
  top.keys("q");
  top.check_restored(0);
}

TEST_CASE("top restores the terminal after a signal") {
  if (!has_tmux()) return;
  for (const auto& [name, status] : std::initializer_list<std::pair<std::string, int>>{
           {"INT", 0}, {"TERM", 0}, {"HUP", 0}, {"QUIT", 131}, {"ABRT", 134}}) {
    const window top;
    top.start(desktop);
    top.see("HISTORY");
    top.signal(name);
    top.check_restored(status);
  }
}

TEST_CASE("top gives the terminal back while it is suspended") {
  if (!has_tmux()) return;
  const window top;
  top.start(desktop);
  top.see("HISTORY");
  top.keys("C-z");
  top.check_restored(148);
  top.keys("fg Enter");
  top.see("HISTORY");
  top.keys("m");
  top.see("MEMORY▼");
  top.keys("C-c");
  top.see_no("HISTORY");
  CHECK(top.tmux("display -p '#{alternate_on}'") == "0\n");
}

TEST_CASE("top leaves its last record after a count, and prints where it cannot draw") {
  if (!has_tmux()) return;
  for (const std::string name : {"screen", "no-such-terminal", "dumb"}) {
    const window top;
    top.start(("TERM=" + name).append(" ").append(desktop).append(" -n 2"));
    top.check_restored(0);
    CHECK_CONTAINS(top.screen(), "video-player");
    CHECK(contains(top.screen(), "take over the terminal") == (name != "screen"));
  }
}

TEST_CASE("top ends when its terminal does, even with SIGHUP ignored") {
  if (!has_tmux()) return;
  const window top;
  write_file(top.folder() / "deaf", "trap '' HUP; " + desktop + "; echo > ended\n");
  top.start("sh deaf");
  top.see("HISTORY");
  top.tmux("new-window sh");
  top.tmux("kill-window -t :0");
  top.until(
      [&](const std::string& /*text*/) { return !read_file(top.folder() / "ended").empty(); });
}

}  // namespace
}  // namespace gputap::test
