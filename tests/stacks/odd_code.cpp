// Code and stacks that are hard to unwind give less, and never a wrong function.
#include "sampled_run.hpp"

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(sampled_run, "callers are found with frame pointers and without") {
  if (!can_run("awkward")) return;
  for (const std::string program : {"awkward", "awkward-fp"}) {
    INFO(program);
    sample("-- " + program + " calls");
    check_chain("running", "in_spin in_caller");
    check_chain("asleep", "in_sleep in_caller");
  }
}

TEST_CASE_FIXTURE(sampled_run, "a worker has callers, whatever its stack was made from") {
  if (!can_run("awkward")) return;
  sample("-- awkward workers");
  for (const char* const name : {"worker", "unguarded", "given-stack"})
    check_chain(name, "in_spin in_caller");
}

TEST_CASE_FIXTURE(sampled_run, "code in no ELF file has no function, and its file if it has one") {
  if (!can_run("awkward")) return;
  sample("-- awkward jit foreign");
  for (const auto& [name, expected] : {std::pair{"jit", ""}, {"foreign", "game.exe"}}) {
    std::set<std::string> files;
    during(name, [&](const capture_stacks& capture, const detail::stack_sample& one) {
      CHECK(std::string_view{"in_bare_caller"}.ends_with(capture.chain(one)));
      const detail::code_place& place = capture.innermost(one);
      const detail::code_module& module = capture.modules.at(place.module);
      if (module.owner != detail::module_owner::nobody) return;
      files.insert(module.path);
      CHECK(place.locations.empty());
      CHECK(place.address / 8 * 8 == (module.path.empty() ? 0 : 0x100));
    });
    CHECK(files == std::set<std::string>{expected});
  }
}

TEST_CASE_FIXTURE(sampled_run,
                  "fibers, huge stacks and corrupt ones give the innermost functions") {
  if (!can_run("awkward")) return;
  sample("-- awkward fibers huge corrupt");
  check_chain("fiber", "in_fiber");
  check_chain("worker's-fiber", "in_fiber");
  CHECK_CONTAINS(chains("recursion"), "in_spin in_recursion");
  CHECK_CONTAINS(chains("huge-frame"), "in_spin in_huge_frame");
  CHECK_CONTAINS(chains("smashed"), "in_smashed");
  CHECK_FALSE(contains(chains("smashed"), "in_bystander"));
  CHECK_CONTAINS(chains("lost-stack"), "in_lost_stack");
  CHECK_FALSE(contains(chains("lost-stack"), "in_lost_stack "));
}

TEST_CASE_FIXTURE(sampled_run, "among 500 threads, those that work are sampled") {
  if (!can_run("awkward")) return;
  sample("-- awkward crowd");
  check_chain("crowd", "in_spin in_caller");
  check_chain("crowd's-worker", "in_spin");
}

TEST_CASE_FIXTURE(sampled_run, "a capture has none of a stack's memory, and no home folder") {
  if (!can_run("awkward")) return;
  const std::string secret = "correct-horse-battery-staple";
  run("cp " APPS_FOLDER "/awkward . && mkfifo fifo");
  sample("-- ./awkward secret fifo:fifo", "HOME=\"$PWD\" SECRET=" + secret);
  check_chain("secret", "in_secret");
  const capture_stacks& capture = captures.at(0);
  std::string texts;
  for (const detail::code_module& one : capture.modules) texts += one.path + "\n";
  for (const detail::stack_sample& one : capture.samples)
    texts += one.thread + one.call + one.activity + "\n" + one.path + "\n";
  for (const detail::code_place& one : capture.places) {
    for (const detail::source_location& in : one.locations) texts += in.function + in.file + "\n";
  }
  CHECK_CONTAINS(texts, "~/awkward\n");
  CHECK_CONTAINS(texts, "~/fifo\n");
  CHECK_FALSE(contains(texts, folder.path()));
  CHECK_FALSE(contains(texts, secret));
  CHECK_FALSE(contains(read_file(folder / "run.gputap"), secret));
}

}  // namespace
}  // namespace gputap::test
