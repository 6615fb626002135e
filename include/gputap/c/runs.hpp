// C's start, stop, frames and one-shot traces. Each module counts its own starts, and leaves the
// rest to the keeper.
#pragma once

#include <gputap/c/driver_run.hpp>
#include <gputap/c/keeper.hpp>
#include <gputap/c/scopes.hpp>
#include <gputap/trigger.hpp>

namespace gputap::inline v2::detail {

// This module's side of the table, for when it is the keeper.
struct GPUTAP_DETAIL_LOCAL as_keeper {
  // For calls that return no failure. Only memory can run out, and then a trace is incomplete.
  template <class Action>
  static void attempt(Action action) noexcept {
    try {
      action();
    } catch (const std::exception& thrown) {
      if (recorder_table* const recorder = active_recorder()) {
        recorder->give_problem(recorder, "record the one-shot trace", thrown.what(),
                               "Check the process's limits (`ulimit -a`)");
      }
    }
  }

  static bool retain(error_text* why) noexcept {
    return succeeds("start the profiler", *why, [] { return driver_run::current().retain(); });
  }

  static void release() noexcept { driver_run::current().release(); }

  static bool arm(error_text* why) noexcept {
    return succeeds(driver_run::arming, *why, [] { return driver_run::current().arm(); });
  }

  static bool follow_frame() noexcept {
    bool is_traced = false;
    attempt([&] { is_traced = driver_run::current().follow_frame(); });
    return is_traced;
  }

  static void flag(const char* name, bool (*signaled)(void*), void* context,
                   void (*destroy)(void*)) noexcept {
    attempt([&] {
      const std::shared_ptr<void> fence{context, [destroy](void* owned) {
                                          if (destroy != nullptr) destroy(owned);
                                        }};
      driver_run::current().flag(dynamic_name(name).text, [fence, signaled] {
        return signaled == nullptr || signaled(fence.get());
      });
    });
  }

  static void finish_trace() noexcept {
    const cancellation_block whole;
    attempt([] { driver_run::current().finish_trace(); });
  }

  static constexpr keeper_table table{sizeof(keeper_table), retain, release,     arm,
                                      follow_frame,         flag,   finish_trace};
};

// This module's starts that await their stop.
GPUTAP_DETAIL_LOCAL inline std::atomic<std::uint32_t> starts_with_hold{0};
GPUTAP_DETAIL_LOCAL inline std::atomic<std::uint32_t> starts_without_hold{0};

inline bool take_one(std::atomic<std::uint32_t>& count) noexcept {
  std::uint32_t seen = count;
  while (seen != 0 && !count.compare_exchange_weak(seen, seen - 1)) continue;
  return seen != 0;
}

// NOLINTBEGIN(misc-definitions-in-headers): one file of each module includes this.

extern "C" bool gputap_start() {
  // With nothing to record, the module starts no thread and can still be unloaded.
  const char* const output = ::secure_getenv("GPUTAP_OUTPUT");
  const bool is_asked = active_recorder() != nullptr || (output != nullptr && output[0] != '\0');
  const bool holds = is_asked && keeper_or(as_keeper::table).retain(&latest_error);
  ++(holds ? starts_with_hold : starts_without_hold);
  return holds || !is_asked;
}

extern "C" void gputap_stop() {
  if (const keeper_table* const kept = keeper()) kept->finish_trace();
  if (!take_one(starts_without_hold) && take_one(starts_with_hold)) keeper()->release();
}

extern "C" void gputap_trigger() { gputap::trigger(); }

extern "C" gputap_frame gputap_begin_frame() {
  recorder_table* const recorder = active_recorder();
  if (recorder == nullptr) return {};
  const scope_token begun = recorder->begin_frame(recorder, &this_thread);
  if (const keeper_table* const kept = keeper()) kept->follow_frame();
  return {to_c(begun)};
}

extern "C" void gputap_end_frame(gputap_frame frame) {
  const scope_token begun = from_c(frame.detail);
  if (begun.ring != nullptr) begun.ring->recorder->end_frame(begun);
}

extern "C" bool gputap_arm_one_shot() {
  if (const keeper_table* const kept = keeper()) return kept->arm(&latest_error);
  return succeeds(driver_run::arming, latest_error, driver_run::nothing_to_arm);
}

extern "C" bool gputap_is_tracing() {
  const keeper_table* const kept = active_recorder() == nullptr ? nullptr : keeper();
  return kept != nullptr && kept->follow_frame();
}

extern "C" void gputap_flag_batch(const char* name, bool (*signaled)(void* context), void* context,
                                  void (*destroy)(void* context)) {
  if (gputap_is_tracing()) return keeper()->flag(name, signaled, context, destroy);
  if (destroy != nullptr) destroy(context);
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace gputap::inline v2::detail
