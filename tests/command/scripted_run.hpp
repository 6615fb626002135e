// Runs `gputap record` on scripted-app, and keeps its summary.
#pragma once

#include "run_command.hpp"

#include <nlohmann/json.hpp>

namespace gputap::test {

struct scripted_run {
  scratch_folder folder;
  nlohmann::json summary;

  // `setsid` keeps the app's signals from the test.
  void record(const std::string& words, int status = 0, const std::string& variables = "") {
    const outcome ran = shell(folder, "ulimit -c 0; PATH=\"" FRAMED_APP_FOLDER ":$PATH\"; " +
                                          variables + " setsid -w env --default-signal=INT" +
                                          " gputap record --json -o run.gputap " + words);
    INFO(words, "\n", ran.err);
    REQUIRE(ran.status == status);
    const std::size_t start = ran.err.find("{\"command\"");
    REQUIRE(start != std::string::npos);
    summary = nlohmann::json::parse(ran.err.substr(start));
  }

  std::string files() const { return shell(folder, "LC_ALL=C ls -A").out; }
  bool says(std::string_view text) const { return contains(summary.dump(), text); }

  // The file that the summary gives for that frame's trigger.
  std::string capture_of(std::uint64_t frame) const {
    for (const nlohmann::json& trigger : summary.at("triggers")) {
      if (trigger.at("frame") != frame) continue;
      return trigger.at("capture").is_null() ? "none" : trigger.at("capture").get<std::string>();
    }
    return "unlisted";
  }
};

}  // namespace gputap::test
