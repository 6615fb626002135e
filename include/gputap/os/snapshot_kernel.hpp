// A kernel policy that answers from a folder holding `proc/` and `sys/`, so that a bug report can
// be replayed through the code that ships.
#pragma once

#include <gputap/os/linux_kernel.hpp>

#include <memory>
#include <mutex>

namespace gputap::inline v2 {

// Changes nothing in the folder. It has no devices and no perf events. Copies share the folder and
// the time. Thread-safe; a call blocks as reading that folder does.
class snapshot_kernel {
 public:
  explicit snapshot_kernel(std::string folder) { replay(std::move(folder), 0); }

  // From now on it answers from that folder, and that is the time.
  void replay(std::string folder, std::uint64_t time_ns) const {
    const std::lock_guard lock{state_->mutex};
    state_->folder = std::move(folder);
    state_->time_ns = time_ns;
  }

  // The rest is gputap's own: see detail::kernel_policy.
  int open(const char* path, int flags) const {
    if ((flags & O_ACCMODE) != O_RDONLY) return -EROFS;
    detail::file_status status;
    if (const int found = stat(path, status); found < 0) return found;
    // The folder may be untrusted, and opening a device node has side effects.
    if (!S_ISREG(status.mode) && !S_ISDIR(status.mode)) return -ENXIO;
    return linux_kernel::open(inside(path).c_str(), flags);
  }
  static int close(int fd) noexcept { return linux_kernel::close(fd); }
  static long read(int fd, void* buffer, std::size_t size) noexcept {
    return linux_kernel::read(fd, buffer, size);
  }
  static long pread(int fd, void* buffer, std::size_t size, std::uint64_t offset) noexcept {
    return linux_kernel::pread(fd, buffer, size, offset);
  }
  static long write(int /*fd*/, const void* /*buffer*/, std::size_t /*size*/) { return -EROFS; }
  static int ioctl(int /*fd*/, unsigned long /*request*/, void* /*argument*/) { return -ENOTTY; }
  static int perf_event_open(const perf_event_attr& /*attr*/, int /*pid*/, int /*cpu*/,
                             int /*group_fd*/, unsigned long /*flags*/) {
    return -ENOSYS;
  }
  int list_directory(const char* path, std::vector<std::string>& names) const {
    return linux_kernel::list_directory(inside(path).c_str(), names);
  }
  int readlink(const char* path, std::string& target) const {
    return linux_kernel::readlink(inside(path).c_str(), target);
  }
  int stat(const char* path, detail::file_status& status) const {
    return linux_kernel::stat(inside(path).c_str(), status);
  }
  static int mkdir(const char* /*path*/) { return -EROFS; }
  static int rmdir(const char* /*path*/) { return -EROFS; }
  static int getpid() noexcept { return 0; }
  std::uint64_t now_ns() const {
    const std::lock_guard lock{state_->mutex};
    return state_->time_ns;
  }
  static bool simulated() noexcept { return false; }
  static constexpr bool replays() noexcept { return true; }

 private:
  struct state {
    std::mutex mutex;
    std::string folder;
    std::uint64_t time_ns = 0;
  };

  std::string inside(const char* path) const {
    const std::lock_guard lock{state_->mutex};
    return state_->folder + path;
  }

  std::shared_ptr<state> state_ = std::make_shared<state>();
};

static_assert(detail::kernel_policy<snapshot_kernel>);

namespace detail {
// Only a policy that may answer from a snapshot has `replays()`.
template <class Kernel>
constexpr bool is_replay(const Kernel& kernel) {
  if constexpr (requires { kernel.replays(); }) {
    return kernel.replays();
  } else {
    return false;
  }
}
}  // namespace detail

}  // namespace gputap::inline v2
