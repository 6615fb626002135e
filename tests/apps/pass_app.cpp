// A GL app with passes, which knows nothing of gputap: pass-app API SCENE FRAMES. It prints a hash
// of all that it drew, and exits with 90 if GL behaves otherwise than it would with nobody
// watching.
#include "window.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace gputap::test {
namespace {

struct target {
  GLuint framebuffer = 0;
  GLsizei side = 32;
  GLuint texture = 0;
};

struct group {
  explicit group(const std::string& name) {
    glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, name.c_str());
  }
  group(const group&) = delete;
  group& operator=(const group&) = delete;
  ~group() { glPopDebugGroup(); }
};

template <class Function>
Function* gl_function(const char* name) {
  return reinterpret_cast<Function*>(eglGetProcAddress(name));
}

GLint integer(GLenum what) {
  GLint value = 0;
  glGetIntegerv(what, &value);
  return value;
}

GLuint make_program(const std::map<GLenum, std::string>& sources) {
  const GLuint program = glCreateProgram();
  for (const auto& [stage, source] : sources) {
    const GLuint shader = glCreateShader(stage);
    const char* const text = source.c_str();
    glShaderSource(shader, 1, &text, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
  }
  glLinkProgram(program);
  return program;
}

GLuint make_texture(GLenum format, GLsizei side) {
  GLuint texture = 0;
  glGenTextures(1, &texture);
  glBindTexture(GL_TEXTURE_2D, texture);
  glTexStorage2D(GL_TEXTURE_2D, 1, format, side, side);
  glBindTexture(GL_TEXTURE_2D, 0);
  return texture;
}

void attach(GLuint texture) {
  glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
}

GLuint add_renderbuffer(GLenum point, GLenum format, GLsizei side) {
  GLuint made = 0;
  glGenRenderbuffers(1, &made);
  glBindRenderbuffer(GL_RENDERBUFFER, made);
  glRenderbufferStorage(GL_RENDERBUFFER, format, side, side);
  glBindRenderbuffer(GL_RENDERBUFFER, 0);
  glFramebufferRenderbuffer(GL_FRAMEBUFFER, point, GL_RENDERBUFFER, made);
  return made;
}

// With no format it has no attachment yet. It is left bound.
target make_target(GLenum format, GLsizei side) {
  target made{0, side, format == 0 ? 0 : make_texture(format, side)};
  glGenFramebuffers(1, &made.framebuffer);
  glBindFramebuffer(GL_FRAMEBUFFER, made.framebuffer);
  attach(made.texture);
  return made;
}

void use(const target& drawn) {
  glBindFramebuffer(GL_FRAMEBUFFER, drawn.framebuffer);
  glViewport(0, 0, drawn.side, drawn.side);
}

// Each triangle covers the viewport.
void draw(const target& drawn, int triangles = 1) {
  use(drawn);
  for (int i = 0; i < triangles; ++i) glDrawArrays(GL_TRIANGLES, 0, 3);
}

class scenes {
 public:
  explicit scenes(std::string_view api) : api_{api}, shown_{api} {
    const std::string compute = api == "egl"
                                    ? "#version 310 es\n"
                                    : "#version 330\n#extension GL_ARB_compute_shader : require\n";
    computing_ = make_program(
        {{GL_COMPUTE_SHADER, compute + "layout(local_size_x = 8) in; void main() {}"}});
    drawing_ = make_program(
        {{GL_VERTEX_SHADER,
          "#version 300 es\nvoid main() {"
          " gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }"},
         {GL_FRAGMENT_SHADER,
          "#version 300 es\nprecision highp float; out vec4 color;"
          " void main() { color = vec4(gl_FragCoord.xy / 64.0, 1, 0.125); }"}});
    glUseProgram(drawing_);
    GLuint vertices = 0;
    glGenVertexArrays(1, &vertices);
    glBindVertexArray(vertices);
    glEnable(GL_BLEND);
    glBlendFunc(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA);
    small_ = make_target(GL_RGBA8, 16);
    large_ = make_target(GL_RGBA8, 64);
    add_renderbuffer(GL_DEPTH_STENCIL_ATTACHMENT, GL_DEPTH24_STENCIL8, 64);
    depth_ = make_target(0, 8);
    depth_buffer_ = add_renderbuffer(GL_DEPTH_ATTACHMENT, GL_DEPTH_COMPONENT16, 8);
    other_texture_ = make_texture(GL_RG16F, 4);
    for (const target& each : {small_, large_, window_}) {
      use(each);
      glClear(GL_COLOR_BUFFER_BIT);
    }
  }

  // gputap numbers the frames from the first swap.
  void play(std::string_view scene, int frames) {
    const std::map<std::string_view, void (scenes::*)()> all{
        {"targets", &scenes::targets},       {"groups", &scenes::groups},
        {"labels", &scenes::labels},         {"queries", &scenes::queries},
        {"unbalanced", &scenes::unbalanced}, {"thousands", &scenes::thousands},
        {"new-labels", &scenes::new_labels}, {"contexts", &scenes::contexts},
        {"legacy", &scenes::legacy},         {"stamps", &scenes::stamps},
        {"abrupt", &scenes::groups},         {"doomed", &scenes::doomed}};
    for (frame_ = 0; frame_ <= frames; ++frame_) {
      (this->*all.at(scene))();
      expect(glGetError() == GL_NO_ERROR, "there is no GL error");
      expect(integer(GL_TEXTURE_BINDING_2D) == 0 && integer(GL_RENDERBUFFER_BINDING) == 0,
             "its bindings stay");
      for (const target& each : {small_, large_, window_}) add_pixels(each);
      shown_.swap();
      glFinish();
    }
    std::printf("pixels %llx\n", static_cast<unsigned long long>(hash_));
    if (scene == "abrupt") end_abruptly();
  }

 private:
  void add_pixels(const target& drawn) {
    const auto side = static_cast<std::size_t>(drawn.side);
    std::vector<GLubyte> pixels(4 * side * side);
    glBindFramebuffer(GL_READ_FRAMEBUFFER, drawn.framebuffer);
    glReadPixels(0, 0, drawn.side, drawn.side, GL_RGBA, GL_UNSIGNED_BYTE, pixels.data());
    for (const GLubyte each : pixels) hash_ = hash_ * 1'000'003 + each;
  }

  // Its context goes while it is current.
  [[noreturn]] void end_abruptly() const {
    if (api_ == "egl") {
      eglTerminate(eglGetCurrentDisplay());
      eglReleaseThread();
    } else {
      XCloseDisplay(glXGetCurrentDisplay());
    }
    std::exit(0);
  }

  void dispatch(int times) const {
    glUseProgram(computing_);
    for (int i = 0; i < times; ++i) glDispatchCompute(2, 1, 1);
    glUseProgram(drawing_);
  }

  void targets() {
    use(depth_);
    glClear(GL_DEPTH_BUFFER_BIT);
    draw(large_);
    use(small_);  // As if to edit it.
    draw(large_, 2);
    dispatch(3);
    draw(small_);
    attach(other_texture_);
    glDrawArrays(GL_TRIANGLES, 0, 3);
    attach(small_.texture);
    draw(small_);
    use(window_);
    glBindFramebuffer(GL_READ_FRAMEBUFFER, large_.framebuffer);
    for (int i = 0; i < 2; ++i) {
      glBlitFramebuffer(0, 0, 64, 64, 0, 0, 16, 16, GL_COLOR_BUFFER_BIT, GL_NEAREST);
    }
    const target passing = make_target(GL_RGB10_A2, 2);
    draw(passing);
    glDeleteFramebuffers(1, &passing.framebuffer);  // Which binds the window.
    glDeleteTextures(1, &passing.texture);
    glViewport(0, 0, 32, 32);
    glDrawArrays(GL_TRIANGLES, 0, 3);
  }

  void groups() {
    {
      const group world{"world"};
      {
        const group shadows{"shadows"};
        draw(small_, 2);
      }
      const group empty{"nothing"};
    }
    glPushDebugGroup(GL_DEBUG_SOURCE_THIRD_PARTY, 0, 4, "post and more");
    draw(large_);
    gl_function<decltype(glPushDebugGroup)>("glPushDebugGroupKHR")(GL_DEBUG_SOURCE_APPLICATION, 0,
                                                                   -1, "blur");
    draw(large_, 3);
    gl_function<void()>("glPopDebugGroupKHR")();
    glPopDebugGroup();
    gl_function<void(GLsizei, const char*)>("glPushGroupMarkerEXT")(0, "menu");
    draw(window_);
    gl_function<void()>("glPopGroupMarkerEXT")();
    glGetError();  // Mesa lacks that extension.
  }

  void labels() {
    if (frame_ == 0) {
      glObjectLabel(GL_FRAMEBUFFER, large_.framebuffer, -1, "G-buffer");
      glObjectLabel(GL_TEXTURE, small_.texture, -1, "bloom");
    }
    if (frame_ == 2) {
      glBindRenderbuffer(GL_RENDERBUFFER, depth_buffer_);
      glRenderbufferStorage(GL_RENDERBUFFER, GL_DEPTH_COMPONENT32F, 4, 2);
      glBindRenderbuffer(GL_RENDERBUFFER, 0);
    }
    if (frame_ == 3) {
      gl_function<decltype(glObjectLabel)>("glLabelObjectEXT")(GL_RENDERBUFFER, depth_buffer_, 0,
                                                               "shadow map");
    }
    for (const target& each : {large_, small_, depth_}) draw(each);
  }

  // From the second frame it counts for itself, and it always has a query buffer bound.
  void queries() {
    const GLenum counted = api_ == "egl" ? GL_ANY_SAMPLES_PASSED : GL_VERTICES_SUBMITTED;
    GLuint query = 0;
    GLuint count = 0;
    GLint active = 0;
    if (api_ != "egl") glBindBuffer(GL_QUERY_BUFFER, 0);
    if (frame_ >= 2) {
      glGenQueries(1, &query);
      if (frame_ == 2 && api_ == "core") glGetQueryiv(counted, GL_CURRENT_QUERY, &active);
      expect(active == 0, "no query is active");
      glBeginQuery(counted, query);
    }
    for (const auto& [name, drawn] : {std::pair{"one", small_}, std::pair{"two", large_}}) {
      const group named{name};
      draw(drawn);
      if (api_ == "egl") glClear(GL_STENCIL_BUFFER_BIT);  // No query is left to show the draw.
    }
    if (frame_ >= 2) {
      glEndQuery(counted);
      glGetQueryObjectuiv(query, GL_QUERY_RESULT, &count);
      expect(count == (api_ == "egl" ? 1 : 6), "its query counts all of its draws");
    }
    if (api_ == "egl") return;
    glGenBuffers(1, &query);
    glBindBuffer(GL_QUERY_BUFFER, query);
  }

  void unbalanced() {
    if (frame_ == 1) {
      glPopDebugGroup();
      expect(glGetError() == GL_STACK_UNDERFLOW, "a pop with no push fails");
    }
    glPushDebugGroup(GL_DEBUG_SOURCE_API, 0, -1, "refused");
    expect(glGetError() == GL_INVALID_ENUM, "a push from that source fails");
    glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, std::string(1 << 20, 'x').c_str());
    expect(glGetError() == GL_INVALID_VALUE, "a push of that length fails");
    glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, "never popped");
    expect(glGetError() == (frame_ > 63 ? GL_STACK_OVERFLOW : GL_NO_ERROR), "its stack fills");
    if (frame_ == 0) glPopDebugGroup();
    draw(large_);
    if (api_ != "core") return draw(small_);
    glBindFramebuffer(GL_FRAMEBUFFER, 0);
    glBindFramebuffer(GL_FRAMEBUFFER, 12345);
    expect(glGetError() == GL_INVALID_OPERATION, "a made-up framebuffer is refused");
    glDrawArrays(GL_TRIANGLES, 0, 3);
  }

  void thousands() {
    use(small_);
    for (int i = 0; i < (frame_ == 2 ? 5000 : 2); ++i) {
      const group named{"sprite"};
      glDrawArrays(GL_TRIANGLES, 0, 3);
    }
  }

  void new_labels() {
    for (int i = 0; i < 100; ++i) {
      const std::string name = "pass " + std::to_string(100 * frame_ + i);
      glObjectLabel(GL_FRAMEBUFFER, small_.framebuffer, -1, "target");
      const group named{name};
      draw(small_);
    }
  }

  // Each frame makes, uses and destroys another context, in the middle of a group.
  void contexts() {
    const group named{"outer"};
    draw(small_);
    shown_.make_current(false);
    {
      const window other{api_};
      for (int i = 0; i < 3; ++i) {
        const group inner{"inner"};
        glClear(GL_COLOR_BUFFER_BIT);
        other.swap();
      }
    }
    shown_.make_current(true);
    draw(small_);
  }

  // For GLX. Another thread destroys its context, which lasts for as long as it is current.
  void doomed() {
    const group named{"scene"};
    draw(small_);
    if (frame_ != 1) return;
    std::thread{glXDestroyContext, glXGetCurrentDisplay(), glXGetCurrentContext()}.join();
  }

  // It compiles a display list, and makes up the names of its queries.
  void legacy() {
    glNewList(1, GL_COMPILE);
    use(large_);
    glBegin(GL_TRIANGLES);
    for (GLint i = 0; i < 3; ++i) glVertex2i(i, 0);
    glEnd();
    glEndList();
    glCallList(1);
    for (GLuint name = 1; frame_ == 2 && name <= 1500; ++name) {
      glBeginQuery(GL_SAMPLES_PASSED, name);
      glEndQuery(GL_SAMPLES_PASSED);
    }
    draw(small_);
    glCallList(1);
  }

  // It prints its own time for each pass.
  void stamps() {
    std::array<GLuint, 2> names{};
    glGenQueries(2, names.data());
    for (const int triangles : {4, 16}) {
      {
        const group named{std::to_string(triangles)};
        glQueryCounter(names[0], GL_TIMESTAMP);
        glFlush();
        draw(large_, triangles);
        glQueryCounter(names[1], GL_TIMESTAMP);
      }
      glFlush();
      std::array<GLuint64, 2> times{};
      for (const std::size_t i : {0U, 1U}) {
        glGetQueryObjectui64v(names[i], GL_QUERY_RESULT, &times[i]);
      }
      std::printf("%d %d %llu\n", frame_, triangles,
                  static_cast<unsigned long long>(times[1] - times[0]));
    }
  }

  std::string_view api_;
  window shown_;
  GLuint drawing_ = 0;
  GLuint computing_ = 0;
  target window_;
  target small_;
  target large_;
  target depth_;
  GLuint depth_buffer_ = 0;
  GLuint other_texture_ = 0;
  int frame_ = 0;
  std::uint64_t hash_ = 0;
};

}  // namespace
}  // namespace gputap::test

int main(int argc, char** argv) {
  gputap::test::expect(argc == 4, "it is given an API, a scene and a number of frames");
  gputap::test::scenes{argv[1]}.play(argv[2], static_cast<int>(std::strtol(argv[3], nullptr, 10)));
}
