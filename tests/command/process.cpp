// The command, as a user runs it.
#include "run_command.hpp"
#include "simulated_app.hpp"

#include <command/layout.hpp>
#include <command/units.hpp>
#include "support/crafted_capture.hpp"

#include <nlohmann/json.hpp>

#include <unistd.h>

#include <cmath>
#include <set>
#include <sstream>

namespace gputap::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

struct recorded_app : simulated_app {
  recorded_app() {
    start();
    for (int i = 0; i < 200; ++i) {
      GPUTAP_FRAME();
      scope("shadows", 3ms);
      scope("lighting", 5ms);
      GPUTAP_MARK("swap");
      GPUTAP_PLOT("draws", i);
      gpu.advance(2ms);
    }
    stop();
  }
};

std::string succeed(const scratch_folder& folder, const std::string& script) {
  INFO(script);
  const outcome ran = shell(folder, script);
  CHECK(ran.err == "");
  REQUIRE(ran.status == 0);
  return ran.out;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) lines.emplace_back(detail::take_until(text, '\n'));
  return lines;
}

// With each run of spaces as one.
std::string squeezed(std::string text) {
  const auto both_spaces = [](char a, char b) { return a == ' ' && b == ' '; };
  text.erase(std::unique(text.begin(), text.end(), both_spaces), text.end());
  return text;
}

void check_fits_a_terminal(const std::string& text) {
  for (const std::string& line : lines_of(text)) {
    CHECK(detail::printable(line) == line);
    CHECK_MESSAGE(command::display_width(line) <= 100, line);
  }
}

TEST_CASE("help and the version go to standard output") {
  const scratch_folder folder;
  CHECK(succeed(folder, "gputap --version") == "gputap " GPUTAP_VERSION "\n");
  CHECK_CONTAINS(succeed(folder, "gputap --help"), "export");
  CHECK_CONTAINS(succeed(folder, "gputap report --help"), "--json");
}

TEST_CASE("each subcommand's help fits a terminal, and has examples") {
  const scratch_folder folder;
  std::istringstream names{succeed(folder, "gputap __complete '' | sed 1d | cut -f 1")};
  int count = 0;
  for (std::string name; names >> name; ++count) {
    const std::string help = succeed(folder, "gputap " + name + " --help");
    INFO(help);
    std::istringstream lines{help};
    for (std::string line; std::getline(lines, line);) CHECK(line.size() <= 80);
    const std::size_t examples = help.find("\nExamples:\n");
    REQUIRE(examples != std::string::npos);
    CHECK_CONTAINS(help.substr(examples), "gputap " + name + " ");
  }
  CHECK(count >= 12);
  CHECK_CONTAINS(succeed(folder, "gputap record --help"), "record [OPTIONS] -- COMMAND...\n");
  CHECK_CONTAINS(succeed(folder, "gputap export --help"), "export [OPTIONS] CAPTURE -o FILE\n");
}

TEST_CASE("a usage error is an error") {
  const scratch_folder folder;
  for (const char* part : {"a subcommand is needed, one of ", " report,", " export,"})
    check_refused(folder, "gputap", part);
  check_refused(folder, "gputap reprot x", "The nearest names are report");
  check_refused(folder, "gputap --jsno", "--jsno");
  check_refused(folder, "gputap report", "CAPTURE is required. See `gputap report --help`");
  check_refused(folder, "gputap report a b", "not expected: b");
  check_refused(folder, "gputap report a --jsno", "--jsno");
  check_refused(folder, "gputap record game --windowed", "as in `gputap record -- game`");
  check_refused(folder, "gputap export a", "--output is required");
  check_refused(folder, "gputap \"$(printf 'a\\033[2J')\"", "a\\x1b[2J");
}

TEST_CASE_FIXTURE(recorded_app, "the JSON report has the pinned keys, and null for unknown") {
  const json report = json::parse(succeed(folder, "gputap report run.gputap --json"));
  CHECK(report.at("simulated") == true);
  CHECK(report.at("damage").is_null());
  CHECK(report.at("bad_ending").is_null());
  CHECK(report.at("frames").at("count") == 200);
  CHECK(report.at("frames").at("p99_ns") == 10'000'000);
  CHECK(report.at("frames").at("low_1_percent_fps") == 100);
  CHECK(report.at("frames").at("low_0_1_percent_fps").is_null());
  REQUIRE(report.at("scopes").size() == 2);
  CHECK(report.at("scopes")[0].at("name") == "lighting");
  CHECK(report.at("scopes")[0].at("count") == 200);
  CHECK(report.at("scopes")[1].at("total_ns") == 600'000'000);
  CHECK(report.at("marks") == json::parse(R"([{"name": "swap", "count": 200}])"));
  CHECK(report.at("plots").at(0).at("mean") == 99.5);
  CHECK(report.at("lost").at("scopes") == 0);
}

TEST_CASE_FIXTURE(recorded_app, "the text report says first that it is simulated") {
  const std::string text = succeed(folder, "gputap report run.gputap");
  CHECK(text.starts_with("SIMULATED"));
  CHECK_CONTAINS(squeezed(text), "\n 200 100.0 100.0 - 10.0 ms");
  CHECK_CONTAINS(squeezed(text), "\n lighting 200 1.00 s 1.00 s 5.00 ms 5.00 ms");
  CHECK(text.find("lighting") < text.find("shadows"));
  check_fits_a_terminal(text);
}

TEST_CASE("counters, losses and problems are reported") {
  crafted_capture file;
  const std::uint32_t set = file.counter_set(
      {{.device = "gpu0", .name = "busy", .unit = "ns"},
       {.device = "gpu0", .name = "wakes", .counting = counter_class::timer_sampled},
       {.device = "gpu0", .name = "dead", .owner = counter_owner::device}});
  file.snapshot(set, 0, {level(0), level(0), {}});
  file.snapshot(set, 1'000'000'000, {level(250'000'000), level(1500), {}});
  file.thread(1, "main");
  file.begin(0, "pass");
  file.measure(5, "pass", set, {{.value = 9000, .quality = quality::saturated}, {}});
  file.end(5, "pass");
  file.lose({lost_item::scope, loss_cause::ring_full, 1234});
  file.problem({{}, "open i915", "permission denied", std::string(90, 'x') + " CAP_PERFMON"});
  file.finish();
  const scratch_folder folder;
  fs::copy(file.path(), folder / "run.gputap");

  const std::string text = succeed(folder, "gputap report run.gputap");
  check_fits_a_terminal(text);
  CHECK(text.starts_with("INCOMPLETE"));
  CHECK_FALSE(contains(text, "SIMULATED"));
  for (const char* row :
       {"\n busy 250 ms 250 ms/s 250 ms/s 100.0% client free-running\n", "\n wakes ~1,500 ~1,500/s",
        "\n dead - - - 0.0% device", "the source gave no reading: dead.",
        "\n busy (gpu0) 1 0 >=9.00 us", "\n wakes (gpu0) 1 1 - - - -\n",
        "1,234 scopes ring full Raise `ring_bytes`", "open i915: permission denied.",
        "CAP_PERFMON."}) {
    CHECK_CONTAINS(squeezed(text), row);
  }

  const json report = json::parse(succeed(folder, "gputap report --json run.gputap"));
  CHECK(report.at("simulated") == false);
  CHECK(report.at("frames").at("mean_ns").is_null());
  CHECK(report.at("counters").at(0).at("value") == 250'000'000);
  CHECK(report.at("counters").at(0).at("intervals").at("unit") == "ns/s");
  CHECK(report.at("counters").at(1).at("quality") == "estimated");
  CHECK(report.at("counters").at(2).at("value").is_null());
  CHECK(report.at("measurements").at(0).at("sum") == 9000);
  CHECK(report.at("measurements").at(1).at("sum").is_null());
  CHECK(report.at("lost").at("scopes") == 1234);
  CHECK_CONTAINS(report.at("losses").at(0).at("remedy").get<std::string>(), "ring_bytes");
  CHECK(report.at("problems").at(0).at("operation") == "open i915");
}

TEST_CASE("the text has a bounded number of rows, unless all are asked for") {
  simulated_app app;
  app.start();
  for (int i = 1; i <= 1000; ++i) app.scope("pass " + std::to_string(i), 1us * i);
  app.stop();
  const std::string text = succeed(app.folder, "gputap report run.gputap");
  CHECK_CONTAINS(text, "pass 971 ");
  CHECK_FALSE(contains(text, "pass 970 "));
  CHECK_CONTAINS(text, "970 more; --all");
  CHECK_CONTAINS(succeed(app.folder, "gputap report --all run.gputap"), "pass 1 ");
  const json report = json::parse(succeed(app.folder, "gputap report --json run.gputap"));
  CHECK(report.at("scopes").size() == 1000);
}

TEST_CASE("any bytes in a name stay text") {
  const std::vector<std::string> names{
      "\x1b[2J\a",   "two\nlines\r", "\"quoted\\", "bad\xff\xc3",    "\u009b31m",
      {"nul\0l", 5}, "{} %s",        "",           "a\u202ez\u202c", std::string(300, 'w')};
  simulated_app app;
  app.start();
  std::set<std::string> expected;
  for (const std::string& name : names) {
    app.scope(name, 1ms);
    GPUTAP_MARK_DYNAMIC(name);
    GPUTAP_PLOT_DYNAMIC(name, NAN);
    expected.insert(detail::to_valid_utf8(name));
  }
  app.stop();
  const std::string text = succeed(app.folder, "gputap report run.gputap");
  check_fits_a_terminal(text);
  CHECK_CONTAINS(text, "\\x1b[2J\\x07");
  CHECK_CONTAINS(text, "www...\n");
  CHECK_CONTAINS(succeed(app.folder, "gputap report --all run.gputap"), names.back());

  const std::string printed = succeed(app.folder, "gputap report --json run.gputap");
  for (const std::string& line : lines_of(printed)) CHECK(detail::printable(line) == line);
  const json report = json::parse(printed);
  for (const char* list : {"scopes", "marks", "plots"}) {
    std::set<std::string> found;
    for (const json& row : report.at(list)) found.insert(row.at("name").get<std::string>());
    CHECK(found == expected);
  }
}

TEST_CASE("wide and combining characters keep the columns straight, in any locale") {
  simulated_app app;
  app.start();
  for (const char* name : {"描画処理", "e\u0301clair", "plain"}) app.scope(name, 1ms);
  app.stop();
  const std::string text = succeed(app.folder, "LC_ALL=C gputap report run.gputap");
  CHECK_CONTAINS(text, "\n  描画処理      1  1.00 ms");
  CHECK_CONTAINS(text, "\n  e\u0301clair        1  1.00 ms");
  CHECK_CONTAINS(text, "\n  plain         1  1.00 ms");
}

TEST_CASE("numbers get a unit that suits them") {
  using namespace command;
  CHECK(format_count(999) == "999");
  CHECK(format_count(1'234'567) == "1,234,567");
  CHECK(format_duration(std::nullopt) == "-");
  CHECK(format_duration(0) == "0 ns");
  CHECK(format_duration(999) == "999 ns");
  CHECK(format_duration(999'700) == "1.00 ms");
  CHECK(format_duration(9'996) == "10.0 us");
  CHECK(format_duration(7'200e9) == "7200 s");
  CHECK(format_quantity(1.3e9, "Hz") == "1.30 GHz");
  CHECK(format_quantity(0.25, "W") == "250 mW");
  CHECK(format_quantity(3 << 19, "bytes") == "1.50 MiB");
  CHECK(format_quantity(-12345.6) == "-12,346");
  CHECK(format_quantity(1e300) == "1e+300");
  CHECK(format_quantity(1e-9) == "1e-09");
  CHECK(format_share(0.0001) == "<0.1%");
}

TEST_CASE_FIXTURE(recorded_app, "what is no capture is refused, and nothing is written") {
  write_file(folder / "empty", "");
  write_file(folder / "text", "Some words, long enough for a header.\n");
  write_file(folder / "stub", read_file(path).substr(0, 20));
  for (const std::string call :
       {"gputap report ", "gputap report --json ", "gputap export -o o.csv "}) {
    check_refused(folder, call + "missing", "read missing: No such file");
    check_refused(folder, call + "empty", "the file is empty");
    check_refused(folder, call + "text", "not a gputap capture");
    check_refused(folder, call + "stub", "before any data");
    check_refused(folder, call + ".", "Is a directory");
  }
  CHECK_FALSE(fs::exists(folder / "o.csv"));
}

TEST_CASE_FIXTURE(recorded_app, "a capture that is cut short gives its first part, and a warning") {
  fs::resize_file(path, fs::file_size(path) / 2);
  const outcome text = shell(folder, "gputap report run.gputap");
  const outcome printed = shell(folder, "gputap report run.gputap --json");
  const outcome exported = shell(folder, "gputap export run.gputap -o - --format json");
  for (const outcome& ran : {text, printed, exported}) {
    CHECK(ran.status == 0);
    CHECK_CONTAINS(ran.err,
                   "gputap: warning: Cannot read all of run.gputap: the capture ends unfinished");
  }
  CHECK_CONTAINS(text.out, "\nDAMAGED");
  CHECK(json::accept(exported.out));
  const json report = json::parse(printed.out);
  CHECK(report.at("damage").is_object());
  CHECK(report.at("frames").at("count") > 50);
  CHECK(report.at("frames").at("count") < 150);
  CHECK(report.at("frames").at("min_ns") == 10'000'000);
}

TEST_CASE_FIXTURE(recorded_app, "a failed write to standard output is an error") {
  for (const std::string call :
       {"--version", "--help", "report run.gputap", "report --json run.gputap",
        "export run.gputap -o - --format csv"}) {
    check_refused(folder, "gputap " + call + " >/dev/full", "standard output: No space left");
    check_refused(folder, "gputap " + call + " >&-", "standard output: Bad file descriptor");
  }
}

TEST_CASE_FIXTURE(recorded_app, "export goes by the extension, unless a format is given") {
  const auto written = [&](const std::string& name, const std::string& more = "") {
    CHECK(succeed(folder, "gputap export run.gputap -o " + name + more).empty());
    return read_file(folder / name);
  };
  const std::string trace = written("o.pftrace");
  const std::string csv = written("o.csv");
  CHECK(trace.starts_with('\n'));  // The tag of a trace's first packet.
  CHECK_CONTAINS(trace, "shadows");
  CHECK(json::parse(written("o.json")).at("traceEvents").size() > 600);
  CHECK(contains(csv, "\nscope,\"shadows\","));
  CHECK((written("o.perfetto-trace") == trace));
  CHECK((written("O.CSV") == csv));
  CHECK((written("o.json", " --format csv") == csv));
  CHECK((succeed(folder, "gputap export run.gputap -o - --format pftrace | cat") == trace));
}

TEST_CASE_FIXTURE(recorded_app, "export refuses an output that it cannot or must not write") {
  const std::string before = read_file(path);
  fs::create_symlink("run.gputap", folder / "soft.json");
  fs::create_hard_link(path, folder / "hard.json");
  fs::create_directory(folder / "folder.json");
  const std::string call = "gputap export run.gputap -o ";
  check_refused(folder, call + "o.txt", "End it in .pftrace, .json, .csv or .folded");
  check_refused(folder, call + "json", "extension");
  check_refused(folder, call + "-", "--format");
  check_refused(folder, call + "o.json --format xml", "no format `xml`");
  for (const char* same :
       {"./run.gputap --format csv", "soft.json", "hard.json", "- --format csv >>run.gputap"}) {
    check_refused(folder, call + same, "the capture itself");
  }
  check_refused(folder, call + "missing/o.json", "Create its folder");
  check_refused(folder, call + "folder.json", "Is a directory");
  check_refused(folder, call + "/dev/full --format csv", "No space left");
  CHECK((read_file(path) == before));
  CHECK(succeed(folder, "LC_ALL=C ls -A") == "folder.json\nhard.json\nrun.gputap\nsoft.json\n");
}

TEST_CASE_FIXTURE(recorded_app, "a failed export leaves the old output, and no new file") {
  const std::string old = succeed(folder, "gputap export run.gputap -o old.json; cat old.json");
  for (const std::string name : {"old.json", "new.pftrace"}) {
    check_refused(folder, "ulimit -f 2; gputap export run.gputap -o " + name, "File too large");
  }
  if (::geteuid() != 0) {  // Root may write any file.
    check_refused(folder, "chmod 444 old.json; gputap export run.gputap -o old.json", "denied");
  }
  CHECK((read_file(folder / "old.json") == old));
  CHECK(succeed(folder, "LC_ALL=C ls -A") == "old.json\nrun.gputap\n");
}

TEST_CASE_FIXTURE(recorded_app, "export writes through a link, and keeps the file's permissions") {
  write_file(folder / "sub/private", "");
  succeed(folder,
          "chmod 600 sub/private; ln -s private sub/o.csv; gputap export run.gputap -o sub/o.csv");
  CHECK(fs::is_symlink(folder / "sub/o.csv"));
  CHECK_CONTAINS(read_file(folder / "sub/private"), "shadows");
  CHECK(succeed(folder, "stat -c %a sub/private") == "600\n");
}

}  // namespace
}  // namespace gputap::test
