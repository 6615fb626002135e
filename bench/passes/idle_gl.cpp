// A simulated EGL with OpenGL 4.6, which does nothing. It is preloaded, ahead of the real one.
#include <EGL/egl.h>
#include <GL/glcorearb.h>

#include <array>
#include <map>
#include <string_view>
#include <vector>

#include "idle_driver.hpp"

namespace gputap::bench {
namespace {

constexpr std::array extensions{"GL_ARB_pipeline_statistics_query", "GL_ARB_timer_query",
                                "GL_ARB_compute_shader", "GL_KHR_debug"};

int any_object;
void* current = nullptr;
GLuint framebuffer = 0;
GLint open_groups = 0;
GLuint64 vertices = 0;             // Every query that counts, counts these.
std::array<GLuint, 256> counting;  // The active query, by the last byte of its target.

// By the query's name.
std::vector<GLuint64>& results() {
  static std::vector<GLuint64> all(1);
  return all;
}

const GLubyte* text(const char* letters) { return reinterpret_cast<const GLubyte*>(letters); }

GLint64 state(GLenum name) {
  switch (name) {
    case GL_MAJOR_VERSION: return 4;
    case GL_MINOR_VERSION: return 6;
    case GL_CONTEXT_PROFILE_MASK: return GL_CONTEXT_CORE_PROFILE_BIT;
    case GL_NUM_EXTENSIONS: return extensions.size();
    case GL_TIMESTAMP: return static_cast<GLint64>(idle_clock_ns());
    case GL_DRAW_FRAMEBUFFER_BINDING:
    case GL_READ_FRAMEBUFFER_BINDING: return framebuffer;
    case GL_DEBUG_GROUP_STACK_DEPTH: return 1 + open_groups;
    case GL_MAX_DEBUG_GROUP_STACK_DEPTH: return 64;
    case GL_MAX_DEBUG_MESSAGE_LENGTH:
    case GL_MAX_LABEL_LENGTH: return 256;
    default: return 0;
  }
}

template <class Value>
void get_result(GLuint query, GLenum what, Value* out) {
  *out = static_cast<Value>(what == GL_QUERY_RESULT_AVAILABLE ? 1 : results()[query]);
}

void make_names(GLsizei count, GLuint* names) {
  for (GLsizei i = 0; i < count; ++i) {
    names[i] = static_cast<GLuint>(results().size());
    results().push_back(0);
  }
}

void begin_query(GLenum target, GLuint query) {
  counting[target % counting.size()] = query;
  results()[query] = vertices;
}

void end_query(GLenum target) {
  GLuint64& result = results()[counting[target % counting.size()]];
  result = vertices - result;
}

using any_function = void (*)();

template <class Function>
any_function as(Function function) {
  return reinterpret_cast<any_function>(function);
}

any_function find(std::string_view name) {
  static const std::map<std::string_view, any_function> functions{
      {"eglQueryDevicesEXT", nullptr},
      {"glGetString", as<PFNGLGETSTRINGPROC>([](GLenum what) {
         return text(what == GL_VERSION ? "4.6 (Core Profile)" : "simulated");
       })},
      {"glGetStringi",
       as<PFNGLGETSTRINGIPROC>([](GLenum, GLuint i) { return text(extensions[i]); })},
      {"glGetIntegerv", as<PFNGLGETINTEGERVPROC>([](GLenum what, GLint* out) {
         *out = static_cast<GLint>(state(what));
       })},
      {"glGetInteger64v",
       as<PFNGLGETINTEGER64VPROC>([](GLenum what, GLint64* out) { *out = state(what); })},
      {"glDrawArrays", as<PFNGLDRAWARRAYSPROC>([](auto...) { vertices += 3; })},
      {"glBeginQuery", as(begin_query)},
      {"glEndQuery", as(end_query)},
      {"glGenQueries", as(make_names)},
      {"glGenFramebuffers", as(make_names)},
      {"glBindFramebuffer",
       as<PFNGLBINDFRAMEBUFFERPROC>([](GLenum, GLuint bound) { framebuffer = bound; })},
      {"glPushDebugGroup", as<PFNGLPUSHDEBUGGROUPPROC>([](auto...) { ++open_groups; })},
      {"glPopDebugGroup", as<PFNGLPOPDEBUGGROUPPROC>([] { --open_groups; })},
      {"glGetQueryiv", as<PFNGLGETQUERYIVPROC>([](GLenum, GLenum what, GLint* out) {
         *out = what == GL_QUERY_COUNTER_BITS ? 64 : 0;
       })},
      {"glQueryCounter",
       as<PFNGLQUERYCOUNTERPROC>([](GLuint query, GLenum) { results()[query] = idle_clock_ns(); })},
      {"glGetQueryObjectuiv", as(get_result<GLuint>)},
      {"glGetQueryObjectui64v", as(get_result<GLuint64>)}};
  const auto found = functions.find(name);
  return found == functions.end() ? as(do_nothing) : found->second;
}

}  // namespace
}  // namespace gputap::bench

using gputap::bench::any_object;
using gputap::bench::current;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
gputap::bench::any_function eglGetProcAddress(const char* name) {
  return gputap::bench::find(name);
}
EGLDisplay eglGetPlatformDisplay(EGLenum, void*, const EGLAttrib*) { return &any_object; }
EGLBoolean eglInitialize(EGLDisplay, EGLint*, EGLint*) { return EGL_TRUE; }
EGLBoolean eglTerminate(EGLDisplay) { return EGL_TRUE; }
EGLBoolean eglBindAPI(EGLenum) { return EGL_TRUE; }
EGLBoolean eglSwapInterval(EGLDisplay, EGLint) { return EGL_TRUE; }
EGLBoolean eglSwapBuffers(EGLDisplay, EGLSurface) { return EGL_TRUE; }
EGLSurface eglCreatePbufferSurface(EGLDisplay, EGLConfig, const EGLint*) { return &any_object; }
EGLContext eglCreateContext(EGLDisplay, EGLConfig, EGLContext, const EGLint*) {
  return &any_object;
}
EGLContext eglGetCurrentContext() { return current; }
EGLSurface eglGetCurrentSurface(EGLint) { return current; }

EGLBoolean eglChooseConfig(EGLDisplay, const EGLint*, EGLConfig*, EGLint, EGLint* count) {
  *count = 1;
  return EGL_TRUE;
}

EGLBoolean eglMakeCurrent(EGLDisplay, EGLSurface, EGLSurface, EGLContext context) {
  current = context;
  return EGL_TRUE;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
