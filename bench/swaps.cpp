// An app that draws next to nothing, so that what a recorder adds to a frame stands out.
// bench-swaps FROM_MS TO_MS END_MS prints how many frames it drew between the first two times, and
// in how many nanoseconds.
#include "../tests/apps/window.hpp"

#include <chrono>

int main(int argc, char** argv) {
  using std::chrono::steady_clock;
  gputap::test::expect(argc == 4, "it is given three times");
  const gputap::test::window shown{"glx"};
  shown.swap();
  const auto start = steady_clock::now();
  long drawn = 0;
  const auto draw_until = [&](const char* ms) {
    const auto end = start + std::chrono::milliseconds{std::strtol(ms, nullptr, 10)};
    auto now = steady_clock::now();
    for (; now < end; now = steady_clock::now(), ++drawn) {
      glClear(GL_COLOR_BUFFER_BIT);
      shown.swap();
    }
    return std::pair{now, drawn};
  };
  const auto [from, drawn_before] = draw_until(argv[1]);
  const auto [to, drawn_after] = draw_until(argv[2]);
  draw_until(argv[3]);
  std::printf("drew %ld %ld\n", drawn_after - drawn_before,
              static_cast<long>(std::chrono::nanoseconds{to - from}.count()));
}
