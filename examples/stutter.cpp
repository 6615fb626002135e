// A small OpenGL ES game that stutters, for the manual's walk-through. It knows nothing of gputap.
// Every two seconds a new kind of enemy appears, and its shader is compiled there and then.
//
//   example-stutter             stutters
//   example-stutter --preload   compiles the shaders while it loads, and does not
#include "egl_context.hpp"
#include "gl_program.hpp"

#include <unistd.h>

#include <chrono>
#include <iostream>
#include <map>
#include <string>
#include <thread>

namespace game {

constexpr int enemy_kinds = 4;
constexpr int frames_for_each = 120;
constexpr std::chrono::microseconds frame_time{16'667};

constexpr const char* vertex_shader = R"(#version 300 es
out vec2 place;
void main() {
  place = vec2(gl_VertexID == 1, gl_VertexID == 2);
  gl_Position = vec4(place - 0.5, 0, 1);
})";

// The process's id keeps it out of the driver's cache, so that each run is like a player's first.
std::string fragment_shader(int kind) {
  std::string text = "#version 300 es\nprecision highp float;\nin vec2 place;\nout vec4 colour;\n";
  text += "void main() {\n  vec2 wave = place + " + std::to_string(getpid()) + ".0;\n";
  for (int step = 0; step < 40; ++step)
    text += "  wave = sin(wave.yx * " + std::to_string(kind + step) + ".5 + place);\n";
  return text + "  colour = vec4(wave, 0, 1);\n}";
}

class materials {
 public:
  [[gnu::noinline]] GLuint get(int kind) {
    GLuint& program = programs_[kind];
    if (program == 0) program = link_program(vertex_shader, fragment_shader(kind).c_str());
    return program;
  }

 private:
  std::map<int, GLuint> programs_;
};

[[gnu::noinline]] void draw_enemy(materials& cache, int kind) {
  glUseProgram(cache.get(kind));
  glDrawArrays(GL_TRIANGLES, 0, 3);
  glFinish();  // With no window, nothing else waits for the drawing.
}

}  // namespace game

int main(int argc, char** argv) {
  const egl_context context{64, /*is_desktop=*/false};
  if (!context.is_current()) {
    std::cerr << "There is no OpenGL ES 3 context. Install Mesa's drivers.\n";
    return EXIT_FAILURE;
  }
  glClear(GL_COLOR_BUFFER_BIT);
  context.swap();  // The loading screen.
  game::materials cache;
  const bool preloads = argc > 1 && argv[1] == std::string_view{"--preload"};
  // Many drivers finish compiling a shader only when it first draws.
  for (int kind = 0; kind < (preloads ? game::enemy_kinds : 1); ++kind)
    game::draw_enemy(cache, kind);

  for (int frame = 0; frame < game::enemy_kinds * game::frames_for_each; ++frame) {
    const auto due = std::chrono::steady_clock::now() + game::frame_time;
    glClear(GL_COLOR_BUFFER_BIT);
    game::draw_enemy(cache, frame / game::frames_for_each);
    context.swap();
    std::this_thread::sleep_until(due);
  }
}
