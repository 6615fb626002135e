// Modules that were built against commit 3fc5489, whose ABI is version 1, beside today's. The two
// kinds do not see each other, and neither may harm the other.
#include "c_api/environment_rig.hpp"

namespace gputap::test {
namespace {

constexpr const char* old_commit = "3fc5489";

// It records one frame of its own, around one of the plugin's.
constexpr const char* old_app = R"(
#include <dlfcn.h>
#include <gputap/gputap.h>

static void callback(void) { GPUTAP_SCOPE("old callback"); }

int main(int argc, char** argv) {
  if (argc != 2 || !gputap_start()) return 1;
  void* const plugin = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  if (plugin == NULL) return 2;
  {
    GPUTAP_FRAME();
    ((void (*)(void (*)(void)))dlsym(plugin, "gputap_test_draw"))(callback);
  }
  dlclose(plugin);
  gputap_stop();
}
)";

// Everything has default visibility, so that a symbol which both releases define would be shared.
constexpr const char* build_script = R"(
echo '#include <gputap/c_implementation.hpp>' >implementation.cpp
cxx() { "$cxx" -std=c++20 -O0 -fPIC -pthread "$@"; }
cxx -Iinclude -c implementation.cpp
"$cc" -O0 -fPIC -Iinclude -c app.c tests/c_api/calls.c
cxx -shared -o old-driver.so calls.o implementation.o -ldl
cxx -rdynamic -o old-app app.o implementation.o -ldl
cxx -Iinclude -shared -o old-plugin.so tests/record/plugin.cpp
cxx -I"$source/include" -shared -o new-plugin.so "$source/tests/record/plugin.cpp"
)";

// Builds the modules once. The tests' own processes learn their folder from the environment.
bool has_old_modules() {
  if (std::getenv("TEST_OLD_MODULES") != nullptr) return true;
  const std::string git = "git -C '" SOURCE_DIR "' ";
  if (std::system((git + "cat-file -e " + old_commit + " 2>/dev/null").c_str()) != 0) {
    skip(std::string{"it needs git, and a clone that has commit "} + old_commit);
    return false;
  }
  static const scratch_folder folder;
  write_file(folder / "app.c", old_app);
  write_file(folder / "build", "source='" SOURCE_DIR "' cc='" C_COMPILER "' cxx='" CXX_COMPILER
                               "'\n" +
                                   git + "archive " + old_commit +
                                   " include tests/c_api tests/record | tar x" + build_script);
  const int status = std::system(("cd '" + folder.path() + "' && sh -e build >log 2>&1").c_str());
  REQUIRE_MESSAGE(status == 0, read_file(folder / "log"));
  set_variable("TEST_OLD_MODULES", folder.path());
  return true;
}

std::string built(const char* name) {
  const char* const folder = std::getenv("TEST_OLD_MODULES");
  return std::string{folder == nullptr ? "" : folder} + "/" + name;
}

struct old_driver {
  // Its start fails where the name that it chooses is locked.
  void try_to_record(int frames) const {
    if (!calls->start()) CHECK_CONTAINS(calls->error(), "is recording to it");
    for (int frame = 0; frame < frames; ++frame) calls->swap();
    calls->stop();
  }

  std::string path = built("old-driver.so");
  loaded_driver calls{path.c_str()};
};

TEST_SUITE_BEGIN("old-release");

TEST_CASE_FIXTURE(environment_rig, "an old plugin's scopes do nothing in a new app that records") {
  if (!has_old_modules() || !in_own_process()) return;
  REQUIRE(gputap_start());
  void* const plugin = dlopen(built("old-plugin.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
  REQUIRE(plugin != nullptr);
  {
    GPUTAP_FRAME();
    reinterpret_cast<void (*)(void (*)())>(dlsym(plugin, "gputap_test_draw"))(c_calls.flush);
  }
  reinterpret_cast<void (*)()>(dlsym(plugin, "gputap_test_trigger"))();
  dlclose(plugin);
  gputap_stop();
  const played_driver capture{path};
  CHECK(capture.scopes.size() == 2);
  CHECK(capture.only("flush").depth == 1);
}

TEST_CASE_FIXTURE(environment_rig, "a new plugin's scopes do nothing in an old app that records") {
  if (!has_old_modules()) return;
  REQUIRE(std::system(("'" + built("old-app") + "' '" + built("new-plugin.so") + "'").c_str()) ==
          0);
  const played_driver capture{path};
  CHECK(capture.count("frame") == 1);
  CHECK(capture.count("old callback") == 1);
  CHECK(capture.count("library") == 0);
}

TEST_CASE_FIXTURE(environment_rig, "a new recording passes over the file that an old one writes") {
  if (!has_old_modules() || !in_own_process()) return;
  const old_driver old;
  REQUIRE(old.calls->start());
  REQUIRE(gputap_start());
  old.calls->swap();
  c_calls.swap();
  c_calls.swap();
  old.calls->stop();
  gputap_stop();
  old.try_to_record(3);  // Its second name is the new one's.
  CHECK(frames_in(path) == 1);
  CHECK(frames_in(folder / "run-2.gputap") == 2);
}

TEST_CASE_FIXTURE(environment_rig, "a new recording passes over an old one's finished capture") {
  if (!has_old_modules() || !in_own_process()) return;
  old_driver{}.try_to_record(1);
  REQUIRE(record_frames(2));
  CHECK(frames_in(path) == 1);
  CHECK(frames_in(folder / "run-2.gputap") == 2);
}

TEST_CASE_FIXTURE(environment_rig, "an old driver cannot replace a new capture, finished or not") {
  if (!has_old_modules() || !in_own_process()) return;
  const old_driver old;
  REQUIRE(gputap_start());
  c_calls.swap();
  old.try_to_record(5);
  CHECK(holds_in_child([] { return true; }));  // A child's exit must not take the lock with it.
  c_calls.swap();
  gputap_stop();
  old.try_to_record(5);
  CHECK(frames_in(path) == 2);
}

TEST_CASE_FIXTURE(environment_rig, "an old driver and a new app's profiler never share a file") {
  if (!has_old_modules() || !in_own_process()) return;
  const old_driver old;
  REQUIRE(old.calls->start());
  CHECK(recording::refusal({.output = path}).value().code == std::errc::device_or_resource_busy);
  old.calls->swap();
  old.calls->stop();
  CHECK(frames_in(path) == 1);

  recording own{{.output = folder / "run-2.gputap"}};  // The old driver's next name.
  c_calls.swap();
  old.try_to_record(5);
  REQUIRE(own.stop());
  CHECK(frames_in(folder / "run-2.gputap") == 1);
}

TEST_SUITE_END();

}  // namespace
}  // namespace gputap::test
