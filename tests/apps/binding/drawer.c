// A program or a plugin that draws five frames, each through another kind of reference. With
// IN_CONSTRUCTOR in the environment, it draws them as it is loaded.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): it is for RTLD_DEFAULT and dlvsym.
#include "egl.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// The loader fills this in, and then makes it read-only.
static const swap_function in_data = eglSwapBuffers;

static void draw(void) {
  void* const surface = stdout;
  eglMakeCurrent(NULL, surface, surface, eglCreateContext(NULL, NULL, NULL, NULL));
  eglSwapBuffers(NULL, surface);
  const swap_function found[] = {*(const volatile swap_function*)&in_data,
                                 (swap_function)dlsym(RTLD_DEFAULT, "eglSwapBuffers"),
                                 (swap_function)dlvsym(RTLD_DEFAULT, "eglSwapBuffers", EGL_VERSION),
                                 (swap_function)eglGetProcAddress("eglSwapBuffers")};
  for (int i = 0; i < 4; ++i) {
    printf("%s\n", found[i] == found[0] ? "the same address" : "another address");
    found[i](NULL, surface);
  }
}

__attribute__((constructor)) static void draw_early(void) {
  if (getenv("IN_CONSTRUCTOR") != NULL) draw();
}

int main(void) {
  if (getenv("IN_CONSTRUCTOR") == NULL) draw();
  return 0;
}
