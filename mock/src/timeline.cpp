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

bool timeline::pass(std::chrono::nanoseconds duration, pastime how, const fence_state* awaited) {
  std::unique_lock my_turn{turn_, std::defer_lock};
  if (!state->options.real_time) my_turn.lock();  // The duration counts from the start of the turn.
  return pass_until(later(state->now_ns(), duration), how, awaited);
}

void timeline::wait_for_thread(std::uint64_t until_ns) {
  if (until_ns > state->now_ns()) pass_until(until_ns, pastime::waiting_for_thread, nullptr);
}

bool timeline::wait_for_fence(const fence_state& awaited, std::chrono::nanoseconds timeout) {
  const auto arrives_ns = [&] {
    const auto lock = state->lock();
    return awaited.arrives_ns;
  };
  if (arrives_ns() == never) awaited.flush();
  const std::uint64_t now_ns = state->now_ns();
  const std::uint64_t sent_ns = std::clamp(arrives_ns(), now_ns, later(now_ns, timeout));
  wait_for_thread(sent_ns);
  return pass(timeout - std::chrono::nanoseconds{sent_ns - now_ns},
              awaited.is_spun_on ? pastime::running : pastime::asleep_on_fence, &awaited);
}

bool timeline::pass_until(std::uint64_t until_ns, pastime how, const fence_state* awaited) {
  if (state->options.real_time) return pass_real(until_ns, awaited);
  const std::lock_guard my_turn{turn_};
  // A task stands for another thread, so the app's goes on with what it was doing.
  if (is_passing_) return pass_virtual(until_ns, awaited);

  struct passing {  // It ends also if a task throws.
    timeline& time;
    ~passing() {
      time.threads.end(time.state->now_ns());
      time.is_passing_ = false;
    }
  };
  const passing call{*this};
  is_passing_ = true;
  threads.begin(how, state->now_ns(), std::max(until_ns, state->now_ns()));
  return pass_virtual(until_ns, awaited);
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

std::vector<std::shared_ptr<fence_state>> states_of(const std::shared_ptr<timeline>& time,
                                                    const std::vector<fence>& fences) {
  std::vector<std::shared_ptr<fence_state>> states;
  for (const fence& each : fences) {
    if (!access::state_of(each)) continue;
    states.push_back(access::timeline_of(each) == time ? access::state_of(each) : nullptr);
  }
  return states;
}

}  // namespace gputap::inline v2::mock::internal
