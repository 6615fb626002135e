// GPU spans, jobs and one-shot traces in the report and the CSV, and `gputap events`.
#include "gpu_captures.hpp"
#include "run_command.hpp"

#include <analysis/engines.hpp>

#include <command/layout.hpp>
#include <command/option_values.hpp>

#include <rapidcheck.h>
#include <nlohmann/json.hpp>

#include <thread>

namespace gputap::test {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;

std::string output_of(const scratch_folder& folder, const std::string& script) {
  const outcome ran = shell(folder, script);
  CHECK_MESSAGE(ran.status == 0, script, ": ", ran.err);
  return ran.out;
}

json row_named(const json& rows, std::string_view name) {
  for (const json& row : rows) {
    if (row.at("name").get<std::string>() == name) return row;
  }
  return nullptr;
}

template <class Number>
std::string raw(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// One CPU's pages: a whole one, one after a loss, a corrupt one, and a whole one.
void write_snapshot(const scratch_folder& folder) {
  const std::string root = folder / "snap/sys/kernel/tracing/";
  write_file(root + "events/header_page",
             "field: u64 timestamp; offset:0; size:8; signed:0;\n"
             "field: local_t commit; offset:8; size:8; signed:1;\n"
             "field: char data; offset:16; size:4080; signed:1;\n");
  write_file(root + "events/demo/tick/format",
             "ID: 9\nfield:void * at; offset:8; size:8; signed:1;\n"
             "field:short pair[2]; offset:16; size:4; signed:1;\n"
             "field:char text[8]; offset:20; size:8; signed:1;\n");
  const std::string record = raw(7U) + raw(9U) + raw(42) + raw(~std::uint64_t{0}) + raw(short{-1}) +
                             raw(short{2}) + std::string{"\"\x1b\xff\n\0...", 8};
  const auto page = [&](std::uint64_t time_ns, std::uint64_t commit) {
    std::string bytes = raw(time_ns) + raw(commit) + record + raw(std::uint64_t{5});
    bytes.resize(4096);
    return bytes;
  };
  write_file(root + "per_cpu/cpu1/trace_pipe_raw",
             page(10, 32) + page(20, 32 | 3U << 30) + page(30, 60'000) + page(40, 32));
}

TEST_CASE("busy time counts overlaps once, whatever the order") {
  CHECK(rc::check([](const std::vector<std::pair<std::uint8_t, std::uint8_t>>& spans) {
    detail::job_time covered;
    std::set<unsigned> moments;
    for (const auto& [begin, end] : spans) {
      covered.add(begin, end);
      for (unsigned at = begin; at < end; ++at) moments.insert(at);
    }
    RC_ASSERT(covered.total_ns() == moments.size());
  }));
  detail::job_time many;
  for (std::uint64_t i = 0; i < 10'000; ++i) many.add(3 * i, 3 * i + 2);
  CHECK(many.total_ns() == 20'000);
}

TEST_CASE("GPU time is reported by pass and by frame, with what is unknown and why") {
  const scratch_folder folder;
  record_gpu_spans(folder / "run.gputap");
  const json report = json::parse(output_of(folder, "gputap report --json run.gputap"));
  const json lighting = row_named(report["gpu_passes"], "lighting");
  CHECK(lighting["queue"].get<std::string>() == "GL");
  CHECK(lighting["count"] == 3);
  CHECK(lighting["total_ns"] == 12'000'000);
  CHECK(lighting["max_ns"] == 6'000'000);
  const json ui = row_named(report["gpu_passes"], "ui");
  CHECK(ui["unknown"] == 1);
  CHECK((ui["total_ns"].is_null() && ui["mean_ns"].is_null()));
  CHECK(ui["why_unknown"].dump() ==
        R"([{"cause":"out of queries","count":1,"remedy":"Raise `max_scopes`"}])");
  CHECK(row_named(report["gpu_passes"], "all")["whole_frame"] == true);
  const json& frames = report["gpu_frames"];
  CHECK(frames["count"] == 2);
  for (const char* key : {"unknown", "estimated", "whole_frame", "upper_bounds"})
    CHECK(frames[key] == 1);
  CHECK(frames["slowest"] == 2);
  CHECK(frames["min_ns"] == 3'000'000);
  CHECK(frames["max_ns"] == 8'500'000);
  CHECK(frames["passes"]["max_ns"] == 7'000'000);
  CHECK(report["lost"]["gpu_spans"] == 0);

  const std::string text = output_of(folder, "gputap report run.gputap | tr -s ' \\n' ' '");
  for (const char* part :
       {" all spans 2 1 <=~5.75 ms <=~3.00 ms ", " in passes 2 1 ~5.00 ms ",
        "<= includes 1 frame during", " GL scene 3 0 15.0 ms 5.00 ms ",
        " all (whole frame) 1 0 <=8.50 ms ", " ui 0 1 - - - - - ", " copy =mesh\\x1b 1 0 2.00 ms ",
        " 1 unknown: out of queries. Raise `max_scopes`."}) {
    CHECK_CONTAINS(text, part);
  }

  const std::string csv = output_of(folder, "gputap export --format csv -o - run.gputap");
  CHECK_CONTAINS(csv, "\ngpu_span,\"'=mesh\\x1b\",\"render\",");
  for (const char* end : {R"(,,2,12000000,4000000,,"GL",1900000,"ns",exact,)",
                          R"(,,2,10500000,8500000,,"GL",3e+05,"ns",upper_bound,"whole frame")",
                          R"(,,3,20200000,,,"GL",,"ns",unknown,"out of queries")"}) {
    CHECK_CONTAINS(csv, std::string{end} + "\n");
  }
}

TEST_CASE("a figure is an upper bound only if one of its spans may hold idle time") {
  namespace flag = detail::span_flag;
  const scratch_folder folder;
  crafted_capture made;
  made.thread(701, "render");
  for (std::uint64_t number = 1; number <= 2; ++number) {
    const std::uint64_t ns = 1000 * number;
    made.begin_frame(ns, number);
    made.pass(ns, number, "sky", {ns, ns + 100, 0, 0});
    if (number == 1) made.pass(ns, number, "all", {ns, ns + 300, 0, flag::whole_frame});
    if (number == 2) made.pass(ns, number, "ui", {ns + 100, ns + 700, 0, flag::may_hold_idle});
    made.end_frame(ns + 900);
  }
  made.finish();
  const json report = json::parse(output_of(folder, "gputap report --json " + made.path()));
  const json& frames = report["gpu_frames"];
  CHECK((frames["whole_frame"] == 1 && frames["upper_bounds"] == 1));
  CHECK((frames["passes"]["min_ns"] == 100 && frames["passes"]["max_ns"] == 700));
  CHECK(frames["passes"]["upper_bounds"] == 1);
  CHECK(row_named(report["gpu_passes"], "ui")["upper_bounds"] == 1);

  const std::string text = output_of(folder, "gputap report " + made.path() + " | tr -s ' '");
  for (const char* part : {" in passes 2 0 <=400 ns ", " ui 1 0 <=600 ns <=600 ns ",
                           " sky 2 0 200 ns 100 ns ", " all (whole frame) 1 0 300 ns "}) {
    CHECK_CONTAINS(text, part);
  }
  CHECK_FALSE(contains(text, "had the longest GPU time"));
  CHECK_CONTAINS(output_of(folder, "gputap export --format json -o - " + made.path()),
                 "upper bound");
}

TEST_CASE("lost GPU spans make totals lower bounds, and frames unknown") {
  const scratch_folder folder;
  const mock::gpu gpu;
  {
    const recording run{{.output = folder / "run.gputap", .clock = gpu.clock(), .max_threads = 1}};
    GPUTAP_FRAME();
    gpu_span::issue("blit", "copy").finish(gpu.now_ns(), gpu.now_ns() + 500);
    std::thread{[] { CHECK(!gpu_span::issue("blit", "copy")); }}.join();
  }
  const json report = json::parse(output_of(folder, "gputap report --json run.gputap"));
  CHECK(report["lost"]["gpu_spans"] == 1);
  CHECK(report["gpu_frames"]["unknown"] == 1);
  CHECK(report["gpu_frames"]["mean_ns"].is_null());
  const std::string text = output_of(folder, "gputap report run.gputap | tr -s ' '");
  CHECK_CONTAINS(text, " blit 1 0 >=500 ns ");
  CHECK_CONTAINS(text, "These lack 1 lost GPU span,");
}

TEST_CASE("jobs are reported by engine, as lower bounds after a loss") {
  const scratch_folder folder;
  crafted_capture made;
  crafted_jobs(made);
  const json report = json::parse(output_of(folder, "gputap report --json " + made.path()));
  CHECK(report["job_gaps"] == 1);
  const json& gfx = report["jobs"].at(1);
  CHECK(gfx["count"] == 4);
  CHECK(gfx["own"] == 3);
  CHECK(gfx["busy_ns"] == 350);
  CHECK(gfx["span"]["max_ns"] == 100);
  CHECK(gfx["queue_wait"]["mean_ns"] == 143.75);
  CHECK(report["jobs"][0]["estimated"] == 1);
  CHECK(report["jobs"][0]["queue_wait"]["mean_ns"].is_null());

  const std::string text = output_of(folder, "gputap report " + made.path() + " | tr -s ' '");
  CHECK_CONTAINS(text, "INCOMPLETE: job events were lost");
  CHECK_CONTAINS(text, " gfx >=4 >=3 0 >=350 ns 100 ns 100 ns 100 ns\n");
  CHECK_CONTAINS(text, " =copy\\x1b 1 - - -\n");

  const std::string csv = output_of(folder, "gputap export --format csv -o - " + made.path());
  CHECK_CONTAINS(csv, "\njob,\"gfx\",,555,,,350,100,,,225,\"ns\",exact,\"client 7\"\n");
  CHECK_CONTAINS(csv, "\njob,\"'=copy\\x1b\",,,,,10,20,,,,\"ns\",estimated,\n");
  CHECK_CONTAINS(csv, "\njobs_lost,,,,,,600,");
}

TEST_CASE("a one-shot trace shows each batch's counters, and what else ran") {
  const scratch_folder folder;
  record_traced_frames(folder / "run.gputap");
  const json shots = json::parse(output_of(folder, "gputap report --json run.gputap"))["one_shots"];
  REQUIRE(shots.size() == 2);
  const json shadows = row_named(shots[0]["batches"], "shadows");
  CHECK(shadows["gpu_ns"] == 4'000'000);
  CHECK(shadows["overlapped_ns"] == 1'000'000);
  CHECK(row_named(shadows["counters"], "amdgpu/depth-busy")["value"] > 0.99);
  CHECK(row_named(shadows["counters"], "amdgpu/color-busy")["value"] < 0.01);
  CHECK(shots[0]["unflagged"].at(0)["tid"] == 555);
  CHECK(shots[1]["cut"] == "timeout");
  CHECK(shots[1]["unflagged"].is_null());
  CHECK(shots[1]["batches"].at(0)["gpu_ns"].is_null());

  const std::string text = output_of(folder, "gputap report run.gputap");
  for (const char* part :
       {"One-shot trace 1 of frame 1: 12.0 ms, 1,201 polls, not cut", "1 shadows", "batch 3",
        "5 ui\\x1b[2J", "Work that was not flagged", "It timed out", "Adding `gpu_jobs`"}) {
    CHECK_CONTAINS(text, part);
  }
  for (std::string_view rest = text; !rest.empty();) {
    CHECK(command::display_width(detail::take_until(rest, '\n')) <= command::page_width);
  }

  const std::string csv = "gputap export run.gputap --format csv -o - | grep ";
  CHECK(output_of(folder, csv + "-c ^batch,") == "6\n");
  CHECK_CONTAINS(output_of(folder, csv + "^polled_counter"), "depth-busy\",,,,,11520000,480000,");
  // Steps of 32 polls in traces of 1,200 and 200, and none unknown.
  CHECK(output_of(folder, csv + "-c '^polled_counter,.amdgpu/depth-busy.*,estimated,'") == "43\n");
}

TEST_CASE("a replay prints events and losses, and carries on after a corrupt page") {
  const scratch_folder folder;
  write_snapshot(folder);
  const auto event = [](const char* time) {
    return detail::concat(R"({"time_ns":)", time, R"(,"cpu":1,"tid":42,"event":"demo/tick",)",
                          R"("fields":{"at":18446744073709551615,"pair":[-1,2],)",
                          R"("text":"\"\u001b\ufffd\n"}})", "\n");
  };
  const outcome ran = shell(folder, "gputap events --replay snap --json");
  CHECK(ran.status == 0);
  CHECK(ran.out == event("10") + "{\"time_ns\":20,\"cpu\":1,\"lost\":5}\n" + event("20") +
                       "{\"time_ns\":20,\"cpu\":1,\"lost\":null}\n" + event("40"));
  CHECK_CONTAINS(ran.err, "warning: Cannot read the trace of CPU 1: a page is corrupt");
  CHECK(output_of(folder, "gputap events --replay snap --json --duration 10ns") == event("10"));
  CHECK(output_of(folder, "gputap events --replay snap -n 1 -e 'demo/*' -e demo/none") ==
        "0.000000010 cpu 1   tid 42      demo/tick at=0xffffffffffffffff pair=[-1,2] "
        "text=\"\\\"\\x1b\\xff\\x0a\"\n");
}

TEST_CASE("events refuses what cannot work") {
  const scratch_folder folder;
  write_snapshot(folder);
  check_refused(folder, "gputap events --replay none", "replay none: No such file");
  check_refused(folder, "gputap events --replay .", "it has no events");
  check_refused(folder, "gputap events --replay snap -e demo/tock", "demo/tick");
  check_refused(folder, "gputap events --replay snap --mock game", "exclude each other");
  check_refused(folder, "gputap events --replay snap --driver xe", "Add --mock");
  check_refused(folder, "gputap events --mock game --driver amd", "amdgpu");
  check_refused(folder, "gputap events --mock game -n -1", "not a positive whole number");
  check_refused(folder, "gputap events --mock game --duration 2", "such as 2s");
  check_refused(folder,
                "gputap events --replay snap -n 1 >/dev/full 2>err; s=$?; tail -1 err >&2;"
                "exit $s",
                "No space left");
  CHECK(*command::parse_duration("", "1.5ms") == 1500us);
  for (const char* bad : {"", "s", "0s", "-1s", "1e3s", "nan", "99999h", "1..2s"}) {
    CHECK_FALSE(command::parse_duration("", bad));
  }
}

TEST_CASE("simulated events say so, and end on a count, a signal or a closed pipe") {
  const scratch_folder folder;
  for (const std::string driver : {"i915", "amdgpu", "panfrost", "msm"}) {
    const outcome ran = shell(folder, "gputap events --mock game --json -n 3 --driver " + driver);
    CHECK_MESSAGE(std::ranges::count(ran.out, '\n') == 3, driver, ": ", ran.err);
    CHECK(ran.err.starts_with("SIMULATED"));
  }
  CHECK(output_of(folder, "gputap events --mock idle --duration 1ms").starts_with("SIMULATED"));
  CHECK(output_of(folder,
                  "{ gputap events --mock idle; echo $? >rc; } | head -1 >/dev/null;"
                  "cat rc") == "0\n");
  for (const std::string signal : {"INT", "TERM", "HUP"}) {
    output_of(folder,
              "rm -f p; mkfifo p; env --default-signal gputap events --mock game >p & "
              "exec 3<p; read -r line <&3; kill -" +
                  signal + " $!; wait $!");
  }
}

}  // namespace
}  // namespace gputap::test
