// GL scopes against the simulated driver's true times.
#include "rig.hpp"

#include <thread>

namespace gputap::test {
namespace {

using mock::gl_api;

TEST_CASE("every kind of context with a timer gives its jobs' times") {
  for (const mock::gl_options& driver : {mock::gl_options{},
                                         {.version = 21},
                                         {.version = 30},
                                         {.version = 33},
                                         {.api = gl_api::es},
                                         {.api = gl_api::es, .version = 20}}) {
    CAPTURE(driver.version.value_or(0));
    gl_rig gl{driver};
    REQUIRE(gl.timer->status());
    gl.start();
    gl.draw_frames(5, 3ms, 10ms);
    const played_spans found = gl.finish();
    CHECK(found.spans.size() == 5);
    for (const named_span& span : found.spans) {
      CHECK(gl.error_ns(span) == 0);
      CHECK(span.roughly_placed == (driver.version.value_or(99) < 32));  // No glGetInteger64v.
      CHECK(span.queue_label == "GL");
    }
    CHECK(gl.context.truth().flushes + gl.context.truth().fences == 0);
    gl.timer.reset();
    CHECK(gl.context.truth().live_queries == 0);
  }
}

TEST_CASE("each span keeps its frame, with many frames in flight") {
  gl_rig gl;
  gl.start();
  gl.draw_frames(40, 9ms, 2ms);
  CHECK(!gl.jobs["20"].signaled());
  const played_spans found = gl.finish();
  gl.check_exact(found, 40);
  for (const named_span& span : found.spans) {
    CHECK(span.label == std::to_string(span.frame));
    CHECK(found.frames.of(span.frame).ns == 9'000'000);
  }
}

TEST_CASE("scopes may nest and overlap, and a frame counts their time once") {
  gl_rig gl;
  gl.start();
  {
    GPUTAP_FRAME();
    GPUTAP_GL_SCOPE(*gl.timer, "outer");
    const gpu_scope_id first = gl.timer->begin("first");
    gl.context.submit({.fixed = 1ms});
    const gpu_scope_id second = gl.timer->begin("second");
    gl.context.submit({.fixed = 2ms});
    gl.timer->end(first);
    gl.context.submit({.fixed = 4ms});
    gl.timer->end(second);
    gl.timer->end(second);
    gl.timer->end({});
    gl.timer->end({.slot = 1 << 30, .serial = 1});
    GPUTAP_GL_SCOPE(*gl.timer, "empty");
  }
  const played_spans found = gl.finish();
  CHECK(found.only("first").length_ns() == 3'000'000);
  CHECK(found.only("second").length_ns() == 6'000'000);
  CHECK(found.only("outer").length_ns() == 7'000'000);
  CHECK(found.state_of("empty") == "known");
  CHECK(found.only("empty").length_ns() == 0);
  CHECK(found.frames.of(1).ns == 7'000'000);
  CHECK(played{gl.path}.named("outer").size() == 1);
}

TEST_CASE("a span holds another client's job only if its stamp is taken ahead of that") {
  for (const bool rides : {true, false}) {
    gl_rig gl{{.stamps_ride_with_jobs = rides}};
    gl.start();
    gl.gpu.add_client().submit({.fixed = 5ms});
    gl.pass("mine", 2ms);
    CHECK(gl.finish().only("mine").length_ns() == (rides ? 2'000'000 : 7'000'000));
  }
}

// A scope of two jobs, with the CPU's time between them. The GPU has `backlog` to do first.
struct idle_case {
  std::chrono::nanoseconds between;
  std::chrono::nanoseconds each_job = 1ms;
  std::chrono::nanoseconds backlog = 0ms;
  mock::gl_options driver{};
  std::uint32_t flags = 0;

  bool may_hold_idle() const {
    gl_rig gl{driver};
    gl.start();
    if (backlog != 0ms) gl.context.submit({.fixed = backlog});
    const gpu_scope_id scope = gl.timer->begin("pass");
    gl.context.submit({.fixed = each_job});
    gl.gpu.advance(between);
    gl.context.submit({.fixed = each_job});
    gl.timer->detail_end(scope, flags);
    const played_spans found = gl.finish();
    REQUIRE(!found.only("pass").failure);
    return found.only("pass").may_hold_idle;
  }
};

TEST_CASE("a span may hold idle time only if the GPU began it well before its last command") {
  for (const std::uint32_t flags : {0U, detail::span_flag::whole_frame}) {
    CAPTURE(flags);
    CHECK(idle_case{.between = 5ms, .flags = flags}.may_hold_idle());
    CHECK(idle_case{.between = 210us, .flags = flags}.may_hold_idle());
    CHECK(!idle_case{.between = 190us, .flags = flags}.may_hold_idle());
    CHECK(!idle_case{.between = 90us, .each_job = 10us, .flags = flags}.may_hold_idle());
    CHECK(!idle_case{.between = 5ms, .backlog = 6ms, .flags = flags}.may_hold_idle());
  }
}

TEST_CASE("a span that is roughly placed is taken to have begun when it was issued") {
  const mock::gl_options uncalibrated{.version = 30};
  CHECK(idle_case{.between = 5ms, .backlog = 6ms, .driver = uncalibrated}.may_hold_idle());
  CHECK(!idle_case{.between = 190us, .driver = uncalibrated}.may_hold_idle());
}

TEST_CASE("where drawing is done inside the draw call, only a whole frame may hold idle time") {
  idle_case in_software{.between = 5ms, .driver = {.renderer = "softpipe"}};
  CHECK(!in_software.may_hold_idle());
  in_software.flags = detail::span_flag::whole_frame;
  CHECK(in_software.may_hold_idle());
}

TEST_CASE("contexts on several threads have a queue each, and work for the frame they are given") {
  gl_rig gl{{}, {.queue = "main"}};
  const mock::gl_context loader{gl.gpu, {.api = gl_api::es, .first_ticks = 5}};
  gl.start();
  gl.draw_frames(2, 3ms, 10ms);
  mock::fence upload;
  std::thread worker{[&] {
    loader.make_current();
    gl_timer timer{mock::gl_context::load, {.queue = "loader"}};
    const gpu_scope_id scope = timer.begin("upload", frame_id{1});
    upload = loader.submit({.engine = mock::engine_class::copy, .fixed = 4ms});
    timer.end(scope);
    loader.finish();
  }};
  worker.join();
  gl.pass("later", 1ms);
  gl.jobs["upload"] = upload;
  const played_spans found = gl.finish();
  gl.check_exact(found, 4);
  CHECK(found.only("upload").queue_label == "loader");
  CHECK(found.only("upload").thread != found.only("1").thread);
  CHECK(found.frames.of(1).ns == 7'000'000);
  CHECK(loader.truth().errors + loader.truth().stalls + loader.truth().live_queries == 0);
}

TEST_CASE("with no timer, the profiler is told once, and CPU scopes are recorded") {
  for (mock::gl_options driver : {mock::gl_options{}, {.version = 21}, {.api = gl_api::es}}) {
    driver.has_timer = false;
    gl_rig gl{driver};
    REQUIRE(!gl.timer->status());
    CHECK_CONTAINS(gl.timer->status().error().message(), "has no timestamp queries");
    gl.start();
    for (int i = 0; i < 3; ++i) {
      GPUTAP_GL_SCOPE(*gl.timer, "pass");
    }
    const played_spans found = gl.finish();
    CHECK(found.spans.empty());
    CHECK(found.info.problems.size() == 1);
    CHECK(played{gl.path}.named("pass").size() == 3);
  }
}

TEST_CASE("a timer refuses a missing context, a useless loader and a bad pool") {
  const auto refusal = [](auto loader, const gl_timer_options& options = {}) {
    const gl_timer timer{loader, options};
    return timer.status() ? "" : timer.status().error().message();
  };
  const gl_rig gl;
  CHECK_CONTAINS(refusal(mock::gl_context::load, {.max_scopes = 65'537}), "from 1 to 65536");
  CHECK_CONTAINS(refusal([](const unsigned char*) -> void* { return nullptr; }), "glGetString");
  mock::gl_context::release_current();
  CHECK_CONTAINS(refusal(mock::gl_context::load), "no GL context is current");
  gl.context.make_current();
}

TEST_CASE("by default a timer grows for a frame of 10,000 scopes, and no further than its bound") {
  gl_rig gl;
  gl.start();
  for (const int scopes : {10'000, 10'000, 66'000}) {
    GPUTAP_FRAME();
    gl.context.finish();
    gl.pass("blocker", 1s);
    for (int i = 1; i < scopes; ++i) gl.timer->end(gl.timer->begin("draw"));
  }
  const played_spans found = gl.finish();
  CHECK(found.spans.size() == 86'000);
  CHECK(std::ranges::count(found.spans, gpu_span_failure::out_of_queries, &named_span::failure) ==
        66'000 - 65'536);
  for (const std::uint64_t frame : {1U, 2U}) CHECK(found.frames.of(frame).ns >= 1'000'000'000);
}

TEST_CASE("an exhausted pool makes further scopes unknown, until results free it") {
  gl_rig gl{{}, {.max_scopes = 2}};
  gl.start();
  {
    GPUTAP_FRAME();
    for (const char* label : {"a", "b", "c"}) gl.pass(label, 1ms);
    gl.gpu.advance(1ms);
    gl.pass("d", 1ms);
  }
  gl.context.finish();
  gl.draw_frames(1, 1ms, 1ms);
  const played_spans found = gl.finish();
  CHECK(found.state_of("c") == "out of queries");
  for (const char* label : {"a", "b", "d"}) CHECK(gl.error_ns(found.only(label)) == 0);
  CHECK(found.frames.of(1).is_unknown);
  CHECK(found.frames.of(2).ns == 1'000'000);
}

TEST_CASE("commands that are never flushed leave their frames unknown") {
  gl_rig gl;
  gl.start();
  gl.draw_frames(1, 1ms, 1s);
  gl.context.stop_flushing();
  gl.draw_frames(15, 1ms, 1s);
  const played_spans found = gl.finish();
  CHECK(found.state_of("1") == "known");
  for (std::uint64_t frame = 2; frame <= 16; ++frame) {
    CHECK(found.state_of(std::to_string(frame)) == "not collected");
    CHECK(found.frames.of(frame).is_unknown);
  }
}

TEST_CASE("a pass has its time however long it takes") {
  gl_rig gl;
  gl.start();
  gl.draw_frames(1, 12s, 11s);
  gl.draw_frames(2, 1ms, 2s);
  gl.check_exact(gl.finish(), 3);
}

TEST_CASE("a lost context fails what was waiting, and is not called again") {
  gl_rig gl;
  gl.start();
  gl.draw_frames(3, 1ms, 5ms);
  gl.context.lose();
  gl.draw_frames(1, 1ms, 5ms);
  const std::uint64_t calls = gl.context.truth().calls;
  gl.draw_frames(3, 1ms, 5ms);
  const played_spans found = gl.finish();
  CHECK(found.spans.size() == 3);
  CHECK(found.state_of("2") == "known");
  CHECK(found.state_of("3") == "device lost");
  REQUIRE(found.info.problems.size() == 1);
  CHECK_CONTAINS(found.info.problems[0].message(), "the context was lost");
  gl.timer.reset();
  CHECK(gl.context.truth().calls == calls);
}

TEST_CASE("an abandoned timer calls nothing, and is no problem") {
  gl_rig gl;
  gl.start();
  gl.draw_frames(1, 1ms, 5ms);
  const gpu_scope_id open = gl.timer->begin("open");
  const std::uint64_t calls = gl.context.truth().calls;
  gl.timer->abandon();
  gl.timer->end(open);
  gl.draw_frames(2, 1ms, 5ms);
  const played_spans found = gl.finish();
  gl.timer.reset();
  CHECK(gl.context.truth().calls == calls);
  CHECK(found.state_of("1") == "not collected");
  CHECK(found.state_of("open") == "not collected");
  CHECK(found.info.problems.empty());
}

TEST_CASE("the app's query buffer stays bound, and gets no result") {
  gl_rig gl;
  gl.context.bind_query_buffer(7);
  gl.start();
  gl.draw_frames(3, 1ms, 5ms);
  gl.check_exact(gl.finish(), 3);
  CHECK(gl.context.truth().query_buffer == 7);
}

TEST_CASE("where each tile writes the stamps again, a pass has all its tiles and no other's") {
  for (const char* renderer : {"llvmpipe (LLVM 15)", "FD630", "Adreno X1-85"}) {
    gl_rig gl{{.renderer = renderer, .tiles = 8}};
    gl.start();
    for (int frame = 0; frame < 3; ++frame) {
      GPUTAP_FRAME();
      gl.context.submit({.fixed = 2ms});
      gl.pass(std::to_string(frame), 1ms);
      gl.context.submit({.fixed = 4ms});
      gl.context.swap();
      gl.gpu.advance(10ms);
    }
    gl.check_exact(gl.finish(), 3);
    CHECK(gl.context.truth().flushes == 6);
  }
}

TEST_CASE("a whole-frame span has all tiles too, and no flush comes between the frame's draws") {
  gl_rig gl{{.renderer = "FD630", .tiles = 8}};
  gl.start();
  for (int frame = 0; frame < 3; ++frame) {
    GPUTAP_FRAME();
    const gpu_scope_id whole = gl.timer->begin(std::to_string(frame));
    const std::uint64_t flushes = gl.context.truth().flushes;
    gl.gpu.advance(2ms);
    gl.jobs[std::to_string(frame)] = gl.context.submit({.fixed = 8ms});
    gl.timer->detail_end(whole, detail::span_flag::whole_frame);
    CHECK(gl.context.truth().flushes == flushes);
    gl.context.swap();
  }
  const played_spans found = gl.finish();
  CHECK(found.only("0").length_ns() == 10'000'000);  // The GPU was idle until the first swap.
  CHECK(found.only("0").may_hold_idle);
  for (const char* label : {"1", "2"}) {
    CHECK(gl.error_ns(found.only(label)) == 0);
    CHECK(!found.only(label).may_hold_idle);
  }
}

mock::gl_options blocking_driver(mock::gl_options driver = {}) {
  if (driver.renderer == mock::gl_options{}.renderer) driver.renderer = "Mali-G610 (Panfrost)";
  driver.blocks_when_polled = true;
  return driver;
}

TEST_CASE("where a poll blocks, no frame waits, however far behind the GPU is") {
  for (const mock::gl_options& driver :
       {mock::gl_options{.api = gl_api::es, .version = 31}, {.renderer = "Apple M1 (G13G B1)"}}) {
    gl_rig gl{blocking_driver(driver), {.max_scopes = 64}};
    gl.start();
    gl.draw_frames(100, 3ms, 10ms);
    gl.draw_frames(40, 9ms, 2ms);
    CHECK(!gl.jobs["120"].signaled());
    for (int i = 0; i < 3; ++i) gl.timer->collect();
    CHECK(gl.context.truth().stalls == 0);
    CHECK(gl.context.truth().fences == 140);
    gl.check_exact(gl.finish(), 140);

    gl.start();
    gl.draw_frames(3, 9ms, 2ms);
    gl.timer.reset();
    CHECK(gl.context.truth().live_fences == 0);
  }
}

TEST_CASE("where a poll blocks and there are no fences, only old frames are asked about") {
  gl_rig gl{blocking_driver({.api = gl_api::es, .version = 20})};
  gl.start();
  gl.draw_frames(1, 40ms, 10ms);
  gl.draw_frames(29, 10ms, 10ms);
  gl.timer->collect();
  const played_spans found = gl.stop_at_once();
  for (int frame = 1; frame <= 21; ++frame) CHECK(!found.only(std::to_string(frame)).failure);
  CHECK(found.state_of("30") == "not collected");
  CHECK(gl.context.truth().stalls == 0);
}

TEST_CASE("where a poll blocks, a lost context is still noticed") {
  gl_rig gl{blocking_driver()};
  gl.start();
  gl.draw_frames(3, 20ms, 5ms);
  gl.context.lose();
  gl.draw_frames(1, 1ms, 5ms);
  CHECK(gl.finish().state_of("3") == "device lost");
}

TEST_CASE("no GL function is called while no profiler runs") {
  gl_rig gl;
  const auto calls_in_frames = [&] {
    const std::uint64_t before = gl.context.truth().calls;
    gl.draw_frames(3, 1ms, 5ms);
    {
      GPUTAP_GL_SCOPE(*gl.timer, "pass");
    }
    gl.timer->collect();
    return gl.context.truth().calls - before;
  };
  CHECK(calls_in_frames() == 0);
  gl.start();
  CHECK(calls_in_frames() > 0);
  gl.finish();
  CHECK(calls_in_frames() == 0);
}

TEST_CASE("scopes that are pending when a profiler stops do not reach the next") {
  gl_rig gl{{}, {.max_scopes = 4}};
  gl.start();
  gl.draw_frames(3, 20ms, 1ms);
  const gpu_scope_id open = gl.timer->begin("open");
  const played_spans first = gl.stop_at_once();
  CHECK(first.spans.size() == 4);
  for (const named_span& span : first.spans) CHECK(span.failure == gpu_span_failure::not_collected);

  gl.context.finish();
  gl.start();
  gl.timer->end(open);
  gl.draw_frames(4, 2ms, 0ms);
  gl.check_exact(gl.finish(), 4);
}

TEST_CASE("a timer takes the times that are ready when it ends") {
  gl_rig gl;
  gl.start();
  gl.draw_frames(2, 4ms, 3ms);
  gl.timer.reset();
  const played_spans found = gl.stop_at_once();
  CHECK(found.state_of("1") == "known");
  CHECK(found.state_of("2") == "not collected");
}

TEST_CASE("in a full ring every span is delivered or counted, and no frame is wrong") {
  gl_rig gl{{}, {.max_scopes = 8192}};
  gl.in_virtual_time.ring_bytes = smallest_ring;
  gl.start();
  gl.draw_frames(10, 1ms, 100ms);
  {
    GPUTAP_FRAME();
    for (int i = 0; i < 3000; ++i) gl.pass("burst", 1us);
  }
  gl.gpu.advance(1s);
  gl.draw_frames(10, 1ms, 100ms);
  const played_spans found = gl.finish();
  const std::uint64_t lost = played{gl.path}.lost(lost_item::gpu_span);
  CHECK(lost > 0);
  CHECK(found.spans.size() + lost == 3020);
  CHECK(found.frames.of(11).is_unknown);
  for (std::uint64_t frame = 1; frame <= 21; ++frame) {
    CAPTURE(frame);
    // The burst's results fill the ring again, a frame later.
    const bool may_be_unknown = frame >= 10 && frame <= 14;
    const detail::frame_gpu_time time = found.frames.of(frame);
    CHECK((time.ns == 1'000'000 || (may_be_unknown && time.is_unknown)));
  }
}

}  // namespace
}  // namespace gputap::test
