// The rules by which a finished draft takes an output's place, so that no file is destroyed.
#pragma once

#include <gputap/os/file_locks.hpp>

#include <sys/xattr.h>

#include <cstdio>

namespace gputap::inline v2::detail {

struct file_kind {
  const char* name;                      // For messages, as in "a gputap capture".
  bool (*recognizes)(std::string_view);  // Given up to the first 1,024 bytes of a file.
};

// The file at the end of any links, which need not exist yet.
inline std::string follow_links(std::string path) {
  constexpr int most_links = 40;
  std::string target;
  for (int links = 0; links < most_links; ++links) {
    if (linux_kernel::readlink(path.c_str(), target) != 0) break;
    path.resize(target.starts_with('/') ? 0 : path.rfind('/') + 1);
    path += target;
  }
  return path;
}

// Whether anyone holds one of the locks of os/file_locks.hpp on it.
inline bool is_in_use(int fd) noexcept {
  struct flock64 whole_file{};
  whole_file.l_type = F_WRLCK;
  return ::fcntl64(fd, F_OFD_GETLK, &whole_file) == 0 && whole_file.l_type != F_UNLCK;
}

// Returns 0 or an errno. It never replaces a file, which another process may just have made.
inline int rename_to_free_name(const std::string& from, const std::string& to) noexcept {
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return 0;
  if (errno == EEXIST) return EEXIST;
  // Some file systems lack that flag, so there the name is claimed first.
  const int fd = ::open64(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd < 0) return errno;
  ::close(fd);
  if (std::rename(from.c_str(), to.c_str()) == 0) return 0;
  const int number = errno;
  ::unlink(to.c_str());
  return number;
}

// An output's path, and what was there before the work began. Only that very file is ever replaced,
// and only if it is empty or of the same kind, unchanged, and was not being recorded to.
class replaceable_file {
 public:
  // `path` must lead to a regular file, or to none. Nothing is changed or locked.
  replaceable_file(const std::string& path, const file_kind& kind)
      : path_{follow_links(path)}, old_{{}, linux_kernel::open(path_.c_str(), open_flags)} {
    const auto denial = [&](int number) {
      return errno_error(number, "write " + path,
                         "Choose a file that this user may read and write");
    };
    if (!old_) {
      const int number = old_.error_number();
      if (number != ENOENT && number != ENOTDIR) status_ = denial(number);
      return;
    }
    was_in_use_ = is_in_use(old_.get());
    before_ = version::of(old_.get());
    if (before_.size != 0 && !kind.recognizes(before_.start)) {
      status_ = make_error(std::errc::file_exists, "write " + path,
                           concat("it exists, and is not ", kind.name),
                           "Remove it, or choose another output");
    } else if (::access(path_.c_str(), W_OK) != 0) {
      status_ = denial(errno);
    }
  }

  const std::string& path() const noexcept { return path_; }   // With links followed.
  const result<>& status() const noexcept { return status_; }  // Why it may not be replaced.

  // For creating a draft. One that will replace a file is private until it has that file's access.
  mode_t draft_mode() const noexcept { return old_ ? 0600 : 0666; }

  // Moves `draft` to the path. Returns 0 or an errno, which is EEXIST if the file there must stay.
  int replace_with(const std::string& draft) const {
    if (const int moved = move_beside(draft, path_); moved != EEXIST) return moved;
    if (!old_ || !status_ || was_in_use_) return EEXIST;
    // The lock keeps out recordings, and others that would replace it, until the rename is done.
    const descriptor now{linux_kernel{}, linux_kernel::open(path_.c_str(), open_flags | O_RDWR)};
    if (!now || !set_lock(now.get(), F_OFD_SETLK, F_WRLCK, 0, 0)) return EEXIST;
    const descriptor still{linux_kernel{}, linux_kernel::open(path_.c_str(), open_flags)};
    if (!still || version::of(still.get()) != before_) return EEXIST;
    return std::rename(draft.c_str(), path_.c_str()) == 0 ? 0 : errno;
  }

  // Moves `draft` to another name, with the access that it would have had at the path. Returns 0 or
  // an errno, which is EEXIST if that name is taken.
  int move_beside(const std::string& draft, const std::string& name) const {
    if (old_ && status_) copy_access_to(draft.c_str());
    return rename_to_free_name(draft, name);
  }

 private:
  static constexpr int open_flags = O_NONBLOCK | O_NOCTTY | O_NOFOLLOW;

  // A file's time is coarse, but each recording also starts with a salt of its own.
  struct version {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::array<std::int64_t, 2> written{};
    std::string start{};

    static version of(int fd) {
      struct stat64 status{};
      ::fstat64(fd, &status);
      std::string start(1024, '\0');
      const long count = linux_kernel::pread(fd, start.data(), start.size(), 0);
      start.resize(static_cast<std::size_t>(std::max(count, 0L)));
      return {status.st_dev,
              status.st_ino,
              status.st_size,
              {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
              std::move(start)};
    }
    bool operator==(const version&) const = default;
  };

  // If the group or the access list cannot be kept, the group gets no more than anyone, since its
  // permissions would go to other people.
  void copy_access_to(const char* draft) const {
    struct stat64 old{};
    if (::fstat64(old_.get(), &old) != 0) return;
    bool is_same = ::chown(draft, old.st_uid, old.st_gid) == 0 ||
                   ::chown(draft, static_cast<uid_t>(-1), old.st_gid) == 0;
    constexpr const char* list_name = "system.posix_acl_access";
    std::string list(65'536, '\0');
    const long size = ::fgetxattr(old_.get(), list_name, list.data(), list.size());
    if (is_same && size > 0) {
      is_same = ::setxattr(draft, list_name, list.data(), static_cast<std::size_t>(size), 0) == 0;
    } else {
      ::removexattr(draft, list_name);  // The draft may have inherited one from its folder.
    }
    const mode_t others_as_group = (old.st_mode & 07) << 3;
    ::chmod(draft, old.st_mode & (is_same ? 0777 : 0707 | others_as_group));
  }

  std::string path_;
  descriptor<linux_kernel> old_;  // While it is open, no other file can get its inode's number.
  version before_;
  bool was_in_use_ = false;
  result<> status_;
};

}  // namespace gputap::inline v2::detail
