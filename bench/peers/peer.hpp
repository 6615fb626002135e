// Each peer is a program of its own, so that its threads disturb no other benchmark.
#pragma once

#include <cstdio>

#include "timing.hpp"

namespace gputap::bench {

// Prints a scope's cost to the calling thread, in nanoseconds and in floors. `end_frame` is not
// timed. The first frames warm the peer's buffers.
inline void measure_peer(subject scope, subject end_frame) {
  constexpr int frames = 50;
  const auto ns_per_scope = [&] {
    double ns = 0;
    for (int frame = 0; frame < frames; ++frame) {
      ns += thread_ns_per_call(scope, 20'000);
      end_frame();
    }
    return ns / frames;
  };
  ns_per_scope();
  const cost measured = against_floor(ns_per_scope);
  std::printf("cost %f %f\n", measured.ns, measured.floors);
}

}  // namespace gputap::bench
