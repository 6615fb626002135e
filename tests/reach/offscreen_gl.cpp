// A GL app that never swaps: offscreen-gl FRAMES. Its frames 60 and 90 are slow.
#include "../apps/window.hpp"

#include <unistd.h>

#include <ctime>
#include <string>

namespace {

[[gnu::noinline]] void wait_for_disk() { gputap::test::expect(usleep(300'000) == 0, "it sleeps"); }

[[gnu::noinline]] void sort_everything() {
  const auto cpu_ms = [] {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  };
  for (const auto until = cpu_ms() + 300; cpu_ms() < until;) {
    for (int i = 0; i < 100'000; ++i) asm volatile("");
  }
}

// It flushes twice, and makes every other call once.
void draw(int frame) {
  glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, ("Frame " + std::to_string(frame)).c_str());
  glClear(GL_COLOR_BUFFER_BIT);
  glFlush();
  glDispatchCompute(1, 1, 1);
  glPopDebugGroup();
  glFlush();
  glDeleteSync(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0));
  GLuint pixel = 0;
  glReadPixels(0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, &pixel);
  glDebugMessageInsert(GL_DEBUG_SOURCE_APPLICATION, GL_DEBUG_TYPE_MARKER, 0,
                       GL_DEBUG_SEVERITY_NOTIFICATION, 4, "tick, and more than its length");
  glFinish();
  gputap::test::expect(glGetError() == GL_NO_ERROR, "there is no GL error");
}

}  // namespace

int main(int argc, char** argv) {
  gputap::test::expect(argc == 2, "it is given a number of frames");
  const gputap::test::window hidden{"core"};  // Which calls glFinish once more as it ends.
  const char* const shader = "#version 430\nlayout(local_size_x = 1) in; void main() {}";
  glUseProgram(glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &shader));
  for (int frame = 1; frame <= std::stoi(argv[1]); ++frame) {
    if (frame == 60) wait_for_disk();
    if (frame == 90) sort_everything();
    usleep(2000);
    draw(frame);
  }
}
