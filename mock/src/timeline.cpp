#include "timeline.hpp"

#include <algorithm>
#include <thread>

namespace gputap::inline v2::mock::internal {
namespace {

// Another thread may end a job early, by a reset, so a real wait looks again this often.
constexpr std::uint64_t longest_sleep_ns = 5'000'000;

}  // namespace

void timeline::schedule(virtual_clock::task task) {
  if (!task) return;
  const auto lock = state->lock();
  tasks_.emplace(state->time_ns, std::move(task));
}

bool timeline::pass(std::chrono::nanoseconds duration, const fence_state* awaited) {
  if (state->options.real_time) return pass_real(later(state->now_ns(), duration), awaited);
  const std::lock_guard my_turn{turn_};
  return pass_virtual(later(state->now_ns(), duration), awaited);
}

void timeline::spend(std::chrono::nanoseconds duration, std::atomic<std::uint64_t>& account) {
  pass(duration, nullptr);
  account += later(0, duration);
}

bool timeline::pass_real(std::uint64_t until_ns, const fence_state* awaited) {
  for (;;) {
    auto lock = state->lock();
    if (awaited != nullptr && awaited->signaled) return true;
    if (state->time_ns >= until_ns) return false;
    std::uint64_t wake_ns = until_ns;
    if (awaited != nullptr) {
      wake_ns = std::min({until_ns, state->next_event_ns(), state->time_ns + longest_sleep_ns});
    }
    const std::chrono::nanoseconds rest{wake_ns - state->time_ns};
    lock.unlock();
    std::this_thread::sleep_for(rest);
  }
}

bool timeline::pass_virtual(std::uint64_t until_ns, const fence_state* awaited) {
  for (;;) {
    // Declared before the lock: a task's destructor may call the kernel.
    decltype(tasks_)::node_type due;
    auto lock = state->lock();
    const std::uint64_t now_ns = state->time_ns;
    const std::uint64_t task_ns = tasks_.empty() ? never : tasks_.begin()->first;
    if (task_ns <= now_ns) {
      due = tasks_.extract(tasks_.begin());
      lock.unlock();
      const std::optional<std::uint64_t> next_ns = due.mapped()(now_ns);
      if (!next_ns) continue;
      lock.lock();
      due.key() = std::max(*next_ns, now_ns + 1);  // Or a task could stop time for good.
      tasks_.insert(std::move(due));
    } else if (awaited != nullptr && awaited->signaled) {
      return true;
    } else if (now_ns >= until_ns) {
      return false;
    } else {
      const std::uint64_t event_ns = awaited != nullptr ? state->next_event_ns() : never;
      state->run_until(std::min({until_ns, task_ns, event_ns}));
    }
  }
}

}  // namespace gputap::inline v2::mock::internal
