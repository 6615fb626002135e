// How the hooks get in. The preload exports no GL function, nor dlopen or dlsym, so the loader
// chooses every definition as it would without gputap. What changes is the address that a GL
// library's own symbol table gives for a hooked function. Lazy binding, dlsym, dlvsym, later
// plugins and other people's hooks then all get the stand-in, if and only if they would have got
// that function. One visible effect is that dladdr names the preload for such an address.
#include "gl_libraries.hpp"

#include "hooks.hpp"
#include "loaded_module.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <cstdio>

namespace gputap::preload {
namespace {

using address = loaded_module::address;

// How many modules had been loaded when they were last searched.
std::atomic<unsigned long long> loads_seen{0};

// Another module's __gmon_start__, as in a program that is built for gprof.
std::atomic<void*> other_gmon_start{nullptr};

// A function with a GL name is not always GL's. Overlays and plugins define a few such names, and
// have no need of these three. Tracers define them all, but also dlopen or dlsym. So gputap sits
// below each of those, and they never see its calls.
bool is_gl_library(const loaded_module& module) {
  const auto has = [&](const char* name) { return module.find(name) != nullptr; };
  return (has("glGetString") || has("glXGetCurrentContext") || has("eglGetCurrentContext")) &&
         !has("dlopen") && !has("dlsym");
}

// Only its XCloseDisplay is hooked.
bool is_xlib(const loaded_module& module) {
  return module.find("XCloseDisplay") != nullptr && module.find("XESetCloseDisplay") != nullptr;
}

void tell_of_refusal() {
  static std::atomic<bool> has_told{false};
  if (has_told.exchange(true)) return;
  ::dprintf(STDERR_FILENO,
            "gputap: Cannot hook GL: the system refuses to make its library's symbol table "
            "writable. Run the app without MemoryDenyWriteExecute or a like policy.\n");
}

// False if it had been done already.
bool redirect_exports(const loaded_module& library) {
  bool has_changed = false;
  for (const std::span<const hook> table : hook_tables()) {
    for (const hook& each : table) {
      library.for_each_export(each.name, [&](const loaded_module::symbol& exported) {
        void* const real = library.function_of(exported);
        if (!library.holds(real)) return;
        if (!library.redirect(exported, each.stand_in_for(real))) tell_of_refusal();
        has_changed |= library.function_of(exported) != real;
      });
    }
  }
  return has_changed;
}

// For the modules that were relocated together with a GL library, before it could be redirected.
void rebind_references(const loaded_module& module) {
  module.for_each_reference([&](const char* name, const address& word) {
    const hook* const hooked = hook_named(name);
    if (hooked == nullptr) return;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto stand_in = reinterpret_cast<address>(hooked->known_stand_in_for((void*)word));
    if (stand_in != 0 && stand_in != word) module.write(word, stand_in);
  });
}

void enter_module() {
  hook_gl_libraries();
  if (void* const other = other_gmon_start) reinterpret_cast<void (*)()>(other)();
}

// Whichever of the two definitions the loader prefers, both are called.
void share_gmon_start(const loaded_module& module) {
  if (other_gmon_start != nullptr || module.holds(&loads_seen)) return;
  module.for_each_export("__gmon_start__", [&](const loaded_module::symbol& exported) {
    other_gmon_start = module.function_of(exported);
    module.redirect(exported, reinterpret_cast<void*>(enter_module));
  });
}

void search_modules() {
  if (loads_seen == 0) for_each_module(share_gmon_start);
  bool has_changed = false;
  for_each_module([&](const loaded_module& module) {
    if (is_gl_library(module) || is_xlib(module)) has_changed |= redirect_exports(module);
  });
  if (has_changed) for_each_module(rebind_references);
}

template <auto Member>
unsigned long long loader_count() {
  unsigned long long count = 0;
  any_module([&](const dl_phdr_info& info) {
    count = info.*Member;
    return true;
  });
  return count;
}

void* find_function(const char* name, const void* neighbor) {
  void* found = nullptr;
  for_each_module([&](const loaded_module& module) {
    if (found != nullptr && !module.holds(neighbor)) return;
    if (void* const own = is_gl_library(module) ? module.find(name) : nullptr) found = own;
  });
  return found;
}

}  // namespace

// A module is listed before it is relocated, and must not be written to until then. dladdr waits
// for another thread's dlopen to end, so if the count is the same afterwards, no module is half
// loaded.
void hook_gl_libraries() {
  const int apps_errno = errno;
  for (unsigned long long loads = 0;
       (loads = loader_count<&dl_phdr_info::dlpi_adds>()) != loads_seen;) {
    Dl_info unused;
    ::dladdr(&loads_seen, &unused);
    any_module([&](const dl_phdr_info& info) {
      if (info.dlpi_adds != loads) return true;
      search_modules();
      loads_seen = loads;
      return true;
    });
  }
  errno = apps_errno;
}

constinit const library_finder gl_libraries{find_function, is_loaded,
                                            loader_count<&dl_phdr_info::dlpi_subs>};

}  // namespace gputap::preload

// The one export. The C library's start-up code in each executable and library calls it, if
// anything defines it, once all that is loaded with that module has been relocated, and before its
// constructors. It is there for profilers, and unlike a hook of dlopen it changes no search path.
// So a GL library is missed if its dlopen loads nothing that was linked with that start-up code.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void __gmon_start__() { gputap::preload::enter_module(); }
