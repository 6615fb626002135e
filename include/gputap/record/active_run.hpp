// One run from its start to its stop: what a `profiler` holds.
#pragma once

#include <gputap/record/timer_thread.hpp>

namespace gputap::inline v1::detail {

// Whichever module calls these, the code that runs is that of the module which started the run.
class run_control {
 public:
  virtual ~run_control() = default;
  virtual result<> stop() noexcept = 0;
  virtual std::vector<error> problems() const = 0;
  virtual std::vector<std::string> saved() const = 0;

  // False where a stop would wait for its own caller, as in an `exit` from a signal handler.
  virtual bool can_stop_here() const noexcept = 0;

  bool is_inherited() const noexcept { return pid_ != ::getpid(); }

 private:
  int pid_ = ::getpid();
};

class GPUTAP_DETAIL_LOCAL active_run final : public run_control {
 public:
  // All that can fail comes before `keep`, which replaces an existing capture.
  static result<std::unique_ptr<run_control>> start(const profiler_options& options,
                                                    any_source sources, sampling when,
                                                    bool needs_crash_ring,
                                                    const recorder::keeper* keeper) {
    if (const result<> valid = check_options(options); !valid) return valid.error();
    if (options.flight) {
      const result<> usable = flight_recorder::check_output(options.output);
      if (!usable) return usable.error();
    }
    result<run_claim> claim = run_claim::take();
    if (!claim) return claim.error();
    // Another thread may join the run as soon as it opens, and must be able to retain it.
    if (keeper != nullptr) claim->events().environment = keeper;
    const auto clock = std::make_shared<const tick_clock>(options.clock);
    result<capture_sink> sink = capture_sink::open(options, *clock);
    if (!sink && !needs_crash_ring) {
      profiler_options without = options;
      without.crash_ring.clear();
      sink = capture_sink::open(without, *clock);
    }
    if (!sink) return sink.error();

    const auto work = std::make_shared<session>(std::make_unique<sampler>(
        *std::move(claim), *std::move(sink), std::move(sources), when, options, clock));
    auto run = std::make_unique<active_run>(work);
    if (options.clock.schedule) {
      options.clock.schedule([work](std::uint64_t now_ns) { return work->step(now_ns); });
    } else {
      run->thread_.emplace(work, clock);
    }
    if (const result<> kept = work->keep(); !kept) return kept.error();
    return std::unique_ptr<run_control>{std::move(run)};
  }

  explicit active_run(std::shared_ptr<session> work) noexcept : session_{std::move(work)} {}
  ~active_run() override {
    const cancellation_block whole;
    end();
    thread_.reset();
    session_.reset();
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
    return session_->outcome();
  }

  std::vector<error> problems() const override { return session_->problems(); }
  std::vector<std::string> saved() const override { return session_->saved(); }

  bool can_stop_here() const noexcept override {
    return !reentry_guard{}.is_reentry() && !(thread_ && thread_->is_current());
  }

 private:
  void end() noexcept {
    const std::lock_guard one_at_a_time{stopping_};
    if (std::exchange(has_ended_, true)) return;
    session_->close();
    if (thread_) {
      thread_->ask_to_finish();
      if (!session_->await()) return;
      thread_->join();
    } else {
      session_->finish();
    }
    session_->release();
  }

  std::shared_ptr<session> session_;
  std::optional<timer_thread> thread_;
  std::mutex stopping_;
  bool has_ended_ = false;
};

}  // namespace gputap::inline v1::detail
