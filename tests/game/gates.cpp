// Budgets and `compare --run` on real runs of the test game.
#include "command/run_command.hpp"

#include <gputap/core/text.hpp>

#include <nlohmann/json.hpp>

#include <sstream>

namespace gputap::test {
namespace {

using nlohmann::json;

TEST_CASE("a budget finds the one compile that the game planted") {
  const scratch_folder folder;
  const outcome recorded =
      shell(folder, "gputap record -o run -- game-gl --cause compile --hitches 1 --truth truth");
  REQUIRE_MESSAGE(recorded.status == 0, recorded.err);
  std::istringstream truth{read_file(folder / "truth")};
  int planted = 0;
  for (std::string line; std::getline(truth, line);) {
    if (const json row = json::parse(line); row["type"] == "hitch") planted = row["frame"];
  }
  REQUIRE(planted > 10);

  // It falls on either side of a present, and gputap counts frames from the first of those.
  const std::string from = std::to_string(planted - 2);
  const outcome ran =
      shell(folder,
            detail::concat("gputap report run --json --budget 'no compile from frame ", from,
                           ", no compile after frame ", std::to_string(planted + 1),
                           ", cpu < 1h, gpu.p95 < 1h, pass:scene.p95 < 1h, pass:scene.p50 < 1ns'"));
  CHECK(ran.status == 1);
  const json rows = json::parse(ran.out)["budgets"];
  INFO(rows.dump());
  CHECK(rows[0]["status"] == "broken");
  CHECK(std::abs(rows[0]["offenders"][0]["frame"].get<int>() - planted) <= 2);
  CHECK(rows[0]["offenders"][0]["largest_part"]["name"].get<std::string>().starts_with("gl"));
  for (const std::size_t at : {1U, 2U, 3U, 4U}) CHECK(rows[at]["status"] == "met");
  CHECK(rows[5]["status"] != "met");
}

TEST_CASE("a game that freezes until it is stopped, or crashes behind a pipe, meets no budget") {
  const scratch_folder folder;
  const auto judged = [&](const std::string& command) {
    shell(folder, "gputap record -o run " + command);
    return shell(folder, "gputap report run --budget 'max < 1h'");
  };
  CHECK(judged("--duration 1s -- scripted-app frames 9000 1").status == 0);
  const outcome frozen = judged("--duration 3s -- scripted-app frames 50 1 frames 1 60000");
  CHECK(frozen.status == 1);
  CHECK_CONTAINS(frozen.out, "hung in frame");
  const outcome crashed = judged("-- sh -c 'scripted-app frames 50 1 abort | cat'");
  CHECK(crashed.status == 1);
  CHECK_CONTAINS(crashed.out, "without calling `exit`");
}

TEST_CASE("a build that does eight times the work is a regression") {
  const scratch_folder folder;
  const outcome ran = shell(
      folder,
      "gputap compare --run 'game-gl --cpu-steps 500' 'game-gl --cpu-steps "
      "4000' --frames 80 --process game-gl --json -- --hitches 0 --frames 9000 --gpu-rounds 1");
  INFO(ran.err);
  CHECK(ran.status == 1);
  const json found = json::parse(ran.out);
  CHECK(found["verdict"] == "regression");
  CHECK(found["new"].size() >= 3);
  CHECK(found["new"][0]["process"] == "game-gl");
}

}  // namespace
}  // namespace gputap::test
