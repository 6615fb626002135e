// Frames are judged against those nearby, and the report tells of phases, pauses and rhythms.
#include "run_command.hpp"

#include <gputap/mock/mock.hpp>
#include <support/recording.hpp>

#include <nlohmann/json.hpp>

namespace gputap::test {
namespace {

using namespace std::chrono_literals;

struct paced_run {
  scratch_folder folder{};
  mock::gpu gpu{};
  recording run{{.output = folder / "run.gputap", .clock = gpu.clock()}};
  nlohmann::json report{};
  std::string summary{};

  // Works for `working`, and then sleeps for `asleep`.
  void frames(int count, std::chrono::nanoseconds working,
              std::chrono::nanoseconds asleep = {}) const {
    for (int i = 0; i < count; ++i) {
      GPUTAP_FRAME();
      {
        GPUTAP_SCOPE("update");
        gpu.advance(working);
      }
      gpu.machine().sleep(asleep);
    }
  }

  void finish() {
    REQUIRE(run.stop());
    const outcome ran = shell(folder, "gputap report --json run.gputap");
    REQUIRE_MESSAGE(ran.status == 0, ran.err);
    report = nlohmann::json::parse(ran.out);
    for (const nlohmann::json& paragraph : report.at("summary"))
      summary += paragraph.get<std::string>() + "\n";
  }

  const nlohmann::json& slow() const { return report.at("verdicts").at("slow"); }
};

TEST_CASE_FIXTURE(paced_run, "play after a quick menu is not slow, and its hitches are") {
  frames(5003, 2ms);
  for (const int count : {300, 511, 703, 350, 900, 620}) {
    frames(count, 16667us);
    frames(1, 50ms);
  }
  frames(210, 16667us);
  frames(1777, 2ms);
  finish();
  CHECK(slow() == 6);
  REQUIRE(report.at("phases").size() == 3);
  CHECK(report.at("phases")[0].at("fps") == 500);
  CHECK(report.at("phases")[1].at("first") == 5004);
  CHECK(report.at("phases")[1].at("last") == 8603);
  CHECK(report.at("verdicts").at("typical").at("time_ns") == 16'667'000);
  CHECK(report.at("repeating_hitches").empty());
  CHECK_CONTAINS(summary, "it ran at 500.0 fps. Typical frames are CPU-bound in `update`");
}

TEST_CASE_FIXTURE(paced_run, "a short scene of few frames is a phase, wherever it begins") {
  for (int lead = 0; lead < 250; lead += 50) {
    frames(1000 + lead, 2ms);
    frames(60, 58ms);
  }
  frames(1000, 2ms);
  finish();
  CHECK(slow() == 0);
  CHECK(report.at("phases").size() == 11);
}

TEST_CASE_FIXTURE(paced_run, "a brief slowdown is slow, and a gradual one is not") {
  for (int step = 0; step < 100; ++step) {
    frames(30, 8ms + step * 120us);
    if (step == 50) frames(30, 40ms);
  }
  finish();
  CHECK(slow() == 30);
}

TEST_CASE_FIXTURE(paced_run, "a frame that is late by too little to see is not slow") {
  frames(500, 1ms);
  frames(1, 4ms);
  frames(500, 1ms);
  frames(1, 6ms);
  frames(10, 1ms);
  finish();
  CHECK(slow() == 1);
}

TEST_CASE_FIXTURE(paced_run, "a pause is left out of the frame rate, and a long stall is not") {
  frames(600, 20ms);
  frames(1, 1ms, 30s);
  frames(600, 20ms);
  SUBCASE("with only the pause") {
    finish();
    CHECK(slow() == 0);
    CHECK(report.at("frames").at("fps") == 50);
  }
  SUBCASE("with a stall too") {
    frames(1, 6s);
    frames(599, 20ms);
    finish();
    CHECK(slow() == 1);
    CHECK(report.at("frames").at("fps") < 43);
  }
  REQUIRE(report.at("pauses").size() == 1);
  CHECK_CONTAINS(summary, "It paused for 30.0 s in frame 601");
}

TEST_CASE_FIXTURE(paced_run, "a freeze is no pause") {
  frames(100, 20ms);
  {
    GPUTAP_FRAME();
    SUBCASE("in a wait for the GPU") {
      GPUTAP_SCOPE("wait for GPU");
      gpu.machine().sleep(30s);
    }
    SUBCASE("in a scope") {
      GPUTAP_SCOPE("load level");
      gpu.machine().sleep(3s);
    }
    SUBCASE("without a CPU") { gpu.machine().preempt(3s); }
  }
  frames(100, 20ms);
  frames(1, 3s);  // Nothing tells whether the last frame's thread ran.
  finish();
  CHECK(slow() == 2);
  CHECK(report.at("pauses").empty());
}

TEST_CASE_FIXTURE(paced_run, "a hitch in every fourth frame is no burst") {
  for (int i = 0; i < 40; ++i) {
    frames(3, 16ms);
    frames(1, 60ms);
  }
  finish();
  CHECK(slow() == 40);
}

TEST_CASE_FIXTURE(paced_run, "hitches that come at a fixed period are said to") {
  for (int i = 0; i < 6; ++i) {
    frames(95, 10ms);
    frames(1, 50ms);
    if (i == 2) frames(1, 1ms, 9ms);
  }
  frames(20, 10ms);
  finish();
  REQUIRE(report.at("repeating_hitches").size() == 1);
  CHECK_CONTAINS(summary, "6 hitches that are CPU-bound in `update` come every 1.00 s.");
}

TEST_CASE_FIXTURE(paced_run, "presents in regular bursts are no hitches") {
  for (const int burst : {2, 3, 4}) {
    for (int i = 0; i < 300; ++i) {
      frames(burst - 1, 300us);
      frames(1, i == 200 ? 60ms : 20ms);
    }
  }
  finish();
  CHECK(slow() == 3);
  CHECK_CONTAINS(summary, "Frames come in regular bursts of");
}

}  // namespace
}  // namespace gputap::test
