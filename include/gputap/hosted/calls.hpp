// How any module reaches the hosted recording, whether or not it holds it.
#pragma once

#include <gputap/core/exceptions.hpp>
#include <gputap/hosted/table.hpp>
#include <gputap/record/scopes/modules.hpp>

namespace gputap::inline v2::detail {

// Copies the owner's table to this module's slot, from any slot that has it.
GPUTAP_DETAIL_LOCAL inline void look_for_hosted_table() noexcept {
  for_each_slot([](const module_slot& slot, const char* /*path*/) {
    if (const hosted_table* const found = __atomic_load_n(&slot.hosted, __ATOMIC_ACQUIRE)) {
      __atomic_store_n(&this_module.hosted, found, __ATOMIC_RELEASE);
    }
  });
}

// Null until some module has asked to record. A module looks once; a later owner writes to its
// slot.
GPUTAP_DETAIL_LOCAL inline const hosted_table* find_hosted_table() noexcept {
  static bool has_looked = false;
  if (!__atomic_load_n(&has_looked, __ATOMIC_ACQUIRE)) {
    look_for_hosted_table();
    __atomic_store_n(&has_looked, true, __ATOMIC_RELEASE);
  }
  return __atomic_load_n(&this_module.hosted, __ATOMIC_ACQUIRE);
}

// Runs `call(receiver)`, and returns the failure that the receiver was given, if any.
template <class Call>
GPUTAP_DETAIL_LOCAL result<> receive_error(Call call) noexcept {
  const auto receive = [](void* context, int code, const char* operation, const char* cause,
                          const char* remedy) noexcept {
    *static_cast<result<>*>(context) = catching(operation, [&]() -> result<> {
      return make_error(static_cast<std::errc>(code), operation, cause, remedy);
    });
  };
  result<> outcome;
  const error_receiver receiver{receive, &outcome};
  call(&receiver);
  return outcome;
}

inline error nothing_to_arm() {
  return make_error(std::errc::operation_not_permitted, "arm the one-shot trace",
                    "gputap_start holds no running profiler",
                    "Set GPUTAP_OUTPUT, and call gputap_start first");
}

// These four do what the table's entries of the same names do, and nothing if there is no owner.

GPUTAP_DETAIL_LOCAL inline bool follow_frame() noexcept {
  const hosted_table* const hosted = active_recorder() == nullptr ? nullptr : find_hosted_table();
  return hosted != nullptr && hosted->follow_frame();
}

GPUTAP_DETAIL_LOCAL inline void flag_batch(const char* name, const batch_fence& fence) noexcept {
  if (follow_frame()) return find_hosted_table()->flag_batch(name, &fence);
  if (fence.destroy != nullptr) fence.destroy(fence.context);
}

// `has_finished()` is copied, and is called on the polling thread.
template <class HasFinished>
GPUTAP_DETAIL_LOCAL void await_work(const HasFinished& has_finished) noexcept {
  if (!follow_frame() || find_hosted_table()->size <= offsetof(hosted_table, await_work)) return;
  ran_without_throwing([&] {
    const batch_fence fence{[](void* own) -> bool { return (*static_cast<HasFinished*>(own))(); },
                            [](void* own) { delete static_cast<HasFinished*>(own); },
                            std::make_unique<HasFinished>(has_finished).release()};
    find_hosted_table()->await_work(&fence);
  });
}

GPUTAP_DETAIL_LOCAL inline void finish_trace() noexcept {
  if (const hosted_table* const hosted = find_hosted_table()) hosted->finish_trace();
}

}  // namespace gputap::inline v2::detail
