// An app that draws 60 frames a second on one thread. bench-paced-swaps FROM_MS TO_MS prints the
// CPU time that its other threads and its parent took between those times, and the time that
// passed, in nanoseconds.
#include "others_cpu.hpp"

#include <chrono>
#include <thread>

int main(int argc, char** argv) {
  using std::chrono::steady_clock;
  gputap::test::expect(argc == 3, "it is given two times");
  const gputap::test::window shown{"glx"};
  shown.swap();
  const auto start = steady_clock::now();
  auto due = start;
  const auto draw_until = [&](const char* ms) {
    while (due < start + std::chrono::milliseconds{std::strtol(ms, nullptr, 10)}) {
      glClear(GL_COLOR_BUFFER_BIT);
      shown.swap();
      std::this_thread::sleep_until(due += std::chrono::nanoseconds{1'000'000'000 / 60});
    }
    return std::pair{gputap::bench::others_cpu_ns(), gputap::bench::read_ns(CLOCK_MONOTONIC)};
  };
  const auto [cpu_before, from] = draw_until(argv[1]);
  const auto [cpu_after, to] = draw_until(argv[2]);
  std::printf("took %lld %lld\n", cpu_after - cpu_before, to - from);
}
