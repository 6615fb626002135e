#include "terminal.hpp"

#include "../layout.hpp"
#include "../stop_signals.hpp"
#include "view.hpp"

#include <gputap/os/signals.hpp>

#include <langinfo.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <cwchar>

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

namespace gputap::command::top {
namespace {

// What a dying process needs to restore the terminal, since it may not call ncurses.
struct rescue_kit {
  termios modes{};
  std::array<char, 256> codes{};
  std::size_t size = 0;
} rescue;

constexpr std::array fatal_signals{SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,  SIGFPE,
                                   SIGILL,  SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

void restore_and_die(int number) {
  [[maybe_unused]] const auto wrote = ::write(STDOUT_FILENO, rescue.codes.data(), rescue.size);
  ::tcsetattr(STDOUT_FILENO, TCSANOW, &rescue.modes);
  ::signal(number, SIG_DFL);
  ::raise(number);
}

std::string_view capability(const char* name) {
  const char* const codes = tigetstr(name);
  return codes == nullptr ? "" : codes;
}

void prepare_rescue() {
  std::string codes;
  for (const char* name : {"sgr0", "cnorm", "rmkx", "rmcup"}) {
    const std::string_view code = capability(name);
    codes += code.substr(0, code.find("$<"));  // The rest is a delay, not to be sent.
  }
  rescue.size = codes.copy(rescue.codes.data(), rescue.codes.size());
}

void swap_fatal_handlers(void (*from)(int), void (*to)(int)) {
  for (const int number : fatal_signals) {
    struct sigaction before{};
    if (::sigaction(number, nullptr, &before) == 0 && before.sa_handler == from) {
      ::signal(number, to);
    }
  }
}

struct look {
  attr_t plain;  // With no colours.
  attr_t coloured;
  short colour;  // -1 is the terminal's own, which suits a light background as well as a dark one.
};

look look_of(style meaning) {
  switch (meaning) {
    case style::plain: break;
    case style::faint: return {A_DIM, A_DIM, -1};
    case style::strong: return {A_BOLD, A_BOLD, -1};
    case style::accent: return {A_BOLD, A_NORMAL, COLOR_CYAN};
    case style::badge: return {A_REVERSE | A_BOLD, A_REVERSE | A_BOLD, COLOR_YELLOW};
    case style::heading: return {A_REVERSE, A_REVERSE, COLOR_CYAN};
    case style::sorted_heading: return {A_REVERSE | A_BOLD, A_REVERSE | A_BOLD, -1};
    case style::low: return {A_NORMAL, A_NORMAL, COLOR_GREEN};
    case style::medium: return {A_NORMAL, A_NORMAL, COLOR_YELLOW};
    case style::high: return {A_BOLD, A_NORMAL, COLOR_RED};
    case style::note: return {A_NORMAL, A_NORMAL, COLOR_YELLOW};
  }
  return {A_NORMAL, A_NORMAL, -1};
}

// Pair N + 1 is colour N on the terminal's own background.
bool start_colours() {
  const char* const refusal = std::getenv("NO_COLOR");
  if ((refusal != nullptr && *refusal != '\0') || !has_colors()) return false;
  if (start_color() == ERR) return false;
  const short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
  for (short colour = COLOR_RED; colour <= COLOR_CYAN; ++colour) {
    init_pair(static_cast<short>(colour + 1), colour, background);
  }
  return true;
}

std::wstring to_wide(std::string_view text, bool unicode) {
  std::wstring wide;
  while (!text.empty()) {
    const detail::code_point point = detail::first_code_point(text);
    const auto c = static_cast<wchar_t>(point.value);
    if (c < 0x80 || (unicode && wcwidth(c) >= 0)) {
      wide += c;
    } else {
      wide.append(display_width(text.substr(0, point.length)), L'?');
    }
    text.remove_prefix(point.length);
  }
  return wide;
}

char32_t special_key(wint_t code) {
  switch (code) {
    case KEY_UP: return key::up;
    case KEY_DOWN: return key::down;
    case KEY_LEFT: return key::left;
    case KEY_RIGHT: return key::right;
    case KEY_PPAGE: return key::page_up;
    case KEY_NPAGE: return key::page_down;
    case KEY_HOME: return key::home;
    case KEY_END: return key::end;
    case KEY_ENTER: return key::enter;
    case KEY_BACKSPACE: return key::backspace;
    default: return 0;
  }
}

}  // namespace

struct terminal::state {
  using file = std::unique_ptr<FILE, int (*)(FILE*)>;

  // Piped input is not key presses, so it is left unread.
  bool has_keyboard = ::isatty(STDIN_FILENO) != 0;
  file no_keys{has_keyboard ? nullptr : std::fopen("/dev/null", "re"), std::fclose};
  SCREEN* screen = nullptr;
  bool unicode = false;
  bool colours = false;
};

terminal::terminal(std::unique_ptr<state> opened) : state_{std::move(opened)} {}

result<std::unique_ptr<terminal>> terminal::open() {
  const char* const name = std::getenv("TERM");
  const auto refuse = [&](std::string_view why) {
    return detail::make_error(std::errc::not_supported, "take over the terminal",
                              detail::concat("TERM `", name == nullptr ? "" : name, "` ", why),
                              "Records are printed instead. Set TERM, to xterm for example");
  };
  auto opened = std::make_unique<state>();
  std::setlocale(LC_CTYPE, "");
  opened->unicode = std::string_view{nl_langinfo(CODESET)} == "UTF-8";
  ::tcgetattr(STDOUT_FILENO, &rescue.modes);
  opened->screen = newterm(nullptr, stdout, opened->no_keys ? opened->no_keys.get() : stdin);
  if (opened->screen == nullptr) return refuse("is unknown");
  std::unique_ptr<terminal> made{new terminal{std::move(opened)}};
  if (capability("cup").empty()) return refuse("cannot move the cursor");
  prepare_rescue();
  swap_fatal_handlers(SIG_DFL, restore_and_die);
  made->state_->colours = start_colours();
  cbreak();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(50);
  curs_set(0);
  return made;
}

terminal::~terminal() {
  endwin();
  swap_fatal_handlers(restore_and_die, SIG_DFL);
  ::signal(SIGTSTP, SIG_DFL);  // ncurses leaves its handler in place.
  delscreen(state_->screen);
}

std::size_t terminal::width() const { return static_cast<std::size_t>(std::max(COLS, 0)); }
std::size_t terminal::height() const { return static_cast<std::size_t>(std::max(LINES, 0)); }
bool terminal::is_unicode() const { return state_->unicode; }

void terminal::show(const page& lines) {
  werase(stdscr);
  int row = 0;
  for (const line& one : lines) {
    wmove(stdscr, row++, 0);
    for (const line::run& run : one.runs()) {
      const look as = look_of(run.style);
      wattr_set(stdscr, state_->colours ? as.coloured : as.plain,
                static_cast<short>(state_->colours ? as.colour + 1 : 0), nullptr);
      waddwstr(stdscr, to_wide(run.text, state_->unicode).c_str());
    }
  }
  wrefresh(stdscr);
}

bool terminal::wait(std::chrono::nanoseconds longest) {
  sigset_t usual;
  pthread_sigmask(SIG_BLOCK, nullptr, &usual);
  const detail::signal_block until_waiting{detail::asynchronous_signals()};
  if (stop_requested()) return true;
  // A resize that came just before the signals were blocked must not go unseen for long.
  longest = std::clamp<std::chrono::nanoseconds>(longest, {}, std::chrono::milliseconds{999});
  const timespec limit{0, longest.count()};
  std::array<pollfd, 2> ends{
      {{STDOUT_FILENO, 0, 0}, {state_->has_keyboard ? STDIN_FILENO : -1, POLLIN, 0}}};
  ::ppoll(ends.data(), ends.size(), &limit, &usual);
  return ((ends[0].revents | ends[1].revents) & ~POLLIN) == 0;
}

std::optional<char32_t> terminal::next_key() {
  for (wint_t code = 0;;) {
    const int kind = wget_wch(stdscr, &code);
    if (kind == ERR) return std::nullopt;
    if (kind == KEY_CODE_YES) {
      if (const char32_t special = special_key(code)) return special;
    } else if (code == '\f') {
      clearok(curscr, true);
    } else {
      return code == '\b' ? key::backspace : static_cast<char32_t>(code);
    }
  }
}

}  // namespace gputap::command::top
