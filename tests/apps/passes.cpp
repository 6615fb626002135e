// The passes of GL apps, on Mesa's software drivers.
#include "recording.hpp"
#include "support/pass_outline.hpp"

#include <sstream>

namespace gputap::test {
namespace {

using pass_counts = std::map<std::string, std::uint64_t>;

pass_counts counts_of(std::uint64_t triangles, std::uint64_t pixels, std::uint64_t computes = 0) {
  return {{"gpu.vertices", 3 * triangles},
          {"gpu.primitives", triangles},
          {"gpu.fragments", triangles * pixels},
          {"gpu.compute_invocations", computes}};
}

struct pass_recording : recording {
  // Also checks that the app draws what it does alone.
  pass_outline play(const std::string& driver, const std::string& arguments,
                    const std::string& flags = "") {
    const std::string environment = "GALLIUM_DRIVER=" + driver;
    const std::string alone = run(environment + " pass-app " + arguments).out;
    record(flags + " -- pass-app " + arguments, environment);
    CHECK(last.out.substr(last.out.find("pixels")) == alone.substr(alone.find("pixels")));
    return pass_outline{folder / "run.gputap"};
  }

  template <class Check>
  void in_every_context(const std::string& scene, Check check) {
    for (const std::string driver : {"softpipe", "llvmpipe"}) {
      for (const std::string api : {"glx", "core", "egl"}) {
        INFO(driver, " ", api);
        pass_outline got = play(driver, detail::concat(api, " ", scene));
        check(got, api, driver);
      }
    }
  }
};

TEST_CASE_FIXTURE(pass_recording, "unlabelled passes are named by their kind, size and formats") {
  if (!can_run()) return;
  in_every_context("targets 3", [](pass_outline& got, const auto& api, const auto& driver) {
    for (const std::uint64_t frame : {1U, 2U, 3U}) {
      CHECK(got.of(frame) ==
            "draw 8x8 D16, draw 64x64 RGBA8+D24S8, compute, draw 16x16 RGBA8, draw 4x4 RG16F, "
            "draw 16x16 RGBA8 #2, blit, draw 2x2 RGB10A2, draw to window 32x32");
    }
    CHECK(got.lost.empty());
    const pass_counts& drawn = got.only(2, "draw 64x64 RGBA8+D24S8").counts;
    if (api == "egl") {
      CHECK(drawn.empty());
    } else if (driver == "softpipe") {
      CHECK(drawn == counts_of(3, 4096));
      CHECK(got.only(2, "draw to window 32x32").counts == counts_of(1, 1024));
      CHECK(got.only(2, "draw 8x8 D16").counts == counts_of(0, 0));
    } else {
      CHECK(drawn.at("gpu.vertices") == 9);
      CHECK(got.only(2, "compute").counts == counts_of(0, 0, 48));
    }
  });
}

TEST_CASE_FIXTURE(recording, "a traced frame's batches are its passes, or else its whole span") {
  if (!can_run()) return;
  const auto batches = [&](const std::string& flags) {
    return record(flags + " --one-shot 2 -- pass-app core groups 6", "GALLIUM_DRIVER=softpipe")
        .traces.at(0)
        .batches;
  };
  const std::vector<traced_batch> passes = batches("");
  REQUIRE(passes.size() == 4);
  CHECK(passes[0].name == "shadows");
  CHECK(passes[0].label == "world");
  CHECK(passes[0].end_ns > passes[0].begin_ns);
  pass_counts counted;
  for (const batch_statistic& one : passes[0].statistics) {
    counted[one.counter->name] = static_cast<std::uint64_t>(one.value.value.value());
  }
  CHECK(counted == counts_of(2, 256));

  const std::vector<traced_batch> wrappers = batches("--no-passes");
  REQUIRE(wrappers.size() == 1);
  CHECK(wrappers[0].name == "whole frame");
}

TEST_CASE_FIXTURE(pass_recording, "groups of each form name and nest their passes") {
  if (!can_run()) return;
  in_every_context("groups 2", [](pass_outline& got, const auto& api, const auto& driver) {
    CHECK(got.of(2) == "world, >shadows, post, >draw 64x64 RGBA8+D24S8, >blur, menu");
    CHECK(got.only(2, "post").is_group);
    CHECK(got.only(2, "blur").is_named_by_app);
    CHECK(got.only(2, "post").end_ns == got.only(2, "blur").end_ns);
    if (api == "egl" || driver != "softpipe") return;
    CHECK(got.only(2, "shadows").counts == counts_of(2, 256));
    CHECK(got.only(2, "post").counts == counts_of(4, 4096));
  });
}

TEST_CASE_FIXTURE(pass_recording, "labels name a target, and its name follows a change") {
  if (!can_run()) return;
  in_every_context("labels 3", [](pass_outline& got, const auto& /*api*/, const auto& /*driver*/) {
    CHECK(got.of(1) == "G-buffer, bloom, draw 8x8 D16");
    CHECK(got.of(2) == "G-buffer, bloom, draw 4x2 D32F");
    CHECK(got.of(3) == "G-buffer, bloom, shadow map");
  });
}

TEST_CASE_FIXTURE(pass_recording, "the app's own queries come first, and ours is then unknown") {
  if (!can_run()) return;
  for (const std::string api : {"glx", "core", "egl"}) {
    INFO(api);
    pass_outline got = play("llvmpipe", api + " queries 3");
    CHECK(got.of(1) == "one, two");
    CHECK(got.only(3, "two").counts.size() == (api == "egl" ? 0 : 3));
    if (api == "egl") continue;
    CHECK(got.of(3) == "one, two");
    CHECK(got.only(1, "two").counts.at("gpu.vertices") == 3);
    CHECK(!got.only(3, "two").counts.contains("gpu.vertices"));
    CHECK(got.only(3, "two").counts.at("gpu.primitives") == 1);
  }
}

TEST_CASE_FIXTURE(pass_recording, "statistics, or passes altogether, can be left out") {
  if (!can_run()) return;
  pass_outline timed = play("softpipe", "core groups 2", "--no-statistics");
  CHECK(timed.of(2) == "world, >shadows, post, >draw 64x64 RGBA8+D24S8, >blur, menu");
  CHECK(timed.only(2, "blur").counts.empty());
  CHECK(play("softpipe", "core groups 2", "--no-passes").frames.empty());
  CHECK(recorded{folder / "run.gputap"}.timed == frames_to(2));
}

TEST_CASE_FIXTURE(pass_recording, "a pass holds what the app's own stamps inside it do") {
  if (!can_run()) return;
  pass_outline got = play("softpipe", "core stamps 4");
  std::istringstream lines{last.out};
  int compared = 0;
  std::string name;
  for (std::uint64_t frame = 0, own_ns = 0; lines >> frame >> name >> own_ns;) {
    if (frame == 0) continue;
    CHECK(got.only(frame, name).length_ns() >=
          own_ns - own_ns / 50);  // The clock's rate is measured.
    CHECK(!got.only(frame, name).may_hold_idle);
    CHECK(got.only(frame, "4").end_ns <= got.only(frame, "16").begin_ns);
    ++compared;
  }
  CHECK(compared == 8);
}

TEST_CASE_FIXTURE(pass_recording, "calls that fail, and a group that is never popped, do no harm") {
  if (!can_run()) return;
  pass_outline got = play("softpipe", "core unbalanced 70");
  for (const std::uint64_t frame : {1U, 70U}) {
    CHECK(got.of(frame) == "never popped, >draw 64x64 RGBA8+D24S8, >draw to window 32x32");
  }
}

TEST_CASE_FIXTURE(pass_recording, "passes beyond a frame's queries, and new labels, are counted") {
  if (!can_run()) return;
  pass_outline many = play("softpipe", "core thousands 3");
  CHECK(many.frames[2].size() == 1024);
  CHECK(many.lost[loss_cause::untimed] == 5000 - 1024);
  CHECK(many.of(3) == "sprite, sprite");

  pass_outline renamed = play("softpipe", "core new-labels 20");
  CHECK(renamed.frames[20].size() == 100);
  CHECK(renamed.frames[20][0].label == "target");
  CHECK(renamed.info.names.size() < 600);
  CHECK(renamed.lost[loss_cause::passing_label] >= 2000 - 512);
}

TEST_CASE_FIXTURE(pass_recording, "each context has its own groups, and may end at any time") {
  if (!can_run()) return;
  for (const std::string driver : {"softpipe", "llvmpipe"}) {
    pass_outline got = play(driver, "core contexts 3");
    std::map<std::string, int> seen;
    for (const auto& [frame, passes] : got.frames) {
      for (const outlined_pass& pass : passes) {
        ++seen[pass.label];
        CHECK(pass.depth == 0);
        CHECK(pass.counts.at("gpu.primitives") == (pass.label == "outer" ? 2 : 0));
      }
    }
    CHECK(seen == std::map<std::string, int>{{"inner", 8}, {"outer", 3}});
  }
}

TEST_CASE_FIXTURE(pass_recording, "a context that goes with its display or thread is left first") {
  if (!can_run()) return;
  in_every_context("abrupt 2", [](pass_outline& got, const auto& /*api*/, const auto& /*driver*/) {
    CHECK(got.of(2).ends_with("menu"));  // Only leaving collects the last frame.
  });
}

TEST_CASE_FIXTURE(pass_recording,
                  "a context that another thread destroys is timed until it is left") {
  if (!can_run()) return;
  pass_outline got = play("llvmpipe", "core doomed 3");
  for (const std::uint64_t frame : {1U, 2U, 3U}) CHECK(got.of(frame) == "scene");
}

TEST_CASE_FIXTURE(pass_recording, "nothing goes into a display list, and made-up names are free") {
  if (!can_run()) return;
  pass_outline got = play("softpipe", "glx legacy 4");
  CHECK(got.of(2).empty());
  CHECK(got.of(4) == "draw 64x64 RGBA8+D24S8, draw 16x16 RGBA8");
  CHECK(got.only(4, "draw 16x16 RGBA8").counts.at("gpu.primitives") == 2);
}

TEST_CASE_FIXTURE(recording, "glmark2's passes are the same in each frame") {
  for (const std::string program : {"glmark2", "glmark2-es2"}) {
    if (!can_run(program)) return;
    INFO(program);
    record("-- " + program + " -s 64x64 -b shadow:nframes=6");
    pass_outline got{folder / "run.gputap"};
    CHECK(got.of(2).starts_with("draw to window 64x64, draw 128x128 D"));  // It clears first.
    CHECK(got.of(2).ends_with(", draw to window 64x64 #2"));
    CHECK(got.of(3) == got.of(2));
  }
}

}  // namespace
}  // namespace gputap::test
