// Samples threads while they run. A timer on a thread's CPU clock has it copy its own stack. Such a
// timer fires only as the thread returns to user code, so it never interrupts a system call, and
// time in the kernel goes to the call or the instruction that caused it.
#pragma once

#include "processor.hpp"
#include "stack_bounds.hpp"
#include "timer_signal.hpp"

#include <gputap/os/mapping.hpp>
#include <gputap/os/thread_reader.hpp>

#include <sys/utsname.h>

namespace gputap::stacks {

// CPU timers fire only on the scheduler's tick, which is this long on many kernels.
inline constexpr std::uint64_t sample_period_ns = 4'000'000;

// It is never destroyed. `sample_here` is for any thread, and the rest for the sampler's.
class running_threads {
 public:
  explicit running_threads(exchange& shared) : shared_{shared} {}

  // Call it with the threads that have run lately. It forgets those that have ended. Some room is
  // kept for those in `wanted`, however many others there are.
  void update(std::span<const thread_status> active, std::span<const std::int32_t> wanted,
              const detail::thread_reader& reader) {
    for (sampled_thread& thread : threads_) {
      if (thread.tid == 0 || detail::clock_ns(detail::thread_clock(thread.tid)) != 0) continue;
      thread.timer.reset();
      thread.is_on = false;
      thread.tid = 0;
    }
    std::optional<memory_map> map;
    for (const thread_status& status : active) {
      if (sampled_thread* const known = find(status.tid)) {
        if (!known->is_on && known->name.view() != status.name) known->name.set(status.name);
        continue;
      }
      sampled_thread* const added = find(0);
      if (added == nullptr) return;
      if (added >= &threads_[most_unwanted] && std::ranges::count(wanted, status.tid) == 0)
        continue;
      if (!reader.may_read()) return;
      if (!map) map = memory_map::of_this_process();
      added->shared = &shared_;
      added->stack = map->stack_of(status.tid);
      added->name.set(status.name);
      added->tid = status.tid;
    }
  }

  void sample_only(std::span<const std::int32_t> tids) {
    for (sampled_thread& thread : threads_) {
      const bool is_wanted = thread.tid != 0 && std::ranges::count(tids, thread.tid.load()) != 0;
      if (is_wanted == thread.is_on || !is_safe_) continue;
      if (!thread.signal_stack) thread.signal_stack = make_signal_stack();
      if (!thread.timer) thread.timer.emplace(detail::thread_clock(thread.tid), thread.tid, thread);
      thread.is_on = is_wanted;
      thread.timer->set(is_wanted ? sample_period_ns / 2 : 0, sample_period_ns);
    }
  }

  // For a thread that this does not know yet, it does nothing.
  [[gnu::noinline]] void sample_here(std::int32_t tid, const char* call, std::uint64_t begin_ns,
                                     std::uint64_t end_ns) noexcept {
    const sampled_thread* const thread = find(tid);
    slot* const taken = thread == nullptr
                            ? nullptr
                            : take_sample(*thread, begin_ns, end_ns, processor::registers_here());
    if (taken == nullptr) return;
    taken->sample.kind = detail::sample_kind::driver_call;
    taken->sample.call.set(call);
    taken->state = slot_state::ready;
  }

 private:
  static constexpr std::size_t most_threads = 256;
  static constexpr std::size_t most_unwanted = 160;
  static constexpr std::size_t signal_stack_bytes = std::size_t{256} << 10;
  static constexpr std::size_t guard_bytes = std::size_t{64} << 10;

  struct sampled_thread : timer_target {
    sampled_thread() : timer_target{on_timer} {}

    std::atomic<std::int32_t> tid{0};  // Stored after the next three. 0 while it is nobody's.
    exchange* shared = nullptr;
    address_range stack{};
    fixed_text<16> name{};
    detail::mapping signal_stack;
    std::optional<thread_timer> timer;
    bool is_on = false;
  };

  static bool has_safe_timers() {
    utsname system{};
    ::uname(&system);
    std::string_view release = system.release;
    const int major = detail::parse_number<int>(detail::take_until(release, '.')).value_or(0);
    const std::string_view minor = release.substr(0, release.find_first_not_of("0123456789"));
    return processor::kernel_version{major, detail::parse_number<int>(minor).value_or(0)} >=
           processor::first_safe_kernel;
  }

  // A child that forks from a handler on it needs its contents.
  static detail::mapping make_signal_stack() {
    detail::mapping made{guard_bytes + signal_stack_bytes};
    if (made) ::madvise(made.data(), made.size(), MADV_KEEPONFORK);
    if (made) ::mprotect(made.data(), guard_bytes, PROT_NONE);
    return made;
  }

  static void on_timer(timer_target& target, ucontext_t& interrupted,
                       std::uint64_t expiries) noexcept {
    const auto& thread = static_cast<const sampled_thread&>(target);
    // The kernel takes this setting as the handler returns. From then on samples need no room on
    // the app's stack, which may be a fiber's small one, or broken.
    if (interrupted.uc_stack.ss_size == 0 && thread.signal_stack)
      interrupted.uc_stack = {thread.signal_stack.data() + guard_bytes, 0, signal_stack_bytes};
    const std::uint64_t now_ns = handler_now_ns();
    slot* const taken = take_sample(thread, now_ns - std::min(now_ns, expiries * sample_period_ns),
                                    now_ns, processor::registers_in(interrupted));
    if (taken == nullptr) return;
    taken->sample.descriptor = processor::argument_of_call(interrupted);
    taken->state = slot_state::ready;
  }

  // The slot is still held. Null if there was none.
  static slot* take_sample(const sampled_thread& thread, std::uint64_t begin_ns,
                           std::uint64_t end_ns, const registers& at) noexcept {
    slot* const into = thread.shared->take_slot(end_ns);
    if (into == nullptr) return nullptr;
    raw_sample& sample = into->sample;
    sample.kind = detail::sample_kind::running;
    sample.tid = thread.tid;
    sample.begin_ns = begin_ns;
    sample.end_ns = end_ns;
    sample.at = at;
    sample.descriptor = -1;
    sample.holder = 0;
    sample.thread = thread.name;
    sample.call.bytes[0] = sample.activity.bytes[0] = '\0';
    sample.path.bytes[0] = sample.code_file.bytes[0] = '\0';
    sample.stack_bytes = static_cast<std::uint32_t>(
        thread.stack.holds(at.sp)
            ? std::min<std::uint64_t>(thread.stack.end - at.sp, copied_stack_bytes)
            : 0);
    processor::copy_stack(thread.shared->stack_of(*into), at.sp, sample.stack_bytes);
    return into;
  }

  sampled_thread* find(std::int32_t tid) noexcept {
    const auto found =
        std::ranges::find_if(threads_, [&](const sampled_thread& one) { return one.tid == tid; });
    return found == threads_.end() ? nullptr : &*found;
  }

  exchange& shared_;
  const bool is_safe_ = has_safe_timers();
  std::array<sampled_thread, most_threads> threads_;
};

}  // namespace gputap::stacks
