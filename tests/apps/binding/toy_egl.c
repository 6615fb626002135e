// An EGL with no GPU and no X server, which can be linked in several ways and be unloaded.
#include "egl.h"

#include <stdio.h>
#include <string.h>

static int swaps;
static void* current_context;
static void* current_surface;

void* eglCreateContext(void* display, void* config, void* shared, void* attributes) {
  (void)display, (void)config, (void)shared, (void)attributes;
  return &swaps;
}

unsigned eglMakeCurrent(void* display, void* drawn, void* read, void* context) {
  (void)display, (void)read;
  current_surface = drawn;
  current_context = context;
  return 1;
}

unsigned eglSwapBuffers(void* display, void* surface) {
  (void)display, (void)surface;
  ++swaps;
  return 1;
}

void* eglGetCurrentContext(void) { return current_context; }

void* eglGetCurrentSurface(int which) {
  (void)which;
  return current_surface;
}

void* eglGetProcAddress(const char* name) {
  return strcmp(name, "eglSwapBuffers") == 0 ? (void*)eglSwapBuffers : NULL;
}

__attribute__((destructor)) static void tell_count(void) {
  printf("EGL is unloaded after %d swaps\n", swaps);
}
