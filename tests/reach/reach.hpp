// What the tests of unusual apps share.
#pragma once

#include <apps/recording.hpp>

#include <nlohmann/json.hpp>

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

  // Those of offscreen-gl, with at least 100 frames.
  void check_hitches_are_named() const {
    const auto report = nlohmann::json::parse(run("gputap report --json run.gputap").out);
    const nlohmann::json& problems = report.at("culprits");
    const auto has = [&](const char* function, const nlohmann::json& activity) {
      return std::ranges::any_of(problems, [&](const nlohmann::json& problem) {
        const nlohmann::json& culprit = problem.at("worst").at("culprit");
        if (culprit.is_null()) return false;
        const std::string stack = culprit.at("stack").dump();
        return contains(stack, function) && contains(stack, "\"main\"") &&
               culprit.at("activity") == activity;
      });
    };
    INFO(problems.dump());
    CHECK(has("wait_for_disk", "sleep"));
    CHECK(has("sort_everything", nullptr));
  }
};

}  // namespace gputap::test
