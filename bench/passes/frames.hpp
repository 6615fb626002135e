// The frames of bench-passes: many labelled passes, of draws whose triangles have no area.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace gputap::bench {

inline constexpr unsigned passes_per_frame = 100, draws_per_pass = 50, target_side = 64;

// Draws a frame with that many draws in each pass, presents it, and waits for it.
using frame_drawer = std::function<void(unsigned draws)>;

inline std::vector<std::string> pass_labels() {
  std::vector<std::string> labels(passes_per_frame);
  for (unsigned i = 0; i < labels.size(); ++i) labels[i] = "shadow map " + std::to_string(i);
  return labels;
}

// Each makes a device, and lends `use` its frames. Failures are thrown.
void with_gl_frames(const std::function<void(const frame_drawer&)>& use);
void with_vulkan_frames(const std::function<void(const frame_drawer&)>& use);

}  // namespace gputap::bench
