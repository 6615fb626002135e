// How `gputap record` cuts a frame into passes, on simulated drivers with each habit.
#include <preload/frame_timer.hpp>

#include "record/rig.hpp"
#include "support/pass_outline.hpp"

#include <gputap/mock/timestamps.hpp>

namespace gputap::test {
namespace {

// The simulated context takes a debug group of any length.
void get_integer_with_groups(std::uint32_t what, std::int32_t* out) {
  if (what == 0x9143) {
    *out = 1024;
  } else {
    using getter = decltype(&get_integer_with_groups);
    reinterpret_cast<getter>(mock::gl_context::load("glGetIntegerv"))(what, out);
  }
}

void* load_with_groups(const char* name) {
  const bool is_getter = std::string_view{name} == "glGetIntegerv";
  return is_getter ? reinterpret_cast<void*>(get_integer_with_groups)
                   : mock::gl_context::load(name);
}

// It stands for the hooks. The context cannot describe a framebuffer, nor say whether it was drawn
// to, so only a stretch's length tells.
struct cut_rig : rig {
  explicit cut_rig(mock::gl_options driver) : context{gpu, as_es(std::move(driver))} {
    context.make_current();
    timer.set_up(load_with_groups, "GL", injected::pass_detail::statistics);
    swap();
  }

  static mock::gl_options as_es(mock::gl_options driver) {
    driver.api = mock::gl_api::es;
    driver.stamps_ride_with_jobs = false;
    return driver;
  }

  void swap() {
    timer.end_frame(current_frame(), 1, [] { return preload::surface_size{1280, 720}; });
    context.swap();
    GPUTAP_FRAME();
    timer.begin_frame();
  }

  void push(const char* name) { timer.passes().push_group(preload::group_form::debug, name, -1); }
  void pop() { timer.passes().pop_group(preload::group_form::debug); }
  void bind(std::uint32_t name) { timer.passes().bind_framebuffer(0x8d40, name); }
  void draw(std::chrono::nanoseconds length) const { context.submit({.fixed = length}); }

  void labelled(const char* name, std::uint32_t framebuffer, std::chrono::nanoseconds length) {
    push(name);
    bind(framebuffer);
    draw(length);
    pop();
  }

  void dispatch(std::chrono::nanoseconds length) {
    timer.passes().begin_call(preload::pass_kind::compute);
    draw(length);
    timer.passes().end_call();
  }

  // Two groups and two dispatches share a target.
  void play_frame() {
    push("frame");
    labelled("shadows", 1, 1ms);
    labelled("scene", 2, 2ms);
    dispatch(100us);
    dispatch(200us);
    labelled("sky", 2, 3ms);
    labelled("menu", 0, 4ms);
    pop();
    swap();
  }

  pass_outline finish() {
    context.finish();
    timer.collect();
    REQUIRE(run.stop());
    CHECK(context.truth().stalls == 0);
    CHECK(context.truth().errors == 0);
    return pass_outline{path};
  }

  recording run{in_virtual_time};
  mock::gl_context context;
  preload::frame_timer timer;
};

TEST_CASE("a frame is cut at groups, targets and dispatches, and each pass has its true time") {
  for (const mock::gl_options& driver :
       {mock::gl_options{}, mock::gl_options{.holds_until_flush = true},
        mock::gl_options{.renderer = "llvmpipe (simulated)", .tiles = 4}}) {
    INFO(driver.renderer);
    cut_rig gl{driver};
    gl.play_frame();
    pass_outline got = gl.finish();
    CHECK(got.of(1) == "frame, >shadows, >scene, >compute, >sky, >menu");
    CHECK(got.only(1, "frame").length_ns() == 10'300'000);
    CHECK(got.only(1, "shadows").length_ns() == 1'000'000);
    CHECK(got.only(1, "scene").length_ns() == 2'000'000);
    CHECK(got.only(1, "compute").length_ns() == 300'000);
    CHECK(got.only(1, "sky").length_ns() == 3'000'000);
    CHECK(got.only(1, "menu").length_ns() == 4'000'000);
    CHECK(!got.only(1, "frame").may_hold_idle);
    CHECK(got.only(1, "menu").counts.empty());
    CHECK(got.lost.empty());
  }
}

TEST_CASE("a tiler's frame is cut only where its target changes, and groups lend their names") {
  for (const mock::gl_options& driver :
       {mock::gl_options{.renderer = "Mali-G610 (Panfrost)", .blocks_when_polled = true},
        mock::gl_options{.renderer = "FD630", .tiles = 4}}) {
    INFO(driver.renderer);
    cut_rig gl{driver};
    gl.play_frame();
    gl.bind(1);
    const std::uint64_t calls = gl.context.truth().calls;
    for (const char* name : {"a", "b", "c", "d"}) gl.labelled(name, 1, 1ms);
    gl.dispatch(1ms);
    CHECK(gl.context.truth().calls == calls);
    gl.bind(0);
    gl.push("puts its target back");
    gl.bind(2);
    gl.draw(1ms);
    gl.bind(0);
    gl.pop();
    gl.draw(1ms);
    gl.swap();

    pass_outline got = gl.finish();
    CHECK(got.of(1) == "frame, >shadows, >scene + sky, >menu");
    CHECK(got.only(1, "shadows").length_ns() == 1'000'000);
    CHECK(got.only(1, "scene + sky").length_ns() == 5'300'000);
    CHECK(got.of(2) == "a + b + more, puts its target back, draw to window 1280x720");
  }
}

TEST_CASE("a pass in which the GPU may have waited for commands is only an upper bound") {
  for (const bool holds : {false, true}) {
    INFO(holds);
    cut_rig gl{{.holds_until_flush = holds}};
    gl.labelled("prompt", 1, 1ms);
    gl.timer.passes().note_flush();
    gl.push("late");
    gl.gpu.advance(5ms);
    gl.draw(1ms);
    gl.pop();
    gl.labelled("behind", 2, 1ms);
    gl.swap();
    pass_outline got = gl.finish();
    CHECK(!got.only(1, "prompt").may_hold_idle);
    CHECK(got.only(1, "late").may_hold_idle == !holds);
    CHECK(got.only(1, "late").length_ns() == (holds ? 1'000'000 : 5'000'000));
    CHECK(!got.only(1, "behind").may_hold_idle);
  }
}

TEST_CASE("when the GPU falls behind, queries run out, are counted as lost, and come back") {
  cut_rig gl{{}};
  constexpr std::uint64_t frames = 20;
  constexpr std::uint64_t passes = 500;
  for (std::uint64_t frame = 1; frame <= frames; ++frame) {
    for (std::uint64_t i = 0; i < passes; ++i) gl.labelled("sprite", 0, 10us);
    if (frame == frames - 1) gl.context.finish();
    gl.swap();
  }
  CHECK(gl.context.truth().live_queries < 50'000);
  pass_outline got = gl.finish();
  CHECK(got.frames[1].size() == passes);
  CHECK(got.frames[15].empty());
  CHECK(got.frames[frames].size() == passes);
  std::uint64_t timed = 0;
  for (const auto& [frame, own] : got.frames) timed += own.size();
  CHECK(timed + got.lost[loss_cause::untimed] == frames * passes);
}

TEST_CASE("the passes of a frame with a disturbed clock are counted as lost") {
  cut_rig gl{{}};
  gl.labelled("spoilt", 1, 1ms);
  gl.context.disturb_clock(1s);
  for (int i = 0; i < 3; ++i) {
    gl.context.finish();
    gl.swap();
    gl.labelled("sound", 1, 1ms);
  }
  pass_outline got = gl.finish();
  CHECK(got.of(1).empty());
  CHECK(got.of(3) == "sound");
  CHECK(got.lost[loss_cause::untimed] == 1);
}

}  // namespace
}  // namespace gputap::test
