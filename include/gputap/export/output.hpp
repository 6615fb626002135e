// Gathers an exporter's bytes, and hands them to its stream in large pieces.
#pragma once

#include <gputap/core/result.hpp>

#include <array>
#include <cerrno>
#include <charconv>
#include <ostream>

namespace gputap::inline v2::detail {

// Whatever the locale. A double gets the fewest digits that read back the same.
template <class Number>
void append_number(std::string& text, Number number) {
  std::array<char, 32> digits;
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

class export_output {
 public:
  explicit export_output(std::ostream& stream) : stream_{stream} { bytes_.reserve(2 * piece); }

  // Append a record to this, then call `end_record`.
  std::string& bytes() noexcept { return bytes_; }
  void end_record() {
    if (bytes_.size() >= piece) [[unlikely]] {
      drain(/*flush=*/false);
    }
  }

  result<> finish(std::string_view operation) {
    drain(/*flush=*/true);
    if (stream_) return {};
    constexpr std::string_view remedy = "Check that the output can be written and has room";
    if (errno_ != 0) return errno_error(errno_, std::string{operation}, std::string{remedy});
    return make_error(std::errc::io_error, std::string{operation}, "the output stream failed",
                      std::string{remedy});
  }

 private:
  static constexpr std::size_t piece = 128 << 10;

  [[gnu::noinline]] void drain(bool flush) {
    if (stream_) {
      errno = 0;
      write(flush);
      errno_ = errno;
    }
    bytes_.clear();
  }

  void write(bool flush) {
#if __cpp_exceptions
    try {
#endif
      stream_.write(bytes_.data(), static_cast<std::streamsize>(bytes_.size()));
      if (flush) stream_.flush();
#if __cpp_exceptions
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // A stream that is set to throw has also set its state, which `finish` reports.
    }
#endif
  }

  std::ostream& stream_;
  std::string bytes_;
  int errno_ = 0;
};

}  // namespace gputap::inline v2::detail
