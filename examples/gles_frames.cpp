// Profiles a real OpenGL ES app. It needs no display, and no GPU where Mesa is installed.
//
//   example-gles-frames run.gputap 120
//   gputap export run.gputap -o run.pftrace
#include <gputap/gputap.hpp>

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl3.h>

#include <charconv>
#include <cstring>
#include <iostream>
#include <vector>

namespace {

constexpr int side = 256;  // Of the picture, in pixels.

constexpr const char* vertex_shader = R"(#version 300 es
uniform float angle;
out vec3 tint;
void main() {
  float corner = angle + float(gl_VertexID) * 2.094 + float(gl_InstanceID) * 0.3;
  tint = vec3(gl_VertexID == 0, gl_VertexID == 1, gl_VertexID == 2);
  gl_Position = vec4(cos(corner), sin(corner), 0, 1);
})";

constexpr const char* fragment_shader = R"(#version 300 es
precision mediump float;
in vec3 tint;
out vec4 colour;
void main() { colour = vec4(tint, 0.25); })";

bool make_context(EGLDisplay display) {
  constexpr EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RED_SIZE, 8, EGL_NONE};
  constexpr EGLint size[] = {EGL_WIDTH, side, EGL_HEIGHT, side, EGL_NONE};
  constexpr EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint found = 0;
  if (!eglInitialize(display, nullptr, nullptr)) return false;
  if (!eglChooseConfig(display, wanted, &config, 1, &found) || found == 0) return false;
  EGLSurface surface = eglCreatePbufferSurface(display, config, size);
  EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, version);
  return eglMakeCurrent(display, surface, surface, context);
}

void attach_shader(GLuint program, GLenum kind, const char* source) {
  const GLuint shader = glCreateShader(kind);
  glShaderSource(shader, 1, &source, nullptr);
  glCompileShader(shader);
  glAttachShader(program, shader);
}

// Returns where the angle goes.
GLint load_program() {
  GPUTAP_SCOPE("load shaders");
  const GLuint program = glCreateProgram();
  attach_shader(program, GL_VERTEX_SHADER, vertex_shader);
  attach_shader(program, GL_FRAGMENT_SHADER, fragment_shader);
  glLinkProgram(program);
  glUseProgram(program);
  glBlendFunc(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA);
  return glGetUniformLocation(program, "angle");
}

// These scopes time the calls, which only queue work.
void draw(int layers) {
  GPUTAP_SCOPE("draw");
  GPUTAP_STAGES(pass, "clear");
  glClear(GL_COLOR_BUFFER_BIT);
  GPUTAP_STAGE(pass, "opaque");
  glDisable(GL_BLEND);
  glDrawArrays(GL_TRIANGLES, 0, 3);
  GPUTAP_STAGE(pass, "translucent");
  glEnable(GL_BLEND);
  glDrawArraysInstanced(GL_TRIANGLES, 0, 3, layers);
  GPUTAP_PLOT("triangles", 1 + layers);
}

// True if the last frame shows its triangles.
bool run(EGLDisplay display, int frames, const gputap::shared_source& counters) {
  const GLint angle = load_program();
  std::vector<GLubyte> pixels(std::size_t{side} * side * 4);
  gputap::measurement cost;
  for (int frame = 0; frame < frames; ++frame) {
    GPUTAP_FRAME();
    glUniform1f(angle, static_cast<float>(frame) / 30);
    draw(8 + frame % 8);
    {
      // Reading waits for the drawing. The capture shows what the counters did meanwhile.
      GPUTAP_MEASURED_SCOPE("read back", counters, cost);
      glReadPixels(0, 0, side, side, GL_RGBA, GL_UNSIGNED_BYTE, pixels.data());
    }
    eglSwapBuffers(display, eglGetCurrentSurface(EGL_DRAW));
  }
  const GLubyte red_at_centre = pixels[std::size_t{side + 1} * (side / 2) * 4];
  return glGetError() == GL_NO_ERROR && red_at_centre != 0;
}

}  // namespace

int main(int argc, char** argv) {
  int frames = 120;
  if (argc == 3) {
    const char* const end = argv[2] + std::strlen(argv[2]);
    const auto parsed = std::from_chars(argv[2], end, frames);
    if (parsed.ec != std::errc{} || parsed.ptr != end) frames = 0;
  }
  if (argc > 3 || frames < 1) {
    std::cerr << "usage: example-gles-frames [OUTPUT [FRAMES]], with at least 1 frame\n";
    return 2;
  }

  // With `inherit`, the events also count the threads that the driver starts.
  const auto counters = gputap::share(gputap::select(
      gputap::perf_pmu{gputap::perf_options{.inherit = true}}, {"task-clock", "page-faults"}));
  for (const gputap::error& problem : counters.problems()) std::cerr << problem.message() << '\n';

  // Whatever is refused, the app carries on.
  auto profiler = gputap::profiler::start(
      {.output = argc > 1 ? argv[1] : "run.gputap", .sample_period = std::chrono::milliseconds{10}},
      counters);
  if (!profiler) std::cerr << profiler.error().message() << '\n';
  GPUTAP_THREAD_NAME("render");

  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
  if (!make_context(display)) {
    std::cerr << "There is no OpenGL ES 3 on surfaceless EGL. Install Mesa's drivers.\n";
    return 1;
  }
  const bool drew = run(display, frames, counters);
  std::cout << (drew ? "Drew " : "Failed to draw ") << frames << " frames with "
            << glGetString(GL_RENDERER) << '\n';
  eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
  eglTerminate(display);

  if (profiler) {
    if (const auto stopped = profiler->stop(); !stopped)
      std::cerr << stopped.error().message() << '\n';
  }
  return drew ? 0 : 1;
}
