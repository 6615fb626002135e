// For the apps that draw next to nothing, so that what a recorder adds to a frame stands out.
// APP FROM_MS TO_MS END_MS prints how many frames it drew between the first two times, and in how
// many nanoseconds. The times count from its first frame, so with three zeros it draws only that.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace gputap::bench {

// Takes the arguments of `main`, and returns its status.
template <class Draw>
int time_swaps(int argc, char** argv, Draw draw) {
  using std::chrono::steady_clock;
  if (argc != 4) {
    std::fprintf(stderr, "usage: %s FROM_MS TO_MS END_MS\n", argv[0]);
    return 2;
  }
  draw();
  const auto start = steady_clock::now();
  long drawn = 0;
  const auto draw_until = [&](const char* ms) {
    const auto end = start + std::chrono::milliseconds{std::strtol(ms, nullptr, 10)};
    auto now = steady_clock::now();
    for (; now < end; now = steady_clock::now(), ++drawn) draw();
    return std::pair{now, drawn};
  };
  const auto [from, drawn_before] = draw_until(argv[1]);
  const auto [to, drawn_after] = draw_until(argv[2]);
  draw_until(argv[3]);
  std::printf("drew %ld %ld\n", drawn_after - drawn_before,
              static_cast<long>(std::chrono::nanoseconds{to - from}.count()));
  return 0;
}

}  // namespace gputap::bench
