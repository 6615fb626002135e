#include "loader.hpp"

#include <gputap/record/scopes/modules.hpp>

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace gputap::preload {
namespace {

std::atomic<const watcher*> loaded_watcher{nullptr};

// `dlsym` by that name is the hook. Each architecture has its own first version of the real one.
symbol_lookup libc_dlsym() {
  static std::atomic<void*> known{nullptr};
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.0", "GLIBC_2.4",
                              "GLIBC_2.27", "GLIBC_2.2", "GLIBC_2.3"}) {
    if (known.load(std::memory_order_relaxed) != nullptr) break;
    known = ::dlvsym(RTLD_NEXT, "dlsym", version);
  }
  return reinterpret_cast<symbol_lookup>(known.load(std::memory_order_relaxed));
}

// Not a tail call: the loader takes "next" to mean after the return address's module.
[[gnu::noinline]] void* find_after_hooks(const char* name) {
  void* volatile const found = libc_dlsym()(RTLD_NEXT, name);
  return found;
}

Dl_info module_at(const void* address) {
  Dl_info module{};
  return ::dladdr(address, &module) != 0 ? module : Dl_info{};
}

// In that library or its dependencies, which need not be in the global scope.
void* find_in(const char* path, const char* name) {
  void* const library = path == nullptr ? nullptr : ::dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  void* const found = libc_dlsym()(library, name);
  ::dlclose(library);
  return is_in_hooks(found) ? nullptr : found;
}

void* find_in_system_libraries(const char* name) {
  for (const char* library :
       {"libEGL.so.1", "libGLX.so.0", "libGL.so.1", "libOpenGL.so.0", "libGLESv2.so.2"}) {
    if (void* const found = find_in(library, name)) return found;
  }
  return nullptr;
}

// An app with scopes of its own may record before it has a context, or never have one.
void start_early_for_scopes() {
  bool has_scopes = false;
  detail::for_each_slot([&](const detail::module_slot& slot, const char* /*path*/) {
    has_scopes |= &slot != &detail::this_module;
  });
  if (const watcher* const watching = has_scopes ? load_watcher() : nullptr) {
    watching->start_recording();
    ::dlerror();
  }
}

[[gnu::constructor]] void enter_program() {
  const int apps_errno = errno;
  start_early_for_scopes();
  errno = apps_errno;
}

}  // namespace

symbol_lookup next_dlsym() {
  static std::atomic<void*> known{nullptr};
  if (known.load(std::memory_order_relaxed) == nullptr) known = find_after_hooks("dlsym");
  return reinterpret_cast<symbol_lookup>(known.load(std::memory_order_relaxed));
}

bool is_in_hooks(const void* address) {
  return module_at(address).dli_fbase == module_at(&loaded_watcher).dli_fbase;
}

bool is_loaded(const void* address) { return module_at(address).dli_fbase != nullptr; }

void* find_visible(const char* name, const void* caller) {
  if (void* const global = find_after_hooks(name)) return global;
  if (void* const local = find_in(module_at(caller).dli_fname, name)) return local;
  return find_after_hooks(name);  // For its `dlerror`.
}

void* find_function(const char* name, const void* neighbor) {
  void* found = find_in(module_at(neighbor).dli_fname, name);
  if (found == nullptr) found = find_after_hooks(name);
  if (found == nullptr) found = find_in_system_libraries(name);
  if (found != nullptr) ::dlopen(module_at(found).dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  ::dlerror();
  return found;
}

const watcher* watcher_if_loaded() { return loaded_watcher.load(std::memory_order_acquire); }

// Threads may race here, and come to the same answer.
const watcher* load_watcher() {
  static std::atomic<bool> is_useless{false};
  if (const watcher* const known = watcher_if_loaded(); known != nullptr || is_useless)
    return known;
  if (const char* const output = ::secure_getenv("GPUTAP_OUTPUT");
      output == nullptr || output[0] == '\0') {
    is_useless = true;
    return nullptr;
  }
  const char* const own = module_at(&loaded_watcher).dli_fname;
  if (own == nullptr) return nullptr;
  const char* const slash = std::strrchr(own, '/');
  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "%.*s%s",
                slash == nullptr ? 0 : static_cast<int>(slash + 1 - own), own, GPUTAP_WATCHER_FILE);
  void* const library = ::dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* const open = library == nullptr ? nullptr : libc_dlsym()(library, "gputap_gl_watcher");
  if (open == nullptr) {
    const char* const why = ::dlerror();
    if (!is_useless.exchange(true)) {
      std::fprintf(stderr, "gputap: start recording: %s. Install all of gputap's lib/gputap.\n",
                   why);
    }
    return nullptr;
  }
  return loaded_watcher = reinterpret_cast<decltype(&gputap_gl_watcher)>(open)(find_function);
}

}  // namespace gputap::preload
