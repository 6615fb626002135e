// Whole frames, and what the command adds to an export: verdicts, stacks and a table of frames.
#include <command/run_command.hpp>
#include <command/sampled_game.hpp>
#include <export/awkward_capture.hpp>
#include <export/csv_reader.hpp>
#include <export/trace_reader.hpp>

namespace gputap::test {
namespace {

using rows = std::vector<std::string>;
using named_cells = std::map<std::string, std::string>;

std::string gputap_output(const std::string& arguments) {
  const outcome ran = shell({}, "gputap " + arguments);
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
  return ran.out;
}

// `input` is a capture's path, and any range.
std::string export_as(const std::string& format, const std::string& input) {
  return gputap_output(detail::concat("export -o - --format ", format, " ", input));
}

std::array<read_trace, 2> traces_of(const std::string& input) {
  return {read_trace::from_perfetto(export_as("pftrace", input)),
          read_trace::from_json(export_as("json", input))};
}

std::vector<named_cells> table_of(const std::string& format, const std::string& input) {
  const std::vector<rows> lines = parse_csv(export_as(format, input));
  std::vector<named_cells> table;
  for (const rows& line : std::span{lines}.subspan(1)) {
    REQUIRE(line.size() == lines[0].size());
    named_cells& cells = table.emplace_back();
    for (std::size_t at = 0; at < line.size(); ++at) cells[lines[0][at]] = line[at];
  }
  return table;
}

// Without the tracks' names, which the two formats give differently.
rows slices_with(const read_trace& trace, std::string_view part) {
  rows found;
  for (const std::string& slice : trace.slices) {
    if (contains(slice, part)) found.push_back(slice.substr(slice.find(": ") + 2));
  }
  return found;
}

// Three frames of 100, 5,000 and 100 ns, and a last one. Their scopes hold only a swap.
void add_swaps(crafted_capture& made, frame_stream_kind kind, std::string_view stream = {}) {
  made.thread(701, "render");
  std::uint64_t number = 0;
  for (const std::uint64_t ns : {100U, 200U, 5200U, 5300U}) {
    made.begin_frame(ns, ++number, kind, stream);
    made.scope(ns, ns + 10, "present");
    made.end_frame(ns + 10);
    made.scope(ns + 20, ns + 50, "draw");
  }
}

rows frame_lengths(const std::string& input) {
  rows found;
  for (named_cells& row : table_of("csv", input)) {
    if (row["kind"] == "frame") found.push_back(row["begin_ns"] + " " + row["duration_ns"]);
  }
  return found;
}

TEST_CASE("a window's frame lasts until the next, in every format") {
  crafted_capture made;
  add_swaps(made, frame_stream_kind::window, "window 1");
  made.close();
  CHECK(frame_lengths(made.path()) == rows{"100 100", "200 5000", "5200 100", "5300 "});
  for (const read_trace& trace : traces_of(made.path())) {
    check_rows(
        slices_with(trace, " frame {"),
        {"100 100 0 frame {number=1}", "200 5000 0 frame {number=2}", "5200 100 0 frame {number=3}",
         "5300 0 0 frame {end=unknown: the next frame was not recorded} {number=4}"});
    check_rows(trace.values, {"frame time ms 100 0.0001", "frame time ms 200 0.005",
                              "frame time ms 5200 0.0001", "frame time ms 5300 unknown"});
  }
  CHECK(frame_lengths(made.path() + " --from 2 --to 2") == rows{"200 5000"});
}

TEST_CASE("a thread's frame outlasts its scope, and holds what follows that") {
  crafted_capture made;
  add_swaps(made, frame_stream_kind::thread);
  made.close();
  for (const read_trace& trace : traces_of(made.path() + " --from 2 --to 2")) {
    check_rows(slices_with(trace, "render: "),
               {"200 5000 0 frame {number=2}", "200 10 1 present", "220 30 1 draw"});
    check_rows(trace.values, {"frame time ms 200 0.005", "frame time ms 5200 unknown"});
  }
  for (named_cells& row : table_of("csv", made.path() + " --from 2 --to 2")) {
    if (row["name"] == "draw") CHECK(row["frame"] == "2");
  }
  CHECK(frame_lengths(made.path()).at(1) == "200 5000");
}

TEST_CASE("frames get a track of their own where a scope lies across a boundary") {
  crafted_capture made;
  made.thread(701, "render");
  made.begin_frame(100, 1);
  made.end_frame(110);
  made.begin(150, "menu");
  made.begin_frame(200, 2);
  made.end_frame(210);
  made.end(250, "menu");
  made.close();
  for (const read_trace& trace : traces_of(made.path())) {
    check_rows(slices_with(trace, " frame {number=1}"), {"100 100 0 frame {number=1}"});
    check_rows(slices_with(trace, " frame scope {"),
               {"100 10 0 frame scope {number=1}", "200 10 1 frame scope {number=2}"});
    check_rows(slices_with(trace, " menu"), {"150 100 0 menu"});
  }
}

// Its frames take 12.001 ms. Frame 30 compiles, 50 collects garbage and 70 reads a file.
struct stuttering_game : sampled_game {
  const std::string path = play(100, [this](std::uint64_t frame) {
    if (frame == 30) call(25, "glLinkProgram", detail::call_kind::compile, "load<main", "water");
    if (frame == 50) {
      run_beside(loader_tid, 8, "odd;name\n<worker");
      run(40, "mark<collect<main");
    }
    if (frame == 70)
      sleep(34, "read@libc.so.6<stream<main", {.call = "read", .activity = "file", .path = "~/a"});
  });
};

TEST_CASE_FIXTURE(stuttering_game, "a trace has verdicts, driver calls and sampled stacks") {
  for (const read_trace& trace : traces_of(path)) {
    const rows slow = slices_with(trace, "{usual ms=12.001}");
    REQUIRE(slow.size() == 3);
    CHECK(
        slow[0].starts_with("348029000 37001000 0 compiling shaders in glLinkProgram, from load"));
    CHECK(slow[1].starts_with("613049000 52001000 0 work in mark (mark.cpp:12), from collect"));
    CHECK_CONTAINS(slow[1], "{cause=cpu_bound} {frame=50}");
    CHECK_CONTAINS(slow[2], "{why=reading ~/a for about 34 ms in stream (stream.cpp:12)\n");
    check_rows(slices_with(trace, " blocked {first"),
               {"893069000 46001000 0 blocked {first frame=70} {last frame=70}"});
    check_rows(slices_with(trace, "{kind=compile}"),
               {"348029000 25000000 0 glLinkProgram {kind=compile} {object=water} {tid=700}"});
    const rows all = slices_with(trace, ": ");
    for (const char* slice :
         {"613049000 40000000 1 collect", "613049000 40000000 2 mark", "613049000 8000000 0 worker",
          "907069000 20000000 3 [asleep in read on ~/a]"}) {
      CHECK_MESSAGE(std::ranges::count(all, slice) == 1, slice);
    }
  }
  CHECK_CONTAINS(export_as("csv", path),
                 "\ndriver_call,\"glLinkProgram\",,700,,,348029000,25000000,,,1,,,\"compile\"\n");
}

TEST_CASE_FIXTURE(stuttering_game, "folded stacks weigh each stack by its time in the range") {
  CHECK(export_as("folded", path + " --from 50 --to 50") ==
        "sampled microseconds of app;game;main;collect;mark 40000\n"
        "sampled microseconds of app;game;main;limit;clock_nanosleep;[asleep in clock_nanosleep] "
        "4000\n"
        "sampled microseconds of app;game;main;simulate;compute 8000\n"
        "sampled microseconds of app;loader;worker;odd\\x3bname\\x0a 8000\n");
  const std::string whole = export_as("folded", path);
  CHECK_CONTAINS(whole, ";game;main;simulate;compute 800000\n");
  CHECK_CONTAINS(whole, ";game;main;stream;read;[asleep in read on ~/a] 20000\n");
}

TEST_CASE_FIXTURE(stuttering_game,
                  "the table of frames has each one's times, verdict and culprit") {
  std::vector<named_cells> table = table_of("frames", path);
  REQUIRE(table.size() == 100);
  CHECK(table[49] == named_cells{{"frame", "50"},
                                 {"begin_ns", "613049000"},
                                 {"time_ns", "52001000"},
                                 {"usual_ns", "12001000"},
                                 {"cpu_ns", "48000000"},
                                 {"gpu_ns", ""},
                                 {"gpu_quality", ""},
                                 {"slow", "1"},
                                 {"pause", "0"},
                                 {"verdict", "cpu_bound"},
                                 {"culprit",
                                  "work in mark (mark.cpp:12), from collect "
                                  "(collect.cpp:12), from main (main.cpp:12)"},
                                 {"function", "mark"},
                                 {"process", "app"}});
  CHECK(table[69]["verdict"] == "blocked");
  CHECK((table[9]["slow"] == "0" && table[9]["culprit"].empty()));
  CHECK(table[99]["cpu_ns"].empty());  // No later boundary says how long its thread ran.

  table = table_of("frames", path + " --from 40 --to 60");
  REQUIRE(table.size() == 21);
  CHECK((table[10]["frame"] == "50" && table[10]["begin_ns"] == "613049000"));
}

TEST_CASE("a frame with no known end has only empty figures, and a simulation says what it is") {
  crafted_capture made{"game", /*simulated=*/true};
  add_swaps(made, frame_stream_kind::window, "window 1");
  made.close();
  CHECK(export_as("frames", made.path()).ends_with("\n4,5300,,,,,,,,,,,\"game (simulated)\"\n"));
}

TEST_CASE_FIXTURE(stuttering_game, "each new format replaces its own kind, and needs its data") {
  const scratch_folder folder;
  for (const std::string output : {" -o a.folded", " -o a.csv --format frames"}) {
    const std::string line = detail::concat("gputap export ", path, output);
    CHECK(shell(folder, detail::concat(line, " && ", line)).status == 0);
  }
  write_file(folder / "perf.folded", "game;main 12\n");
  check_refused(folder, "gputap export -o perf.folded " + path, "it exists");

  crafted_capture empty;
  empty.close();
  const std::string kept = read_file(folder / "a.folded");
  check_refused(folder, "gputap export -o a.folded " + empty.path(), "has no stack samples");
  check_refused(folder, "gputap export -o - --format frames " + empty.path(), "has no frames");
  CHECK(read_file(folder / "a.folded") == kept);
}

TEST_CASE("the exports of captures from a real GPU agree with their reports") {
  for (const char* name :
       {"example-gles-frames", "gl-gpu-bound", "glmark2-heavy", "vulkan-gpu-bound"}) {
    const std::string path = detail::concat(GPUTAP_H100_CAPTURES, "/", name, ".gputap");
    CAPTURE(path);
    const nlohmann::json report = nlohmann::json::parse(gputap_output("report --json " + path));
    const std::string slowest = report["frames"]["slowest"].dump();
    const std::string longest_ns = report["frames"]["max_ns"].dump();
    std::vector<named_cells> table = table_of("frames", path);
    CHECK(table.size() == report["frames"]["count"]);
    std::size_t slow = 0;
    std::size_t bounds = 0;
    std::uint64_t most_gpu_ns = 0;
    for (named_cells& row : table) {
      slow += row["slow"] == "1" ? 1U : 0U;
      bounds += row["gpu_quality"] == "upper_bound" ? 1U : 0U;
      if (!row["gpu_ns"].empty())
        most_gpu_ns = std::max<std::uint64_t>(most_gpu_ns, std::stoull(row["gpu_ns"]));
      if (row["frame"] != slowest) continue;
      CHECK(row["time_ns"] == longest_ns);
      CHECK(std::ranges::count(frame_lengths(path), row["begin_ns"] + " " + longest_ns) == 1);
    }
    CHECK(slow == report["verdicts"]["slow"]);
    CHECK(bounds == report["gpu_frames"]["upper_bounds"]);
    CHECK(most_gpu_ns == report["gpu_frames"]["max_ns"]);
    const read_trace trace = read_trace::from_perfetto(export_as("pftrace", path));
    const rows frame = slices_with(trace, " frame {number=" + slowest + "}");
    REQUIRE(frame.size() == 1);
    CHECK_CONTAINS(frame[0], " " + longest_ns + " 0 frame");
    CHECK(slices_with(trace, "{usual ms=").size() == slow);
  }
}

}  // namespace
}  // namespace gputap::test
