// Perfetto's trace processor looks for a hitch in a real recording of the test game.
#include <export/awkward_capture.hpp>
#include <outside/trace_processor.hpp>

#include <nlohmann/json.hpp>

namespace gputap::test {
namespace {

#ifdef GAME_GL
constexpr const char* game_program = GAME_GL;
#else
constexpr const char* game_program = nullptr;
#endif

// What is found under the longest slice `frame`. Each function comes with its milliseconds.
constexpr std::string_view slowest_frame_tables = R"sql(
  union all select * from (
    with recursive
      slowest as (select ts, dur, coalesce(extract_arg(arg_set_id, 'debug.number'),
                                           extract_arg(arg_set_id, 'args.number')) as number
                    from slice where name = 'frame' order by dur desc limit 1),
      inside as (select one.* from any_slice as one, slowest
                  where one.ts < slowest.ts + slowest.dur and one.ts + one.dur > slowest.ts),
      callers(sample, site) as (
        select id, callsite_id from perf_sample, slowest
         where perf_sample.ts >= slowest.ts and perf_sample.ts < slowest.ts + dur
        union all
        select sample, parent_id from callers join stack_profile_callsite on id = site)
    select 'slowest', cast(number as int) || ' ' || dur from slowest
    union all
    select 'its time', printf('%.0f', value * 1e6)
      from counter join counter_track on counter_track.id = track_id join slowest using (ts)
     where name = 'frame time ms'
    union all
    select 'its verdict', name from inside where lane = 'verdicts'
    union all
    select 'its culprit', name from inside where lane = 'slow frames'
    union all
    select 'its cause', coalesce(extract_arg(arg_set_id, 'debug.cause'),
                                 extract_arg(arg_set_id, 'args.cause'))
      from inside where lane = 'slow frames'
    union all
    select 'its flame chart', name || ' ' || (sum(dur) / 1000000) from inside
     where lane glob 'sampled stacks of *' group by name
    union all
    select 'its samples', frame.name || ' ' || count(distinct sample)
      from callers join stack_profile_callsite as callsite on callsite.id = site
                   join stack_profile_frame as frame on frame.id = frame_id group by frame.name
    union all
    select distinct 'calls', name from placed where lane glob '*driver calls*'))sql";

// The sum of the numbers that end those rows.
double total_with(const std::vector<std::string>& rows, std::string_view function) {
  double total = 0;
  for (const std::string& row : rows) {
    if (contains(row, function)) total += std::stod(row.substr(row.rfind(' ')));
  }
  return total;
}

struct planted_hitch {
  std::int64_t frame = 0;  // As gputap counts.
  double frame_ms = 0;
};

// A busy machine adds hitches of its own, so this is the planted one that stands out most from the
// frames within `reach` of it, by the game's own clock.
planted_hitch clearest_hitch(std::string_view truth, std::int64_t reach) {
  std::map<std::int64_t, double> times_ms;
  std::vector<planted_hitch> hitches;
  while (!truth.empty()) {
    const nlohmann::json line = nlohmann::json::parse(detail::take_until(truth, '\n'));
    if (line["type"] == "frame" && line["time_ns"].is_number())
      times_ms[line["frame"].get<std::int64_t>() - 1] = line["time_ns"].get<double>() / 1e6;
    if (line["type"] == "hitch" && !line["slow_frame"].is_null()) {
      hitches.push_back({line["slow_frame"].get<std::int64_t>() - 1});
    }
  }
  REQUIRE(!hitches.empty());
  for (planted_hitch& hitch : hitches) hitch.frame_ms = times_ms.at(hitch.frame);
  return std::ranges::max(hitches, {}, [&](const planted_hitch& hitch) {
    double next_ms = 0;
    for (const auto& [frame, ms] : times_ms) {
      if (frame != hitch.frame && std::abs(frame - hitch.frame) <= reach)
        next_ms = std::max(next_ms, ms);
    }
    return hitch.frame_ms / next_ms;
  });
}

// What the report's samples give a function and all that it calls, in one frame.
double reported_ms_in(std::string_view function, const nlohmann::json& frame) {
  double ms = 0;
  for (const nlohmann::json& stack : frame["stacks"]) {
    if (contains(stack["frames"].dump(), function)) ms += stack["ns"].get<double>() / 1e6;
  }
  return ms;
}

TEST_CASE("the trace processor finds the game's slowest frame, its verdict and its stacks") {
  if (game_program == nullptr) return skip("the test game was not built");
  if (!has_trace_processor()) return;
  const scratch_folder folder;
  const std::string path = folder / "game.gputap";
  const finished_command ran = run_command({"env",
                                            "-u",
                                            "DISPLAY",
                                            "-u",
                                            "WAYLAND_DISPLAY",
                                            "LIBGL_ALWAYS_SOFTWARE=1",
                                            "LP_NUM_THREADS=1",
                                            GPUTAP_COMMAND,
                                            "record",
                                            "-o",
                                            path,
                                            "--",
                                            game_program,
                                            "--steady",
                                            "cpu",
                                            "--cause",
                                            "cpu_work",
                                            "--hitches",
                                            "6",
                                            "--truth",
                                            folder / "truth"});
  REQUIRE_MESSAGE(ran.status == 0, ran.err);

  const nlohmann::json frames =
      nlohmann::json::parse(run_command({GPUTAP_COMMAND, "report", "--json", path}).out)["frames"];
  imported_trace whole{convert(path, "pftrace"), 0, slowest_frame_tables};
  check_rows(whole["problems"], {});
  check_rows(whole["slowest"], {frames["slowest"].dump() + " " + frames["max_ns"].dump()});
  check_rows(whole["its time"], {frames["max_ns"].dump()});
  CHECK(std::ranges::count(whole["calls"], "glLinkProgram") == 1);

  constexpr std::int64_t reach = 10;
  const planted_hitch hitch = clearest_hitch(read_file(folder / "truth"), reach);
  const std::vector<std::string> range{
      "--from", std::to_string(std::max<std::int64_t>(1, hitch.frame - reach)), "--to",
      std::to_string(hitch.frame + reach)};
  // On a busy machine the hitch may well be CPU-starved, so the report says what is right.
  const nlohmann::json reported = nlohmann::json::parse(
      run_command({GPUTAP_COMMAND, "report", "--json", path, "--frame", std::to_string(hitch.frame),
                   range[0], range[1], range[2], range[3]})
          .out)["frame"];
  const nlohmann::json& culprit = reported["verdict"]["culprit"];
  const double sampled_ms = reported_ms_in("collect_garbage", reported);
  REQUIRE(sampled_ms > 0);
  for (const std::string_view format : trace_formats) {
    CAPTURE(format);
    imported_trace trace{convert(path, format, range), 0, slowest_frame_tables};
    check_rows(trace["problems"], {});
    REQUIRE(trace["slowest"].size() == 1);
    CHECK(trace["slowest"][0].starts_with(std::to_string(hitch.frame) + " "));
    CHECK(total_with(trace["slowest"], " ") / 1e6 == doctest::Approx(hitch.frame_ms).epsilon(0.2));
    CHECK(trace["its verdict"].size() == 1);
    REQUIRE(trace["its culprit"].size() == 1);
    check_rows(trace["its cause"], {reported["verdict"]["cause"].get<std::string>()});
    if (culprit.contains("function") && !culprit["function"].is_null() &&
        culprit["waited_for"].is_null())
      CHECK_CONTAINS(trace["its culprit"][0], culprit["function"].get<std::string>());
    CHECK(total_with(trace["its flame chart"], "collect_garbage") > sampled_ms / 2);
    if (format != "pftrace") continue;
    // Each of the capture's samples, of 4 ms or more, is rounded to whole milliseconds.
    CHECK(std::abs(total_with(trace["its samples"], "collect_garbage") - sampled_ms) <=
          sampled_ms / 4 + 1);
  }
}

}  // namespace
}  // namespace gputap::test
