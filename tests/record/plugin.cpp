// An instrumented library that knows nothing of the app's profiler. Built in several ways.
#include <gputap/scope.hpp>

extern "C" [[gnu::visibility("default")]] void gputap_test_draw(void (*inside)()) {
  GPUTAP_FRAME();
  GPUTAP_SCOPE("library");
  inside();
}
