// Tells the app's own code from the system's and the driver's, by where it is and what it is
// called.
#pragma once

#include <gputap/capture/stacks.hpp>

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

namespace gputap::command {

inline bool matches_any(const std::string& text, std::initializer_list<const char*> patterns) {
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return ::fnmatch(pattern, text.c_str(), 0) == 0; });
}

inline bool is_gputaps_module(const std::filesystem::path& path) {
  return matches_any(path.filename(), {"libgputap_*.so"});
}

// `program` is the executable's path.
inline detail::module_owner owner_of(const std::filesystem::path& path,
                                     const std::filesystem::path& program) {
  using enum detail::module_owner;
  const std::string name = path.filename();
  if (path == program) return app;
  if (matches_any(name, {"libLLVM*", "libnvidia-gpucomp*", "libnvidia-glvkspirv*"}))
    return shader_compiler;
  if (matches_any(name, {"*_dri.so", "libgallium*", "libglapi*", "libGL.*", "libGLX*", "libGLES*",
                         "libGLdispatch*", "libOpenGL*", "libEGL*", "libgbm*", "libdrm*",
                         "libvulkan*", "libVkLayer*", "libnvidia-*", "amdvlk*", "libmali*"}))
    return driver;
  // Wherever they lie, these are nobody's own code.
  if (matches_any(name, {"\\[vdso\\]", "ld-*", "libc.so*", "libm.so*", "libpthread*", "libstdc++*",
                         "libc++*", "libgcc_s*", "libasan*", "libtsan*", "libSDL*"}))
    return system;
  if (!matches_any(path, {"/usr/lib*", "/lib/*", "/lib[0-9]*", "/usr/local/lib*", "/run/host/*",
                          "/nix/store/*", "*/steam-runtime*/*", "*/pressure-vessel/*"}))
    return app;
  // A packaged app's libraries lie among the system's, and bear its name, as liblove does.
  const std::string stem = program.filename().native().substr(
      0, program.filename().native().find_first_of("-_.0123456789"));
  const auto bears_name = [&](const std::filesystem::path& part) {
    const std::string pattern = stem + "[-_.0-9]*";
    return part == stem || matches_any(part, {pattern.c_str(), ("lib" + stem + "*").c_str()});
  };
  return stem.size() >= 3 && std::ranges::any_of(path, bears_name) ? app : system;
}

}  // namespace gputap::command
