// The private folder that a command's processes record into, and the way out of it.
#pragma once

#include "../process_capture.hpp"
#include "output_name.hpp"
#include "run_folders.hpp"

#include <gputap/os/replaceable_file.hpp>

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
  capture_folder(run_folders& folders, output_name name)
      : folders_{folders}, name_{std::move(name)} {}

  // Makes it beside the output. With `replaces`, a file there must be empty or a capture. It also
  // removes the rings that killed runs have left.
  result<> open(bool replaces);

  // Names the captures that killed runs have left in the output's folder. Gives a warning for each.
  std::vector<error> rescue_earlier_captures() const;

  const std::filesystem::path& path() const { return folder_; }
  const std::filesystem::path& output() const { return given_; }
  std::string output_pattern() const;  // For GPUTAP_OUTPUT.
  std::string ring_pattern() const;    // For GPUTAP_CRASH_RING; empty if there is no place for one.
  std::string log_pattern() const;     // For GPUTAP_LOG.
  // A folder that is not on any disk. Empty if there is none.
  std::filesystem::path place_for_stacks() const;
  std::filesystem::path path_for_requests() const;  // For GPUTAP_TRACE_REQUESTS.
  bool has_rings() const { return has_room_for_rings_; }
  bool names_each_process() const { return name_.is_pattern(); }
  bool output_exists() const;

  std::vector<std::filesystem::path> logs() const;
  std::vector<std::filesystem::path> rings() const;
  std::vector<std::filesystem::path> closed_captures() const;  // Those that nobody is writing.
  std::vector<std::filesystem::path> dead_rings() const;       // Likewise.
  std::vector<std::filesystem::path> closed_drafts() const;    // Likewise, of flight recorders.
  std::filesystem::path path_for(
      const std::filesystem::path& ring) const;  // Or draft: its capture.

  // It reads each file once. With `even_unfinished`, those being written are read as they are.
  folder_contents look(bool even_unfinished = false);

  // These set the capture's `path`, to one that starts as the user's did. Only the first replaces a
  // file, unless the name is a pattern, and it gives false if another program has taken the output
  // since `open`. For "run.gputap" and the label "x", the second gives "run-x.gputap". After a
  // failure the folder stays.
  result<bool> move_to_output(process_capture& capture);
  result<> move_beside_output(process_capture& capture, const std::string& label);
  result<> move_to_next_number(process_capture& capture);  // "run-1.gputap", if that is free.

 private:
  struct reading {
    std::filesystem::file_time_type written;
    std::uintmax_t size;
    result<process_capture> outcome;
  };

  std::filesystem::path named_output(const process_capture& capture) const;
  result<> move_to_number(process_capture& capture, bool tries_plain_name);
  error keep_after(int number, const process_capture& capture, const std::filesystem::path& to);

  run_folders& folders_;
  output_name name_;
  std::filesystem::path given_;
  std::unique_ptr<detail::replaceable_file> output_;
  std::filesystem::path folder_;
  std::filesystem::path
      memory_folder_;  // For rings and logs. It is `folder_` if there can be none.
  bool has_room_for_rings_ = false;
  std::map<std::filesystem::path, reading> known_;
};

// "run.gputap" and ".html" give "run.html".
std::string name_beside(const std::filesystem::path& capture, std::string_view extension);

}  // namespace gputap::command
