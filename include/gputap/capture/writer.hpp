// Writes a capture's chunks to its file.
#pragma once

#include <gputap/capture/format.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/signals.hpp>

#include <sys/uio.h>

#include <span>

namespace gputap::inline v1::detail {

// After its first failure it writes nothing more, so the file stays readable up to there.
class capture_writer {
 public:
  // Changes nothing in a file that exists. A new capture then overwrites the old in place, since
  // pages that are already cached cost far less than new ones; `finish` cuts off the rest.
  static result<capture_writer> open(const std::string& path) {
    // O_NONBLOCK: a pipe that nobody reads is an error, not a wait.
    const int fd = ::open64(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (const int number = errno; fd < 0) {
      return errno_error(number, "open " + path, remedy_for(number));
    }
    capture_writer writer{path, fd};
    ::fcntl(fd, F_SETFL, 0);
    struct stat64 status{};
    writer.is_regular_ = ::fstat64(fd, &status) == 0 && S_ISREG(status.st_mode);
    struct flock whole_file{};  // Unlike flock(), this kind of lock is not inherited by a fork.
    whole_file.l_type = F_WRLCK;
    if (writer.is_regular_ && ::fcntl(fd, F_SETLK, &whole_file) != 0 &&
        (errno == EAGAIN || errno == EACCES)) {
      return make_error(std::errc::device_or_resource_busy, "open " + path,
                        "another process is recording to it",
                        "Give each process an `output` of its own");
    }
    return writer;
  }

  // Small chunks wait for `flush`, or for the next `write`.
  void add(chunk_type type, std::uint32_t subject, std::string_view payload) {
    waiting_ += bytes_of(header_for(type, subject, payload));
    waiting_ += payload;
  }

  // Hands the payload to the kernel now, without copying it.
  void write(chunk_type type, std::uint32_t subject, std::string_view payload) {
    waiting_ += bytes_of(header_for(type, subject, payload));
    flush(payload);
  }

  void flush(std::string_view more = {}) {
    std::string_view first = waiting_;
    if (first.empty() && more.empty()) return;
    const write_signal_guard quiet;
    while (status_ && !(first.empty() && more.empty())) {
      const std::array<iovec, 2> parts{{{const_cast<char*>(first.data()), first.size()},
                                        {const_cast<char*>(more.data()), more.size()}}};
      const long wrote = ::writev(fd_.get(), parts.data(), parts.size());
      if (wrote < 0 && errno == EINTR) continue;
      if (wrote <= 0) {
        const int number = wrote < 0 ? errno : ENOSPC;
        quiet.discard_signal_for(number);
        fail(number);
        break;
      }
      const auto count = static_cast<std::size_t>(wrote);
      const std::size_t of_first = std::min(count, first.size());
      first.remove_prefix(of_first);
      more.remove_prefix(count - of_first);
      size_ += count;
    }
    waiting_.clear();
  }

  result<> finish() {
    add(chunk_type::done, 0, {});
    flush();
    if (is_regular_ && ::ftruncate64(fd_.get(), static_cast<off64_t>(size_)) != 0) fail(errno);
    // Network file systems report a full disk only here.
    if (const int closed = fd_.close(); closed < 0 && closed != -EINTR) fail(-closed);
    return status_;
  }

  std::uint64_t size() const noexcept { return size_; }
  const result<>& status() const noexcept { return status_; }

  static std::string remedy_for(int number) {
    switch (number) {
      case ENOENT:
      case ENOTDIR: return "Create its folder, or choose another `output`";
      case EISDIR: return "Give `output` the name of a file";
      case ENOSPC:
      case EDQUOT: return "Free some space, or choose an `output` on another disk";
      case EFBIG: return "Raise the limit on file size (`ulimit -f`), or record less";
      case EMFILE:
      case ENFILE: return "Close some descriptors, or raise their limit (`ulimit -n`)";
      case ENXIO:
      case EPIPE: return "Keep the pipe's reader running from before the profiler starts";
      default: return "Choose an `output` that this user may write";
    }
  }

 private:
  capture_writer(std::string path, int fd)
      : path_{std::move(path)},
        fd_{{}, fd},
        salt_{crc32c(bytes_of(clock_ns(CLOCK_REALTIME)), static_cast<std::uint32_t>(::getpid()))},
        waiting_{bytes_of(file_header{.salt = salt_})} {}

  chunk_header header_for(chunk_type type, std::uint32_t subject, std::string_view payload) const {
    chunk_header header{0, type, subject, static_cast<std::uint32_t>(payload.size())};
    header.checksum = header.checksum_for(salt_, payload);
    return header;
  }

  void fail(int number) {
    if (status_) status_ = errno_error(number, "write " + path_, remedy_for(number));
  }

  std::string path_;
  descriptor<linux_kernel> fd_;
  std::uint32_t salt_;
  std::string waiting_;
  std::uint64_t size_ = 0;
  bool is_regular_ = false;
  result<> status_;
};

}  // namespace gputap::inline v1::detail
