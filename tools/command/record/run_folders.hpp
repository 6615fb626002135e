// The temporary folders of one run of record, and those that a killed run has left.
//
// Each folder holds a tag: a file that its run keeps locked, and that names the run's output and
// folders. The kernel drops the lock however the run ends, and shows it to every pid namespace. A
// folder with no tag is not gputap's to remove.
#pragma once

#include <gputap/os/file_locks.hpp>

#include <filesystem>
#include <functional>

namespace gputap::command {

// All but the tag.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

// A profiler locks its files until it finishes, or its process dies.
bool is_being_written(const std::filesystem::path& path);

class run_folders {
 public:
  run_folders() = default;
  run_folders(const run_folders&) = delete;
  run_folders& operator=(const run_folders&) = delete;
  ~run_folders();  // Removes them, with all that they hold.

  // Call it before `make`.
  void name_output(const std::string& file_name) { tag_text_ = file_name + '\0'; }

  // Makes a private folder whose path starts with `stem`. Empty on failure, with errno set.
  std::filesystem::path make(const std::filesystem::path& stem);

  std::vector<std::filesystem::path> paths() const;

  // That folder stays, as a killed run's would.
  void keep(const std::filesystem::path& folder);

 private:
  struct tagged_folder {
    std::filesystem::path path;
    detail::descriptor<linux_kernel> tag;
  };

  std::string tag_text_;  // The output's name and each folder's path, each ended by a null.
  std::vector<tagged_folder> folders_;
};

// Is given a folder and its output's file name. False if the folder must stay.
using folder_rescue = std::function<bool(const std::filesystem::path&, const std::string&)>;

// Removes the folders with that stem which this user's dead runs have left, after any `rescue`. It
// passes over a run whose command is still recording.
void clear_dead_runs(const std::filesystem::path& stem, const folder_rescue& rescue = {});

}  // namespace gputap::command
