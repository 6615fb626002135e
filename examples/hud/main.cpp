// Draws a small scene with a HUD of live figures over it, and saves the last frame as a picture. It
// needs no display, and no GPU where Mesa is installed. It makes one frame slow on the CPU and one
// on the GPU, and fails unless the HUD names the culprit of each.
//
//   example-hud hud.ppm
#include <gputap/graphics/gl.hpp>

#include "egl_context.hpp"
#include "hud.hpp"
#include "imgui_painter.hpp"
#include "layers.hpp"

#include <fstream>
#include <iostream>
#include <thread>

using namespace std::chrono_literals;

namespace {

constexpr int side = 600;
constexpr int frames = 150;

void update(int frame) {
  GPUTAP_SCOPE("update");
  {
    GPUTAP_SCOPE("physics");
    std::this_thread::sleep_for(1ms);
  }
  GPUTAP_SCOPE("stream level");
  if (frame == 70) std::this_thread::sleep_for(80ms);
}

void draw_scene(gputap::gl_timer& timer, GLuint program, int frame) {
  glUseProgram(program);
  glUniform1f(glGetUniformLocation(program, "angle"), static_cast<float>(frame) / 30);
  {
    GPUTAP_GL_SCOPE(timer, "backdrop");
    glClear(GL_COLOR_BUFFER_BIT);
    draw_layers(program, 1, 1);
  }
  GPUTAP_GL_SCOPE(timer, "smoke");
  draw_layers(program, 2, frame == 110 ? 200 : 1);
}

bool save_picture(const char* path) {
  std::vector<char> pixels(std::size_t{side} * side * 4);
  glReadPixels(0, 0, side, side, GL_RGBA, GL_UNSIGNED_BYTE, pixels.data());
  std::ofstream file{path, std::ios::binary};
  file << "P6 " << side << ' ' << side << " 255\n";
  for (std::size_t row = side; row-- != 0;) {
    for (std::size_t column = 0; column < side; ++column)
      file.write(&pixels[4 * (row * side + column)], 3);
  }
  return file.flush().good();
}

bool names_both_culprits(const gputap::live_figures& now) {
  const auto names = [&](auto culprit, std::string_view name) {
    return std::ranges::any_of(now.slow_frames, [&](const gputap::live_slow_frame& slow) {
      return (slow.*culprit).value_or(gputap::live_culprit{}).name == name;
    });
  };
  return names(&gputap::live_slow_frame::scope, "stream level") &&
         names(&gputap::live_slow_frame::pass, "smoke");
}

void play(const egl_context& context, const gputap::live_monitor& live) {
  gputap::gl_timer timer{eglGetProcAddress};
  const GLuint program = load_layers();
  const imgui_painter painter;
  for (int frame = 1; frame <= frames; ++frame) {
    GPUTAP_FRAME();
    update(frame);
    draw_scene(timer, program, frame);
    {
      GPUTAP_GL_SCOPE(timer, "hud");
      ImGui::NewFrame();
      hud::show_hud(live);
      ImGui::Render();
      painter.paint(*ImGui::GetDrawData());
    }
    GPUTAP_SCOPE("present");
    context.swap();
    glFinish();  // With no window, a swap waits for nothing.
  }
}

int fail(std::string_view why) {
  std::cerr << why << '\n';
  return EXIT_FAILURE;
}

}  // namespace

int main(int argc, char** argv) {
  const auto live = gputap::live_monitor::start();
  if (!live) return fail(live.error().message());
  const egl_context context{side, /*is_desktop=*/false};
  if (!context.is_current())
    return fail("There is no OpenGL ES 3 context. Install Mesa's drivers.");

  ImGui::CreateContext();
  ImGui::GetIO().DisplaySize = {side, side};
  ImGui::GetIO().IniFilename = nullptr;
  play(context, *live);
  ImGui::DestroyContext();

  if (!save_picture(argc > 1 ? argv[1] : "hud.ppm"))
    return fail("The picture could not be written.");
  return names_both_culprits(*live->figures()) ? EXIT_SUCCESS : fail("The HUD missed a culprit.");
}
