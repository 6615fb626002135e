// The examples' slow frames are caught by their flight recorders, and rightly named.
#include "judged.hpp"

namespace gputap::test {
namespace {

// The verdict on that frame, in the capture that it triggered.
std::string verdict_where_caught(const scratch_folder& folder, std::uint64_t frame) {
  for (const auto& file : std::filesystem::directory_iterator{folder.path()}) {
    const judged capture{file.path()};
    if (std::ranges::count(capture.info().triggers, frame, &captured_trigger::frame) != 0) {
      return headline(capture.frame(frame));
    }
  }
  return "not caught";
}

bool run_example(const char* program, const scratch_folder& folder, const std::string& arguments) {
  if (program[0] == '\0') {
    skip("the example was not built");
    return false;
  }
  REQUIRE(setenv("EXAMPLE", program, 1) == 0);
  REQUIRE(setenv("OUTPUT", (folder / "run.gputap").c_str(), 1) == 0);
  REQUIRE(std::system((R"(GALLIUM_DRIVER=softpipe LIBGL_ALWAYS_SOFTWARE=1 "$EXAMPLE" "$OUTPUT" )" +
                       arguments)
                          .c_str()) == 0);
  return true;
}

TEST_CASE("the demo's slow frame is another client's doing") {
  const scratch_folder folder;
  if (!run_example(SLOW_FRAME_EXAMPLE, folder, "")) return;
  CHECK(verdict_where_caught(folder, 2500) == "delayed by another client: thumbnailer");
  CHECK(std::distance(std::filesystem::directory_iterator{folder.path()}, {}) == 1);
}

TEST_CASE("a spin, a sleep and a heavier shader on real Mesa" * doctest::test_suite("outside") *
          doctest::skip()) {
  // On a busy machine these frames really are starved, which says nothing of the rest.
  std::vector<std::string> verdicts{"CPU-starved"};
  for (int attempt = 0; attempt < 5 && std::ranges::count(verdicts, "CPU-starved") != 0;
       ++attempt) {
    const scratch_folder folder;
    if (!run_example(GLES_FRAMES_EXAMPLE, folder,
                     "200 --side 64 --flight --spin 80 --sleep 120 --heavy 160"))
      return;
    verdicts = {verdict_where_caught(folder, 80), verdict_where_caught(folder, 120),
                verdict_where_caught(folder, 160)};
  }
  CHECK(verdicts[0] == "CPU-bound: spin");
  CHECK(verdicts[1] == "blocked: sleep");
  CHECK(verdicts[2] == "GPU-bound: smoke");
}

}  // namespace
}  // namespace gputap::test
