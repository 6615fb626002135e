// What a recording's captures are called: as -o says, or else after their process and the time.
#pragma once

#include <gputap/core/result.hpp>

#include <optional>
#include <string>

namespace gputap::command {

bool is_started_by_steam();

class output_name {
 public:
  // `given` is -o. Without it, this finds a folder that can be written, and may create ~/gputap.
  static result<output_name> choose(const std::optional<std::string>& given,
                                    const std::string& program);

  // Whether the name depends on the process. Such a name never replaces a file.
  bool is_pattern() const { return !pattern_.empty(); }

  // Whether nobody will see what record prints, so that it must be kept in a file too.
  bool is_unattended() const { return is_unattended_; }

  std::string for_process(std::string_view process, int pid) const;
  std::string for_command() const;  // For as long as no process is known.

 private:
  std::string fixed_;    // The whole path, or the folder and its slash.
  std::string pattern_;  // The file's name.
  std::string program_;
  bool is_unattended_ = false;
};

}  // namespace gputap::command
