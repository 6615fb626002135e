// Finds the waits that no single call shows: loops that poll a fence or a query until it is done.
//
//   | work |ask|ask|  sleep  |ask|  sleep  |ask| work |ask| work |ask|
//          <------------- one scope ----------->
//
// Whether an ask was part of a loop shows only afterwards, and a loop may give up after any. So no
// scope is ever left open: each ask extends a closed one up to its own end.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

#include <algorithm>

namespace gputap::injected {

// A wait that is shorter is not worth a scope.
inline constexpr std::uint64_t shortest_wait_ns = 20'000;

// For a call that mostly answers at once, and may be made thousands of times a frame.
template <class Call>
void time_if_it_waits(const detail::given_name& name, Call call) {
  const std::uint64_t begin_ns = detail::profiler_now_ns();
  call();
  const std::uint64_t end_ns = detail::profiler_now_ns();
  if (begin_ns != 0 && end_ns >= begin_ns + shortest_wait_ns) {
    detail::extend_scope(name, end_ns - begin_ns);
  }
}

// One thread's polls. It follows one subject at a time, which any loop over a few comes back to.
class poll_watch {
 public:
  using cpu_clock = std::uint64_t (*)();

  constexpr explicit poll_watch(cpu_clock cpu_ns = thread_cpu_ns) noexcept : cpu_ns_{cpu_ns} {}

  static poll_watch& of_this_thread() noexcept {
    static constinit thread_local poll_watch own;
    return own;
  }

  // `ask()` makes the app's call about `subject`, and is true unless the answer is "not yet".
  template <class Ask>
  void poll(const detail::given_name& name, std::uint64_t subject, Ask ask) {
    if (detail::active_recorder() == nullptr || passes_over(subject)) {
      return static_cast<void>(ask());
    }
    const std::uint64_t asked_ns = detail::profiler_now_ns();
    if (loop_.asks == 0 || !has_only_waited(asked_ns)) loop_ = {subject, asked_ns};
    const bool is_done = ask();
    const std::uint64_t answered_ns = detail::profiler_now_ns();
    const std::uint64_t length_ns = since(loop_.begin_ns, answered_ns);
    if (++loop_.asks >= fewest_asks &&
        length_ns >= (is_done ? shortest_wait_ns : shortest_unanswered_ns)) {
      detail::extend_scope(name, length_ns);
    }
    position_ = ring_position();
    if (is_done) {
      loop_ = {};
      return;
    }
    loop_.others = 0;
    loop_.credit_ns += since(asked_ns, answered_ns) / 2;
    loop_.left_cpu_ns = cpu_ns_();
    loop_.left_ns = detail::profiler_now_ns();
  }

  // For an `ask`: whether it may be a later turn of a loop.
  bool is_following(std::uint64_t subject) const noexcept {
    return loop_.asks != 0 && loop_.subject == subject;
  }
  bool is_following_another(std::uint64_t subject) const noexcept {
    return loop_.asks != 0 && loop_.subject != subject;
  }

 private:
  static constexpr std::uint64_t fewest_asks = 4;
  // An app may check one fence for each of its buffers in turn, and is not waiting for it.
  static constexpr std::uint64_t shortest_unanswered_ns = 500'000;
  // From an answer to the next ask in a loop that spins or yields.
  static constexpr std::uint64_t longest_turn_ns = 2'000;
  // A loop that has proved itself may also back off, or be preempted.
  static constexpr std::uint64_t longest_sleep_ns = 2'500'000;
  static constexpr std::uint64_t longest_pause_ns = 20'000'000;
  // What a sleep's system call, or an interrupt, may take of the thread's CPU time.
  static constexpr std::uint64_t most_credit_ns = 50'000;
  // How many asks about other subjects a turn may hold, and what each may take.
  static constexpr std::uint64_t most_others = 15;
  static constexpr std::uint64_t other_ask_ns = 5'000;

  struct loop {
    std::uint64_t subject = 0;
    std::uint64_t begin_ns = 0;
    std::uint64_t asks = 0;
    std::uint64_t others = 0;  // Since the latest ask about `subject`.
    std::uint64_t left_ns = 0;
    std::uint64_t left_cpu_ns = 0;
    std::uint64_t credit_ns = 0;  // CPU time that it may use between asks: half of what it idled.
  };

  static std::uint64_t thread_cpu_ns() { return detail::clock_ns(CLOCK_THREAD_CPUTIME_ID); }
  static std::uint64_t since(std::uint64_t from, std::uint64_t to) {
    return to - std::min(from, to);
  }

  // It moves with each event that the thread records.
  static const std::uint64_t* ring_position() {
    return __atomic_load_n(&detail::this_thread.ring->next, __ATOMIC_RELAXED);
  }

  // Any event ends a loop, so its scope nests with all others. A subject that does not come back
  // gives way to the latest, which is waited for twice as long.
  bool passes_over(std::uint64_t subject) {
    if (ring_position() != position_) {
      loop_ = {};
      patience_ = 0;
    }
    if (loop_.asks == 0 || subject == loop_.subject) return false;
    if (++loop_.others <= patience_) return true;
    patience_ = std::min(2 * patience_ + 1, most_others);
    loop_ = {};
    return false;
  }

  bool has_only_waited(std::uint64_t now_ns) {
    const std::uint64_t gap_ns = since(loop_.left_ns, now_ns);
    if (gap_ns > (loop_.asks < fewest_asks ? longest_sleep_ns : longest_pause_ns)) return false;
    const std::uint64_t asking_ns = loop_.others * other_ask_ns;
    const std::uint64_t work_ns =
        gap_ns <= longest_turn_ns + asking_ns
            ? 0
            : since(asking_ns, std::min(gap_ns, since(loop_.left_cpu_ns, cpu_ns_())));
    const std::uint64_t credit_ns =
        std::min(loop_.credit_ns + (gap_ns - work_ns) / 2, most_credit_ns);
    loop_.credit_ns = since(work_ns, credit_ns);
    return work_ns <= credit_ns;
  }

  cpu_clock cpu_ns_;
  loop loop_;
  std::uint64_t patience_ = 0;
  const std::uint64_t* position_ = nullptr;
};

}  // namespace gputap::injected
