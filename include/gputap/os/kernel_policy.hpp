// What a source may ask of the kernel. Sources are templates over a model of this policy, so the
// code that runs on the simulated GPU is the code that ships.
#pragma once

#include <linux/perf_event.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace gputap::inline v2::detail {

struct file_status {
  std::uint32_t mode = 0;  // S_IF* and permission bits.
  std::uint32_t device_major = 0;
  std::uint32_t device_minor = 0;
  std::uint64_t size = 0;
  std::uint32_t owner = 0;
};

// A model is a cheap handle, callable from any thread. Each call does what the system call of that
// name does, and returns -errno on failure. `list_directory` gives names in no particular order,
// without "." and "..". `stat` follows links. `now_ns` is CLOCK_MONOTONIC.
template <class K>
concept kernel_policy =
    std::copyable<K> &&
    requires(const K& kernel, const char* path, int fd, void* buffer, std::size_t size,
             unsigned long request, std::uint64_t offset, const perf_event_attr& attr,
             file_status& status, std::string& target, std::vector<std::string>& names) {
      { kernel.open(path, /*flags=*/0) } -> std::same_as<int>;
      { kernel.close(fd) } -> std::same_as<int>;
      { kernel.read(fd, buffer, size) } -> std::same_as<long>;
      { kernel.pread(fd, buffer, size, offset) } -> std::same_as<long>;
      { kernel.write(fd, static_cast<const void*>(buffer), size) } -> std::same_as<long>;
      { kernel.ioctl(fd, request, buffer) } -> std::same_as<int>;
      {
        kernel.perf_event_open(attr, /*pid=*/0, /*cpu=*/0, /*group_fd=*/fd, /*flags=*/0UL)
      } -> std::same_as<int>;
      { kernel.list_directory(path, names) } -> std::same_as<int>;
      { kernel.readlink(path, target) } -> std::same_as<int>;
      { kernel.stat(path, status) } -> std::same_as<int>;
      { kernel.mkdir(path) } -> std::same_as<int>;
      { kernel.rmdir(path) } -> std::same_as<int>;
      { kernel.getpid() } -> std::same_as<int>;
      { kernel.now_ns() } -> std::same_as<std::uint64_t>;
      { kernel.simulated() } -> std::same_as<bool>;
    };

}  // namespace gputap::inline v2::detail
