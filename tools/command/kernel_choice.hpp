// --mock, --driver and --replay: which machine a subcommand looks at.
#pragma once

#include "any_kernel.hpp"
#include "command_line.hpp"

#include <gputap/mock/machine.hpp>

namespace gputap::command {

inline constexpr std::string_view simulated_notice =
    "SIMULATED: all this comes from a simulated GPU, not hardware.\n";

// A snapshot of a simulation has this file, so that its replay says so too.
inline constexpr const char* simulated_marker = "SIMULATED";

struct chosen_kernel {
  any_kernel kernel;
  std::optional<mock::gpu> gpu{};             // With --mock.
  std::optional<snapshot_kernel> snapshot{};  // With --replay.
};

class kernel_choice {
 public:
  void add_arguments(std::vector<argument>& to, bool may_replay = true);
  const std::optional<std::string>& snapshot() const { return snapshot_; }

  // Without `real_time`, a simulation's time passes only when its GPU is told to advance.
  result<chosen_kernel> open(bool real_time = true) const;

 private:
  // An empty value, as from an unset shell variable, must not mean the real machine.
  std::optional<std::string> scenario_;
  std::optional<std::string> driver_;
  std::optional<std::string> snapshot_;
};

}  // namespace gputap::command
