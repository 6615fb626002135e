// What can be seen from outside of a process, or of a program, that bears on recording it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace gputap::command {

struct process_facts {
  std::string name;              // Of its program, as a capture would have it.
  std::filesystem::path root{};  // Its view of the files.

  bool is_privileged = false;  // By its program's set-ID bits or capabilities.
  bool is_other_users = false;
  bool is_static = false;
  bool is_32_bit = false;  // Beside a 64-bit gputap.

  // The rest is known only if its memory may be read.
  bool has_glibc = false;  // Which is loaded after any preloaded library.
  bool has_musl = false;
  bool has_gl = false;
  bool has_vulkan = false;
  bool has_layer = false;
  bool is_in_container = false;
  std::filesystem::path preload{};  // Empty if it has not loaded gputap's.
  std::string environment{};        // As it was started: each entry is ended by a null.

  bool has_graphics() const { return has_gl || has_vulkan; }
  std::optional<std::string_view> variable(std::string_view wanted) const;
};

// Empty if it is gone, or is changing its program. Of a process that has exited, only the name and
// the privileges are known.
std::optional<process_facts> facts_of_process(int pid);

// Adds what the file says that `execvp` runs for `program`.
void add_facts_of_program(const std::string& program, process_facts& facts);

}  // namespace gputap::command
