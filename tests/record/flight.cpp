// The flight recorder: what makes it save, what it saves, and its limits.
#include <gputap/sources/drm_fdinfo.hpp>
#include <gputap/trigger.hpp>

#include <malloc.h>

#include <csignal>
#include <thread>

#include "record/rig.hpp"
#include "support/second_thread.hpp"

namespace gputap::test {
namespace {

struct flight_rig : rig {
  profiler_options& options = in_virtual_time;
  flight_options& flight = options.flight.emplace(
      flight_options{.budget = 20ms, .frames_before = 10, .frames_after = 5, .cool_down = 1s});

  flight_rig() { options.history_bytes = 1 << 20; }

  void frames(int count, std::chrono::nanoseconds each = 10ms) const {
    for (int i = 0; i < count; ++i) {
      GPUTAP_FRAME();
      GPUTAP_SCOPE("draw");
      gpu.advance(each);
    }
  }

  // With the frames after it, and the cool-down.
  void hitch() const {
    frames(1, 30ms);
    frames(120);
  }

  std::ptrdiff_t files() const {
    return std::distance(std::filesystem::directory_iterator{folder.path()}, {});
  }

  static played only_capture(const recording& run) {
    REQUIRE(run.saved().size() == 1);
    return played{run.saved()[0]};
  }
};

TEST_CASE_FIXTURE(flight_rig, "nothing is written until a frame is over its budget") {
  recording run{options};
  frames(200, 20ms);
  CHECK(files() == 0);
  hitch();
  CHECK(run.stop());
  CHECK(run.saved() == std::vector{folder / "run-1.gputap"});
  CHECK(files() == 1);
  const played capture = only_capture(run);
  REQUIRE(capture.info.triggers.size() == 1);
  const captured_trigger& why = capture.info.triggers[0];
  CHECK(std::tuple{why.kind, why.frame, why.value, why.limit} ==
        std::tuple{trigger_kind::over_budget, 201, 30e6, 20e6});
  CHECK(capture.frame_starts.front().frame <= 191);
  CHECK(capture.frame_starts.front().frame > 185);
  CHECK(capture.frame_starts.back().frame > 206);
  CHECK(capture.frame_starts.back().frame < 215);
  CHECK_FALSE(capture.info.damage);
  CHECK(capture.losses.empty());
}

TEST_CASE_FIXTURE(flight_rig, "a multiple of the median follows the recent frames") {
  flight = {.times_median = 2};
  recording run{options};
  frames(1, 500ms);  // There is no median yet.
  frames(100, 10ms);
  frames(150, 19ms);
  frames(1, 37ms);
  frames(1, 39ms);
  frames(50, 19ms);
  const captured_trigger why = only_capture(run).info.triggers.at(0);
  CHECK(std::tuple{why.kind, why.frame, why.value, why.limit} ==
        std::tuple{trigger_kind::over_median, 253, 39e6, 38e6});
}

TEST_CASE_FIXTURE(flight_rig, "a multiple of the median passes over what nobody would notice") {
  flight = {.times_median = 2};
  recording run{options};
  SUBCASE("a frame that is only a little late") {
    frames(200, 1ms);
    frames(1, 4ms);
    frames(200, 1ms);
  }
  SUBCASE("presents that come in bursts") {
    for (int i = 0; i < 100; ++i) {
      frames(2, 1ms);
      frames(1, 14ms);
    }
  }
  frames(1, 40ms);
  frames(5, 1ms);
  REQUIRE(run.stop());
  REQUIRE(run.triggers().count == 1);
  CHECK(run.triggers().triggers[0].value == 40e6);
}

TEST_CASE_FIXTURE(flight_rig, "play after a quick menu triggers only as it begins") {
  flight = {.times_median = 2};
  recording run{options};
  frames(1000, 2ms);
  frames(40, 16ms);
  frames(1, 50ms);
  frames(200, 16ms);
  REQUIRE(run.stop());
  CHECK(run.triggers().count == 16 + 1);
}

TEST_CASE_FIXTURE(flight_rig, "a hang is saved once, as it goes on, with its open scopes") {
  flight.hang = 300ms;
  recording run{options};
  frames(20);
  SUBCASE("by itself") {}
  SUBCASE("when it starts in a cool-down") {
    frames(1, 30ms);
    frames(20);
  }
  const std::size_t earlier = run.saved().size();
  GPUTAP_FRAME();
  GPUTAP_SCOPE("upload");
  GPUTAP_SCOPE("wait for lock");
  gpu.advance(10s);
  REQUIRE(run.saved().size() == earlier + 1);
  const played capture{run.saved().back()};
  CHECK(capture.open_scopes() == "wait for lock;upload;frame;");
  CHECK(capture.info.triggers.at(0).kind == trigger_kind::hang);
  CHECK(capture.info.triggers.at(0).frame == current_frame().number);
  CHECK(capture.info.end_ns - capture.only("upload").begin_ns > 300'000'000);
}

TEST_CASE_FIXTURE(flight_rig, "an app that waits for input between frames is not hung") {
  using enum thread_activity;
  flight = {.hang = 300ms};
  std::vector<thread_status> threads{{.tid = gettid(), .activity = event},
                                     {.tid = 1, .activity = lock}};
  options.clock.threads = [&] { return threads; };
  recording run{options};
  frames(20);
  gpu.advance(10s);
  threads[0].activity = runnable;  // It wakes, and takes a while to begin its next frame.
  gpu.advance(290ms);
  threads[0].activity = event;
  frames(20);
  gpu.advance(10s);
  REQUIRE(run.triggers().count == 0);

  SUBCASE("a deadlock") { threads[0].activity = lock; }
  SUBCASE("a spin") { threads[0].activity = runnable; }
  SUBCASE("a wait for storage") { threads[0].activity = file; }
  SUBCASE("a wait that cannot be seen") { threads[0].activity = unknown; }
  SUBCASE("another thread's spin") { threads[1].activity = runnable; }
  SUBCASE("another thread's wait in the driver") { threads[1].activity = driver; }
  SUBCASE("a wait inside a scope") {
    GPUTAP_SCOPE("ask the server");
    gpu.advance(1s);
  }
  SUBCASE("a wait inside a frame") {
    GPUTAP_FRAME();
    gpu.advance(1s);
  }
  gpu.advance(1s);
  REQUIRE(run.triggers().count == 1);
  CHECK(run.triggers().triggers[0].kind == trigger_kind::hang);
  CHECK(run.triggers().triggers[0].value < 1e9);
}

TEST_CASE_FIXTURE(flight_rig, "frames that are lost are no hang") {
  flight = {.hang = 300ms};
  options.max_threads = 1;
  recording run{options};
  frames(5);
  std::jthread{[&] { frames(100); }}.join();
  CHECK(run.saved().empty());
}

struct level_source {
  static std::vector<counter_info> counters() {
    return {{.name = "level", .kind = counter_kind::gauge}};
  }
  static result<lease> enable(const selection& /*wanted*/) { return lease{counters()}; }
  result<> read(std::span<reading> out) const {
    out[0] = *level;
    return {};
  }
  const std::uint64_t* level;
};

TEST_CASE_FIXTURE(flight_rig, "a counter triggers as it crosses either bound") {
  flight.thresholds = {{"level", 80, 20}, {"levle", 1}};
  std::uint64_t level = 50;
  recording run{options, level_source{&level}};
  for (const std::uint64_t next : {80U, 90U, 95U, 20U, 10U}) {
    level = next;
    frames(200);
  }
  REQUIRE(run.saved().size() == 2);
  const captured_trigger high = played{run.saved()[0]}.info.triggers.at(0);
  const captured_trigger low = played{run.saved()[1]}.info.triggers.at(0);
  CHECK(std::tuple{high.counter, high.value, high.limit} == std::tuple{"level", 90, 80});
  CHECK(std::tuple{low.kind, low.value, low.limit} == std::tuple{trigger_kind::counter, 10, 20});
  CHECK_CONTAINS(run.problems().at(0).message(), "levle");
}

TEST_CASE_FIXTURE(flight_rig, "a signal handler triggers, and a stop saves what is pending") {
  trigger();  // With no profiler.
  recording run{options};
  frames(20);
  const auto before = std::signal(SIGUSR1, [](int /*number*/) { trigger(); });
  std::raise(SIGUSR1);
  std::signal(SIGUSR1, before);
  CHECK(files() == 0);
  CHECK(run.stop());
  const captured_trigger why = only_capture(run).info.triggers.at(0);
  CHECK(std::tuple{why.kind, why.frame} == std::tuple{trigger_kind::call, 20});
}

TEST_CASE_FIXTURE(flight_rig, "close triggers share a capture, and a cool-down follows it") {
  recording run{options};
  frames(2, 30ms);
  frames(50);
  hitch();
  CHECK(only_capture(run).info.triggers.size() == 2);
  hitch();
  CHECK(run.saved().size() == 2);
}

// Each trigger's time in ms, and the number of its capture.
std::string listing_of(const trigger_list& list) {
  std::string text;
  for (const listed_trigger& one : list.triggers) {
    text +=
        std::to_string(static_cast<int>(one.value / 1e6)) + ":" +
        (one.capture.empty() ? "-" : std::filesystem::path{one.capture}.stem().string().substr(4)) +
        " ";
  }
  return text;
}

TEST_CASE_FIXTURE(flight_rig, "a worse hitch is saved in a cool-down, and every one is listed") {
  flight.cool_down = 1h;
  recording run{options};
  for (const int ms : {29, 900, 25, 400}) {
    frames(1, std::chrono::milliseconds{ms});
    frames(20);
  }
  CHECK(listing_of(run.triggers()) == "29:1 900:2 25:- 400:3 ");
  CHECK(played{folder / "run-2.gputap"}.info.triggers.at(0).value == 900e6);
}

TEST_CASE_FIXTURE(flight_rig, "a cool-down passes over a repeat, but not the second worst") {
  flight.cool_down = 1h;
  recording run{options};
  for (const int ms : {900, 800, 790}) {
    frames(1, std::chrono::milliseconds{ms});
    frames(20);
  }
  CHECK(listing_of(run.triggers()) == "900:1 800:2 790:- ");
}

TEST_CASE_FIXTURE(flight_rig,
                  "at the limit on files the worst remain, with what the app asked for") {
  flight.max_files = 4;
  recording run{options};
  trigger();
  frames(120);
  for (const int ms : {30, 80, 50, 25, 200, 40, 60, 55, 900, 21}) {
    frames(1, std::chrono::milliseconds{ms});
    frames(120);
  }
  CHECK(listing_of(run.triggers()) == "0:1 30:- 80:3 50:- 25:- 200:5 40:- 60:- 55:- 900:7 21:- ");
  CHECK(run.saved().size() == 4);
  CHECK(files() == 4);
}

TEST_CASE_FIXTURE(flight_rig,
                  "a file that has taken a capture's name is not removed in its place") {
  flight.max_files = 1;
  recording run{options};
  hitch();
  std::filesystem::rename(folder / "run-1.gputap", folder / "moved");
  write_file(folder / "run-1.gputap", "precious");
  frames(1, 50ms);
  frames(20);
  CHECK(run.saved() == std::vector{folder / "run-2.gputap"});
  CHECK(read_file(folder / "run-1.gputap") == "precious");
}

TEST_CASE_FIXTURE(flight_rig, "a hang that outlasts the worst capture is saved at the limit") {
  flight.max_files = 1;
  flight.hang = 300ms;
  recording run{options};
  frames(1, 2s);
  frames(20);
  GPUTAP_FRAME();
  gpu.advance(10s);
  const captured_trigger why = only_capture(run).info.triggers.at(0);
  CHECK(std::tuple{why.kind, why.frame} == std::tuple{trigger_kind::hang, 22});
}

TEST_CASE_FIXTURE(flight_rig, "a run of nothing but slow frames counts all, and lists the worst") {
  flight.max_files = 2;
  recording run{options};
  frames(1, 90ms);
  frames(1500, 30ms);
  frames(1);
  CHECK(run.stop());
  CHECK(run.triggers().count == 1501);
  CHECK(run.triggers().triggers.size() == trigger_list::longest);
  CHECK(run.triggers().triggers.at(0).capture == folder / "run-1.gputap");
}

TEST_CASE_FIXTURE(flight_rig, "saving ends at either cap, and says so") {
  std::string cap;
  SUBCASE("files") { flight.max_files = 3, cap = "`max_files`"; }
  SUBCASE("bytes") { flight.max_bytes = 8000, cap = "`max_bytes`"; }
  recording run{options};
  for (int i = 0; i < 12; ++i) hitch();
  CHECK(run.stop());
  std::uint64_t bytes = 0;
  for (const std::string& saved : run.saved()) bytes += std::filesystem::file_size(saved);
  CHECK(bytes <= flight.max_bytes);
  CHECK((files() == 3 || (cap == "`max_bytes`" && bytes > 4000)));
  CHECK(files() == std::ssize(run.saved()));
  REQUIRE(run.problems().size() == 1);
  CHECK_CONTAINS(run.problems()[0].cause, cap);
}

TEST_CASE_FIXTURE(flight_rig, "existing files are kept, wherever the app goes after the start") {
  write_file(folder / "run-1.gputap", "precious");
  std::filesystem::create_symlink("nowhere", folder / "run-2.gputap");
  const std::filesystem::path home = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  options.output = "run.gputap";
  recording run{options};
  std::filesystem::current_path(home);
  hitch();
  CHECK(read_file(folder / "run-1.gputap") == "precious");
  CHECK(played{folder / "run-3.gputap"}.info.triggers.size() == 1);
  CHECK(files() == 3);
}

TEST_CASE_FIXTURE(flight_rig, "a bad folder is refused, and one that goes away is tried again") {
  options.output = folder / "sub/run.gputap";
  CHECK_CONTAINS(recording::refusal(options).value().message(), "Create its folder");
  std::filesystem::create_directory(folder / "sub");
  recording run{options};
  std::filesystem::remove(folder / "sub");
  hitch();
  hitch();
  std::filesystem::create_directory(folder / "sub");
  hitch();
  CHECK(run.saved() == std::vector{folder / "sub/run-1.gputap"});
  CHECK_FALSE(run.stop());
  CHECK(run.problems().size() == 1);
}

TEST_CASE_FIXTURE(flight_rig, "a history that is too short says so, in that capture alone") {
  flight.frames_after = 20;
  recording run{options};
  frames(20);
  SUBCASE("a burst larger than all of it, some frames before") {
    for (int i = 0; i < 140'000; ++i) GPUTAP_MARK("burst");
    frames(9);
    hitch();
  }
  SUBCASE("frames so full that waiting for those after would erase the slow one") {
    for (int frame = 0; frame < 30; ++frame) {
      for (int i = 0; i < 12'000; ++i) GPUTAP_MARK("busy");
      frames(1, frame == 12 ? 100ms : 20ms);
    }
    frames(120);
  }
  const played capture = only_capture(run);
  CHECK(capture.frame_starts.at(0).frame <= capture.info.triggers.at(0).frame);
  CHECK_CONTAINS(capture.info.problems.at(0).message(), "Raise `history_bytes`");
  hitch();
  CHECK(played{run.saved().at(1)}.info.problems.empty());
}

TEST_CASE_FIXTURE(flight_rig, "names beyond the history's room bear a stand-in") {
  recording run{options};
  const auto name = [](int i) { return std::to_string(i) + std::string(4000, 'x'); };
  for (int i = 0; i < 300; ++i) GPUTAP_MARK_DYNAMIC(name(i));
  std::jthread{[] { GPUTAP_MARK("late"); }}.join();
  hitch();
  const played capture = only_capture(run);
  REQUIRE(capture.marks.size() == 301);
  CHECK(capture.info.names[capture.marks[0].name] == name(0));
  CHECK(capture.info.names[capture.marks[299].name] == "(too many names)");
  CHECK(capture.info.threads.at(1).name == "(too many threads)");
  CHECK_CONTAINS(capture.info.problems.at(0).message(), "keep every name");
}

TEST_CASE_FIXTURE(flight_rig, "other clients' time is saved, with those that came long before") {
  const mock::client other = gpu.add_client({.name = "miner"});
  recording run{options,
                select(drm_fdinfo{gpu.kernel(), {.scope = client_scope::everyone}}, {"gpu.busy"})};
  for (int i = 0; i < 300; ++i) {
    other.submit({.fixed = 4ms});
    frames(1);
  }
  hitch();
  const played capture = only_capture(run);
  CHECK(capture.clients.at(0).client.process == "miner");
  const client_usage use = capture.intervals.at(0).clients.at(0);
  CHECK(std::tuple{use.process, use.own, use.busy_ns} == std::tuple{"miner", false, 40'000'000});
}

TEST_CASE_FIXTURE(flight_rig, "the heap does not grow with the length of a run") {
  flight.max_files = 1000;
  recording run{options};
  const auto heap_after = [&](int rounds) {
    for (int i = 0; i < rounds; ++i) {
      frames(1000);
      hitch();
    }
    const struct mallinfo2 heap = ::mallinfo2();
    return heap.uordblks + heap.hblkhd;
  };
  const std::size_t early = heap_after(4);
  CHECK(heap_after(30) <=
        early + 49'152);  // For 30 captures' paths, and their triggers in the list.
  CHECK(run.saved().size() == 34);
}

// ---- A saved capture is a stretch of what streaming would have written.

TEST_CASE_FIXTURE(flight_rig, "a frame that freezes triggers, though another loop goes on") {
  SUBCASE("over a budget") {}
  SUBCASE("over the median") { flight = {.times_median = 3}; }
  for (const bool is_named : {false, true}) {
    CAPTURE(is_named);
    recording run{options};
    second_thread other;
    const auto busy_loop = [&](int count) {
      other.run([&] {
        for (int i = 0; i < count; ++i, gpu.advance(2ms)) {
          if (is_named) {
            GPUTAP_FRAME_OF("simulation");
          } else {
            GPUTAP_FRAME();
          }
        }
      });
    };
    for (int frame = 0; frame < 50; ++frame) {
      GPUTAP_FRAME();
      busy_loop(frame == 45 ? 450 : 5);
    }
    CHECK(run.stop());
    REQUIRE(run.triggers().count == 1);
    CHECK(run.triggers().triggers[0].value == 900e6);
  }
}

}  // namespace
}  // namespace gputap::test
