// The files of /proc/self/task, for a thread that reads them again and again.
#pragma once

#include <gputap/os/sandbox.hpp>

#include <dirent.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cstring>

namespace gputap::inline v2::detail {

// An app may forbid the opening of files at any moment, on pain of death. So where the thread has
// its own descriptors, each file is opened once and kept, and no open is made without a look first.
// It is for the thread that makes it, and closes nothing: that thread's table ends with it.
class task_files {
 public:
  // Where one file is kept. Give it back with `release` once its thread has ended.
  using slot = std::optional<int>;

  bool may_read() const noexcept { return sandbox_.may_open_files(); }

  // The start of the file, which is valid until the next call. Empty if it cannot be read.
  std::string_view text_of(std::int32_t tid, std::string_view file, slot& kept) {
    long size = 0;
    const auto path = [&] { return concat("/proc/self/task/", std::to_string(tid), "/", file); };
    with_file(kept, path, [&](int fd) {
      iovec into{text_.data(), text_.size()};
      size = ::syscall(SYS_preadv, fd, &into, 1, 0L, 0L);
    });
    return trim({text_.data(), static_cast<std::size_t>(std::max(size, 0L))});
  }

  // In the order in which the threads began.
  std::vector<std::int32_t> thread_ids() {
    std::vector<std::int32_t> ids;
    const auto path = [] { return std::string{"/proc/self/task"}; };
    with_file(folder_, path, [&](int fd) {
      ::syscall(SYS_lseek, fd, 0L, SEEK_SET);
      alignas(dirent64) std::array<char, 4096> entries{};
      for (long size = 0;
           (size = ::syscall(SYS_getdents64, fd, entries.data(), entries.size())) > 0;) {
        for (long at = 0; at < size;) {
          const char* const entry = entries.data() + at;
          if (const auto id = parse_number<std::int32_t>(entry + offsetof(dirent64, d_name)))
            ids.push_back(*id);
          decltype(dirent64::d_reclen) length = 0;
          std::memcpy(&length, entry + offsetof(dirent64, d_reclen), sizeof length);
          at += length;
        }
      }
    });
    return ids;
  }

  void release(slot& kept) {
    if (kept) free_.push_back(*kept);
    kept.reset();
  }

 private:
  // These are bare system calls, since sanitizers know a file by its number alone.
  template <class Path, class Use>
  void with_file(slot& kept, Path path, Use use) {
    if (kept) return use(*kept);
    const std::string name = path();
    if (!may_read()) return;
    const auto fd =
        static_cast<int>(::syscall(SYS_openat, AT_FDCWD, name.c_str(), O_RDONLY | O_CLOEXEC));
    if (fd < 0) return;
    use(fd);
    if (free_.empty()) {
      if (const slot spare = own_descriptor_table::take_spare_number()) free_.push_back(*spare);
    }
    if (!free_.empty() && ::syscall(SYS_dup3, fd, free_.back(), O_CLOEXEC) >= 0) {
      kept = free_.back();
      free_.pop_back();
    }
    ::syscall(SYS_close, fd);
  }

  sandbox_watch sandbox_;
  slot folder_;
  std::vector<int> free_;
  std::array<char, 160> text_{};
};

}  // namespace gputap::inline v2::detail
