// Draws three frames, and starts no profiler: `gputap record` does.
#include <gputap/region.hpp>

void draw_frame(const char* level, int triangles);

int main() {
  for (int frame = 0; frame < 3; ++frame) draw_frame("harbour", frame);
}
