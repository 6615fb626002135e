// An app with no profiler in it. It loads a driver, and draws 60 frames of two batches each.
#include <dlfcn.h>
#include <stdio.h>

#include "driver.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("Usage: toy-app PATH-OF-DRIVER\n", stderr);
    return 2;
  }
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  const struct toy_driver* driver = library == NULL ? NULL : dlsym(library, TOY_DRIVER_SYMBOL);
  if (driver == NULL) {
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.*): glibc has no fprintf_s.
    fprintf(stderr, "toy-app: %s\n", dlerror());
    return 2;
  }
  struct toy_context* context = driver->create();
  if (context == NULL) {
    fputs("toy-app: out of memory\n", stderr);
    return 2;
  }

  for (int frame = 0; frame < 60; ++frame) {
    driver->draw(context, 10);
    driver->flush(context);
    driver->draw(context, 40);
    driver->flush(context);
    driver->swap(context);
  }

  driver->destroy(context);
  return dlclose(library);
}
