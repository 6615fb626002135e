// For tests that set the variables which start a profiler.
#pragma once

#include <gputap/environment.hpp>

#include <thread>

#include "c_api/c_rig.hpp"

namespace gputap::test {

inline void set_variable(const char* name, const std::string& value) {
  REQUIRE(setenv(name, value.c_str(), 1) == 0);
}

// For a test that has a process of its own.
struct environment_rig {
  environment_rig() {
    for (const char* name : {"GPUTAP_SOURCES", "GPUTAP_ONE_SHOT", "GPUTAP_FRAMES",
                             "GPUTAP_DURATION", "GPUTAP_NO_CLOBBER"}) {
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

// Makes one capture of that many frames. It uses no assertion, so a forked child may call it.
inline bool record_frames(int count) {
  const bool started = gputap_start();
  for (int frame = 0; frame < count; ++frame) c_calls.swap();
  gputap_stop();
  return started;
}

inline std::size_t frames_in(const std::string& path) { return played_driver{path}.count("frame"); }

inline bool profiler_runs() { return detail::active_recorder() != nullptr; }

// For what another thread does in real time. CTest's timeout catches what never comes.
inline void await(const std::function<bool()>& is_done) {
  while (!is_done()) std::this_thread::yield();
}

}  // namespace gputap::test
