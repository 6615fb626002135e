// Reads a capture's chunks in order through a buffer, and checks each.
#pragma once

#include <gputap/capture/format_1.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>

namespace gputap::inline v2::detail {

// Fewer bytes than `size` only at the end of the file; -errno on failure.
inline long read_fully(int fd, std::uint64_t offset, void* buffer, std::size_t size) noexcept {
  std::size_t done = 0;
  while (done < size) {
    const long got =
        linux_kernel::pread(fd, static_cast<char*>(buffer) + done, size - done, offset + done);
    if (got == -EINTR) continue;
    if (got < 0) return got;
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  return static_cast<long>(done);
}

class capture_file {
 public:
  static result<capture_file> open(const std::string& path) {
    capture_file file{path};
    if (file.fd_) return file;
    return errno_error(file.fd_.error_number(), file.operation(),
                       "Give the path of a capture that you may read");
  }

  std::string operation() const { return "read " + path_; }
  const std::string& path() const noexcept { return path_; }
  int fd() const noexcept { return fd_.get(); }
  bool is_pipe() const noexcept { return ::lseek64(fd(), 0, SEEK_CUR) < 0 && errno == ESPIPE; }

 private:
  explicit capture_file(const std::string& path)
      : path_{path}, fd_{{}, linux_kernel::open(path.c_str(), O_RDONLY | O_NONBLOCK)} {}

  std::string path_;
  descriptor<linux_kernel> fd_;
};

// Payloads come in today's format, whatever the file's. A read that finds too little may be tried
// again when the file has grown. It never blocks on a pipe.
class chunk_reader {
 public:
  // Several readers may share a file, but only one a pipe.
  explicit chunk_reader(const capture_file& file, bool reads_pipe = false) noexcept
      : file_{file}, reads_pipe_{reads_pipe} {}

  // Call it first. False while the header has not all arrived, when `not_a_capture` is the error
  // for a file that is final.
  result<bool> read_file_header() {
    const bool is_whole = fill(sizeof file_header_);
    if (failure_ != 0) {
      return errno_error(failure_, file_.operation(),
                         "Give the path of a capture file, not of a folder or a pipe");
    }
    file_header_.magic = {};
    unread().copy(reinterpret_cast<char*>(&file_header_), sizeof file_header_);
    if (file_header_.magic == history_magic) {
      return make_error(std::errc::illegal_byte_sequence, file_.operation(),
                        "the file is a crash ring", "Make a capture of it with `gputap recover`");
    }
    if (!is_whole) return false;
    if (file_header_.magic != capture_magic) return not_a_capture();
    if (file_header_.version == 0 || file_header_.version > capture_version) {
      return make_error(std::errc::not_supported, file_.operation(),
                        concat("its format is version ", std::to_string(file_header_.version),
                               ", and this gputap reads up to ", std::to_string(capture_version)),
                        "Update gputap");
    }
    consume(sizeof file_header_);
    return true;
  }

  error not_a_capture() const {
    return make_error(std::errc::illegal_byte_sequence, file_.operation(),
                      unread().empty() ? "the file is empty" : "the file is not a gputap capture",
                      "Give the file that was the profiler's `output`");
  }

  // False where the file has no further intact chunk; `why_not` then says what is there instead.
  bool next() {
    offset_ = next_offset_;
    is_damaged_ = false;
    if (!fill(sizeof header_)) return false;
    std::memcpy(&header_, unread().data(), sizeof header_);
    is_damaged_ = header_.size > largest_chunk;
    const std::size_t size = sizeof header_ + header_.size;
    if (is_damaged_ || !fill(size)) return false;
    const std::string_view chunk = unread().substr(0, size);
    // As `checksum_for`, but in one call, since here the header and the payload lie side by side.
    is_damaged_ = header_.checksum != crc32c(chunk.substr(sizeof header_.checksum), salt());
    if (is_damaged_) return false;
    payload_ = chunk.substr(sizeof header_);
    consume(size);
    if (version() == 1) [[unlikely]] {
      converted_ = format_1::upgrade_payload(header_.type, payload_);
      if (converted_) payload_ = *converted_;
    }
    return true;
  }

  // A new capture overwrites an old one in place, so what lies beyond a file's last intact chunk
  // may yet change. This makes the next read fetch it again.
  void discard_read_ahead() noexcept {
    if (!reads_pipe_) begin_ = end_ = 0;
  }

  // Whether waiting for more is in vain: a read has failed, a pipe's writer has gone, or the file
  // has become another capture.
  result<> check_more_may_come() const {
    if (failure_ != 0) return errno_error(failure_, file_.operation(), "Check its disk");
    if (pipe_has_ended_) {
      return make_error(std::errc::broken_pipe, file_.operation(),
                        "its writer went away before the capture was finished",
                        "Let the profiler stop before the app exits");
    }
    file_header now;
    const bool was_replaced =
        !reads_pipe_ &&
        (read_fully(file_.fd(), 0, &now, sizeof now) != sizeof now || now.salt != salt());
    return was_replaced ? changed() : result<>{};
  }

  error changed() const {
    return make_error(std::errc::io_error, file_.operation(),
                      "the file changed after it was opened", "Open it again");
  }

  std::string why_not() const {
    if (failure_ != 0) return std::generic_category().message(failure_);
    return is_damaged_ ? "a chunk is damaged" : "the capture ends unfinished";
  }

  const capture_file& file() const noexcept { return file_; }
  std::uint32_t version() const noexcept { return file_header_.version; }
  std::uint32_t salt() const noexcept { return file_header_.salt; }
  std::uint64_t offset() const noexcept { return offset_; }
  std::uint64_t next_offset() const noexcept { return next_offset_; }

  // These hold until the next read.
  chunk_type type() const noexcept { return header_.type; }
  std::uint32_t subject() const noexcept { return header_.subject; }
  std::string_view payload() const noexcept { return payload_; }
  bool must_be_understood() const noexcept {
    return version() != 1 && is_essential_and_unknown(type());
  }

  // The chunk's checksum was right, so no accident did this.
  error malformed() const {
    return make_error(std::errc::illegal_byte_sequence, file_.operation(),
                      concat("the ", bytes_of(header_.type), " chunk at byte ",
                             std::to_string(offset_), " breaks the format's rules"),
                      "Report it to the makers of the program that wrote the file");
  }

 private:
  // Enough for one system call to serve hundreds of small frames, and to stay in the cache.
  static constexpr std::size_t read_ahead = std::size_t{64} << 10;

  std::string_view unread() const noexcept { return {buffer_.data() + begin_, end_ - begin_}; }

  void consume(std::size_t size) noexcept {
    begin_ += size;
    next_offset_ += size;
  }

  bool fill(std::size_t size) { return end_ - begin_ >= size || refill(size); }

  // The buffer grows only as bytes arrive, so a size that the file does not bear out costs little.
  [[gnu::noinline]] bool refill(std::size_t size) {
    if (begin_ != 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    failure_ = 0;
    while (end_ < size) {
      const std::size_t room = std::max({buffer_.size(), 2 * end_, read_ahead});
      const std::size_t wanted = std::min(std::max(size, read_ahead), room);
      if (buffer_.size() < wanted) buffer_.resize(wanted);
      const long got = read_more(buffer_.data() + end_, wanted - end_);
      if (got < 0 && got != -EAGAIN) failure_ = static_cast<int>(-got);
      pipe_has_ended_ = reads_pipe_ && got == 0 && next_offset_ + end_ != 0;
      if (got <= 0) return false;
      end_ += static_cast<std::size_t>(got);
    }
    return true;
  }

  long read_more(char* into, std::size_t size) const noexcept {
    if (!reads_pipe_) return read_fully(file_.fd(), next_offset_ + end_, into, size);
    const long got = ::read(file_.fd(), into, size);
    return got < 0 ? -errno : got;
  }

  const capture_file& file_;
  bool reads_pipe_;
  file_header file_header_;

  std::vector<char> buffer_;
  std::size_t begin_ = 0;  // What lies between these two starts at `next_offset_` in the file.
  std::size_t end_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t next_offset_ = 0;

  chunk_header header_;
  std::string_view payload_;
  std::optional<std::string> converted_;
  bool is_damaged_ = false;
  bool pipe_has_ended_ = false;
  int failure_ = 0;  // An errno.
};

}  // namespace gputap::inline v2::detail
