// Links no GL library. It checks dlsym, and runs the app as a plugin whose GL only it can see.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace {

void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "the host expected that %s\n", what);
  std::exit(90);
}

bool is_missing(void* library, const char* name) {
  const void* const found = dlsym(library, name);
  const char* const why = dlerror();
  return found == nullptr && why != nullptr && std::strstr(why, name) != nullptr &&
         dlerror() == nullptr;
}

bool is_found(void* library, const char* name) {
  return dlsym(library, name) != nullptr && dlerror() == nullptr;
}

}  // namespace

int main(int argc, char** argv) {
  for (void* const library : {RTLD_DEFAULT, RTLD_NEXT, dlopen(nullptr, RTLD_NOW)}) {
    expect(is_found(library, "puts"), "puts is found");
    expect(is_missing(library, "no_such_function"), "a missing name sets dlerror");
    expect(is_missing(library, "eglGetProcAddress"), "there is no EGL");
  }
  expect(dlsym(RTLD_NEXT, "dlsym") == dlsym(RTLD_DEFAULT, "dlsym"), "the next is next after it");

  void* const plugin = dlopen(APP_PLUGIN, RTLD_NOW | RTLD_LOCAL);
  expect(plugin != nullptr, "the plugin loads");
  expect(is_missing(RTLD_DEFAULT, "glXSwapBuffers"), "the plugin's GL is its own");
  expect(is_found(plugin, "glXSwapBuffers"), "the plugin has GL");
  const auto sees = reinterpret_cast<bool (*)(const char*)>(dlsym(plugin, "plugin_sees"));
  expect(sees("glClear") && sees("glXSwapBuffers"), "the plugin's default scope has its GL");
  return reinterpret_cast<int (*)(int, char**)>(dlsym(plugin, "main"))(argc, argv);
}
