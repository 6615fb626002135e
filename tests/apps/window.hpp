// An X window with a context, for the apps that the tests record.
#pragma once

#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glx.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace gputap::test {

inline void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "the app expected that %s\n", what);
  std::exit(90);
}

// `api` is "glx" (a compatibility profile), "core" (GLX too) or "egl" (OpenGL ES). `then` is called
// as soon as the context has been created.
class window {
 public:
  explicit window(std::string_view api, void (*then)() = nullptr) : x_{XOpenDisplay(nullptr)} {
    expect(x_ != nullptr, "DISPLAY opens");
    id_ = make_x_window();
    if (api == "egl") {
      open_egl();
    } else {
      open_glx(api == "core");
    }
    if (then != nullptr) then();
    make_current(true);
  }

  window(const window&) = delete;
  window& operator=(const window&) = delete;

  // This destroys the context too.
  ~window() {
    glFinish();
    make_current(false);
    if (egl_ != nullptr) eglTerminate(egl_);
    XCloseDisplay(x_);
  }

  void make_current(bool is) const {
    void* const drawn = is ? surface_ : nullptr;
    expect(egl_ != nullptr ? eglMakeCurrent(egl_, drawn, drawn, is ? context_ : nullptr) != 0
                           : glXMakeCurrent(x_, is ? id_ : 0, is ? glx_ : nullptr) != 0,
           "MakeCurrent succeeds");
  }

  void swap() const {
    if (egl_ == nullptr) return glXSwapBuffers(x_, id_);
    expect(eglSwapBuffers(egl_, surface_) != 0, "the swap succeeds");
  }

  // The damage variants take turns.
  void swap_by_address(int turn) const {
    if (egl_ == nullptr) {
      const auto* const name = reinterpret_cast<const GLubyte*>("glXSwapBuffers");
      return reinterpret_cast<decltype(&glXSwapBuffers)>(glXGetProcAddress(name))(x_, id_);
    }
    const auto with_damage = reinterpret_cast<PFNEGLSWAPBUFFERSWITHDAMAGEKHRPROC>(eglGetProcAddress(
        turn % 2 == 0 ? "eglSwapBuffersWithDamageKHR" : "eglSwapBuffersWithDamageEXT"));
    const EGLint damaged[]{0, 0, 8, 8};
    expect(with_damage(egl_, surface_, damaged, 1) != 0, "the swap succeeds");
  }

  // GLX allows it, and EGL does not.
  void swap_another() {
    if (egl_ == nullptr) {
      const GLXWindow other = glXCreateWindow(x_, config_, make_x_window(), nullptr);
      glXMakeCurrent(x_, other, glx_);  // Which gives it buffers.
      make_current(true);
      return glXSwapBuffers(x_, other);
    }
    expect(eglSwapBuffers(egl_, EGL_NO_SURFACE) == 0 && eglGetError() == EGL_BAD_SURFACE,
           "a bad swap leaves its error");
  }

  // For EGL. The context stays, and the new surface cannot have the old one's address.
  void replace_surface() {
    id_ = make_x_window();
    void* const old =
        std::exchange(surface_, eglCreateWindowSurface(egl_, egl_config_, id_, nullptr));
    make_current(true);
    expect(eglDestroySurface(egl_, old) != 0, "its old surface is destroyed");
  }

 private:
  Window make_x_window() const {
    return XCreateSimpleWindow(x_, DefaultRootWindow(x_), 0, 0, 32, 32, 0, 0, 0);
  }

  void open_egl() {
    egl_ = eglGetDisplay(x_);
    const EGLint wanted[]{EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_RED_SIZE, 8, EGL_NONE};
    EGLint count = 0;
    expect(eglInitialize(egl_, nullptr, nullptr) != 0 &&
               eglChooseConfig(egl_, wanted, &egl_config_, 1, &count) != 0 && count == 1,
           "EGL has a configuration");
    const EGLint version[]{EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
    context_ = eglCreateContext(egl_, egl_config_, nullptr, version);
    surface_ = eglCreateWindowSurface(egl_, egl_config_, id_, nullptr);
  }

  void open_glx(bool is_core) {
    const int wanted[]{GLX_DOUBLEBUFFER, 1, GLX_RED_SIZE, 8, 0};
    int count = 0;
    GLXFBConfig* const configs = glXChooseFBConfig(x_, DefaultScreen(x_), wanted, &count);
    expect(count != 0, "GLX has a configuration");
    const auto create = reinterpret_cast<PFNGLXCREATECONTEXTATTRIBSARBPROC>(
        glXGetProcAddressARB(reinterpret_cast<const GLubyte*>("glXCreateContextAttribsARB")));
    const int core[]{GLX_CONTEXT_MAJOR_VERSION_ARB, 3, GLX_CONTEXT_MINOR_VERSION_ARB, 2, 0};
    glx_ = is_core ? create(x_, configs[0], nullptr, 1, core)
                   : glXCreateNewContext(x_, configs[0], GLX_RGBA_TYPE, nullptr, 1);
    config_ = configs[0];
    XFree(configs);
  }

  Display* x_;
  Window id_ = 0;
  GLXFBConfig config_ = nullptr;
  GLXContext glx_ = nullptr;
  EGLDisplay egl_ = nullptr;
  EGLConfig egl_config_ = nullptr;
  EGLContext context_ = nullptr;
  EGLSurface surface_ = nullptr;
};

}  // namespace gputap::test
