// What most tests of the recorder start from: a simulated GPU's clock, and a place for the capture.
#pragma once

#include <gputap/mock/machine.hpp>

#include "record/played.hpp"
#include "support/recording.hpp"

namespace gputap::test {

using namespace std::chrono_literals;

inline constexpr std::size_t smallest_ring = std::size_t{64} << 10;

struct rig {
  scratch_folder folder;
  std::string path = folder / "run.gputap";
  mock::gpu gpu;
  profiler_options in_virtual_time{.output = path, .clock = gpu.clock()};
  profiler_options in_real_time{.output = path};

  played stop(recording& run) const {
    const result<> stopped = run.stop();
    if (!stopped) FAIL(stopped.error().message());
    return played{path};
  }
};

}  // namespace gputap::test
