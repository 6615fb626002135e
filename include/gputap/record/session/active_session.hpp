// One session from its start to its stop: what a `profiler` holds. The arrows are calls of
// `shared_collector`. The driver is a `collector_thread`, or else a virtual clock's schedule.
//
//   start --> PREPARED --- commit fails ---> gone, with every file as it was
//                |         (Scopes record already, but only into memory.)
//              commit
//                v
//            RECORDING <-> step, by the driver --- a limit is reached, or a write fails --+
//                |                                                                        |
//              close, by `stop`                                                           |
//                v                                                                        v
//             CLOSED ----- finish, by the driver, while `stop` is in await ---------> FINISHED
//                |                                                                        ^
//              await gives up: the disk has taken nothing for `stall_timeout`             |
//                v                                                                        |
//             STALLED ---- finish, on the detached thread, if the write ever returns -----+
//
// With a schedule there is no thread, so `stop` calls finish itself and awaits nothing.
#pragma once

#include <gputap/record/session/collector_thread.hpp>
#include <gputap/record/session/session_control.hpp>

namespace gputap::inline v2::detail {

class GPUTAP_DETAIL_LOCAL active_session final : public session_control {
 public:
  // All that can fail comes before `commit`, which replaces an existing capture.
  static started_session start(const profiler_options& options, any_source sources, sampling when,
                               bool needs_crash_ring = true) {
    if (const result<> valid = check_options(options); !valid) return valid.error();
    if (options.flight) {
      const result<> usable = flight_recorder::check_output(options.output);
      if (!usable) return usable.error();
    }
    result<session_claim> claim = session_claim::take();
    if (!claim) return claim.error();
    const auto clock = std::make_shared<const tick_clock>(options.clock);
    result<capture_sink> sink = capture_sink::open(options, *clock);
    if (!sink && !needs_crash_ring) {
      profiler_options without = options;
      without.crash_ring.clear();
      sink = capture_sink::open(without, *clock);
    }
    if (!sink) return sink.error();

    const auto work = std::make_shared<shared_collector>(std::make_unique<collector>(
        *std::move(claim), *std::move(sink), std::move(sources), when, options, clock));
    auto session = std::make_unique<active_session>(work);
    if (options.clock.schedule) {
      options.clock.schedule([work](std::uint64_t now_ns) { return work->step(now_ns); });
    } else {
      session->thread_.emplace(work, clock);
    }
    if (const result<> committed = work->commit(); !committed) return committed.error();
    return std::unique_ptr<session_control>{std::move(session)};
  }

  explicit active_session(std::shared_ptr<shared_collector> work) noexcept
      : collector_{std::move(work)} {}
  ~active_session() override {
    const cancellation_block whole;
    end();
    thread_.reset();
    collector_.reset();
  }

  result<> stop() noexcept override {
    const cancellation_block whole;
    if (!can_stop_here()) {
      return catching("stop the profiler", []() -> result<> {
        return make_error(std::errc::resource_deadlock_would_occur, "stop the profiler",
                          "the caller is inside the profiler",
                          "Do not stop it from a source, a clock or a signal handler");
      });
    }
    end();
    return collector_->outcome();
  }

  std::vector<error> problems() const override { return collector_->problems(); }
  std::vector<std::string> saved() const override { return collector_->saved(); }

  bool can_stop_here() const noexcept override {
    return !reentry_guard{}.is_reentry() && !(thread_ && thread_->is_current());
  }

 private:
  void end() noexcept {
    const std::lock_guard one_at_a_time{stopping_};
    if (std::exchange(has_ended_, true)) return;
    collector_->close();
    if (thread_) {
      thread_->ask_to_finish();
      if (!collector_->await()) return;
      thread_->join();
    } else {
      collector_->finish();
    }
    collector_->destroy_collector();
  }

  std::shared_ptr<shared_collector> collector_;
  std::optional<collector_thread> thread_;
  std::mutex stopping_;
  bool has_ended_ = false;
};

}  // namespace gputap::inline v2::detail
