// An app whose driver calls are known. calling-app API makes some of them last 30 ms.
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "window.hpp"

namespace {

using gputap::test::expect;

constexpr std::size_t page_bytes = 65'536;
void* page = nullptr;

// Memory whose next use holds up the driver.
void* slow_memory() {
  expect(mprotect(page, page_bytes, PROT_NONE) == 0, "its page can be protected");
  return page;
}

void prepare_slow_memory() {
  page = mmap(nullptr, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::signal(SIGSEGV, [](int) {
    const timespec pause{0, 30'000'000};
    nanosleep(&pause, nullptr);
    mprotect(page, page_bytes, PROT_READ | PROT_WRITE);
  });
}

void make_objects() {
  glBindBuffer(GL_ARRAY_BUFFER, 7);
  glBufferData(GL_ARRAY_BUFFER, 4096, nullptr, GL_DYNAMIC_DRAW);
  glBufferData(GL_ARRAY_BUFFER, 2048, page, GL_DYNAMIC_DRAW);
  glMapBufferRange(GL_ARRAY_BUFFER, 0, 100, GL_MAP_READ_BIT);
  glUnmapBuffer(GL_ARRAY_BUFFER);
  glMapBufferRange(GL_ARRAY_BUFFER, 0, 200, GL_MAP_WRITE_BIT);
  glUnmapBuffer(GL_ARRAY_BUFFER);
  glBindTexture(GL_TEXTURE_CUBE_MAP, 8);
  glTexStorage2D(GL_TEXTURE_CUBE_MAP, 3, GL_RGBA16F, 8, 8);
  glBindTexture(GL_TEXTURE_2D, 7);
  glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, 32, 16, 0, GL_RGBA, GL_UNSIGNED_BYTE, nullptr);
}

void upload_pixels(int width, const void* pixels) {
  glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, width, 2, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
}

void make_long_calls() {
  glBufferSubData(GL_ARRAY_BUFFER, 0, 1000, slow_memory());
  glObjectLabel(GL_BUFFER, 7, -1, "terrain");
  glObjectLabel(GL_TEXTURE, 7, 5, "atlas, and no further");
  errno = EXDEV;
  glBufferSubData(GL_ARRAY_BUFFER, 0, 1001, slow_memory());
  expect(errno == EXDEV, "errno is kept");
  upload_pixels(9, slow_memory());
  const GLuint program = glCreateProgram();
  glObjectLabel(GL_PROGRAM, program, -1, "water");
  glGetProgramiv(program, GL_LINK_STATUS, static_cast<GLint*>(slow_memory()));
  const GLuint shader = glCreateShader(GL_VERTEX_SHADER);
  glObjectLabel(GL_SHADER, shader, -1, "waves");
  glGetShaderiv(shader, GL_COMPILE_STATUS, static_cast<GLint*>(slow_memory()));
  glReadPixels(0, 0, 3, 2, GL_RGBA, GL_UNSIGNED_BYTE, slow_memory());

  const GLuint buffer = 7;
  glDeleteBuffers(1, &buffer);
  glBindBuffer(GL_ARRAY_BUFFER, buffer);
  glBufferData(GL_ARRAY_BUFFER, 1002, slow_memory(), GL_DYNAMIC_DRAW);
  expect(glGetError() == GL_NO_ERROR, "there is no error");
}

// A call on an object that does not exist. Its error holds it up, and makes a call inside it.
void make_bad_call() {
  static int errors = 0;
  glEnable(GL_DEBUG_OUTPUT);
  glEnable(GL_DEBUG_OUTPUT_SYNCHRONOUS);
  glDebugMessageCallback(
      [](GLenum, GLenum type, GLuint, GLenum, GLsizei, const GLchar*, const void*) {
        if (type != GL_DEBUG_TYPE_ERROR) return;
        ++errors;
        glDeleteTextures(0, nullptr);
        usleep(30'000);
      },
      nullptr);
  glLinkProgram(12'345);
  expect(errors == 1 && glGetError() == GL_INVALID_VALUE, "it has its own error, and no other");
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2, "it is given an API");
  const gputap::test::window shown{argv[1]};
  prepare_slow_memory();
  make_objects();
  for (int frame = 0; frame < 3; ++frame) {
    shown.swap();
    for (int call = 0; call < 100; ++call) glBufferSubData(GL_ARRAY_BUFFER, 0, 10, page);
    glReadPixels(0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, page);
  }
  shown.make_current(false);
  for (int worker = 0; worker < 5; ++worker) {
    std::thread{[&] {
      shown.make_current(true);
      for (int call = 0; call < 4; ++call) upload_pixels(1, page);
      shown.make_current(false);
    }}.join();
  }
  shown.make_current(true);
  make_long_calls();
  make_bad_call();
  shown.swap();
  glGenerateMipmap(GL_TEXTURE_2D);
}
