// The report's page, in Chromium. This makes the captures, and page/checks.mjs looks at the pages.
// With GPUTAP_KEEP_PAGES set to a folder, the pages and pictures of them are left there.
#include <command/gpu_captures.hpp>
#include <command/hitches.hpp>
#include <command/idle_pass.hpp>
#include <command/passing_app.hpp>
#include <command/run_command.hpp>
#include <command/sampled_game.hpp>
#include <command/simulated_app.hpp>
#include <support/crafted_capture.hpp>

namespace gputap::test {
namespace {

// `captures` are paths, as a shell reads them.
void check_in_browser(const std::string& name, const std::string& captures) {
  const scratch_folder folder;
  if (shell(folder, "command -v chromium && command -v node").status != 0)
    return skip("the page's tests need chromium and node on PATH");
  const outcome ran = shell(folder, "node '" PAGE_CHECKS "' " + name + " " + captures);
  std::cout << ran.out;
  CHECK_MESSAGE(ran.status == 0, ran.err);
}

TEST_CASE("the page is explored by mouse, keys, touch and address, and fits any window") {
  const scratch_folder folder;
  record_hitches(folder / "run.gputap");
  check_in_browser("hitches", folder / "run.gputap");
}

TEST_CASE("the page groups slow frames by culprit, and shows each one's calls and stacks") {
  sampled_game game;
  check_in_browser("stacks", game.play(400, [&](std::uint64_t frame) {
    if (frame % 20 == 10) game.run(frame == 50 ? 28 : 20, "compute<collect<main");
    if (frame == 125) game.call(60, "glLinkProgram", detail::call_kind::compile, "load<main");
    if (frame != 205) return;
    game.run_beside(sampled_game::loader_tid, 24, "unzip<serve");
    game.sleep(40, "read@libc.so.6<stream<main",
               {.call = "read", .activity = "file", .path = "~/level.pak"});
  }));
}

TEST_CASE("the page outlines the pass that grew, and no other of its name") {
  const scratch_folder folder;
  passing_app app;
  app.change = [](pass_plan& plan, std::uint64_t frame) {
    plan.passes = {
        {"bloom"}, {"blur", 2 * ms, {}, 1}, {"glow"}, {"blur", (frame == 60 ? 30 : 3) * ms, {}, 1}};
  };
  app.record(folder / "run.gputap");
  check_in_browser("passes", folder / "run.gputap");
}

TEST_CASE("a pass that may hold idle time is a bound, and red only if it is blamed") {
  crafted_capture made;
  check_in_browser("bounds", record_idle_pass(made));
}

TEST_CASE("the page outlines all samples of the function that is blamed, however short") {
  sampled_game game;
  check_in_browser("samples", game.play(100, [&](std::uint64_t frame) {
    if (frame != 50) return;
    for (const std::uint64_t length_ms : {40U, 4U, 8U}) {
      game.run(length_ms, "collect<main");
      game.run_unsampled(1);
    }
  }));
}

TEST_CASE(
    "the page draws a window's whole frames, its marks and plots, and counters in their units") {
  crafted_capture file;
  const std::uint32_t set = file.counter_set(
      {{.device = "gpu0",
        .name = "gpu.busy",
        .kind = counter_kind::gauge,
        .scale = 0.01,
        .maximum = 1},
       {.device = "gpu0", .name = "memory.busy", .kind = counter_kind::gauge, .scale = 0.01},
       {.device = "gpu0", .name = "copied", .unit = "bytes"}});
  for (std::uint64_t tenth = 0; tenth <= 10; ++tenth) {
    const sample share = level(tenth < 5 ? 46 : 90);
    file.snapshot(set, tenth * 100 * ms, {share, share, level(tenth * tenth << 20)});
  }
  file.thread(1, "main");
  for (std::uint64_t frame = 1, ns = 0; frame <= 80; ns += (frame++ == 20 ? 150 : 10) * ms) {
    file.begin_frame(ns, frame, frame_stream_kind::window, "game");
    file.scope(ns, ns + 386 * us, "present");
    file.end_frame(ns + 386 * us);
    file.plot(ns + ms, "draws", frame < 40 ? 100 : 250);
    if (frame == 37) file.mark(ns + ms, "level loaded");
  }
  file.finish();
  check_in_browser("window", file.path());
}

TEST_CASE("the page's figures are the JSON's on captures from a physical GPU") {
  check_in_browser("real", "'" GPUTAP_H100_CAPTURES "'/*.gputap");
}

TEST_CASE("names stay text on the page") {
  const scratch_folder folder;
  record_hitches(folder / "run.gputap", {"</script><script>document.title='taken'</script><!--",
                                         "\"'`<img src=x>&amp;\xff\xc3\u202e", "<b>x</b>"});
  check_in_browser("names", folder / "run.gputap");
}

TEST_CASE("what is unknown is a gap or a dash on the page") {
  crafted_capture file;
  const std::uint32_t set =
      file.counter_set({{.device = "gpu0", .name = "level", .kind = counter_kind::gauge},
                        {.device = "gpu0", .name = "dead"}});
  for (std::uint64_t tenth = 0; tenth <= 10; ++tenth)
    file.snapshot(set, tenth * 100'000'000,
                  {tenth == 5 || tenth == 6 ? sample{} : level(tenth < 8 ? 7 : 9), {}});
  file.thread(1, "main");
  for (std::uint64_t frame = 1; frame <= 100; ++frame) {
    if (frame > 41 && frame <= 60) continue;
    const std::uint64_t begin_ns = (frame - 1) * 10'000'000;
    file.begin_frame(begin_ns, frame);
    file.scope(begin_ns, begin_ns + 1000, "short");
    file.end_frame(begin_ns + 10'000'000);
  }
  file.begin(crafted_capture::length_ns, "endless");
  file.lose({lost_item::frame, loss_cause::ring_full, 19});
  file.finish();
  check_in_browser("unknown", file.path());
}

TEST_CASE("the page has each one-shot trace, and folds the tables of all but the first") {
  const scratch_folder folder;
  record_traced_frames(folder / "run.gputap");
  check_in_browser("traces", folder / "run.gputap");
}

TEST_CASE("a capture without frames makes a page with advice and a timeline, and no chart") {
  crafted_capture file;
  file.thread(1, "main");
  file.scope(100 * ms, 900 * ms, "bake");
  file.finish();
  check_in_browser("empty", file.path());
}

TEST_CASE("the page tells 32 causes apart, though it has heard of none") {
  const scratch_folder folder;
  passing_app{}.record(folder / "run.gputap");
  check_in_browser("causes", folder / "run.gputap");
}

TEST_CASE("a million frames make a small page, which hides no spike") {
  simulated_app app;
  app.start({.ring_bytes = std::size_t{64} << 20});
  for (int frame = 1; frame <= 1'000'000; ++frame) {
    GPUTAP_FRAME();
    for (int i = 0; frame == 654'321 && i < 20'000; ++i) app.scope("tiny", 2us);
    app.gpu.advance(4ms + frame % 7 * 100us);
  }
  app.stop();
  check_in_browser("million", app.path);
}

}  // namespace
}  // namespace gputap::test
