// Games in a container like Steam's, which has neither gputap's prefix nor the capture's folder.
#include "reach.hpp"

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(unusual_app, "a game in Steam's container is recorded") {
  if (!can_run("vkcube") || !can_run("offscreen-gl") || !can_contain()) return;
  install("opt");
  const std::string contained = "-- " + steam_container();
  run("PRESSURE_VESSEL_FILESYSTEMS_RO=$PWD/opt/bin opt/bin/gputap record -o run.gputap " +
      contained + "sh -c 'test -x \"$0\"/opt/bin/gputap && vkcube --c 6' \"$PWD\"");
  CHECK(recorded{folder / "run.gputap"}.streams == frame_counts{{"swapchain 1", 6}});
  run("opt/bin/gputap record -o run.gputap --frame-call glReadPixels " + contained +
      "offscreen-gl 100");
  CHECK(recorded{folder / "run.gputap"}.frames() == 100);
  check_hitches_are_named();
}

}  // namespace
}  // namespace gputap::test
