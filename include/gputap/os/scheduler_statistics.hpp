// How long a thread has run, and how long it has waited for a CPU.
#pragma once

#include <gputap/core/text.hpp>
#include <gputap/os/linux_kernel.hpp>

#include <atomic>

namespace gputap::inline v2::detail {

// One thread reads it. Any may close it, and neither ever waits for the other.
class scheduler_statistics {
 public:
  // Two system calls. The file's own running time lags by up to a tick, so the clock gives that.
  thread_times read() noexcept {
    int fd = fd_.exchange(in_use);
    if (fd == closed) {
      fd = linux_kernel::open("/proc/thread-self/schedstat", O_RDONLY);
      if (fd < 0) fd = missing;
    }
    std::array<char, 80> text{};
    const long size = fd < 0 ? 0 : linux_kernel::pread(fd, text.data(), text.size(), 0);
    if (int mine = in_use; !fd_.compare_exchange_strong(mine, fd) && fd >= 0) ::close(fd);

    std::string_view fields{text.data(), static_cast<std::size_t>(std::max(size, 0L))};
    take_until(fields, ' ');
    const auto waited_ns = parse_number<std::uint64_t>(take_until(fields, ' '));
    const bool is_kept = parse_number<std::uint64_t>(fields).value_or(0) != 0;  // Or all are 0.
    return {clock_ns(CLOCK_THREAD_CPUTIME_ID), is_kept ? waited_ns : std::nullopt};
  }

  void close() noexcept {
    if (const int fd = fd_.exchange(closed); fd >= 0) ::close(fd);
  }

 private:
  enum : int { closed = -1, missing = -2, in_use = -3 };

  std::atomic<int> fd_{closed};
};

}  // namespace gputap::inline v2::detail
