// Whether this process is root, so that a remedy does not tell root to become root.
#pragma once

#include <gputap/os/files.hpp>

namespace gputap::inline v2::detail {

// By the effective user. False where /proc does not tell, as in a simulation or a snapshot.
template <kernel_policy Kernel>
bool is_root(const Kernel& kernel) {
  const std::string status = read_attribute(kernel, "/proc/self/status").value_or("");
  for (std::string_view rest = status; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (take_until(line, '\t') != "Uid:") continue;
    take_until(line, '\t');  // The real user comes first.
    return take_until(line, '\t') == "0";
  }
  return false;
}

// The remedy of running a command that only root may run.
template <kernel_policy Kernel>
std::string run_as_root(const Kernel& kernel, std::string_view command) {
  return concat(is_root(kernel) ? "Run `" : "As root, run `", command, "`");
}

}  // namespace gputap::inline v2::detail
