// One-shot traces that the environment, or a C driver, asks for.
#include <gputap/mock/mock.hpp>

#include <preload/traced_frame.hpp>

#include "c_api/environment_rig.hpp"

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(environment_rig, "GPUTAP_ONE_SHOT arms a C++ hold's trace for its frame alone") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_ONE_SHOT", "3");
  {
    auto hold = environment_profiler::start();
    one_shot* shot = nullptr;
    for (int frame = 1; frame <= 5; ++frame) {
      GPUTAP_FRAME();
      shot = hold->one_shot_for_frame();
      REQUIRE(shot != nullptr);
      GPUTAP_ONE_SHOT(*shot);
      shot->flag(std::to_string(frame), [] { return true; });
    }
    await([&] { return shot->take().has_value(); });
  }
  const played_driver capture{path};
  REQUIRE(capture.traces.size() == 1);
  CHECK(capture.traces[0].frame == 3);
  REQUIRE(capture.traces[0].batches.size() == 1);
  CHECK(capture.traces[0].batches[0].name == "3");
}

struct counted_fence {
  void flag_in(const loaded_driver& driver, const std::string& name) {
    driver->flag(
        name.c_str(), [](void* self) { return ++static_cast<counted_fence*>(self)->asked > 2; },
        this, [](void* self) { ++static_cast<counted_fence*>(self)->destroyed; });
  }

  std::atomic<int> asked{0};
  std::atomic<int> destroyed{0};
};

TEST_CASE_FIXTURE(environment_rig, "a traced frame has the batches up to the next, of any module") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_ONE_SHOT", "2");
  const loaded_driver swapper{FIRST_DRIVER};
  REQUIRE(swapper->start());
  const loaded_driver flusher{SECOND_DRIVER};  // It never starts.
  std::array<counted_fence, 4> fences;
  for (std::size_t frame = 0; frame < fences.size(); ++frame) {
    if (frame != 0) swapper->swap();
    CHECK(flusher->is_tracing() == (frame == 2));
    fences[frame].flag_in(flusher, "after swap " + std::to_string(frame));
    if (frame != 2) CHECK(fences[frame].destroyed == 1);
  }
  swapper->stop();

  for (std::size_t frame = 0; frame < fences.size(); ++frame) {
    CHECK(fences[frame].asked == (frame == 2 ? 3 : 0));
    CHECK(fences[frame].destroyed == 1);
  }
  const played_driver capture{path};
  REQUIRE(capture.traces.size() == 1);
  CHECK(capture.traces[0].frame == 2);
  CHECK(capture.traces[0].cut == trace_cut::none);
  REQUIRE(capture.traces[0].batches.size() == 1);
  CHECK(capture.traces[0].batches[0].name == "after swap 2");
  CHECK(capture.traces[0].batches[0].end_ns);
}

TEST_CASE_FIXTURE(environment_rig, "C and C++ holders make one trace, whichever sees its frame") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_ONE_SHOT", "1");
  const loaded_driver owner{FIRST_DRIVER};
  for (const bool driver_is_first : {true, false}) {
    CAPTURE(driver_is_first);
    REQUIRE(owner->start());
    {
      auto hold = environment_profiler::start();
      GPUTAP_FRAME();
      if (driver_is_first) owner->swap();
      one_shot* const shot = hold->one_shot_for_frame();
      REQUIRE(shot != nullptr);
      GPUTAP_ONE_SHOT(*shot);
      shot->flag("from C++", [] { return true; });
      owner->flush();
    }
    owner->stop();
    const played_driver capture{driver_is_first ? path : folder / "run-2.gputap"};
    REQUIRE(capture.traces.size() == 1);
    REQUIRE(capture.traces[0].batches.size() == 2);
    CHECK(capture.traces[0].batches[0].name == "from C++");
    CHECK(capture.traces[0].batches[1].name == "batch");
  }
}

TEST_CASE_FIXTURE(environment_rig,
                  "a traced GL frame is polled until its span has been collected") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_ONE_SHOT", "1");
  const mock::gpu gpu;
  const mock::gl_context context{gpu};
  context.make_current();
  REQUIRE(gputap_start());
  gl_timer timer{mock::gl_context::load};
  preload::traced_frame traced;
  c_calls.swap();
  const gpu_scope_id span = timer.begin("whole frame");
  context.submit({.fixed = std::chrono::milliseconds{1}});
  traced.await(span);
  timer.end(span);
  const auto collect_in_next_frame = [&] {
    c_calls.swap();
    timer.collect();
    traced.update(timer);
  };
  collect_in_next_frame();
  std::this_thread::sleep_for(std::chrono::milliseconds{5});  // A trace that could end, would.
  const std::uint64_t finished_ns = detail::monotonic_ns();
  context.finish();
  collect_in_next_frame();
  gputap_stop();

  const played_driver capture{path};
  REQUIRE(capture.traces.size() == 1);
  CHECK(capture.traces[0].cut == trace_cut::none);
  CHECK(capture.traces[0].end_ns >= finished_ns);
  REQUIRE(capture.traces[0].batches.size() == 1);
  CHECK(capture.traces[0].batches[0].is_pass);
}

TEST_CASE_FIXTURE(environment_rig, "a module of another release gets no C++ object, but a trace") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_ONE_SHOT", "1");
  REQUIRE(gputap_start());
  {
    GPUTAP_FRAME();
    CHECK(detail::find_hosted_table()->trace_object(detail::one_shot_layout + 1) == nullptr);
  }
  gputap_stop();
  const played_driver capture{path};
  CHECK(capture.traces.size() == 1);
  CHECK(std::ranges::count(capture.info.problems, "share the one-shot trace", &error::operation) ==
        1);
}

TEST_CASE_FIXTURE(environment_rig, "an exit waits for a last frame's trace until it times out") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_ONE_SHOT", "1");
  CHECK(holds_in_child([] {
    const bool started = gputap_start();
    c_calls.swap();
    gputap_flag_batch("hung", [](void* /*context*/) { return false; }, nullptr, nullptr);
    return started;
  }));
  const played_driver capture{path};
  REQUIRE(capture.traces.size() == 1);
  CHECK(capture.traces[0].cut == trace_cut::timeout);
}

TEST_CASE_FIXTURE(environment_rig, "a driver can arm again and again, inside an app's own frames") {
  if (!in_own_process()) return;
  unsetenv("GPUTAP_OUTPUT");
  recording own{{.output = path}};
  CHECK_FALSE(gputap_arm_one_shot());
  REQUIRE(gputap_start());
  constexpr std::size_t traces = 4;  // More than there are buffers.
  for (std::size_t i = 0; i < traces; ++i) {
    REQUIRE(gputap_arm_one_shot());
    CHECK_FALSE(gputap_is_tracing());
    {
      GPUTAP_FRAME();
      c_calls.flush();
      c_calls.swap();
    }
    gputap_start();
    gputap_stop();  // Waits for the trace.
  }
  gputap_stop();
  REQUIRE(own.stop());
  const played_driver capture{path};
  REQUIRE(capture.traces.size() == traces);
  for (std::size_t i = 0; i < traces; ++i) {
    CHECK(capture.traces[i].frame == i + 1);
    CHECK(capture.traces[i].batches.size() == 1);
  }
}

}  // namespace
}  // namespace gputap::test
