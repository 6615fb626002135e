// Looks at the process's other threads through /proc, which disturbs none of them.
#pragma once

#include <gputap/core/text.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/scheduler_statistics.hpp>

#include <sys/syscall.h>

namespace gputap::inline v2::detail {

// `call` is the text of /proc/PID/task/TID/syscall: "running", or the call's number and arguments.
// A call that may wait for storage gives `file`, though it may as well be on a pipe or a socket.
inline thread_activity activity_in(std::string_view call) {
  constexpr long futex_waitv = 449;  // On every architecture, though older headers lack it.
  const std::string_view first = take_until(call, ' ');
  const std::optional<long> number = parse_number<long>(first);
  if (!number) return first == "running" ? thread_activity::runnable : thread_activity::unknown;
  switch (*number) {
    case SYS_futex:
    case futex_waitv: return thread_activity::lock;
    case SYS_nanosleep:
    case SYS_clock_nanosleep: return thread_activity::sleep;
    case SYS_ioctl: return thread_activity::driver;
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:  // Wine sleeps by selecting among no descriptors.
      return call.starts_with("0x0 ") ? thread_activity::sleep : thread_activity::event;
    default: return thread_activity::file;
  }
}

// For one thread at a time. It opens files, and keeps none open.
class thread_reader {
 public:
  // Those that have run lately, but for gputap's. Only with `finds_new` does it list them afresh.
  std::vector<thread_status> read(std::uint64_t now_ns, bool finds_new) {
    if (finds_new) find_threads();
    std::vector<thread_status> active;
    for (known_thread& thread : threads_) {
      if (!thread.is_ours && update(thread, now_ns)) active.push_back(thread.status);
    }
    return active;
  }

 private:
  static constexpr std::uint64_t idle_after_ns = 2 * ns_per_second;

  struct known_thread {
    thread_status status{};
    std::uint64_t ran_ns = 0;  // When it was last seen to have run.
    std::uint32_t sightings = 0;
    bool is_ours = false;
  };

  void find_threads() {
    std::vector<std::string> names;
    linux_kernel::list_directory("/proc/self/task", names);
    std::vector<known_thread> found;
    // The kernel lists threads in the order in which they began, so the known ones come first.
    auto next = threads_.begin();
    for (const std::string& name : names) {
      const std::int32_t tid = parse_number<std::int32_t>(name).value_or(0);
      if (tid == 0) continue;
      while (next != threads_.end() && next->status.tid != tid) ++next;
      found.push_back(next != threads_.end() ? std::move(*next++) : known_thread{{.tid = tid}});
    }
    threads_ = std::move(found);
  }

  // False if it has ended, or has long been idle.
  bool update(known_thread& thread, std::uint64_t now_ns) {
    thread_status& status = thread.status;
    // This is how the kernel numbers a thread's CPU clock.
    const auto clock = static_cast<clockid_t>(~static_cast<std::uint32_t>(status.tid) << 3 | 6U);
    const std::uint64_t running_ns = clock_ns(clock);
    if (running_ns == 0) return false;
    if (std::exchange(status.times.running_ns, running_ns) != running_ns) {
      thread.ran_ns = now_ns;
      // A thread names itself soon after it starts, so its name is read ever more rarely.
      ++thread.sightings;
      if ((thread.sightings & (thread.sightings - 1)) == 0) status.name = text_of(status, "/comm");
      thread.is_ours = status.tid != ::getpid() &&
                       (status.name == "gputap" || status.name.starts_with("gputap "));
      status.times.run_queue_ns = run_queue_in(text_of(status, "/schedstat"));
    }
    if (thread.is_ours || now_ns - thread.ran_ns > idle_after_ns) return false;
    status.activity = activity_in(text_of(status, "/syscall"));
    if (status.activity == thread_activity::file) {
      // Only a wait for storage cannot be interrupted, which makes its state D.
      const std::string_view fields = text_of(status, "/stat");
      const std::string_view state = fields.substr(fields.rfind(')') + 1);
      if (state.starts_with(" R")) status.activity = thread_activity::runnable;
      if (state.starts_with(" S")) status.activity = thread_activity::event;
    }
    return true;
  }

  // The start of one of its files, which is valid until the next call. Empty if it cannot be read.
  std::string_view text_of(const thread_status& thread, std::string_view file) {
    const std::string path = concat("/proc/self/task/", std::to_string(thread.tid), file);
    const descriptor opened{linux_kernel{}, linux_kernel::open(path.c_str(), O_RDONLY)};
    const long size = opened ? linux_kernel::read(opened.get(), text_.data(), text_.size()) : 0;
    return trim({text_.data(), static_cast<std::size_t>(std::max(size, 0L))});
  }

  std::vector<known_thread> threads_;
  std::array<char, 80> text_{};
};

}  // namespace gputap::inline v2::detail
