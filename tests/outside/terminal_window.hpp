// A real terminal: a private tmux, which tells what is on its screen.
#pragma once

#include <command/run_command.hpp>

#include <chrono>
#include <thread>

namespace gputap::test {

inline bool has_tmux() {
  if (shell({}, "command -v tmux").status == 0) return true;
  skip("tmux is not installed");
  return false;
}

// An interactive shell in a window of 100 by 30.
class window {
 public:
  window() {
    write_file(folder_ / "config", "set -g status off\nset -g default-terminal screen\n");
    tmux(
        "-f config new-session -d -x 100 -y 30 "
        "env -u NO_COLOR -u ENV -u LINES -u COLUMNS LC_ALL=C.UTF-8 PS1=ready: sh -i");
    see("ready:");
  }
  window(const window&) = delete;
  window& operator=(const window&) = delete;
  ~window() {
    std::system(("tmux -S '" + folder_ / "socket" + "' kill-server 2>/dev/null").c_str());
  }

  std::string tmux(const std::string& arguments) const {
    const outcome ran = shell(folder_, "LC_ALL=C.UTF-8 tmux -S socket " + arguments);
    REQUIRE_MESSAGE(ran.status == 0, ran.err);
    return ran.out;
  }

  // Leaves the pid, the exit status and the terminal's modes in files.
  void start(const std::string& command) const {
    write_file(folder_ / "run", "ulimit -c 0; echo $$ > pid; exec env " + command + "\n");
    keys("'stty -g > before; sh run; echo $? > status; stty -g > after; echo \"the\" end' Enter");
  }

  void keys(const std::string& names) const { tmux("send-keys " + names); }
  std::string screen() const { return tmux("capture-pane -p"); }
  std::string history() const { return tmux("capture-pane -p -S -"); }  // With the screen.
  std::string styled() const { return tmux("capture-pane -p -e"); }
  const scratch_folder& folder() const { return folder_; }

  // The terminal is another process, so all that can be done is to look again.
  void until(const auto& holds) const {
    for (int look = 0; look < 1000; ++look) {
      if (holds(screen())) return;
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
    }
    FAIL("the screen never came right:\n", screen());
  }
  void see(std::string_view part) const {
    INFO(part);
    until([&](const std::string& text) { return contains(text, part); });
  }
  void see_no(std::string_view part) const {
    INFO(part);
    until([&](const std::string& text) { return !contains(text, part); });
  }

  void signal(const std::string& name) const {
    REQUIRE(shell(folder_, "kill -" + name + " $(cat pid)").status == 0);
  }

  bool scrolls_all_rows() const {
    return tmux(
               "display -p '#{scroll_region_upper} "
               "#{e|-:#{pane_height},#{scroll_region_lower}}'") == "0 1\n";
  }

  void check_restored(int status) const {
    see("the end");
    CHECK(read_file(folder_ / "status") == std::to_string(status) + "\n");
    CHECK(read_file(folder_ / "after") == read_file(folder_ / "before"));
    CHECK(tmux("display -p '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}'") == "0 1 0\n");
    CHECK(scrolls_all_rows());
  }

 private:
  scratch_folder folder_;
};

}  // namespace gputap::test
