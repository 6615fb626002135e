// One line that says how far a long job is, on a terminal alone, and is gone when the job is.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace gputap::command {

class progress_line {
 public:
  static constexpr int standard_error = 2;

  // Nothing shows before `delay` has passed, so a short job stays quiet.
  explicit progress_line(int descriptor = standard_error,
                         std::chrono::milliseconds delay = std::chrono::seconds{1});
  progress_line(const progress_line&) = delete;
  progress_line& operator=(const progress_line&) = delete;
  ~progress_line() { clear(); }

  // These are cheap to call often. The text is a few words of ASCII.
  void show(std::string_view text);
  void show(std::string_view task, double share);

  void clear();  // Before anything else is printed.

 private:
  bool is_due() const;
  void replace(std::string text);

  int descriptor_;
  bool is_terminal_;
  std::chrono::milliseconds delay_;
  std::chrono::steady_clock::time_point due_;
  std::string shown_;
};

}  // namespace gputap::command
