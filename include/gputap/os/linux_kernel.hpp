// The real kernel: an empty policy that inlines to the system calls.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/os/kernel_policy.hpp>

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <string_view>

namespace gputap::inline v2 {

// The default kernel of every source. Its members are gputap's own: see detail::kernel_policy. It
// has no state, so any thread may use it.
class linux_kernel {
 public:
  static int open(const char* path, int flags) noexcept {
    return checked(::open64(path, flags | O_CLOEXEC));
  }
  static int close(int fd) noexcept { return checked(::close(fd)); }
  static long read(int fd, void* buffer, std::size_t size) noexcept {
    return checked(::read(fd, buffer, size));
  }
  static long pread(int fd, void* buffer, std::size_t size, std::uint64_t offset) noexcept {
    return checked(::pread64(fd, buffer, size, static_cast<off64_t>(offset)));
  }
  static long write(int fd, const void* buffer, std::size_t size) noexcept {
    return checked(::write(fd, buffer, size));
  }
  static int ioctl(int fd, unsigned long request, void* argument) noexcept {
    return checked(::ioctl(fd, request, argument));
  }
  static int perf_event_open(const perf_event_attr& attr, int pid, int cpu, int group_fd,
                             unsigned long flags) noexcept {
    perf_event_attr writable = attr;  // On E2BIG the kernel writes its own size back.
    return static_cast<int>(
        checked(::syscall(SYS_perf_event_open, &writable, pid, cpu, group_fd, flags)));
  }

  static int list_directory(const char* path, std::vector<std::string>& names) {
    names.clear();
    const auto close_it = [](DIR* opened) { ::closedir(opened); };
    const std::unique_ptr<DIR, decltype(close_it)> directory{::opendir(path)};
    if (directory == nullptr) return -errno;
    while (const dirent64* entry = ::readdir64(directory.get())) {
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
    return 0;
  }
  static int readlink(const char* path, std::string& target) {
    std::array<char, PATH_MAX> buffer;
    const long length = checked(::readlink(path, buffer.data(), buffer.size()));
    if (length < 0) return static_cast<int>(length);
    target.assign(buffer.data(), static_cast<std::size_t>(length));
    return 0;
  }
  static int stat(const char* path, detail::file_status& status) noexcept {
    struct stat64 raw{};
    if (::stat64(path, &raw) != 0) return -errno;
    status = {raw.st_mode, major(raw.st_rdev), minor(raw.st_rdev),
              static_cast<std::uint64_t>(raw.st_size), raw.st_uid};
    return 0;
  }
  static int mkdir(const char* path) noexcept { return checked(::mkdir(path, 0750)); }
  static int rmdir(const char* path) noexcept { return checked(::rmdir(path)); }

  static int getpid() noexcept { return ::getpid(); }
  static std::uint64_t now_ns() noexcept { return detail::monotonic_ns(); }
  static bool simulated() noexcept { return false; }

 private:
  template <class Integer>
  static Integer checked(Integer returned) noexcept {
    if (returned < 0) [[unlikely]]
      return -errno;
    return returned;
  }
};

static_assert(detail::kernel_policy<linux_kernel>);

namespace detail {

inline bool is_regular_file(const std::string& path) noexcept {
  struct stat64 status{};
  return ::stat64(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace detail
}  // namespace gputap::inline v2
