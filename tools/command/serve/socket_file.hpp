// The broker's socket in the file system.
#pragma once

#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>

namespace gputap::command::serve {

using owned_descriptor = detail::descriptor<linux_kernel>;

class socket_file {
 public:
  socket_file() = default;
  socket_file(const socket_file&) = delete;
  socket_file& operator=(const socket_file&) = delete;
  ~socket_file();  // Removes the file, unless another has taken its place.

  // Replaces a socket that nothing listens on, and no other file. Only the owner and the group may
  // connect. It changes the umask for a moment, so no other thread may be making files.
  result<owned_descriptor> listen(const std::string& path, std::optional<std::uint32_t> group);

 private:
  std::string path_;
  struct stat64 made_{};
};

}  // namespace gputap::command::serve
