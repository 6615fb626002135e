// Records the scopes of every thread and module, and samples counters, into a capture file.
//
//   auto profiler = gputap::profiler::start({.output = "run.gputap"});
//   if (!profiler) std::cerr << profiler.error().message() << '\n';
//
// The app runs the same whether or not that succeeds.
#pragma once

#include <gputap/core/any_source.hpp>
#include <gputap/os/fork.hpp>
#include <gputap/record/options.hpp>
#include <gputap/record/session/session_control.hpp>
#include <gputap/scope.hpp>

#ifndef GPUTAP_SEPARATE_COMPILATION
#include <gputap/record/session/start.hpp>
#endif

namespace gputap::inline v2 {

class linux_kernel;

namespace detail {

template <class Kernel>
GPUTAP_DETAIL_LOCAL started_session start_with_defaults(const profiler_options& options) noexcept;
template <class Sources>
GPUTAP_DETAIL_LOCAL started_session start_with(const profiler_options& options,
                                               Sources sources) noexcept;

#ifdef GPUTAP_SEPARATE_COMPILATION  // Link gputap::compiled, or see <gputap/implementation.hpp>.
extern template started_session start_with_defaults<linux_kernel>(const profiler_options&) noexcept;
extern template started_session start_with(const profiler_options&, any_source) noexcept;
#endif

}  // namespace detail

// One may run in a process at a time. In a forked child it records nothing, and touches neither
// the parent's file nor its counters. A start that fails leaves every file as it was.
// Any thread may call any member. A start blocks while it opens the file. An `exit` finishes
// the capture of one that is still running.
class profiler {
 public:
  // Samples `default_sources()`, while events arrive. On a virtual clock it samples nothing. Give
  // it no template argument: that is only so that files which never call it skip those sources.
  template <class Kernel = linux_kernel>
  GPUTAP_DETAIL_LOCAL static result<profiler> start(const profiler_options& options = {}) noexcept {
    return detail_adopt(detail::start_with_defaults<Kernel>(options));
  }

  // Samples the given sources, on the profiler's thread. To use them in regions too, `share` them.
  // A source that fails is one of `problems()`, and no reason not to start.
  GPUTAP_DETAIL_LOCAL static result<profiler> start(const profiler_options& options,
                                                    any_source sources) noexcept {
    return detail_adopt(detail::start_with(options, std::move(sources)));
  }

  // gputap's own: takes over a session that has been started.
  static result<profiler> detail_adopt(detail::started_session session) noexcept {
    if (!session) return result<profiler>{session.detail_status()};
    return profiler{*std::move(session)};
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

  // The captures that a flight recorder has saved so far, and kept. Never waits for the disk.
  std::vector<std::string> saved() const {
    return is_own() ? session_->saved() : std::vector<std::string>{};
  }

  // Everything that has triggered a flight recorder so far, and which capture has it, if any. Never
  // waits for the disk.
  trigger_list triggers() const { return is_own() ? session_->triggers() : trigger_list{}; }

 private:
  explicit profiler(std::unique_ptr<detail::session_control> session) noexcept
      : session_{std::move(session)} {}

  bool is_own() const noexcept { return session_ != nullptr && !session_->is_inherited(); }

  std::unique_ptr<detail::session_control> session_;
};

}  // namespace gputap::inline v2
