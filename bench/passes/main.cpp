// An app whose frames have 100 passes and 5,000 draws.
// bench-passes gl|vulkan FRAMES prints how many frames it drew in all, the whole process's CPU time
// for each of FRAMES of them, and its own thread's CPU time for one draw, both in nanoseconds.
#include <algorithm>
#include <cstdio>
#include <thread>

#include "../timing.hpp"
#include "frames.hpp"

namespace gputap::bench {
namespace {

void measure(const frame_drawer& draw, unsigned frames) {
  constexpr unsigned first_frames = 20;
  // The pause gives a recorder time to empty its ring, as any real frame rate would.
  const auto frame_ns = [&](unsigned draws) {
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
    return cpu_ns(CLOCK_THREAD_CPUTIME_ID, [&] { draw(draws); });
  };
  for (unsigned i = 0; i < first_frames; ++i) frame_ns(draws_per_pass);
  const double process_ns = cpu_ns(CLOCK_PROCESS_CPUTIME_ID, [&] {
    for (unsigned i = 0; i < frames; ++i) frame_ns(draws_per_pass);
  });
  // The two frames of a pair differ only in their draws.
  std::vector<double> draws_ns(frames / 2);
  for (double& ns : draws_ns) {
    ns = frame_ns(1 + draws_per_pass);
    ns -= frame_ns(1);
  }
  std::ranges::sort(draws_ns);
  std::printf("drew %zu %f %f\n", first_frames + frames + 2 * draws_ns.size(), process_ns / frames,
              draws_ns.at(draws_ns.size() / 2) / (passes_per_frame * draws_per_pass));
}

}  // namespace
}  // namespace gputap::bench

int main(int argc, char** argv) {
  using namespace gputap::bench;
  try {
    if (argc != 3) throw std::invalid_argument{"usage: bench-passes gl|vulkan FRAMES"};
    const auto frames = static_cast<unsigned>(std::stoul(argv[2]));
    const auto with_frames =
        std::string_view{argv[1]} == "gl" ? with_gl_frames : with_vulkan_frames;
    with_frames([&](const frame_drawer& draw) { measure(draw, frames); });
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
