// A current context of GL ES 3 or GL 3.3, on a window if there is a display and else on a pbuffer.
#pragma once

#include <EGL/egl.h>
#include <EGL/eglext.h>

#include "renderer.hpp"
#include "x_window.hpp"

namespace game {

template <class Function>
Function gl_function(const char* name) {
  return reinterpret_cast<Function>(eglGetProcAddress(name));
}

class egl_surface {
 public:
  egl_surface(bool wants_window, bool is_desktop) : is_desktop_{is_desktop} {
    if (std::optional<x_window> window = wants_window ? open_x_window(window_side) : std::nullopt) {
      has_window_ = open(EGL_PLATFORM_X11_KHR, window->display, &window->id);
      if (has_window_) return;
    }
    // The surfaceless platform may be Mesa's software renderer where a device is another vendor's.
    std::array<EGLDeviceEXT, 16> devices{};
    EGLint count = 0;
    const auto list = gl_function<PFNEGLQUERYDEVICESEXTPROC>("eglQueryDevicesEXT");
    if (list != nullptr && std::getenv("LIBGL_ALWAYS_SOFTWARE") == nullptr) {
      list(EGLint{devices.size()}, devices.data(), &count);
    }
    for (EGLDeviceEXT device : std::span{devices}.first(static_cast<std::size_t>(count))) {
      if (open(EGL_PLATFORM_DEVICE_EXT, device, nullptr)) return;
    }
    if (!open(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr)) {
      throw cannot_run{std::string{"EGL has no display with "} +
                       (is_desktop ? "GL 3.3" : "GL ES 3") + ". Install the GPU's EGL driver"};
    }
  }
  egl_surface(const egl_surface&) = delete;
  egl_surface& operator=(const egl_surface&) = delete;
  ~egl_surface() {
    eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglTerminate(display_);
  }

  EGLDisplay display() const { return display_; }
  bool has_window() const { return has_window_; }
  void swap() const {
    if (!eglSwapBuffers(display_, surface_)) throw std::runtime_error{"eglSwapBuffers failed"};
  }

 private:
  bool open(EGLenum platform, void* native, Window* window) {
    display_ = eglGetPlatformDisplay(platform, native, nullptr);
    if (!eglInitialize(display_, nullptr, nullptr)) return false;
    eglBindAPI(is_desktop_ ? EGL_OPENGL_API : EGL_OPENGL_ES_API);
    const EGLint api = is_desktop_ ? EGL_OPENGL_BIT : EGL_OPENGL_ES3_BIT;
    const EGLint kind = window != nullptr ? EGL_WINDOW_BIT : EGL_PBUFFER_BIT;
    const std::array<EGLint, 7> wanted{
        EGL_SURFACE_TYPE, kind, EGL_RENDERABLE_TYPE, api, EGL_RED_SIZE, 1, EGL_NONE};
    const std::array<EGLint, 5> size{EGL_WIDTH, window_side, EGL_HEIGHT, window_side, EGL_NONE};
    const std::array<EGLint, 5> version{EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION,
                                        is_desktop_ ? 3 : 0, EGL_NONE};
    std::array<EGLConfig, 256> configs{};
    EGLint count = 0;
    eglChooseConfig(display_, wanted.data(), configs.data(), EGLint{configs.size()}, &count);
    // Only some of them suit the window's visual.
    for (EGLConfig config : std::span{configs}.first(static_cast<std::size_t>(count))) {
      surface_ = window != nullptr
                     ? eglCreatePlatformWindowSurface(display_, config, window, nullptr)
                     : eglCreatePbufferSurface(display_, config, size.data());
      if (surface_ == EGL_NO_SURFACE) continue;
      EGLContext context = eglCreateContext(display_, config, EGL_NO_CONTEXT, version.data());
      if (context == EGL_NO_CONTEXT || !eglMakeCurrent(display_, surface_, surface_, context))
        break;
      eglSwapInterval(display_, 0);
      return true;
    }
    eglTerminate(display_);
    return false;
  }

  bool is_desktop_;
  EGLDisplay display_ = EGL_NO_DISPLAY;
  EGLSurface surface_ = EGL_NO_SURFACE;
  bool has_window_ = false;
};

}  // namespace game
