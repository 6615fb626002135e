// Lets a machine's time pass, and runs the tasks scheduled on its clock.
//
// Tasks usually own a kernel, which owns the state. They are kept here, apart from the state, so
// that an unfinished one makes no cycle of owners.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/mock/machine.hpp>

#include "machine_state.hpp"
#include "threads.hpp"

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace gputap::inline v2::mock::internal {

class timeline {
 public:
  explicit timeline(const machine_options& options)
      : state{std::make_shared<machine_state>(options)} {}

  const std::shared_ptr<machine_state> state;
  thread_table threads;

  // Call these without the machine's lock.
  void schedule(virtual_clock::task task);

  // Stops early, and returns true, once `awaited` has signalled. It may be null.
  bool pass(std::chrono::nanoseconds duration, pastime how, const fence_state* awaited = nullptr);

  // Sleeps until a driver's thread is done, at that time. It may be past.
  void wait_for_thread(std::uint64_t until_ns);

  // Waits as the job's driver would. False after `timeout`.
  bool wait_for_fence(const fence_state& awaited, std::chrono::nanoseconds timeout);

 private:
  bool pass_until(std::uint64_t until_ns, pastime how, const fence_state* awaited);
  bool pass_real(std::uint64_t until_ns, const fence_state* awaited);
  bool pass_virtual(std::uint64_t until_ns, const fence_state* awaited);

  // Held while virtual time moves, so that it stands still during a task. Taken before the
  // machine's lock. A task may move time itself.
  std::recursive_mutex turn_;
  bool is_passing_ = false;                                  // Under `turn_`.
  std::multimap<std::uint64_t, virtual_clock::task> tasks_;  // Under the machine's lock.
};

// Makes the public handles, and sees into them.
struct access {
  template <class Handle, class State>
  static Handle make(const std::shared_ptr<timeline>& time, std::shared_ptr<State> state) {
    Handle handle;
    handle.timeline_ = time;
    handle.state_ = std::move(state);
    return handle;
  }
  static gpu make_gpu(const machine& host, device& unit) { return {host, unit}; }
  static device& device_of(const gpu& handle) { return *handle.device_; }

  template <class Handle>
  static const std::shared_ptr<timeline>& timeline_of(const Handle& handle) {
    return handle.timeline_;
  }
  template <class Handle>
  static const auto& state_of(const Handle& handle) {
    return handle.state_;
  }
};

// As device::submit takes them. Those that have no job are left out.
std::vector<std::shared_ptr<fence_state>> states_of(const std::shared_ptr<timeline>& time,
                                                    const std::vector<fence>& fences);

}  // namespace gputap::inline v2::mock::internal
