// Each pass is a debug group, and draws to a framebuffer of its own.
#define GL_GLEXT_PROTOTYPES
#include <GL/glcorearb.h>

#include "../../tests/game/egl_surface.hpp"
#include "frames.hpp"

// Every function comes from EGL, so that the simulated driver need export none.
#define GL(name) game::gl_function<decltype(&(name))>(#name)

namespace gputap::bench {
namespace {

void use_program() {
  const GLuint program = GL(glCreateProgram)();
  for (const auto& [stage, source] : std::initializer_list<std::pair<GLenum, const char*>>{
           {GL_VERTEX_SHADER, "#version 330\nvoid main() { gl_Position = vec4(0, 0, 0, 1); }"},
           {GL_FRAGMENT_SHADER, "#version 330\nout vec4 c;\nvoid main() { c = vec4(1); }"}}) {
    const GLuint shader = GL(glCreateShader)(stage);
    GL(glShaderSource)(shader, 1, &source, nullptr);
    GL(glCompileShader)(shader);
    GL(glAttachShader)(program, shader);
  }
  GL(glLinkProgram)(program);
  GL(glUseProgram)(program);
  GLuint no_vertices = 0;
  GL(glGenVertexArrays)(1, &no_vertices);
  GL(glBindVertexArray)(no_vertices);
}

GLuint make_target() {
  GLuint pixels = 0, target = 0;
  GL(glGenRenderbuffers)(1, &pixels);
  GL(glBindRenderbuffer)(GL_RENDERBUFFER, pixels);
  GL(glRenderbufferStorage)(GL_RENDERBUFFER, GL_RGBA8, target_side, target_side);
  GL(glGenFramebuffers)(1, &target);
  GL(glBindFramebuffer)(GL_FRAMEBUFFER, target);
  GL(glFramebufferRenderbuffer)(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, pixels);
  return target;
}

}  // namespace

void with_gl_frames(const std::function<void(const frame_drawer&)>& use) {
  const game::egl_surface surface{false, true};
  use_program();
  std::array<GLuint, passes_per_frame> targets{};
  std::ranges::generate(targets, make_target);
  use([&, labels = pass_labels(), push_label = GL(glPushDebugGroup), bind = GL(glBindFramebuffer),
       draw = GL(glDrawArrays), pop_label = GL(glPopDebugGroup),
       finish = GL(glFinish)](unsigned draws) {
    for (std::size_t pass = 0; pass < targets.size(); ++pass) {
      push_label(GL_DEBUG_SOURCE_APPLICATION, 0, -1, labels[pass].c_str());
      bind(GL_FRAMEBUFFER, targets[pass]);
      for (unsigned i = 0; i < draws; ++i) draw(GL_TRIANGLES, 0, 3);
      pop_label();
    }
    surface.swap();
    finish();
  });
  if (GL(glGetError)() != GL_NO_ERROR) throw std::runtime_error{"GL raised an error"};
}

}  // namespace gputap::bench
