// Wakes a sleeping thread, from threads that may never wait for it.
#pragma once

#include <gputap/core/clock.hpp>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace gputap::inline v2::detail {

// One thread waits, and any may ring. A condition variable would need a lock to lose no ring.
class doorbell {
 public:
  // Makes a system call only if it is the first ring since a wait.
  void ring() noexcept {
    if (was_rung_.exchange(1) == 0) ::syscall(SYS_futex, &was_rung_, FUTEX_WAKE_PRIVATE, 1);
  }

  // Returns whether it has been rung since the last wait. It may return early.
  bool wait(std::uint64_t longest_ns) noexcept {
    constexpr std::uint64_t most_seconds = 3600;
    const struct {
      long seconds;
      long ns;
    } limit{static_cast<long>(std::min(longest_ns / ns_per_second, most_seconds)),
            static_cast<long>(longest_ns % ns_per_second)};
    if (longest_ns != 0) ::syscall(SYS_futex, &was_rung_, FUTEX_WAIT_PRIVATE, 0, &limit);
    return was_rung_.exchange(0) != 0;
  }

 private:
  std::atomic<std::uint32_t> was_rung_{0};
};

}  // namespace gputap::inline v2::detail
