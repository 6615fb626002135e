// One session from its start to its stop: what a `profiler` holds. The arrows are calls of
// `shared_collector`. The driver is a `collector_loop`, or else a virtual clock's schedule.
//
//   start --> PREPARED --- commit fails ---> gone, with every file as it was
//                |         (Scopes record already, but only into memory.)
//              commit
//                v
//            RECORDING <-> step, by the driver --- a limit is reached, or a write fails --+
//                |                                                                        |
//              close, by `stop` or at the process's exit                                  |
//                v                                                                        v
//             CLOSED ----- finish, by the driver, while `stop` is in await ---------> FINISHED
//                |                                                                        ^
//              await gives up: the disk has taken nothing for `stall_timeout`             |
//                v                                                                        |
//             STALLED ---- finish, on the detached thread, if the write ever returns -----+
//
// With a schedule there is no thread, so `stop` calls finish itself and awaits nothing.
#pragma once

#include <gputap/os/exit_hook.hpp>
#include <gputap/os/profiler_thread.hpp>
#include <gputap/record/session/collector_loop.hpp>
#include <gputap/record/session/session_control.hpp>

#include <cstdlib>

namespace gputap::inline v2::detail {

class GPUTAP_DETAIL_LOCAL active_session final : public session_control {
 public:
  // All that can fail comes before `commit`, which replaces an existing capture.
  static started_session start(const profiler_options& options, session_sources sources,
                               const hosting_options& hosting = {}) {
    if (const result<> valid = check_options(options); !valid) return valid.error();
    if (options.flight) {
      const result<> usable = flight_recorder::check_output(options.output);
      if (!usable) return usable.error();
    }
    result<session_claim> claim = session_claim::take();
    if (!claim) return claim.error();
    recorder& events = claim->events();
    const auto clock = std::make_shared<const tick_clock>(options.clock);
    auto session = std::make_unique<active_session>(
        std::make_shared<sampling_task>(std::move(sources), options));

    const std::function<collector_loop::opened_collector()> open = [&] {
      return session->open_collector(*std::move(claim), options, hosting, clock);
    };
    collector_loop::opened_collector opened =
        options.clock.schedule ? open() : session->start_threads(events, clock, open);
    if (!opened) return opened.error();
    session->collector_ = *std::move(opened);
    if (session->sampler_ != nullptr && session->sampling_->has_given_sources()) {
      session->sampler_->await(sampler_loop::stage::sampling, sampler_loop::first_sample_wait);
    }
    process_local<running>().set(session.get());
    return std::unique_ptr<session_control>{std::move(session)};
  }

  explicit active_session(std::shared_ptr<sampling_task> sampling)
      : sampling_{std::move(sampling)} {}
  ~active_session() override {
    const cancellation_block whole;
    process_local<running>().forget(this);
    end(sampler_loop::ending::for_stop);
    sampler_thread_.reset();
    collector_thread_.reset();
    collector_.reset();
    sampling_.reset();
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
    end(sampler_loop::ending::for_stop);
    return collector_->outcome();
  }

  std::vector<error> problems() const override { return collector_->problems(); }
  std::vector<std::string> saved() const override { return collector_->saved(); }
  trigger_list triggers() const override { return collector_->triggers(); }

  bool can_stop_here() const noexcept override {
    return !reentry_guard{}.is_reentry() &&
           !(collector_thread_ && collector_thread_->is_current()) &&
           !(sampler_thread_ && sampler_thread_->is_current());
  }

 private:
  // The module's latest session. `exit` destroys no local variable, so it may still be running when
  // the process ends.
  class running {
   public:
    void set(active_session* session) noexcept {
      [[maybe_unused]] static const int registered = std::at_quick_exit(finish_at_exit);
      const std::lock_guard lock{mutex_};
      session_ = session;
      exit_hook = finish_at_exit;
    }

    void forget(const active_session* session) noexcept {
      const std::lock_guard lock{mutex_};
      if (session_ == session) session_ = nullptr;
    }

   private:
    static void finish_at_exit() noexcept {
      const cancellation_block whole;
      running& self = process_local<running>();
      const std::lock_guard lock{self.mutex_};
      if (self.session_ == nullptr || !self.session_->can_stop_here()) return;
      self.session_->end(sampler_loop::ending::for_exit);
    }

    std::mutex mutex_;
    active_session* session_ = nullptr;
  };

  collector_loop::opened_collector open_collector(session_claim claim,
                                                  const profiler_options& options,
                                                  const hosting_options& hosting,
                                                  const std::shared_ptr<const tick_clock>& clock) {
    result<capture_sink> sink = capture_sink::open(options, clock, bells_);
    if (!sink && !hosting.needs_crash_ring) {
      profiler_options without = options;
      without.crash_ring.clear();
      sink = capture_sink::open(without, clock, bells_);
    }
    if (!sink) return sink.error();
    const auto work = std::make_shared<shared_collector>(std::make_unique<collector>(
        std::move(claim), *std::move(sink), sampling_, sampler_, options, hosting));
    result<> started = catching("start the profiler", [&] {
      if (options.clock.schedule) {
        options.clock.schedule([work](std::uint64_t now_ns) { return work->step(now_ns); });
      }
      return work->commit();
    });
    if (started) return work;
    work->finish();
    work->destroy_collector();
    return collector_loop::opened_collector{started};
  }

  // The sampler comes first, since a thread inherits its maker's table of descriptors.
  collector_loop::opened_collector start_threads(
      recorder& events, const std::shared_ptr<const tick_clock>& clock,
      const std::function<collector_loop::opened_collector()>& open) {
    const auto sampler = std::make_shared<sampler_loop>(sampling_, events, bells_, clock);
    sampler_thread_.emplace([sampler] { sampler->run(); });
    sampler_ = sampler;
    if (clock->is_real()) events.open_callers_statistics();
    loop_ = std::make_shared<collector_loop>(bells_, clock);
    collector_thread_.emplace([loop = loop_, &open] { loop->run(open); });
    collector_loop::opened_collector opened = loop_->await_opening();
    sampler_->await(sampler_loop::stage::watching);
    return opened;
  }

  void end(sampler_loop::ending how) noexcept {
    using enum sampler_loop::stage;
    const std::lock_guard one_at_a_time{stopping_};
    if (std::exchange(has_ended_, true)) return;
    if (collector_ != nullptr) collector_->close();
    const bool is_stop = how == sampler_loop::ending::for_stop;
    if (!is_stop) sampling_->skip_last_step();
    if (sampler_ != nullptr) {
      sampler_->ask_to_end(how);
      // The app's sources may use what it is about to destroy, so a stop waits for them.
      if (is_stop && sampling_->has_given_sources()) sampler_->await(ended);
      sampler_->await(ended, sampler_loop::last_sample_wait);
    }

    bool has_stalled = false;
    if (collector_thread_) {
      loop_->ask_to_finish();
      has_stalled = collector_ != nullptr && !collector_->await();
      if (!has_stalled) collector_thread_->join();
    } else if (collector_ != nullptr) {
      collector_->finish();
    }
    if (collector_ != nullptr && !has_stalled) collector_->destroy_collector();

    if (sampler_ != nullptr && !sampler_->give_up_waiting()) return;
    if (sampler_thread_) sampler_thread_->join();
    if (!is_stop) return;
    sampling_->drop_sources();
    sampling_->end_sandbox_watch();
  }

  std::shared_ptr<sampling_task> sampling_;
  std::shared_ptr<doorbells> bells_ = std::make_shared<doorbells>();
  std::shared_ptr<shared_collector> collector_;  // Null until the start has succeeded.

  // These four are empty on a schedule.
  std::shared_ptr<sampler_loop> sampler_;
  std::shared_ptr<collector_loop> loop_;
  std::optional<profiler_thread> sampler_thread_;
  std::optional<profiler_thread> collector_thread_;

  std::mutex stopping_;
  bool has_ended_ = false;
};

}  // namespace gputap::inline v2::detail
