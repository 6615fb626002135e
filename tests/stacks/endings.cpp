// Captures that a slow frame, a hang or a crash ends have stacks too.
#include "sampled_run.hpp"

namespace gputap::test {
namespace {

// Those of the threads, at the end of the capture, that were in that function.
nlohmann::json ending_in(const nlohmann::json& report, std::string_view function) {
  nlohmann::json found = nlohmann::json::array();
  for (const nlohmann::json& stack : report.at("stacks_at_end")) {
    const auto is_it = [&](const nlohmann::json& frame) {
      return frame.at("function") == function;
    };
    if (std::ranges::any_of(stack.at("frames"), is_it)) found.push_back(stack);
  }
  return found;
}

TEST_CASE_FIXTURE(sampled_run, "a capture of a slow frame has its culprit") {
  if (!can_run("awkward")) return;
  sample("--slow 200ms -- awkward sleep");
  const outcome reports = run("for file in run*.gputap; do gputap report --json --all $file; done");
  std::istringstream text{reports.out};
  int named = 0;
  for (nlohmann::json one; !(text >> std::ws).eof() && text >> one;) {
    for (const nlohmann::json& frame : one.at("worst_frames")) {
      const nlohmann::json& culprit = frame.at("culprit");
      if (culprit.is_null() || !contains(culprit.at("stack").dump(), "in_sleep")) continue;
      CHECK(culprit.at("activity") == "sleep");
      CHECK(culprit.at("module") == "awkward");
      ++named;
    }
  }
  CHECK_MESSAGE(named >= 1, reports.out);
}

TEST_CASE_FIXTURE(sampled_run, "the report of one frame has its stacks") {
  if (!can_run("awkward")) return;
  sample("-- awkward sleep");
  // Which is after 30 steady ones.
  CHECK_CONTAINS(report("--frame 31 run.gputap").at("frame").at("stacks").dump(), "in_caller");
}

TEST_CASE_FIXTURE(sampled_run, "a hang shows where each thread was") {
  if (!can_run("awkward")) return;
  sample("--hang 1s -- awkward hang");
  const nlohmann::json found = report("$(ls run*.gputap | tail -n 1)");
  INFO(found.at("stacks_at_end").dump());
  REQUIRE(ending_in(found, "in_lock").size() == 1);
  CHECK(ending_in(found, "in_lock")[0].at("activity") == "lock");
  REQUIRE(ending_in(found, "in_sleep").size() == 1);
  CHECK(ending_in(found, "in_sleep")[0].at("thread") == "holder");
}

TEST_CASE_FIXTURE(sampled_run, "a crash shows where the thread last ran") {
  if (!can_run("awkward")) return;
  sample("-- awkward crash", "", 128 + SIGILL);
  const nlohmann::json found = report("run-crash.gputap");
  CHECK_MESSAGE(ending_in(found, "in_caller").size() == 1, found.at("stacks_at_end").dump());
}

}  // namespace
}  // namespace gputap::test
