// The environment that makes a command's processes record themselves.
#pragma once

#include "run_folders.hpp"

#include <gputap/core/result.hpp>

#include <filesystem>
#include <vector>

namespace gputap::command {

// A GPUTAP_* variable. An empty value removes it, so that none is inherited by accident.
struct record_setting {
  std::string name;
  std::string value;
};

// The folder above this program's `bin`. Empty if /proc cannot tell.
std::filesystem::path own_prefix();
bool has_32bit_libraries();

// Changes this process's environment, for the command to inherit. `folders` must outlive the
// command, and all of them must have been made.
result<> set_recording_environment(const std::vector<record_setting>& settings,
                                   run_folders& folders);

}  // namespace gputap::command
