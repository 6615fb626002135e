// The environment that makes a command's processes record themselves.
#pragma once

#include <gputap/core/result.hpp>

#include <filesystem>
#include <vector>

namespace gputap::command {

// A GPUTAP_* variable. An empty value removes it, so that none is inherited by accident.
struct record_setting {
  std::string name;
  std::string value;
};

// It changes this process's environment, for the command to inherit, and must outlive the command.
class recording_environment {
 public:
  recording_environment() = default;
  recording_environment(const recording_environment&) = delete;
  recording_environment& operator=(const recording_environment&) = delete;
  ~recording_environment();

  result<> set(const std::vector<record_setting>& settings);

 private:
  result<std::filesystem::path> plain_name_for(const std::filesystem::path& prefix);

  std::filesystem::path link_folder_;
};

}  // namespace gputap::command
