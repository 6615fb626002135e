// What Perfetto's own trace processor makes of exported captures.
#include <gputap/measured_scope.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/sources/gpu_memory.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include <command/gpu_captures.hpp>
#include <export/awkward_capture.hpp>
#include <outside/trace_processor.hpp>
#include <support/recording.hpp>

#include <thread>

using namespace gputap;
using namespace std::chrono_literals;
using test::check_rows;
using test::crafted_capture;
using test::imported_trace;

namespace {

using rows = std::vector<std::string>;

// Calls `check` for each format, once it is known to import cleanly.
void for_each_trace(const std::string& capture_path, auto check) {
  const result<capture> opened = capture::open(capture_path);
  REQUIRE(opened);
  for (const std::string_view format : test::trace_formats) {
    CAPTURE(format);
    imported_trace trace{test::convert(capture_path, format), opened->info().begin_ns};
    check_rows(trace["problems"], {});
    check(trace);
  }
}

rows containing(const rows& all, std::string_view part) {
  rows found;
  std::copy_if(all.begin(), all.end(), std::back_inserter(found),
               [&](const std::string& row) { return test::contains(row, part); });
  return found;
}

// Empty, and the test skipped, where the example cannot run.
std::optional<test::finished_command> run_gles_example(const std::string& output, int frames,
                                                       const rows& options = {},
                                                       const std::string& driver = "llvmpipe") {
  if (std::string_view{GLES_EXAMPLE}.empty()) {
    test::skip("the OpenGL ES example was not built: it needs libegl-dev and libgles-dev");
    return std::nullopt;
  }
  rows words{"env",  "LIBGL_ALWAYS_SOFTWARE=1", "GALLIUM_DRIVER=" + driver, GLES_EXAMPLE,
             output, std::to_string(frames)};
  words.insert(words.end(), options.begin(), options.end());
  test::finished_command ran = test::run_command(words);
  if (test::contains(ran.err, "There is no OpenGL")) {
    test::skip(ran.err);
    return std::nullopt;
  }
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
  CHECK_CONTAINS(ran.out, "Drew " + std::to_string(frames) + " frames with " + driver);
  return ran;
}

// Spells a capture's scopes as the trace processor should find them, without annotations.
struct scope_lister : capture_visitor {
  const capture_info& info;
  rows scopes{};
  std::optional<captured_scope> frame{};  // The latest, which lasts until the next.

  void scope_end(const captured_scope& scope) {
    if (scope.frame == 0) return add(scope);
    if (frame) frame->end_ns = scope.begin_ns;
    finish();
    frame = scope;
  }

  void finish() {
    if (frame) add(*frame);
  }

  void add(const captured_scope& scope) {
    scopes.push_back(detail::concat(info.threads[scope.thread].name, ": ",
                                    std::to_string(scope.begin_ns - info.begin_ns), " ",
                                    std::to_string(scope.end_ns - scope.begin_ns), " ",
                                    std::to_string(scope.depth), " ", info.names[scope.name]));
  }
};

// The length of each frame's scopes and spans, by name.
struct pass_times : capture_visitor {
  const capture_info& info;
  std::map<std::string, std::vector<double>> cpu_ns{};
  std::map<std::string, std::vector<double>> gpu_ns{};

  void scope_end(const captured_scope& scope) {
    cpu_ns[info.names[scope.name]].push_back(static_cast<double>(scope.end_ns - scope.begin_ns));
  }
  void gpu_span(const captured_gpu_span& span) {
    std::vector<double>& lengths = gpu_ns[info.names[span.name]];
    lengths.push_back(static_cast<double>(span.end_ns - span.begin_ns));
    CHECK((!span.failure && !span.roughly_placed && span.frame == lengths.size()));
  }
};

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values.at(values.size() / 2);
}

void check_real_counters(imported_trace& trace, std::size_t frames) {
  const rows measured = containing(trace["slices"], " read back {page-faults=");
  CHECK(containing(measured, "} {task-clock ns=").size() == frames);
  CHECK(containing(measured, "=unknown").empty());
  std::size_t sampled = 0;
  for (const std::string_view track : {"task-clock ns/s ", "page-faults count/s "}) {
    const rows values = containing(trace["values"], track);
    sampled += values.size();
    CHECK(containing(values, " unknown").size() == 1);  // After the last interval.
    CHECK(std::any_of(values.begin(), values.end(), [](const std::string& row) {
      return detail::parse_number<double>(row.substr(row.rfind(' '))).value_or(0) > 0;
    }));
  }
  CHECK(containing(trace["values"], "frame time ms ").size() == frames + 1);
  CHECK(trace["values"].size() == sampled + 2 * frames + 1);
}

}  // namespace

TEST_CASE("the trace processor finds exactly what the OpenGL ES example did") {
  constexpr std::size_t frames = 25;
  const test::scratch_folder folder;
  const std::string path = folder / "gles.gputap";
  if (!test::has_trace_processor()) return;
  const auto ran = run_gles_example(path, frames);
  if (!ran) return;
  const result<capture> recorded = capture::open(path);
  REQUIRE(recorded);
  scope_lister listed{{}, recorded->info()};
  REQUIRE(recorded->visit(listed));
  listed.finish();
  const bool has_events = recorded->info().problems.empty();
  if (!has_events) test::skip("perf events are refused here: " + ran->err);

  for_each_trace(path, [&](imported_trace& trace) {
    check_rows(trace["process"], {recorded->info().process});
    check_rows(containing(trace["threads"], "render"),
               {"render " + std::to_string(recorded->info().pid)});
    check_rows(containing(trace["paths"], "render: "),
               {"render: load shaders x1", "render: frame x25", "render: frame > draw x25",
                "render: frame > draw > clear x25", "render: frame > draw > backdrop x25",
                "render: frame > draw > smoke x25", "render: frame > draw > finish x25",
                "render: frame > present x25", "render: frame > read back x25"});
    for (std::size_t number = 1; number <= frames; ++number) {
      const std::string annotated = " frame {number=" + std::to_string(number) + "}";
      CHECK(containing(trace["slices"], annotated).size() == 1);
    }
    CHECK(trace["lanes"].size() == 3 * frames + recorded->info().problems.size());
    for (const std::string pass : {"clear", "backdrop", "smoke"}) {
      CHECK(containing(trace["flows"], detail::concat(pass, " > ", pass, " ")).size() == frames);
    }
    rows slices = containing(trace["slices"], "render: ");
    for (std::string& row : slices) row = row.substr(0, row.find(" {"));
    check_rows(slices, listed.scopes);
    CHECK(containing(trace["values"], "triangles ").size() == frames);
    if (has_events) check_real_counters(trace, frames);
  });
}

TEST_CASE("on softpipe, GPU time is in proportion to the work, and agrees with the wall clock") {
  constexpr std::size_t frames = 200;
  const test::scratch_folder folder;
  for (const bool is_desktop : {false, true}) {
    rows options{"--side", "64"};  // So small that most passes fit between two preemptions.
    if (is_desktop) options.emplace_back("--desktop");
    const auto ran = run_gles_example(folder / "run.gputap", frames, options, "softpipe");
    if (!ran) return;
    CHECK(test::contains(ran->out, "OpenGL ES") != is_desktop);
    const result<capture> recorded = capture::open(folder / "run.gputap");
    REQUIRE(recorded);
    pass_times times{{}, recorded->info()};
    REQUIRE(recorded->visit(times));
    std::vector<double> shares;
    for (std::size_t i = 0; i < frames; ++i) {
      double gpu_ns = 0;
      for (const auto& [name, lengths] : times.gpu_ns) gpu_ns += lengths.at(i);
      shares.push_back(gpu_ns / times.cpu_ns["draw"].at(i));
    }
    const double ratio = median_of(times.gpu_ns["smoke"]) / median_of(times.gpu_ns["backdrop"]);
    MESSAGE(ran->out, "smoke / backdrop: ", ratio, ", GPU / wall: ", median_of(shares));
    CHECK((ratio > 3.2 && ratio < 4.8));
    CHECK((median_of(shares) > 0.9 && median_of(shares) < 1.1));
  }
}

TEST_CASE("the OpenGL ES example slows the frames that it is told to") {
  const test::scratch_folder folder;
  const rows options{"--spin", "5", "--sleep", "7", "--heavy", "9", "--side", "64"};
  if (!run_gles_example(folder / "run.gputap", 12, options, "softpipe")) return;
  const result<capture> recorded = capture::open(folder / "run.gputap");
  REQUIRE(recorded);
  pass_times times{{}, recorded->info()};
  REQUIRE(recorded->visit(times));
  const double normal_ns = std::ranges::min(times.cpu_ns["frame"]);
  for (const char* name : {"spin", "sleep"}) {
    REQUIRE(times.cpu_ns[name].size() == 1);
    CHECK(times.cpu_ns[name][0] > 3 * normal_ns);
  }
  for (const std::size_t frame : {5U, 7U})
    CHECK(times.cpu_ns["frame"].at(frame - 1) > 3 * normal_ns);
  CHECK(times.gpu_ns["smoke"].at(8) > 3 * normal_ns);
}

TEST_CASE("the trace processor finds GPU spans nested by queue, with arrows from their scopes") {
  if (!test::has_trace_processor()) return;
  const test::scratch_folder folder;
  test::record_gpu_spans(folder / "run.gputap");
  for_each_trace(folder / "run.gputap", [](imported_trace& trace) {
    check_rows(trace["lanes"],
               {"GPU GL 1000000 scene", "GPU GL 1000000 shadows", "GPU GL 2000000 lighting",
                "GPU GL 10500000 all", "GPU GL 11000000 scene", "GPU GL 11000000 shadows",
                "GPU GL 12000000 lighting", "GPU GL 21000000 scene", "GPU GL 21000000 shadows",
                "GPU GL 22000000 lighting", "GPU copy 15000000 =mesh\x1b",
                "GPU copy #2 16000000 texture", "GPU GL: unknown 20200000 ui: unknown"});
    check_rows(
        trace["flows"],
        {"scene > scene 1000000", "shadows > shadows 1000000", "lighting > lighting 2000000",
         "scene > scene 11000000", "shadows > shadows 11000000", "lighting > lighting 12000000",
         "scene > scene 21000000", "shadows > shadows 21000000", "lighting > lighting 22000000",
         "stream > all 10500000", "stream > =mesh\x1b 15000000", "stream > texture 16000000",
         "ui > ui: unknown 20200000"});
    for (const char* slice :
         {": 1000000 3000000 0 scene {frame=1}", ": 2000000 2000000 1 lighting {frame=1}",
          ": 11000000 1000000 2 shadows {frame=2}",
          ": 10500000 8500000 0 all {frame=2} {length=upper bound: it may hold idle time}",
          "idle time} {roughly placed=yes} {whole frame=yes}",
          " ui: unknown {frame=3} {why=out of queries}"}) {
      CHECK_CONTAINS(detail::join(trace["slices"], "\n"), slice);
    }
  });
}

TEST_CASE("the OpenGL ES example draws on when the profiler is refused") {
  const test::scratch_folder folder;
  if (const auto ran = run_gles_example(folder / "missing/gles.gputap", 2)) {
    CHECK_CONTAINS(ran->err, "missing/gles.gputap: No such file or directory");
  }
}

TEST_CASE("the trace processor finds a recording on the simulated GPU, row for row") {
  if (!test::has_trace_processor()) return;
  const test::scratch_folder folder;
  const std::string path = folder / "mock.gputap";
  const std::string hostile{"\"},=1\n\x1b[2J\\ 影\0\xff\\", 18};
  const std::string shown = "\"},=1\n\x1b[2J\\ 影\uFFFD\uFFFD\\";
  const mock::gpu gpu;
  const auto counters = share(select(perf_pmu{gpu.kernel()}, {"i915/rcs0-busy/"}));
  {
    test::recording recording{
        {.output = path, .clock = gpu.clock(), .max_threads = 1, .sample_period = 10ms}, counters};
    GPUTAP_THREAD_NAME("a \"thread\"}\xff\\");
    {
      GPUTAP_FRAME();
      GPUTAP_SCOPE_DYNAMIC(hostile);
      GPUTAP_MARK_DYNAMIC(hostile);
      GPUTAP_PLOT_DYNAMIC(hostile, 3);
      GPUTAP_STAGES(pass, "instant");
      GPUTAP_STAGE(pass, "submit");
      measurement cost;
      GPUTAP_MEASURED_SCOPE("wait", counters, cost);
      gpu.submit({.fixed = 4ms});
      gpu.advance(15ms + 1ns);
    }
    std::thread{[] { GPUTAP_SCOPE("has no ring"); }}.join();
    gpu.machine().fail({.call = mock::call::read, .target = "i915"});
    gpu.advance(30ms - 1ns);
  }

  for_each_trace(path, [&](imported_trace& trace) {
    CHECK(containing(trace["process"], " (simulated)").size() == 1);
    const std::string thread = "a \"thread\"}\uFFFD\\: ";
    check_rows(
        trace["slices"],
        {thread + "0 15000001 0 frame {number=1}", thread + "0 15000001 1 " + shown,
         thread + "0 0 2 " + shown, thread + "0 0 2 instant", thread + "0 15000001 2 submit",
         thread + "0 15000001 3 wait {i915/rcs0-busy/ ns=4000000}",
         ": 10000000 20000000 0 i915/rcs0-busy/: unknown {why=the source gave no reading}",
         ": 0 0 0 counter problem {message}", ": 45000000 0 0 scopes lost (no ring) {count=1}"});
    const std::string busy = "i915/rcs0-busy/ ns/s ";
    check_rows(trace["values"], {shown + " 0 3", busy + "0 400000000", busy + "10000000 unknown",
                                 busy + "20000000 unknown", busy + "30000000 0",
                                 busy + "40000000 0", busy + "45000000 unknown",
                                 "frame time ms 0 15.000001", "frame time ms 15000001 unknown"});
    check_rows(trace["verdicts"], {"0 15000001 inconclusive"});
  });
}

TEST_CASE("the trace processor finds lost ends, reused tids and unknown values, row for row") {
  if (!test::has_trace_processor()) return;
  crafted_capture made{"game", /*simulated=*/true};
  test::awkward_capture(made);
  for_each_trace(made.path(), [](imported_trace& trace) {
    check_rows(trace["process"], {"game (simulated)"});
    check_rows(trace["threads"], {"render 701", "successor (real tid 701) 4194304"});
    check_rows(trace["slices"], test::awkward_slices);
    check_rows(trace["values"], test::awkward_values);
  });
}

TEST_CASE("the trace processor keeps the deepest nesting that is exported") {
  if (!test::has_trace_processor()) return;
  crafted_capture made;
  test::deep_capture(made, 300);
  rows wanted{"render: 300 0 250 bottom",
              ": 1000000000 0 0 scopes left out (nested too deep) {count=50}"};
  for (int depth = 0; depth < 250; ++depth) {
    wanted.push_back(detail::concat("render: ", std::to_string(depth), " ",
                                    std::to_string(600 - 2 * depth), " ", std::to_string(depth),
                                    " level"));
  }
  for_each_trace(made.path(), [&](imported_trace& trace) { check_rows(trace["slices"], wanted); });
}

TEST_CASE("the trace processor keeps every nanosecond, and any number of marks at one time") {
  if (!test::has_trace_processor()) return;
  crafted_capture made;
  made.thread(701, "render");
  rows wanted;
  for (std::uint64_t ns = 0; ns < 1000; ++ns) {
    made.scope(ns, ns + 1, "tick");
    wanted.push_back("render: " + std::to_string(ns) + " 1 0 tick");
  }
  for (int i = 0; i < 300; ++i) made.mark(1000, "tied");
  wanted.insert(wanted.end(), 300, "render: 1000 0 0 tied");
  made.finish();
  for_each_trace(made.path(), [&](imported_trace& trace) { check_rows(trace["slices"], wanted); });
}

TEST_CASE("the trace processor finds jobs in lanes, with arrows from the innermost scope") {
  if (!test::has_trace_processor()) return;
  crafted_capture made;
  test::crafted_jobs(made);
  for_each_trace(made.path(), [](imported_trace& trace) {
    check_rows(trace["lanes"],
               {"GPU gfx 115 job", "GPU gfx 300 job", "GPU gfx #2 350 job", "GPU gfx 450 job",
                "GPU =copy\x1b 10 job", "job events lost 600 job events lost"});
    check_rows(trace["flows"], {"submit > job 115", "draw > job 300"});
    for (const char* job :
         {": 350 100 0 job {client=7} {queue wait ns=225} {tid=555}",
          ": 10 20 0 job {estimated=yes} {queue wait ns=unknown} {tid=unknown}"}) {
      CHECK_CONTAINS(detail::join(trace["slices"], "\n"), job);
    }
  });
}

TEST_CASE("the trace processor finds one-shot traces of the simulated amdgpu") {
  if (!test::has_trace_processor()) return;
  const test::scratch_folder folder;
  test::record_traced_frames(folder / "run.gputap");
  for_each_trace(folder / "run.gputap", [](imported_trace& trace) {
    check_rows(trace["flows"], {"shadows > job 0", "lighting > job 4000000",
                                "a name too long for a column > job 6000000", "bloom > job 8000000",
                                "ui\x1b[2J > job 10000000", "slow > job 20500000"});
    CHECK(containing(trace["lanes"], "one-shot traces ").size() == 2);
    CHECK(containing(trace["lanes"], "one-shot batches ").size() == 6);
    CHECK(containing(trace["lanes"], "one-shot unflagged work 100000 ").size() == 1);
    const rows lighting = containing(trace["slices"], ": 4000000 2000000 0 lighting {");
    CHECK(containing(lighting, "{amdgpu/geometry-busy (estimated)=0}").size() == 1);
    const rows depth = containing(trace["values"], "one-shot: amdgpu/depth-busy ");
    CHECK(containing(depth, " 320000 1").size() == 1);
    CHECK(containing(depth, " 6400000 0").size() == 1);
    check_rows(containing(depth, "unknown"), {"one-shot: amdgpu/depth-busy 12000000 unknown"});
  });
}

TEST_CASE("the trace processor finds GPU memory as a counter track") {
  if (!test::has_trace_processor()) return;
  const test::scratch_folder folder;
  const mock::gpu gpu{{.driver = mock::driver::msm}};
  {
    const test::recording recording{
        {.output = folder / "run.gputap", .clock = gpu.clock(), .sample_period = 10ms},
        reduce(tracefs_stream{gpu.kernel()}, gpu_memory{})};
    gpu.advance(5ms);
    const mock::buffer texture = gpu.self().allocate(1 << 20);
    gpu.advance(10ms);
  }
  for_each_trace(folder / "run.gputap", [](imported_trace& trace) {
    CHECK_CONTAINS(detail::join(containing(trace["values"], "memory"), "\n"),
                   "bytes 10000000 1048576");
  });
}

TEST_CASE("a trace that the importer only grumbles at does count as a problem") {
  if (!test::has_trace_processor()) return;
  const test::scratch_folder folder;
  // A slice's begin, in a packet with no sequence. The statistic's severity is "info".
  test::write_file(folder / "bad.pftrace", "\x0a\x06\x40\x01\x5a\x02\x48\x01");
  check_rows(imported_trace{folder / "bad.pftrace", 0}["problems"],
             {"track_event_tokenizer_errors 1"});
}
