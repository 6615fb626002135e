// What a snapshot holds. Paths are relative to its folder.
#pragma once

#include "../any_kernel.hpp"

#include <map>
#include <ostream>
#include <set>

namespace gputap::command {

inline constexpr const char* nvml_transcript_name = "nvml.txt";

struct snapshot_contents {
  std::map<std::string, std::string> links{};  // To a folder, which is also in the snapshot.
  std::map<std::string, std::string> files{};  // Their paths may go through the links.

  bool simulated = false;
  std::vector<std::string> devices{};
  std::vector<std::string> asleep{};
  std::set<std::string> processes{};  // The names of those that hold a GPU open.
  std::size_t descriptors = 0;
  std::size_t hidden_processes = 0;
  bool is_root = false;
  std::size_t skipped = 0;  // Files that vanished, or refused to be read.
};

snapshot_contents gather_snapshot(const any_kernel& kernel);

void print_json(std::ostream& out, const snapshot_contents& saved, const std::string& folder);

}  // namespace gputap::command
