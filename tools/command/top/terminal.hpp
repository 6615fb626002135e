// The only part of top that knows ncurses.
#pragma once

#include "line.hpp"

#include <gputap/core/result.hpp>

#include <chrono>
#include <memory>
#include <optional>

namespace gputap::command::top {

// Takes over the terminal on standard output, and gives it back when it is destroyed, when the
// process is suspended, and when a signal kills it. One at a time.
class terminal {
 public:
  // Fails, changing nothing, if TERM is unknown or cannot move the cursor.
  static result<std::unique_ptr<terminal>> open();

  terminal(const terminal&) = delete;
  terminal& operator=(const terminal&) = delete;
  ~terminal();

  std::size_t width() const;
  std::size_t height() const;
  bool is_unicode() const;

  // In a locale other than UTF-8, what is not ASCII shows as `?`.
  void show(const page& lines);

  // Until there is a key, a signal such as a resize, or a request to stop. False once the terminal
  // has gone.
  bool wait(std::chrono::nanoseconds longest);

  // A character or one of `key`, without waiting. It also takes note of a resize.
  std::optional<char32_t> next_key();

 private:
  struct state;
  explicit terminal(std::unique_ptr<state> opened);

  std::unique_ptr<state> state_;
};

}  // namespace gputap::command::top
