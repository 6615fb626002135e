// Recording for code that has no `main`, such as a driver: the user's environment says whether to.
//
//   auto hold = gputap::environment_profiler::start();   // GPUTAP_OUTPUT=run-%p.gputap ./app
//
// docs/reference/library.md lists the variables. A set-user-ID program ignores them.
#pragma once

#include <gputap/hosted/holds.hpp>
#include <gputap/one_shot.hpp>

namespace gputap::inline v2 {

// One hold on the process's profiler. The first starts it, and it stops with the last, or when the
// process exits, whichever modules they are in. If the app has started its own, a hold joins that.
class environment_profiler {
 public:
  // Thread-safe. Without GPUTAP_OUTPUT it succeeds, and starts nothing.
  GPUTAP_DETAIL_LOCAL static result<environment_profiler> start() noexcept {
    const detail::hold_outcome hold = detail::acquire_hold();
    if (!hold.status) return result<environment_profiler>{hold.status};
    return environment_profiler{hold.is_held};
  }

  environment_profiler(environment_profiler&& other) noexcept
      : held_by_{std::exchange(other.held_by_, 0)} {}
  environment_profiler& operator=(environment_profiler&& other) noexcept {
    environment_profiler taken{std::move(other)};
    std::swap(held_by_, taken.held_by_);
    return *this;
  }

  // Ends a one-shot trace that is under way, and waits up to a second for its flagged batches.
  ~environment_profiler() {
    if (held_by_ == ::getpid()) detail::release_hold();
  }

  // Whether it started a profiler, or found one running.
  bool is_recording() const noexcept { return held_by_ != 0; }

  // Call it at the start of each frame, after GPUTAP_FRAME. Gives the trace that GPUTAP_ONE_SHOT
  // asks for, armed if this is its frame, or null if none is asked for. All modules share it, and
  // it lives as long as this hold. Thread-safe.
  one_shot* one_shot_for_frame() noexcept {
    if (!is_recording()) return nullptr;
    return static_cast<one_shot*>(
        detail::find_hosted_table()->trace_object(detail::one_shot_layout));
  }

 private:
  explicit environment_profiler(bool is_held) noexcept : held_by_{is_held ? ::getpid() : 0} {}

  int held_by_;  // The id of the process that took the hold, or 0. A forked child has no hold.
};

}  // namespace gputap::inline v2
