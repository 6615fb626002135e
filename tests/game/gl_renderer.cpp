// The game's frames in GL ES 3.
#include <GLES3/gl3.h>

#include <GLES2/gl2ext.h>

#include <random>

#include "egl_surface.hpp"

namespace game {
namespace {

constexpr const char* vertex_source = R"(#version 300 es
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); })";

constexpr const char* fragment_source = R"(#version 300 es
precision highp float;
uniform highp int rounds;
out vec4 colour;
void main() {
  float value = gl_FragCoord.x + gl_FragCoord.y;
  for (highp int i = 0; i < rounds; ++i) value = fract(value * value + 0.37);
  colour = vec4(value, value, value, 0.5);
})";

std::string gl_text(GLenum name) { return reinterpret_cast<const char*>(glGetString(name)); }

// Its constants are random whatever the seed, since the driver's cache outlives a run.
std::string new_material(int steps) {
  std::string source = R"(#version 300 es
precision highp float;
out vec4 colour;
void main() {
  float value = gl_FragCoord.x;
)";
  std::minstd_rand random{std::random_device{}()};
  for (int i = 0; i < steps; ++i) {
    source += "  value = fract(value * value + 0." + std::to_string(random()) + ");\n";
  }
  return source + "  colour = vec4(value);\n}";
}

GLuint link_program(const char* fragment) {
  const GLuint program = glCreateProgram();
  for (const auto& [stage, source] :
       {std::pair{GL_VERTEX_SHADER, vertex_source}, std::pair{GL_FRAGMENT_SHADER, fragment}}) {
    const GLuint shader = glCreateShader(static_cast<GLenum>(stage));
    glShaderSource(shader, 1, &source, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
    glDeleteShader(shader);  // It lasts as long as the program.
  }
  glLinkProgram(program);
  GLint linked = 0;
  glGetProgramiv(program, GL_LINK_STATUS, &linked);
  if (linked == 0) throw std::runtime_error{"the driver could not compile the game's shaders"};
  return program;
}

class gl_renderer final : public renderer {
 public:
  gl_renderer(const options& chosen, std::uint32_t frames)
      : chosen_{chosen}, surface_{frames != 0}, fences_(frames), egl_fences_(frames) {
    if (frames != 0 && chosen.wait == wait_kind::swap && !surface_.has_window()) {
      throw cannot_run{"there is no display, and a pbuffer's swap waits for nothing"};
    }
    const std::string device = gl_text(GL_RENDERER), extensions = gl_text(GL_EXTENSIONS);
    is_software_ = device.find("llvmpipe") != std::string::npos || device == "softpipe";
    if (extensions.find("GL_KHR_debug") != std::string::npos) {
      push_label_ = gl_function<PFNGLPUSHDEBUGGROUPKHRPROC>("glPushDebugGroupKHR");
      pop_label_ = gl_function<PFNGLPOPDEBUGGROUPKHRPROC>("glPopDebugGroupKHR");
    }
    if (extensions.find("GL_EXT_disjoint_timer_query") != std::string::npos) make_stamps(frames);

    program_ = link_program(fragment_source);
    glUseProgram(program_);
    rounds_ = glGetUniformLocation(program_, "rounds");
    GLuint pixels = 0;
    glGenRenderbuffers(1, &pixels);
    glBindRenderbuffer(GL_RENDERBUFFER, pixels);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, target_side, target_side);
    glGenFramebuffers(1, &target_);
    glBindFramebuffer(GL_FRAMEBUFFER, target_);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, pixels);
    // Without blending, a tiler would skip a pass that the next one covers.
    glEnable(GL_BLEND);
    glBlendFunc(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA);
  }

  device_facts facts() const override {
    return {"GL",
            gl_text(GL_RENDERER),
            gl_text(GL_VERSION),
            surface_.has_window() ? "X window" : "pbuffer",
            is_software_,
            true};
  }

  void run_alone(pass_load load) override {
    run_pass("warm up", load);
    glFinish();
  }

  void draw(std::uint32_t frame, const frame_load& load) override {
    if (frame == 1) was_disjoint();  // Asking clears it.
    stamp(2 * frame - 2);
    for (std::size_t i = 0; i < load.size(); ++i) run_pass(pass_names[i], load[i]);
    stamp(2 * frame - 1);
    glBindFramebuffer(GL_FRAMEBUFFER, 0);
    glClearColor(0, static_cast<float>(frame % 256) / 512, 0.5F, 1);
    glClear(GL_COLOR_BUFFER_BIT);
    if (chosen_.threads == thread_layout::present) {
      // The thread that waits has no context, so it needs EGL's fence.
      egl_fences_[frame - 1] = eglCreateSync(surface_.display(), EGL_SYNC_FENCE, nullptr);
    } else if (waits_on_fences(chosen_)) {
      fences_[frame - 1] = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    }
  }

  void present(std::uint32_t) override {
    if (!surface_.has_window()) glFlush();  // A pbuffer's swap need not.
    surface_.swap();
  }

  void wait_for(std::uint32_t frame) override {
    const std::uint64_t timeout_ns = chosen_.wait == wait_kind::poll ? 0 : 1'000'000'000;
    if (chosen_.threads == thread_layout::present) {
      EGLSync fence = egl_fences_[frame - 1];
      EGLint outcome = EGL_TIMEOUT_EXPIRED;
      while (outcome == EGL_TIMEOUT_EXPIRED) {
        outcome = eglClientWaitSync(surface_.display(), fence, 0, timeout_ns);
      }
      if (outcome == EGL_FALSE) throw std::runtime_error{"eglClientWaitSync failed"};
      eglDestroySync(surface_.display(), fence);
      return;
    }
    GLenum outcome = GL_TIMEOUT_EXPIRED;
    while (outcome == GL_TIMEOUT_EXPIRED) {
      outcome = glClientWaitSync(fences_[frame - 1], GL_SYNC_FLUSH_COMMANDS_BIT, timeout_ns);
    }
    if (outcome == GL_WAIT_FAILED) throw std::runtime_error{"glClientWaitSync failed"};
    glDeleteSync(fences_[frame - 1]);
  }

  void finish() override { glFinish(); }

  call_names read_back() override {
    glBindFramebuffer(GL_FRAMEBUFFER, target_);
    glReadPixels(0, 0, target_side, target_side, GL_RGBA, GL_UNSIGNED_BYTE, copy_.data());
    return {"glReadPixels"};
  }

  // A driver that compiles on other threads waits for them when it is asked for the result.
  call_names compile_material() override {
    glDeleteProgram(link_program(new_material(128).c_str()));
    return {"glCompileShader", "glLinkProgram", "glGetProgramiv"};
  }

  void link_unused_materials(std::size_t count) override {
    while (unused_.size() < count) unused_.push_back(link_program(new_material(4).c_str()));
  }

  call_names draw_unused_material() override {
    glBindFramebuffer(GL_FRAMEBUFFER, target_);
    glViewport(0, 0, 1, 1);
    glUseProgram(unused_.back());
    unused_.pop_back();
    glDrawArrays(GL_TRIANGLES, 0, 3);
    glUseProgram(program_);
    return {"glDrawArrays"};
  }

  call_names upload(std::span<const std::uint32_t> pixels) override {
    if (texture_ == 0) {
      glGenTextures(1, &texture_);
      glBindTexture(GL_TEXTURE_2D, texture_);
      glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, texture_side, texture_side);
    }
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, texture_side, texture_side, GL_RGBA, GL_UNSIGNED_BYTE,
                    pixels.data());
    return {"glTexSubImage2D"};
  }

  std::vector<std::optional<gpu_interval>> gpu_intervals() override {
    glFinish();
    if (const GLenum error = glGetError(); error != GL_NO_ERROR) {
      throw std::runtime_error{"GL raised error " + std::to_string(error)};
    }
    std::vector<std::optional<gpu_interval>> intervals(fences_.size());
    if (stamps_.empty() || was_disjoint()) return intervals;
    const auto read = gl_function<PFNGLGETQUERYOBJECTUI64VEXTPROC>("glGetQueryObjectui64vEXT");
    const auto time_of = [&](std::size_t index) {
      GLuint64 time_ns = 0;
      read(stamps_[index], GL_QUERY_RESULT, &time_ns);
      return static_cast<std::int64_t>(time_ns);
    };
    for (std::size_t i = 0; i < intervals.size(); ++i) {
      intervals[i] = gpu_interval{time_of(2 * i), time_of(2 * i + 1)};
    }
    return intervals;
  }

 private:
  // Each frame has queries of its own, so that none is read until the game is over.
  void make_stamps(std::uint32_t frames) {
    GLint bits = 0;
    glGetQueryiv(GL_TIMESTAMP_EXT, GL_QUERY_COUNTER_BITS_EXT, &bits);
    if (bits == 0) return;
    write_stamp_ = gl_function<PFNGLQUERYCOUNTEREXTPROC>("glQueryCounterEXT");
    stamps_.resize(std::size_t{2} * frames);
    glGenQueries(static_cast<GLsizei>(stamps_.size()), stamps_.data());
  }

  void stamp(std::size_t index) {
    if (stamps_.empty()) return;
    // Among other commands, llvmpipe's stamps time only the last tile.
    if (is_software_) glFlush();
    write_stamp_(stamps_[index], GL_TIMESTAMP_EXT);
    if (is_software_) glFlush();
  }

  bool was_disjoint() const {
    GLint disjoint = 0;
    if (!stamps_.empty()) glGetIntegerv(GL_GPU_DISJOINT_EXT, &disjoint);
    return disjoint != 0;
  }

  void run_pass(const char* name, pass_load load) const {
    if (push_label_ != nullptr) push_label_(GL_DEBUG_SOURCE_APPLICATION_KHR, 0, -1, name);
    glBindFramebuffer(GL_FRAMEBUFFER, target_);
    glViewport(0, 0, static_cast<GLsizei>(load.side), static_cast<GLsizei>(load.side));
    glUniform1i(rounds_, static_cast<GLint>(load.rounds));
    glDrawArrays(GL_TRIANGLES, 0, 3);
    if (pop_label_ != nullptr) pop_label_();
  }

  options chosen_;
  egl_surface surface_;
  bool is_software_ = false;
  GLuint program_ = 0, target_ = 0, texture_ = 0;
  std::vector<GLuint> unused_;
  GLint rounds_ = -1;
  std::vector<GLsync> fences_;
  std::vector<EGLSync> egl_fences_;
  std::vector<GLuint> stamps_;
  std::vector<std::uint32_t> copy_ =
      std::vector<std::uint32_t>(std::size_t{target_side} * target_side);
  PFNGLQUERYCOUNTEREXTPROC write_stamp_ = nullptr;
  PFNGLPUSHDEBUGGROUPKHRPROC push_label_ = nullptr;
  PFNGLPOPDEBUGGROUPKHRPROC pop_label_ = nullptr;
};

}  // namespace

std::unique_ptr<renderer> make_renderer(const options& chosen, std::uint32_t frames) {
  return std::make_unique<gl_renderer>(chosen, frames);
}

}  // namespace game
