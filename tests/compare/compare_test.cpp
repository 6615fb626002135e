// The statistics against known values, and the command on captures whose figures are known.
#include <analysis/compare/statistics.hpp>

#include <command/run_command.hpp>
#include <support/crafted_capture.hpp>

#include <nlohmann/json.hpp>

#include <random>

namespace gputap::test {
namespace {

using doctest::Approx;
using nlohmann::json;
namespace stats = detail::compare;

constexpr std::uint64_t ms = 1'000'000;

// A frame is `draw` (which holds `cull`, for 1 ms) and then 2 ms of waiting.
struct recipe {
  std::uint64_t frames = 700;
  std::uint64_t draw_ns = 8 * ms;
  std::uint64_t gpu_ns = 5 * ms;
  std::uint32_t span_flags = 0;
  std::uint64_t cold_frames = 0;  // These take 20 ms more.
  bool simulated = false;
  bool cut = false;
  std::function<void(crafted_capture&)> setup{};
  // Runs at the end of `draw`, and gives how long it took.
  std::function<std::uint64_t(crafted_capture&, std::uint64_t number, std::uint64_t now)> more{};
  std::function<bool(std::uint64_t number)> is_lost{};
  std::uint64_t idle_every = 0;  // In one of so many frames, the span also holds `idle_ns`.
  std::uint64_t idle_ns = 2 * ms;
};

void record(const std::string& path, const recipe& how) {
  crafted_capture made{"app", how.simulated};
  made.thread(701, "render");
  if (how.setup) how.setup(made);
  std::uint64_t now = 0;
  for (std::uint64_t number = 1; number <= how.frames; ++number) {
    const std::uint64_t begin = now;
    now += how.draw_ns + (number <= how.cold_frames ? 20 * ms : 0);
    if (how.is_lost && how.is_lost(number)) {
      made.gap(begin, now, 3, 0);
    } else {
      made.begin_frame(begin, number);
      const bool idles = how.idle_every != 0 && number % how.idle_every == 0;
      made.pass(begin, number, "scene",
                {begin, begin + how.gpu_ns + (idles ? how.idle_ns : 0), 0,
                 how.span_flags | (idles ? detail::span_flag::may_hold_idle : 0)});
      made.begin(begin, "draw");
      made.scope(begin, begin + ms, "cull");
      if (how.more) now += how.more(made, number, now);
      made.end(now, "draw");
      made.end_frame(now);
    }
    now += 2 * ms;
  }
  made.last_until(now + crafted_capture::length_ns);
  how.cut ? made.cut() : made.finish();
  write_file(path, read_file(made.path()));
}

struct pair_of_runs {
  pair_of_runs(const recipe& base, const recipe& next) {
    record(folder / "a", base);
    record(folder / "b", next);
  }

  outcome run(const std::string& options = "") const {
    return shell(folder, "gputap compare a b " + options);
  }

  // With its metrics also by id.
  json parsed(int status, const std::string& options = "") const {
    const outcome ran = run("--json " + options);
    REQUIRE_MESSAGE(ran.status == status, ran.err, ran.out);
    json all = json::parse(ran.out);
    for (const json& row : json(all["metrics"])) all[row["id"].get<std::string>()] = row;
    return all;
  }

  void refuses(std::string_view cause, const std::string& options = "") const {
    check_refused(folder, "gputap compare a b " + options, cause);
  }

  scratch_folder folder;
};

auto scope_every(std::uint64_t frames, const std::string& name, std::uint64_t ns) {
  return [=](crafted_capture& made, std::uint64_t number, std::uint64_t now) -> std::uint64_t {
    if (number % frames != 0) return 0;
    made.scope(now, now + ns, name);
    return ns;
  };
}

TEST_CASE("Student's t agrees with the tables") {
  CHECK(stats::student_reach(0.95, 1) == Approx(12.7062));
  CHECK(stats::student_reach(0.95, 2) == Approx(4.30265));
  CHECK(stats::student_reach(0.99, 5) == Approx(4.03214));
  CHECK(stats::student_reach(0.95, 19) == Approx(2.09302));
  CHECK(stats::student_reach(0.95, 120) == Approx(1.97993));
}

TEST_CASE("with runs as the units, the interval is the t interval of the ratio") {
  const std::array<stats::estimate, 3> base{{{99}, {100}, {101}}};
  const std::array<stats::estimate, 3> next{{{108.9}, {110}, {111.1}}};
  const stats::change found = stats::change_between(base, next, 0.95, 0);
  const double reach = 2.77645 * 0.01 * std::sqrt(2.0 / 3);
  CHECK(found.bounds.value_or(stats::interval{}).low == Approx(1.1 * std::exp(-reach) - 1));
  CHECK(found.bounds.value_or(stats::interval{}).high == Approx(1.1 * std::exp(reach) - 1));
  const stats::change floored = stats::change_between(base, next, 0.95, 0.1);
  CHECK(floored.bounds.value_or(stats::interval{}).low ==
        Approx(1.1 * std::exp(-2.09302 * 0.05 * std::sqrt(2.0 / 3)) - 1));
}

TEST_CASE("paired runs have the t interval of their differences") {
  const std::array<stats::estimate, 3> base{{{80}, {100}, {120}}};
  const std::array<stats::estimate, 3> next{{{89}, {110}, {131}}};
  CHECK(!stats::change_between(base, next, 0.95, 0).significant);
  const stats::change found =
      stats::change_between(base, next, 0.95, 0, {.is_paired = true, .by_difference = true});
  CHECK(found.significant);
  CHECK(found.most_rise == Approx(10 + 4.30265 / std::sqrt(3.0)));
}

TEST_CASE("intervals within runs cover, however alike neighbouring frames are") {
  std::mt19937_64 engine{7};
  for (const double memory : {0.0, 0.9, 0.98}) {
    const auto run = [&] {
      std::vector<double> times;
      double level = 0;
      for (int i = -200; i < 1000; ++i) {
        level = memory * level + static_cast<double>(engine() % 2001) / 1000 - 1;
        if (i >= 0) times.push_back(100 + level);
      }
      const stats::series all{std::move(times)};
      return std::array{all.mean(), all.percentile(0.5)};
    };
    std::array<int, 2> missed{};
    for (int pair = 0; pair < 200; ++pair) {
      const auto base = run();
      const auto next = run();
      for (std::size_t i = 0; i < missed.size(); ++i) {
        missed[i] += stats::change_between({&base[i], 1}, {&next[i], 1}, 0.95, 0).significant;
      }
    }
    CAPTURE(memory);
    for (const int count : missed) CHECK_MESSAGE((count >= 1 && count <= 20), count);
  }
}

TEST_CASE("a regression exits with 1, and self time explains it") {
  const pair_of_runs runs{{}, {.more = scope_every(1, "cull", ms)}};
  json all = runs.parsed(1);
  CHECK(all["verdict"] == "regression");
  CHECK(all["frame.median"]["base"] == 10 * ms);
  CHECK(all["frame.median"]["change"].get<double>() == Approx(0.1));
  CHECK(all["scope:draw"]["new"] == 9 * ms);
  CHECK(all["gpu.median"]["finding"] == "same");
  CHECK(all["base"][0]["frames"] == 629);
  REQUIRE(all["causes"].size() == 1);
  CHECK(all["causes"][0]["id"] == "scope:cull");
  CHECK(all["causes"][0]["more_ns"] == ms);
  CHECK_CONTAINS(runs.run().out, "One run of each build");
  CHECK(runs.parsed(0, "--threshold 12%")["verdict"] == "same");
  CHECK(runs.parsed(0, "--run-noise 5%")["verdict"] == "unsure");
  CHECK(runs.parsed(0, "--gate gpu.median")["verdict"] == "same");
  CHECK(runs.parsed(1, "--gate 'scope:c*' --threshold 50")["scope:cull"]["gate"] == true);
  CHECK(shell(runs.folder, "gputap compare b a").out.starts_with("Improvement"));
  CHECK(shell(runs.folder, "gputap compare a a").out.starts_with("No regression"));
  CHECK(runs.run(">/dev/full").status == 2);
}

TEST_CASE("the tail and the GPU gate by themselves") {
  json tail = pair_of_runs{{}, {.more = scope_every(14, "collect", 5 * ms)}}.parsed(1);
  CHECK(tail["frame.median"]["finding"] == "same");
  CHECK(tail["scope:collect"]["finding"] == "only_new");
  CHECK(tail["scope:collect"]["base"].is_null());
  CHECK(tail["causes"][0]["frames"] == "slowest");
  CHECK(tail["causes"][0]["more_ns"] == 5 * ms);
  CHECK(pair_of_runs{{}, {.gpu_ns = 6 * ms}}.parsed(1)["causes"][0]["id"] == "pass:scene");

  constexpr std::uint32_t whole = detail::span_flag::whole_frame;
  const recipe spanned{.gpu_ns = 6 * ms, .span_flags = whole};
  CHECK(pair_of_runs{{.span_flags = whole}, spanned}.parsed(1)["gpu.span"]["gate"] == true);
  CHECK(pair_of_runs{{}, spanned}.parsed(0)["gpu.median"]["finding"] == "only_base");
}

TEST_CASE("idle time is shown as a bound, and never gates or explains") {
  for (const std::uint32_t flags : {0U, detail::span_flag::whole_frame}) {
    const std::string id = flags == 0 ? "gpu.median" : "gpu.span";
    const pair_of_runs runs{{.span_flags = flags}, {.span_flags = flags, .idle_every = 1}};
    json all = runs.parsed(0);
    CHECK(all[id]["new"] == 7 * ms);
    CHECK((all[id]["base_is_upper_bound"] == false && all[id]["new_is_upper_bound"] == true));
    CHECK((all[id]["gate"] == false && all[id]["change"].is_null()));
    CHECK_CONTAINS(all["notes"].dump(), "GPU time is not known");
    CHECK_CONTAINS(runs.run().out, "<=7.00 ms");
    runs.refuses("only an upper bound", "--gate " + id);
  }
  json slower = pair_of_runs{{}, {.draw_ns = 10 * ms, .idle_every = 2}}.parsed(1);
  CHECK(slower["pass:scene"]["finding"] == "unknown");
  REQUIRE(slower["causes"].size() == 1);
  CHECK(slower["causes"][0]["id"] == "scope:draw");
}

TEST_CASE("a few upper bounds change no GPU figure") {
  json all = pair_of_runs{{}, {.idle_every = 25}}.parsed(0);
  CHECK(all["gpu.median"]["gate"] == true);
  for (const char* id : {"gpu.p95", "pass:scene"}) {
    CHECK(all[id]["new"].get<double>() == Approx(5e6));
  }
}

TEST_CASE("where spans hold idle time, the process's own engine time gates") {
  const auto busy = [](std::uint64_t draw_ns, std::uint64_t busy_ns, bool is_sampled = false) {
    const auto setup = [](crafted_capture& made) {
      made.counter_set({{.device = "card",
                         .name = "gpu.busy.self",
                         .kind = counter_kind::gauge,
                         .scale = 1e-6}});
    };
    const auto more = [=](crafted_capture& made, std::uint64_t number, std::uint64_t now) {
      sample share = level(busy_ns * 1'000'000 / (draw_ns + 2 * ms));
      share.estimates = is_sampled ? static_cast<std::uint32_t>(number) : 0;
      if (number % 10 == 0) made.snapshot(0, now, {share});
      return std::uint64_t{0};
    };
    return recipe{.draw_ns = draw_ns,
                  .span_flags = detail::span_flag::whole_frame,
                  .setup = setup,
                  .more = more,
                  .idle_every = 1};
  };
  json more_work = pair_of_runs{busy(8 * ms, 3 * ms), busy(8 * ms, 4 * ms)}.parsed(1);
  CHECK(more_work["gpu.engine"]["gate"] == true);
  CHECK(more_work["gpu.engine"]["new"].get<double>() == Approx(4e6));
  json faster = pair_of_runs{busy(8 * ms, 3 * ms), busy(6 * ms, 3 * ms)}.parsed(0);
  CHECK(faster["gpu.engine"]["finding"] == "same");
  json sampled =
      pair_of_runs{busy(8 * ms, 3 * ms), busy(8 * ms, 4 * ms, /*is_sampled=*/true)}.parsed(0);
  CHECK_CONTAINS(sampled["notes"].dump(), "GPU time is not known");
}

TEST_CASE("recursion counts once, and a scope that never ends gives no time") {
  const auto odd = [](crafted_capture& made, std::uint64_t number, std::uint64_t now) {
    made.scope(now - ms, now, "draw");
    if (number % 2 == 0) made.begin(now, "leak");
    return std::uint64_t{0};
  };
  json all = pair_of_runs{{}, {.more = odd}}.parsed(0);
  CHECK(all["scope:draw"]["new"] == 8 * ms);
  CHECK(all["scope:leak"]["new"].is_null());
}

TEST_CASE("the warm-up is frames, a duration or a share") {
  const pair_of_runs runs{{}, {.cold_frames = 60}};
  CHECK(runs.parsed(0)["new"][0]["warm_up_frames"] == 70);
  CHECK(runs.parsed(0, "--warm-up 60")["frame.mean"]["change"] == 0);
  CHECK(runs.parsed(0, "--warm-up 1800ms")["new"][0]["warm_up_frames"] == 60);
  CHECK(runs.parsed(0, "--warm-up 50%")["new"][0]["warm_up_frames"] == 350);
  json cold = runs.parsed(0, "--warm-up 0");
  CHECK(cold["frame.p95"]["new"] == 30 * ms);
  CHECK(cold["verdict"] == "unsure");  // One slow stretch is one piece of evidence.
  runs.refuses("shorten --warm-up", "--warm-up 1h");
}

TEST_CASE("in folders, runs are the units") {
  const scratch_folder folder;
  for (const std::uint64_t i : {0U, 1U, 2U}) {
    const std::string name = std::to_string(i) + ".gputap";
    record(folder / ("base/" + name), {.frames = 200, .draw_ns = 8 * ms + i * ms / 20});
    record(folder / ("steady/" + name), {.frames = 200, .draw_ns = 9 * ms + i * ms / 20});
    record(folder / ("noisy/" + name), {.frames = 200, .draw_ns = 8 * ms + i * ms});
  }
  write_file(folder / "base/log.txt", "not a capture");
  const outcome steady = shell(folder, "gputap compare base steady");
  CHECK(steady.status == 1);
  CHECK_CONTAINS(steady.out, "between runs");
  CHECK_CONTAINS(steady.out, "Not gated, for lack of data on one side or both: frame.p99");
  const outcome noisy = shell(folder, "gputap compare base/ noisy");
  CHECK(noisy.status == 0);
  CHECK(noisy.out.starts_with("Unsure"));
  CHECK(shell(folder, "gputap compare base steady/0.gputap").status == 1);
  check_refused(folder, "gputap compare base steady --gate frame.p99", "too little data");
  check_refused(folder, "mkdir none; gputap compare base none", "holds no .gputap file");
}

TEST_CASE("totals are per frame, gauges are levels, and what is unread is unknown") {
  const auto counting = [](std::uint64_t draw_ns, std::uint64_t faults, std::uint64_t bytes) {
    const auto setup = [](crafted_capture& made) {
      made.counter_set({{.device = "cpu", .name = "faults"},
                        {"card", "gpu.memory.self", "bytes", counter_kind::gauge},
                        {.device = "card", .name = "unread"}});
    };
    const auto more = [=](crafted_capture& made, std::uint64_t number, std::uint64_t now) {
      const std::uint64_t held = number == 400 ? 2 * bytes : bytes;
      if (number % 10 == 0) made.snapshot(0, now, {level(number * faults), level(held), {}});
      return std::uint64_t{0};
    };
    return recipe{.draw_ns = draw_ns, .setup = setup, .more = more};
  };
  const pair_of_runs runs{counting(8 * ms, 0, 1000), counting(4 * ms, 3, 1500)};
  json all = runs.parsed(0);
  CHECK(all["counter:faults"]["new"].get<double>() == Approx(3));
  CHECK(all["counter:faults"]["change"].is_null());
  CHECK(all["counter:faults"]["finding"] == "higher");
  CHECK(all["memory:gpu.memory.self"]["change"].get<double>() == Approx(0.5));
  CHECK(all["peak:gpu.memory.self"]["new"] == 3000);
  CHECK(all["counter:unread"]["finding"] == "unknown");
  CHECK(runs.parsed(1, "--gate default --gate peak:gpu.memory.self")["verdict"] == "regression");
}

TEST_CASE("lost events change no figure") {
  const auto every = [](std::uint64_t frames) {
    return recipe{.is_lost = [=](std::uint64_t number) { return number % frames == 0; }};
  };
  json few = pair_of_runs{{}, every(60)}.parsed(0);
  CHECK(few["new"][0]["lost_frames"] == 20);
  for (const json& row : few["metrics"]) CHECK_MESSAGE(row["change"] == 0, row.dump());

  const pair_of_runs many{{}, every(9)};
  many.refuses("b lost the times of");
  CHECK(many.parsed(0, "--force")["frame.p95"]["change"] == 0);

  const auto with_gaps = [](crafted_capture& made, std::uint64_t number, std::uint64_t now) {
    number % 9 == 0 ? made.gap(now - ms, now, 1, 0) : made.scope(now - ms, now, "sort");
    return std::uint64_t{0};
  };
  CHECK(pair_of_runs{{}, {.more = with_gaps}}.parsed(0)["scope:sort"]["new"] == ms);

  const auto no_ring = [](crafted_capture& made) {
    made.lose({lost_item::scope, loss_cause::no_ring, 5});
  };
  json blind = pair_of_runs{{.more = with_gaps}, {.setup = no_ring}}.parsed(0);
  CHECK(blind["scope:draw"]["new"].is_null());
  CHECK(blind["scope:sort"]["finding"] == "unknown");
}

TEST_CASE("unfit captures get a message, and --force where that makes sense") {
  const auto on = [](const char* driver) {
    return recipe{.setup = [=](crafted_capture& made) {
      made.client({.client = {driver, "0000:03:00.0", "", 1, {}, crafted_capture::pid}});
    }};
  };
  const auto counting = [](const char* device) {
    return recipe{.setup = [=](crafted_capture& made) { made.counter_set({{device, "x"}}); }};
  };
  const auto check_forcible = [](const recipe& base, const recipe& next, const char* cause) {
    const pair_of_runs runs{base, next};
    runs.refuses(cause);
    runs.refuses("--force", "--json");
    CHECK_CONTAINS(runs.parsed(0, "--force")["notes"].dump(), cause);
  };
  check_forcible(on("xe"), on("amdgpu"), "b used amdgpu at 0000:03:00.0");
  check_forcible(counting("card0"), counting("card1"), "b has counters of card1");
  check_forcible({}, {.simulated = true}, "a is real, but b is simulated");
  check_forcible({}, {.span_flags = detail::span_flag::in_software}, "b was drawn in software");
  check_forcible({.setup = [](crafted_capture& made) { made.trigger({}); }}, {}, "flight recorder");
  const auto made_of = [](const char* processor, const char* gpus) {
    return recipe{.setup = [=](crafted_capture& made) { made.hardware(processor, gpus); }};
  };
  check_forcible(made_of("A", "xe 1:2"), made_of("A", "xe 1:3"), "b had the GPU xe 1:3");
  check_forcible(made_of("A", "xe 1:2"), made_of("B", "xe 1:2"), "a ran on A, but b ran on B");
  CHECK(!contains(pair_of_runs(made_of("A", "xe"), made_of("A", "xe")).run().out, "unseen"));
  CHECK_CONTAINS(pair_of_runs(made_of("A", "xe"), {}).run().out, "they may differ unseen");
  pair_of_runs{{}, {.frames = 50}}.refuses("b has too few frames: 44", "--force");
}

TEST_CASE("a new run that crashed or drew nothing fails the gate, and says why") {
  const auto check_fails = [](const recipe& next, const std::string& reason, const char* options) {
    const pair_of_runs runs{{}, next};
    json all = runs.parsed(1, options);
    CHECK((all["verdict"] == "failed" && all["failure"]["path"] == "b"));
    CHECK(all["failure"]["reason"].get<std::string>().starts_with(reason));
    CHECK(runs.run(options).out.starts_with("Failed: in b, " + reason));
    CHECK(runs.run(options + std::string{" --markdown"}).out.starts_with("**Failed:** in b, the"));
    check_refused(runs.folder, "gputap compare b a", "b cannot be the base, since " + reason);
  };
  const auto crash = [](crafted_capture& made) { made.trigger({trigger_kind::crash, 700}); };
  check_fails({.setup = crash}, "the run crashed in frame 700", "");
  check_fails({.cut = true}, "the run crashed or was killed", "");
  check_fails({.frames = 30, .cut = true}, "the run crashed or was killed", "--from 4s");
  check_fails({.frames = 0}, "the run drew no frame", "--force");
  pair_of_runs{{.frames = 0}, {}}.refuses("GPUTAP_FRAME()");
  const pair_of_runs cut{{}, {.cut = true}};
  CHECK_CONTAINS(cut.parsed(0, "--force")["notes"].dump(), "b is unfinished or damaged");
}

TEST_CASE("bad arguments exit with 2") {
  const pair_of_runs runs{{.frames = 100}, {.frames = 100}};
  for (const char* value : {"0.05", "=-5%", "nan", "inf%", "''"}) {
    runs.refuses("not a percentage",
                 detail::concat("--threshold", value[0] == '=' ? "" : " ", value));
  }
  runs.refuses("not a length", "--warm-up 100%");
  runs.refuses("not a length", "--warm-up soon");
  runs.refuses("scope:draw", "--gate scope:drow");
  runs.refuses("hitch.time", "--gate hitches.time");
  runs.refuses("Choose one", "--json --markdown");
  check_refused(runs.folder, "gputap compare a missing", "missing");
  check_refused(runs.folder, "gputap compare a", "NEW");
}

TEST_CASE("names stay text") {
  const std::string name = "<b>|`x`\n\x1b[2J @me\xff";
  const pair_of_runs runs{{}, {.more = scope_every(1, name, ms)}};
  CHECK(runs.parsed(1)["causes"][0]["name"] == "<b>|`x`\n\x1b[2J @me\uFFFD");
  CHECK(!contains(runs.run().out, "\x1b"));
  const std::string markdown = runs.run("--markdown").out;
  CHECK_CONTAINS(markdown, R"(| \<b\>\|\`x\`)");
  for (const char* live : {"<b>", "\x1b", "@me", "`\n"}) CHECK(!contains(markdown, live));
}

}  // namespace
}  // namespace gputap::test
