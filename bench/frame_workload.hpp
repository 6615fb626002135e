// One frame on the simulated GPU. Its source is compiled twice: with the macros, and without.
#pragma once

#include <gputap/mock/machine.hpp>

namespace gputap::bench {

inline constexpr int scopes_per_frame = 1000;

void instrumented_frame(const mock::gpu& gpu);
void compiled_out_frame(const mock::gpu& gpu);

}  // namespace gputap::bench
