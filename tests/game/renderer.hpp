// What the game asks of GL or Vulkan. Each program links one implementation.
#pragma once

#include <cmath>
#include <memory>
#include <optional>

#include "options.hpp"

namespace game {

// This machine cannot run the shape that was asked for, which is no fault.
struct cannot_run : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr std::uint32_t target_side = 1024, window_side = 128, texture_side = 2048;
inline constexpr std::array pass_names{"scene", "particles"};

// A pass runs a shader's loop over a square. Work is pixels times rounds; the square grows first,
// so that the range covers both an interpreter and the largest GPU. Its side is a multiple of 8, so
// that a device that shades or counts in blocks runs the shader once for each pixel all the same.
struct pass_load {
  std::uint32_t side = 0, rounds = 0;
  std::uint32_t triangles = 1;  // Of a pass that draws. All but the first have no area.

  static pass_load of(double work) {
    const double width =
        std::clamp(8 * std::floor(std::sqrt(work / 16) / 8), 8.0, 1.0 * target_side);
    const double count = std::clamp(std::round(work / (width * width)), 1.0, 1e8);
    return {static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(count)};
  }
};
using frame_load = std::array<pass_load, pass_names.size()>;

struct device_facts {
  std::string api, device, driver, surface;
  bool is_software = false;
  bool compiles_in_draws = false;   // The API lets a driver put a compile off until then.
  bool computes_particles = false;  // Otherwise they are drawn, as the scene always is.
  bool has_statistics = false;      // It offers pipeline statistics, though the game asks for none.

  bool computes(std::size_t pass) const { return pass == 1 && computes_particles; }
};

// The calls in which a piece of work may spend its time.
using call_names = std::vector<const char*>;

// A frame has a timestamp at each end, and between those it may have two for each pass.
inline std::uint32_t stamps_per_frame(const options& chosen) {
  return chosen.stamps_passes ? std::uint32_t{2 + 2 * pass_names.size()} : 2;
}

// Frames count from 1. Only the thread that made it may call it, but for wait_for with a helper
// that presents. Failures are thrown.
class renderer {
 public:
  virtual ~renderer() = default;

  virtual device_facts facts() const = 0;
  // Runs a pass outside any frame, and waits for it.
  virtual void run_alone(std::size_t pass, pass_load load) = 0;
  virtual void draw(std::uint32_t frame, const frame_load& load) = 0;
  virtual void present(std::uint32_t frame) = 0;
  // Waits for the fence of a frame that has been presented, or polls it.
  virtual void wait_for(std::uint32_t frame) = 0;
  virtual void finish() = 0;
  // Copies part of the target to the CPU, and waits for it.
  virtual call_names read_back() = 0;
  // Compiles a shader that no cache has seen, and discards it.
  virtual call_names compile_material() = 0;
  // Compiles and links such shaders, each for one call of draw_unused_material.
  virtual void link_unused_materials(std::size_t count) = 0;
  virtual call_names draw_unused_material() = 0;
  // Gives the driver a square of texture_side.
  virtual call_names upload(std::span<const std::uint32_t> pixels) = 0;
  // Waits for the GPU, and gives all timestamps in order, on its own clock. None if they are
  // unknown.
  virtual std::vector<std::int64_t> timestamps_ns() = 0;
};

// With no frames, it needs no way to present.
std::unique_ptr<renderer> make_renderer(const options& chosen, std::uint32_t frames);

}  // namespace game
