// Loads one of gputap's libraries from another. It needs only the C library.
#pragma once

#include <dlfcn.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace gputap::injected {

// As `dlopen`, of the file `name` beside the library that holds `own_address`. That may have been
// loaded through a link in another folder, as everything is that Steam brings into its container.
inline void* open_library_beside(const void* own_address, const char* name) {
  Dl_info own{};
  char path[PATH_MAX];
  if (::dladdr(own_address, &own) == 0) return nullptr;
  if (::realpath(own.dli_fname, path) == nullptr)
    std::snprintf(path, sizeof path, "%s", own.dli_fname);
  char* const slash = std::strrchr(path, '/');
  char* const file = slash == nullptr ? path : slash + 1;
  std::snprintf(file, sizeof path - static_cast<std::size_t>(file - path), "%s", name);
  return ::dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

}  // namespace gputap::injected
