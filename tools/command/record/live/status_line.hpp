// A line at the foot of the terminal, and messages above the cursor, beside a command that writes
// to the same terminal and knows nothing of either.
//
// The last row is taken out of the scrolling region. A message is inserted above the row that the
// cursor is on, so a line that the command has only begun stays in one piece.
#pragma once

#include <atomic>
#include <csignal>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

namespace gputap::command {

// For standard error, which must be a terminal. There may be one at a time. Make it after the
// command has been forked, since it catches SIGTSTP and SIGWINCH. Thread-safe.
class status_line {
 public:
  status_line();
  status_line(const status_line&) = delete;
  status_line& operator=(const status_line&) = delete;
  ~status_line();  // Gives the row back.

  // Both take any bytes, and return at once. Nothing shows while the job is in the background, or a
  // full-screen program has the terminal. A terminal that cannot move its cursor gets only
  // messages.
  void show(std::string text);
  void print_above(std::string message);

 private:
  struct screen_size {
    std::size_t rows = 0;
    std::size_t columns = 0;

    bool operator==(const screen_size&) const = default;
  };

  static screen_size drawable_size();  // With no rows if nothing can be drawn.

  void run();
  void update();
  void release();

  std::mutex mutex_;  // For the next three.
  std::string text_;
  bool is_text_new_ = false;
  std::deque<std::string> messages_;

  screen_size reserved_;  // The size at which the row was taken. It has no rows otherwise.
  struct sigaction usual_suspend_{};
  struct sigaction usual_resize_{};
  std::atomic<bool> is_stopping_{false};
  // Drawing has its own thread, so that looking up function names never delays Ctrl+Z.
  std::thread thread_;
};

}  // namespace gputap::command
