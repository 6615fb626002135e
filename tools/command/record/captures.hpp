// The private folder that a command's processes record into, and the way out of it.
#pragma once

#include "../process_capture.hpp"

#include <filesystem>
#include <map>

namespace gputap::command {

struct folder_contents {
  std::vector<process_capture> captures;  // Those that nobody is writing. Most frames first.
  std::vector<error> unreadable;
  bool is_recording = false;
};

class capture_folder {
 public:
  capture_folder() = default;
  capture_folder(const capture_folder&) = delete;
  capture_folder& operator=(const capture_folder&) = delete;
  ~capture_folder();  // Removes all that is left in it, unless a move has failed.

  // Makes it beside `output`, once that is known to be replaceable.
  result<> open(const std::string& output);

  const std::filesystem::path& path() const { return folder_; }
  std::string output_pattern() const;  // For GPUTAP_OUTPUT.
  std::string ring_pattern() const;    // For GPUTAP_CRASH_RING; empty if there is no place for one.
  bool output_exists() const;

  // Turns the rings of processes that have died into captures here. Gives what failed.
  std::vector<error> recover_rings() const;

  // It reads each file once. With `even_unfinished`, those being written are read as they are.
  folder_contents look(bool even_unfinished = false);

  // These set the capture's `path`, to one that starts as the user's did. Only the first replaces a
  // file. For "run.gputap" and the label "x", the second gives "run-x.gputap".
  result<> move_to_output(process_capture& capture);
  result<> move_beside_output(process_capture& capture, const std::string& label);
  result<> move_to_next_number(process_capture& capture);  // "run-1.gputap", if that is free.

 private:
  struct reading {
    std::filesystem::file_time_type written;
    std::uintmax_t size;
    result<process_capture> outcome;
  };

  result<> move(process_capture& capture, const std::filesystem::path& to);

  std::filesystem::path given_;
  std::filesystem::path output_;  // Absolute, with links followed.
  std::filesystem::path folder_;
  std::filesystem::path ring_folder_;  // In memory. It is always removed.
  std::map<std::filesystem::path, reading> known_;
  bool must_stay_ = false;
};

}  // namespace gputap::command
