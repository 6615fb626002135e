// What the report makes of stacks and driver calls.
#include "run_command.hpp"
#include "sampled_game.hpp"

#include <gputap/capture/thread_snapshot.hpp>

#include <nlohmann/json.hpp>

#include <regex>

namespace gputap::test {
namespace {

// A game with one hitch, in frame 50.
struct hitching_game : sampled_game {
  using json = nlohmann::json;

  void hitch(const std::function<void()>& cause) {
    play(100, [&](std::uint64_t frame) {
      if (frame == 50) cause();
    });
  }

  std::string report(const std::string& arguments = "") const {
    const outcome ran = shell(scratch_folder{}, "gputap report " + made.path() + " " + arguments);
    REQUIRE_MESSAGE(ran.status == 0, ran.err);
    return ran.out;
  }

  // With each paragraph on one line.
  std::string words(const std::string& arguments = "") const {
    return std::regex_replace(report(arguments), std::regex{R"(\s+)"}, " ");
  }

  json verdict() const { return json::parse(report("--json --frame 50"))["frame"]["verdict"]; }
  json culprit() const { return verdict()["culprit"]; }
};

TEST_CASE_FIXTURE(hitching_game,
                  "the culprit is the stack that grew, though its leaf is always there") {
  hitch([&] { run(20, "compute<collect<main"); });
  CHECK(verdict()["cause"] == "cpu_bound");
  const json found = culprit();
  CHECK(found["stack"] == json{"compute", "collect", "main"});
  CHECK(found["function"] == "compute");
  CHECK(found["module"] == "game");
  CHECK(found["file"] == "~/src/compute.cpp");
  CHECK(found["line"] == 12);
  CHECK(found["activity"].is_null());
  CHECK(found["ns"] == 20 * ms);
  CHECK_CONTAINS(words(),
                 "Frame 50 took 32.00 ms (usually 12.00): running for about 20 ms in compute "
                 "(compute.cpp:12) from collect (collect.cpp:12), from main (main.cpp:12)");
}

TEST_CASE_FIXTURE(hitching_game, "a short hitch is not blamed on the work that takes longest") {
  hitch([&] { run(8, "inflate@libz.so.1<uncompress@libz.so.1<read_pack<main"); });
  CHECK(culprit()["function"] == "read_pack");
  CHECK_CONTAINS(words(), "in inflate (libz.so.1) from read_pack (read_pack.cpp:12)");
}

TEST_CASE_FIXTURE(hitching_game, "samples that cannot account for a hitch name no function") {
  SUBCASE("one may be chance") {
    hitch([&] {
      run(4, "rare<main");
      run_unsampled(2);
    });
  }
  SUBCASE("most are missing") {
    hitch([&] {
      run(12, "rare<main");
      run_unsampled(80);
    });
  }
  CHECK(verdict()["cause"] == "cpu_bound");
  CHECK(culprit().is_null());
}

TEST_CASE_FIXTURE(hitching_game, "hitches that are too short for their own samples share them") {
  const char* own = "particles<main";
  SUBCASE("and are named") {}
  SUBCASE("unless this frame's disagree") { own = "other<main"; }
  play(100, [&](std::uint64_t frame) {
    if (frame < 46 || frame > 53) return;
    run(4, frame == 50 ? own : "particles<main");
    run_unsampled(2);
  });
  if (own[0] == 'o') {
    CHECK(culprit().is_null());
  } else {
    CHECK(culprit()["function"] == "particles");
    CHECK(verdict()["note"] == "Its stack is from the samples of 8 such frames");
  }
}

TEST_CASE_FIXTURE(hitching_game, "work that grew all over is not blamed on main") {
  hitch([&] {
    for (const char* const function : {"a", "b", "c", "d", "e"})
      run(8, detail::concat(function, "<main"));
  });
  CHECK(culprit().is_null());
}

TEST_CASE_FIXTURE(hitching_game, "a library that grew through many callers goes to their caller") {
  hitch([&] {
    for (const char* const caller : {"a", "b", "c", "d", "e"})
      run(8, detail::concat("memcpy@libc.so.6<", caller, "<load<main"));
  });
  CHECK(culprit()["stack"] == json{"memcpy", "load", "main"});
}

TEST_CASE_FIXTURE(hitching_game, "code without symbols goes by its module and offset") {
  hitch([&] { run(20, "0x1a40<main"); });
  CHECK(culprit()["function"] == "game+0x1a40");
  CHECK(culprit()["file"].is_null());
  CHECK_CONTAINS(words(), "No symbols were found for game. `gputap symbolize`");
}

TEST_CASE_FIXTURE(hitching_game, "code that is in no ELF file goes by its module alone") {
  hitch([&] {
    for (const char* const offset : {"0x10", "0x2345", "0x900", "0x7000"})
      run(4, detail::concat(offset, "@game.exe"));
  });
  CHECK(culprit()["module"] == "game.exe");
  CHECK(culprit()["function"].is_null());
}

TEST_CASE_FIXTURE(hitching_game, "a driver that runs its compiler inside a draw is compiling") {
  hitch([&] {
    run(16, "0x10@libLLVM-15.so<0x20@swrast_dri.so<draw<main");
    run(12, "0x30@swrast_dri.so<0x20@swrast_dri.so<draw<main");
  });
  CHECK(culprit()["activity"] == "compile");
  CHECK(culprit()["function"] == "draw");
  CHECK(culprit()["call"].is_null());
}

TEST_CASE_FIXTURE(hitching_game, "driver calls are counted exactly, and give their caller") {
  hitch([&] {
    for (const std::uint64_t length_ms : {6U, 9U, 5U})
      call(length_ms, "glLinkProgram", detail::call_kind::compile, "load<stream<main",
           length_ms == 9 ? "sky\x1b" : "");
    call(2, "glTexImage2D", detail::call_kind::upload, "texture<main");
  });
  const json found = culprit();
  CHECK(found["activity"] == "compile");
  CHECK(found["call"] == "glLinkProgram");
  CHECK(found["calls"] == 3);
  CHECK(found["sampled"] == false);
  CHECK_CONTAINS(words(),
                 "compiling shaders, 20.0 ms in 3 calls of glLinkProgram, the longest on "
                 "`sky\\x1b` from load (load.cpp:12), from stream (stream.cpp:12)");
}

TEST_CASE_FIXTURE(hitching_game, "calls that every frame makes are not the culprit") {
  play(100, [&](std::uint64_t frame) {
    if (frame == 50) run(12, "collect<main");
    run_unsampled(10);
    made.add(detail::call_totals{
        crafted_capture::start_ns + now_ns,
        {{crafted_capture::pid, "glBufferSubData", detail::call_kind::upload, 900, 10 * ms}}});
  });
  CHECK(culprit()["function"] == "collect");
  CHECK(culprit()["call"].is_null());
}

TEST_CASE_FIXTURE(hitching_game, "a read that is nearly over when the frame is late is named") {
  hitch([&] {
    sleep(15, "read@libc.so.6<load<main",
          {.call = "read", .activity = "file", .path = "~/level.pak"});
  });
  CHECK(verdict()["cause"] == "blocked");
  const json found = culprit();
  CHECK(found["function"] == "load");
  CHECK(found["activity"] == "file");
  CHECK(found["call"] == "read");
  CHECK(found["path"] == "~/level.pak");
  CHECK_CONTAINS(words(), "reading ~/level.pak for about 15 ms in load (load.cpp:12)");
}

TEST_CASE_FIXTURE(hitching_game, "a read that was over by then is not blamed on the limiter") {
  hitch([&] { sleep(7, "read@libc.so.6<load<main", {.call = "read", .activity = "file"}); });
  CHECK(verdict()["slow"] == true);
  CHECK_FALSE(contains(culprit().dump(), "limit"));
}

TEST_CASE_FIXTURE(hitching_game,
                  "the first sleep that is seen is not given a usual one before it") {
  play(100, [&](std::uint64_t frame) {
    sleep(10, "poll@libc.so.6<wait_for_input<main", {.call = "poll", .activity = "event"});
    if (frame != 50) return;
    sleep(8, "nanosleep@libc.so.6<nap<main", {.call = "nanosleep", .activity = "sleep"});
    sleep(16, "nanosleep@libc.so.6<stall<main", {.call = "nanosleep", .activity = "sleep"});
  });
  CHECK(culprit()["function"] == "stall");
  CHECK(culprit()["ns"] == 16 * ms);
}

TEST_CASE_FIXTURE(hitching_game, "a library's function is given only its own time") {
  hitch([&] {
    run(24, "memset@libc.so.6<load<main");
    run(16, "load<main");
  });
  CHECK_CONTAINS(words(), "running for about 24 ms in memset (libc.so.6) from load");
}

TEST_CASE_FIXTURE(hitching_game, "a starved frame still names its own extra work") {
  hitch([&] {
    run(24, "find_path<main");
    starve(36);
  });
  CHECK(verdict()["cause"] == "cpu_starved");
  CHECK(culprit()["function"] == "find_path");
}

TEST_CASE_FIXTURE(hitching_game, "a wait for a lock leads to the thread that ended it") {
  std::int32_t holder = 0;
  SUBCASE("a mutex says who holds it") { holder = loader_tid; }
  SUBCASE("a condition variable does not") {}
  hitch([&] {
    run_beside(loader_tid, 40, "inflate@libz.so.1<read_pack");
    sleep(40, "pthread_mutex_lock@libc.so.6<get<main",
          {.call = "futex", .activity = "lock", .holder = holder});
  });
  CHECK(verdict()["cause"] == "cpu_bound");
  CHECK(culprit()["function"] == "get");
  CHECK(culprit()["waited_for"]["tid"] == loader_tid);
  CHECK_CONTAINS(words(),
                 "waiting for a lock for about 40 ms in get (get.cpp:12) from main (main.cpp:12) "
                 "while thread `loader` was running for about 40 ms in inflate (libz.so.1) "
                 "from read_pack (read_pack.cpp:12)");
}

TEST_CASE_FIXTURE(hitching_game, "a thread that goes on working after a wait did not end it") {
  hitch([&] {
    run_beside(loader_tid, 80, "inflate@libz.so.1<read_pack");
    sleep(40, "pthread_cond_wait@libc.so.6<get<main", {.call = "futex", .activity = "lock"});
  });
  CHECK_FALSE(contains(culprit().dump(), "read_pack"));
}

TEST_CASE_FIXTURE(hitching_game, "time in the kernel goes to page faults if there were many") {
  std::uint64_t faults = 0;
  SUBCASE("many") { faults = 9000; }
  SUBCASE("few") { faults = 40; }
  std::uint64_t elsewhere_ms = 0;
  SUBCASE("but another function may have taken them") { faults = 9000, elsewhere_ms = 20; }
  const auto snapshot = [&](std::uint64_t kernel_ns, std::uint64_t count) {
    made.add(detail::thread_snapshot{crafted_capture::start_ns + now_ns,
                                     {{crafted_capture::pid,
                                       "game",
                                       {now_ns, 0},
                                       thread_activity::runnable,
                                       kernel_ns,
                                       count}}});
  };
  hitch([&] {
    snapshot(0, 0);
    run(24, "grow<main");
    run(elsewhere_ms, "other<main");
    snapshot(20 * ms, faults);
  });
  CHECK(culprit()["function"] == "grow");
  CHECK(culprit()["activity"] ==
        (faults < 100 || elsewhere_ms != 0 ? json{} : json("page_faults")));
}

TEST_CASE_FIXTURE(hitching_game,
                  "a starved frame says who had the CPU, and whether its clock fell") {
  play(100, [&](std::uint64_t frame) {
    span.cpu_hz = frame == 50 ? 800'000'000 : 3'600'000'000;
    if (frame != 50) return;
    starve(30);
    span.cpu_users = {
        {1, "cc1plus", 0.6}, {crafted_capture::pid, "game", 0.9}, {2, "cc1plus", 0.5}};
  });
  CHECK(verdict()["cause"] == "cpu_starved");
  CHECK(culprit()["client"] == "cc1plus");
  CHECK_CONTAINS(words(),
                 "The CPUs went to `cc1plus` (at least 110% of a CPU), the app's own threads (at "
                 "least 90% of a CPU). "
                 "The CPU's clock was at 800 MHz, and is typically at 3600.");
}

TEST_CASE_FIXTURE(hitching_game,
                  "hundreds of hitches read as a few problems, by the time that they cost") {
  play(3000, [&](std::uint64_t frame) {
    if (frame % 30 == 5) {
      run(frame % 60 == 5 ? 8 : 4, "mark<collect<on_event<main");
      run(frame % 60 == 5 ? 4 : 8, "sweep<collect<on_event<main");
    }
    if (frame % 30 == 15)
      call(20, "glLinkProgram", detail::call_kind::compile, frame % 60 == 15 ? "a<main" : "b<main");
    if (frame % 30 == 25) run(frame == 25 ? 100 : 8, "find_path<on_event<main");
  });
  const json problems = json::parse(report("--json"))["culprits"];
  REQUIRE(problems.size() == 3);
  for (const json& one : problems) CHECK(one["frames"] == 100);
  CHECK(problems[0]["lost_ns"] == 2000 * ms);
  CHECK(problems[0]["worst"]["culprit"]["activity"] == "compile");
  CHECK(problems[1]["worst"]["culprit"]["stack"][1] == "collect");
  CHECK_CONTAINS(words(), "3. 892 ms in 100 frames, the worst being frame 25: work in find_path");
  CHECK_CONTAINS(words(), "Frame 5 took 24.00 ms");  // Each problem has a place among the worst.
}

TEST_CASE_FIXTURE(hitching_game, "hitches in functions that call one another are one problem") {
  play(600, [&](std::uint64_t frame) {
    if (frame % 30 != 5) return;
    run(12, "step<interpret<on_script<main");
    run(12, frame % 90 == 5 ? "step<interpret<on_script<main" : "look_up<interpret<on_script<main");
  });
  const json problems = json::parse(report("--json"))["culprits"];
  REQUIRE(problems.size() == 1);
  CHECK(problems[0]["frames"] == 20);
  CHECK(problems[0]["lost_ns"] == 480 * ms);
}

TEST_CASE_FIXTURE(hitching_game, "one frame with two problems does not make one of them") {
  play(600, [&](std::uint64_t frame) {
    if (frame % 30 == 5 || frame == 50) run(20, "collect<on_event<main");
    if (frame % 30 == 15 || frame == 50) run(20, "find_path<on_event<main");
  });
  const json problems = json::parse(report("--json"))["culprits"];
  REQUIRE(problems.size() == 2);
  CHECK(problems[0]["frames"] == 21);
  CHECK(problems[1]["frames"] == 20);
}

TEST_CASE_FIXTURE(hitching_game, "a frame in detail has its stacks") {
  hitch([&] {
    run(12, "0x10@swrast_dri.so<0x20@swrast_dri.so<0x30@swrast_dri.so<draw<main");
    run(8, "0x40@swrast_dri.so<0x20@swrast_dri.so<0x30@swrast_dri.so<draw<main");
  });
  CHECK_CONTAINS(words("--frame 50"),
                 "~20 ms in thread 700 `game`, running swrast_dri.so draw (draw.cpp:12) main");
  const json stack = json::parse(report("--frame 50 --json"))["frame"]["stacks"][0];
  CHECK(stack["ns"] == 20 * ms);
  CHECK(stack["frames"][0]["function"] == "swrast_dri.so+0x20");
}

TEST_CASE("a stack record that refers to nothing is an error") {
  crafted_capture made;
  SUBCASE("a place") { made.add(detail::code_place{}); }
  SUBCASE("a stack") { made.add(detail::call_stack{{0}}); }
  SUBCASE("a sample") { made.add(detail::stack_sample{}); }
  made.close();
  check_refused(scratch_folder{}, "gputap report " + made.path(), "breaks the format's rules");
}

}  // namespace
}  // namespace gputap::test
