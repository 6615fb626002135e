// Records the scopes of every thread and module, and samples counters, into a capture file.
//
//   auto profiler = gputap::profiler::start({.output = "run.gputap"});
//   if (!profiler) std::cerr << profiler.error().message() << '\n';
//
// The app runs the same whether or not that succeeds.
#pragma once

#include <gputap/os/fork.hpp>
#include <gputap/record/options.hpp>
#include <gputap/record/session.hpp>
#include <gputap/record/timer_thread.hpp>
#include <gputap/scope.hpp>
#include <gputap/sources/defaults.hpp>

namespace gputap::inline v1 {

namespace detail {

class environment_run;

template <kernel_policy Kernel>
any_source sources_for(const profiler_options& options, const Kernel& kernel) {
  any_source all = default_sources(kernel);
  if (options.other_clients && !list_drm_devices(kernel).empty()) {
    all.add(select(drm_fdinfo{kernel, {.scope = client_scope::everyone}}, {universal::busy}));
  }
  return all;
}

}  // namespace detail

// One may run in a process at a time. In a forked child it records nothing, and touches neither
// the parent's file nor its counters.
class profiler {
 public:
  // Samples `default_sources()`, while events arrive. On a virtual clock it samples nothing. It is
  // a template only so that files which never call it do not compile those sources.
  template <class Kernel = linux_kernel>
  static result<profiler> start(const profiler_options& options = {}) noexcept {
    return detail::catching("start the profiler", [&] {
      return open(options,
                  options.clock.now_ns ? any_source{} : detail::sources_for(options, Kernel{}),
                  detail::sampling::while_events_arrive);
    });
  }

  // Samples the given sources, on the profiler's thread. To use them in regions too, `share` them.
  // A source that fails is one of `problems()`, and no reason not to start.
  static result<profiler> start(const profiler_options& options, any_source sources) noexcept {
    return detail::catching("start the profiler", [&] {
      return open(options, std::move(sources), detail::sampling::always);
    });
  }

  profiler(profiler&&) noexcept = default;
  profiler& operator=(profiler&& other) noexcept {
    profiler{std::move(other)}.run_.swap(run_);
    return *this;
  }
  ~profiler() {
    static_cast<void>(stop());
    if (run_ != nullptr && is_inherited()) detail::keep_for_ever(std::move(run_));
  }

  // Finishes the file and releases the sources. Other threads may still be in scopes. Returns the
  // first error in writing, after which nothing more was written, though a flight recorder tries
  // again at each trigger. Further calls return the same.
  result<> stop() noexcept {
    if (run_ == nullptr || is_inherited()) return {};
    const std::lock_guard one_at_a_time{run_->stopping};
    run_->thread.reset();
    return run_->session->finish();
  }

  // The counters that could not be enabled or read so far, and why; the capture has them too. Then
  // the error that ended the recording early, if one did.
  std::vector<error> problems() const {
    return run_ == nullptr || is_inherited() ? std::vector<error>{} : run_->session->problems();
  }

  // The captures that a flight recorder has saved so far.
  std::vector<std::string> saved() const {
    return run_ == nullptr || is_inherited() ? std::vector<std::string>{} : run_->session->saved();
  }

 private:
  friend detail::environment_run;

  struct run {
    int pid = ::getpid();
    std::mutex stopping;
    std::shared_ptr<detail::session> session = std::make_shared<detail::session>();
    std::optional<detail::timer_thread> thread;
  };

  profiler() = default;

  // Whatever can be refused comes before the first write, which replaces an existing capture.
  GPUTAP_DETAIL_LOCAL static result<profiler> open(const profiler_options& options,
                                                   any_source sources, detail::sampling when,
                                                   bool needs_crash_ring = true) {
    if (const result<> valid = detail::check_options(options); !valid) return valid.error();
    if (options.flight) {
      const result<> usable = detail::flight_recorder::check_output(options.output);
      if (!usable) return usable.error();
    }
    result<detail::run_claim> claim = detail::run_claim::take();
    if (!claim) return claim.error();
    const auto clock = std::make_shared<const detail::tick_clock>(options.clock);
    profiler started;
    run& parts = *(started.run_ = std::make_unique<run>());
    if (!options.clock.schedule) parts.thread.emplace(clock);
    result<detail::capture_sink> sink = detail::capture_sink::open(options, *clock);
    if (!sink && !needs_crash_ring) {
      profiler_options without = options;
      without.crash_ring.clear();
      sink = detail::capture_sink::open(without, *clock);
    }
    if (!sink) return sink.error();

    const result<> begun = parts.session->begin(std::make_unique<detail::sampler>(
        *std::move(claim), *std::move(sink), std::move(sources), when, options, clock));
    if (!begun) return begun.error();
    virtual_clock::task task = [session = parts.session](std::uint64_t now_ns) {
      return session->step(now_ns);
    };
    if (parts.thread) {
      parts.thread->schedule(std::move(task));
    } else {
      options.clock.schedule(std::move(task));
    }
    return started;
  }

  bool is_inherited() const noexcept { return run_->pid != ::getpid(); }

  std::unique_ptr<run> run_;
};

}  // namespace gputap::inline v1
