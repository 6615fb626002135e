#include "progress.hpp"

#include <fmt/core.h>

#include <unistd.h>

#include <algorithm>

namespace gputap::command {

progress_line::progress_line(int descriptor, std::chrono::milliseconds delay)
    : descriptor_{descriptor},
      is_terminal_{::isatty(descriptor) != 0},
      delay_{delay},
      due_{std::chrono::steady_clock::now() + delay} {}

bool progress_line::is_due() const {
  return is_terminal_ && std::chrono::steady_clock::now() >= due_;
}

void progress_line::show(std::string_view text) {
  if (!is_due()) return;
  due_ = std::chrono::steady_clock::now() + delay_ / 10;
  // A job in the background would scribble over whatever is in front.
  const pid_t in_front = ::tcgetpgrp(descriptor_);
  if (in_front <= 0 || in_front == ::getpgrp()) replace(fmt::format("gputap: {}", text));
}

void progress_line::show(std::string_view task, double share) {
  if (is_due()) show(fmt::format("{}, {:.0f}%", task, 100 * std::clamp(share, 0.0, 1.0)));
}

void progress_line::clear() { replace({}); }

// Spaces erase on any terminal, and the cursor rests where a prompt would overwrite the line.
void progress_line::replace(std::string text) {
  if (text == shown_) return;
  const std::string bytes = fmt::format("\r{:{}}\r", text, std::max(text.size(), shown_.size()));
  is_terminal_ = ::write(descriptor_, bytes.data(), bytes.size()) >= 0;
  shown_ = std::move(text);
}

}  // namespace gputap::command
