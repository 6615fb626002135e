// The sampler's thread, and the timer that wakes it. Each frame sets that timer anew, so it goes
// off only when a frame is late, and steady frames wake nobody.
#include "sampler.hpp"

#include "../injected/preserving_errno.hpp"
#include "frame_watch.hpp"

#include <gputap/os/doorbell.hpp>
#include <gputap/os/file_locks.hpp>
#include <gputap/os/profiler_thread.hpp>

#include <future>

namespace gputap::stacks {
namespace {

std::int32_t own_tid() noexcept {
  static constinit thread_local std::int32_t tid = 0;
  static const int once = ::pthread_atfork(nullptr, nullptr, [] { tid = 0; });
  static_cast<void>(once);
  if (tid == 0) tid = static_cast<std::int32_t>(::syscall(SYS_gettid));
  return tid;
}

// Such a process keeps its memory from others of the same user.
bool is_dumpable() { return ::prctl(PR_GET_DUMPABLE) == 1; }

void report(std::string_view cause, std::string_view remedy) {
  detail::report_problem(
      detail::make_error(std::errc::not_supported, "sample call stacks", cause, remedy));
}

// It is never destroyed. Make it on its own thread, whose descriptors last as long as that does.
class sampler : timer_target {
 public:
  static sampler* open(const std::string& folder) {
    const std::string path =
        detail::concat(folder, "/", std::to_string(::getpid()), "-",
                       std::to_string(detail::monotonic_ns()), exchange_extension);
    const int bell =
        linux_kernel::open(detail::concat(folder, "/", bell_name).c_str(), O_RDWR | O_NONBLOCK);
    const int file =
        bell < 0 ? -1 : ::open64(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) return nullptr;  // `gputap record` has ended, or this is another user.
    // A page that the file system could not provide later would be a SIGBUS.
    const detail::write_signal_guard quiet;
    const int failure = ::posix_fallocate64(file, 0, sizeof(exchange));
    quiet.discard_signal_for(failure);
    detail::mapping memory =
        failure == 0 ? detail::mapping{sizeof(exchange), file, 0} : detail::mapping{};
    if (memory && detail::lock_for_writing(file)) return new sampler{std::move(memory), bell};
    ::unlink(path.c_str());
    report("there is no room for them in " + folder, "Free some space there");
    return nullptr;
  }

  // Returns how long to wait for the next step. Empty once the app's own threads have all ended.
  std::optional<std::uint64_t> step() {
    const std::uint64_t before_ns = detail::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const std::uint64_t now_ns = detail::monotonic_ns();
    std::uint64_t due_ns = now_ns + detail::ns_per_second / 4;
    is_resting_ = detail::current_session() == detail::session_state::idle || !is_dumpable();
    if (is_resting_) {
      watch_.rest(now_ns);
    } else {
      due_ns = watch_.step(now_ns, {frame_tid_, frame_cpu_, alarm_ns_});
    }
    if (watch_.take_has_handed_over()) linux_kernel::write(bell_.get(), "!", 1);
    if (std::exchange(checked_s_, now_ns / detail::ns_per_second) !=
            now_ns / detail::ns_per_second &&
        has_first_thread_ended() && !watch_.has_other_threads(now_ns)) {
      is_resting_ = true;
      watch_.rest(now_ns);
      return std::nullopt;
    }
    watch_.charge(now_ns, detail::clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    return due_ns - std::min(due_ns, detail::monotonic_ns());
  }

  void wait(std::uint64_t ns) { wake_.wait(ns); }

  void note_frame() noexcept {
    // Setting the timer is a system call, so very quick frames share one.
    constexpr std::uint64_t least_change_ns = 500'000;
    const std::uint64_t now_ns = detail::monotonic_ns();
    frames_.note_frame(now_ns);
    if (now_ns < armed_ns_.load(std::memory_order_relaxed) + least_change_ns || is_resting_) return;
    armed_ns_.store(now_ns, std::memory_order_relaxed);
    frame_tid_.store(own_tid(), std::memory_order_relaxed);
    frame_cpu_.store(::sched_getcpu(), std::memory_order_relaxed);
    const std::uint64_t delay_ns = frames_.watch_after_ns();
    alarm_ns_.store(now_ns + delay_ns, std::memory_order_relaxed);
    alarm_.set(delay_ns);
  }

  void note_call(const char* name, std::uint64_t begin_ns, std::uint64_t end_ns) noexcept {
    if (!is_resting_) watch_.running.sample_here(own_tid(), name, begin_ns, end_ns);
  }

 private:
  sampler(detail::mapping memory, int bell)
      : timer_target{on_alarm}, memory_{std::move(memory)}, bell_{bell} {
    ::madvise(memory_.data(), memory_.size(), MADV_DONTFORK);
    shared().word_bytes = sizeof(void*);
    if (sizeof(void*) == 4)
      read_memory(shared().vdso.data(), ::getauxval(AT_SYSINFO_EHDR), shared().vdso.size());
    shared().started_ns = detail::monotonic_ns();
    shared().pid = ::getpid();
  }

  static void on_alarm(timer_target& self, ucontext_t& /*interrupted*/,
                       std::uint64_t /*expiries*/) noexcept {
    const int before = errno;
    static_cast<sampler&>(self).wake_.ring();
    errno = before;
  }

  // It then has no working folder.
  static bool has_first_thread_ended() {
    std::string folder;
    return linux_kernel::readlink("/proc/self/cwd", folder) == -ENOENT;
  }

  exchange& shared() const { return *reinterpret_cast<exchange*>(memory_.data()); }

  detail::mapping memory_;
  detail::checked_descriptor bell_;
  frame_clock frames_;
  frame_watch watch_{shared(), frames_};
  detail::doorbell wake_;
  thread_timer alarm_{CLOCK_MONOTONIC, own_tid(), *this};
  std::atomic<std::uint64_t> armed_ns_{0};
  std::atomic<std::uint64_t> alarm_ns_{0};
  std::atomic<std::int32_t> frame_tid_{0};
  std::atomic<int> frame_cpu_{-1};
  std::atomic<bool> is_resting_{false};
  std::uint64_t checked_s_ = 0;
};

struct process_state {
  std::once_flag started;
  std::atomic<sampler*> running{nullptr};
};

process_state& state() noexcept { return detail::process_local<process_state>(); }

sampler* open_sampler(const std::string& folder) {
  if (!is_dumpable()) {
    report("the process is not dumpable, so its memory is private", "Use scopes in their place");
  } else if (!processor::is_supported || !install_timer_handler()) {
    report("that needs glibc, on x86 or 64-bit Arm", "Use scopes in their place");
  } else {
    return sampler::open(folder);
  }
  return nullptr;
}

void run(const std::string& folder, std::promise<void>& is_ready) {
  pthread_setname_np(pthread_self(), "gputap stacks");
  const detail::own_descriptor_table descriptors;
  sampler* own = nullptr;
  std::optional<std::uint64_t> wait_ns;
  const auto step = [&] {
    if (!detail::ran_without_throwing([&] { wait_ns = own->step(); }))
      wait_ns = detail::ns_per_second;
  };
  detail::ran_without_throwing([&] { own = open_sampler(folder); });
  if (own != nullptr) step();
  state().running = own;
  is_ready.set_value();
  for (; wait_ns; step()) own->wait(*wait_ns);
}

}  // namespace
}  // namespace gputap::stacks

using gputap::injected::preserving_errno;
using gputap::stacks::state;

void gputap_stacks_start() noexcept {
  const char* const folder = ::secure_getenv("GPUTAP_STACKS");
  if (folder == nullptr || folder[0] == '\0' || gputap::detail::active_recorder() == nullptr)
    return;
  preserving_errno([&] {
    std::call_once(state().started, [&] {
      const auto is_ready = std::make_shared<std::promise<void>>();
      const gputap::detail::profiler_thread detached{
          [is_ready, path = std::string{folder}] { gputap::stacks::run(path, *is_ready); }};
      is_ready->get_future().wait();
    });
  });
}

void gputap_stacks_frame() noexcept {
  if (auto* const running = state().running.load())
    preserving_errno([&] { running->note_frame(); });
}

void gputap_stacks_call(const char* name, std::uint64_t begin_ns, std::uint64_t end_ns) noexcept {
  if (auto* const running = state().running.load()) running->note_call(name, begin_ns, end_ns);
}
