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

// Changes this process's environment, for the command to inherit. `folders` must outlive the
// command.
result<> set_recording_environment(const std::vector<record_setting>& settings,
                                   run_folders& folders);

}  // namespace gputap::command
