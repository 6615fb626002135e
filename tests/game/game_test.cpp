// The test game, its judge, and the verdicts' score on Mesa's software drivers.
#include "command/run_command.hpp"
#include "game/check/tables.hpp"
#include "game/truth.hpp"

#include <regex>

namespace gputap::test {
namespace {

using game::hitch_cause;
using game::millisecond;
using game::check::json;
using game::check::score;

json verdict_of(const char* cause, const json& subject = nullptr) {
  return {{"cause", cause}, {"subject", subject}, {"slow", true}, {"time_ns", 50 * millisecond}};
}

// A hitch of 50 ms, all of it CPU time, on the thread 7.
json hitch_of(hitch_cause planted) {
  json hitch = json::parse(R"({"slow_frame": 20, "begin_ns": 0, "end_ns": 50, "cpu_ns": 50,
    "queued_ns": 0, "thread": "render", "tid": 7, "function": "game::planted", "calls": [],
    "path": null, "holder_function": "game::hold", "holder_thread": "loader", "holder_tid": 8,
    "holder_cpu_ns": 50})");
  hitch["cause"] = game::name_of(planted, game::cause_names);
  return hitch;
}

score score_of(hitch_cause planted, const json& verdict) {
  return game::check::judge(hitch_of(planted), 50.0 * millisecond, verdict);
}

TEST_CASE("each planted cause has one right verdict") {
  const std::array right{"cpu_bound", "blocked",      "gpu_bound", "gpu_bound", "cpu_starved",
                         "cpu_bound", "other_client", "blocked",   "cpu_bound", "cpu_bound",
                         "cpu_bound", "cpu_bound",    "cpu_bound", "cpu_bound"};
  static_assert(right.size() == game::cause_names.size());
  for (std::size_t i = 0; i < right.size(); ++i) {
    const auto planted = static_cast<hitch_cause>(i);
    for (const std::string cause : {"cpu_bound", "cpu_starved", "blocked", "gpu_bound",
                                    "other_client", "clocked_down", "paced"}) {
      CHECK(score_of(planted, verdict_of(cause.c_str())) ==
            (cause == right[i] ? score::right : score::wrong));
    }
    CHECK(score_of(planted, verdict_of("inconclusive")) == score::inconclusive);
    CHECK(score_of(planted, nullptr) == score::inconclusive);
  }
  CHECK(score_of(hitch_cause::readback, verdict_of("blocked", "glReadPixels")) == score::right);
}

TEST_CASE("the game's clocks say whether a driver worked or slept") {
  json hitch = hitch_of(hitch_cause::compile);
  hitch["cpu_ns"] = 10;
  CHECK(game::check::can_be_judged(hitch));
  CHECK(game::check::explains(hitch, verdict_of("blocked")));
  CHECK_FALSE(game::check::explains(hitch, verdict_of("cpu_bound")));
  hitch["queued_ns"] = 30;
  CHECK_FALSE(game::check::can_be_judged(hitch));

  CHECK_FALSE(game::check::can_be_judged(hitch_of(hitch_cause::slow_read)));
  json lock = hitch_of(hitch_cause::lock);
  lock["cpu_ns"] = 0;
  CHECK(game::check::can_be_judged(lock));
  lock["holder_cpu_ns"] = 20;
  CHECK_FALSE(game::check::can_be_judged(lock));
}

// A culprit with the planted function and thread, after a merge patch, in which null removes a key.
json culprit_with(const std::string& changes) {
  json culprit = json::parse(R"({"thread": "render", "tid": 7, "function": "game::helper",
    "stack": ["memcpy", "game::helper", "game::planted", "main"]})");
  culprit.merge_patch(json::parse(changes));
  return culprit;
}

game::check::culprit_score judged(const json& hitch, const json& culprit) {
  return game::check::judge_culprit(hitch, {{"culprit", culprit}}, "/home/ann");
}

using culprit_cases = std::vector<std::pair<std::string, score>>;

void check_culprits(const json& hitch, const culprit_cases& cases) {
  for (const auto& one : cases) {
    INFO(one.first);
    CHECK(judged(hitch, culprit_with(one.first)).outcome == one.second);
  }
}

TEST_CASE("a culprit is right if it has the planted function and thread, and nothing false") {
  const json hitch = hitch_of(hitch_cause::cpu_work);
  check_culprits(hitch, {{"{}", score::right},
                         {R"({"function": "game::planted"})", score::right},
                         {R"({"function": null, "thread": null})", score::right},
                         {R"({"function": null, "stack": null})", score::inconclusive},
                         {R"({"function": null, "stack": []})", score::inconclusive},
                         {R"({"tid": null})", score::inconclusive},
                         {R"({"stack": null})", score::wrong},
                         {R"({"stack": ["game::helper", "main"]})", score::wrong},
                         {R"({"function": "main"})", score::wrong},
                         {R"({"tid": 9})", score::wrong},
                         {R"({"tid": 9, "function": null, "stack": null})", score::wrong},
                         {R"({"thread": "worker"})", score::wrong},
                         {R"({"activity": "sleep"})", score::wrong},
                         {R"({"call": "read"})", score::wrong},
                         {R"({"path": "/a"})", score::wrong},
                         {R"({"waited_for": {"tid": 9}})", score::wrong}});
  CHECK(judged(hitch, nullptr).outcome == score::inconclusive);
  CHECK(game::check::judge_culprit(hitch, nullptr, "").outcome == score::inconclusive);
}

TEST_CASE("the planted thread's culprit may be anywhere in the chain") {
  const json hitch = hitch_of(hitch_cause::slow_job);
  json chain = json::parse(R"({"tid": 5, "activity": "lock", "stack": ["game::wait"],
                               "waited_for": {"tid": 6, "waited_for": null}})");
  CHECK(judged(hitch, chain).outcome == score::wrong);
  chain["waited_for"]["waited_for"] = culprit_with("{}");
  CHECK(judged(hitch, chain).outcome == score::right);
}

TEST_CASE("a read's activity, call and path must be true where they are given") {
  json hitch = hitch_of(hitch_cause::slow_read);
  hitch["calls"] = {"read"};
  hitch["path"] = "/home/ann/music.pak";
  const std::string whole = R"({"activity": "file", "call": "read", "path": "~/music.pak"})";
  check_culprits(hitch, {{"{}", score::right},
                         {whole, score::right},
                         {R"({"path": "/home/ann/music.pak"})", score::right},
                         {R"({"path": "~/level.pak"})", score::wrong},
                         {R"({"call": "futex"})", score::wrong},
                         {R"({"activity": "lock"})", score::wrong}});
  CHECK(judged(hitch, culprit_with(whole)).has_activity);
  CHECK(judged(hitch, culprit_with(whole)).has_path);
  CHECK_FALSE(judged(hitch, culprit_with("{}")).has_activity);
  CHECK_FALSE(judged(hitch, culprit_with("{}")).has_path);
}

TEST_CASE("a lock needs its holder, and a driver may wait only for threads of its own") {
  const std::string holder =
      R"("waited_for": {"tid": 8, "thread": "loader", "stack": ["game::hold"]})";
  check_culprits(hitch_of(hitch_cause::lock),
                 {{"{" + holder + "}", score::right},
                  {"{}", score::inconclusive},
                  {R"({"waited_for": {"tid": 8}})", score::inconclusive},
                  {R"({"stack": null, "function": null, )" + holder + "}", score::inconclusive},
                  {R"({"stack": ["game::helper"], )" + holder + "}", score::wrong},
                  {R"({"waited_for": {"tid": 9, "stack": ["game::hold"]}})", score::wrong},
                  {R"({"waited_for": {"tid": 8, "stack": ["game::other"]}})", score::wrong}});
  check_culprits(hitch_of(hitch_cause::compile),
                 {{R"({"waited_for": {"tid": 9, "stack": ["libdriver.so+0x10"]}})", score::right},
                  {"{" + holder + "}", score::wrong}});
}

TEST_CASE("a hitch that is missed or mistimed is wrong, whatever its cause") {
  for (const char* cause : {"blocked", "inconclusive"}) {
    json missed = verdict_of(cause), mistimed = verdict_of(cause);
    missed["slow"] = false;
    mistimed["time_ns"] = 25 * millisecond;
    CHECK(score_of(hitch_cause::sleep, missed) == score::wrong);
    CHECK(score_of(hitch_cause::sleep, mistimed) == score::wrong);
  }
}

TEST_CASE("the target is 95% right and 1% wrong, of the hitches that are not left out") {
  const auto passes = [](const std::array<int, 4>& counts) {
    game::check::tally all;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      for (int n = 0; n < counts[i]; ++n) all.add(static_cast<score>(i));
    }
    return all.passes();
  };
  CHECK(passes({190, 8, 2, 50}));
  CHECK_FALSE(passes({189, 11, 0, 0}));
  CHECK_FALSE(passes({197, 0, 3, 100}));
  CHECK_FALSE(passes({0, 0, 0, 5}));
}

TEST_CASE("the game finds the frame that a hitch made slow, and one that made none is left out") {
  const auto slow_frame = [](std::uint32_t longer, std::int64_t extra_ns) {
    std::vector<game::frame_times> frames(40);
    for (std::uint32_t i = 0; i < frames.size(); ++i) {
      frames[i].present_begin_ns = 10 * millisecond * i + (i + 1 >= longer ? extra_ns : 0);
    }
    return game::slow_frame_of(frames, 20).value_or(0);
  };
  CHECK(slow_frame(20, 40 * millisecond) == 20);
  CHECK(slow_frame(23, 40 * millisecond) == 23);
  CHECK(slow_frame(23, 3 * millisecond) == 0);
  CHECK(slow_frame(30, 40 * millisecond) == 0);

  json hitch = hitch_of(hitch_cause::cpu_work);
  hitch["cpu_ns"] = 45;
  CHECK(game::check::can_be_judged(hitch));
  hitch["cpu_ns"] = 20;
  CHECK_FALSE(game::check::can_be_judged(hitch));
  hitch["cause"] = "sleep";
  CHECK(game::check::can_be_judged(hitch));
  hitch["slow_frame"] = nullptr;
  CHECK_FALSE(game::check::can_be_judged(hitch));
}

TEST_CASE("a heavier pass is named only by its label, anywhere in the chain") {
  const auto named = [](const char* culprit) {
    return game::check::judge_heavier_pass({{"gpu_work", "scene"}},
                                           {{"culprit", json::parse(culprit)}});
  };
  CHECK(named(R"({"pass": "scene"})") == score::right);
  CHECK(named(R"({"pass": null, "waited_for": {"pass": "scene"}})") == score::right);
  CHECK(named(R"({"pass": "particles"})") == score::wrong);
  CHECK(named(R"({"scope": "scene"})") == score::inconclusive);
  CHECK(named("null") == score::inconclusive);
}

TEST_CASE("a pass agrees if its median error is 5% at most, and every count is exact") {
  using game::check::recorded_pass;
  const recorded_pass right{"scene",
                            0,
                            1040,
                            {{"gpu.vertices", 6},
                             {"gpu.primitives", 2},
                             {"gpu.fragments", 64},
                             {"gpu.compute_invocations", 0}}};
  // The first `changed` of 100 frames have `other` in place of the right pass.
  const auto agrees = [&](const recorded_pass& other, std::uint64_t changed, bool counts = true) {
    json truth = json::parse(R"({"name": "scene", "gpu_begin_ns": 500, "gpu_end_ns": 1500,
      "vertices": 6, "primitives": 2, "fragments": 64, "compute_invocations": 0})");
    std::vector<json> logged;
    std::vector<recorded_pass> recorded;
    for (std::uint64_t frame = 0; frame < 100; ++frame) {
      truth["frame"] = frame + 1;
      logged.push_back(truth);
      recorded.emplace_back(frame < changed ? other : right).frame = frame;
    }
    const json run{{"device", "softpipe"}, {"has_statistics", counts}};
    return game::check::compare_passes(run, logged, recorded).at(0).agrees();
  };
  CHECK(agrees({"scene", 0, 5000, right.counts}, 40));
  CHECK_FALSE(agrees({"scene", 0, 1060, right.counts}, 60));
  CHECK_FALSE(agrees({"scene", 0, 940, right.counts}, 60));
  CHECK(agrees({"other"}, 5));
  CHECK_FALSE(agrees({"other"}, 6));
  CHECK_FALSE(agrees({"scene", 0, 1000}, 1));
  CHECK(agrees({"scene", 0, 1000}, 100, false));
  for (const char* name : {"gpu.fragments", "gpu.compute_invocations"}) {
    recorded_pass miscounted = right;
    ++miscounted.counts[name];
    CHECK_FALSE(agrees(miscounted, 1));
    miscounted.counts.erase(name);
    CHECK_FALSE(agrees(miscounted, 1));
  }
}

TEST_CASE("counters are compared with nvidia-smi's for the same GPU, where it has them") {
  const json report = json::parse(R"({"counters": [
    {"name": "gpu.power", "device": "0000:0a:00.0", "intervals": {"mean": 90}},
    {"name": "gpu.memory", "device": "0000:0a:00.0", "intervals": {"mean": 3145728}},
    {"name": "gpu.memory", "device": "0000:00:02.0", "intervals": {"mean": 1}}]})");
  const auto rows = game::check::compare_counters(report,
                                                  "00000000:0A:00.0, 99, 1980, [N/A], 30, 20\n"
                                                  "00000000:0B:00.0, 0, 210, 50.5, 25, 900\n"
                                                  "00000000:0A:00.0, 97, 1980, [N/A], 31, 40\n");
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].reported == 3);
  CHECK(rows[0].vendor == 30);
}

// One thread for the renderer leaves a core to the other tests.
constexpr const char* software =
    "unset DISPLAY WAYLAND_DISPLAY; export LIBGL_ALWAYS_SOFTWARE=1 LP_NUM_THREADS=1; ";

std::optional<outcome> under_xvfb(const scratch_folder& folder, const std::string& script) {
  if (shell(folder, "command -v xvfb-run && ls /usr/share/vulkan/icd.d/lvp_icd*").status != 0) {
    skip("needs xvfb and mesa-vulkan-drivers");
    return std::nullopt;
  }
  write_file(folder / "script", script);
  return shell(folder, std::string{software} + "xvfb-run -a -s '-nolisten tcp -noreset' sh script");
}

TEST_CASE("the game runs in each shape, and record finds each of its frames") {
  const scratch_folder folder;
  std::ostringstream script;
  script
      << "play() { run=$1-$2; game=game-$1; shift 2\n"
         "  gputap record -o $run.gputap -- $game --hitches 0 --frames 10 --truth $run.jsonl $* &&"
         "  gputap report $run.gputap --json >$run.json; }\n"
         "for api in gl vulkan; do {\n";
  for (const game::check::shape& one : game::check::shapes) {
    script << "play $api " << one.name;
    for (const std::string& flag : one.flags) script << ' ' << flag;
    script << '\n';
  }
  script << "} & done; wait\n";
  const std::optional<outcome> ran = under_xvfb(folder, script.str());
  if (!ran) return;
  INFO(ran->err);
  for (const char* api : {"gl-", "vulkan-"}) {
    for (const game::check::shape& one : game::check::shapes) {
      const std::string run = folder / (api + one.name);
      CAPTURE(run);
      CHECK_CONTAINS(read_file(run + ".jsonl"), R"({"type":"frame","frame":10,)");
      CHECK(json::parse(read_file(run + ".json")).at("frames").at("count") == 10);
    }
  }
}

TEST_CASE("the checker prints a table of what it planted, and keeps its captures") {
  const scratch_folder folder;
  const std::optional<outcome> ran =
      under_xvfb(folder, "gputap-test-gpu --api vulkan --shape workers --hitches 2 --keep kept");
  if (!ran) return;
  INFO(ran->err);
  CHECK_CONTAINS(ran->out, "with perf_event_open forbidden");
  CHECK(contains(ran->out, "as user 0,") == contains(ran->out, "It stays root, since"));
  CHECK_CONTAINS(ran->out, "| Vulkan | workers | 2 |");
  CHECK_CONTAINS(ran->out, "| All | 2 |");
  CHECK_CONTAINS(ran->out, "| Culprit of |");
  CHECK_CONTAINS(read_file(folder / "kept/vulkan-workers.jsonl"), R"("type":"hitch")");
  CHECK(shell(folder, "gputap report kept/vulkan-workers.gputap").status == 0);
  // On a busy machine both hitches may be left out, and then nothing is judged.
  const int status = contains(ran->out, "That misses")  ? 1
                     : contains(ran->out, "That meets") ? 0
                                                        : 2;
  CHECK(ran->status == status);
}

// Times and verdicts are left to the test below, which has the machine to itself.
TEST_CASE("each pass has the statistics that the game knows, on softpipe and lavapipe") {
  const scratch_folder folder;
  const std::optional<outcome> ran =
      under_xvfb(folder, "gputap-test-gpu --shape passes --hitches 1");
  if (!ran) return;
  INFO(ran->out, ran->err);
  const std::regex row{R"(\| (scene|particles) \| (\d\d) of 36 \|.*\| \2 of \2[ ,])"};
  CHECK(std::distance(std::sregex_iterator{ran->out.begin(), ran->out.end(), row}, {}) == 4);
  CHECK_CONTAINS(ran->out, "| GL | softpipe | scene |");
}

// A neighbour's load on the machine adds causes that the game does not know of, so it gets a second
// try. The rules were tuned on other seeds.
TEST_CASE("causes, culprits and passes meet their targets in every shape" *
          doctest::test_suite("serial") * doctest::skip()) {
  std::optional<outcome> ran;
  const auto has_passed = [&] { return ran && ran->status == 0 && !contains(ran->out, "too few"); };
  for (int seed = 901; seed <= 902 && !has_passed(); ++seed) {
    ran = under_xvfb({}, "unset LP_NUM_THREADS; gputap-test-gpu --seed " + std::to_string(seed));
    if (!ran) return;
    std::cout << ran->out;
  }
  CHECK_MESSAGE(has_passed(), (ran ? ran->err : ""));
}

TEST_CASE("a slow read sleeps on a disk and on tmpfs, and leaves no file behind") {
  for (const std::string parent : {"/var/tmp", "/dev/shm"}) {
    const outcome ran = shell({}, std::string{software} + "export TMPDIR=$(mktemp -d -p " + parent +
                                      ") && game-gl --steady cpu --hitches 1 --cause slow_read | "
                                      "grep '\"hitch\"' && rmdir $TMPDIR");
    REQUIRE_MESSAGE(ran.status == 0, ran.err);
    const json hitch = json::parse(ran.out);
    CHECK_CONTAINS(hitch.at("path").get<std::string>(), "/music.");
    CHECK(2 * hitch.at("cpu_ns").get<std::int64_t>() <
          hitch.at("end_ns").get<std::int64_t>() - hitch.at("begin_ns").get<std::int64_t>());
  }
}

TEST_CASE("with no display, it plants every cause on softpipe and says what it cannot run") {
  const scratch_folder folder;
  std::string script = std::string{software} + "GALLIUM_DRIVER=softpipe game-gl --steady cpu " +
                       "--threads render --workers 1 --hitches " +
                       std::to_string(game::cause_names.size());
  for (const char* cause : game::cause_names) script.append(" --cause ").append(cause);
  const outcome ran = shell(folder, script);
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
  CHECK_CONTAINS(ran.out, R"("device":"softpipe")");
  CHECK_CONTAINS(ran.out, R"("surface":"pbuffer")");
  std::set<hitch_cause> planted;
  std::istringstream lines{ran.out};
  for (std::string line; std::getline(lines, line);) {
    const json record = json::parse(line);
    if (record.at("type") == "hitch" && record.at("tid") != 0) {
      planted.insert(game::check::cause_of(record));
    }
  }
  CHECK(planted.size() == game::cause_names.size());

  const outcome swap =
      shell(folder, std::string{software} + "gputap-test-gpu --api gl --shape swap");
  CHECK(swap.status == 2);
  CHECK_CONTAINS(swap.out, "Not run: gl-swap: there is no display");
}

}  // namespace
}  // namespace gputap::test
