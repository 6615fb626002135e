// A GL context with no window, on surfaceless EGL.
#pragma once

#include <EGL/egl.h>
#include <EGL/eglext.h>

class egl_context {
 public:
  // OpenGL ES 3, or else desktop OpenGL 3. It draws to a square of `side` pixels.
  egl_context(int side, bool is_desktop) {
    const EGLint kind = is_desktop ? EGL_OPENGL_BIT : EGL_OPENGL_ES3_BIT;
    const EGLint wanted[] = {
        EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, kind, EGL_RED_SIZE, 8, EGL_NONE};
    const EGLint size[] = {EGL_WIDTH, side, EGL_HEIGHT, side, EGL_NONE};
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
    EGLConfig config = nullptr;
    EGLint found = 0;
    if (!eglInitialize(display_, nullptr, nullptr)) return;
    if (!eglBindAPI(is_desktop ? EGL_OPENGL_API : EGL_OPENGL_ES_API)) return;
    if (!eglChooseConfig(display_, wanted, &config, 1, &found) || found == 0) return;
    surface_ = eglCreatePbufferSurface(display_, config, size);
    EGLContext context = eglCreateContext(display_, config, EGL_NO_CONTEXT, version);
    is_current_ = eglMakeCurrent(display_, surface_, surface_, context);
  }

  egl_context(const egl_context&) = delete;
  egl_context& operator=(const egl_context&) = delete;

  ~egl_context() {
    eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglTerminate(display_);
  }

  bool is_current() const { return is_current_; }
  void swap() const { eglSwapBuffers(display_, surface_); }

 private:
  EGLDisplay display_ = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
  EGLSurface surface_ = EGL_NO_SURFACE;
  bool is_current_ = false;
};
