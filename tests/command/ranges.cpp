// --from and --to, in report, compare and export.
#include "loading_game.hpp"

namespace gputap::test {
namespace {

using nlohmann::json;

std::map<std::string, json> by_name(const json& rows) {
  std::map<std::string, json> named;
  for (const json& row : rows) named[row.at("name")] = row;
  return named;
}

TEST_CASE("every table of a report follows its range, and frames keep their numbers") {
  const loading_game game;
  const json report = game.parsed("report run --from 2s --to 7s");
  CHECK(report["range"].dump() ==
        R"({"begin_ns":2000000000,"end_ns":7000000000,"first_frame":21,"last_frame":516})");
  CHECK(report["capture"]["duration_ns"] == 9'040'000'000);
  CHECK(report["frames"]["count"] == 496);
  CHECK(report["frames"]["unknown_time"] == 0);
  CHECK(report["frames"]["max_ns"] == 50'000'000);
  CHECK(report["frames"]["slowest"] == 421);
  REQUIRE(report["worst_frames"].size() == 1);
  CHECK(report["worst_frames"][0]["culprit"]["call"] == "glLinkProgram");

  const auto scopes = by_name(report["scopes"]);
  CHECK(scopes.size() == 2);
  CHECK(scopes.at("draw")["count"] == 496);
  CHECK(scopes.at("draw")["total_ns"] == (496 * 4 + 40) * loading_game::ms);
  CHECK(report["gpu_frames"]["count"] == 496);
  CHECK(by_name(report["gpu_passes"]).size() == 1);
  CHECK(by_name(report["driver_calls"]).at("glLinkProgram")["count"] == 1);
  CHECK(by_name(report["driver_calls"]).at("glBufferSubData")["count"] == 2 * 496);
  CHECK(report["marks"].dump() == R"([{"count":496,"name":"playing"}])");
  CHECK(report["counters"][0]["intervals"]["max"] == 300 << 20);
  CHECK(report["counters"][0]["known_share"] == 1);
  CHECK(report["losses"].empty());
  CHECK(game.parsed("report run")["range"].is_null());
}

TEST_CASE("a range's edges may be frames or times, and may count from the end") {
  const loading_game game;
  const auto frames_of = [&](const std::string& options) {
    const json range = game.parsed("report run " + options)["range"];
    return range["first_frame"].dump() + "-" + range["last_frame"].dump();
  };
  CHECK(frames_of("--from 21 --to 30") == "21-30");
  CHECK(frames_of("--from 421 --to 421") == "421-421");
  CHECK(frames_of("--from 1.95s") == "21-720");
  CHECK(frames_of("--from 0s --to 2s") == "1-20");
  CHECK(frames_of("--from 100 --to 1h") == "100-720");
  CHECK(frames_of("--from -1s") == "621-720");
  CHECK(frames_of("--from -100 --to -10") == "621-710");
}

TEST_CASE("a report says which range it shows, and what is still the whole run's") {
  const loading_game game;
  CHECK(game.run("report run --from 2s")
            .out.starts_with(
                "RANGE: only frames 21 to 720, from 2.000 s to 9.040 s of the capture's 9.040 s.\n"
                "game (pid 700): 7.04 s,"));
  CHECK_CONTAINS(game.run("report run --to 10").out, "The losses are those");
  CHECK_CONTAINS(game.run("report run --from 2s --html -").out, "RANGE: only frames 21 to 720");
  CHECK(game.parsed("report run --from 2s --frame 421")["frame"]["begin_ns"] == 6'000'000'000);
}

TEST_CASE("a crash after the range is not in its report") {
  const loading_game game;
  game.add("crashed", {.crashes = true});
  CHECK(game.parsed("report crashed --from 2s")["triggers"].size() == 1);
  CHECK(game.parsed("report crashed --to 2s")["triggers"].empty());
}

TEST_CASE("an empty or backward range is refused with what the capture holds") {
  const loading_game game;
  const std::string holds = "The capture lasts 9.040 s and holds frames 1 to 720";
  check_refused(game.folder, "gputap report run --from 10s",
                "no frame begins in that range. " + holds);
  check_refused(game.folder, "gputap report run --from 721", holds);
  check_refused(game.folder, "gputap report run --from 6.01s --to 6.02s", holds);
  check_refused(game.folder, "gputap export run -o a.csv --from 5s --to 30",
                "ends before it begins");
  check_refused(game.folder, "gputap compare run run --from 300 --to 200", "ends before it begins");
  check_refused(game.folder, "gputap report run --to 2.5", "`2.5` is not a time or a frame");
  check_refused(game.folder, "gputap report run --from 30 --frame 3",
                "the range holds frames 30 to 720");
  CHECK(shell(game.folder, "ls").out == "run\n");
}

TEST_CASE("a capture with no frames has a range of time") {
  crafted_capture made;
  made.thread(701, "worker");
  for (std::uint64_t ns = 0; ns < 1'000'000'000; ns += 100'000'000) made.scope(ns, ns + 5, "job");
  made.close();
  const scratch_folder folder;
  const std::string report = "gputap report --json " + made.path();
  CHECK(json::parse(shell(folder, report + " --from 0.2s --to 0.5s").out)["scopes"][0]["count"] ==
        3);
  check_refused(folder, report + " --from 7", "holds no frames");
  check_refused(folder, report + " --from 2s", "lasts 1.000 s");
}

TEST_CASE("an export holds only its range, says so, and keeps the capture's times") {
  const loading_game game;
  const std::string csv = game.run("export run -o - --format csv --from 421 --to 422").out;
  const auto rows_of = [&](const std::string& start) {
    std::size_t count = 0;
    for (std::size_t at = 0; (at = csv.find('\n' + start, at + 1)) != std::string::npos;) ++count;
    return count;
  };
  CHECK(rows_of("frame,") == 2);
  CHECK(rows_of("scope,\"draw\",") == 2);
  CHECK(rows_of("gpu_span,") == 2);
  CHECK(rows_of("scope,\"main\",") == 1);
  CHECK(rows_of("range,\"only frames 421 to 422\",") == 1);
  CHECK_CONTAINS(csv, ",421,6000000000,50000000,");

  const std::string trace = game.run("export run -o - --format json --from 2s").out;
  CHECK(json::accept(trace));
  CHECK_CONTAINS(trace, "only frames 21 to 720");
  CHECK(!contains(trace, "\"load\""));
}

TEST_CASE("compare takes the same range of each run") {
  const loading_game game;
  game.add("slow-start", {.loading_ns = 200 * loading_game::ms});
  const std::string words = "compare run slow-start --gate frame.p99 ";
  CHECK(game.parsed(words + "--from 21")["base"][0]["warm_up_frames"] == 0);
  CHECK(game.parsed(words + "--from 21")["verdict"] == "same");
  CHECK(contains(game.run(words + "--warm-up 0 --json").out, "scope:load"));
  CHECK(!contains(game.run(words + "--from 21 --json").out, "scope:load"));
  CHECK_CONTAINS(game.run(words + "--from 21").out, "only from frame 21 to the end");
}

TEST_CASE("two ranges of a real capture add up to the whole") {
  const scratch_folder folder;
  for (const std::string name : {"example-gles-frames", "vulkan-gpu-bound", "glmark2-heavy"}) {
    CAPTURE(name);
    const auto report = [&](const std::string& options) {
      return json::parse(
          shell(folder, detail::concat("gputap report --json '" GPUTAP_H100_CAPTURES "/", name,
                                       ".gputap' ", options))
              .out);
    };
    const json whole = report("");
    const json head = report("--to 50");
    const json tail = report("--from 51");
    const auto adds_up = [&](const std::string& pointer) {
      const auto in = [&](const json& one) {
        return one.at(json::json_pointer{pointer}).get<int>();
      };
      return in(head) + in(tail) == in(whole);
    };
    CHECK(adds_up("/frames/count"));
    CHECK(adds_up("/frames/unknown_time"));
    CHECK(adds_up("/gpu_frames/count"));
    CHECK(std::max(head["frames"]["max_ns"], tail["frames"]["max_ns"]) ==
          whole["frames"]["max_ns"]);
  }
}

}  // namespace
}  // namespace gputap::test
