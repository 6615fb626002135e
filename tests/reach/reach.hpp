// What the tests of unusual apps share.
#pragma once

#include <apps/recording.hpp>

namespace gputap::test {

using frame_counts = std::map<std::string, int>;  // By stream.

inline bool can_contain() {
  const bool can = shell({}, "bwrap --ro-bind / / --proc /proc true").status == 0;
  if (!can) skip("it needs bubblewrap, and the right to make namespaces");
  return can;
}

// The start of a command line. The tests' apps may be in /tmp, so it shares their folder.
inline std::string steam_container() {
  return "'" REACH_FOLDER "/steam-container' --ro-bind '" APPS_FOLDER "' '" APPS_FOLDER "' ";
}

struct unusual_app : recording {
  // Copies the built command and its libraries to `prefix`.
  void install(const std::string& prefix) const {
    run("from=$TEST_BIN/..; mkdir -p " + prefix + "/bin && cd " + prefix +
        R"( && cp "$from/bin/gputap" bin && cp -a "$from/lib" "$from/share" .)");
  }

  // Those of offscreen-gl, with at least 100 frames. On a busy machine the frame that works is
  // rightly blamed on other processes, so for that one it looks only at the stacks.
  void check_hitches_are_named() const {
    CHECK_CONTAINS(run("gputap report run.gputap").out, "sleeping in wait_for_disk");
    const std::string stacks = run("gputap export run.gputap --format folded -o -").out;
    CHECK_CONTAINS(stacks, ";main;sort_everything");
    CHECK_CONTAINS(stacks, ";main;wait_for_disk;");
  }
};

}  // namespace gputap::test
