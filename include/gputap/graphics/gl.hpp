// GPU time of OpenGL and OpenGL ES passes. It includes no GL header and links no GL library.
//
//   gputap::gl_timer timer{eglGetProcAddress};   // With the context current.
//   while (running) {
//     GPUTAP_FRAME();
//     { GPUTAP_GL_SCOPE(timer, "shadows"); draw_shadows(); }
//     swap_buffers();
//   }
#pragma once

#include <gputap/graphics/gl_queries.hpp>

namespace gputap::inline v2 {

// Members are only ever appended.
struct gl_timer_options {
  std::string queue = "GL";  // Names its track. Give each context its own.

  // How many scopes may be waiting for their times, up to 65,536. Further ones are unknown. With 0
  // it starts at 1,024, and grows to that bound as they need, where it takes 9 MB besides the
  // driver's queries.
  std::uint32_t max_scopes = 0;
};

// One context's timestamp queries. Like the context, it is for one thread at a time, and every
// member needs the context current. None waits for the GPU, and none calls GL while no profiler
// runs and no scope is waiting. For scopes with counters, see gl_meter.hpp.
class gl_timer {
 public:
  // `load` gives a GL function's address for its name: eglGetProcAddress, glXGetProcAddress,
  // SDL_GL_GetProcAddress or the like. It is not kept.
  template <class Loader>
  explicit gl_timer(Loader load, const gl_timer_options& options = {})
      : limits_{options.max_scopes},
        queries_{open(load, limits_)},
        tracker_{queries_ ? limits_.first : 0,
                 queries_ ? queries_->format() : detail::timestamp_format{}, options.queue} {
    if (!queries_) tracker_.disable(queries_.error());
  }

  gl_timer(const gl_timer&) = delete;
  gl_timer& operator=(const gl_timer&) = delete;

  // Takes the times that are ready. For all of them, call glFinish first.
  ~gl_timer() {
    if (!status()) return;
    collect();
    tracker_.fail_all(gpu_span_failure::not_collected);
    queries_->close();
  }

  // Why nothing is timed, if so. A running profiler has that among its problems too.
  const result<>& status() const noexcept { return tracker_.status(); }

  // For scopes that overlap, or whose names vary. The name is copied. A thread that works ahead
  // passes the frame that it works for.
  gpu_scope_id begin(std::string_view name, frame_id frame = current_frame()) {
    return detail_begin(name, frame, nullptr);
  }

  void end(gpu_scope_id scope) { detail_end(scope, 0); }

  // Takes the times that are ready, which may flush the context. Each frame's first scope does so
  // for earlier frames, so this is needed only before the profiler stops, or where there are none.
  void collect() { collect_results(/*everything=*/true); }

  // Reading GL_GPU_DISJOINT_EXT clears it. So an app with timer queries of its own reads it here,
  // and neither takes it from the other. True if it has been set since the previous call.
  bool read_disjoint() {
    if (!status()) return false;
    if (queries_->was_disjoint()) queries_->note_disjoint();
    return queries_->take_disjoint();
  }

  // For a context that is gone, or cannot be made current: the timer never calls GL again.
  void abandon() {
    if (!status()) return;
    tracker_.fail_all(gpu_span_failure::not_collected);
    tracker_.retire();
  }

  // gputap's own, from here on: for meters, and for `gputap record`, which shares the context with
  // an app. This one is out of line so that a scope's test for a profiler is not.
  [[gnu::noinline]] gpu_scope_id detail_begin(std::string_view name, frame_id frame,
                                              detail::span_rider* rider) {
    if (tracker_.is_new_frame(current_frame())) collect_results(/*everything=*/false);
    if (tracker_.is_full()) make_room();
    const gpu_scope_id scope = tracker_.begin(name, frame, rider);
    if (scope) queries_->stamp_begin(scope.slot);
    return scope;
  }

  // The arguments are those of `span_tracker::end`.
  void detail_end(gpu_scope_id scope, std::uint32_t flags, std::optional<frame_id> frame = {}) {
    if (!status() || !tracker_.end(scope, flags, frame)) return;
    const bool is_whole_frame = (flags & detail::span_flag::whole_frame) != 0;
    if (is_whole_frame || !queries_->draws_in_calls()) tracker_.note_last_command(scope);
    queries_->stamp_end(scope.slot, /*swap_follows=*/is_whole_frame);
  }
  detail::gl_queries* detail_queries() noexcept { return queries_ ? &*queries_ : nullptr; }
  detail::span_tracker& detail_tracker() noexcept { return tracker_; }

 private:
  template <class Loader>
  static result<detail::gl_queries> open(Loader& load, detail::slot_limits limits) {
    if (limits.most > detail::slot_limits::highest) {
      return detail::make_error(std::errc::invalid_argument, "time the GPU with OpenGL",
                                "`max_scopes` is " + std::to_string(limits.most),
                                detail::slot_limits::remedy);
    }
    return detail::gl_queries::open(detail::as_gl_loader(load), limits.first);
  }

  // Collecting may flush the context. An app that has frames is spared that while the timer can
  // grow, since its next frame collects.
  void make_room() {
    if (current_frame().number == 0) collect();
    if (status() && tracker_.is_full() && tracker_.slots() < limits_.most) {
      detail::ran_without_throwing([&] {
        queries_->grow(2 * tracker_.slots());
        tracker_.grow(2 * tracker_.slots());
      });
    }
    if (tracker_.is_full() && current_frame().number != 0) collect();
  }

  void collect_results(bool everything) {
    if (!tracker_.has_ended_scopes()) return;
    queries_->update_progress(/*is_new_frame=*/!everything);
    queries_->with_results_in_memory([&] {
      if (tracker_.collect(*queries_, everything)) return;
      tracker_.disable(detail::make_error(std::errc::no_such_device, "time the GPU with OpenGL",
                                          "the context was lost",
                                          "Make a new timer with the new context"));
    });
  }

  detail::slot_limits limits_;
  result<detail::gl_queries> queries_;
  detail::span_tracker tracker_;
};

namespace detail {

class gl_scope {
 public:
  GPUTAP_DETAIL_LOCAL gl_scope(gl_timer& timer, const char* name)
      : timer_{timer}, id_{active_recorder() == nullptr ? gpu_scope_id{} : timer.begin(name)} {}
  gl_scope(const gl_scope&) = delete;
  gl_scope& operator=(const gl_scope&) = delete;
  ~gl_scope() {
    if (id_) timer_.end(id_);
  }

 private:
  gl_timer& timer_;
  gpu_scope_id id_;
};

}  // namespace detail
}  // namespace gputap::inline v2

// A CPU scope to the end of the block, and the GPU's time for the commands that it issues.
#ifdef GPUTAP_DISABLE
#define GPUTAP_GL_SCOPE(timer, name) (GPUTAP_DETAIL_MENTION(timer), GPUTAP_DETAIL_MENTION(name))
#else
#define GPUTAP_DETAIL_GL_SCOPE(n, timer, name) \
  GPUTAP_DETAIL_SCOPE(n, name);                \
  const ::gputap::detail::gl_scope gputap_gl_scope_##n(timer, name)
#define GPUTAP_GL_SCOPE(timer, name) GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_GL_SCOPE, timer, name)
#endif
