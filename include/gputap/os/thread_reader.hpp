// Looks at the process's other threads through /proc, which disturbs none of them.
#pragma once

#include <gputap/os/scheduler_statistics.hpp>
#include <gputap/os/task_files.hpp>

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
    case futex_waitv:  // The fourth argument of each is its time-out.
      for (int skipped = 0; skipped < 3; ++skipped) take_until(call, ' ');
      return call.starts_with("0x0 ") ? thread_activity::lock : thread_activity::timed_lock;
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

// The kernel counts the first two by the scheduler's tick, and the last exactly.
enum class cpu_time : std::uint8_t { user_and_kernel, user, running };

// The clock of one of this process's threads, numbered as the kernel does.
inline clockid_t thread_clock(std::int32_t tid, cpu_time kind = cpu_time::running) {
  constexpr std::uint32_t of_thread = 4;
  return static_cast<clockid_t>(~static_cast<std::uint32_t>(tid) << 3 | of_thread |
                                static_cast<std::uint32_t>(kind));
}

// For the thread that makes it.
class thread_reader {
 public:
  // False once the app may have forbidden it.
  bool may_read() const noexcept { return files_.may_read(); }

  // Those that have run lately, but for gputap's. Only with `finds_new` does it list them afresh.
  std::vector<thread_status> read(std::uint64_t now_ns, bool finds_new) {
    if (finds_new) find_threads();
    std::vector<thread_status> active;
    for (known_thread& thread : threads_) {
      const std::optional<std::uint64_t> before_ns = thread.status.times.running_ns;
      if (update(thread, now_ns)) active.push_back(thread.status);
      const std::uint64_t ran_ns = thread.status.times.running_ns.value_or(0);
      listed_ns_ += ran_ns - std::min(ran_ns, before_ns.value_or(thread.is_ours ? 0 : ran_ns));
    }
    return active;
  }

  // The process's CPU time, less gputap's own and what `read` has shown threads to gain. Call it
  // just after `read`.
  std::uint64_t unlisted_ns() const noexcept {
    const std::uint64_t all_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    return all_ns - std::min(all_ns, listed_ns_);
  }

  // With those that have long been idle.
  std::vector<thread_status> read_all(std::uint64_t now_ns) {
    for (known_thread& thread : threads_) thread.ran_ns = now_ns;
    return read(now_ns, /*finds_new=*/true);
  }

  // What `activity_in` takes, as it is now. Empty if it cannot be known, and valid until the next
  // call of any member.
  std::string_view system_call(std::int32_t tid) {
    const auto found = std::find_if(threads_.begin(), threads_.end(),
                                    [&](const known_thread& one) { return one.status.tid == tid; });
    if (found == threads_.end() || !knows_calls()) return {};
    return files_.text_of(tid, "syscall", found->call);
  }

 private:
  static constexpr std::uint64_t idle_after_ns = 2 * ns_per_second;

  struct known_thread {
    thread_status status{};
    std::uint64_t ran_ns = 0;  // When it was last seen to have run.
    std::uint32_t sightings = 0;
    bool is_ours = false;
    task_files::slot stat{};
    task_files::slot schedstat{};
    task_files::slot call{};
  };

  // The known threads that are left come first, in the same order.
  void find_threads() {
    std::vector<known_thread> found;
    auto next = threads_.begin();
    const auto forget_until = [&](std::int32_t tid) {
      for (; next != threads_.end() && next->status.tid != tid; ++next) {
        for (task_files::slot* const kept : {&next->stat, &next->schedstat, &next->call})
          files_.release(*kept);
      }
    };
    for (const std::int32_t tid : files_.thread_ids()) {
      forget_until(tid);
      found.push_back(next != threads_.end() ? std::move(*next++) : known_thread{{.tid = tid}});
    }
    forget_until(0);
    threads_ = std::move(found);
  }

  // Reads its name and its faults, and returns its state's letter. The file begins
  // "TID (NAME) STATE", and the 7th and 9th numbers after that are the minor and major faults.
  char read_stat(known_thread& thread) {
    thread_status& status = thread.status;
    const std::string_view fields = files_.text_of(status.tid, "stat", thread.stat);
    const std::size_t open = fields.find('(');
    const std::size_t close = fields.rfind(") ");
    if (close == std::string_view::npos || open > close || close + 2 >= fields.size()) return '?';
    status.name = fields.substr(open + 1, close - open - 1);
    thread.is_ours =
        status.tid != ::getpid() && (status.name == "gputap" || status.name.starts_with("gputap "));
    std::string_view rest = fields.substr(close + 2);
    std::array<std::optional<std::uint64_t>, 10> numbers{};
    for (auto& number : numbers) number = parse_number<std::uint64_t>(take_until(rest, ' '));
    const auto [minor, major] = std::pair{numbers[7], numbers[9]};
    if (minor && major && !rest.empty()) status.page_faults = *minor + *major;
    return fields[close + 2];
  }

  // Under an emulator, /proc has the host's numbers. This thread's own call shows whether it does.
  bool knows_calls() {
    if (!knows_calls_) {
      task_files::slot kept;
      const auto tid = static_cast<std::int32_t>(::syscall(SYS_gettid));
      std::string_view call = files_.text_of(tid, "syscall", kept);
      knows_calls_ = parse_number<long>(take_until(call, ' ')) == SYS_preadv;
      files_.release(kept);
    }
    return knows_calls_.value_or(false);
  }

  // False if it has ended, has long been idle, or is gputap's.
  bool update(known_thread& thread, std::uint64_t now_ns) {
    thread_status& status = thread.status;
    const std::uint64_t running_ns = clock_ns(thread_clock(status.tid));
    if (running_ns == 0) return false;
    if (std::exchange(status.times.running_ns, running_ns) != running_ns && !thread.is_ours) {
      thread.ran_ns = now_ns;
      // In this order, a tick between the two reads cannot count as the kernel's.
      const std::uint64_t both_ns = clock_ns(thread_clock(status.tid, cpu_time::user_and_kernel));
      const std::uint64_t user_ns = clock_ns(thread_clock(status.tid, cpu_time::user));
      const std::uint64_t kernel_ns = both_ns - std::min(both_ns, user_ns);
      const bool was_in_kernel = status.kernel_ns < kernel_ns;
      if (was_in_kernel) status.kernel_ns = kernel_ns;
      // A thread names itself soon after it starts, so its name is read ever more rarely.
      ++thread.sightings;
      if (was_in_kernel || (thread.sightings & (thread.sightings - 1)) == 0) read_stat(thread);
      status.times.run_queue_ns =
          run_queue_in(files_.text_of(status.tid, "schedstat", thread.schedstat));
    }
    if (thread.is_ours || now_ns - thread.ran_ns > idle_after_ns) return false;
    status.activity = activity_in(files_.text_of(status.tid, "syscall", thread.call));
    if (status.activity != thread_activity::runnable && !knows_calls())
      status.activity = thread_activity::unknown;
    if (status.activity == thread_activity::file) {
      // Only a wait for storage cannot be interrupted, which makes its state D.
      const char state = read_stat(thread);
      if (state == 'R') status.activity = thread_activity::runnable;
      if (state == 'S') status.activity = thread_activity::event;
    }
    return true;
  }

  task_files files_;
  std::optional<bool> knows_calls_;
  std::vector<known_thread> threads_;
  std::uint64_t listed_ns_ = 0;  // With gputap's threads, and those that have ended.
};

}  // namespace gputap::inline v2::detail
