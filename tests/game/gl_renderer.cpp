// The game's frames in GL ES 3, or in what OpenGL's core profile shares with it.
#include <GLES3/gl31.h>

#include <GLES2/gl2ext.h>

#include <random>

#include "egl_surface.hpp"

namespace game {
namespace {

// The first triangle is half of the viewport, so it is not clipped, and holds the lower left
// quarter.
constexpr const char* vertex_source = R"(#version 300 es
void main() { gl_Position = vec4(gl_VertexID == 1 ? 1 : -1, gl_VertexID == 2 ? 1 : -1, 0, 1); })";

constexpr const char* fragment_source = R"(#version 300 es
precision highp float;
uniform highp int rounds;
out vec4 colour;
void main() {
  float value = gl_FragCoord.x + gl_FragCoord.y;
  for (highp int i = 0; i < rounds; ++i) value = fract(value * value + 0.37);
  colour = vec4(value, value, value, 0.5);
})";

constexpr const char* compute_source = R"(#version 330
#extension GL_ARB_compute_shader : require
#extension GL_ARB_shader_storage_buffer_object : require
layout(local_size_x = 8, local_size_y = 8) in;
layout(std430) buffer target { float pixels[]; };
uniform int rounds;
void main() {
  uvec2 at = gl_GlobalInvocationID.xy;
  float value = float(at.x + at.y) + 0.5;
  for (int i = 0; i < rounds; ++i) value = fract(value * value + 0.37);
  pixels[at.y * 8u * gl_NumWorkGroups.x + at.x] = value;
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

bool has_extension(std::string_view name) {
  GLint count = 0;
  glGetIntegerv(GL_NUM_EXTENSIONS, &count);
  for (GLuint i = 0; i < static_cast<GLuint>(count); ++i) {
    if (reinterpret_cast<const char*>(glGetStringi(GL_EXTENSIONS, i)) == name) return true;
  }
  return false;
}

GLuint link_stages(std::initializer_list<std::pair<GLenum, const char*>> stages) {
  const GLuint program = glCreateProgram();
  for (const auto& [stage, source] : stages) {
    const GLuint shader = glCreateShader(stage);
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

GLuint link_program(const char* fragment) {
  return link_stages({{GL_VERTEX_SHADER, vertex_source}, {GL_FRAGMENT_SHADER, fragment}});
}

GLuint make_target() {
  GLuint pixels = 0, target = 0;
  glGenRenderbuffers(1, &pixels);
  glBindRenderbuffer(GL_RENDERBUFFER, pixels);
  glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, target_side, target_side);
  glGenFramebuffers(1, &target);
  glBindFramebuffer(GL_FRAMEBUFFER, target);
  glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, pixels);
  return target;
}

class gl_renderer final : public renderer {
 public:
  gl_renderer(const options& chosen, std::uint32_t frames)
      : chosen_{chosen},
        surface_{frames != 0, chosen.is_desktop_gl},
        fences_(frames),
        egl_fences_(frames) {
    if (frames != 0 && chosen.wait == wait_kind::swap && !surface_.has_window()) {
      throw cannot_run{"there is no display, and a pbuffer's swap waits for nothing"};
    }
    facts_ = {"GL", gl_text(GL_RENDERER), gl_text(GL_VERSION),
              surface_.has_window() ? "X window" : "pbuffer"};
    facts_.is_software =
        facts_.device.find("llvmpipe") != std::string::npos || facts_.device == "softpipe";
    facts_.compiles_in_draws = true;
    facts_.has_statistics = has_extension("GL_ARB_pipeline_statistics_query");
    if (has_extension("GL_KHR_debug")) {
      push_label_ = function<PFNGLPUSHDEBUGGROUPKHRPROC>("glPushDebugGroup", "KHR");
      pop_label_ = function<PFNGLPOPDEBUGGROUPKHRPROC>("glPopDebugGroup", "KHR");
    }
    if (chosen.is_desktop_gl || has_extension("GL_EXT_disjoint_timer_query")) make_stamps(frames);
    if (has_extension("GL_ARB_compute_shader") &&
        has_extension("GL_ARB_shader_storage_buffer_object")) {
      make_compute();
    }

    program_ = link_program(fragment_source);
    glUseProgram(program_);
    rounds_ = glGetUniformLocation(program_, "rounds");
    GLuint no_vertices = 0;
    glGenVertexArrays(1, &no_vertices);
    glBindVertexArray(no_vertices);
    std::ranges::generate(targets_, make_target);
    // Without blending, a tiler would skip a pass that the next one covers.
    glEnable(GL_BLEND);
    glBlendFunc(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA);
  }

  device_facts facts() const override { return facts_; }

  void run_alone(std::size_t pass, pass_load load) override {
    run_pass("warm up", pass, load, false);
    glFinish();
  }

  void draw(std::uint32_t frame, const frame_load& load) override {
    if (frame == 1) was_disjoint();  // Asking clears it.
    stamp();
    for (std::size_t i = 0; i < load.size(); ++i) {
      run_pass(pass_names[i], i, load[i], chosen_.stamps_passes);
    }
    stamp();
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
    glBindFramebuffer(GL_FRAMEBUFFER, targets_[0]);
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
    glBindFramebuffer(GL_FRAMEBUFFER, targets_[0]);
    glViewport(0, 0, 2, 2);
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

  std::vector<std::int64_t> timestamps_ns() override {
    glFinish();
    if (const GLenum error = glGetError(); error != GL_NO_ERROR) {
      throw std::runtime_error{"GL raised error " + std::to_string(error)};
    }
    if (stamps_.empty() || was_disjoint()) return {};
    const auto read = function<PFNGLGETQUERYOBJECTUI64VEXTPROC>("glGetQueryObjectui64v", "EXT");
    std::vector<std::int64_t> times_ns(stamps_.size());
    std::ranges::transform(stamps_, times_ns.begin(), [&](GLuint query) {
      GLuint64 time_ns = 0;
      read(query, GL_QUERY_RESULT, &time_ns);
      return static_cast<std::int64_t>(time_ns);
    });
    return times_ns;
  }

 private:
  template <class Function>
  Function function(std::string name, const char* es_suffix) const {
    return gl_function<Function>(name.append(chosen_.is_desktop_gl ? "" : es_suffix).c_str());
  }

  void make_compute() {
    compute_ = link_stages({{GL_COMPUTE_SHADER, compute_source}});
    compute_rounds_ = glGetUniformLocation(compute_, "rounds");
    GLuint results = 0;
    glGenBuffers(1, &results);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, results);
    glBufferData(GL_SHADER_STORAGE_BUFFER, sizeof(float) * target_side * target_side, nullptr,
                 GL_DYNAMIC_COPY);
    facts_.computes_particles = true;
  }

  // Each frame has queries of its own, so that none is read until the game is over.
  void make_stamps(std::uint32_t frames) {
    GLint bits = 0;
    glGetQueryiv(GL_TIMESTAMP_EXT, GL_QUERY_COUNTER_BITS_EXT, &bits);
    if (bits == 0) return;
    write_stamp_ = function<PFNGLQUERYCOUNTEREXTPROC>("glQueryCounter", "EXT");
    stamps_.resize(std::size_t{stamps_per_frame(chosen_)} * frames);
    glGenQueries(static_cast<GLsizei>(stamps_.size()), stamps_.data());
  }

  void stamp() {
    if (stamps_.empty()) return;
    // Among other commands, llvmpipe's stamps time only the last tile.
    if (facts_.is_software) glFlush();
    write_stamp_(stamps_[stamped_++], GL_TIMESTAMP_EXT);
    if (facts_.is_software) glFlush();
  }

  bool was_disjoint() const {
    GLint disjoint = 0;
    if (!stamps_.empty() && !chosen_.is_desktop_gl) glGetIntegerv(GL_GPU_DISJOINT_EXT, &disjoint);
    return disjoint != 0;
  }

  // Its timestamps are just inside its label, around all that the label holds.
  void run_pass(const char* name, std::size_t pass, pass_load load, bool is_stamped) {
    if (push_label_ != nullptr) push_label_(GL_DEBUG_SOURCE_APPLICATION_KHR, 0, -1, name);
    if (is_stamped) stamp();
    facts_.computes(pass) ? compute_square(load) : draw_square(targets_[pass], load);
    if (is_stamped) stamp();
    if (pop_label_ != nullptr) pop_label_();
  }

  void draw_square(GLuint target, pass_load load) const {
    const auto side = static_cast<GLsizei>(load.side);
    glBindFramebuffer(GL_FRAMEBUFFER, target);
    glViewport(0, 0, 2 * side, 2 * side);
    glScissor(0, 0, side, side);
    glEnable(GL_SCISSOR_TEST);
    glUniform1i(rounds_, static_cast<GLint>(load.rounds));
    glDrawArrays(GL_TRIANGLES, 0, static_cast<GLsizei>(3 * load.triangles));
    glDisable(GL_SCISSOR_TEST);
  }

  void compute_square(pass_load load) const {
    glUseProgram(compute_);
    glUniform1i(compute_rounds_, static_cast<GLint>(load.rounds));
    glDispatchCompute(load.side / 8, load.side / 8, 1);
    glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
    glUseProgram(program_);
  }

  options chosen_;
  egl_surface surface_;
  device_facts facts_;
  std::array<GLuint, pass_names.size()> targets_{};
  GLuint program_ = 0, compute_ = 0, texture_ = 0;
  std::vector<GLuint> unused_;
  GLint rounds_ = -1, compute_rounds_ = -1;
  std::vector<GLsync> fences_;
  std::vector<EGLSync> egl_fences_;
  std::vector<GLuint> stamps_;
  std::size_t stamped_ = 0;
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
