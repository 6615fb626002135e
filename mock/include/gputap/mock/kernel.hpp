// The system calls of a simulated machine.
#pragma once

#include <gputap/os/kernel_policy.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace gputap::inline v2::mock {

namespace internal {
struct machine_state;
}

// Give this to a source in place of the real kernel. It keeps the machine's state alive, and may
// be called from any thread. Its members are gputap's own: see detail::kernel_policy.
class kernel {
 public:
  int open(const char* path, int flags) const;
  int close(int fd) const;
  long read(int fd, void* buffer, std::size_t size) const;
  long pread(int fd, void* buffer, std::size_t size, std::uint64_t offset) const;
  long write(int fd, const void* buffer, std::size_t size) const;
  int ioctl(int fd, unsigned long request, void* argument) const;
  int perf_event_open(const perf_event_attr& attr, int pid, int cpu, int group_fd,
                      unsigned long flags) const;
  int list_directory(const char* path, std::vector<std::string>& names) const;
  int readlink(const char* path, std::string& target) const;
  int stat(const char* path, detail::file_status& status) const;
  int mkdir(const char* path) const;
  int rmdir(const char* path) const;
  int getpid() const noexcept;
  std::uint64_t now_ns() const noexcept;  // Takes no lock.
  static bool simulated() noexcept { return true; }

 private:
  friend class machine;
  explicit kernel(std::shared_ptr<internal::machine_state> state) : state_{std::move(state)} {}

  std::shared_ptr<internal::machine_state> state_;
};

static_assert(detail::kernel_policy<kernel>);

}  // namespace gputap::inline v2::mock
