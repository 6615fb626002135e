// What a recording says of its names and frames, and how a new kind of record gets into it.
#include "record/rig.hpp"

#include <gputap/os/speed_probe.hpp>
#include <gputap/record/rings/tick_clock.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

#include <thread>

namespace gputap::test {

// All that docs/architecture.md asks of a new kind of record.
struct texture_load {
  std::string path{};
  std::vector<std::uint32_t> level_bytes{};
};

}  // namespace gputap::test

template <>
struct gputap::detail::record_kind<gputap::test::texture_load> {
  static constexpr chunk_type type{four_letters("text")};
  static void fields(auto& io, auto& load) { io(load.path, load.level_bytes); }
  static bool play(auto& visitor, const test::texture_load& load) {
    visitor.loaded(load);
    return true;
  }
};

namespace gputap::test {
namespace {

struct load_list : capture_visitor {
  using detail_records = detail::record_list<texture_load>;
  void loaded(const texture_load& load) { loads.push_back(load); }
  std::vector<texture_load> loads;
};

TEST_CASE_FIXTURE(rig,
                  "a record that is defined in one place reaches the visitor that asks for it") {
  profiler_options options = in_virtual_time;
  std::string saved = path;
  SUBCASE("in a file") {}
  SUBCASE("through a flight recorder") {
    options.flight.emplace();
    saved = folder / "run-1.gputap";
  }
  recording run{options};
  detail::add_record(texture_load{"wall.png", {4096, 1024}});
  detail::recorder_table* const recorder = detail::active_recorder();
  recorder->trigger(recorder);
  REQUIRE(run.stop());

  load_list list;
  REQUIRE(capture::open(saved)->visit(list));
  REQUIRE(list.loads.size() == 1);
  CHECK(list.loads[0].path == "wall.png");
  CHECK(list.loads[0].level_bytes == std::vector<std::uint32_t>{4096, 1024});
  CHECK_FALSE(played{saved}.info.damage);
}

TEST_CASE_FIXTURE(rig, "each scope knows its role, file and line, and equal texts are one name") {
  recording run{in_virtual_time};
  constexpr std::uint32_t line = __LINE__;
  // clang-format off
  { GPUTAP_SCOPE("draw"); }
  { GPUTAP_SCOPE_AS("draw", compile); }
  { GPUTAP_SCOPE("vkWaitForFences"); }
  { GPUTAP_SCOPE_AS("present menu", work); }
  { GPUTAP_SCOPE_DYNAMIC("SwapBuffers"); }
  // clang-format on
  const played got = stop(run);
  std::string sites;
  for (const captured_scope& scope : got.scopes) {
    const captured_site& site = got.info.sites.at(scope.site);
    CHECK(site.name == scope.name);
    CHECK(site.file.ends_with("record/records.cpp") == (site.line != 0));
    sites += detail::concat(got.info.names[site.name], " ", to_string(site.role), " ",
                            site.line == 0 ? "-" : std::to_string(site.line - line), ";");
  }
  CHECK(sites ==
        "draw work 2;draw compile 3;vkWaitForFences gpu_wait 4;present menu work 5;"
        "SwapBuffers present -;");
  CHECK(got.scopes[0].name == got.scopes[1].name);
}

TEST_CASE_FIXTURE(rig, "a site's file does not name the user who built it") {
  recording run{in_virtual_time};
  static detail::name_site site;
  {
    const detail::scope named{site, "draw", {"/home/someone/game/main.cpp", 3, 0}};
  }
  const played got = stop(run);
  CHECK(got.info.sites.at(got.only("draw").site).file == "~/game/main.cpp");
}

TEST_CASE_FIXTURE(rig, "a frame says which stream it is of") {
  recording run{in_virtual_time};
  {
    GPUTAP_FRAME();
  }
  {
    GPUTAP_FRAME_OF(std::string{"preview"});
  }
  std::thread{[] { GPUTAP_FRAME_OF("preview"); }}.join();
  const played got = stop(run);
  std::string streams;
  for (const captured_frame_start& frame : got.frame_starts) {
    streams += detail::concat(to_string(frame.stream_kind), " ", got.info.names[frame.stream], ";");
  }
  CHECK(streams == "thread frame;named preview;named preview;");
}

TEST_CASE_FIXTURE(rig, "frames probe the CPU's speed, at most 100 times a second") {
  struct : detail::skimming_visitor {
    void speed_probe(std::uint64_t begin_ns, std::uint64_t end_ns) {
      ns.push_back(begin_ns);
      CHECK(end_ns - begin_ns > 200);  // No core multiplies five times in a nanosecond.
    }
    std::vector<std::uint64_t> ns;
  } probes;
  recording run{in_real_time};
  for (int i = 0; i < 200; ++i) {
    GPUTAP_FRAME();
    std::this_thread::sleep_for(1ms);
  }
  stop(run);
  REQUIRE(capture::open(in_real_time.output)->visit(probes));
  if (!detail::has_speed_probe || !detail::tick_clock{{}}.is_cpu_counter()) {
    CHECK(probes.ns.empty());
    return;
  }
  REQUIRE(probes.ns.size() >= 10);
  CHECK((probes.ns.back() - probes.ns.front()) / (probes.ns.size() - 1) > 8'000'000);
}

TEST_CASE_FIXTURE(rig, "a flight recorder times each window by itself, and ignores a minor one") {
  in_virtual_time.flight = {.budget = 20ms, .frames_after = 0, .cool_down = {}};
  recording run{in_virtual_time};
  const auto present = [](const char* window) {
    const detail::frame boundary{frame_stream_kind::window, detail::dynamic_name(window)};
    return current_frame().number;
  };
  std::uint64_t slow = 0;
  for (int i = 0; i < 100; ++i) {
    const std::uint64_t number = present("left");
    if (i == 60) slow = number;
    gpu.advance(i == 60 ? 15ms : 5ms);
    present("right");
    if (i % 20 == 10) present("clock");
    gpu.advance(i == 60 ? 15ms : 5ms);
  }
  REQUIRE(run.stop());
  REQUIRE(run.saved().size() == 1);
  const std::vector<captured_trigger> triggers = played{run.saved()[0]}.info.triggers;
  REQUIRE(triggers.size() == 1);
  CHECK(triggers[0].frame == slow);
  CHECK(triggers[0].value == 30e6);
}

TEST_CASE_FIXTURE(rig, "a flight recorder sees the hitch between a swapchain and its successor") {
  in_virtual_time.flight = {.budget = 20ms};
  recording run{in_virtual_time};
  for (int i = 1; i <= 20; ++i) {
    const detail::frame boundary{frame_stream_kind::swapchain,
                                 detail::dynamic_name(i <= 10 ? "windowed" : "full screen")};
    gpu.advance(i == 10 ? 800ms : 10ms);
  }
  REQUIRE(run.stop());
  REQUIRE(run.saved().size() == 1);
  CHECK(played{run.saved()[0]}.info.triggers.at(0).frame == 10);
}

}  // namespace
}  // namespace gputap::test
