#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <glob.h>

#include <cstdlib>
#include <string>

namespace {

// Sets the variable to a list of the files that match. With none, it is left alone.
void set_to_matches(const char* variable, const char* pattern) {
  glob_t found{};
  if (glob(pattern, 0, nullptr, &found) == 0) {
    std::string list = found.gl_pathv[0];
    for (std::size_t i = 1; i < found.gl_pathc; ++i) list.append(":").append(found.gl_pathv[i]);
    setenv(variable, list.c_str(), 1);
  }
  globfree(&found);
}

// The tests that draw expect Mesa's software renderers. LIBGL_ALWAYS_SOFTWARE, which they set,
// means nothing to another vendor's library or to Vulkan.
void choose_mesa() {
  setenv("__GLX_VENDOR_LIBRARY_NAME", "mesa", 1);
  set_to_matches("__EGL_VENDOR_LIBRARY_FILENAMES", "/usr/share/glvnd/egl_vendor.d/*mesa*.json");
  set_to_matches("VK_ICD_FILENAMES", "/usr/share/vulkan/icd.d/lvp_icd*.json");
  unsetenv("VK_DRIVER_FILES");  // It would take precedence.
}

}  // namespace

int main(int argc, char** argv) {
  // Property tests are seeded. RC_PARAMS="seed=N max_success=M" explores further.
  setenv("RC_PARAMS", "seed=20261225", 0);
  setenv("GPUTAP_BROKER", "none", 1);  // The machine's own is not the tests' to use.
  choose_mesa();
  return doctest::Context{argc, argv}.run();
}
