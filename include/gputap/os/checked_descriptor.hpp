// A descriptor that gputap keeps open inside someone else's program.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <utility>

namespace gputap::inline v2::detail {

// The app may close a descriptor that it did not open, and get its number again for a file of its
// own. So this remembers its file, and neither gives out nor closes a number that leads elsewhere.
class checked_descriptor {
 public:
  checked_descriptor() = default;

  // Takes a descriptor, or the -errno that stands in its place.
  explicit checked_descriptor(int fd) noexcept : fd_{fd}, file_{file_of(fd)} {}

  // For reading, on a thread that runs beside the app's. The app may take the number even before
  // this has learnt what is there, so it goes by what the path leads to.
  static checked_descriptor open(const char* path) noexcept {
    const int fd = ::open64(path, O_RDONLY | O_CLOEXEC);
    checked_descriptor opened{fd < 0 ? -errno : fd};
    struct stat64 named{};
    if (fd >= 0 && ::stat64(path, &named) == 0) opened.file_ = {named.st_dev, named.st_ino};
    return opened;
  }

  checked_descriptor(checked_descriptor&& other) noexcept
      : fd_{std::exchange(other.fd_, -EBADF)}, file_{std::move(other.file_)} {}
  checked_descriptor& operator=(checked_descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(file_, other.file_);
    return *this;
  }
  ~checked_descriptor() { close(); }

  // Whether it was opened, even if the app has closed it since.
  explicit operator bool() const noexcept { return fd_ >= 0; }
  int error_number() const noexcept { return -fd_; }

  // One system call. Negative once the app has closed it.
  int get() const noexcept { return fd_ < 0 || file_of(fd_) == file_ ? fd_ : -EBADF; }

  // Returns 0 or -errno.
  int close() noexcept {
    const int fd = get();
    fd_ = -EBADF;
    if (fd < 0) return fd;
    return ::close(fd) == 0 ? 0 : -errno;
  }

 private:
  using identity = std::pair<std::uint64_t, std::uint64_t>;  // Its device and inode.

  static identity file_of(int fd) noexcept {
    struct stat64 status{};
    if (fd < 0 || ::fstat64(fd, &status) != 0) return {};
    return {status.st_dev, status.st_ino};
  }

  int fd_ = -EBADF;
  identity file_;
};

}  // namespace gputap::inline v2::detail
