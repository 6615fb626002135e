// Fetches files from the debuginfod servers of DEBUGINFOD_URLS. Nothing else here uses the network.
#pragma once

#include <gputap/core/result.hpp>

namespace gputap::command {

enum class served_file : std::uint8_t { debug_file, executable };

// Fails if no server is named, or if the client library is not installed.
result<> check_downloads();

// The file's path in the client's cache. Empty if no server has it.
std::string download(const std::string& build_id, served_file kind);

}  // namespace gputap::command
