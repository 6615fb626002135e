// Times the calls into a driver that can hitch. A short one only adds to its thread's totals. A
// long one is a record of its own, and a scope.
#pragma once

#include "call_log.hpp"
#include "longest_label.hpp"

#include <gputap/core/scope_role.hpp>

namespace gputap::injected {

constexpr scope_role role_of(call_kind kind) {
  switch (kind) {
    case call_kind::compile: return scope_role::compile;
    case call_kind::upload: return scope_role::upload;
    case call_kind::readback: return scope_role::readback;
    case call_kind::allocate:
    case call_kind::swapchain: return scope_role::allocate;
  }
  return scope_role::work;
}

inline detail::name_origin origin_of(const driver_function& function) {
  return {nullptr, 0, static_cast<std::uint32_t>(role_of(function.kind)) + 1};
}

// A call that has just returned, on this thread.
struct ended_call {
  driver_function& function;
  call_bytes bytes;
  std::uint64_t ticks;
  bool holds_events;  // As it does if it is a scope already. Another could not nest with them.
  std::string (*label)(const void* with);
  const void* with;
};

// Every long call comes here, on its own thread. The caller keeps `errno`.
inline void record_long_call(const ended_call& call, std::int32_t tid, std::uint64_t begin_ns,
                             std::uint64_t end_ns) {
  driver_function& function = call.function;
  stack_sampler.call(function.name, begin_ns, end_ns);
  if (!call.holds_events) {
    detail::extend_scope(detail::constant_name(function.site, function.name, origin_of(function)),
                         end_ns - begin_ns);
  }
  detail::add_record(detail::driver_call{tid, function.name, function.kind, begin_ns, end_ns,
                                         call.bytes, call.label(call.with)});
}

// For a function's first call, and for any that may be long.
[[gnu::noinline, gnu::cold]] inline void end_call_slowly(thread_calls& thread,
                                                         const ended_call& call) {
  preserving_errno([&] {
    const std::uint64_t end_ns = detail::profiler_now_ns();
    const std::uint64_t length_ns = call_log::get().to_ns(thread, call.ticks);
    if (length_ns < detail::long_call_ns) {
      thread.add(call_log::get().number_of(call.function), call.ticks, call.bytes);
    } else if (length_ns <= end_ns) {
      record_long_call(call, thread.tid(), end_ns - length_ns, end_ns);
    }
  });
}

[[gnu::noinline, gnu::cold]] inline thread_calls* join_call_log() {
  if (detail::active_recorder() != nullptr) preserving_errno([] { call_log::get().join(); });
  return thread_calls::current();
}

// `make()` makes the app's call. `label()` gives the app's name for what it worked on, or an empty
// string, and is asked only after a long call.
template <class Make, class Label>
[[gnu::always_inline]] inline void time_driver_call(driver_function& function, call_bytes bytes,
                                                    Make make, const Label& label) {
  thread_calls* thread = thread_calls::current();
  if (thread == nullptr) thread = join_call_log();
  if (thread == nullptr) return make();
  const std::uint64_t* const position = thread->ring_position();
  const std::uint64_t begin = thread->ticks();
  make();
  const std::uint64_t ticks = std::max(thread->ticks(), begin) - begin;
  const std::uint32_t number = function.number.load(std::memory_order_relaxed);
  if (number != 0 && thread->is_surely_short(ticks)) [[likely]] {
    return thread->add(number, ticks, bytes);
  }
  const auto ask = [](const void* with) -> std::string {
    return (*static_cast<const Label*>(with))();
  };
  end_call_slowly(*thread,
                  {function, bytes, ticks, thread->ring_position() != position, ask, &label});
}

// As `start_recording`, and like it this may open files.
inline void start_recording_calls() noexcept {
  preserving_errno([] {
    start_recording();
    call_clock();
  });
}

}  // namespace gputap::injected
