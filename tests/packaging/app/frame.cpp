// Uses every macro, since a macro is only compiled where it is used. This file is also C++17.
#include <gputap/scope.hpp>

void draw_frame(const char* level, int triangles) {
  GPUTAP_THREAD_NAME("render");
  GPUTAP_FRAME();
  GPUTAP_SCOPE("draw");
  GPUTAP_SCOPE_DYNAMIC(level);
  GPUTAP_STAGES(pass, "cull");
  GPUTAP_STAGE(pass, "sort");
  GPUTAP_MARK("sorted");
  GPUTAP_MARK_DYNAMIC(level);
  GPUTAP_PLOT("triangles", triangles);
  GPUTAP_PLOT_DYNAMIC(level, triangles);
}
