// Apps that cannot be recorded: each gets the true reason, and --duration ends it.
#include <nlohmann/json.hpp>

#include "reach.hpp"

namespace gputap::test {
namespace {

struct doomed_run {
  std::string command;  // It never ends by itself.
  std::string reason;
};

TEST_CASE_FIXTURE(unusual_app, "--duration ends an app that is not recorded, and says why") {
  if (!can_run("vkcube") || !can_run() || !can_contain()) return;
  install("opt");
  const std::string plain = " DISPLAY=$DISPLAY LIBGL_ALWAYS_SOFTWARE=1 '" APPS_FOLDER "/app' glx 0";
  std::vector<doomed_run> runs{
      {"static-waiter", "record static-waiter: it is statically linked"},
      {"sh -c 'static-waiter; :'", "record static-waiter: it is statically linked"},
      {"env -i" + plain, "record app: it was started with a cleared environment"},
      {"env LD_PRELOAD= app egl 0", "record app: its launcher replaced LD_PRELOAD"},
      {"env -u GPUTAP_OUTPUT app egl 0", "record app: its launcher removed GPUTAP_OUTPUT"},
      {"env XDG_DATA_DIRS=/usr/share vkcube", "record vkcube: its launcher replaced XDG_DATA_DIRS"},
      {"env GPUTAP_NO_VULKAN_LAYER=1 vkcube", "record vkcube: GPUTAP_NO_VULKAN_LAYER turns"},
      {"env -u PRESSURE_VESSEL_FILESYSTEMS_RO " + steam_container() + "app glx 0",
       "record app: its container does not have libgputap_gl_watcher.so"},
      {"bwrap --dev-bind / / --tmpfs \"$PWD/opt\" app glx 0",
       "record app: its container does not have libgputap_preload.so"},
      {"env -u PRESSURE_VESSEL_FILESYSTEMS_RW " + steam_container() + "app glx 0",
       "record app: its container does not have the folder"},
      {"sleep 1000", "record sleep: none of its processes was seen to use GL or Vulkan"}};
  // Any user may make a program set-group-ID for another of their groups, and root for any.
  if (shell(
          folder,
          "cp '" APPS_FOLDER "/app' set-id && for group in $(id -G) 65534; do "
          "[ $group != $(id -g) ] && chgrp $group set-id && chmod g+s set-id && exit; done; exit 1")
          .status == 0) {
    runs.push_back({"./set-id glx 0", "record set-id: it is set-user-ID, set-group-ID"});
  } else {
    skip("it needs a second group");
  }
  const auto start = [](const std::string& name, const std::string& options) {
    return detail::concat("(nice opt/bin/gputap record -o ", name, ".gputap ", options, " 2>", name,
                          ".err; echo $? >", name, ".status) &\n");
  };
  std::string script;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::string name = std::to_string(i);
    script += start(name, "--duration 1s --json -- " + runs[i].command);
  }
  // These share the wait. Each has a game that comes after the time for which record would wait,
  // if it took a helper or a launcher for the game, or did not count from the game's own start.
  const std::map<std::string, std::string> late{
      {"helper", "--duration 1s -- sh -c 'env -i sleep 7; exec app egl 0'"},
      {"static", "--duration 1s --process app -- static-waiter 7 app egl 0"},
      {"named", "--duration 1s --process app -- sh -c 'sleep 32; exec app egl 0'"},
      {"delayed", "--delay 4s --duration 100ms -- sh -c 'sleep 31; exec app egl 0'"}};
  for (const auto& [name, options] : late) script += start(name, options);
  // With no limit, the reason comes while the app still runs.
  script += R"(gputap record -o early.gputap -- static-waiter 2>early.err &
               for second in $(seq 60); do grep -q statically early.err && break; sleep 1; done
               cp early.err told; kill $!; wait)";
  run(script);
  CHECK_CONTAINS(read_file(folder / "told"), "record static-waiter: it is statically linked");
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::string err = read_file(folder / (std::to_string(i) + ".err"));
    INFO(runs[i].command, "\n", err);
    const auto summary = nlohmann::json::parse(err.substr(err.rfind("{\"command\"")));
    CHECK(read_file(folder / (std::to_string(i) + ".status")) == "2\n");
    CHECK(summary.at("reached_limit") == false);
    CHECK(summary.at("gave_up") == true);
    REQUIRE(!summary.at("errors").empty());
    CHECK_CONTAINS(summary.at("errors").back().at("cause").get<std::string>(),
                   "record ended it after");
    CHECK(summary.at("captures").empty());
    REQUIRE(summary.at("problems").size() == 1);
    const nlohmann::json& problem = summary.at("problems")[0];
    CHECK_CONTAINS(
        problem.at("operation").get<std::string>() + ": " + problem.at("cause").get<std::string>(),
        runs[i].reason);
  }
  for (const auto& each : late) {
    const std::string err = read_file(folder / (each.first + ".err"));
    INFO(each.second, "\n", err);
    CHECK(read_file(folder / (each.first + ".status")) == "0\n");
    CHECK(std::filesystem::exists(folder / (each.first + ".gputap")));
    CHECK(!contains(err, "Cannot record sleep"));
  }
  CHECK_CONTAINS(read_file(folder / "named.err"), "No process named app is running yet");
  CHECK_CONTAINS(read_file(folder / "delayed.err"), "Nothing is being recorded yet");
}

TEST_CASE_FIXTURE(unusual_app, "a static program that exits at once gets its reason") {
  if (!can_run("static-waiter")) return;
  CHECK_CONTAINS(run("gputap record -o run.gputap -- static-waiter exit").err,
                 "it is statically linked");
}

TEST_CASE_FIXTURE(unusual_app, "an app that fails at once is not taken for a launcher") {
  CHECK_CONTAINS(run("gputap record -o run.gputap -- sh -c 'exit 3'", 3).err,
                 "It exited with status 3");
  CHECK_CONTAINS(run("gputap record -o run.gputap -- true").err,
                 "a program that is already running");
}

TEST_CASE_FIXTURE(unusual_app, "a static helper beside the game is no obstacle") {
  if (!can_run("static-waiter") || !can_run()) return;
  CHECK(record("--frames 500 --process app -- sh -c 'static-waiter & app glx 0'").frames() == 500);
  CHECK(!contains(last.err, "statically"));
}

}  // namespace
}  // namespace gputap::test
