// The macros and functions of gputap.h, under a profiler that the app has started.
#include <gputap/gputap.h>

#include <map>
#include <thread>

#include "c_api/c_rig.hpp"
#include "support/measured_spans.hpp"

namespace gputap::test {
namespace {

// C's callbacks take no context.
mock::gpu* ticking_gpu = nullptr;
void tick() { ticking_gpu->advance(10ns); }
void no_tick() {}

struct c_rig : rig {
  c_rig() { ticking_gpu = &gpu; }

  played_driver stop(recording& run) const {
    REQUIRE(run.stop());
    return played_driver{path};
  }
};

TEST_CASE_FIXTURE(c_rig, "each C macro records what its C++ namesake does") {
  recording run{in_virtual_time};
  int evaluated = 0;
  std::thread{[&] { evaluated = c_calls.every_macro(tick); }}.join();
  const played capture = stop(run);

  CHECK(evaluated == 2);
  CHECK(capture.outline() == "..dynamic 20-50\n.outer 10-60\nframe 0-60\n");
  CHECK(capture.only("frame").frame == 1);
  CHECK(capture.info.threads.at(0).name == "c thread");
  REQUIRE(capture.marks.size() == 1);
  CHECK(capture.info.names[capture.marks[0].name] == "mark");
  CHECK(capture.marks[0].time_ns - capture.info.begin_ns == 30);
  REQUIRE(capture.plots.size() == 1);
  CHECK(capture.info.names[capture.plots[0].name] == "plot");
  CHECK(capture.plots[0].value == 43);
}

TEST_CASE_FIXTURE(c_rig, "a C frame can name its stream, and a C scope its role") {
  recording run{in_virtual_time};
  c_calls.preview();
  const played capture = stop(run);
  CHECK(capture.frame_starts.at(0).stream_kind == frame_stream_kind::named);
  CHECK(capture.info.names[capture.frame_starts.at(0).stream] == "preview");
  const captured_site& site = capture.info.sites.at(capture.only("flip").site);
  CHECK(site.role == scope_role::present);
  CHECK(site.file.ends_with("calls.c"));
}

TEST_CASE_FIXTURE(c_rig, "a C scope ends however its block is left") {
  recording run{in_virtual_time};
  c_calls.early_exits(tick);
  CHECK(stop(run).outline() == "loop 0-10\nloop 10-20\ngoto 20-30\n");
}

TEST_CASE_FIXTURE(c_rig, "C macros evaluate nothing with no profiler, or when they are disabled") {
  CHECK(c_calls.every_macro(no_tick) == 0);
  recording run{in_virtual_time};
  CHECK(disabled_c_calls.every_macro(tick) == 0);
  CHECK(stop(run).info.threads.empty());
}

// Only real time takes the inline path. The small ring makes it wrap and fill.
TEST_CASE_FIXTURE(c_rig,
                  "inline C scopes nest with C++ ones on every thread, and all are counted") {
  constexpr std::size_t threads = 3;
  constexpr std::size_t each = 20'000;
  for (const std::size_t ring_bytes : {profiler_options{}.ring_bytes, smallest_ring}) {
    recording run{{.output = path, .ring_bytes = ring_bytes}};
    const std::uint64_t before_ns = detail::monotonic_ns();
    {
      std::vector<std::jthread> workers(threads);
      for (std::jthread& worker : workers) {
        worker = std::jthread{[] {
          for (std::size_t i = 0; i < each; ++i) c_calls.scope_around([] { GPUTAP_SCOPE("c++"); });
        }};
      }
    }
    const std::uint64_t after_ns = detail::monotonic_ns();
    const played capture = stop(run);

    const auto ended =
        std::ranges::count(capture.scopes, scope_ending::ended, &captured_scope::ending);
    CHECK(static_cast<std::size_t>(ended) + capture.lost(lost_item::scope) == 2 * threads * each);
    if (ring_bytes == smallest_ring) continue;
    CHECK(capture.losses.empty());
    CHECK(std::ranges::all_of(capture.named("c++"), [](auto scope) { return scope.depth == 1; }));
    constexpr std::uint64_t anchor_error_ns = 1'000'000;
    CHECK(std::ranges::all_of(capture.named("around"), [&](const captured_scope& scope) {
      return scope.depth == 0 && scope.begin_ns + anchor_error_ns >= before_ns &&
             scope.begin_ns <= scope.end_ns && scope.end_ns <= after_ns + anchor_error_ns;
    }));
  }
}

TEST_CASE_FIXTURE(c_rig, "a C scope that outlives its run leaves the next run alone") {
  static std::optional<recording> run;
  static const profiler_options* options = nullptr;
  options = &in_real_time;
  run.emplace(*options);
  c_calls.scope_around(no_tick);
  c_calls.scope_around([] {
    run.emplace(*options);
    c_calls.flush();
  });
  const played capture = stop(*run);
  run.reset();
  CHECK(capture.scopes.size() == 1);
  CHECK(capture.only("flush").ending == scope_ending::ended);
  CHECK(capture.losses.empty());
}

TEST_CASE_FIXTURE(c_rig, "scopes and frames can begin and end in different functions") {
  const gputap_scope too_early = gputap_begin_scope("too early");
  const gputap_frame also_too_early = gputap_begin_frame();
  recording run{in_virtual_time};
  const gputap_frame frame = gputap_begin_frame();
  tick();
  const gputap_scope scope = gputap_begin_scope(std::string{"a name that does not last"}.c_str());
  c_calls.swap();  // The outer frame wins.
  gputap_end_scope(too_early);
  gputap_end_frame(also_too_early);
  gputap_end_scope({});
  gputap_end_frame({});
  tick();
  gputap_end_scope(scope);
  gputap_end_scope(gputap_begin_scope(nullptr));
  tick();
  gputap_end_frame(frame);
  CHECK(stop(run).outline() ==
        "..present 10-10\n.a name that does not last 10-20\n.(null) 20-20\nframe 0-30\n");
}

TEST_CASE_FIXTURE(c_rig, "a driver's counters reach each run's capture, from any module") {
  std::string name = "draws";
  const gputap_counter counters[]{{name.c_str(), nullptr, nullptr, GPUTAP_TOTAL},
                                  {"heap", "bytes", "In use", GPUTAP_GAUGE}};
  gputap_counter_set* const set = gputap_describe_counters("toy0", counters, 2);
  REQUIRE(set != nullptr);
  name[0] = 'X';
  const loaded_driver driver{FIRST_DRIVER};
  const std::uint64_t first[]{0, GPUTAP_UNKNOWN};
  const std::uint64_t second[]{7, 4096};
  gputap_record_counters(set, second);  // With no profiler.

  for (int cycle = 0; cycle < 2; ++cycle) {
    recording run{in_virtual_time};
    gputap_record_counters(set, first);
    tick();
    driver->record_counters(set, second);
    gputap_record_counters(nullptr, second);
    gputap_record_counters(set, nullptr);
    const played capture = stop(run);

    const std::vector<counter_info> described{{.device = "toy0", .name = "draws"},
                                              {.device = "toy0",
                                               .name = "heap",
                                               .unit = "bytes",
                                               .kind = counter_kind::gauge,
                                               .description = "In use"}};
    REQUIRE(capture.info.counter_sets.size() == 1);
    CHECK(capture.info.counter_sets[0] == described);
    REQUIRE(capture.samples.size() == 2);
    CHECK(capture.samples[0].at(0).known);
    CHECK(capture.samples[0].at(0).value == 0);
    CHECK_FALSE(capture.samples[0].at(1).known);
    CHECK(capture.samples[1].at(0).value == 7);
    CHECK(capture.samples[1].at(1).value == 4096);
    CHECK(capture.samples[1].at(1).time_ns - capture.info.begin_ns == 10);
  }
  gputap_free_counters(set);
  gputap_free_counters(nullptr);
}

TEST_CASE("counters that cannot be described are refused, with the reason on that thread") {
  const auto refusal = [](const char* device, std::vector<gputap_counter> counters) {
    CHECK(gputap_describe_counters(device, counters.data(), counters.size()) == nullptr);
    return std::string{gputap_error()};
  };
  const gputap_counter good{"draws", nullptr, nullptr, GPUTAP_TOTAL};
  CHECK(refusal(nullptr, {good}) ==
        "Cannot describe the counters: the device has no name. Give it one.");
  CHECK_CONTAINS(refusal("gpu", {}), "there are 0");
  CHECK_CONTAINS(refusal("gpu", std::vector(4097, good)), "there are 4097");
  CHECK_CONTAINS(refusal("gpu", {good, {}}), "counter 1 has no name");
  CHECK_CONTAINS(refusal("gpu", {good, good}), "two are named `draws`");
  CHECK(c_calls.describe_with_kind(7) == nullptr);
  CHECK_CONTAINS(gputap_error(), "`odd` is of no known kind");

  std::string long_name;
  for (int i = 0; i < 2000; ++i) long_name += "€";
  const gputap_counter wordy{long_name.c_str(), nullptr, nullptr, GPUTAP_TOTAL};
  const std::string shortened = refusal("gpu", {wordy, wordy});
  CHECK_CONTAINS(shortened, "€...€");
  CHECK(shortened.ends_with("Rename one."));
  std::thread{[] { CHECK(std::string{gputap_error()}.empty()); }}.join();
}

TEST_CASE_FIXTURE(c_rig, "a driver's GPU spans keep their frame, and end once") {
  gputap_span too_early{};
  CHECK_FALSE(gputap_issue_span(&too_early, "too early", "copy"));
  recording run{in_virtual_time};
  const std::uint64_t start_ns = gpu.clock().now_ns();
  gputap_span blit{};
  gputap_span hung{};
  gputap_span forgotten{};
  c_calls.swap();
  CHECK(gputap_issue_span(&blit, "blit", "copy"));
  c_calls.swap();
  CHECK(gputap_issue_span(&hung, "hung", "render"));
  CHECK(gputap_issue_span(&forgotten, "forgotten", "render"));
  CHECK_FALSE(gputap_issue_span(nullptr, "nowhere", "render"));
  gpu.advance(1ms);
  std::thread{gputap_finish_span, &blit, start_ns + 100, start_ns + 350}.join();
  gputap_fail_span(&blit, GPUTAP_SPAN_DISJOINT);
  gputap_fail_span(&hung, GPUTAP_SPAN_DEVICE_LOST);
  gputap_finish_span(&hung, start_ns, start_ns + 1);
  gputap_finish_span(&too_early, start_ns, start_ns + 1);
  gputap_finish_span(nullptr, 0, 0);
  const played_driver capture = stop(run);

  std::map<std::string, captured_gpu_span> spans;
  for (const captured_gpu_span& span : capture.spans) spans[capture.info.names[span.name]] = span;
  CHECK(capture.spans.size() == 3);
  CHECK(capture.info.names[spans.at("blit").queue] == "copy");
  CHECK(spans.at("blit").frame == 1);
  CHECK_FALSE(spans.at("blit").failure);
  CHECK(spans.at("blit").begin_ns == start_ns + 100);
  CHECK(spans.at("blit").end_ns == start_ns + 350);
  CHECK(spans.at("hung").frame == 2);
  CHECK(spans.at("hung").failure == gpu_span_failure::device_lost);
  CHECK(spans.at("forgotten").failure == gpu_span_failure::not_collected);
}

TEST_CASE_FIXTURE(c_rig, "a driver's span carries counters' values, each with its quality") {
  const gputap_counter counters[]{{"gpu.fragments", nullptr, nullptr, GPUTAP_TOTAL},
                                  {"heap", "bytes", nullptr, GPUTAP_GAUGE},
                                  {"spills", nullptr, nullptr, GPUTAP_TOTAL}};
  gputap_counter_set* const set = gputap_describe_counters("toy0", counters, 3);
  const std::uint64_t some[]{4096, GPUTAP_UNKNOWN, 0};
  const std::uint64_t all[]{1, 2, 3};
  const auto no_quality = static_cast<gputap_quality>(3);
  const gputap_quality qualities[]{GPUTAP_SATURATED, GPUTAP_ESTIMATED, no_quality};
  const std::uint64_t start_ns = gpu.clock().now_ns();
  const auto measure = [&](const char* name, auto... measured) {
    gputap_span span{};
    gputap_issue_span(&span, name, "render");
    for (int call = 0; call < 2; ++call) {
      gputap_finish_measured_span(&span, start_ns + 100, start_ns + 350, measured...);
    }
  };
  measure("too early", set, some, nullptr);
  recording run{in_virtual_time};
  measure("exact", set, some, nullptr);
  measure("rough", set, all, qualities);
  measure("no set", nullptr, some, nullptr);
  measure("no values", set, nullptr, qualities);
  gputap_finish_measured_span(nullptr, 0, 0, set, some, nullptr);
  gputap_free_counters(set);
  const played_driver capture = stop(run);

  CHECK(capture.spans.size() == 4);
  for (const captured_gpu_span& span : capture.spans) CHECK(span.end_ns - span.begin_ns == 250);
  CHECK(capture.losses.empty());
  CHECK(measured_spans(path) ==
        std::map<std::string, std::string>{{"exact", "gpu.fragments 4096, heap ?, spills 0"},
                                           {"rough", "gpu.fragments >1, heap ~2, spills ?"},
                                           {"no set", ""},
                                           {"no values", ""}});
}

TEST_CASE_FIXTURE(c_rig,
                  "`max_frames` keeps that many frames, and all until the next would begin") {
  in_virtual_time.max_frames = 3;
  recording run{in_virtual_time};
  for (int frame = 0; frame < 6; ++frame) {
    c_calls.swap();
    c_calls.flush();
    gpu.advance(100ms);
  }
  const played_driver capture{path};  // It is finished, with no stop.
  CHECK(capture.info.frames_begun == 3);
  CHECK(capture.count("frame") == 3);
  CHECK(capture.count("present") == 3);
  CHECK(capture.count("flush") == 3);
  CHECK(capture.losses.empty());
  CHECK(run.stop());
}

TEST_CASE_FIXTURE(c_rig, "`max_duration` finishes the capture on time") {
  in_virtual_time.max_duration = 250ms;
  recording run{in_virtual_time};
  for (int frame = 0; frame < 6; ++frame) {
    c_calls.swap();
    gpu.advance(100ms);
  }
  const played_driver capture{path};
  CHECK(capture.count("frame") == 3);
  CHECK(capture.info.end_ns - capture.info.begin_ns == 250'000'000);
  CHECK(run.stop());
}

TEST_CASE("the example builds with Meson, and an app that lacks gputap is recorded" *
          doctest::test_suite("meson")) {
  const scratch_folder folder;
  const auto run = [&](const std::string& script) {
    const int status =
        std::system(("cd '" + folder.path() + "' && (" + script + ") >log 2>&1").c_str());
    REQUIRE_MESSAGE(status == 0, script, ": ", read_file(folder / "log"));
    return read_file(folder / "log");
  };
  if (std::system("command -v meson >/dev/null") != 0) return skip("there is no meson");
  run("meson setup --buildtype=plain --warnlevel=3 --werror '-Dgputap-include=" SOURCE_DIR
      "/include' build '" SOURCE_DIR "/examples/mesa' && ninja -C build");
  CHECK(run("nm -D --defined-only --format=just-symbols build/toy_driver.so") == "toy_driver\n");
  CHECK_FALSE(contains(run("nm build/toy-app"), "gputap"));

  const std::string app = " build/toy-app build/toy_driver.so";
  CHECK(run(app + " && ls") == "build\nlog\n");
  CHECK_CONTAINS(run("GPUTAP_OUTPUT=missing/run.gputap" + app), "open missing/run.gputap");
  CHECK(run("GPUTAP_OUTPUT=%n.gputap GPUTAP_ONE_SHOT=7" + app).empty());
  const played_driver capture{folder / "toy-app.gputap"};
  CHECK(capture.count("frame") == 60);
  CHECK(capture.count("present") == 60);
  CHECK(capture.count("flush") == 120);
  CHECK(capture.spans.size() == 120);
  CHECK(measured_spans(folder / "toy-app.gputap").at("batch") == "toy.triangles 40, toy.batches 1");
  CHECK(std::ranges::count_if(capture.samples, [](const std::vector<sample>& values) {
          return values.size() == 2 && values[0].value == 3000 && values[1].value == 120;
        }) == 1);
  REQUIRE(capture.traces.size() == 1);
  CHECK(capture.traces[0].frame == 7);
  CHECK(capture.traces[0].batches.size() == 2);
}

}  // namespace
}  // namespace gputap::test
