// For on-arm: prints what a capture holds, and which clock a profiler would use on this CPU.
#include <gputap/capture/reader.hpp>
#include <gputap/record/rings/tick_clock.hpp>

#include <cstdio>

namespace {

struct ended_scopes : gputap::capture_visitor {
  int frames = 0;
  int scopes = 0;
  void scope_end(const gputap::captured_scope& scope) {
    if (scope.ending == gputap::scope_ending::ended) ++(scope.frame != 0 ? frames : scopes);
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto opened = gputap::capture::open(argv[1]);
  ended_scopes counted;
  if (!opened || opened->info().damage || !opened->visit(counted)) return 1;
  const gputap::detail::tick_clock clock{gputap::virtual_clock{}};
  std::printf("%d frames, %d scopes, %s\n", counted.frames, counted.scopes,
              clock.is_cpu_counter() ? "the CPU's counter" : "clock_gettime");
}
