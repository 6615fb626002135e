// For tests that set the variables which start a profiler.
#pragma once

#include <gputap/environment.hpp>

#include "c_api/c_rig.hpp"

namespace gputap::test {

inline void set_variable(const char* name, const std::string& value) {
  REQUIRE(setenv(name, value.c_str(), 1) == 0);
}

// For a test that has a process of its own.
struct environment_rig {
  environment_rig() {
    for (const char* name :
         {"GPUTAP_SOURCES", "GPUTAP_ONE_SHOT", "GPUTAP_FRAMES", "GPUTAP_DURATION"}) {
      unsetenv(name);
    }
    set_variable("GPUTAP_OUTPUT", path);
  }
  environment_rig(const environment_rig&) = delete;
  environment_rig& operator=(const environment_rig&) = delete;
  ~environment_rig() { unsetenv("GPUTAP_OUTPUT"); }

  std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator{folder.path()}) {
      names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
  }

  scratch_folder folder;
  std::string path = folder / "run.gputap";
};

using file_names = std::vector<std::string>;

inline bool profiler_runs() { return detail::active_recorder() != nullptr; }

// For what another thread does in real time. CTest's timeout catches what never comes.
inline void await(const std::function<bool()>& is_done) {
  while (!is_done()) std::this_thread::yield();
}

}  // namespace gputap::test
