// An app that works for 8 ms in each of 60 frames a second. bench-busy-frames SECONDS HITCH_MS adds
// a hitch of that much work to every 20th frame. It prints, in nanoseconds: the time that passed,
// the CPU time of its other threads and its parent, the time that its own work was interrupted for,
// and the part of that in the frames with hitches. Last comes the number of those.
#include "others_cpu.hpp"

#include <array>
#include <chrono>
#include <thread>
#include <utility>

namespace {

using gputap::bench::read_ns;

// Spins until it has had that much time to itself, and returns how much it lost meanwhile. A game's
// stack is deep, so this one is too.
[[gnu::noinline]] long long work_for(long long ns) {
  constexpr long long longest_turn_ns = 400;
  std::array<volatile char, 16 << 10> locals{};
  long long lost_ns = 0;
  for (long long before = read_ns(CLOCK_MONOTONIC); ns > 0;) {
    const long long now = read_ns(CLOCK_MONOTONIC);
    const long long turn_ns = now - std::exchange(before, now);
    if (turn_ns > longest_turn_ns) {
      lost_ns += turn_ns;
    } else {
      ns -= turn_ns;
    }
  }
  return lost_ns + locals[0];
}

}  // namespace

int main(int argc, char** argv) {
  using std::chrono::steady_clock;
  constexpr long warm_up_frames = 120;
  gputap::test::expect(argc == 3, "it is given two times");
  const long frames = 60 * std::strtol(argv[1], nullptr, 10);
  const long long hitch_ns = 1'000'000LL * std::strtol(argv[2], nullptr, 10);
  const gputap::test::window shown{"glx"};
  long long from_ns = 0, others_ns = 0, lost_ns = 0, lost_in_hitches_ns = 0, hitches = 0;
  for (long frame = -warm_up_frames; frame < frames; ++frame) {
    const auto due = steady_clock::now() + std::chrono::nanoseconds{1'000'000'000 / 60};
    if (frame == 0) {
      from_ns = read_ns(CLOCK_MONOTONIC);
      others_ns = gputap::bench::others_cpu_ns();
      lost_ns = 0;
    }
    const bool has_hitch = frame > 0 && frame % 20 == 0 && hitch_ns != 0;
    const long long lost_now_ns = work_for(8'000'000 + (has_hitch ? hitch_ns : 0));
    lost_ns += lost_now_ns;
    lost_in_hitches_ns += has_hitch ? lost_now_ns : 0;
    hitches += has_hitch ? 1 : 0;
    glClear(GL_COLOR_BUFFER_BIT);
    std::this_thread::sleep_until(due);
    shown.swap();
  }
  std::printf("took %lld %lld %lld %lld %lld\n", read_ns(CLOCK_MONOTONIC) - from_ns,
              gputap::bench::others_cpu_ns() - others_ns, lost_ns, lost_in_hitches_ns, hitches);
}
