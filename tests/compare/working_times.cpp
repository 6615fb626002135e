// The gates that rest on the verdicts: working times and hitches, on a machine that may be busy.
#include <command/run_command.hpp>
#include <support/crafted_capture.hpp>

#include <gputap/capture/driver_calls.hpp>
#include <gputap/capture/stacks.hpp>
#include <gputap/capture/thread_snapshot.hpp>

#include <nlohmann/json.hpp>

namespace gputap::test {
namespace paced {
namespace {

using doctest::Approx;
using nlohmann::json;

constexpr std::uint64_t ms = 1'000'000;
constexpr std::uint64_t origin_ns = crafted_capture::start_ns;

// A frame of a game whose present waits until 16 ms have passed, not counting the last three.
struct frame {
  std::uint64_t physics_ns = 3 * ms;
  std::uint64_t upload_ns = 0;
  std::uint64_t worker_ns = ms;  // On another thread.
  std::uint64_t lighting_ns = 4 * ms;
  bool spins = false;  // In its present.
  std::uint64_t compile_ns = 0;
  std::uint64_t starved_ns = 0;
  std::uint64_t starved_in_present_ns = 0;
  std::uint64_t short_lived_ns = 0;  // On threads that no snapshot has.
  std::uint64_t probe_ns = 0;
  std::int32_t listed_as = 701;  // The frame's thread, in snapshots.
};

using script = std::function<frame(std::uint64_t number)>;

script always(const frame& each) {
  return [=](std::uint64_t /*number*/) { return each; };
}

script every(std::uint64_t frames, const frame& odd, const frame& usual = {}) {
  return [=](std::uint64_t number) { return number % frames == 0 ? odd : usual; };
}

class game {
 public:
  game(const script& plan, std::uint64_t started_ns) {
    made_.add(
        capture_info{.pid = crafted_capture::pid, .process = "app", .started_unix_ns = started_ns});
    made_.thread(701, "render");
    made_.define({.text = "present", .role = scope_role::present});
    made_.add(detail::code_module{"/game", "", detail::module_owner::app});
    for (std::uint32_t at = 0; const char* name : {"animate", "step_physics", "upload", "swap"}) {
      made_.add(detail::code_place{0, at, at, {{name}}});
      made_.add(detail::call_stack{{at++}});
    }
    for (std::uint64_t number = 1; number <= 400; ++number) play(number, plan(number));
    made_.last_until(now_ + crafted_capture::length_ns);
    made_.finish();
  }

  std::string bytes() const { return read_file(made_.path()); }

 private:
  void play(std::uint64_t number, const frame& one) {
    const std::uint64_t begin = now_;
    made_.begin_frame(begin, number, running_ns_, queued_ns_);
    if (number % 20 == 0) {
      made_.add(detail::thread_snapshot{
          origin_ns + begin,
          {{one.listed_as, "render", {running_ns_, queued_ns_}}, {702, "worker", {worker_ns_, 0}}},
          short_lived_ns_});
    }
    using namespace detail::span_flag;
    made_.pass(begin, number, "frame", {begin, begin + 15 * ms, 0, whole_frame | may_hold_idle});
    made_.passes_inside(begin, {{"shadows", begin, begin + ms},
                                {"lighting", begin + ms, begin + ms + one.lighting_ns}});
    run_in(0, ms);
    run_in(1, one.physics_ns);
    made_.add(detail::call_totals{
        origin_ns + now_, {{701, "glBufferSubData", detail::call_kind::upload, 9, one.upload_ns}}});
    run_in(2, one.upload_ns);
    const std::uint64_t wait_ns = begin + 16 * ms - now_;
    if (one.compile_ns != 0) {
      made_.add(detail::driver_call{701, "glLinkProgram", detail::call_kind::compile,
                                    origin_ns + now_, origin_ns + now_ + one.compile_ns});
    }
    now_ += one.compile_ns;
    running_ns_ += now_ - begin + (one.spins ? wait_ns : 0);
    queued_ns_ += one.starved_ns + one.starved_in_present_ns;
    worker_ns_ += one.worker_ns;
    short_lived_ns_ += one.short_lived_ns;
    now_ += one.starved_ns;
    made_.begin(now_, "present");
    if (one.spins) run_in(3, wait_ns);
    now_ += (one.spins ? 0 : wait_ns) + one.starved_in_present_ns;
    made_.end(now_, "present");
    made_.end_frame(now_);
    if (one.probe_ns != 0) made_.speed_probe(now_ - one.probe_ns, now_);
  }

  // With a sample for each millisecond.
  void run_in(std::uint32_t stack, std::uint64_t ns) {
    for (const std::uint64_t end = now_ + ns; now_ < end;) {
      const std::uint64_t from = std::exchange(now_, std::min(end, now_ + ms));
      made_.add(detail::stack_sample{701, "render", detail::sample_kind::running, origin_ns + from,
                                     origin_ns + now_, stack});
    }
  }

  crafted_capture made_;
  std::uint64_t now_ = 0;
  std::uint64_t running_ns_ = 0;
  std::uint64_t queued_ns_ = 0;
  std::uint64_t worker_ns_ = 0;
  std::uint64_t short_lived_ns_ = 0;
};

struct builds {
  builds() = default;
  builds(const script& base, const script& next) {
    add("base", base);
    add("new", next);
  }

  // Names fall as time goes on, so that they say nothing of the order.
  void add(const std::string& side, const script& plan) {
    ++runs;
    write_file(folder / (side + "/" + std::to_string(99 - runs) + ".gputap"),
               game{plan, runs}.bytes());
  }

  std::string text() const {
    return shell(folder, "gputap compare base new | tr -s ' \\n' ' '").out;
  }

  // With its metrics also by id.
  json parsed(int status) const {
    const outcome ran = shell(folder, "gputap compare --json base new");
    REQUIRE_MESSAGE(ran.status == status, ran.err, ran.out);
    json all = json::parse(ran.out);
    for (const json& row : json(all["metrics"])) all[row["id"].get<std::string>()] = row;
    return all;
  }

  scratch_folder folder;
  std::uint64_t runs = 0;
};

TEST_CASE("more CPU work that vsync hides is a regression, in the function that grew") {
  for (const bool spins : {false, true}) {
    const builds runs{always({.spins = spins}), always({.physics_ns = 5 * ms, .spins = spins})};
    json all = runs.parsed(1);
    CHECK(all["frame.median"]["change"] == 0);
    CHECK((all["cpu.work"]["base"] == 4 * ms && all["cpu.work"]["new"] == 6 * ms));
    CHECK(all["cpu.total"]["new"].get<double>() == Approx(7e6));
    REQUIRE(all["causes"].size() == 1);
    CHECK(all["causes"][0]["id"] == "function:step_physics");
    CHECK(all["causes"][0]["more_ns"].get<double>() == Approx(2e6));
    CHECK_CONTAINS(runs.text(), "step_physics +2.00 ms function, from samples");
  }
}

TEST_CASE("so is more work on another thread, in a driver call or in a pass") {
  json worker = builds{always({}), always({.worker_ns = 3 * ms})}.parsed(1);
  CHECK(worker["cpu.work"]["finding"] == "same");
  CHECK(worker["cpu.total"]["change"].get<double>() == Approx(0.4));

  json call = builds{always({}), always({.upload_ns = 3 * ms})}.parsed(1);
  std::map<std::string, double> grown_ns;
  for (const json& row : call["causes"]) grown_ns[row["id"]] = row["more_ns"];
  CHECK(grown_ns.size() == 2);
  CHECK(grown_ns["call:glBufferSubData"] == Approx(3e6));
  CHECK(grown_ns["function:upload"] == Approx(3e6));

  json pass = builds{always({}), always({.lighting_ns = 6 * ms})}.parsed(1);
  CHECK((pass["gpu.work"]["base"] == 5 * ms && pass["gpu.work"]["new"] == 7 * ms));
  CHECK(pass["gpu.span"]["gate"] == false);
  REQUIRE(pass["causes"].size() == 1);
  CHECK(pass["causes"][0]["id"] == "pass:lighting");
}

TEST_CASE("work that moves to short-lived threads still counts") {
  json moved = builds{always({}), always({.worker_ns = 0, .short_lived_ns = 3 * ms})}.parsed(1);
  CHECK(moved["cpu.total"]["new"].get<double>() == Approx(7e6));
  json unlisted = builds{always({}), always({.listed_as = 703})}.parsed(0);
  CHECK(unlisted["cpu.total"]["finding"] == "unknown");
}

TEST_CASE("a change of the CPU's clock speed neither makes a regression nor hides one") {
  const script usual = always({.worker_ns = 0, .probe_ns = 2000});
  const builds slower{usual, always({.physics_ns = 4 * ms, .worker_ns = 0, .probe_ns = 2500})};
  json same = slower.parsed(0);
  CHECK((same["cpu.work"]["base"] == 4 * ms && same["cpu.work"]["new"] == 4 * ms));
  CHECK(same["gpu.work"]["new"] == 5 * ms);
  CHECK_CONTAINS(slower.text(),
                 "The CPU's clock was 20% slower in the new runs, so these are scaled");

  CHECK_CONTAINS(builds(usual, usual).text(), "% passed frame.p95");
  CHECK_CONTAINS(slower.text(), "% no rise seen cpu.work");

  const auto on_faster_clock = [&](std::uint64_t physics_ns, int status) {
    builds runs;
    for (int pair = 0; pair < 3; ++pair) {
      runs.add("base", usual);
      runs.add("new", always({.physics_ns = physics_ns, .worker_ns = 0, .probe_ns = 1600}));
    }
    return runs.parsed(status)["cpu.work"];
  };
  CHECK(on_faster_clock(3 * ms + 160'000, 1)["new"].get<double>() == Approx(5.2e6));
  CHECK(on_faster_clock(3 * ms, 0)["finding"] == "unsure");  // It may be waiting for memory.
  CHECK(builds{usual, always({.worker_ns = 0})}.parsed(0)["cpu.work"]["new"] == 4 * ms);
}

TEST_CASE("work that takes as long at any clock speed is not scaled") {
  builds runs;
  for (const std::uint64_t probe_ns : {2000U, 2040U}) {
    runs.add("base", always({.probe_ns = probe_ns}));
    runs.add("new", always({.probe_ns = probe_ns - 400}));
  }
  CHECK(runs.parsed(0)["cpu.work"]["change"] == 0);
}

TEST_CASE("a rise that is a trifle beside the frame passes, however large its share") {
  const auto lit_for = [](std::uint64_t ns) { return always({.lighting_ns = ns}); };
  json trifle = builds{lit_for(1000), lit_for(70'000)}.parsed(0);
  CHECK((trifle["gpu.work"]["change"] > 0.06 && trifle["gpu.work"]["finding"] == "same"));
}

TEST_CASE("frames that waited for a CPU are set aside, and change no working time") {
  for (const frame& held_up :
       {frame{.starved_ns = 20 * ms}, frame{.starved_in_present_ns = 20 * ms}}) {
    const builds runs{always({}), every(5, held_up)};
    json all = runs.parsed(0);
    CHECK(all["verdict"] == "same");
    CHECK(all["new"][0]["frames_set_aside"] == 71);
    CHECK(all["new"][0]["share_lost_to_machine"].get<double>() == Approx(0.2).epsilon(0.01));
    CHECK((all["frame.p95"]["new"] == 16 * ms && all["cpu.work"]["new"] == 4 * ms));
    CHECK(all["hitch.time"]["new"] == 0);
    CHECK_CONTAINS(runs.text(), "The machine was busy: it took 0% of the base's time and 20% of");
  }
}

TEST_CASE("a machine that holds up every frame hides no work, and is no regression") {
  json busy = builds{always({}), always({.starved_ns = 8 * ms})}.parsed(0);
  CHECK(busy["frame.median"]["finding"] == "unsure");
  CHECK(busy["cpu.work"]["change"] == 0);
  const script more_work = always({.physics_ns = 5 * ms, .starved_ns = 8 * ms});
  CHECK(builds{always({}), more_work}.parsed(1)["cpu.work"]["finding"] == "higher");
}

TEST_CASE("on a busy machine, a slight rise counts only if the quickest frames have it too") {
  // The new runs' physics takes longer by varying amounts, except in every `spared`th frame.
  const auto compared = [](std::uint64_t least_ns, std::uint64_t spared, int status) {
    const frame usual{.starved_ns = 8 * ms};
    builds runs;
    for (std::uint64_t pair = 0; pair < 3; ++pair) {
      frame slower = usual;
      slower.physics_ns += least_ns + pair * 160'000;
      runs.add("base", always(usual));
      runs.add("new", every(spared, usual, slower));
    }
    return runs.parsed(status);
  };
  CHECK(compared(160'000, 1000, 1)["cpu.least"]["finding"] == "higher");
  json evicted = compared(160'000, 8, 0);
  CHECK((evicted["cpu.least"]["change"] == 0 && evicted["cpu.work"]["finding"] == "unsure"));
  CHECK(compared(2 * ms, 8, 1)["cpu.work"]["finding"] == "higher");
}

TEST_CASE("hitches too rare for any percentile are a regression, and a new kind is named") {
  const auto three_a_side = [](builds& runs, const script& base, const script& next) {
    for (int pair = 0; pair < 3; ++pair) {
      runs.add("base", base);
      runs.add("new", next);
    }
  };
  builds fresh;
  three_a_side(fresh, always({}), every(150, {.compile_ns = 50 * ms}));
  json all = fresh.parsed(1);
  CHECK(all["frame.p95"]["change"] == 0);
  CHECK(all["hitch.time"]["new"].get<double>() == Approx(100e6 / 359));
  REQUIRE(all["hitches"].size() == 1);
  const json hitch = all["hitches"][0];
  CHECK((hitch["is_new"] == true && hitch["call"] == "glLinkProgram"));
  CHECK(hitch["new_frames"].get<double>() == Approx(2));
  CHECK(all["causes"][0]["id"] == "call:glLinkProgram");
  CHECK_CONTAINS(fresh.text(),
                 "New: compiling shaders in glLinkProgram. It costs a run 100 ms in 2 frames.");

  builds busy;
  three_a_side(busy, every(150, {.starved_ns = 150 * ms}),
               every(150, {.compile_ns = 50 * ms, .starved_ns = 150 * ms}));
  json starved = busy.parsed(1);
  CHECK(starved["hitch.time"]["base"] == 0);
  CHECK(starved["hitch.time"]["new"].get<double>() == Approx(100e6 / 359));
  CHECK(starved["hitches"][0]["call"] == "glLinkProgram");

  builds worse;
  three_a_side(worse, every(150, {.compile_ns = 20 * ms}), every(150, {.compile_ns = 50 * ms}));
  CHECK(worse.parsed(1)["hitches"][0]["is_new"] == false);
  CHECK_CONTAINS(worse.text(), "100 ms in 2 frames, up from 40.0 ms in 2 frames.");

  builds slight;
  three_a_side(slight, always({}), every(300, {.compile_ns = 20 * ms}));
  json passed = slight.parsed(0);
  CHECK((passed["verdict"] == "same" && passed["hitches"][0]["is_new"] == true));
}

TEST_CASE("runs that took turns are paired, so a drift of the machine hides nothing") {
  const auto at_speed = [](std::uint64_t pair, std::uint64_t percent) {
    return always({.physics_ns = (3 + pair) * ms * percent / 100 + ms * (percent - 100) / 100,
                   .worker_ns = 0});
  };
  builds in_turn;
  builds apart;
  for (std::uint64_t pair = 0; pair < 3; ++pair) {
    if (pair == 1) in_turn.add("new", at_speed(pair, 110));
    in_turn.add("base", at_speed(pair, 100));
    if (pair != 1) in_turn.add("new", at_speed(pair, 110));
    apart.add("base", at_speed(pair, 100));
  }
  for (std::uint64_t pair = 0; pair < 3; ++pair) apart.add("new", at_speed(pair, 110));
  json paired = in_turn.parsed(1);
  CHECK(paired["paired"] == true);
  CHECK(paired["cpu.work"]["change"].get<double>() == Approx(0.1));
  json unpaired = apart.parsed(0);
  CHECK((unpaired["paired"] == false && unpaired["verdict"] == "unsure"));
}

}  // namespace
}  // namespace paced
}  // namespace gputap::test
