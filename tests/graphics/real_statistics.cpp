// GL's pipeline statistics against known counts, on the software driver that GALLIUM_DRIVER names.
#include <gputap/graphics/gl_meter.hpp>

#include <GLES3/gl31.h>

#include "egl_context.hpp"
#include "support/measured_spans.hpp"
#include "support/recording.hpp"

namespace gputap::test {
namespace {

constexpr GLenum vertices_submitted = 0x82ee;

GLuint link(std::initializer_list<std::pair<GLenum, const char*>> shaders) {
  const GLuint program = glCreateProgram();
  for (const auto& [kind, code] : shaders) {
    const GLuint shader = glCreateShader(kind);
    glShaderSource(shader, 1, &code, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
  }
  glLinkProgram(program);
  GLint is_linked = 0;
  glGetProgramiv(program, GL_LINK_STATUS, &is_linked);
  REQUIRE(is_linked == GL_TRUE);
  return program;
}

// Each triangle covers all of 32 by 32 pixels, and each group has 8 invocations.
struct real_gl {
  real_gl() {
    REQUIRE_MESSAGE(context.is_current(), "needs Mesa's EGL and its software drivers");
    REQUIRE(meter.status());
    drawing =
        link({{GL_VERTEX_SHADER,
               "#version 130\nvoid main() { int i = gl_VertexID % 3;"
               "gl_Position = vec4(i == 1 ? 1.0 : -1.0, i == 2 ? 1.0 : -1.0, 0.0, 1.0); }"},
              {GL_FRAGMENT_SHADER,
               "#version 130\nout vec4 color; void main() { color = gl_FragCoord / 32.0; }"}});
    computing = link({{GL_COMPUTE_SHADER,
                       "#version 140\n#extension GL_ARB_compute_shader : require\n"
                       "layout(local_size_x = 8) in; void main() {}"}});
    glViewport(0, 0, 128, 128);  // Llvmpipe would count the seam of a clipped triangle twice.
    GLuint no_arrays = 0;
    glGenVertexArrays(1, &no_arrays);
    glBindVertexArray(no_arrays);
    glGenQueries(1, &apps_query);
    // Under `gputap record`, this leaves the queries of an automatic pass active.
    for (int frame = 0; frame < 3; ++frame) {
      context.swap();
      draw(1);
    }
  }
  real_gl(const real_gl&) = delete;
  real_gl& operator=(const real_gl&) = delete;
  ~real_gl() { CHECK(glGetError() == GL_NO_ERROR); }

  void draw(int triangles) const {
    glUseProgram(drawing);
    glDrawArrays(GL_TRIANGLES, 0, 3 * triangles);
  }
  void dispatch(GLuint groups) const {
    glUseProgram(computing);
    glDispatchCompute(groups, 1, 1);
  }

  std::map<std::string, std::string> results() {
    glFinish();
    std::map<std::string, std::string> texts;
    for (const auto& [name, done] : poll_all(meter)) texts[name] = describe(done.cost);
    return texts;
  }

  GLuint apps_result() const {
    GLuint count = 0;
    glGetQueryObjectuiv(apps_query, GL_QUERY_RESULT, &count);
    return count;
  }

  egl_context context{32, /*is_desktop=*/true};
  gl_timer timer{eglGetProcAddress, {.max_scopes = 8}};
  gl_meter<gl_statistics> meter{timer, gl_statistics{eglGetProcAddress}};
  GLuint drawing = 0;
  GLuint computing = 0;
  GLuint apps_query = 0;
};

std::string counts_of(int triangles, int groups, const std::string& mark = "") {
  const std::string all =
      describe_statistics({3 * triangles, triangles, 1024 * triangles, 8 * groups}, mark);
  // Softpipe would count a group as one, so it has no such counter.
  const std::string_view renderer = reinterpret_cast<const char*>(glGetString(GL_RENDERER));
  return renderer == "softpipe" ? all.substr(0, all.rfind(',')) : all;
}

TEST_CASE_FIXTURE(real_gl, "nested scopes have the known counts, in the app and in the capture") {
  const scratch_folder folder;
  recording run{{.output = folder / "run.gputap"}};
  std::map<std::string, std::string> expected;
  for (int frame = 1; frame <= 20; ++frame) {
    GPUTAP_FRAME();
    draw(1);
    {
      GPUTAP_GL_MEASURED_SCOPE(meter, "all");
      draw(2);
      {
        GPUTAP_GL_MEASURED_SCOPE(meter, "draws");
        draw(frame);
      }
      {
        GPUTAP_GL_MEASURED_SCOPE(meter, "dispatch");
        dispatch(5);
      }
      draw(4);
    }
    {
      GPUTAP_GL_MEASURED_SCOPE(meter, "empty");
    }
    draw(1);
    expected = {{"all", counts_of(6 + frame, 5)},
                {"draws", counts_of(frame, 0)},
                {"dispatch", counts_of(0, 5)},
                {"empty", counts_of(0, 0)}};
    std::map<std::string, std::string> given = results();
    for (const auto& [name, text] : expected) CHECK(given[name] == text);
  }
  REQUIRE(run.stop());
  CHECK(measured_spans(folder / "run.gputap") == expected);
}

TEST_CASE_FIXTURE(real_gl, "an app's query that is active keeps its count, and ours is unknown") {
  glBeginQuery(vertices_submitted, apps_query);
  draw(1);
  {
    GPUTAP_GL_MEASURED_SCOPE(meter, "inside");
    draw(2);
  }
  draw(4);
  glEndQuery(vertices_submitted);
  const std::string known = counts_of(2, 0);
  CHECK(results().at("inside") == "gpu.vertices ?" + known.substr(known.find(',')));
  CHECK(apps_result() == 21);
}

TEST_CASE_FIXTURE(real_gl, "an app's query in a pause keeps its count, and ours is a bound") {
  {
    GPUTAP_GL_MEASURED_SCOPE(meter, "around");
    draw(1);
    meter.pause();
    glBeginQuery(vertices_submitted, apps_query);
    draw(2);
    glEndQuery(vertices_submitted);
    meter.resume();
  }
  CHECK(results().at("around") == counts_of(1, 0, ">"));
  CHECK(apps_result() == 6);
}

TEST_CASE_FIXTURE(real_gl, "a query that the app ends gives no number, and no error of ours") {
  {
    GPUTAP_GL_MEASURED_SCOPE(meter, "cut short");
    draw(1);
    glEndQuery(vertices_submitted);
    draw(2);
  }
  CHECK(results().at("cut short").starts_with("gpu.vertices ?, gpu.primitives 3,"));
}

}  // namespace
}  // namespace gputap::test
