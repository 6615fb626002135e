// The time base of every timestamp: CLOCK_MONOTONIC, unless a simulation supplies its own.
#pragma once

#include <time.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace gputap::inline v2 {

// A thread's time so far. For the rest of its life it was blocked.
struct thread_times {
  std::optional<std::uint64_t> running_ns{};
  std::optional<std::uint64_t> run_queue_ns{};  // Ready to run, and waiting for a CPU.
};

// What a thread is doing at one instant. Values are only ever appended.
enum class thread_activity : std::uint8_t {
  unknown,
  runnable,    // Running, or waiting for a CPU.
  lock,        // Waiting for another thread.
  sleep,       // Waiting for a time.
  file,        // Waiting for storage, in a call or a page fault.
  event,       // Waiting for a socket, a pipe, a child or a signal.
  driver,      // Waiting in an ioctl.
  timed_lock,  // Waiting for another thread, or for a time if that comes first.
};

// One thread of the process, at one instant. Members are only ever appended.
struct thread_status {
  std::int32_t tid = 0;
  std::string name{};
  thread_times times{};
  thread_activity activity = thread_activity::unknown;
  std::optional<std::uint64_t> kernel_ns{};  // Of its running time, to the scheduler's tick.
  std::optional<std::uint64_t> page_faults{};
};

// Replaces real time in a profiler. A default-constructed one means real time. Members are only
// ever appended.
struct virtual_clock {
  // Does the work due at `now_ns`, and returns when it is next due, or nothing once finished.
  using task = std::function<std::optional<std::uint64_t>(std::uint64_t now_ns)>;

  // Never goes back. Called from any thread, so it must own whatever it reads.
  std::function<std::uint64_t()> now_ns{};

  // Runs the task once now or later, and again whenever time reaches the deadline it returned.
  // When this is empty, the profiler runs the task on a thread of its own.
  std::function<void(task)> schedule{};

  // The calling thread's, for each frame that it begins. When this is empty, they are unknown.
  std::function<thread_times()> times{};

  // Every thread of the process, while a frame is overdue. When this is empty, they are unknown.
  std::function<std::vector<thread_status>()> threads{};
};

namespace detail {

inline constexpr std::uint64_t ns_per_second = 1'000'000'000;

inline std::uint64_t clock_ns(clockid_t clock) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * ns_per_second +
         static_cast<std::uint64_t>(now.tv_nsec);
}

inline std::uint64_t monotonic_ns() noexcept { return clock_ns(CLOCK_MONOTONIC); }

}  // namespace detail
}  // namespace gputap::inline v2
