// A one-shot trace in which nothing was flagged: its frame's passes are its batches.
#include "gpu_captures.hpp"
#include "run_command.hpp"

#include <gputap/core/pipeline_statistics.hpp>

#include <command/layout.hpp>

#include <nlohmann/json.hpp>

namespace gputap::test {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;

// Frame 2 is traced from 10 ms to 20 ms. In that time "bytes" counts one for each microsecond, and
// "load" is a level that its driver works out every 100 ms.
struct traced_frame {
  static constexpr std::uint64_t ms = 1'000'000;
  static constexpr std::uint32_t wrapper = detail::span_flag::wrapper;

  traced_frame() { made.thread(701, "render"); }

  void add_trace() {
    constexpr std::uint64_t start_ns = crafted_capture::start_ns;
    const detail::poll_row row{polled};
    std::vector<std::byte> rows(101 * row.size());
    for (std::size_t poll = 0; poll <= 100; ++poll) {
      const std::uint64_t time_ns = start_ns + 10 * ms + poll * 100'000;
      const std::vector<sample> now{{.value = 100 * poll, .time_ns = time_ns, .known = true},
                                    {.value = 50, .time_ns = time_ns, .known = true}};
      row.write(&rows[poll * row.size()], time_ns, now, now);
    }
    trace.begin_ns = start_ns + 10 * ms;
    trace.end_ns = start_ns + 20 * ms;
    trace.polls = {polled, rows, nullptr};
    made.add_chunk(detail::chunk_type::one_shot_part, 0, detail::encode_one_shot(trace));
    made.add_chunk(detail::chunk_type::one_shot, polled_set, {});
  }

  // The frames on either side have passes too.
  void add_passes() {
    constexpr std::uint16_t group = detail::span_flag::named_by_app | detail::span_flag::group;
    made.pass(1 * ms, 1, "submit", {2 * ms, 11 * ms, 0, wrapper});
    made.passes_inside(12 * ms, {{"earlier", 2 * ms, 11 * ms}});
    made.pass(12 * ms, 2, "submit", {12 * ms, 19 * ms, 0, wrapper});
    made.passes_inside(
        30 * ms,
        {{.name = "shadows", .begin_ns = 12 * ms, .end_ns = 14 * ms, .counts{36, 12, 500}},
         {"post", 14 * ms, 19 * ms, group},
         {"blur\x1b", 14 * ms, 18 * ms, 0, {3, 1, 4096}, "post", 1},
         {"copy", 18 * ms + 10, 18 * ms + 20, 0, {}, "post", 1}},
        statistics_set);
    made.pass(31 * ms, 3, "submit", {32 * ms, 33 * ms, 0, wrapper});
    made.passes_inside(40 * ms, {{"later", 32 * ms, 33 * ms}});
  }

  std::string run(const std::string& words) const {
    return output_of(folder, detail::concat("gputap ", words, " ", made.path()));
  }

  json reported() {
    made.close();
    return json::parse(run("report --json"))["one_shots"].at(0);
  }

  scratch_folder folder;
  crafted_capture made;
  std::vector<counter_info> polled{
      {.name = "bytes"},
      {.name = "load", .kind = counter_kind::gauge, .sample_period_ns = 100 * ms}};
  std::uint32_t polled_set = made.counter_set(polled);
  std::uint32_t statistics_set = made.counter_set(detail::pipeline_statistics());
  one_shot_trace trace{.sequence = 1, .frame = 2};
};

json value_in(const json& batch, const char* counter) {
  for (const json& row : batch["counters"]) {
    if (row["name"] == counter) return row["value"];
  }
  return "absent";
}

TEST_CASE_FIXTURE(traced_frame, "a frame's passes are the batches, whichever is written first") {
  SUBCASE("the trace") {
    add_trace();
    add_passes();
  }
  SUBCASE("the passes") {
    add_passes();
    add_trace();
  }
  const json batches = reported()["batches"];
  REQUIRE(batches.size() == 3);
  CHECK(batches[0]["name"] == "shadows");
  CHECK(batches[0]["is_pass"] == true);
  CHECK(batches[0]["estimated"] == false);
  CHECK(batches[0]["begin_ns"] == 2 * ms);
  CHECK(batches[0]["gpu_ns"] == 2 * ms);
  CHECK(batches[0]["overlapped_ns"].is_null());
  CHECK(value_in(batches[0], "gpu.fragments") == 500);
  CHECK(value_in(batches[0], "bytes") == 2000);
  CHECK(value_in(batches[0], "load").is_null());
  CHECK(batches[1]["label"] == "post");
  CHECK(value_in(batches[1], "gpu.fragments") == 4096);
  CHECK(value_in(batches[1], "bytes") == 4000);
  CHECK(batches[2]["gpu_ns"] == 10);
  CHECK(value_in(batches[2], "bytes").is_null());  // It fell between two polls.
}

TEST_CASE_FIXTURE(traced_frame, "the text, the page and the exports show a trace's passes") {
  add_trace();
  add_passes();
  made.close();
  const std::string report = run("report --html run.html") + run("report");
  const std::string text = report.substr(report.rfind("One-shot trace 1"));
  for (const char* part : {"1 shadows", "2 post > blur\\x1b", "gpu.fragments", "too seldom"}) {
    CHECK_CONTAINS(text, part);
  }
  CHECK(text.find("No batch") == std::string::npos);
  for (std::string_view rest = text; !rest.empty();) {
    CHECK(command::display_width(detail::take_until(rest, '\n')) <= command::page_width);
  }
  CHECK_CONTAINS(output_of(folder, "cat run.html"), "1 shadows");

  const std::string csv = run("export --format csv -o -");
  CHECK_CONTAINS(csv, "\nbatch,\"shadows\",,701,,2,12000000,2000000,");
  CHECK_CONTAINS(csv, "\nbatch_counter,\"gpu.fragments\",,701,,2,14000000,4000000,,,4096,");
  CHECK_CONTAINS(csv, "\nbatch_counter,\"bytes\",,701,,2,14000000,4000000,,,4000,");

  run("export -o run.json");
  const json events = json::parse(output_of(folder, "cat run.json"))["traceEvents"];
  CHECK(std::ranges::count_if(events, [](const json& event) {
          const json notes = event.value("args", json::object());
          return notes.value("bytes", json{}) == 2000 &&
                 notes.value("gpu_fragments", json{}) == 500;
        }) == 1);
}

TEST_CASE_FIXTURE(traced_frame, "with no passes, the wrappers are the batches") {
  add_trace();
  constexpr std::uint32_t never_ran = static_cast<int>(gpu_span_failure::never_ran) + 1;
  made.pass(10 * ms, 2, "lost", {0, 0, never_ran, wrapper});
  made.pass(11 * ms, 2, "idle", {11 * ms, 13 * ms, 0, wrapper | detail::span_flag::may_hold_idle});
  made.pass(12 * ms, 2, "rough",
            {13 * ms, 16 * ms, 0, wrapper | detail::span_flag::roughly_placed});
  made.pass(13 * ms, 2, "late", {16 * ms, 25 * ms, 0, wrapper});
  const json batches = reported()["batches"];
  REQUIRE(batches.size() == 4);
  CHECK(batches[0]["may_hold_idle"] == true);
  CHECK(value_in(batches[0], "bytes") == 2000);
  CHECK(batches[1]["gpu_ns"] == 3 * ms);
  CHECK(value_in(batches[1], "bytes").is_null());
  CHECK(batches[2]["gpu_ns"] == 9 * ms);
  CHECK(value_in(batches[2], "bytes").is_null());  // It outlasted the polls.
  CHECK(batches[3]["gpu_ns"].is_null());
  const std::string text = run("report");
  CHECK_CONTAINS(text, "A GPU time of - is unknown: never ran");
  CHECK_CONTAINS(text, "could not be matched with the polls");
}

TEST_CASE_FIXTURE(traced_frame, "a count that is largely from a batch's edges is an upper bound") {
  add_trace();
  made.pass(11 * ms, 2, "long", {11'050'000, 15'050'000, 0, wrapper});
  made.pass(12 * ms, 2, "brief", {15'050'000, 15'450'000, 0, wrapper});
  const json batches = reported()["batches"];
  REQUIRE(batches.size() == 2);
  CHECK(value_in(batches[0], "bytes") == 4100);
  CHECK(batches[0]["counters"][0]["upper_bound"] == false);
  CHECK(value_in(batches[1], "bytes") == 500);
  CHECK(batches[1]["counters"][0]["upper_bound"] == true);
  CHECK_CONTAINS(run("report"), "<=500");
  CHECK_CONTAINS(run("export --format csv -o -"), ",500,,upper_bound,");
}

TEST_CASE_FIXTURE(traced_frame, "flagged batches are not counted again as passes") {
  trace.batches.push_back({.name = "flagged"});
  add_trace();
  add_passes();
  const json batches = reported()["batches"];
  REQUIRE(batches.size() == 1);
  CHECK(batches[0]["is_pass"] == false);
}

TEST_CASE_FIXTURE(traced_frame, "a frame's own jobs are not other work") {
  const auto job = [](std::int32_t tid, std::uint64_t begin_ns, std::uint64_t end_ns) {
    return gpu_job{.engine = "gfx",
                   .tid = tid,
                   .start_ns = crafted_capture::start_ns + begin_ns,
                   .end_ns = crafted_capture::start_ns + end_ns};
  };
  made.job({.tid = 702, .start_ns = 10, .end_ns = 20, .own = true});  // The driver's thread.
  trace.unflagged = {job(701, 2 * ms, 11 * ms), job(702, 12 * ms, 19 * ms),
                     job(555, 13 * ms, 17 * ms)};
  add_trace();
  add_passes();
  const json shot = reported();
  REQUIRE(shot["unflagged"].size() == 2);
  CHECK(shot["unflagged"][0]["tid"] == 701);
  CHECK(shot["unflagged"][1]["tid"] == 555);
  CHECK(shot["batches"].at(0)["overlapped_ns"] == 1 * ms);
  CHECK(shot["batches"].at(1)["overlapped_ns"] == 3 * ms);
}

TEST_CASE_FIXTURE(traced_frame, "a frame of very many passes cuts its trace") {
  add_trace();
  for (int submit = 0; submit < 50; ++submit) {
    made.pass(12 * ms, 2, "submit", {12 * ms, 13 * ms, 0, wrapper});
    made.passes_inside(12 * ms, {100, {"tiny", 12 * ms, 12 * ms + 10}});
  }
  const json shot = reported();
  CHECK(shot["cut"] == "overflow");
  CHECK(shot["batches"].size() == detail::traced_passes::most_batches);
}

TEST_CASE("passes that the simulated GPU runs after their frame get their own idle flags") {
  const scratch_folder folder;
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  const mock::gl_context context{gpu};
  context.make_current();
  {
    const recording run{{.output = folder / "run.gputap", .clock = gpu.clock()}};
    gl_timer timer{mock::gl_context::load};
    one_shot shot{amdgpu_idle_flags{gpu.kernel()}, {.clock = gpu.clock(), .period = 10us}};
    for (int frame = 1; frame <= 3; ++frame) {
      if (frame == 2) REQUIRE(shot.arm());
      GPUTAP_FRAME();
      GPUTAP_ONE_SHOT(shot);
      {
        GPUTAP_GL_SCOPE(timer, "shadows");
        context.submit({.fixed = 4ms * frame, .units = {.depth = 0.8}});
      }
      GPUTAP_GL_SCOPE(timer, "lighting");
      const mock::fence done = context.submit({.fixed = 10ms, .units = {.color = 0.5}});
      shot.detail_flag({}, [done] { return done.signaled(); }, detail::fence_kind::awaited);
      gpu.advance(1ms);
    }
    gpu.advance(100ms);
  }
  const json batches =
      json::parse(output_of(folder, "gputap report --json run.gputap"))["one_shots"].at(
          0)["batches"];
  REQUIRE(batches.size() == 2);
  const auto share = [&](std::size_t batch, const char* unit) {
    return doctest::Approx{value_in(batches[batch], unit).get<double>()}.epsilon(0.03);
  };
  CHECK(batches[0]["gpu_ns"] == 8'000'000);
  CHECK(batches[1]["gpu_ns"] == 10'000'000);
  CHECK(share(0, "amdgpu/depth-busy") == 0.8);
  CHECK(share(0, "amdgpu/color-busy") == 0);
  CHECK(share(1, "amdgpu/depth-busy") == 0);
  CHECK(share(1, "amdgpu/color-busy") == 0.5);
}

}  // namespace
}  // namespace gputap::test
