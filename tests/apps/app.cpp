// A GL app that knows nothing of gputap: app API FRAMES [HABIT]. With 0 frames it draws for ever.
// It exits with 90 if GL behaves otherwise than it would with nobody watching.
#include "../support/sandbox.hpp"
#include "window.hpp"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

namespace gputap::test {
namespace {

bool has_frames_on_disk() {
  const char* const pattern = std::getenv("GPUTAP_OUTPUT");
  expect(pattern != nullptr, "it is being recorded");
  std::string folder = std::filesystem::path{pattern}.parent_path();
  if (const std::size_t twice = folder.find("%%"); twice != std::string::npos) {
    folder.erase(twice, 1);
  }
  for (const auto& file : std::filesystem::directory_iterator{folder}) {
    if (file.file_size() > 16'384) return true;
  }
  return false;
}

void keep_state(const window& shown, int frame) {
  GLuint buffer = 0;
  GLuint query = 0;
  const GLuint marker = 77;
  glGenBuffers(1, &buffer);
  glGenQueries(1, &query);
  glBindBuffer(GL_QUERY_BUFFER, buffer);
  glBufferData(GL_QUERY_BUFFER, sizeof marker, &marker, GL_DYNAMIC_READ);
  glBeginQuery(GL_TIME_ELAPSED, query);
  if (frame % 2 != 0) glEnable(0xdead);
  shown.swap();
  expect(glGetError() == (frame % 2 != 0 ? GL_INVALID_ENUM : GL_NO_ERROR), "its error is its own");
  GLint bound = 0;
  glGetIntegerv(GL_QUERY_BUFFER_BINDING, &bound);
  expect(static_cast<GLuint>(bound) == buffer, "its query buffer stays bound");
  glGetQueryiv(GL_TIME_ELAPSED, GL_CURRENT_QUERY, &bound);
  expect(static_cast<GLuint>(bound) == query, "its query stays active");
  glEndQuery(GL_TIME_ELAPSED);
  glGetQueryObjectuiv(query, GL_QUERY_RESULT_AVAILABLE, nullptr);  // An offset into the buffer.
  glDeleteQueries(1, &query);
  glDeleteBuffers(1, &buffer);
}

// The third frame goes far enough to reach the timer's names.
void make_up_names(int frame) {
  for (GLuint name = 1; name <= (frame == 3 ? 1500 : 8); ++name) {
    glBeginQuery(GL_SAMPLES_PASSED, name);
    glEndQuery(GL_SAMPLES_PASSED);
    glDeleteQueries(1, &name);
  }
}

// The swap is all that is in the list, so calling it must do nothing.
void swap_inside_list(const window& shown) {
  glNewList(1, GL_COMPILE);
  shown.swap();
  glEndList();
  glCallList(1);
}

void report_disjoint(int frame) {
  constexpr GLenum gpu_disjoint = 0x8fbb;
  GLint flag = -1;
  glGetIntegerv(gpu_disjoint, &flag);
  if (flag != 0) std::printf("disjoint in %d\n", frame);
}

// Each call must still get its arguments, and give its answer.
void wait_in_every_way() {
  GLsync fence = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
  expect(glClientWaitSync(fence, GL_SYNC_FLUSH_COMMANDS_BIT, 0) != GL_WAIT_FAILED, "a poll works");
  const GLenum outcome = glClientWaitSync(fence, 0, GLuint64{1} << 40);
  expect(outcome == GL_ALREADY_SIGNALED || outcome == GL_CONDITION_SATISFIED, "a wait ends");
  glDeleteSync(fence);
  glClearColor(1, 0, 0, 1);
  glClear(GL_COLOR_BUFFER_BIT);
  std::array<GLubyte, 4> pixel{};
  glReadPixels(0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, pixel.data());
  expect(pixel[0] == 255 && pixel[1] == 0, "it reads back what it drew");
}

// `ask` is given the function of that name, and is true once that says "done".
template <class Function, class Ask>
void poll_with(const char* name, Ask ask) {
  auto* const function = reinterpret_cast<Function*>(eglGetProcAddress(name));
  int polls = 1;
  while (!ask(function)) ++polls;
  expect(polls == 40, "it gets each of the neighbor's answers");
}

// The neighbor answers these.
void poll_in_every_way() {
  GLint value = 0;
  poll_with<GLboolean(GLuint)>("glTestFenceNV", [](auto test) { return test(1) != 0; });
  poll_with<decltype(glClientWaitSync)>(
      "glClientWaitSync", [](auto wait) { return wait(nullptr, 0, 1) != GL_TIMEOUT_EXPIRED; });
  poll_with<decltype(eglClientWaitSync)>("eglClientWaitSyncKHR", [](auto wait) {
    return wait(nullptr, nullptr, 0, 0) != EGL_TIMEOUT_EXPIRED;
  });
  poll_with<decltype(glGetSynciv)>("glGetSynciv", [&](auto get) {
    get(nullptr, GL_SYNC_STATUS, 1, nullptr, &value);
    return value == GL_SIGNALED;
  });
  poll_with<EGLBoolean(void*, void*, EGLint, EGLint*)>("eglGetSyncAttribKHR", [&](auto get) {
    return get(nullptr, nullptr, EGL_SYNC_STATUS, &value) != 0 && value == EGL_SIGNALED;
  });
  poll_with<decltype(glGetQueryObjectiv)>("glGetQueryObjectiv", [&](auto get) {
    get(1, GL_QUERY_RESULT_AVAILABLE, &value);
    return value != 0;
  });
  GLuint result = 0;
  reinterpret_cast<decltype(&glGetQueryObjectuiv)>(eglGetProcAddress("glGetQueryObjectuiv"))(
      1, GL_QUERY_RESULT, &result);
}

void draw(window& shown, int frame, std::string_view habit) {
  glClear(GL_COLOR_BUFFER_BIT);
  if (habit == "waits") wait_in_every_way();
  if (habit == "polls") poll_in_every_way();
  if (habit == "names") make_up_names(frame);
  if (habit == "address") {
    shown.swap_by_address(frame);
  } else if (habit == "state") {
    keep_state(shown, frame);
  } else if (habit == "list" && frame == 3) {
    swap_inside_list(shown);
  } else if (habit == "another" && frame == 3) {
    shown.swap_another();
  } else {
    shown.swap();
  }
  if (habit == "disjoint") report_disjoint(frame);
  expect(glGetError() == GL_NO_ERROR, "there is no GL error");
  glFinish();
}

void draw_on_new_thread(window& shown, int frame) {
  shown.make_current(false);
  std::thread{[&] {
    shown.make_current(true);
    draw(shown, frame, "");
    shown.make_current(false);
  }}.join();
  shown.make_current(true);
}

void draw_in_turn(const window& first, const window& second, int frames) {
  for (int frame = 1; frame <= frames; ++frame) {
    for (const window* shown : {&first, &second}) {
      shown->make_current(true);
      glClear(GL_COLOR_BUFFER_BIT);
      shown->swap();
      glFinish();
    }
  }
}

void fork_and_exit() {
  const int child = fork();
  if (child == 0) std::exit(0);
  int status = -1;
  expect(waitpid(child, &status, 0) == child && status == 0, "its child exits");
}

template <bool OnAllThreads>
void enter_sandbox() {
  expect(forbid_opening(OnAllThreads), "it may install a seccomp filter");
}

// It lasts long enough for a profiler to do all that it does from time to time.
void draw_in_sandbox(std::string_view api, int frames, bool on_all_threads) {
  window shown{api, on_all_threads ? enter_sandbox<true> : enter_sandbox<false>};
  for (int frame = 1; frame <= frames; ++frame) {
    frame % 2 == 0 ? draw_on_new_thread(shown, frame) : draw(shown, frame, "address");
    std::this_thread::sleep_for(std::chrono::milliseconds{30});
  }
}

void run(std::string_view api, int frames, std::string_view habit) {
  if (habit.starts_with("sandbox")) return draw_in_sandbox(api, frames, habit == "sandbox-all");
  window shown{api};
  if (habit == "windows") return draw_in_turn(shown, window{api}, frames);
  for (int frame = 1; frames == 0 || frame <= frames; ++frame) {
    if (habit == "threads") {
      draw_on_new_thread(shown, frame);
    } else {
      draw(shown, frame, habit);
    }
    if (habit == "resurface") shown.replace_surface();
    if (habit == "fork" && frame == 3) fork_and_exit();
    if (habit == "crash" && has_frames_on_disk()) std::raise(SIGSEGV);
    if (habit == "again" && has_frames_on_disk()) execlp("app", "app", "glx", "1", nullptr);
    if (habit == "tell" && has_frames_on_disk()) {
      dprintf(STDOUT_FILENO, "%d\n", getpid());
      habit = "";
    }
  }
}

}  // namespace
}  // namespace gputap::test

extern "C" bool plugin_sees(const char* name) { return dlsym(RTLD_DEFAULT, name) != nullptr; }

int main(int argc, char** argv) {
  gputap::test::expect(argc >= 3, "it is given an API and a number of frames");
  const std::string_view habit = argc > 3 ? argv[3] : "";
  XInitThreads();
  for (int left = habit == "reopen" ? 4 : 1; left != 0; --left) {
    gputap::test::run(argv[1], std::stoi(argv[2]), habit);
  }
}
