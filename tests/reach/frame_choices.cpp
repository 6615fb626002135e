// Frames for apps that never swap or present.
#include "reach.hpp"

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(unusual_app, "VK_EXT_frame_boundary makes frames, on a driver that lacks it") {
  if (!can_run("offscreen-vulkan")) return;
  const recorded marked = record("-- offscreen-vulkan 9 boundaries");
  CHECK(marked.streams == frame_counts{{"VK_EXT_frame_boundary", 9}});
  for (const std::uint64_t frame : frames_to(8)) CHECK(marked.timed.contains(frame));
  CHECK(reported_frames() == 9);
  CHECK(record("--frame-call vkQueueSubmit -- offscreen-vulkan 9 boundaries").frames() == 18);
  CHECK(record("--frames 20 -- offscreen-vulkan 2000000000 boundaries").frames() == 20);
}

TEST_CASE_FIXTURE(unusual_app, "a Vulkan call or label makes frames") {
  if (!can_run("offscreen-vulkan")) return;
  for (const std::string call : {"vkQueueSubmit2", "vkWaitSemaphores", "vkWaitForFences",
                                 "vkQueueWaitIdle", "vkDeviceWaitIdle"})
    CHECK(record("--frame-call " + call + " -- offscreen-vulkan 7").streams ==
          frame_counts{{call, 7}});
  CHECK(record("--frame-label 'Frame *' -- offscreen-vulkan 12").streams ==
        frame_counts{{"Frame *", 12}});
  const recorded stepped = record("--frame-label step -- offscreen-vulkan 7");
  CHECK(stepped.streams == frame_counts{{"step", 7}});
  CHECK(stepped.timed == frames_to(7));
  CHECK(record("--frame-label step --no-passes -- offscreen-vulkan 7").frames() == 7);
}

TEST_CASE_FIXTURE(unusual_app, "a GL call or label makes frames") {
  if (!can_run("offscreen-gl")) return;
  for (const auto& [call, frames] : frame_counts{{"glFinish", 8},
                                                 {"glFlush", 14},
                                                 {"glFenceSync", 7},
                                                 {"glReadPixels", 7},
                                                 {"glDispatchCompute", 7}})
    CHECK(record("--frame-call " + call + " -- offscreen-gl 7").streams ==
          frame_counts{{call, frames}});
  const recorded labelled = record("--frame-label 'Frame *' -- offscreen-gl 12");
  CHECK(labelled.streams == frame_counts{{"Frame *", 12}});
  CHECK(labelled.timed == frames_to(11));
  CHECK(record("--frame-label tick --no-passes -- offscreen-gl 7").frames() == 7);
}

TEST_CASE_FIXTURE(unusual_app, "a chosen call's slow frames have their culprits") {
  if (!can_run("offscreen-gl")) return;
  CHECK(record("--frame-call glReadPixels -- offscreen-gl 100").frames() == 100);
  check_hitches_are_named();
}

TEST_CASE_FIXTURE(unusual_app, "a chosen call takes the place of swaps and presents") {
  if (!can_run("vkcube") || !can_run("glmark2") || !can_run()) return;
  CHECK(record("--frame-call glFinish -- app glx 5").streams == frame_counts{{"glFinish", 6}});
  CHECK(record("--frame-call vkQueueSubmit -- vkcube --c 5").streams ==
        frame_counts{{"vkQueueSubmit", 6}});
  CHECK(record("--frame-call glFinish --frames 9 -- glmark2 --off-screen -s 32x32").frames() == 9);
}

TEST_CASE_FIXTURE(unusual_app, "an app with no frames is told what could make them") {
  if (!can_run("offscreen-gl") || !can_run("offscreen-vulkan") || !can_run()) return;
  CHECK(record("-- offscreen-gl 8").frames() == 0);
  CHECK_CONTAINS(last.err,
                 "record offscreen-gl: it drew no frame, since it never swapped or presented");
  CHECK_CONTAINS(last.err, "--frame-call glFlush (seen at least 16 times)");
  CHECK_CONTAINS(last.err, "--frame-label 'Frame *' (seen at least 8 times)");
  run("rm run.gputap");
  CHECK(record("--frame-label stop -- offscreen-vulkan 4").frames() == 0);
  CHECK_CONTAINS(last.err, "it had no label that matches `stop`");
  CHECK_CONTAINS(last.err, "--frame-label 'step'");
  CHECK_CONTAINS(run("gputap record -o other.gputap --frame-call glFenceSync -- app egl 3").err,
                 "it never used glFenceSync. It swaps or presents, so leave out --frame-call");
}

TEST_CASE_FIXTURE(unusual_app, "a wrong choice of frames is refused") {
  const std::string record = "gputap record -o run.gputap ";
  check_refused(folder, record + "--frame-call glfinish -- true", "nearest names are glFinish");
  check_refused(folder, record + "--frame-label '' -- true", "from 1 to 255 bytes");
  check_refused(folder, record + "--frame-label a --frame-call glFlush -- true",
                "does not go with");
}

}  // namespace
}  // namespace gputap::test
