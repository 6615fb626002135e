// As much of EGL as a frame needs.
#pragma once

// NOLINTBEGIN(readability-identifier-naming)
void* eglCreateContext(void* display, void* config, void* shared, void* attributes);
unsigned eglMakeCurrent(void* display, void* drawn, void* read, void* context);
unsigned eglSwapBuffers(void* display, void* surface);
void* eglGetCurrentContext(void);
void* eglGetCurrentSurface(int which);
void* eglGetProcAddress(const char* name);
// NOLINTEND(readability-identifier-naming)

typedef unsigned (*swap_function)(void* display, void* surface);
