// report --budget, on captures whose every figure is known: see loading_game.hpp.
#include "loading_game.hpp"

namespace gputap::test {
namespace {

using nlohmann::json;

constexpr double ms_ns = 1e6;

// The results by their budgets' text, from one run of the command.
std::map<std::string, json> checked(const loading_game& game, const std::string& capture,
                                    const std::vector<std::string>& budgets, int status) {
  std::string lines;
  for (const std::string& one : budgets) lines += one + "\n";
  write_file(game.folder / "budgets.txt", lines);
  const json report = game.parsed("report " + capture + " --budget-file budgets.txt", status);
  CHECK(report["passed"] == (status == 0));
  REQUIRE(report["budgets"].size() == budgets.size());
  std::map<std::string, json> rows;
  for (const json& row : report["budgets"]) rows[row.at("budget")] = row;
  return rows;
}

json checked_one(const loading_game& game, const std::string& capture, const std::string& budget,
                 int status) {
  return checked(game, capture, {budget}, status).begin()->second;
}

TEST_CASE("each way to write a budget measures the right figure") {
  struct example {
    std::string budget;
    double value;
    bool is_met;
  };
  // From 2 s on, 699 frames take 10 ms and one takes 50.
  const std::vector<example> examples{
      {"p99 < 16.7ms", 10 * ms_ns, true},
      {"P99 under 16.7 ms", 10 * ms_ns, true},
      {"frame.p99<10ms", 10 * ms_ns, false},
      {"p99 frame time <= 10ms", 10 * ms_ns, true},
      {"p99=10ms", 10 * ms_ns, true},
      {"p99: 9999us", 10 * ms_ns, false},
      {"p99.8 < 20ms", 10 * ms_ns, true},
      {"p99.9 < 20ms", 50 * ms_ns, false},
      {"median at most 0.01s", 10 * ms_ns, true},
      {"mean < 10.05ms", 7040 * ms_ns / 700, false},
      {"frame < 33ms", 50 * ms_ns, false},
      {"no frame over 50ms", 50 * ms_ns, true},
      {"no frames over 49ms", 50 * ms_ns, false},
      {"fps >= 60", 700 / 7.04, true},
      {"average fps above 100", 700 / 7.04, false},
      {"min fps >= 20", 20, true},
      {"1% low > 70fps", 7 / 0.11, false},
      {"cpu.p99 < 5ms", 4 * ms_ns, true},
      {"CPU time < 5ms", 44 * ms_ns, false},
      {"gpu.max <= 3ms", 3 * ms_ns, true},
      {"median gpu < 2ms", 3 * ms_ns, false},
      {"scope:draw < 5ms", 44 * ms_ns, false},
      {"scope:draw.p99 < 5ms", 4 * ms_ns, true},
      {"total scope:\"draw\" < 3s", 2840 * ms_ns, true},
      {"scope:draw <= 1 per frame", 1, true},
      {"no scope:load", 0, true},
      {"pass:scene p99.9 < 3.5ms", 3 * ms_ns, true},
      {"pass:scene.mean < 2.5ms", 3 * ms_ns, false},
      {"hitches <= 1", 1, true},
      {"no hitches", 1, false},
      {"no slow frames before 6s", 0, true},
      {"hitch time < 30ms", 40 * ms_ns, false},
      {"no compile after the first 5 s", 1, false},
      {"no shader compiles after 6.01s", 0, true},
      {"no compile from frame 421", 1, false},
      {"no compile after frame 421", 0, true},
      {"no compile before frame 421", 0, true},
      {"no compile after 0s and until frame 421", 2, false},
      {"compile < 30ms", 40 * ms_ns, false},
      {"uploads < 1000", 1400, false},
      {"uploads.max <= 2", 2, true},
      {"no readbacks", 0, true},
      {"memory <= 300MiB", 300 << 20, true},
      {"memory:gpu.memory.self < 0.5GiB from 0s", 900 << 20, false},
      {"max < 60ms from 1s to 3s", 100 * ms_ns, false},
  };
  const loading_game game;
  std::vector<std::string> budgets;
  budgets.reserve(examples.size());
  for (const example& one : examples) budgets.push_back(one.budget);
  const auto rows = checked(game, "run --from 2s", budgets, 1);
  for (const example& one : examples) {
    const json& row = rows.at(one.budget);
    INFO(row.dump());
    CHECK(row["status"] == (one.is_met ? "met" : "broken"));
    CHECK(row["value"].is_number());
    if (row["value"].is_number()) CHECK(row["value"].get<double>() == doctest::Approx(one.value));
    CHECK(row["offenders"].empty() == one.is_met);
  }
}

TEST_CASE("a broken budget says by how much, in which frame, and why") {
  const loading_game game;
  const outcome ran = game.run(
      "report run --from 2s --budget 'p99 < 16.7ms, max < 40ms' --budget 'no compile after 5s' "
      "--budget 'median < 8ms; gpu < 2ms'");
  CHECK(ran.status == 1);
  CHECK_CONTAINS(ran.out, "Failed: 4 of 5 budgets are broken.\n");
  CHECK_CONTAINS(ran.out, "50.0 ms  BROKEN by 10.0 ms (25.0%)\n");
  CHECK_CONTAINS(ran.out,
                 "max < 40ms: 1 of 700 frames is past the limit.\n"
                 "  Frame 421, at 6.00 s, took 50.0 ms: ");
  CHECK_CONTAINS(ran.out, "1 compile call, with 40.0 ms in the call `glLinkProgram`.");
  CHECK_CONTAINS(ran.out, "699 are no slower than the frames nearby.");
  CHECK_CONTAINS(ran.out, "the GPU worked for 3.00 ms, with 3.00 ms in the pass `scene`.");

  const json row = checked_one(game, "run", "max < 40ms after 2s", 1);
  CHECK(row["excess"] == 10 * ms_ns);
  CHECK(row["offending_frames"] == 1);
  CHECK(row["offenders"][0]["frame"] == 421);
  CHECK(row["offenders"][0]["begin_ns"] == 6'000'000'000);
  CHECK(row["offenders"][0]["verdict"]["culprit"]["call"] == "glLinkProgram");

  const outcome passed = game.run("report run --budget 'max <= 100ms' --html page.html");
  CHECK(passed.status == 0);
  CHECK_CONTAINS(passed.out, "Passed: the budget is met.");
  CHECK_CONTAINS(read_file(game.folder / "page.html"), "<html");
  CHECK(!game.parsed("report run").contains("budgets"));
}

TEST_CASE("a figure that is unknown never meets a budget") {
  const loading_game game;
  game.add("no-calls", {.has_driver_calls = false});
  const auto why = [&](const std::string& capture, const std::string& budget) {
    const json row = checked_one(game, capture, budget, 1);
    CHECK_MESSAGE(row["status"] == "unknown", budget);
    CHECK(row["value"].is_null());
    return row["why_unknown"].dump();
  };
  CHECK_CONTAINS(why("no-calls", "no compile"), "has no driver calls");
  CHECK_CONTAINS(why("run", "scope:draw < 1s"), "Some scopes were lost");
  CHECK_CONTAINS(why("run", "no compile after 1min"), "The capture lasts 9.040 s");
  CHECK_CONTAINS(why("run", "0.1% low > 1"), "It takes 1000 frames, and there are 720");
  CHECK_CONTAINS(why("run --from 2s", "scope:drwa < 1s"), "The nearest names are draw, ");
  CHECK_CONTAINS(why("run --from 2s", "no scope:lod"), "There is no scope `lod`");
  CHECK_CONTAINS(why("run --from 2s", "scope:scene < 1s"), "There is no scope `scene`");
  CHECK_CONTAINS(why("run", "pass:Scene < 1s"), "The nearest names are scene, ");
  CHECK_CONTAINS(why("run", "memory:vram < 9GiB"), "The only one is gpu.memory.self");

  // What is known can still break one.
  CHECK(checked_one(game, "run", "scope:draw < 5ms", 1)["at_best"] == 44 * ms_ns);
  CHECK_CONTAINS(game.run("report run --budget 'scope:draw < 5ms'").out,
                 "BROKEN by at least 39.0 ms");
}

TEST_CASE("a GPU time that may hold idle time can meet a budget, and cannot break one") {
  const loading_game game;
  game.add("idle", {.span_flags = detail::span_flag::may_hold_idle});
  const auto rows =
      checked(game, "idle", {"gpu < 4ms", "gpu < 2ms", "pass:scene < 4ms", "pass:scene < 2ms"}, 1);
  for (const std::string figure : {"gpu", "pass:scene"}) {
    CHECK(rows.at(figure + " < 4ms")["status"] == "met");
    CHECK(rows.at(figure + " < 4ms")["value"].is_null());
    CHECK(rows.at(figure + " < 4ms")["at_worst"] == 3 * ms_ns);
    CHECK(rows.at(figure + " < 2ms")["status"] == "unknown");
  }
}

TEST_CASE("a lost frame may have been the slowest, and a pause is a frame like any other") {
  const loading_game game;
  const auto add = [&](const std::string& name, std::uint64_t lost, std::uint64_t paused) {
    crafted_capture made;
    made.thread(701, "main");
    std::uint64_t now = 0;
    for (std::uint64_t number = 1; number <= 300; ++number) {
      if (number != lost) made.begin_frame(now, number, number * 1000, 0);
      now += (number == paused ? 3000 : 10) * loading_game::ms;
      if (number != lost) made.end_frame(now);
    }
    if (lost != 0) made.lose({lost_item::frame, loss_cause::ring_full, 1});
    made.last_until(now);
    made.close();
    write_file(game.folder / name, read_file(made.path()));
  };
  add("lost", 150, 0);
  const auto lost = checked(game, "lost", {"p99 < 11ms", "max < 1s", "no hitches", "gpu < 1s"}, 1);
  CHECK(lost.at("p99 < 11ms")["status"] == "met");
  CHECK(lost.at("max < 1s")["status"] == "unknown");
  CHECK(lost.at("no hitches")["status"] == "unknown");
  CHECK(lost.at("gpu < 1s")["status"] == "unknown");
  CHECK(lost.at("gpu < 1s")["at_best"].is_null());

  add("paused", 0, 150);
  REQUIRE(game.parsed("report paused")["pauses"].size() == 1);
  const auto paused = checked(game, "paused", {"max < 1s", "no hitches"}, 1);
  CHECK(paused.at("max < 1s")["value"] == 3000 * ms_ns);
  CHECK(paused.at("no hitches")["value"] == 1);
}

TEST_CASE("a run that crashed or drew nothing fails, whatever its figures") {
  const loading_game game;
  game.add("crashed", {.crashes = true});
  game.add("cut", {.is_cut = true});
  game.add("empty", {.frames = 0});
  for (const auto& [capture, reason] : std::map<std::string, std::string>{
           {"crashed", "the run crashed in frame 720"},
           {"crashed --to 5s", "the run crashed in frame 720"},
           {"crashed --from 1min", "the run crashed in frame 720"},
           {"cut", "the run crashed or was killed before its capture was finished"},
           {"empty", "the run drew no frame"}}) {
    const std::string words = "report " + capture + " --budget 'max < 1h'";
    const outcome ran = game.run(words);
    CHECK(ran.status == 1);
    CHECK_CONTAINS(ran.out, "Failed: " + reason);
    CHECK_CONTAINS(game.parsed(words, 1)["run_failure"].dump(), reason);
  }
}

TEST_CASE("a budget that makes no sense is refused, with the nearest names or an example") {
  const loading_game game;
  for (const auto& [budget, cause] : std::map<std::string, std::string>{
           {"medin < 5ms", "no figure `medin`. The nearest names are median, "},
           {"no complie", "The nearest names are compile, "},
           {"gup.p99 < 5ms", "gpu"},
           {"scop:draw < 5ms", "The nearest names are scope, "},
           {"p101 < 5ms", "no figure `p101`"},
           {"fps", "it has no limit. Write one such as"},
           {"< 5ms", "it names no figure"},
           {"scope: < 5ms", "no name follows `scope:`"},
           {"p99 < 16.7", "a time needs a limit with a unit"},
           {"p99 < 16,7ms", "Write a decimal point"},
           {"p99 < 1e9ms", "is not a limit"},
           {"p99 > 16ms", "Say what must hold"},
           {"fps < 60", "Say what must hold"},
           {"max fps > 60", "it limits the best frame"},
           {"p1 fps > 60", "percentiles count from the quickest frame"},
           {"p99 > 60fps", "only a rate has a limit in fps"},
           {"hitches < 0", "nothing is below 0"},
           {"max hitches <= 3", "one hitch or none"},
           {"cpu gpu < 5ms", "two figures"},
           {"mean p99 < 5ms", "two statistics"},
           {"total gpu < 5s", "has no total"},
           {"memory < 5", "has a size"},
           {"no compile after 5", "`5` is not a time or a frame"},
           {"no compile after 5s from 6s", "two starts"},
           {" # ", "it holds no budget"},
           {std::string(2000, 'x'), "over 1,000 bytes"}}) {
    check_refused(game.folder, "gputap report run --budget '" + budget + "'", cause);
  }
  check_refused(game.folder, "gputap report run --budgte='fps > 1'",
                "report has no option `--budgte`. The nearest names are --budget, ");
  check_refused(game.folder, "gputap report run --budget 'fps > 1' --html -", "standard output");
}

TEST_CASE("a file of budgets reads alike however it was saved, and its errors name the line") {
  const loading_game game;
  const auto budgets_in = [&](const std::string& text) {
    write_file(game.folder / "file", text);
    const json report = game.parsed("report run --from 2s --budget-file file", 1);
    std::string all;
    for (const json& row : report["budgets"])
      all += row["budget"].get<std::string>() + " " + row["status"].get<std::string>() + "|";
    return all;
  };
  const std::string expected =
      "p99 <= 16.7 ms met|pass:\"a, b\" < 1ms unknown|pass:x #2 < 1ms unknown|";
  CHECK(budgets_in("p99 <= 16.7 ms\npass:\"a, b\" < 1ms\npass:x #2 < 1ms") == expected);
  CHECK(budgets_in("\ufeff# Title\r\n\r\n\tp99 \u2264 16.7\u00a0ms  # 60 fps, or so\r\n"
                   "pass:\u201ca, b\u201d < 1ms;\rpass:x #2 < 1ms #why\r\n") == expected);

  const auto check_file = [&](const std::string& text, std::string_view cause) {
    write_file(game.folder / "file", text);
    check_refused(game.folder, "gputap report run --budget-file file", cause);
  };
  check_file("fps > 1\r\n\r\np99 < \x1b\r\n", "`p99 < \\x1b` on line 3 of file");
  check_file("# Nothing yet\n", "it holds no budget");
  check_file(std::string{"\xff\xfep\0", 4}, "Save it as UTF-8");
  check_refused(game.folder, "gputap report run --budget-file /dev/zero", "at most 1 MiB");
  check_refused(game.folder, "gputap report run --budget-file absent", "No such file");
}

TEST_CASE("budgets measure what the report shows, on captures from a physical GPU") {
  const loading_game game;
  for (const char* name : {"gl-gpu-bound", "glmark2-heavy", "vulkan-gpu-bound"}) {
    const json report = game.parsed(
        detail::concat(
            "report " GPUTAP_H100_CAPTURES "/", name,
            ".gputap --budget 'median < 1h, p99 < 1h, max < 1h, fps > 0, hitches < 9999, "
            "gpu.median < 1h, no compile'"),
        1);
    INFO(name, report["budgets"].dump());
    const json& rows = report["budgets"];
    CHECK(rows[0]["value"] == report["frames"]["p50_ns"]);
    CHECK(rows[1]["value"] == report["frames"]["p99_ns"]);
    CHECK(rows[2]["value"] == report["frames"]["max_ns"]);
    CHECK(rows[3]["value"].get<double>() == doctest::Approx(report["frames"]["fps"].get<double>()));
    CHECK(rows[4]["value"] == report["verdicts"]["slow"]);
    CHECK(rows[5]["at_worst"].get<double>() ==
          doctest::Approx(report["gpu_frames"]["p50_ns"].get<double>()).epsilon(0.02));
    CHECK(rows[6]["status"] == "unknown");  // That release timed no calls.
  }
}

}  // namespace
}  // namespace gputap::test
