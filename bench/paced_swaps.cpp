// An app that draws 60 frames a second on one thread. bench-paced-swaps FROM_MS TO_MS prints the
// CPU time that its other threads and its parent took between those times, and the time that
// passed, in nanoseconds. Under `gputap record`, those threads and that parent are gputap's.
#include "../tests/apps/window.hpp"

#include <time.h>
#include <unistd.h>

#include <chrono>
#include <thread>

namespace {

long long read_ns(clockid_t clock) {
  timespec now{};
  gputap::test::expect(clock_gettime(clock, &now) == 0, "a clock can be read");
  return now.tv_sec * 1'000'000'000LL + now.tv_nsec;
}

}  // namespace

int main(int argc, char** argv) {
  using std::chrono::steady_clock;
  gputap::test::expect(argc == 3, "it is given two times");
  clockid_t parent{};
  gputap::test::expect(clock_getcpuclockid(getppid(), &parent) == 0, "its parent has a clock");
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
    const long long own_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    return std::pair{read_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns + read_ns(parent),
                     read_ns(CLOCK_MONOTONIC)};
  };
  const auto [cpu_before, from] = draw_until(argv[1]);
  const auto [cpu_after, to] = draw_until(argv[2]);
  std::printf("took %lld %lld\n", cpu_after - cpu_before, to - from);
}
