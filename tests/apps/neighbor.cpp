// An EGL on top of the system's, as ANGLE can be. It swaps through another hooked function, and
// counts. It also simulates what a software renderer never does: with DISJOINT_AT=N the GPU's clock
// is disturbed in the Nth swap, and with LOST_AT=N the context is lost in it. With SLOW_GPU set,
// only every 40th poll is answered "done".
#include <dlfcn.h>
#include <unistd.h>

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

bool is_done() {
  static int polls = 0;
  usleep(100);
  return ++polls % 40 == 0;
}

void* slow_poll(std::string_view name) {
  const auto address = [](auto function) { return reinterpret_cast<void*>(+function); };
  if (name == "glTestFenceNV") return address([](unsigned) -> unsigned char { return is_done(); });
  if (name == "glClientWaitSync") {
    return address([](void*, unsigned, std::uint64_t) { return is_done() ? 0x911aU : 0x911bU; });
  }
  if (name == "eglClientWaitSyncKHR") {
    return address([](void*, void*, int, std::uint64_t) { return is_done() ? 0x30f6 : 0x30f5; });
  }
  if (name == "glGetSynciv") {
    return address(
        [](void*, unsigned, int, int*, int* out) { *out = is_done() ? 0x9119 : 0x9118; });
  }
  if (name == "eglGetSyncAttribKHR") {
    return address([](void*, void*, int, int* out) {
      *out = is_done() ? 0x30f2 : 0x30f3;
      return 1U;
    });
  }
  if (!name.starts_with("glGetQueryObject") || !name.ends_with("iv")) return nullptr;
  return address([](unsigned, unsigned, unsigned* out) { *out = is_done() ? 1 : 0; });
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
  void* const slow = std::getenv("SLOW_GPU") == nullptr ? nullptr : slow_poll(wanted);
  return slow != nullptr ? slow : from_egl<void>(name);
}
// NOLINTEND(readability-identifier-naming)
