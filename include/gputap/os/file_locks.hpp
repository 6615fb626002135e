// The advisory locks by which writers of captures keep out of each other's files.
//
//   Byte 0     A process's write lock, while the file is being written. A forked child does not
//              inherit it, so it also tells others whether the writer is alive.
//   The rest   Read locks that belong to an open file description, while the file is in use. They
//              exclude any write lock on the whole file, even one of the same process.
//
// On a file system without locks, every attempt succeeds.
#pragma once

#include <gputap/os/checked_descriptor.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>

namespace gputap::inline v2::detail {

// A length of 0 reaches to the end. False if another lock is in the way.
inline bool set_lock(int fd, int command, short type, int start, int length) noexcept {
  struct flock64 range{};
  range.l_type = type;
  range.l_start = start;
  range.l_len = length;
  return ::fcntl64(fd, command, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

// False if someone else is writing the file.
inline bool lock_for_writing(int fd) noexcept {
  return set_lock(fd, F_OFD_SETLK, F_RDLCK, 1, 0) && set_lock(fd, F_SETLK64, F_WRLCK, 0, 1);
}

// Another file may take a path between its opening and its locking. Then it must be opened again.
inline bool is_still_at(const std::string& path, int fd) noexcept {
  struct stat64 opened{};
  struct stat64 named{};
  if (::fstat64(fd, &opened) != 0 || opened.st_nlink != 0) return true;
  return ::stat64(path.c_str(), &named) == 0 && named.st_dev == opened.st_dev &&
         named.st_ino == opened.st_ino;
}

// Closing the file would leave its description's locks to a forked child, which shares it.
inline void unlock_description(int fd) noexcept { set_lock(fd, F_OFD_SETLK, F_UNLCK, 0, 0); }

// Marks a file as in use, for longer than it takes to write it. It owns the descriptor.
class file_lock {
 public:
  file_lock() = default;
  explicit file_lock(int fd) noexcept : fd_{fd} {}
  file_lock(file_lock&&) noexcept = default;
  file_lock& operator=(file_lock&&) noexcept = default;
  ~file_lock() {
    if (fd_) unlock_description(fd_.get());
  }

  // False if the file is in use, or being written.
  bool try_lock() const noexcept {
    return set_lock(fd_.get(), F_OFD_SETLK, F_WRLCK, 0, 0) &&
           set_lock(fd_.get(), F_OFD_SETLK, F_RDLCK, 1, 0) &&
           set_lock(fd_.get(), F_OFD_SETLK, F_UNLCK, 0, 1);
  }

 private:
  checked_descriptor fd_;
};

}  // namespace gputap::inline v2::detail
