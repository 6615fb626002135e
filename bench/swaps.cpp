// Empty frames in GL: see swaps.hpp.
#include "swaps.hpp"

#include "../tests/apps/window.hpp"

int main(int argc, char** argv) {
  const gputap::test::window shown{"glx"};
  return gputap::bench::time_swaps(argc, argv, [&] {
    glClear(GL_COLOR_BUFFER_BIT);
    shown.swap();
  });
}
