// The owner's side of the hosted recording's table, and how a module becomes the owner.
#pragma once

#include <gputap/hosted/recording.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {
namespace hosted_entry {

// Runs `action`, which returns a `result<>` and may throw.
template <class Action>
void send_failure(const error_receiver& to, const char* operation, Action action) noexcept {
  const cancellation_block whole;
  const result<> outcome = catching(operation, action);
  if (outcome) return;
  const error& failure = outcome.error();
  to.receive(to.context, failure.code.value(), failure.operation.c_str(), failure.cause.c_str(),
             failure.remedy.c_str());
}

// For entries that return no failure. Only memory can run out, and the capture then says so.
template <class Action>
void with_trace(Action action) noexcept {
  const result<> outcome = catching("record the one-shot trace", [&]() -> result<> {
    action(process_local<planned_trace>());
    return {};
  });
  if (!outcome) report_problem(outcome.error());
}

template <bool NeedsOutput>
bool acquire(const error_receiver* receiver) noexcept {
  bool is_held = false;
  send_failure(*receiver, "start the profiler", [&]() -> result<> {
    const result<bool> acquired = process_local<hosted_recording>().acquire(NeedsOutput);
    is_held = acquired && *acquired;
    return acquired.detail_status();
  });
  return is_held;
}

inline void release() noexcept { process_local<hosted_recording>().release(); }

inline void arm_trace(const error_receiver* receiver) noexcept {
  send_failure(*receiver, "arm the one-shot trace",
               [] { return process_local<planned_trace>().arm(); });
}

inline bool follow_frame() noexcept {
  bool is_traced = false;
  with_trace([&](planned_trace& trace) { is_traced = trace.follow_frame(); });
  return is_traced;
}

// The last copy of the result destroys the fence. So does a failure to allocate, before it throws.
inline std::function<bool()> take_over(const batch_fence& fence) {
  const std::shared_ptr<void> context{fence.context, [destroy = fence.destroy](void* owned) {
                                        if (destroy != nullptr) destroy(owned);
                                      }};
  return [context, signaled = fence.signaled] {
    return signaled == nullptr || signaled(context.get());
  };
}

inline void flag_batch(const char* name, const batch_fence* fence) noexcept {
  with_trace([&](planned_trace& trace) {
    trace.flag(dynamic_name(name).text, take_over(*fence), fence_kind::drivers_batch);
  });
}

inline void await_work(const batch_fence* fence) noexcept {
  with_trace([&](planned_trace& trace) { trace.flag({}, take_over(*fence), fence_kind::awaited); });
}

inline void finish_trace() noexcept { process_local<planned_trace>().finish(); }

inline void* trace_object(std::uint64_t layout) noexcept {
  one_shot* shot = nullptr;
  with_trace([&](planned_trace& trace) {
    shot = trace.arm_if_due();
    if (layout == one_shot_layout || shot == nullptr) return;
    shot = nullptr;
    if (!trace.follow_frame()) return;
    report_problem(make_error(std::errc::not_supported, "share the one-shot trace",
                              "a module has another release of gputap or of the C++ library, so "
                              "the trace lacks its batches",
                              "Build the modules alike, or flag batches with gputap_flag_batch"));
  });
  return shot;
}

inline constexpr hosted_table table{.size = sizeof(hosted_table),
                                    .acquire = acquire<true>,
                                    .release = release,
                                    .arm_trace = arm_trace,
                                    .follow_frame = follow_frame,
                                    .flag_batch = flag_batch,
                                    .finish_trace = finish_trace,
                                    .trace_object = trace_object,
                                    .await_work = await_work,
                                    .acquire_always = acquire<false>};

}  // namespace hosted_entry

// The owner stays loaded for good, since the other modules call into it.
template <class Table>
GPUTAP_DETAIL_LOCAL const Table& find_or_become_owner() noexcept {
  if (const Table* const known = find_hosted_table()) return *known;
  const cancellation_block whole;
  session_claim::pin_module();
  session_claim::with_modules_locked([] {
    look_for_hosted_table();  // Another thread may have come first.
    if (__atomic_load_n(&this_module.hosted, __ATOMIC_ACQUIRE) != nullptr) return;
    const auto tell = [](module_slot& slot, const char* /*path*/) {
      __atomic_store_n(&slot.hosted, &hosted_entry::table, __ATOMIC_RELEASE);
    };
    for_each_slot(tell);
    tell(this_module, "");  // Even if its note has been stripped.
  });
  return *find_hosted_table();
}

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
