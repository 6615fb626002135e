// An app with scopes, frames and a profiler of its own. Each of its 6 frames swaps twice. Given an
// argument, it leaves the drawing to a forked child.
#include <gputap/profiler.hpp>

#include "window.hpp"

int main(int argc, char** /*argv*/) {
  const auto profiler = gputap::profiler::start({.output = "own.gputap"});
  {
    GPUTAP_SCOPE("load");
  }
  if (argc > 1 && fork() != 0) return 0;
  const gputap::test::window shown{"glx"};
  for (int frame = 0; frame < 6; ++frame) {
    GPUTAP_FRAME();
    GPUTAP_SCOPE("draw");
    shown.swap();
    shown.swap();
  }
}
