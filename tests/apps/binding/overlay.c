// Somebody else's preloaded library. It passes swaps on to the next definition, and says if that is
// not what the loader's order promises.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): it is for RTLD_NEXT.
#include "egl.h"

#include <dlfcn.h>
#include <stdio.h>

unsigned eglSwapBuffers(void* display, void* surface) {
  puts(dlsym(RTLD_NEXT, "glXSwapBuffers") == NULL ? "the overlay draws" : "the overlay finds GLX");
  return ((swap_function)dlsym(RTLD_NEXT, "eglSwapBuffers"))(display, surface);
}
