#include "loader.hpp"

#include "../injected/own_files.hpp"
#include "gl_libraries.hpp"

#include <gputap/record/scopes/modules.hpp>

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace gputap::preload {
namespace {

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
  hook_gl_libraries();
  start_early_for_scopes();
  errno = apps_errno;
}

}  // namespace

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
  void* const library = injected::open_library_beside(&loaded_watcher, "libgputap_gl_watcher.so");
  void* const open = library == nullptr ? nullptr : ::dlsym(library, "gputap_gl_watcher");
  if (open == nullptr) {
    const char* const why = ::dlerror();
    if (!is_useless.exchange(true)) {
      std::fprintf(
          stderr, "gputap: Cannot start recording: %s. Install all of gputap's lib/gputap.\n", why);
    }
    return nullptr;
  }
  return loaded_watcher = reinterpret_cast<decltype(&gputap_gl_watcher)>(open)(&gl_libraries);
}

}  // namespace gputap::preload
