// Finds the files that hold what was stripped from a module.
#pragma once

#include "symbols.hpp"

#include <functional>

namespace gputap::command {

// Returns true once it needs no further file.
using debug_file_user = std::function<bool(const module_file&)>;

// Offers each file with that build id: those at `paths`, the system's, the folders', and then the
// servers'. Returns whether one was enough.
bool find_debug_files(const std::string& build_id, const std::vector<std::string>& paths,
                      const symbol_search& search, const debug_file_user& use);

// Where the module's .gnu_debuglink leads. If the module has no build id, these are only the files
// that have the link's checksum.
std::vector<std::string> linked_debug_paths(const module_file& file, const symbol_search& search);

}  // namespace gputap::command
