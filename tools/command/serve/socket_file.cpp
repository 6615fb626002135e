#include "socket_file.hpp"

#include <gputap/sources/broker/link.hpp>

#include <sys/file.h>

#include <filesystem>
#include <thread>

namespace gputap::command::serve {
namespace {

owned_descriptor new_socket() {
  const int fd = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  return {{}, fd < 0 ? -errno : fd};
}

// Two brokers that start together must not each take the other's socket for a stale one. Anyone can
// lock a folder, so the wait has an end.
owned_descriptor lock_folder(const std::filesystem::path& folder) {
  owned_descriptor fd{{}, linux_kernel::open(folder.c_str(), O_RDONLY | O_DIRECTORY)};
  for (int tries = 0; fd && tries < 100 && ::flock(fd.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
  return fd;
}

result<> clear_stale(const std::string& path, const sockaddr_un& address) {
  const std::string operation = "listen on " + path;
  struct stat64 there{};
  if (::lstat64(path.c_str(), &there) != 0) return {};
  if (!S_ISSOCK(there.st_mode)) {
    return detail::make_error(std::errc::file_exists, operation, "another kind of file is there",
                              "Move it away, or choose another --socket");
  }
  const owned_descriptor probe = new_socket();
  if (!probe) return detail::errno_error(probe.error_number(), operation, "Check `ulimit -n`");
  const bool answers =
      ::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  if (answers || errno == EAGAIN || errno == EPROTOTYPE) {
    return detail::make_error(std::errc::address_in_use, operation, "another program listens there",
                              "Use that broker, stop it, or choose another --socket");
  }
  if (errno == ECONNREFUSED && ::unlink(path.c_str()) == 0) return {};
  return detail::errno_error(errno, operation,
                             "Run as the owner of the socket there, or choose another --socket");
}

}  // namespace

socket_file::~socket_file() {
  struct stat64 now{};
  if (!path_.empty() && ::lstat64(path_.c_str(), &now) == 0 && now.st_dev == made_.st_dev &&
      now.st_ino == made_.st_ino && S_ISSOCK(now.st_mode)) {
    ::unlink(path_.c_str());
  }
}

result<owned_descriptor> socket_file::listen(const std::string& path,
                                             std::optional<std::uint32_t> group) {
  const std::string operation = "listen on " + path;
  const std::optional<sockaddr_un> address = detail::broker::socket_address(path);
  if (!address) {
    return detail::make_error(std::errc::invalid_argument, operation,
                              "a socket's path has from 1 to 107 bytes", "Choose another --socket");
  }
  const std::filesystem::path folder = std::filesystem::path{path}.parent_path();
  if (path == detail::broker::standard_socket && ::mkdir(folder.c_str(), 0755) == 0) {
    ::chmod(folder.c_str(), 0755);
  }
  const owned_descriptor lock = lock_folder(folder.empty() ? "." : folder);
  if (const result<> cleared = clear_stale(path, *address); !cleared) return cleared.error();

  owned_descriptor fd = new_socket();
  if (!fd) return detail::errno_error(fd.error_number(), operation, "Check `ulimit -n`");
  const mode_t usual = ::umask(group ? 0117 : 0177);
  const int bound = ::bind(fd.get(), reinterpret_cast<const sockaddr*>(&*address), sizeof *address);
  ::umask(usual);
  if (bound != 0 || ::lstat64(path.c_str(), &made_) != 0) {
    return detail::errno_error(errno, operation,
                               "Choose a --socket in a folder that exists, and that you may write");
  }
  path_ = path;
  if (group && ::lchown(path.c_str(), static_cast<uid_t>(-1), *group) != 0) {
    return detail::errno_error(errno, detail::concat("give ", path, " to the group"),
                               "Run as root, or as a member of that group");
  }
  if (::listen(fd.get(), SOMAXCONN) != 0) {
    return detail::errno_error(errno, operation, "Choose another --socket");
  }
  return fd;
}

}  // namespace gputap::command::serve
