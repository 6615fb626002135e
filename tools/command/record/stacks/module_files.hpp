// The files of the recorded processes' modules. Each stays open to the end, so processes share
// them, or a few hundred would use up the command's descriptors.
#pragma once

#include "../../symbols/module_file.hpp"

#include <map>

namespace gputap::command {

class module_files {
 public:
  // As `module_file::open`.
  std::shared_ptr<const module_file> open(const std::string& path, const std::string& build_id) {
    std::shared_ptr<const module_file>& known = files_[build_id.empty() ? path : build_id];
    const bool is_good = known != nullptr && known->is_unchanged();
    if (is_good && !build_id.empty() && known->path() == path) return known;
    std::shared_ptr<const module_file> found = module_file::open(path, build_id);
    if (found == nullptr) return is_good && !build_id.empty() ? known : nullptr;
    if (!is_good || !is_same_file(*known, *found)) known = std::move(found);
    return known;
  }

 private:
  static bool is_same_file(const module_file& a, const module_file& b) {
    struct stat64 first{};
    struct stat64 second{};
    return ::fstat64(a.fd(), &first) == 0 && ::fstat64(b.fd(), &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
  }

  // The latest, by build id or else by path.
  std::map<std::string, std::shared_ptr<const module_file>> files_;
};

}  // namespace gputap::command
