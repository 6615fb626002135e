// An app that works for 8 ms in each of 60 frames a second. bench-busy-frames SECONDS HITCH_MS adds
// a hitch of that much work to every 20th frame. It prints, in nanoseconds: the time that passed,
// the CPU time of its other threads and its parent, what brief interruptions took of its own work,
// and what all interruptions took of the median frame with a hitch. Last comes the number of those.
#include "others_cpu.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

namespace {

using gputap::bench::read_ns;

struct lost_time {
  long long ns = 0;
  long long brief_ns = 0;  // As to a signal's handler. The rest went to other threads.
};

// Spins until it has had that much time to itself. A game's stack is deep, so this one is too.
[[gnu::noinline]] lost_time work_for(long long ns) {
  constexpr long long longest_turn_ns = 400;
  constexpr long long longest_brief_ns = 50'000;
  std::array<volatile char, 16 << 10> locals{};
  lost_time lost{locals[0]};
  for (long long before = read_ns(CLOCK_MONOTONIC); ns > 0;) {
    const long long now = read_ns(CLOCK_MONOTONIC);
    const long long turn_ns = now - std::exchange(before, now);
    if (turn_ns <= longest_turn_ns) {
      ns -= turn_ns;
      continue;
    }
    lost.ns += turn_ns;
    if (turn_ns <= longest_brief_ns) lost.brief_ns += turn_ns;
  }
  return lost;
}

}  // namespace

int main(int argc, char** argv) {
  using std::chrono::steady_clock;
  constexpr long warm_up_frames = 120;
  gputap::test::expect(argc == 3, "it is given two times");
  const long frames = 60 * std::strtol(argv[1], nullptr, 10);
  const long long hitch_ns = 1'000'000LL * std::strtol(argv[2], nullptr, 10);
  const gputap::test::window shown{"glx"};
  long long from_ns = 0, others_ns = 0, brief_ns = 0;
  std::vector<long long> hitches_ns;
  for (long frame = -warm_up_frames; frame < frames; ++frame) {
    const auto due = steady_clock::now() + std::chrono::nanoseconds{1'000'000'000 / 60};
    if (frame == 0) {
      from_ns = read_ns(CLOCK_MONOTONIC);
      others_ns = gputap::bench::others_cpu_ns();
      brief_ns = 0;
    }
    const bool has_hitch = frame > 0 && frame % 20 == 0 && hitch_ns != 0;
    const lost_time lost = work_for(8'000'000 + (has_hitch ? hitch_ns : 0));
    brief_ns += lost.brief_ns;
    if (has_hitch) hitches_ns.push_back(lost.ns);
    glClear(GL_COLOR_BUFFER_BIT);
    std::this_thread::sleep_until(due);
    shown.swap();
  }
  std::ranges::sort(hitches_ns);
  std::printf("took %lld %lld %lld %lld %zu\n", read_ns(CLOCK_MONOTONIC) - from_ns,
              gputap::bench::others_cpu_ns() - others_ns, brief_ns,
              hitches_ns.empty() ? 0 : hitches_ns[hitches_ns.size() / 2], hitches_ns.size());
}
