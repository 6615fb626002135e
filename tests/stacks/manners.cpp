// The app runs as it would without the sampler. Each test also checks that it was being sampled.
#include "sampled_run.hpp"

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(sampled_run, "no call is interrupted, and no signal is lost") {
  if (!can_run("awkward")) return;
  sample("-- awkward waits signals small-stack reset");
  check_chain("waits", "in_waits");
  for (const char* const name :
       {"signals", "on-no-stack", "on-own-stack", "small-stack", "reset", "blocked"})
    check_chain(name, "in_spin");
}

TEST_CASE_FIXTURE(sampled_run,
                  "handlers and masks are the same with --no-stacks, which sets none") {
  if (!can_run("awkward")) return;
  sample("-- awkward list-signals:signals-with inspect:with");
  check_chain("spin", "in_spin");
  CHECK_CONTAINS(read_file(folder / "with"), "gputap stacks\n");
  CHECK_CONTAINS(read_file(folder / "with"), "libgputap_stacks.so\n");

  sample("--no-stacks -- awkward list-signals:signals-without inspect:without");
  CHECK(captures.at(0).samples.empty());
  const std::string without = read_file(folder / "without");
  CHECK_FALSE(contains(without, "stacks\n"));
  CHECK_CONTAINS(without, "/libc.so.6\n");
  CHECK_CONTAINS(without, "signal stack of 0\n");
  CHECK(read_file(folder / "signals-with") == read_file(folder / "signals-without"));
}

TEST_CASE_FIXTURE(sampled_run, "setuid, pthread_cancel, fork and posix_spawn work") {
  if (!can_run("awkward")) return;
  sample("-- awkward ids cancel children spin");
  for (const char* const name : {"ids", "cancel", "spin"}) check_chain(name, "in_spin");
}

TEST_CASE_FIXTURE(sampled_run, "a child with a context, and a program after exec, have stacks") {
  if (!can_run("awkward")) return;
  sample("-- awkward fork exec:calls", alone);
  CHECK(captures.size() == 3);
  check_chain("child", "in_spin");
  check_chain("before-exec", "in_spin");
  check_chain("running", "in_spin in_caller");
}

TEST_CASE_FIXTURE(sampled_run, "after main calls pthread_exit, stacks are whole and the app ends") {
  if (!can_run("awkward")) return;
  sample("-- awkward pthread-exit", alone);
  check_chain("orphan", "in_spin");
  for (const char* const name : {"orphan", "orphan-asleep"}) {
    bool is_whole = false;
    during(name, [&](const capture_stacks& capture, const detail::stack_sample& one) {
      is_whole |= capture.calls.at(one.stack).is_whole;
    });
    CHECK_MESSAGE(is_whole, std::string{name});
  }
}

TEST_CASE_FIXTURE(sampled_run, "many processes do not use up the command's descriptors") {
  if (!can_run("awkward")) return;
  sample(
      "-- sh -c 'ulimit -Sn 1024; for i in 1 2 3 4 5 6 7 8; do awkward draw; done; awkward spin'",
      "ulimit -Sn 48;");
  CHECK(captures.size() == 9);
  check_chain("spin", "in_spin");
}

TEST_CASE_FIXTURE(sampled_run, "a library may draw from its constructor") {
  if (!can_run("awkward")) return;
  sample("-- awkward load:" APPS_FOLDER "/libearly.so spin");
  check_chain("spin", "in_spin");
}

TEST_CASE_FIXTURE(sampled_run, "the app may forbid opening files, or close every descriptor") {
  if (!can_run("awkward")) return;
  sample("-- awkward seccomp", alone);
  check_chain("sandboxed", "in_spin");
  sample("-- awkward close-all");
  check_chain("closed", "in_spin");
}

TEST_CASE_FIXTURE(sampled_run, "a process that is not dumpable gives no stacks") {
  if (!can_run("awkward")) return;
  sample("-- awkward private spin");
  CHECK(captures.at(0).samples.empty());
  CHECK_CONTAINS(last.err, "not dumpable");

  // The sampler finds out at the next late frame.
  sample("-- awkward secret private sleep spin", "SECRET=");
  check_chain("secret", "in_secret");
  CHECK(chains("spin").empty());
}

TEST_CASE_FIXTURE(sampled_run,
                  "an app that is built with AddressSanitizer gets no report from it") {
  if (!can_run("awkward-asan")) return;
  sample("-- awkward-asan calls workers");
  CHECK_FALSE(contains(last.err, "Sanitizer"));
  check_chain("running", "in_spin in_caller");
  CHECK_CONTAINS(chains("asleep"), "in_sleep");  // Its frame may be of no fixed size.
  check_chain("worker", "in_spin in_caller");
}

TEST_CASE_FIXTURE(sampled_run, "a debugger does not stop, and says nothing of signals") {
  if (!can_run("awkward") || !can_run("gdb")) return;
  sample("-- gdb -nx -batch -readnever -iex 'set auto-solib-add off' -ex run --args awkward spin",
         "DEBUGINFOD_URLS=");
  CHECK_CONTAINS(last.out, "exited normally");
  CHECK_FALSE(contains(last.out + last.err, "signal"));
  check_chain("spin", "in_spin");
}

}  // namespace
}  // namespace gputap::test
