// How gputap's threads cope with an app that sandboxes itself: it may close every descriptor, and
// may install a seccomp filter on every thread, which kills the process if one opens a file.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/core/text.hpp>
#include <gputap/os/checked_descriptor.hpp>
#include <gputap/os/linux_kernel.hpp>

#include <sys/prctl.h>
#include <sys/resource.h>

namespace gputap::inline v2::detail {

// Gives the calling thread a table of descriptors of its own, which holds only standard error. From
// then on the app can close none of its files, and it can reach none of the app's. It needs Linux
// 5.9, and does nothing before that.
class own_descriptor_table {
 public:
  own_descriptor_table() noexcept : is_own_{close_range(STDERR_FILENO + 1, ~0U, unshare_first)} {
    if (!is_own_) return;
    close_range(STDIN_FILENO, STDOUT_FILENO, 0);

    // The numbers that the app is likely to use are filled with a descriptor that can do nothing.
    // Code of the app's, such as a tracing allocator, may still run on this thread, and sanitizers
    // know a file by its number alone. For their sake too, these are bare system calls.
    constexpr rlim_t usual_limit = 1024;
    constexpr long left_free = 16;
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    const long last = static_cast<long>(std::min(limit.rlim_cur, usual_limit)) - left_free;
    const long filler = ::syscall(SYS_openat, AT_FDCWD, "/", O_PATH | O_CLOEXEC);
    for (long fd = filler; fd >= 0 && fd < last; fd = ::syscall(SYS_dup, filler))
      highest_spare() = static_cast<int>(fd);
    has_filler_at_0() = filler == 0;
  }

  own_descriptor_table(const own_descriptor_table&) = delete;
  own_descriptor_table& operator=(const own_descriptor_table&) = delete;

  // The kernel closes an ending thread's files, and frees their locks, only after a join returns.
  ~own_descriptor_table() {
    if (is_own_) close_range(STDERR_FILENO + 1, ~0U, 0);
  }

  // For when the app has lowered its limit on descriptors below the numbers that are free. It does
  // nothing on a thread that shares the app's table.
  static void free_lowest_number() noexcept {
    if (std::exchange(has_filler_at_0(), false)) close_range(0, 0, 0);
  }

  // A filler's number, which the caller may put a file of its own on. The lowest stay as they are.
  // There is none on a thread that shares the app's table.
  static std::optional<int> take_spare_number() noexcept {
    constexpr int lowest_spare = 256;
    if (highest_spare() < lowest_spare) return std::nullopt;
    return highest_spare()--;
  }

 private:
  static int& highest_spare() noexcept {
    static thread_local int number = 0;
    return number;
  }

  static bool& has_filler_at_0() noexcept {
    static thread_local bool has = false;
    return has;
  }

  static constexpr unsigned unshare_first = 2;  // CLOSE_RANGE_UNSHARE

  static bool close_range(unsigned first, unsigned last, unsigned flags) noexcept {
    constexpr long number = 436;  // On every architecture, though older headers lack it.
    return ::syscall(number, first, last, flags) == 0;
  }

  bool is_own_;
};

// Tells what the app has done to the thread that made this, since then. It keeps one descriptor.
class sandbox_watch {
 public:
  sandbox_watch() noexcept
      : status_{checked_descriptor::open("/proc/thread-self/status")}, at_first_{filters()} {}

  // If it has closed this one, it has probably closed the thread's others too.
  bool were_descriptors_closed() const noexcept { return status_ && status_.get() < 0; }

  // False once there may be a new filter, since there is no safe way to learn what it allows.
  bool may_open_files() const noexcept {
    if (::prctl(PR_GET_SECCOMP) == 0) return true;
    return !were_descriptors_closed() && filters() == at_first_;
  }

  static error refusal(std::string_view operation) {
    return make_error(
        std::errc::operation_not_permitted, operation,
        "the app has put gputap's threads under a seccomp filter, which may kill it "
        "if they open a file",
        "Install the filter before the profiler starts, or without SECCOMP_FILTER_FLAG_TSYNC");
  }

 private:
  // The mode plus the number of filters. Both only grow.
  unsigned filters() const noexcept {
    std::array<char, 8192> buffer;
    const long size = linux_kernel::pread(status_.get(), buffer.data(), buffer.size(), 0);
    const std::string_view text{buffer.data(), static_cast<std::size_t>(std::max(size, 0L))};
    unsigned sum = 0;
    for (const std::string_view key : {"\nSeccomp:\t", "\nSeccomp_filters:\t"}) {
      const std::size_t at = text.find(key);
      if (at == std::string_view::npos) continue;
      std::string_view rest = text.substr(at + key.size());
      sum += parse_number<unsigned>(take_until(rest, '\n')).value_or(0);
    }
    return sum;
  }

  checked_descriptor status_;
  unsigned at_first_;
};

}  // namespace gputap::inline v2::detail
