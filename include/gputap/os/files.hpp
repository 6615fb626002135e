// Descriptors and small files, over any kernel policy.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/os/kernel_policy.hpp>

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gputap::inline v2::detail {

// Owns a descriptor, or holds the -errno that stands in its place.
template <kernel_policy Kernel>
class descriptor {
 public:
  descriptor(Kernel kernel, int fd) : kernel_{std::move(kernel)}, fd_{fd} {}
  descriptor(descriptor&& other) noexcept
      : kernel_{std::move(other.kernel_)}, fd_{std::exchange(other.fd_, -EBADF)} {}
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(kernel_, other.kernel_);
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~descriptor() {
    if (fd_ >= 0) kernel_.close(fd_);
  }

  explicit operator bool() const noexcept { return fd_ >= 0; }
  int get() const noexcept { return fd_; }
  int error_number() const noexcept { return -fd_; }

  // For a caller that will close it.
  int release() noexcept { return std::exchange(fd_, -EBADF); }

  // For a caller that needs the outcome: 0 or -errno.
  int close() { return kernel_.close(std::exchange(fd_, -EBADF)); }

 private:
  [[no_unique_address]] Kernel kernel_;
  int fd_;
};

// Reads a whole file into `text`. Returns 0 or -errno; -EFBIG past `limit` bytes.
template <kernel_policy Kernel>
int read_file(const Kernel& kernel, const std::string& path, std::string& text,
              std::size_t limit = std::size_t{1} << 20) {
  text.clear();
  const descriptor file{kernel, kernel.open(path.c_str(), O_RDONLY)};
  if (!file) return file.get();
  std::array<char, 4096> buffer;
  while (text.size() <= limit) {
    const long count = kernel.read(file.get(), buffer.data(), buffer.size());
    if (count == -EINTR) continue;
    if (count <= 0) return static_cast<int>(count);
    text.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return -EFBIG;
}

// A one-value file of sysfs or procfs, without the white space around it.
template <kernel_policy Kernel>
std::optional<std::string> read_attribute(const Kernel& kernel, const std::string& path) {
  std::string text;
  if (read_file(kernel, path, text) < 0) return std::nullopt;
  return std::string{trim(text)};
}

template <class Number, kernel_policy Kernel>
std::optional<Number> read_number(const Kernel& kernel, const std::string& path) {
  return parse_number<Number>(read_attribute(kernel, path).value_or(""));
}

// Sorted; empty when the directory cannot be read.
template <kernel_policy Kernel>
std::vector<std::string> directory_names(const Kernel& kernel, const std::string& path) {
  std::vector<std::string> names;
  if (kernel.list_directory(path.c_str(), names) < 0) names.clear();
  sort_names(names);
  return names;
}

}  // namespace gputap::inline v2::detail
