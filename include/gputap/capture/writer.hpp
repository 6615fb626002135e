// Writes a capture's chunks to its file.
#pragma once

#include <gputap/capture/file_kind.hpp>
#include <gputap/capture/packed_events.hpp>
#include <gputap/os/checked_descriptor.hpp>
#include <gputap/os/file_locks.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/signals.hpp>

#include <poll.h>
#include <sys/uio.h>

#include <atomic>
#include <chrono>
#include <map>
#include <span>
#include <tuple>

namespace gputap::inline v2::detail {

// What a writer and whoever waits for it know of each other.
struct write_progress {
  write_progress(std::string its_path, std::chrono::nanoseconds its_timeout)
      : path{std::move(its_path)}, timeout{its_timeout} {}

  error stall() const {
    const auto ms = std::chrono::duration_cast<std::chrono::milliseconds>(timeout);
    return make_error(std::errc::timed_out, "write " + path,
                      concat("it has accepted no data for ", std::to_string(ms.count()), " ms"),
                      "Check its disk or its reader, or raise `stall_timeout`");
  }

  const std::string path;
  const std::chrono::nanoseconds timeout;
  std::atomic<std::uint64_t> progress_count{0};  // Stands still while a system call hangs.
  std::atomic<bool> is_awaited{false};
};

// Removes a file that was just made, unless it is committed.
class provisional_file {
 public:
  explicit provisional_file(std::string path = {}) noexcept : path_{std::move(path)} {}
  provisional_file(provisional_file&& other) noexcept { path_.swap(other.path_); }
  provisional_file& operator=(provisional_file&& other) noexcept {
    path_.swap(other.path_);
    return *this;
  }
  ~provisional_file() {
    if (!path_.empty()) ::unlink(path_.c_str());
  }

  const std::string& path() const noexcept { return path_; }
  void commit() noexcept { path_.clear(); }

 private:
  std::string path_;
};

// A name beside `path` that no other draft has. The time tells apart processes that have the same
// id, in different containers.
inline std::string draft_path(const std::string& path) {
  return concat(path, ".", std::to_string(::getpid()), "-", std::to_string(monotonic_ns()),
                ".part");
}

// After its first failure it writes nothing more, so the file stays readable up to there.
class capture_writer {
 public:
  enum class opening : std::uint8_t {
    plain,
    held,      // Nothing is written before `commit`.
    new_file,  // A file that exists is an error.
  };

  // Changes nothing in a file that exists, and refuses one that is neither empty nor a capture. A
  // new capture then overwrites the old in place, which leaves its mode, and costs far less since
  // its pages are cached; `finish` cuts off the rest.
  static result<capture_writer> open(const std::string& path, opening how = opening::plain,
                                     std::shared_ptr<write_progress> progress = {},
                                     mode_t mode = 0666) {
    capture_writer writer{path, std::move(progress)};
    writer.is_held_ = how == opening::held;
    do {
      const result<> opened = writer.open_file(how == opening::new_file, mode);
      if (!opened) return opened.error();
    } while (writer.is_regular_ && !is_still_at(path, writer.fd_.get()));
    return writer;
  }

  // Carries on a capture whose writer has died, after its first `size` bytes.
  static result<capture_writer> resume(const std::string& path, std::uint32_t salt,
                                       std::uint64_t size) {
    result<capture_writer> writer = open(path);
    if (!writer) return writer;
    writer->salt_ = salt;
    writer->waiting_.clear();
    writer->size_ = size;
    ::lseek64(writer->fd_.get(), static_cast<off64_t>(size), SEEK_SET);
    return writer;
  }

  // Writes all that was held, or else leaves the file as it was.
  result<> commit() {
    std::string before(is_regular_ ? waiting_.size() : 0, '\0');
    const long had = linux_kernel::pread(fd_.get(), before.data(), before.size(), 0);
    const int failure = send(waiting_, {});
    if (failure == 0) {
      is_held_ = false;
      waiting_.clear();
      made_.commit();
    } else if (is_regular_ && had >= 0 && size_ != 0) {
      const auto old_size = static_cast<std::size_t>(had);
      const std::uint64_t changed = size_;
      if (changed > old_size) std::ignore = ::ftruncate64(fd_.get(), had);
      ::lseek64(fd_.get(), 0, SEEK_SET);
      send({before.data(), std::min(static_cast<std::size_t>(changed), old_size)}, {});
    }
    fail(failure);
    return status_;
  }

  // The chunk waits for a `flush`.
  void add(chunk_type type, std::uint32_t subject, std::string_view payload) {
    waiting_ += bytes_of(header_for(type, subject, payload));
    waiting_ += payload;
  }

  template <class Record>
  void add(const Record& record, std::uint32_t subject = 0) {
    add(record_kind<Record>::type, subject, encode_record(record));
  }

  // The same, but events are packed, and only a little is left waiting. A large payload goes to the
  // kernel without a copy.
  void write(chunk_type type, std::uint32_t subject, std::string_view payload) {
    constexpr std::size_t most_waiting = std::size_t{64} << 10;
    if (type == chunk_type::events) {
      type = chunk_type::packed_events;
      payload = packer_.pack(word_view{payload}, continued_[subject]);
    }
    waiting_ += bytes_of(header_for(type, subject, payload));
    if (waiting_.size() + payload.size() > most_waiting) return flush(payload);
    waiting_ += payload;
  }

  void flush(std::string_view more = {}) {
    if (is_held_) {
      waiting_ += more;
    } else if (!waiting_.empty() || !more.empty()) {
      if (status_) fail(send(waiting_, more));
      waiting_.clear();
    }
  }

  result<> finish() {
    add(chunk_type::done, 0, {});
    flush();
    if (is_regular_ && ::ftruncate64(fd_.get(), static_cast<off64_t>(size_)) != 0) fail(errno);
    if (is_regular_) unlock_description(fd_.get());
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
      case EBADF: return "Do not close descriptors that the app did not open";
      case ENXIO:
      case EPIPE: return "Keep the pipe's reader running from before the profiler starts";
      default: return "Choose an `output` that this user may write";
    }
  }

 private:
  capture_writer(std::string path, std::shared_ptr<write_progress> progress)
      : path_{std::move(path)},
        progress_{std::move(progress)},
        salt_{crc32c(bytes_of(clock_ns(CLOCK_REALTIME)), static_cast<std::uint32_t>(::getpid()))},
        waiting_{bytes_of(file_header{.salt = salt_})} {}

  // O_NONBLOCK: a pipe that nobody reads is an error, and one that is full is waited for by `poll`.
  // A file is opened for reading too, so that `commit` can put back what it held.
  result<> open_file(bool must_be_new, mode_t mode) {
    const auto open_as = [&](int flags) {
      const int fd = ::open64(path_.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode);
      fd_ = checked_descriptor{fd < 0 ? -errno : fd};
    };
    std::string name = path_;
    open_as(O_RDWR | O_CREAT | O_EXCL);
    const bool is_new = static_cast<bool>(fd_);
    if (!is_new && !must_be_new) {
      if (is_regular_file(path_)) open_as(O_RDWR);
      if (!fd_) open_as(O_WRONLY | O_CREAT);
    }
    if (!fd_) {
      return errno_error(fd_.error_number(), "open " + path_, remedy_for(fd_.error_number()));
    }
    struct stat64 status{};
    is_regular_ = ::fstat64(fd_.get(), &status) == 0 && S_ISREG(status.st_mode);
    if (is_regular_) ::fcntl(fd_.get(), F_SETFL, 0);
    if (is_regular_ && !lock_for_writing(fd_.get())) {
      return make_error(std::errc::device_or_resource_busy, "open " + path_,
                        "another process is recording to it",
                        "Give each process an `output` of its own");
    }
    if (is_regular_ && status.st_size != 0 && !starts_as_capture()) {
      return make_error(std::errc::file_exists, "open " + path_,
                        "it exists, and is not a gputap capture",
                        "Remove it, or choose another `output`");
    }
    if (is_new && is_held_) made_ = provisional_file{std::move(name)};
    return {};
  }

  bool starts_as_capture() const noexcept {
    std::array<char, capture_magic.size()> start{};
    const long size = linux_kernel::pread(fd_.get(), start.data(), start.size(), 0);
    return size > 0 && starts_capture({start.data(), static_cast<std::size_t>(size)});
  }

  static constexpr int stalled = -1;

  // Returns 0, an errno, or `stalled`.
  int send(std::string_view first, std::string_view more) noexcept {
    const write_signal_guard quiet;
    while (!first.empty() || !more.empty()) {
      const std::array<iovec, 2> parts{{{const_cast<char*>(first.data()), first.size()},
                                        {const_cast<char*>(more.data()), more.size()}}};
      const long wrote = ::writev(fd_.get(), parts.data(), parts.size());
      const int number = wrote < 0 ? errno : ENOSPC;
      if (wrote <= 0) {
        if (number == EAGAIN && !await_room()) return stalled;
        if (number == EAGAIN || number == EINTR) continue;
        quiet.discard_signal_for(number);
        return number;
      }
      const auto count = static_cast<std::size_t>(wrote);
      const std::size_t of_first = std::min(count, first.size());
      first.remove_prefix(of_first);
      more.remove_prefix(count - of_first);
      size_ += count;
      if (progress_) ++progress_->progress_count;
    }
    return 0;
  }

  // A full pipe is waited for as long as nobody waits for the writer.
  bool await_room() const noexcept {
    constexpr std::chrono::milliseconds period{20};
    pollfd pipe{fd_.get(), POLLOUT, 0};
    for (std::chrono::nanoseconds waited{};;) {
      const std::uint64_t before_ns = monotonic_ns();
      if (::poll(&pipe, 1, period.count()) > 0 || !progress_) return true;
      ++progress_->progress_count;
      if (!progress_->is_awaited) continue;
      // A signal cuts a wait short, and time for which the process was stopped is no stall.
      waited += std::min<std::chrono::nanoseconds>(
          period, std::chrono::nanoseconds{static_cast<std::int64_t>(monotonic_ns() - before_ns)});
      if (waited >= progress_->timeout) return false;
    }
  }

  chunk_header header_for(chunk_type type, std::uint32_t subject, std::string_view payload) const {
    chunk_header header{0, type, subject, static_cast<std::uint32_t>(payload.size())};
    header.checksum = header.checksum_for(salt_, payload);
    return header;
  }

  void fail(int number) {
    if (!status_ || number == 0) return;
    status_ = number == stalled ? progress_->stall()
                                : errno_error(number, "write " + path_, remedy_for(number));
  }

  std::string path_;
  checked_descriptor fd_;
  std::shared_ptr<write_progress> progress_;
  provisional_file made_;
  std::uint32_t salt_;
  std::string waiting_;
  event_packer packer_;
  std::map<std::uint32_t, std::uint32_t> continued_;  // For the packer, by ring.
  std::uint64_t size_ = 0;
  bool is_regular_ = false;
  bool is_held_ = false;
  result<> status_;
};

}  // namespace gputap::inline v2::detail
