// A simulated GL context under a profiler in virtual time, and the spans that it records.
#pragma once

#include <gputap/analysis/frame_gpu_times.hpp>
#include <gputap/graphics/gl.hpp>
#include <gputap/mock/timestamps.hpp>

#include "record/rig.hpp"

namespace gputap::test {

struct named_span : captured_gpu_span {
  std::string label;
  std::string queue_label;

  std::uint64_t length_ns() const { return end_ns - begin_ns; }
};

struct played_spans : capture_visitor {
  explicit played_spans(const std::string& path) {
    const result<capture> opened = capture::open(path);
    if (!opened) FAIL(opened.error().message());
    info = opened->info();
    const result<std::vector<loss>> visited = opened->visit(*this);
    if (!visited) FAIL(visited.error().message());
    losses = *visited;
    frames.finish(losses);
  }

  void gpu_span(const captured_gpu_span& span) {
    spans.push_back({span, info.names[span.name], info.names[span.queue]});
    frames.add(span);
  }
  void gap(const captured_gap& lost) { frames.add(lost); }

  const named_span& only(const std::string& label) const {
    INFO(label);
    REQUIRE(std::ranges::count(spans, label, &named_span::label) == 1);
    return *std::ranges::find(spans, label, &named_span::label);
  }

  // "known", "rough", or why it is unknown.
  std::string state_of(const std::string& label) const {
    const named_span& span = only(label);
    return span.failure ? to_string(*span.failure) : span.roughly_placed ? "rough" : "known";
  }

  capture_info info;
  std::vector<loss> losses;
  std::vector<named_span> spans;
  detail::frame_gpu_times frames;
};

inline std::uint64_t distance(std::uint64_t a, std::uint64_t b) { return a > b ? a - b : b - a; }

// Whatever a test does, the timer must not stall, or raise a GL error.
struct gl_rig : rig {
  explicit gl_rig(const mock::gl_options& driver = {}, const gl_timer_options& options = {})
      : context{gpu, driver} {
    context.make_current();
    timer.emplace(mock::gl_context::load, options);
  }
  gl_rig(const gl_rig&) = delete;
  gl_rig& operator=(const gl_rig&) = delete;
  ~gl_rig() {
    timer.reset();
    CHECK(context.truth().stalls == 0);
    CHECK(context.truth().errors == 0);
  }

  void start() { run.emplace(in_virtual_time); }

  void pass(const std::string& label, std::chrono::nanoseconds length) {
    const gpu_scope_id scope = timer->begin(label);
    jobs[label] = context.submit({.fixed = length});
    timer->end(scope);
  }

  // Frames of one pass each, which is named after its number.
  void draw_frames(int count, std::chrono::nanoseconds gpu_time, std::chrono::nanoseconds period) {
    for (int i = 0; i < count; ++i) {
      GPUTAP_FRAME();
      pass(std::to_string(current_frame().number), gpu_time);
      gpu.advance(period);
    }
  }

  played_spans stop_at_once() {
    REQUIRE(run->stop());
    return played_spans{path};
  }

  played_spans finish() {
    context.finish();
    timer->collect();
    return stop_at_once();
  }

  mock::job_record job_of(const std::string& label) const {
    const std::optional<mock::job_record> job = jobs.at(label).job();
    REQUIRE(job);
    return *job;
  }

  // The furthest that either end of a pass is from its job's.
  std::uint64_t error_ns(const named_span& span) const {
    REQUIRE(!span.failure);
    const mock::job_record job = job_of(span.label);
    return std::max(distance(span.begin_ns, job.start_ns), distance(span.end_ns, job.end_ns));
  }

  void check_exact(const played_spans& found, std::size_t count) const {
    CHECK(found.spans.size() == count);
    for (const named_span& span : found.spans) {
      INFO(span.label);
      CHECK(error_ns(span) == 0);
      CHECK(!span.roughly_placed);
    }
  }

  mock::gl_context context;
  std::optional<recording> run;
  std::optional<gl_timer> timer;
  std::map<std::string, mock::fence> jobs;
};

}  // namespace gputap::test
