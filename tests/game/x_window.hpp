// An X window, where there is a display. Xlib is loaded only then, so that a server needs none.
#pragma once

#include <X11/Xlib.h>
#include <dlfcn.h>

#include <cstdlib>
#include <optional>

namespace game {

// It lasts as long as the process, since drivers use the connection until they are unloaded.
struct x_window {
  Display* display = nullptr;
  Window id = 0;
};

inline std::optional<x_window> open_x_window(unsigned side) {
  if (std::getenv("DISPLAY") == nullptr) return std::nullopt;
  void* xlib = dlopen("libX11.so.6", RTLD_NOW);
  if (xlib == nullptr) return std::nullopt;
#define XLIB(name) reinterpret_cast<decltype(&(name))>(dlsym(xlib, #name))
  XLIB(XInitThreads)();
  Display* display = XLIB(XOpenDisplay)(nullptr);
  if (display == nullptr) return std::nullopt;
  XSetWindowAttributes attributes{};
  attributes.override_redirect = True;  // No window manager may resize it.
  const Window id =
      XLIB(XCreateWindow)(display, XLIB(XDefaultRootWindow)(display), 0, 0, side, side, 0,
                          CopyFromParent, InputOutput, nullptr, CWOverrideRedirect, &attributes);
  XLIB(XMapWindow)(display, id);
  XLIB(XSync)(display, False);
#undef XLIB
  return x_window{display, id};
}

}  // namespace game
