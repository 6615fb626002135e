#include "status_line.hpp"

#include "../../layout.hpp"

#include <gputap/core/text.hpp>
#include <gputap/os/doorbell.hpp>

#include <fmt/core.h>

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <sstream>

namespace gputap::command {
namespace {

// These are the VT102's, which every terminal emulator and the Linux console have.
namespace vt {
constexpr std::string_view save_cursor = "\0337";  // With the colours and styles.
constexpr std::string_view restore_cursor = "\0338";
constexpr std::string_view make_room_below = "\033D\033[A";  // It scrolls only at the bottom.
constexpr std::string_view down = "\033[B";
constexpr std::string_view insert_row = "\033[L\r";
constexpr std::string_view erase_row = "\033[2K";
constexpr std::string_view erase_below = "\r\033[J";
constexpr std::string_view scroll_all_rows = "\033[r";
constexpr std::string_view plain = "\033[m";
constexpr std::string_view reverse = "\033[7m";

std::string scroll_first(std::size_t rows) { return fmt::format("\033[1;{}r", rows); }
std::string go_to_row(std::size_t row) { return fmt::format("\033[{};1H", row); }

// The command's next output goes where it would have gone, in its own colours.
template <class... Parts>
std::string aside(const Parts&... parts) {
  return detail::concat(save_cursor, plain, parts..., restore_cursor);
}
}  // namespace vt

detail::doorbell status_bell;
std::atomic<bool> is_suspend_due{false};
std::atomic<bool> was_resized{false};

void note_terminal_signal(int number) {
  const int before = errno;
  (number == SIGTSTP ? is_suspend_due : was_resized) = true;
  status_bell.ring();
  errno = before;
}

void catch_terminal_signal(int number) {
  struct sigaction note{};
  note.sa_handler = note_terminal_signal;
  note.sa_flags = SA_RESTART;
  ::sigaction(number, &note, nullptr);
}

// A terminal takes one write whole, so the command's output cannot fall inside it. The command may
// have made the shared description non-blocking.
void write_to_terminal(std::string_view bytes) {
  while (!bytes.empty()) {
    const long wrote = TEMP_FAILURE_RETRY(::write(STDERR_FILENO, bytes.data(), bytes.size()));
    if (wrote < 0 && errno != EAGAIN) return;
    pollfd terminal{STDERR_FILENO, POLLOUT, 0};
    if (wrote < 0) ::poll(&terminal, 1, -1);
    bytes.remove_prefix(static_cast<std::size_t>(std::max(wrote, 0L)));
  }
}

// A full-screen program turns off the translation of newlines. A pager does not, but then the
// output is a pipe and keys are read one by one. An app that only reads keys so is no obstacle.
bool is_terminal_free() {
  const pid_t in_front = ::tcgetpgrp(STDERR_FILENO);
  termios modes{};
  return (in_front <= 0 || in_front == ::getpgrp()) && ::tcgetattr(STDERR_FILENO, &modes) == 0 &&
         (modes.c_oflag & (OPOST | ONLCR)) == (OPOST | ONLCR) &&
         ((modes.c_lflag & ICANON) != 0 || ::isatty(STDOUT_FILENO) != 0);
}

// The last column stays empty, since terminals differ in where the cursor goes from there.
std::vector<std::string> rows_of(std::string_view text, std::size_t columns) {
  std::stringstream wrapped;
  print_paragraph(wrapped, text, 0, 2, columns - 1);
  std::vector<std::string> rows;
  for (std::string row; std::getline(wrapped, row);) rows.push_back(row);
  return rows;
}

}  // namespace

status_line::status_line() {
  ::sigaction(SIGTSTP, nullptr, &usual_suspend_);
  ::sigaction(SIGWINCH, nullptr, &usual_resize_);
  thread_ = std::thread{[this] { run(); }};
  if (usual_suspend_.sa_handler != SIG_IGN) catch_terminal_signal(SIGTSTP);
  catch_terminal_signal(SIGWINCH);
}

status_line::~status_line() {
  is_stopping_ = true;
  status_bell.ring();
  thread_.join();
  ::sigaction(SIGTSTP, &usual_suspend_, nullptr);
  ::sigaction(SIGWINCH, &usual_resize_, nullptr);
  if (is_suspend_due.exchange(false)) ::raise(SIGTSTP);
}

void status_line::show(std::string text) {
  const std::lock_guard lock{mutex_};
  text_ = std::move(text);
  is_text_new_ = true;
  status_bell.ring();
}

void status_line::print_above(std::string message) {
  constexpr std::size_t most_waiting = 100;
  const std::lock_guard lock{mutex_};
  if (messages_.size() == most_waiting) messages_.pop_front();
  messages_.push_back(std::move(message));
  status_bell.ring();
}

status_line::screen_size status_line::drawable_size() {
  constexpr screen_size smallest{4, 20};
  const char* const kind = std::getenv("TERM");
  winsize size{};
  if (kind == nullptr || kind[0] == '\0' || std::string_view{kind} == "dumb" ||
      ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < smallest.rows ||
      size.ws_col < smallest.columns) {
    return {};
  }
  return {size.ws_row, size.ws_col};
}

void status_line::run() {
  // Nothing tells when another program takes the terminal, or gives it back.
  constexpr std::uint64_t look_period_ns = 250'000'000;
  for (bool is_last = false; !is_last;) {
    status_bell.wait(look_period_ns);
    is_last = is_stopping_;
    if (is_suspend_due.exchange(false)) {
      release();
      ::sigaction(SIGTSTP, &usual_suspend_, nullptr);
      ::raise(SIGTSTP);  // It returns when the job goes on.
      catch_terminal_signal(SIGTSTP);
    }
    update();
  }
  release();
}

void status_line::update() {
  if (!is_terminal_free()) return release();
  std::unique_lock lock{mutex_};
  const std::deque<std::string> messages = std::exchange(messages_, {});
  const std::string text = text_;
  bool is_due = std::exchange(is_text_new_, false);
  lock.unlock();

  const screen_size size = drawable_size();
  std::string bytes;
  if (size.rows == 0) {
    release();
    for (const std::string& message : messages) bytes += detail::printable(message) + "\n";
    return write_to_terminal(bytes);
  }
  // A resize ends the region, and leaves the old line somewhere below the cursor.
  if (!text.empty() && (was_resized.exchange(false) || size != reserved_)) {
    bytes = detail::concat(vt::aside(vt::scroll_all_rows), vt::make_room_below,
                           vt::aside(vt::down, vt::erase_below, vt::scroll_first(size.rows - 1)));
    reserved_ = size;
    is_due = true;
  }
  for (const std::string& message : messages) {
    for (const std::string& row : rows_of(message, size.columns))
      bytes += detail::concat(vt::make_room_below, vt::aside(vt::insert_row, row), vt::down);
  }
  if (is_due && !text.empty()) {
    bytes += vt::aside(vt::scroll_first(size.rows - 1), vt::go_to_row(size.rows), vt::erase_row,
                       vt::reverse, rows_of(text, size.columns).front());
  }
  write_to_terminal(bytes);
}

void status_line::release() {
  const std::size_t rows = std::exchange(reserved_, {}).rows;
  if (rows != 0)
    write_to_terminal(vt::aside(vt::scroll_all_rows, vt::go_to_row(rows), vt::erase_row));
}

}  // namespace gputap::command
