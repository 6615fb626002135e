// What the report says of slow frames, and of why a capture was saved.
#include "hitches.hpp"
#include "run_command.hpp"
#include "simulated_app.hpp"

#include <command/layout.hpp>
#include <command/progress.hpp>
#include <gputap/capture/recover.hpp>
#include <support/crafted_capture.hpp>

#include <nlohmann/json.hpp>

#include <fcntl.h>

namespace gputap::test {
namespace {

// With every run of white space as one space, since where lines break is no matter here.
std::string report_words(const scratch_folder& folder, const std::string& arguments) {
  const outcome ran = shell(folder, "gputap report " + arguments);
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
  std::istringstream lines{ran.out};
  std::string words;
  for (std::string line; std::getline(lines, line);) {
    CHECK(detail::printable(line) == line);
    CHECK(command::display_width(line) <= 100);
    std::istringstream parts{line};
    for (std::string word; parts >> word;) words += word + ' ';
  }
  return words;
}

nlohmann::json report_data(const scratch_folder& folder, const std::string& arguments) {
  const outcome ran = shell(folder, "gputap report --json " + arguments);
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
  return nlohmann::json::parse(ran.out);
}

TEST_CASE("the report leads with a summary, and the worst frames with their causes") {
  const scratch_folder folder;
  record_hitches(folder / "run.gputap");
  const std::string text = report_words(folder, "run.gputap");
  std::size_t at = 0;
  for (const char* next :
       {"SIMULATED", "the median frame took 16.7 ms.", "Typical frames are paced by vsync",
        "18 of 400 frames were slow", "12 GPU clocked down, 2 CPU-bound,", "Worst frames Frame 240",
        "delayed by another client, `encoder`", "Frame 60 took", "CPU-bound in `physics`",
        "scope `physics`: 38.", "ms, typically 2.", "GPU-bound in `shadows`",
        "blocked in `stream textures`", "Frames fps"}) {
    at = text.find(next, at);
    REQUIRE_MESSAGE(at != std::string::npos, next, " is not in its place in: ", text);
  }
  CHECK_CONTAINS(text, "This is the worst of 12 similar frames, from frame 280 to 291.");

  const nlohmann::json report = report_data(folder, "run.gputap --frame 190");
  CHECK(report.at("triggers").empty());
  CHECK(report.at("verdicts").at("slow") == 18);
  CHECK(report.at("verdicts").at("slow_by_cause").at("cpu_starved") == 1);
  CHECK(report.at("verdicts").at("typical").at("cause") == "paced");
  REQUIRE(report.at("worst_frames").size() == 7);
  const nlohmann::json& second = report.at("worst_frames").at(1);
  CHECK(second.at("subject") == "physics");
  CHECK(second.at("evidence").at(0).at("ns") >= 38'000'000);
  CHECK(second.at("evidence").at(0).at("typical_ns") < 2'300'000);

  const nlohmann::json& frame = report.at("frame");
  CHECK(frame.at("verdict").at("cause") == "gpu_bound");
  CHECK(frame.at("passes").at(0).at("name") == "shadows");
  std::uint64_t split_ns = 0;
  for (const nlohmann::json& part : frame.at("thread")) split_ns += part.at("ns").get<unsigned>();
  CHECK(frame.at("verdict").at("time_ns") == split_ns);

  CHECK_CONTAINS(report_words(folder, "run.gputap --frame 110"), "blocked 26.00 ms 0.00 ms +26.00");
  const std::string usual = report_words(folder, "run.gputap --frame 77");
  for (const char* part :
       {"Frame 77 took 16.67 ms: paced", "not slow", "physics 2.", "lighting 5."})
    CHECK_CONTAINS(usual, part);
  check_refused(folder, "gputap report run.gputap --frame 401", "holds frames 1 to 400");
  for (const std::string bad : {"0", "x", "1.5", "''"})
    check_refused(folder, "gputap report run.gputap --frame " + bad, "not a positive whole number");
}

TEST_CASE("many slow frames with one cause do not crowd out a lesser one with another") {
  simulated_app app;
  app.start();
  for (int frame = 1; frame <= 300; ++frame) {
    GPUTAP_FRAME();
    app.scope("work\x1b[2J" + std::string(200, 'w'), frame % 20 == 5 ? 50ms : 10ms);
    if (frame == 96) app.gpu.machine().preempt(8ms);
  }
  app.stop();
  const nlohmann::json worst = report_data(app.folder, "run.gputap").at("worst_frames");
  REQUIRE(worst.size() == 10);
  CHECK(worst.front().at("frame") == 5);
  CHECK(worst.back().at("frame") == 96);
  CHECK(report_data(app.folder, "run.gputap --all").at("worst_frames").size() == 16);
  const std::string text = report_words(app.folder, "run.gputap");
  CHECK_CONTAINS(text, "and 6 more slow frames; --all");
  CHECK_CONTAINS(text, "Typical frames are CPU-bound in `work\\x1b[2Jwww");
}

TEST_CASE("an inconclusive frame names what would settle it, and a lost one is refused") {
  crafted_capture file;
  file.thread(1, "main");
  for (const std::uint64_t frame : {1U, 2U, 3U, 4U, 5U, 7U}) {
    const std::uint64_t begin_ns = (frame > 2 ? frame + 3 : frame) * 10'000'000;
    file.begin_frame(begin_ns, frame);
    file.end_frame(begin_ns + 1);
  }
  file.finish();
  const scratch_folder folder;
  CHECK_CONTAINS(report_words(folder, file.path()),
                 "Frame 2 took 40.00 ms (usually 10.00): inconclusive To find the cause, gputap "
                 "would need the CPU time "
                 "of the frame's thread");
  CHECK_CONTAINS(report_words(folder, file.path() + " --frame 5"), "Its time is unknown");
  CHECK(report_data(folder, file.path() + " --frame 5").at("frame").at("verdict").is_null());
  check_refused(folder, "gputap report --frame 6 " + file.path(), "that frame was lost");
}

TEST_CASE("the report says why a flight recorder saved a capture") {
  simulated_app app;
  app.start({.flight = flight_options{.budget = 20ms}});
  for (int frame = 1; frame <= 100; ++frame) app.frame(frame == 50 ? 45ms : 10ms);
  app.stop();
  const std::string text = report_words(app.folder, "run-1.gputap");
  CHECK_CONTAINS(text, "saved this because frame 50 took 45.0 ms, over the budget of 20.0 ms.");
  CHECK_FALSE(contains(text, "at the end"));
  const nlohmann::json trigger = report_data(app.folder, "run-1.gputap").at("triggers").at(0);
  CHECK(trigger.at("kind") == "over_budget");
  CHECK(trigger.at("frame") == 50);
  CHECK(trigger.at("limit") == 20'000'000);
}

TEST_CASE("after a hang or a crash, the report says what was open") {
  simulated_app app;
  app.start({.flight = flight_options{.hang = 1s}, .crash_ring = app.folder / "ring"});
  GPUTAP_THREAD_NAME("render");
  for (int frame = 1; frame <= 20; ++frame) app.frame(10ms);
  {
    GPUTAP_FRAME();
    GPUTAP_SCOPE("load");
    app.scope("deadlock", 8s);
    GPUTAP_SCOPE("fault");
    app.gpu.advance(1s);
    std::filesystem::copy(app.folder / "ring", app.folder / "left");
  }
  app.stop();
  const std::string hung = report_words(app.folder, "run-1.gputap");
  CHECK_CONTAINS(hung, "because frame 21 had not ended after 1.");
  CHECK_CONTAINS(hung, "`render` was inside frame 21 > `load` > `deadlock`.");
  CHECK_CONTAINS(hung, "No frame that ended was slow");

  REQUIRE(recover(app.folder / "left", app.folder / "crash.gputap"));
  const std::string crashed = report_words(app.folder, "crash.gputap");
  CHECK_CONTAINS(crashed, "recovered because the process died");
  CHECK_CONTAINS(crashed, "`render` was inside frame 21 > `load` > `fault`.");
  CHECK(report_data(app.folder, "crash.gputap").at("open_at_end").at(2).at("name") == "fault");
}

TEST_CASE("a page is written whole or not at all, and never over the capture") {
  simulated_app app;
  app.start();
  app.scope("</script><!--", 1ms);
  app.stop();
  const std::string call = "gputap report run.gputap --html ";
  check_refused(app.folder, call + "./run.gputap", "the capture itself");
  check_refused(app.folder, call + "''", "is empty");
  check_refused(app.folder, call + "- --json", "both want standard output");
  check_refused(app.folder, call + "missing/o.html", "Create its folder");
  check_refused(app.folder, call + "o.html --frame 1", "has no frames");
  check_refused(app.folder, "ulimit -f 2; " + call + "o.html", "File too large");
  CHECK(shell(app.folder, "ls -A").out == "run.gputap\n");

  CHECK(report_data(app.folder, "run.gputap --html o.html").at("scopes").size() == 1);
  const std::string page = read_file(app.folder / "o.html");
  CHECK((shell(app.folder, call + "-").out == page));
  CHECK(contains(page, "\\u003c/script>\\u003c!--"));
  CHECK(contains(page, "default-src 'none'"));
}

TEST_CASE("progress shows on a terminal alone, only in a long job, and leaves no trace") {
  const auto shown_on = [](int reading, int writing, std::chrono::milliseconds timeout) {
    {
      command::progress_line progress{writing, timeout};
      progress.show("reading", 0.42);
      progress.show("done");
    }
    REQUIRE(::write(writing, "$", 1) == 1);
    std::string bytes;
    for (char next = 0; ::read(reading, &next, 1) == 1 && next != '$';) bytes += next;
    return bytes;
  };
  const int screen = ::posix_openpt(O_RDWR | O_NOCTTY);
  std::array<char, 64> name{};
  REQUIRE(::unlockpt(screen) == 0);
  REQUIRE(::ptsname_r(screen, name.data(), name.size()) == 0);
  const int terminal = ::open(name.data(), O_RDWR | O_NOCTTY);
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);

  CHECK(shown_on(screen, terminal, 0ms) ==
        "\rgputap: reading, 42%\r\rgputap: done        \r\r            \r");
  CHECK(shown_on(screen, terminal, 24h) == "");
  CHECK(shown_on(ends[0], ends[1], 0ms) == "");
  for (const int descriptor : {screen, terminal, ends[0], ends[1]}) ::close(descriptor);
}

}  // namespace
}  // namespace gputap::test
