// A library that draws as it is loaded, and so while the loader holds its lock.
#include <apps/window.hpp>

[[gnu::constructor]] static void draw_splash() {
  const gputap::test::window splash{"glx"};
  splash.swap();
}
