// What the report and the exports make of several windows, and of a window's whole frames.
#include "run_command.hpp"

#include <support/crafted_capture.hpp>

#include <nlohmann/json.hpp>

namespace gputap::test {
namespace {

// A game at 100 fps, whose 21st frame takes 50 millisecond, beside a map that is drawn at every
// fourth. Each frame of either has a pass of 1 millisecond. The game's are 1 to 4, 6 to 9, and so
// on.
struct two_windows {
  two_windows() {
    constexpr std::uint64_t millisecond = 1'000'000;
    file.thread(1, "main");
    std::uint64_t number = 0;
    const auto present = [&](std::uint64_t ns, const char* window) {
      file.begin_frame(ns, ++number, frame_stream_kind::window, window);
      file.end_frame(ns + 1000);
      file.pass(ns + 2000, number, window, {ns + millisecond, ns + 2 * millisecond, 0, 0});
    };
    for (std::uint64_t i = 0, ns = 0; i < 40;
         ns += i++ == 20 ? 50 * millisecond : 10 * millisecond) {
      present(ns, "game");
      if (i % 4 == 3) present(ns + 3 * millisecond, "map");
    }
    file.close();
  }

  std::string printed_by(const std::string& command) const {
    const outcome ran = shell(folder, detail::concat("gputap ", command, " '", file.path(), "'"));
    CHECK_MESSAGE(ran.status == 0, ran.err);
    return ran.out;
  }

  scratch_folder folder;
  crafted_capture file;
};

TEST_CASE_FIXTURE(two_windows, "the report is of the main window, and lists the others") {
  const auto report = nlohmann::json::parse(printed_by("report --json"));
  CHECK(report["frames"]["count"] == 40);
  CHECK(report["frames"]["p50_ns"] == 10'000'000);
  CHECK(report["frames"]["slowest"] == 26);
  CHECK(report["frames"]["stream"].dump() == R"({"kind":"window","name":"game","tid":1})");
  CHECK(report["verdicts"]["slow"] == 1);
  REQUIRE(report["other_frame_streams"].size() == 1);
  CHECK(report["other_frame_streams"][0]["count"] == 10);
  CHECK(report["other_frame_streams"][0]["p50_ns"] == 40'000'000);
  // The map's passes count for the game's frames in which they were issued.
  CHECK(report["gpu_frames"]["count"] == 40);
  CHECK(report["gpu_frames"]["max_ns"] == 2'000'000);
  CHECK_CONTAINS(printed_by("report"), "`map`");
  check_refused(folder, "gputap report --frame 5 '" + file.path() + "'", "another window");
}

TEST_CASE_FIXTURE(two_windows, "an exported frame of a window lasts until the next") {
  const auto trace = nlohmann::json::parse(printed_by("export -o - --format json"));
  std::optional<double> begin_us;
  std::optional<double> length_us;
  std::size_t frames = 0;
  for (const auto& event : trace.at("traceEvents")) {
    if (event.value("name", "") != "frame") continue;
    const bool is_begin = event.contains("args") && event["args"].contains("number");
    frames += is_begin ? 1 : 0;
    if (begin_us && !length_us) length_us = event["ts"].get<double>() - *begin_us;
    if (is_begin && event["args"]["number"] == 26) begin_us = event["ts"].get<double>();
  }
  CHECK(frames == 50);
  CHECK(length_us.value_or(0) == doctest::Approx(50'000));
  CHECK_CONTAINS(printed_by("export -o - --format csv"), ",26,200000000,50000000,");
}

TEST_CASE("a window's frames are exported whole, however many named streams there are") {
  crafted_capture file;
  file.thread(1, "main");
  std::uint64_t number = 0;
  const auto frame = [&](frame_stream_kind kind, const std::string& stream) {
    ++number;
    file.begin_frame(number * 1000, number, kind, stream);
    file.end_frame(number * 1000 + 10);
  };
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 70; ++i) frame(frame_stream_kind::named, "loop " + std::to_string(i));
    if (round < 2) frame(frame_stream_kind::window, "game");
  }
  file.close();
  CHECK_CONTAINS(shell({}, "gputap export -o - --format csv '" + file.path() + "'").out,
                 ",71,71000,71000,");
}

}  // namespace
}  // namespace gputap::test
