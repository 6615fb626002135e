// Reads a capture's chunks one at a time, checking each.
#pragma once

#include <gputap/capture/format.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>

#include <span>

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
    if (!file.fd_) {
      return errno_error(file.fd_.error_number(), file.operation(),
                         "Give the path of a capture that you may read");
    }
    const long got = file.read_at(0, &file.header_, sizeof file.header_);
    if (got < 0) {
      return errno_error(static_cast<int>(-got), file.operation(),
                         "Give the path of a capture file, not of a folder or a pipe");
    }
    if (file.header_.magic == history_magic) {
      return make_error(std::errc::illegal_byte_sequence, file.operation(),
                        "the file is a crash ring", "Make a capture of it with `gputap recover`");
    }
    if (got != sizeof file.header_ || file.header_.magic != capture_magic) {
      return make_error(std::errc::illegal_byte_sequence, file.operation(),
                        got == 0 ? "the file is empty" : "the file is not a gputap capture",
                        "Give the file that was the profiler's `output`");
    }
    if (file.header_.version == 0 || file.header_.version > capture_version) {
      return make_error(std::errc::not_supported, file.operation(),
                        concat("its format is version ", std::to_string(file.header_.version),
                               ", and this gputap reads up to ", std::to_string(capture_version)),
                        "Update gputap");
    }
    return file;
  }

  std::string operation() const { return "read " + path_; }
  const file_header& header() const noexcept { return header_; }

  long read_at(std::uint64_t offset, void* buffer, std::size_t size) const noexcept {
    return read_fully(fd_.get(), offset, buffer, size);
  }

 private:
  explicit capture_file(const std::string& path)
      : path_{path}, fd_{{}, linux_kernel::open(path.c_str(), O_RDONLY | O_NONBLOCK)} {}

  std::string path_;
  descriptor<linux_kernel> fd_;
  file_header header_;
};

class chunk_reader {
 public:
  explicit chunk_reader(const capture_file& file) noexcept : file_{file} {}

  // False where the file has no further intact chunk; `why_not` then says what is there instead.
  bool next() {
    offset_ = next_offset_;
    if (!read(offset_, &header_, sizeof header_)) return false;
    if (header_.size > largest_chunk) return stop("a chunk is damaged");
    const std::size_t words = (header_.size + sizeof(std::uint64_t) - 1) / sizeof(std::uint64_t);
    if (buffer_.size() < words) {
      char last = 0;  // A size that the file does not bear out costs no memory.
      if (!read(offset_ + sizeof header_ + header_.size - 1, &last, 1)) return false;
      buffer_.resize(words);
    }
    if (!read(offset_ + sizeof header_, buffer_.data(), header_.size)) return false;
    if (header_.checksum != header_.checksum_for(file_.header().salt, payload())) {
      return stop("a chunk is damaged");
    }
    next_offset_ += sizeof header_ + header_.size;
    return true;
  }

  std::uint64_t offset() const noexcept { return offset_; }
  std::uint64_t next_offset() const noexcept { return next_offset_; }
  const std::string& why_not() const noexcept { return why_not_; }

  const chunk_header& header() const noexcept { return header_; }
  std::string_view payload() const noexcept {
    return {reinterpret_cast<const char*>(buffer_.data()), header_.size};
  }
  std::span<const std::uint64_t> words() const noexcept {
    return {buffer_.data(), header_.size / sizeof(std::uint64_t)};
  }

 private:
  bool read(std::uint64_t offset, void* into, std::size_t size) {
    const long got = file_.read_at(offset, into, size);
    if (got < 0) return stop(std::generic_category().message(static_cast<int>(-got)));
    return static_cast<std::size_t>(got) == size || stop("the capture ends unfinished");
  }

  bool stop(std::string why) {
    why_not_ = std::move(why);
    return false;
  }

  const capture_file& file_;
  std::uint64_t offset_ = 0;
  std::uint64_t next_offset_ = sizeof(file_header);
  chunk_header header_;
  std::vector<std::uint64_t> buffer_;
  std::string why_not_;
};

}  // namespace gputap::inline v2::detail
