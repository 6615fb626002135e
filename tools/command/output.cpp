#include "output.hpp"

#include "stop_signals.hpp"

#include <gputap/os/signals.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <filesystem>

namespace gputap::command {
namespace {

namespace fs = std::filesystem;

bool means_standard_output(const std::string& path) { return path == "-" || path == "/dev/stdout"; }

error write_error(int number, const std::string& name) {
  const auto remedy = [&] {
    switch (number) {
      case ENOENT:
      case ENOTDIR: return "Create its folder, or choose another output";
      case EISDIR: return "Give the name of a file";
      case ENOSPC:
      case EDQUOT: return "Free some space, or write to another disk";
      case EFBIG: return "Raise the limit on file size (`ulimit -f`)";
      case EPIPE: return "Keep the pipe's reader running until the end";
      case EBADF: return "Run gputap with that output open for writing";
      default: return "Choose a file and a folder that this user may write";
    }
  };
  return detail::errno_error(number, "write " + name, remedy());
}

}  // namespace

class output::sink : public std::streambuf {
 public:
  explicit sink(std::string name) : name_{std::move(name)} {
    setp(buffer_.data(), buffer_.data() + buffer_.size());
  }
  sink(const sink&) = delete;
  sink& operator=(const sink&) = delete;
  ~sink() override {
    if (fd_ >= 0) ::close(fd_);
    if (!draft_.empty()) ::unlink(draft_.c_str());
  }

  void use_stream(int fd) { adopt(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)); }

  void open(const std::string& path, const detail::file_kind& kind) {
    struct stat64 old{};
    const bool exists = ::stat64(path.c_str(), &old) == 0;
    if (!exists && (errno != ENOENT || path.empty())) return fail(errno);
    if (exists && S_ISBLK(old.st_mode)) {
      refusal_ = detail::make_error(std::errc::file_exists, "write " + path, "it is a disk",
                                    "Give the name of a file");
      return;
    }
    if (exists && !S_ISREG(old.st_mode)) return adopt(::open64(path.c_str(), write_flags));
    const detail::replaceable_file& target = target_.emplace(path, kind);
    refusal_ = target.status();
    if (refusal_) open_draft(target);
  }

  void commit() {
    sync();
    if (error_ == 0 && target_ && draft_.empty()) {
      name_draft(*target_, [&](const char* name) {
        return ::linkat(AT_FDCWD, descriptor_path().c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
      });
    }
    // Network file systems report a full disk only here.
    if (::close(std::exchange(fd_, -1)) != 0 && errno != EINTR) fail(errno);
    if (error_ == 0 && target_) publish(*target_);
  }

  result<> status() const { return error_ == 0 ? refusal_ : write_error(error_, name_); }
  std::ostream& stream() { return stream_; }
  bool is_terminal() const { return ::isatty(fd_) == 1; }

 private:
  static constexpr int write_flags = O_WRONLY | O_CLOEXEC | O_NOCTTY;
  static constexpr int last_wait_ms = 500;

  void fail(int number) {
    if (error_ == 0) error_ = number;
  }

  void adopt(int fd) {
    fd_ = fd;
    if (fd < 0) fail(errno);
  }

  static fs::path folder_of(const detail::replaceable_file& target) {
    const fs::path path = target.path();
    return path.has_parent_path() ? path.parent_path() : ".";
  }
  std::string descriptor_path() const { return "/proc/self/fd/" + std::to_string(fd_); }

  // A draft with no name leaves nothing behind even if the command is killed. That needs /proc and
  // a file system that offers it.
  void open_draft(const detail::replaceable_file& target) {
    fd_ = ::open64(folder_of(target).c_str(), write_flags | O_TMPFILE, target.draft_mode());
    if (fd_ >= 0 && ::access(descriptor_path().c_str(), F_OK) == 0) return;
    if (fd_ >= 0) ::close(fd_);
    name_draft(target, [&](const char* name) {
      return fd_ = ::open64(name, write_flags | O_CREAT | O_EXCL, target.draft_mode());
    });
  }

  // `create` fails with EEXIST on a name that is taken.
  void name_draft(const detail::replaceable_file& target, const auto& create) {
    for (long number = ::getpid();; ++number) {
      fs::path name = folder_of(target) / (".gputap-draft-" + std::to_string(number));
      if (create(name.c_str()) >= 0) {
        draft_ = std::move(name);
        return;
      }
      if (errno != EEXIST) return fail(errno);
    }
  }

  void publish(const detail::replaceable_file& target) {
    const fs::path path = target.path();
    fs::path instead;
    int number = target.replace_with(draft_);
    for (int nth = 2; number == EEXIST; ++nth) {
      instead = path.parent_path() / detail::concat(path.stem().native(), "-", std::to_string(nth),
                                                    path.extension().native());
      number = target.move_beside(draft_, instead);
    }
    if (number != 0) return fail(number);
    draft_.clear();
    if (!instead.empty()) print_warning(output_taken(name_, instead));
  }

  // A closed pipe ends the command with SIGPIPE, quietly, as `| head` expects.
  void write(const char* bytes, const char* end) {
    const detail::write_signal_guard held;
    while (error_ == 0 && bytes != end) {
      auto size = static_cast<std::size_t>(end - bytes);
      pollfd writable{fd_, POLLOUT, 0};
      if (stop_requested()) {  // A reader that has stalled must not hold the command up.
        if (::poll(&writable, 1, last_wait_ms) <= 0) return fail(EINTR);
        size = std::min<std::size_t>(size, PIPE_BUF);
      }
      const ssize_t wrote = ::write(fd_, bytes, size);
      if (wrote > 0) {
        bytes += wrote;
      } else if (wrote < 0 && errno == EAGAIN) {
        ::poll(&writable, 1, -1);
      } else if (wrote == 0 || errno != EINTR) {
        fail(wrote == 0 ? ENOSPC : errno);
        if (error_ == EFBIG) held.discard_signal_for(EFBIG);
      }
    }
  }

  int sync() override {
    write(pbase(), pptr());
    setp(pbase(), epptr());
    return error_ == 0 ? 0 : -1;
  }

  int_type overflow(int_type next) override {
    if (sync() != 0) return traits_type::eof();
    if (next != traits_type::eof()) sputc(traits_type::to_char_type(next));
    return traits_type::not_eof(next);
  }

  // Large blocks skip the buffer.
  std::streamsize xsputn(const char* bytes, std::streamsize size) override {
    if (static_cast<std::size_t>(size) < buffer_.size() / 2)
      return std::streambuf::xsputn(bytes, size);
    sync();
    write(bytes, bytes + size);
    return error_ == 0 ? size : 0;
  }

  std::string name_;
  int fd_ = -1;
  int error_ = 0;  // The first errno.
  result<> refusal_;
  std::optional<detail::replaceable_file> target_;  // Empty unless the bytes go to a draft.
  fs::path draft_;                                  // Empty while the draft has no name.
  std::array<char, 65'536> buffer_{};
  std::ostream stream_{this};
};

output::output(std::unique_ptr<sink> to) : sink_{std::move(to)} {}
output::output(output&&) noexcept = default;
output::~output() = default;

output output::standard() {
  auto to = std::make_unique<sink>("standard output");
  to->use_stream(STDOUT_FILENO);
  return output{std::move(to)};
}

output output::standard_error() {
  auto to = std::make_unique<sink>("standard error");
  to->use_stream(STDERR_FILENO);
  return output{std::move(to)};
}

result<output> output::open(const std::string& path, const detail::file_kind& kind) {
  if (means_standard_output(path)) return standard();
  if (path == "/dev/stderr") return standard_error();
  auto to = std::make_unique<sink>(path);
  to->open(path, kind);
  if (const result<> opened = to->status(); !opened) return opened.error();
  return output{std::move(to)};
}

std::ostream& output::stream() { return sink_->stream(); }
bool output::is_terminal() const { return sink_->is_terminal(); }
result<> output::status() const { return sink_->status(); }

result<> output::commit() {
  sink_->commit();
  return status();
}

bool would_overwrite(const std::string& output_path, const std::string& path) {
  struct stat64 written{};
  struct stat64 kept{};
  const int found = means_standard_output(output_path) ? ::fstat64(STDOUT_FILENO, &written)
                                                       : ::stat64(output_path.c_str(), &written);
  return found == 0 && ::stat64(path.c_str(), &kept) == 0 && written.st_dev == kept.st_dev &&
         written.st_ino == kept.st_ino;
}

error output_taken(const std::string& path, const std::string& instead) {
  return detail::make_error(std::errc::file_exists, "write " + path,
                            "another program has written it meanwhile, or is recording to it",
                            "It was left alone, and this run's is " + instead);
}

void print_error(const error& failure) {
  std::fprintf(stderr, "gputap: %s\n", failure.message().c_str());
}

void print_warning(const error& problem) {
  std::fprintf(stderr, "gputap: warning: %s\n", problem.message().c_str());
}

}  // namespace gputap::command
