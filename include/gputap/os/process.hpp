// What /proc/PID says of a process.
#pragma once

#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>

namespace gputap::inline v2::detail {

// Wine rewrites its arguments, which blanks the C library's name, and gives the kernel the game's.
inline std::string own_process_name() {
  if (program_invocation_short_name[0] != '\0') return program_invocation_short_name;
  return read_attribute(linux_kernel{}, "/proc/self/comm").value_or("");
}

struct process_status {
  char state = 0;
  std::optional<int> parent{};
  std::optional<std::uint64_t> start_ticks{};  // Since boot, in _SC_CLK_TCK. `exec` keeps it.
  std::optional<std::uint64_t>
      children_faults{};  // Minor ones, of children that it has waited for.
};

// `folder` is /proc/PID. Empty if there is no such process.
template <kernel_policy Kernel>
std::optional<process_status> read_process_status(const Kernel& kernel, const std::string& folder) {
  // "PID (NAME) STATE PARENT ...", where the name may hold anything.
  const std::string text = read_attribute(kernel, folder + "/stat").value_or("");
  std::string_view fields = trim(std::string_view{text}.substr(text.rfind(')') + 1));
  if (fields.empty()) return std::nullopt;
  process_status status{.state = fields[0]};
  take_until(fields, ' ');
  status.parent = parse_number<int>(take_until(fields, ' '));
  for (int field = 5; field < 22; ++field) {
    const std::string_view value = take_until(fields, ' ');
    if (field == 11) status.children_faults = parse_number<std::uint64_t>(value);
  }
  status.start_ticks = parse_number<std::uint64_t>(take_until(fields, ' '));
  return status;
}

}  // namespace gputap::inline v2::detail
