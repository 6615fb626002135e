// Captures that hold GPU spans, jobs and one-shot traces.
#pragma once

#include <gputap/graphics/gl.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/one_shot.hpp>
#include <gputap/sources/amdgpu_idle_flags.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include <support/crafted_capture.hpp>
#include <support/recording.hpp>

namespace gputap::test {

// Three frames of 10 ms. In each, "scene" waits 1 ms for other work, and holds "shadows" and
// "lighting". The second adds a whole-frame span and two copies that overlap, and the third a scope
// for which there is no query.
inline void record_gpu_spans(const std::string& path) {
  using namespace std::chrono_literals;
  const mock::gpu gpu;
  const mock::gl_context context{gpu};
  context.make_current();
  const recording run{{.output = path, .clock = gpu.clock()}};
  GPUTAP_THREAD_NAME("render");
  gl_timer timer{mock::gl_context::load, {.max_scopes = 3}};
  const std::uint64_t start_ns = gpu.now_ns();
  for (int frame = 1; frame <= 3; ++frame) {
    GPUTAP_FRAME();
    gpu.submit({.fixed = 1ms});
    {
      GPUTAP_GL_SCOPE(timer, "scene");
      {
        GPUTAP_GL_SCOPE(timer, "shadows");
        context.submit({.fixed = 1ms});
        gpu.advance(100us);
      }
      GPUTAP_GL_SCOPE(timer, "lighting");
      context.submit({.fixed = 2ms * frame});
    }
    gpu.advance(100us);
    if (frame == 2) {
      GPUTAP_SCOPE("stream");
      gpu_span::issue("=mesh\x1b", "copy").finish(start_ns + 15'000'000, start_ns + 17'000'000);
      gpu_span::issue("texture", "copy").finish(start_ns + 16'000'000, start_ns + 18'000'000);
      gpu_span::issue("all", "GL")
          .detail_finish_with({start_ns + 10'500'000, start_ns + 19'000'000, 0,
                               detail::span_flag::whole_frame | detail::span_flag::may_hold_idle |
                                   detail::span_flag::roughly_placed});
      gpu.advance(100us);
    } else if (frame == 3) {
      GPUTAP_GL_SCOPE(timer, "ui");
    }
    gpu.advance(frame == 2 ? 9700us : 9800us);
  }
}

// The second and third job of `gfx` overlap. The last job's submission was not seen.
inline void crafted_jobs(crafted_capture& made) {
  made.thread(701, "render");
  made.begin(100, "draw");
  made.scope(110, 120, "submit");
  made.scope(120, 130, "next");
  made.end(200, "draw");
  const auto job = [&](std::int32_t tid, std::uint64_t submit_ns, std::uint64_t start_ns) {
    made.job({"", "gfx", tid, 7, submit_ns, {}, start_ns, start_ns + 100});
  };
  job(701, 115, 115);
  job(701, 150, 300);
  job(555, 125, 350);
  job(701, 250, 450);
  made.job({.engine = "=copy\x1b", .start_ns = 10, .end_ns = 30, .estimated = true});
  made.lose_jobs(600);
  made.finish();
}

// Two frames on the simulated amdgpu, each traced. The second is cut, and has no job events.
inline void record_traced_frames(const std::string& path) {
  using namespace std::chrono_literals;
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  const shared_source jobs = share(reduce(tracefs_stream{gpu.kernel()}, gpu_jobs{}));
  recording run{{.output = path, .clock = gpu.clock()}, jobs};
  GPUTAP_THREAD_NAME("render");
  const auto draw = [&](one_shot& shot, const mock::job_options& job) {
    GPUTAP_SCOPE_DYNAMIC(job.name);
    const mock::fence done = gpu.submit(job);
    shot.flag(job.name, [done] { return done.signaled(); });
    gpu.advance(100us);
  };
  one_shot whole{compose(amdgpu_idle_flags{gpu.kernel()}, jobs),
                 {.clock = gpu.clock(), .period = 10us}};
  one_shot cut{amdgpu_idle_flags{gpu.kernel()},
               {.clock = gpu.clock(), .period = 10us, .timeout = 2ms}};
  REQUIRE(whole.arm());
  {
    GPUTAP_FRAME();
    GPUTAP_ONE_SHOT(whole);
    draw(whole, {.name = "shadows", .fixed = 4ms, .units = {.depth = 1}});
    gpu.add_client({.pid = 555}).submit({.engine = mock::engine_class::copy, .fixed = 1ms});
    for (const char* name : {"lighting", "a name too long for a column", "bloom", "ui\x1b[2J"}) {
      draw(whole, {.name = name, .fixed = 2ms, .units = {.color = 1}});
    }
  }
  gpu.advance(20ms);
  REQUIRE(cut.arm());
  {
    GPUTAP_FRAME();
    GPUTAP_ONE_SHOT(cut);
    draw(cut, {.name = "slow", .fixed = 5ms});
  }
  gpu.advance(20ms);
  REQUIRE(run.stop());
}

}  // namespace gputap::test
