// The report's page, in Chromium. This makes the captures, and page/checks.mjs looks at the pages.
// With GPUTAP_KEEP_PAGES set to a folder, the pages and pictures of them are left there.
#include <command/gpu_captures.hpp>
#include <command/hitches.hpp>
#include <command/run_command.hpp>
#include <command/simulated_app.hpp>
#include <support/crafted_capture.hpp>

namespace gputap::test {
namespace {

void check_in_browser(const std::string& name, const std::string& capture_path) {
  const scratch_folder folder;
  if (shell(folder, "command -v chromium && command -v node").status != 0)
    return skip("the page's tests need chromium and node on PATH");
  const std::string page = "\"${GPUTAP_KEEP_PAGES:-.}/" + name + ".html\"";
  const outcome ran = shell(folder, "gputap report " + capture_path + " --html " + page +
                                        " && node '" PAGE_CHECKS "' " + name + " " + page);
  std::cout << ran.out;
  CHECK_MESSAGE(ran.status == 0, ran.err);
}

TEST_CASE("the page shows frames by cause, zooms, sorts, and fits any window") {
  const scratch_folder folder;
  record_hitches(folder / "run.gputap");
  check_in_browser("hitches", folder / "run.gputap");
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

TEST_CASE("a capture without frames makes a page") {
  crafted_capture file;
  file.finish();
  check_in_browser("empty", file.path());
}

TEST_CASE("the page tells 32 causes apart, though it has heard of none") {
  crafted_capture file;
  file.finish();
  check_in_browser("causes", file.path());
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
