// Records the scopes of every thread and module, and samples counters, into a capture file.
//
//   auto profiler = gputap::profiler::start({.output = "run.gputap"});
//   if (!profiler) std::cerr << profiler.error().message() << '\n';
//
// The app runs the same whether or not that succeeds.
#pragma once

#include <gputap/os/fork.hpp>
#include <gputap/record/options.hpp>
#include <gputap/record/session/active_session.hpp>
#include <gputap/scope.hpp>
#include <gputap/sources/defaults.hpp>

namespace gputap::inline v2 {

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
// the parent's file nor its counters. A start that fails leaves every file as it was.
// Any thread may call any member. A start blocks while it opens the sources and the file.
class profiler {
 public:
  // Samples `default_sources()`, while events arrive. On a virtual clock it samples nothing. Give
  // it no template argument: that is only so that files which never call it skip those sources.
  template <class Kernel = linux_kernel>
  GPUTAP_DETAIL_LOCAL static result<profiler> start(const profiler_options& options = {}) noexcept {
    const detail::cancellation_block whole;
    return detail::catching("start the profiler", [&] {
      return open(options,
                  options.clock.now_ns ? any_source{} : detail::sources_for(options, Kernel{}),
                  detail::sampling::while_events_arrive);
    });
  }

  // Samples the given sources, on the profiler's thread. To use them in regions too, `share` them.
  // A source that fails is one of `problems()`, and no reason not to start.
  GPUTAP_DETAIL_LOCAL static result<profiler> start(const profiler_options& options,
                                                    any_source sources) noexcept {
    const detail::cancellation_block whole;
    return detail::catching("start the profiler", [&] {
      return open(options, std::move(sources), detail::sampling::always);
    });
  }

  profiler(profiler&&) noexcept = default;
  profiler& operator=(profiler&& other) noexcept {
    profiler{std::move(other)}.session_.swap(session_);
    return *this;
  }
  ~profiler() {
    if (session_ != nullptr && (session_->is_inherited() || !session_->can_stop_here())) {
      detail::leak(std::move(session_));
    }
  }

  // Finishes the file and releases the sources. Other threads may still be in scopes. Returns the
  // first error in writing, after which nothing more was written, though a flight recorder tries
  // again at each trigger. It gives up on a disk that takes nothing for `stall_timeout`. Further
  // calls return the same.
  result<> stop() noexcept { return is_own() ? session_->stop() : result<>{}; }

  // The counters that could not be enabled or read so far, and why; the capture has them too. Then
  // the error that ended the recording early, if one did. Never waits for the disk.
  std::vector<error> problems() const {
    return is_own() ? session_->problems() : std::vector<error>{};
  }

  // The captures that a flight recorder has saved so far. Never waits for the disk.
  std::vector<std::string> saved() const {
    return is_own() ? session_->saved() : std::vector<std::string>{};
  }

 private:
  friend detail::environment_run;

  explicit profiler(std::unique_ptr<detail::session_control> run) noexcept
      : session_{std::move(run)} {}

  GPUTAP_DETAIL_LOCAL static result<profiler> open(
      const profiler_options& options, any_source sources, detail::sampling when,
      bool needs_crash_ring = true, const detail::recorder::keeper* keeper = nullptr) {
    auto run =
        detail::active_session::start(options, std::move(sources), when, needs_crash_ring, keeper);
    if (!run) return run.error();
    return profiler{*std::move(run)};
  }

  bool is_own() const noexcept { return session_ != nullptr && !session_->is_inherited(); }

  std::unique_ptr<detail::session_control> session_;
};

}  // namespace gputap::inline v2
