// Figures of the recent frames, for the app itself: a HUD, dynamic resolution, a performance test.
//
//   auto live = gputap::live_monitor::start();
//   ...
//   const auto now = live->figures();
//   for (const gputap::live_scope& scope : now->scopes) show(scope.name, scope.latest_ns);
//
// docs/guide/instrumenting.md is the guide.
#pragma once

#include <gputap/live/tap.hpp>
#include <gputap/scope.hpp>

namespace gputap::inline v2 {

// Members are only ever appended.
struct live_options {
  std::size_t frames = detail::default_live_frames;  // How many are recent, from 16 to 4,096.
};

// It follows the profiler that is running, and each later one. Any thread may call any member. In a
// forked child its figures stay as they were.
class live_monitor {
  struct releaser {
    void operator()(const live_figures* figures) const noexcept {
      detail::board<live_figures>::release(figures);
    }
  };

 public:
  // Figures that do not change while this is held. It must not outlive its monitor.
  using snapshot = std::unique_ptr<const live_figures, releaser>;

  // If no profiler is running, it starts one, which lasts as long as the monitor. That writes no
  // file, unless GPUTAP_OUTPUT names one.
  GPUTAP_DETAIL_LOCAL static result<live_monitor> start(const live_options& options = {}) noexcept {
    result<tap::owner> started = tap::start(options.frames);
    if (!started) return result<live_monitor>{started.detail_status()};
    return live_monitor{*std::move(started)};
  }

  // Never null. It takes no lock, allocates nothing and makes no system call.
  GPUTAP_DETAIL_LOCAL snapshot figures() const noexcept { return snapshot{tap_->acquire()}; }

 private:
  using tap = detail::live_tap<live_figures>;

  explicit live_monitor(tap::owner started) noexcept : tap_{std::move(started)} {}

  tap::owner tap_;
};

}  // namespace gputap::inline v2
