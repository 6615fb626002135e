// GL scopes that carry a measurement. docs/reference/library.md has the rules in full.
//
//   gputap::gl_meter meter{timer, gputap::gl_statistics{eglGetProcAddress}};
//   while (running) {
//     GPUTAP_FRAME();
//     { GPUTAP_GL_MEASURED_SCOPE(meter, "shadows"); draw_shadows(); }
//     swap_buffers();
//     while (auto done = meter.poll()) show(done->name, done->cost["gpu.fragments"]);
//   }
#pragma once

#include <gputap/graphics/gl.hpp>
#include <gputap/graphics/gl_statistics.hpp>
#include <gputap/graphics/scope_meter.hpp>

namespace gputap::inline v2 {

// Its scopes are the timer's, with a source's counters. Like a region, it measures whether or not a
// profiler runs. It follows the timer's rules: one thread at a time, the context current, and no
// wait for the GPU. The timer must outlive it.
template <gpu_query_source Source>
class gl_meter {
 public:
  gl_meter(gl_timer& timer, Source source)
      : timer_{timer},
        meter_{std::move(source), timer.status(), timer.detail_tracker().slots(), 1} {}
  gl_meter(const gl_meter&) = delete;
  gl_meter& operator=(const gl_meter&) = delete;

  // Gives the capture the measurements that are ready. The others' spans get only their times.
  ~gl_meter() {
    pause();
    timer_.collect();
    timer_.detail_tracker().dismiss(meter_);
    if (timer_.status()) meter_.close();
  }

  // Why nothing is counted, if so. If only the source failed, scopes are still timed.
  const result<>& status() const noexcept {
    return timer_.status() ? meter_.status() : timer_.status();
  }

  // As the timer's.
  measured_scope_id begin(std::string_view name, frame_id frame = current_frame()) {
    const gpu_scope_id timed = timer_.detail_begin(name, frame, &meter_);
    return timer_.status() ? meter_.begin({}, timed, name, frame) : measured_scope_id{};
  }

  void end(measured_scope_id scope) {
    if (!scope.detail || !timer_.status()) return;
    meter_.end(scope);
    timer_.end(scope.detail);
  }

  // The next measurement whose work has run. It may flush the context, so call it after the swap.
  std::optional<gpu_measurement> poll() {
    return meter_.poll([&] { timer_.collect(); });
  }

  // How many were discarded because `max_scopes` newer ones were waiting to be polled.
  std::uint64_t missed() const noexcept { return meter_.missed(); }

  // Between these no query of the meter's is active, so the app may run its own. A scope that is
  // open at the pause gives lower bounds, and one that begins in it gives only its time.
  void pause() {
    if (timer_.status()) meter_.pause({});
  }
  void resume() { meter_.resume({}); }

 private:
  gl_timer& timer_;
  detail::scope_meter<Source> meter_;
};

}  // namespace gputap::inline v2

// A CPU scope to the end of the block, and a measurement of the commands that it issues.
#ifdef GPUTAP_DISABLE
#define GPUTAP_GL_MEASURED_SCOPE(meter, name) \
  (GPUTAP_DETAIL_MENTION(meter), GPUTAP_DETAIL_MENTION(name))
#else
#define GPUTAP_GL_MEASURED_SCOPE(meter, name) \
  GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_METERED_SCOPE, name, meter)
#endif
