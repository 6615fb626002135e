// Passes and their statistics in the report, its verdicts and page, the exports and the comparison.
#include "idle_pass.hpp"
#include "passing_app.hpp"
#include "run_command.hpp"
#include "sampled_game.hpp"

#include <analysis/diagnosis.hpp>
#include <export/trace_reader.hpp>

namespace gputap::test {
namespace {

using nlohmann::json;
namespace flag = detail::span_flag;

std::string text_at(const json& row, const char* key) {
  return row.at(key).is_null() ? "null" : row.at(key).get<std::string>();
}

json find_row(const json& rows, std::string_view name) {
  for (const json& row : rows) {
    if (text_at(row, "name") == name) return row;
  }
  return nullptr;
}

struct recorded_passes : passing_app {
  std::string run(const std::string& arguments, int status = 0) const {
    record(folder / "run.gputap");
    const outcome ran = shell(folder, "gputap " + arguments);
    CHECK_MESSAGE(ran.status == status, arguments, ": ", ran.err);
    return ran.out;
  }

  json report() const { return json::parse(run("report --json --frame 60 run.gputap")); }
  std::string words() const { return run("report run.gputap | tr -s ' \\n' ' '"); }
  json culprit() const { return report().at("frame").at("verdict").at("culprit"); }

  // "gpu_bound: lighting".
  std::string verdict() const {
    const json row = report().at("frame").at("verdict");
    return text_at(row, "cause") + ": " + text_at(row, "subject");
  }

  void make_heavier(const char* name, std::uint64_t more_ns, std::uint64_t fragments = 0) {
    in_frame_60([=](pass_plan& plan) {
      plan[name].ns += more_ns;
      if (fragments != 0) plan[name].counts[detail::statistic::fragments] = fragments;
    });
  }

  // Samples of each frame, in which another client takes that long out of frame 60.
  void see_clients(std::uint64_t taken_ns) {
    after_frame = [=](crafted_capture& made, std::uint64_t begin_ns, std::uint64_t end_ns,
                      std::uint64_t frame) {
      const std::uint64_t others_ns = frame == 60 ? taken_ns : 0;
      made.add(usage_interval{crafted_capture::start_ns + begin_ns,
                              crafted_capture::start_ns + end_ns,
                              true,
                              {{"gpu0", "gfx", "app", crafted_capture::pid, 1, true,
                                end_ns - begin_ns - ms - others_ns},
                               {"gpu0", "gfx", "encoder", 900, 2, false, others_ns}}});
    };
  }

  scratch_folder folder;
};

// ---- The report.

TEST_CASE_FIXTURE(recorded_passes, "one frame's passes are nested, and the longest come first") {
  std::string wrapper = "  submit\n";
  SUBCASE("under their labels") {}
  SUBCASE("under the app's own spans") {
    has_own_scopes = true;
    wrapper.clear();
  }
  CHECK(run("report --frame 60 run.gputap | sed -E '1,/^Its GPU passes/d; s/ +[0-9.]+ ms.*//'") ==
        wrapper + "  scene\n    lighting\n    geometry\n  shadows\n  render pass 64x64\n");
  const json passes = report().at("frame").at("passes");
  CHECK(text_at(find_row(passes, "geometry"), "parent") == "scene");
  CHECK(text_at(find_row(passes, "scene"), "parent") == "null");
}

TEST_CASE_FIXTURE(recorded_passes, "passes are listed as their labels nest, with their work") {
  const json all = report();
  std::string order;
  for (const json& row : all["gpu_passes"]) order += text_at(row, "name") + row["labels"].dump();
  CHECK(order ==
        R"(submit[]scene[]lighting["scene"]geometry["scene"]shadows[]render pass 64x64[])");
  const json scene = find_row(all["gpu_passes"], "scene");
  CHECK((scene["automatic"] == true && scene["group"] == true && scene["named_by_app"] == true));
  CHECK(scene["total_ns"] == frames * 7 * ms);
  CHECK(find_row(scene["counters"], "gpu.fragments")["mean"] == 3'000'000);
  CHECK(find_row(scene["counters"], "gpu.vertices")["sum"] == frames * 60'006);
  CHECK(find_row(all["gpu_passes"], "render pass 64x64")["named_by_app"] == false);
  CHECK(find_row(all["gpu_passes"], "submit")["automatic"] == false);
  CHECK(all["gpu_frames"]["max_ns"] == 10 * ms);

  const std::string text = run("report run.gputap");
  CHECK_CONTAINS(text, "\n    scene ");
  CHECK_CONTAINS(text, "\n      lighting ");
  CHECK_CONTAINS(words(), " lighting 120 0 480 ms 4.00 ms ");
  CHECK_CONTAINS(words(), " lighting 6 2 1,000,000 0 ");
  CHECK_CONTAINS(run("report --html - run.gputap"), "scene > lighting");
}

TEST_CASE_FIXTURE(recorded_passes, "one name under two labels has a row under each") {
  change = [](pass_plan& plan, std::uint64_t) {
    plan.passes = {{"bloom"}, {"blur", 0, {}, 1}, {"across", 2 * ms, {}, 2},
                   {"glow"},  {"blur", 0, {}, 1}, {"across", ms, {}, 2}};
  };
  const json rows = report()["gpu_passes"];
  REQUIRE(rows.size() == 7);
  CHECK(rows[3]["labels"].dump() == R"(["bloom","blur"])");
  CHECK(rows[6]["labels"].dump() == R"(["glow","blur"])");
  CHECK((rows[3]["max_ns"] == 2 * ms && rows[6]["max_ns"] == ms));
  CHECK_FALSE(contains(words(), "Mean work"));
}

TEST_CASE_FIXTURE(recorded_passes, "a count that some passes lack has a mean, and no sum") {
  in_frame_60([](pass_plan& plan) { plan["shadows"].counts.resize(2); });
  const json counters = find_row(report()["gpu_passes"], "shadows")["counters"];
  const json fragments = find_row(counters, "gpu.fragments");
  CHECK((fragments["count"] == frames && fragments["unknown"] == 1));
  CHECK((fragments["sum"].is_null() && fragments["mean"] == 500'000));
  CHECK(find_row(counters, "gpu.vertices")["unknown"] == 0);
}

TEST_CASE_FIXTURE(recorded_passes, "a short table keeps the longest passes, at any depth") {
  change = [](pass_plan& plan, std::uint64_t) {
    plan.passes = {{"crowd"}};
    for (int i = 0; i < 100; ++i)
      plan.passes.push_back({"one " + std::to_string(i), 50 * us, {}, 1});
    plan.passes.push_back({"sky", 3 * ms});
  };
  CHECK_CONTAINS(words(), " sky 120 0 360 ms ");
  CHECK_CONTAINS(words(), " more; --all shows them.");
}

TEST_CASE("labels that have no time, or that hold one another, still make a short list") {
  const scratch_folder folder;
  crafted_capture made;
  made.thread(701, "render");
  made.pass(0, 0, "submit", {0, 100, 0, flag::wrapper});
  made.passes_inside(0, {{.name = "inner", .end_ns = 10, .parent = "untimed", .depth = 1}});
  for (int i = 0; i < 500; ++i) {
    made.passes_inside(
        0, {{"a", 0, 1, flag::group, {}, "b", 1}, {"b", 0, 1, flag::group, {}, "a", 1}});
  }
  made.lose({lost_item::gpu_pass, loss_cause::untimed, 7});
  made.finish();
  const json all = json::parse(shell(folder, "gputap report --json " + made.path()).out);
  CHECK(all["gpu_passes"].size() < 150);
  CHECK(find_row(all["gpu_passes"], "untimed")["total_ns"].is_null());
  CHECK(find_row(all["gpu_passes"], "inner")["labels"].dump() == R"(["untimed"])");
  CHECK(all["lost"]["gpu_passes"] == 7);
  CHECK_CONTAINS(shell(folder, "gputap report --all " + made.path()).out, ">=10 ns");
}

TEST_CASE("counters on a span that are no statistics get a table of their own") {
  const scratch_folder folder;
  crafted_capture made;
  made.thread(701, "render");
  const std::uint32_t set = made.counter_set({{.name = "tiler.bytes", .unit = "bytes"}});
  made.pass(0, 0, "sky", {0, 100, 0, 0}, set, {{.value = 2048, .quality = quality::exact}});
  made.finish();
  const std::string text =
      shell(folder, "gputap report " + made.path() + " | tr -s ' \\n' ' '").out;
  CHECK_CONTAINS(
      text, "Measured on GPU spans count unknown sum mean min max sky tiler.bytes 1 0 2.00 KiB");
  CHECK_FALSE(contains(text, "Mean work"));
}

TEST_CASE_FIXTURE(recorded_passes, "a pass's name stays text everywhere") {
  const std::string name = "=</script>\x1b[2J\xff";
  frames = 80;
  make_heavier("lighting", 6 * ms);
  change = [=, before = change](pass_plan& plan, std::uint64_t frame) {
    before(plan, frame);
    plan["lighting"].name = name;
    plan["scene"].name = name + "!";
  };
  for (const char* form : {"report", "report --json", "report --html -", "export -o - --format csv",
                           "export -o - --format json"}) {
    const std::string out = run(form + std::string{" run.gputap"});
    CHECK_MESSAGE(out.find_first_of("\x1b\xff") == std::string::npos, form);
  }
  CHECK_FALSE(contains(run("report --html - run.gputap"), "=</script>"));
  CHECK_CONTAINS(words(), "`=</script>\\x1b[2J\\xff` grew by 6.00 ms");
}

// ---- Verdicts.

TEST_CASE_FIXTURE(recorded_passes, "a verdict names the pass that grew, and tells more work") {
  SUBCASE("in a submit") {}
  SUBCASE("in a whole frame") { wrapper_flags = flag::whole_frame; }
  SUBCASE("among the app's own measured spans") { has_own_scopes = true; }
  make_heavier("lighting", 6 * ms, 3'100'000);
  CHECK(verdict() == "gpu_bound: lighting");
  const json why = culprit();
  CHECK(text_at(why, "pass") == "lighting");
  CHECK((why["grown_ns"] == 6 * ms && why["grown_is_lower_bound"] == false));
  CHECK(text_at(why, "work") == "more");
  const json fragments = find_row(why["statistics"], "gpu.fragments");
  CHECK((fragments["value"] == 3'100'000 && fragments["typical"] == 1'000'000));
  CHECK_CONTAINS(words(), "`lighting` grew by 6.00 ms, with 3.1 times the fragments.");
  CHECK_CONTAINS(words(), "GPU time: 16.00 ms, typically 10.00 ms");
}

TEST_CASE_FIXTURE(recorded_passes, "statistics tell slower work from more work") {
  using counts = std::vector<std::uint64_t>;
  const std::tuple<counts, std::string, std::string> cases[]{
      {{6, 2, 1'050'000, 0}, "same", ", with the same work."},
      {{12, 4, 1'000'000, 0}, "same", ", with the same work."},
      {{6, 2, 500'000, 0}, "less", ", with less work."},
      {{6, 2, 1'300'000, 0}, "partly_more", ", with only 1.3 times the fragments."},
      {{60'000, 20'000, 1'000'000, 0}, "more", ", with 10000 times the vertices."},
      {{6, 2, 1'000'000, 64'000}, "more", ", with 64,000 compute invocations in place of none."},
      {{6, 2}, "null", "."},
      {{}, "null", "."}};
  for (const auto& [now, work, ending] : cases) {
    change = [given = now](pass_plan& plan, std::uint64_t frame) {
      if (frame == 60) plan["lighting"] = {"lighting", 10 * ms, given, 1};
    };
    CHECK(text_at(culprit(), "work") == work);
    CHECK_CONTAINS(words(), "`lighting` grew by 6.00 ms" + ending);
  }
}

TEST_CASE_FIXTURE(recorded_passes,
                  "a label is named if no one pass in it holds most of its growth") {
  make_heavier("lighting", 3100 * us);
  make_heavier("geometry", 2900 * us);
  CHECK(verdict() == "gpu_bound: scene");
  CHECK(culprit()["grown_ns"] == 6 * ms);
  make_heavier("lighting", 4 * ms);
  CHECK(verdict() == "gpu_bound: lighting");
}

TEST_CASE_FIXTURE(recorded_passes, "the app's name comes before a description") {
  SUBCASE("around it") {
    change = [](pass_plan& plan, std::uint64_t) { plan["lighting"].flags = 0; };
    make_heavier("lighting", 6 * ms);
    CHECK(verdict() == "gpu_bound: scene");
    CHECK_CONTAINS(words(), "in it, pass `lighting`: 10.00 ms, typically 4.00 ms");
  }
  SUBCASE("but a description will do") {
    make_heavier("render pass 64x64", 6 * ms);
    CHECK(verdict() == "gpu_bound: render pass 64x64");
  }
}

TEST_CASE_FIXTURE(recorded_passes, "a name that is new in each frame is no reason for blame") {
  std::uint64_t renamed_until = frames;
  change = [&](pass_plan& plan, std::uint64_t frame) {
    plan["shadows"].ns = 9 * ms;
    if (frame == 60 || frame <= renamed_until) plan["shadows"].name += " " + std::to_string(frame);
  };
  SUBCASE("when another pass grew") {
    make_heavier("lighting", 7 * ms);
    CHECK(verdict() == "gpu_bound: lighting");
    renamed_until = 0;
    CHECK(verdict() == "gpu_bound: lighting");
  }
  SUBCASE("when no pass grew") {
    see_clients(0);
    in_frame_60([](pass_plan& plan) { plan["scene"].gap_before_ns = 7 * ms; });
    CHECK(verdict() == "gpu_bound: submit");
  }
  SUBCASE("but growth is") {
    make_heavier("shadows 60", 7 * ms);
    CHECK(verdict() == "gpu_bound: shadows 60");
    CHECK_CONTAINS(words(), "`shadows 60` grew by at least 7.00 ms.");
  }
}

TEST_CASE_FIXTURE(recorded_passes, "a pass that only the slow frame has is named") {
  in_frame_60([](pass_plan& plan) { plan.passes.push_back({"probe", 6 * ms}); });
  CHECK(verdict() == "gpu_bound: probe");
  CHECK_CONTAINS(words(), "`probe` took 6.00 ms, and typical frames lack it.");
}

TEST_CASE_FIXTURE(recorded_passes, "one of many short passes is named, and so is their label") {
  change = [](pass_plan& plan, std::uint64_t) {
    plan.passes.clear();
    for (int i = 0; i < 100; ++i) {
      if (i == 50) plan.passes.push_back({"crowd"});
      plan.passes.push_back({"one " + std::to_string(i), 100 * us, {}, i >= 50});
    }
  };
  SUBCASE("one") {
    make_heavier("one 7", 6 * ms);
    CHECK(verdict() == "gpu_bound: one 7");
  }
  SUBCASE("their label") {
    in_frame_60([](pass_plan& plan) {
      for (planned_pass& pass : plan.passes) pass.ns += pass.depth * (120 * us);
    });
    CHECK(verdict() == "gpu_bound: crowd");
  }
  // Without --frame, the slow frame keeps only its longest passes.
  CHECK(json::parse(run("report --json run.gputap"))["worst_frames"][0]["culprit"] == culprit());
}

TEST_CASE_FIXTURE(recorded_passes, "a gap between a label's passes is not its work") {
  see_clients(0);
  in_frame_60([](pass_plan& plan) { plan["lighting"].gap_before_ns = 6 * ms; });
  CHECK(verdict() == "gpu_bound: submit");
  CHECK(culprit()["grown_ns"].is_null());
}

TEST_CASE_FIXTURE(recorded_passes, "another client's time inside a pass is not the pass's") {
  make_heavier("lighting", 6 * ms);
  see_clients(6 * ms);
  CHECK(verdict() == "other_client: encoder");
  CHECK(culprit()["pass"].is_null());
  see_clients(0);
  CHECK(verdict() == "gpu_bound: lighting");
}

TEST_CASE_FIXTURE(recorded_passes, "more work settles what only the clock could have") {
  change = [](pass_plan& plan, std::uint64_t frame) {
    plan.passes = {{"scene", (frame >= 55 && frame <= 65 ? 30 : 10) * ms, {3, 1, 1000, 0}}};
  };
  CHECK(verdict() == "inconclusive: null");
  in_frame_60([](pass_plan& plan) { plan["scene"].counts[detail::statistic::fragments] = 3000; });
  CHECK(verdict() == "gpu_bound: scene");
}

TEST_CASE_FIXTURE(recorded_passes, "a steadily GPU-bound run names its main pass") {
  CHECK(text_at(report()["verdicts"]["typical"]["culprit"], "pass") == "lighting");
  CHECK(find_row(culprit()["statistics"], "gpu.fragments")["value"] == 1'000'000);
  CHECK((culprit()["work"].is_null() && culprit()["grown_ns"].is_null()));
  change = [](pass_plan& plan, std::uint64_t) { plan["geometry"].ns = 4 * ms; };
  CHECK(verdict() == "gpu_bound: scene");
  change = [](pass_plan& plan, std::uint64_t) { plan["shadows"].ns = 9 * ms; };
  CHECK(verdict() == "gpu_bound: shadows");
}

// The thread issues "ui" slowly, and then waits for the GPU to draw the rest.
std::string pass_blamed_beside_idle_one(std::uint64_t frame, std::uint64_t more_idle_ns) {
  crafted_capture made;
  made.thread(701, "render");
  made.define({"wait for GPU", scope_role::gpu_wait});
  std::uint64_t now = 0;
  std::uint64_t running_ns = 0;
  for (std::uint64_t number = 1; number <= 100; ++number) {
    const std::uint64_t issuing_ns = 9 * ms + (number == 60 ? more_idle_ns : 0);
    const std::uint64_t issued = now + issuing_ns;
    const std::uint64_t done = issued + (number == 60 ? 22 : 10) * ms;
    made.begin_frame(now, number, running_ns, 0);
    made.pass(now, number, "whole frame", {now, done, 0, flag::whole_frame | flag::may_hold_idle});
    made.passes_inside(now, {{"ui", now, issued + 2 * ms, flag::named_by_app | flag::may_hold_idle},
                             {"lighting", issued + 2 * ms, done - 2 * ms},
                             {"bloom", done - 2 * ms, done}});
    made.scope(issued, done, "wait for GPU");
    made.end_frame(now = done);
    running_ns += issuing_ns;
  }
  made.last_until(now + ms);
  const capture file = made.finish();
  const result<detail::diagnosis> found = detail::diagnosis::of(file, {.frame = frame});
  REQUIRE(found);
  const detail::frame_verdict verdict = found->verdict(static_cast<std::size_t>(frame - 1));
  CHECK(verdict.cause == detail::frame_cause::gpu_bound);
  return verdict.culprit.pass;
}

TEST_CASE("a pass that may hold idle time is shown as a bound") {
  const scratch_folder folder;
  crafted_capture made;
  const std::string report = "gputap report " + record_idle_pass(made);
  CHECK_CONTAINS(shell(folder, report + " --frame 40 | tr -s ' '").out,
                 "ui at most 60.00 ms at most 10.00 ms -\n");
  CHECK_CONTAINS(shell(folder, report + " --frame 60").out,
                 "pass `ui`: at most 60.00 ms, typically at most 10.00 ms");
  const json frame = json::parse(shell(folder, report + " --json --frame 40").out).at("frame");
  CHECK(find_row(frame.at("passes"), "ui").at("upper_bound") == true);
  CHECK(frame.at("thread").at(0).at("upper_bound") == false);
}

TEST_CASE(
    "a span that began after its frame had ended is a bound in tables, and exact in budgets") {
  const scratch_folder folder;
  const std::string path = " '" GPUTAP_H100_CAPTURES "/gl-gpu-bound.gputap'";
  CHECK_CONTAINS(shell(folder, "gputap export --format frames -o -" + path + " | grep ^507,").out,
                 ",65045804,upper_bound,");
  const json report =
      json::parse(shell(folder, "gputap report --json --budget 'gpu.max<50ms'" + path).out);
  CHECK(report.at("gpu_frames").at("max_ns") == 65'045'804);
  CHECK(report.at("budgets").at(0).at("value") == 65'045'804);
}

TEST_CASE("a pass is not blamed for the time in which the GPU may have been idle") {
  CHECK(pass_blamed_beside_idle_one(30, 0) == "lighting");
  CHECK(pass_blamed_beside_idle_one(60, 11 * ms) == "lighting");
}

// The thread spends 40 ms more in the label "scene" of one frame. No stack means no samples.
std::string verdict_on_drawing_thread(std::string_view stack, std::uint64_t fragments,
                                      std::uint16_t flags = flag::named_by_app) {
  sampled_game game;
  const std::uint32_t set = game.made.counter_set(detail::pipeline_statistics());
  const std::string path = game.play(100, [&](std::uint64_t frame) {
    const std::uint64_t begin_ns = game.now_ns;
    game.run(4, "raster@swrast_dri.so<draw<main");
    if (frame == 60) stack.empty() ? game.run_unsampled(40) : game.run(40, stack);
    game.made.pass(
        begin_ns, frame, "whole frame",
        {begin_ns, game.now_ns, 0, flag::whole_frame | flag::may_hold_idle | flag::in_software});
    game.made.passes_inside(
        game.now_ns,
        {{"scene", begin_ns, game.now_ns, flags, {3, 1, frame == 60 ? fragments : 1000}}}, set);
  });
  const scratch_folder folder;
  const json row =
      json::parse(shell(folder, "gputap report --json " + path).out)["worst_frames"][0];
  return text_at(row, "cause") + ": " + text_at(row, "subject");
}

TEST_CASE("a pass that the thread draws itself is named only if the thread was drawing") {
  constexpr std::string_view drawing = "raster@swrast_dri.so<draw<main";
  CHECK(verdict_on_drawing_thread(drawing, 1000) == "gpu_bound: scene");
  CHECK(verdict_on_drawing_thread("", 11'000) == "gpu_bound: scene");
  CHECK(verdict_on_drawing_thread("", 1000) == "cpu_bound: null");
  CHECK(verdict_on_drawing_thread("collect_garbage<draw<main", 11'000) == "cpu_bound: null");
  CHECK(verdict_on_drawing_thread("opt@libLLVM.so<jit@swrast_dri.so<draw<main", 1000) ==
        "cpu_bound: null");
  CHECK(verdict_on_drawing_thread(drawing, 1000, flag::may_hold_idle) == "cpu_bound: null");
}

TEST_CASE("a window's passes count for the frame that its whole-frame span does") {
  crafted_capture made;
  made.thread(701, "render");
  for (std::uint64_t i = 0; i < 10; ++i) {
    made.begin_frame(i * 100, 2 * i + 1);
    made.begin_frame(i * 100 + 90, 2 * i + 2, frame_stream_kind::window, "window");
    made.end_frame(i * 100 + 92);
    made.end_frame(i * 100 + 95);
  }
  const capture file = made.finish();
  detail::frame_index_builder builder{file.info()};
  REQUIRE(file.visit(builder));
  const detail::frame_index index = builder.finish_index();
  const captured_gpu_span wrapper{
      .frame = 4, .issued_ns = crafted_capture::start_ns + 191, .whole_frame = true};
  CHECK(index.in_main_stream(wrapper).frame == 5);
  CHECK(detail::main_frame_of(index, {{.frame = 4, .issued_ns = wrapper.issued_ns}}) == 5);
}

// ---- Exports and the page.

TEST_CASE_FIXTURE(recorded_passes, "a trace nests passes in their wrapper, with their counts") {
  frames = 1;
  change = [](pass_plan& plan, std::uint64_t) {
    plan.passes = {{"scene"}, {"only", 0, {}, 1}, {"a", ms, {6}, 2}, {"b", ms, {3}, 2}};
  };
  const std::vector<std::string> wanted{": 1010000 2000000 0 submit {frame=1}",
                                        ": 1010000 2000000 1 scene {frame=1} {gpu_vertices=9}",
                                        ": 1010000 2000000 2 only {frame=1} {gpu_vertices=9}",
                                        ": 1010000 1000000 3 a {frame=1} {gpu_vertices=6}",
                                        ": 2010000 1000000 3 b {frame=1} {gpu_vertices=3}"};
  for (const read_trace& trace :
       {read_trace::from_perfetto(run("export -o - --format pftrace run.gputap")),
        read_trace::from_json(run("export -o - --format json run.gputap"))}) {
    const std::string all = detail::join(trace.slices, "\n");
    for (const std::string& slice : wanted) CHECK_CONTAINS(all, slice);
    CHECK(trace.arrow_ends == 2);
  }
  const std::string csv = run("export -o - --format csv run.gputap");
  CHECK_CONTAINS(
      csv, "\ngpu_pass,\"b\",\"render\",701,2,1,2010000,1000000,,\"GL\",,\"ns\",exact,\"only\"\n");
  CHECK_CONTAINS(
      csv, "\ngpu_counter,\"gpu.vertices\",\"render\",701,2,1,2010000,1000000,,,3,,exact,\"b\"\n");

  has_own_scopes = true;
  CHECK_CONTAINS(run("export -o - --format csv run.gputap"), ",2010000,1000000,,,3,,exact,\"b\"\n");
  CHECK_CONTAINS(
      detail::join(read_trace::from_json(run("export -o - --format json run.gputap")).slices, "\n"),
      " b {frame=1} {gpu_vertices=3}");
}

// ---- The comparison.

struct compared_passes : recorded_passes {
  compared_passes() { frames = 200; }
  void keep_as_base() const { record(folder / "base.gputap"); }
  void make_lighting_heavier() {
    change = [](pass_plan& plan, std::uint64_t) {
      plan["lighting"] = {"lighting", 10 * ms, {6, 2, 3'100'000, 0}, 1};
    };
  }
  json compared() const { return json::parse(run("compare --json base.gputap run.gputap", 1)); }
};

TEST_CASE_FIXTURE(compared_passes, "compare says which pass grew, once, with its statistics") {
  SUBCASE("in a submit") {}
  SUBCASE("in a whole frame") { wrapper_flags = flag::whole_frame | flag::may_hold_idle; }
  keep_as_base();
  make_lighting_heavier();
  json causes = compared()["causes"];
  causes.erase(std::remove_if(causes.begin(), causes.end(),
                              [](const json& row) { return text_at(row, "kind") != "pass"; }),
               causes.end());
  REQUIRE(causes.size() == 1);
  CHECK(text_at(causes[0], "id") == "pass:lighting");
  CHECK(causes[0]["more_ns"].get<double>() == doctest::Approx(6e6));
  CHECK((text_at(causes[0], "label") == "scene" && text_at(causes[0], "work") == "more"));
  const json fragments = find_row(causes[0]["statistics"], "gpu.fragments");
  CHECK((fragments["base"] == 1'000'000 && fragments["new"] == 3'100'000));
  CHECK(text_at(find_row(compared()["metrics"], "scene"), "finding") == "higher");
  CHECK_CONTAINS(run("compare base.gputap run.gputap | tr -s ' '"),
                 " lighting (GL) +6.00 ms GPU pass in scene, with 3.1 times the fragments\n");
  CHECK_CONTAINS(run("compare --threshold 100% base.gputap run.gputap"),
                 "lighting (GL) grew by 6.00 ms per frame, with 3.1 times the fragments.");
}

TEST_CASE_FIXTURE(compared_passes, "compare has the statistics of an app's own spans") {
  has_own_scopes = true;
  keep_as_base();
  change = [](pass_plan& plan, std::uint64_t) { plan["shadows"].ns += 6 * ms; };
  CHECK(text_at(find_row(compared()["causes"], "shadows"), "work") == "same");
}

TEST_CASE_FIXTURE(compared_passes, "passes that one side did not look for are not new") {
  finds_passes = false;
  keep_as_base();
  finds_passes = true;
  make_lighting_heavier();
  const json causes = compared()["causes"];
  CHECK(find_row(causes, "lighting").is_null());
  CHECK(find_row(causes, "submit")["more_ns"].get<double>() == doctest::Approx(6e6));
}

TEST_CASE_FIXTURE(compared_passes, "passes that a full ring dropped leave the others unknown") {
  keep_as_base();
  make_lighting_heavier();
  after_frame = [](crafted_capture& made, std::uint64_t, std::uint64_t, std::uint64_t frame) {
    if (frame == 1) made.lose({lost_item::gpu_pass, loss_cause::ring_full, 500});
  };
  const json metrics = compared()["metrics"];
  CHECK(find_row(metrics, "lighting")["new"].is_null());
  CHECK(text_at(find_row(metrics, "submit"), "finding") == "higher");
}

}  // namespace
}  // namespace gputap::test
