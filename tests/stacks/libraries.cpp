// Files that are unloaded, replaced or stripped never lend a function the name of another.
#include "sampled_run.hpp"

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(sampled_run, "libraries that take turns at one address keep their own names") {
  if (!can_run("awkward")) return;
  run("cp " APPS_FOLDER "/libred*.so " APPS_FOLDER "/libtan*.so .");
  for (const std::string kind : {"", "-no-id"}) {
    INFO(kind);
    sample("-- awkward swap:" + kind);
    CHECK_CONTAINS(last.out, "same-address");
    check_chain("red", "in_red");
    check_chain("tan", "in_tan");
  }
}

TEST_CASE_FIXTURE(sampled_run, "a library that is rebuilt is not named from the new file") {
  if (!can_run("awkward")) return;
  for (const std::string kind : {"", "-no-id"}) {
    for (const std::string change :
         {"before-use:'mv new.so libplugin.so'", "after-use:'cat new.so >libplugin.so'"}) {
      INFO(kind, " ", change);
      run("cp " APPS_FOLDER "/libred" + kind + ".so libplugin.so");
      run("cp " APPS_FOLDER "/libtan" + kind + ".so new.so");
      sample("-- awkward " + change);
      bool was_sampled = false;
      during("plugin", [&](const capture_stacks& capture, const detail::stack_sample& one) {
        was_sampled |=
            capture.modules.at(capture.innermost(one).module).name().starts_with("libpl");
      });
      CHECK(was_sampled);
      CHECK_FALSE(contains(chains("plugin"), "in_tan"));
    }
  }
}

TEST_CASE_FIXTURE(sampled_run, "a library with a relative path is found after a chdir") {
  if (!can_run("awkward")) return;
  run("mkdir other && cp " APPS_FOLDER "/libred-no-id.so libplugin.so && cp " APPS_FOLDER
      "/libtan-no-id.so other/libplugin.so");
  sample("-- awkward chdir:other");
  check_chain("plugin", "in_red");
}

TEST_CASE_FIXTURE(sampled_run, "a program in a container is named from its own files") {
  if (!can_run("awkward")) return;
  run("mkdir inside");
  const std::string enter = "unshare -rm sh -c 'mount --bind " APPS_FOLDER " inside && exec ";
  if (shell(folder, enter + "true'").status != 0) return skip("it needs user namespaces");
  sample("-- " + enter + "inside/awkward calls'");
  check_chain("asleep", "in_sleep in_caller");
}

TEST_CASE_FIXTURE(sampled_run, "a stripped program gives offsets, which can be named later") {
  if (!can_run("awkward") || !can_run("objcopy")) return;
  run("mkdir debug && objcopy --only-keep-debug " APPS_FOLDER
      "/awkward debug/symbols && "
      "objcopy --strip-all " APPS_FOLDER "/awkward game");
  sample("-- ./game sleep");
  CHECK(chains("asleep").empty());
  CHECK_CONTAINS(report().dump(), "\"game+0x");

  run("gputap symbolize --debug-dir debug run.gputap");
  read_captures();
  check_chain("asleep", "in_sleep in_caller");
  const nlohmann::json named = report();
  CHECK_CONTAINS(named.dump(), "\"in_sleep\"");
  run("rm -r game debug");
  CHECK(report() == named);
}

}  // namespace
}  // namespace gputap::test
