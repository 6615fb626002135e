// An instrumented library that knows nothing of the app's profiler. Built in several ways.
#include <gputap/scope.hpp>
#include <gputap/trigger.hpp>

// A static variable in an inline function would keep GCC's plugins from being unloaded.
struct library_renderer {
  [[gnu::always_inline]] static void draw(void (*inside)()) {
    GPUTAP_SCOPE("library");
    inside();
  }
};

extern "C" [[gnu::visibility("default")]] void gputap_test_trigger() { gputap::trigger(); }

extern "C" [[gnu::visibility("default")]] void gputap_test_draw(void (*inside)()) {
  GPUTAP_FRAME();
  library_renderer::draw(inside);
}
