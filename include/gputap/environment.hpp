// Recording for code that has no `main`, such as a driver: the user's environment says whether to.
//
//   auto hold = gputap::environment_profiler::start();   // GPUTAP_OUTPUT=run-%p.gputap ./app
//
// docs/environment.md lists the variables. A set-user-ID program ignores them.
#pragma once

#include <gputap/discovery.hpp>
#include <gputap/hosted/environment_run.hpp>
#include <gputap/one_shot.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

namespace gputap::inline v2 {

namespace detail {
class driver_run;
}

// One hold on the process's profiler. The first starts it, and it stops with the last, or when the
// process exits, whichever modules they are in. If the app has started its own, a hold joins that.
class environment_profiler {
 public:
  // Thread-safe. Without GPUTAP_OUTPUT it succeeds, and starts nothing.
  GPUTAP_DETAIL_LOCAL static result<environment_profiler> start() noexcept {
    const detail::cancellation_block whole;
    return detail::catching("start the profiler", open);
  }

  environment_profiler(environment_profiler&& other) noexcept { swap(other); }
  environment_profiler& operator=(environment_profiler&& other) noexcept {
    environment_profiler{std::move(other)}.swap(*this);
    return *this;
  }
  ~environment_profiler() {
    shot_.reset();
    if (recorder_ != nullptr && pid_ == ::getpid()) recorder_->release(recorder_, retained_);
  }

  // Whether it started a profiler, or found one running.
  bool is_recording() const noexcept { return recorder_ != nullptr; }

  // Call it at the start of each frame, after GPUTAP_FRAME. Gives the trace that GPUTAP_ONE_SHOT
  // asks for, armed if this is its frame, or null if none is asked for. Thread-safe.
  one_shot* one_shot_for_frame() noexcept {
    if (shot_ == nullptr) return nullptr;
    std::uint64_t wanted = current_frame().number;
    if (wanted != 0 && shot_->frame.compare_exchange_strong(wanted, 0)) {
      const result<> armed =
          detail::catching("arm the one-shot trace", [&] { return shot_->trace.arm(); });
      if (!armed) detail::report_problem(armed.error());
    }
    return &shot_->trace;
  }

 private:
  friend detail::driver_run;

  struct planned_shot {
    planned_shot(any_source sources, std::uint64_t number)
        : trace{std::move(sources)}, frame{number} {}

    one_shot trace;
    std::atomic<std::uint64_t> frame;  // 0 once it has been armed.
  };

  environment_profiler() = default;

  GPUTAP_DETAIL_LOCAL static result<environment_profiler> open() {
    const result<detail::environment_settings> settings =
        detail::settings_reader{::secure_getenv}.read();
    if (!settings) return settings.error();
    environment_profiler hold;
    hold.wanted_ = settings->sources;
    if (!hold.join() && !settings->options.output.empty()) {
      any_source sources = detail::sources_for(settings->options, linux_kernel{});
      if (!settings->sources.empty()) sources.add(hold.chosen());
      const auto when = settings->sources.empty() ? detail::sampling::while_events_arrive
                                                  : detail::sampling::always;
      const result<std::uint64_t> started =
          detail::environment_run::start(*settings, std::move(sources), when);
      if (started) {
        hold.recorder_ = detail::module_recorder;
        hold.retained_ = *started;
      } else if (!hold.join_rival(started.error())) {
        return started.error();
      }
    }
    if (hold.is_recording() && settings->one_shot_frame != 0) {
      // The capture has begun, so this can no longer fail the start.
      const result<> planned = detail::catching("plan the one-shot trace", [&]() -> result<> {
        hold.plan_shot(settings->one_shot_frame);
        return {};
      });
      if (!planned) detail::report_problem(planned.error());
    }
    return hold;
  }

  // What GPUTAP_SOURCES names. The profiler and the trace share it, since some sources are
  // exclusive.
  shared_source chosen() {
    if (!chosen_) chosen_ = share(select_anywhere(wanted_));
    return *chosen_;
  }

  void plan_shot(std::uint64_t frame) {
    any_source polled = wanted_.empty() ? device_sources() : any_source{chosen()};
    if (wanted_.empty() && !amdgpu_idle_flags{}.counters().empty()) polled.add(amdgpu_idle_flags{});
    shot_ = std::make_unique<planned_shot>(std::move(polled), frame);
  }

  // A forked child's slots still name its parent's run, but none holds the claim.
  GPUTAP_DETAIL_LOCAL bool join() noexcept {
    bool is_claimed = __atomic_load_n(&detail::this_module.claimed, __ATOMIC_ACQUIRE) != 0;
    detail::for_each_slot([&](const detail::module_slot& slot, const char* /*path*/) {
      is_claimed |= __atomic_load_n(&slot.claimed, __ATOMIC_ACQUIRE) != 0;
    });
    recorder_ = is_claimed ? detail::active_recorder() : nullptr;
    if (recorder_ != nullptr) retained_ = recorder_->retain(recorder_);
    return recorder_ != nullptr;
  }

  // Another thread may be starting one at the same moment.
  GPUTAP_DETAIL_LOCAL bool join_rival(const error& refusal) noexcept {
    if (refusal != detail::session_claim::refusal()) return false;
    for (int waited_ms = 0; waited_ms < 1000 && !join(); ++waited_ms) {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    return is_recording();
  }

  void swap(environment_profiler& other) noexcept {
    std::swap(pid_, other.pid_);
    std::swap(recorder_, other.recorder_);
    std::swap(retained_, other.retained_);
    wanted_.swap(other.wanted_);
    chosen_.swap(other.chosen_);
    shot_.swap(other.shot_);
  }

  int pid_ = ::getpid();
  detail::recorder_table* recorder_ = nullptr;
  std::uint64_t retained_ = 0;
  std::vector<std::string> wanted_;
  std::optional<shared_source> chosen_;
  std::unique_ptr<planned_shot> shot_;
};

}  // namespace gputap::inline v2
