// An EGL on top of the system's, as ANGLE can be. It swaps through another hooked function, and
// counts. It also simulates what a software renderer never does: with DISJOINT_AT=N the GPU's clock
// is disturbed in the Nth swap, and with LOST_AT=N the context is lost in it.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace {

int swaps = 0;
bool is_disjoint = false;
bool is_lost = false;

template <class Function>
Function* from_egl(const char* name) {
  static const auto get_address = reinterpret_cast<void* (*)(const char*)>(
      dlsym(dlopen("libEGL.so.1", RTLD_NOW), "eglGetProcAddress"));
  return reinterpret_cast<Function*>(get_address(name));
}

bool is_swap(const char* variable) {
  const char* const number = std::getenv(variable);
  return number != nullptr && std::strtol(number, nullptr, 10) == swaps;
}

void get_integer(unsigned what, int* out) {
  from_egl<void(unsigned, int*)>("glGetIntegerv")(what, out);
  if (what == 0x8fbb) *out = std::exchange(is_disjoint, false) ? 1 : 0;
}

// A lost context says that every query is available, and writes nothing else.
void get_result(unsigned query, unsigned what, std::uint64_t* out) {
  if (is_lost && what == 0x8867) *out = 1;
  if (!is_lost) from_egl<decltype(get_result)>("glGetQueryObjectui64vEXT")(query, what, out);
}

[[gnu::destructor]] void tell_count() {
  if (swaps != 0) std::printf("the neighbor saw %d swaps\n", swaps);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" unsigned eglSwapBuffers(void* display, void* surface) {
  ++swaps;
  is_disjoint |= is_swap("DISJOINT_AT");
  is_lost |= is_swap("LOST_AT");
  return from_egl<unsigned(void*, void*, int*, int)>("eglSwapBuffersWithDamageKHR")(
      display, surface, nullptr, 0);
}

extern "C" void* eglGetCurrentContext() { return from_egl<void*()>("eglGetCurrentContext")(); }

extern "C" void* eglGetCurrentSurface(int which) {
  return from_egl<void*(int)>("eglGetCurrentSurface")(which);
}

extern "C" void glGetIntegerv(unsigned what, int* out) { get_integer(what, out); }

extern "C" void* eglGetProcAddress(const char* name) {
  const std::string_view wanted{name};
  if (wanted == "glGetIntegerv") return reinterpret_cast<void*>(get_integer);
  if (wanted == "glGetQueryObjectui64vEXT") return reinterpret_cast<void*>(get_result);
  return from_egl<void>(name);
}
// NOLINTEND(readability-identifier-naming)
