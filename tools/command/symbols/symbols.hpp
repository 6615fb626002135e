// Names the places in a module: the function, its inlined callees, and their files and lines.
#pragma once

#include "module_file.hpp"

#include <gputap/capture/stacks.hpp>

#include <map>

namespace gputap::command {

// Where to look for a module's debug file, besides the system's folder and beside the module.
struct symbol_search {
  std::vector<std::string> folders{};
  bool may_download = false;  // From the servers of DEBUGINFOD_URLS.
  // Whether a system library's debug file gives lines as well as names. Decompressing the C
  // library's takes longer than all the rest of a short recording.
  bool wants_system_lines = true;

  // The ELF files in the folders, by build id. They are listed once, when they are first needed.
  mutable std::optional<std::multimap<std::string, std::string>> files{};
};

// Sets the `locations` of those places that it can name, and leaves the others as they are. `file`
// is null if the module's own file is not at hand, when a debug file alone may do.
void name_places(const detail::code_module& module, const module_file* file,
                 std::span<detail::code_place* const> places, const symbol_search& search);

}  // namespace gputap::command
