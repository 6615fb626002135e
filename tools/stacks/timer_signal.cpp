#include "timer_signal.hpp"

#include <gputap/core/clock.hpp>

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace gputap::stacks {
namespace {

constexpr int timer_signal = 33;

using signal_handler = void (*)(int, siginfo_t*, void*);

// The kernel's `struct sigaction`, since the C library's `sigaction` refuses this signal.
struct kernel_action {
  signal_handler handler;
  unsigned long flags;
  void (*restorer)();
  std::uint64_t blocked;
};

signal_handler c_librarys_handler = nullptr;

// It is found as this library loads. Later, the thread that waits for the sampler to start may hold
// the loader's lock, as a library's constructor does.
const auto c_librarys_clock = [] {
  void* const c_library = ::dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
  return reinterpret_cast<decltype(&clock_gettime)>(
      c_library == nullptr ? nullptr : ::dlsym(c_library, "clock_gettime"));
}();

void handle(int number, siginfo_t* info, void* context) {
  if (info->si_code != SI_TIMER) return c_librarys_handler(number, info, context);
  auto& target = *static_cast<timer_target*>(info->si_value.sival_ptr);
  target.fire(target, *static_cast<ucontext_t*>(context),
              1 + static_cast<std::uint64_t>(std::max(info->si_overrun, 0)));
}

bool exchange_action(const kernel_action* next, kernel_action* before) {
  return ::syscall(SYS_rt_sigaction, timer_signal, next, before, sizeof next->blocked) == 0;
}

timespec time_of(std::uint64_t ns) {
  return {static_cast<time_t>(ns / detail::ns_per_second),
          static_cast<long>(ns % detail::ns_per_second)};
}

}  // namespace

bool install_timer_handler() {
  kernel_action action{};
  if (!exchange_action(nullptr, &action) || (action.flags & SA_SIGINFO) == 0) return false;
  if (action.handler == handle) return true;  // As in a forked child.
  c_librarys_handler = action.handler;
  action = {handle, action.flags | SA_ONSTACK | SA_RESTART, action.restorer, ~std::uint64_t{0}};
  return c_librarys_clock != nullptr && exchange_action(&action, nullptr);
}

std::uint64_t handler_now_ns() noexcept {
  timespec now{};
  c_librarys_clock(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * detail::ns_per_second +
         static_cast<std::uint64_t>(now.tv_nsec);
}

thread_timer::thread_timer(clockid_t clock, std::int32_t tid, timer_target& target) noexcept {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = timer_signal;
  event.sigev_value.sival_ptr = &target;
  event._sigev_un._tid = tid;
  if (timer_t id{}; ::timer_create(clock, &event, &id) == 0) id_ = id;
}

thread_timer::~thread_timer() {
  if (id_) ::timer_delete(*id_);
}

void thread_timer::set(std::uint64_t delay_ns, std::uint64_t period_ns) const noexcept {
  const itimerspec times{time_of(period_ns), time_of(delay_ns)};
  if (id_) ::timer_settime(*id_, 0, &times, nullptr);
}

}  // namespace gputap::stacks
