// Verdicts on captures from real drivers, against what is known to have happened in them.
#include "judged.hpp"

namespace gputap::test {
namespace {

judged stored(const char* name) { return judged{detail::concat(GPUTAP_DATA "/", name, ".gputap")}; }

void check_mostly_gpu_bound(const judged& capture) {
  const detail::frame_table& frames = capture.all().frames();
  std::size_t typical = 0;
  std::size_t gpu_bound = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (!frames[i].has_time || frames.is_longer(i)) continue;
    ++typical;
    if (capture.all().verdict(i).cause == frame_cause::gpu_bound) ++gpu_bound;
  }
  CHECK(typical > 70);
  CHECK(gpu_bound >= typical - typical / 20);
}

// The game keeps an H100 busy with two frames in flight, and NVIDIA's GL spins while it waits.
// These captures have neither hooked waits nor clients, so the GPU's hitches may be inconclusive.
TEST_CASE("no verdict on an H100's games contradicts their truth") {
  for (const bool is_vulkan : {false, true}) {
    CAPTURE(is_vulkan);
    const judged capture = stored(is_vulkan ? "h100/vulkan-gpu-bound" : "h100/gl-gpu-bound");
    check_mostly_gpu_bound(capture);
    const auto cause_in = [&](std::uint64_t frame) {
      return capture.frame(frame + (is_vulkan ? 1 : 0)).cause;
    };
    const auto is_or_may_be = [](frame_cause found, frame_cause truth) {
      return found == truth || found == frame_cause::inconclusive;
    };
    for (const unsigned frame : {51U, 201U, 351U, 401U})
      CHECK(cause_in(frame) == frame_cause::cpu_bound);
    for (const unsigned frame : {101U, 151U}) CHECK(cause_in(frame) == frame_cause::blocked);
    CHECK(cause_in(251) == frame_cause::cpu_starved);
    CHECK(is_or_may_be(cause_in(303), frame_cause::gpu_bound));  // Frame 301 had a heavy pass.
    CHECK(is_or_may_be(cause_in(451), frame_cause::gpu_bound));  // With GL, it read pixels back.
    for (unsigned frame = 502; frame <= (is_vulkan ? 552 : 510); ++frame)
      CHECK(is_or_may_be(cause_in(frame), frame_cause::other_client));
  }
}

TEST_CASE("glmark2 is GPU-bound on an H100, though it spins in the swap") {
  check_mostly_gpu_bound(stored("h100/glmark2-heavy"));
}

TEST_CASE("the example's hitches are named on an H100") {
  const judged capture = stored("h100/example-gles-frames");
  CHECK(headline(capture.frame(50)) == "CPU-bound: spin");
  CHECK(headline(capture.frame(100)) == "blocked: sleep");
  CHECK(headline(capture.frame(150)) == "GPU-bound: smoke");
}

TEST_CASE("CPU work or a sleep inside a GL scope is not the GPU's") {
  const judged capture = stored("gpu_waits/spin");
  CHECK(headline(capture.frame(60)) == "CPU-bound: spin");
  CHECK(headline(capture.frame(90)) == "blocked: read file");
}

TEST_CASE("a frame that waits for work from before the first frame is GPU-bound") {
  CHECK(headline(stored("gpu_waits/mpv").frame(1)) == "GPU-bound: submit");
}

}  // namespace
}  // namespace gputap::test
