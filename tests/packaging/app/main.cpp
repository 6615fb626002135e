// Records three frames in the file that its argument names.
#include <gputap/gputap.hpp>

#ifdef WITH_MOCK
#include <gputap/mock/mock.hpp>
#endif

#include <cstdio>

void draw_frame(const char* level, int triangles);

int main(int argc, char** argv) {
  if (argc != 2) return 2;
#ifdef WITH_MOCK
  const gputap::mock::gpu gpu{{.driver = gputap::mock::driver::i915}, {.real_time = true}};
  auto profiler = gputap::profiler::start({.output = argv[1]}, gputap::perf_pmu{gpu.kernel()});
#else
  auto profiler = gputap::profiler::start({.output = argv[1]});
#endif
  if (!profiler) {
    std::puts(profiler.error().message().c_str());
    return 1;
  }
  for (int frame = 0; frame < 3; ++frame) draw_frame("harbour", frame);
}
