// An app with scopes, frames and a profiler of its own. Each of its 6 frames swaps twice. Given
// "crash", it crashes in its last frame. Given another word, it leaves the drawing to a forked
// child.
#include <gputap/profiler.hpp>

#include <csignal>

#include "window.hpp"

int main(int argc, char** argv) {
  const bool crashes = argc > 1 && std::string_view{argv[1]} == "crash";
  const auto profiler = gputap::profiler::start({.output = "own.gputap"});
  {
    GPUTAP_SCOPE("load");
  }
  if (argc > 1 && !crashes && fork() != 0) return 0;
  const gputap::test::window shown{"glx"};
  for (int frame = 0; frame < 6; ++frame) {
    GPUTAP_FRAME();
    GPUTAP_SCOPE("draw");
    shown.swap();
    {
      GPUTAP_SCOPE("present");  // The same present as the hook's.
      shown.swap();
    }
    if (crashes && frame == 5) std::raise(SIGSEGV);
  }
}
