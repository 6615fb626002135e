// What the tests of the C interface and of the environment share.
#pragma once

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>

#include <functional>

#include "c_api/calls.h"
#include "record/rig.hpp"

extern "C" const c_module c_calls, disabled_c_calls;

namespace gputap::test {

struct played_driver : played {
  explicit played_driver(const std::string& path) : played{path} {
    struct : capture_visitor {
      void one_shot(std::uint32_t /*set*/, const one_shot_trace& trace) { traces.push_back(trace); }
      std::vector<one_shot_trace> traces;
    } rest;
    REQUIRE(capture::open(path)->visit(rest));
    traces = std::move(rest.traces);
    CHECK_FALSE(info.damage);
  }

  std::size_t count(std::string_view name) const { return named(name).size(); }

  std::vector<one_shot_trace> traces;
};

inline int exit_status_of(pid_t child) {
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(WIFEXITED(status));
  return WEXITSTATUS(status);
}

// The argument that makes this program run the calling test alone.
inline std::string only_this_test() {
  std::string only =
      std::string{"--test-case="} + doctest::getContextOptions()->currentTest->m_name;
  std::ranges::replace(only, ',', '?');
  return only;
}

// A start from the environment leaves its mark on a process. So this runs the calling test again in
// a new one, and is true only there.
inline bool in_own_process() {
  if (std::getenv("TEST_IS_ALONE") != nullptr) return true;
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  const std::string only = only_this_test();
  const scratch_folder folder;
  const std::string command = "TEST_IS_ALONE=1 exec \"$0\" \"$1\" >'" + folder / "out" + "' 2>&1";
  const char* const words[]{"sh", "-c", command.c_str(), program.c_str(), only.c_str(), nullptr};
  pid_t child = 0;
  REQUIRE(posix_spawnp(&child, "sh", nullptr, nullptr, const_cast<char**>(words), environ) == 0);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  const std::string output = read_file(folder / "out");
  CHECK_MESSAGE(status == 0, output);
  CHECK_CONTAINS(output, " 1 passed |");
  return false;
}

// Returns what `action` did, from a forked child that then calls `exit`.
inline bool holds_in_child(const std::function<bool()>& action) {
  std::fflush(nullptr);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) std::exit(action() ? 0 : 1);
  return exit_status_of(child) == 0;
}

class loaded_driver {
 public:
  explicit loaded_driver(const char* path) : path_{path}, handle_{dlopen(path, RTLD_NOW)} {
    REQUIRE_MESSAGE(handle_ != nullptr, std::string{dlerror()});
    calls_ = static_cast<const c_module*>(dlsym(handle_, "c_calls"));
  }
  loaded_driver(const loaded_driver&) = delete;
  loaded_driver& operator=(const loaded_driver&) = delete;
  ~loaded_driver() {
    if (handle_ != nullptr) dlclose(handle_);
  }

  const c_module* operator->() const { return calls_; }

  // Returns whether it has left the process.
  bool close() {
    dlclose(std::exchange(handle_, nullptr));
    return dlopen(path_, RTLD_NOW | RTLD_NOLOAD) == nullptr;
  }

 private:
  const char* path_;
  void* handle_;
  const c_module* calls_ = nullptr;
};

}  // namespace gputap::test
