// compare --run. So that verdicts do not depend on this machine, most builds here are a script that
// hands `gputap record` a simulated capture.
#include "loading_game.hpp"

namespace gputap::test {
namespace {

using nlohmann::json;

struct simulated_builds : loading_game {
  simulated_builds() {
    add("slow", {.draw_ns = 8 * ms});
    add("near", {.draw_ns = 4 * ms + 300'000});
    add("fast", {.draw_ns = 2 * ms});
    // `play A B` plays A and B by turns, and notes each in `order`.
    write_file(folder / "play", R"script(
      echo "$1" >>order
      [ -n "$2" ] && [ $(($(grep -c "$1" order) % 2)) = 0 ] && shift
      cp "$1" "$(dirname "$GPUTAP_OUTPUT")/1.gputap")script");
    std::filesystem::create_directory(folder / "tmp");
  }

  outcome compare(const std::string& words) const {
    outcome ran = shell(folder, "rm -f order; TMPDIR=$PWD/tmp gputap compare --run " + words);
    CHECK(std::filesystem::is_empty(folder / "tmp"));
    return ran;
  }

  std::string order() const { return read_file(folder / "order"); }
};

TEST_CASE("two builds run in turn, until their difference is clear") {
  const simulated_builds builds;
  const outcome ran = builds.compare("'sh play run' 'sh play slow' --from 2s --keep kept");
  CHECK(ran.status == 1);
  CHECK(builds.order() == "run\nslow\nslow\nrun\nrun\nslow\n");
  CHECK(ran.out.starts_with("Regression"));
  CHECK_CONTAINS(ran.out, "Decided after 3 runs of each build. The captures are in kept.");
  CHECK_CONTAINS(ran.err, "gputap: pair 1 of at most 10, ");
  CHECK(ran.err.ends_with("; decided\n"));
  CHECK(shell(builds.folder, "cd kept; echo base/* new/* logs/*-003*").out ==
        "base/001.gputap base/002.gputap base/003.gputap new/001.gputap new/002.gputap "
        "new/003.gputap logs/base-003.log logs/new-003.log\n");
  CHECK(builds.run("compare kept/base kept/new --from 2s").status == 1);
  check_refused(builds.folder, "gputap compare --run true true --keep kept", "not an empty folder");

  const outcome same =
      builds.compare("'sh play' 'sh play' --from 2s --gate frame.median --json -- run");
  CHECK(same.status == 0);
  const json found = json::parse(same.out);
  CHECK(found["verdict"] == "same");
  CHECK(found["new"].size() < 10);
  CHECK(found["new"][1]["path"] == "new run 2");
}

TEST_CASE("builds that are too noisy to tell apart run until the limit") {
  const simulated_builds builds;
  const outcome ran = builds.compare("'sh play near' 'sh play slow fast' --from 2s --max-runs 4");
  CHECK(ran.status == 0);
  CHECK(std::ranges::count(builds.order(), '\n') == 8);
  CHECK_CONTAINS(ran.out, "Reached the limit of 4 runs of each build");
}

TEST_CASE("a run that crashes, fails, draws nothing or never ends fails the gate, and says why") {
  const simulated_builds builds;
  const auto failure_of = [&](const std::string& words) {
    const outcome ran = builds.compare("'sh play run' --json " + words);
    CHECK(ran.status == 1);
    const json found = json::parse(ran.out);
    CHECK(found["verdict"] == "failed");
    CHECK(found["failure"]["side"] == "new");
    CHECK(found["failure"]["run"] == 1);
    return found["failure"].dump();
  };
  CHECK_CONTAINS(failure_of("'" FRAMED_APP " 100; ulimit -c 0; kill -SEGV $$'"),
                 "the run was killed by signal 11");
  CHECK_CONTAINS(failure_of("'" FRAMED_APP " 0'"), "the run drew no frame");
  CHECK_CONTAINS(failure_of("true"), "the run drew no frame");
  CHECK_CONTAINS(failure_of("./absent"), "./absent: No such file");
  CHECK_CONTAINS(failure_of("'echo in the log; exit 1' --keep kept"), "kept/logs/new-001.log");
  CHECK_CONTAINS(read_file(builds.folder / "kept/logs/new-001.log"), "in the log");
  CHECK(std::filesystem::is_empty(builds.folder / "kept/base"));

  CHECK_CONTAINS(builds.compare("'" FRAMED_APP " 100' '" FRAMED_APP " 70' --frames 100").out,
                 "new build, the run ended after 70 of the 100 frames");

  const outcome text = builds.compare(R"('printf "no \033 level\n"; exit 3' true)");
  CHECK(
      text.out.starts_with("Failed: in run 1 of the base build, the run exited with status 3.\n"));
  CHECK_CONTAINS(text.out, "\n    no \\x1b level\n");
  const outcome late = builds.compare("'sleep 600' true --timeout 300ms --markdown");
  CHECK(late.status == 1);
  CHECK(late.out.starts_with(
      "**Failed:** in run 1 of the base build, the run had not ended after 300 ms"));
}

TEST_CASE("an interruption ends the run under way, and shows the pairs so far without passing") {
  const simulated_builds builds;
  const outcome ran = shell(builds.folder, R"(
    TMPDIR=$PWD/tmp gputap compare --run 'sh play run' \
      'if [ -e seen ]; then echo $$ >pid; exec sleep 600; fi; touch seen; sh play run' &
    until [ -s pid ] || ! kill -0 $!; do sleep 0.05; done
    kill -INT $!; wait $!; echo "status $?"
    kill -0 $(cat pid) 2>/dev/null && echo still running)");
  CHECK_CONTAINS(ran.out, "Interrupted after 1 run of each build, so this is not final.");
  CHECK(ran.out.ends_with("status 130\n"));
  CHECK(std::filesystem::is_empty(builds.folder / "tmp"));
}

TEST_CASE("a mistake in the options of --run is refused before anything has run for long") {
  const simulated_builds builds;
  const auto refuses = [&](const std::string& words, std::string_view cause) {
    check_refused(builds.folder, "gputap compare " + words, cause);
  };
  refuses("run run --frames 100", "are for --run");
  refuses("--run '' true", "is empty");
  refuses("--run true true --max-runs 0", "not a positive whole number");
  refuses("--run true true --duration 5", "not a duration");
  refuses("--run 'sh play run' 'sh play run' --gate frame.medin", "nearest names are frame.median");
  CHECK(builds.order() == "run\nrun\n");
}

}  // namespace
}  // namespace gputap::test
