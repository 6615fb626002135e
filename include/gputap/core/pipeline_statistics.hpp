// The counts of a GPU's work that GL and Vulkan both offer, under one name each.
#pragma once

#include <gputap/core/counter.hpp>

#include <array>

namespace gputap::inline v2::detail {

// Their positions in `pipeline_statistics()`.
namespace statistic {
inline constexpr std::size_t vertices = 0;
inline constexpr std::size_t primitives = 1;
inline constexpr std::size_t fragments = 2;
inline constexpr std::size_t compute_invocations = 3;
inline constexpr std::size_t count = 4;
}  // namespace statistic

inline constexpr std::array<std::string_view, statistic::count> statistic_names{
    "gpu.vertices", "gpu.primitives", "gpu.fragments", "gpu.compute_invocations"};

inline std::vector<counter_info> pipeline_statistics() {
  constexpr std::array<std::string_view, statistic::count> descriptions{
      "Vertices that draws submitted", "Points, lines and triangles that draws submitted",
      "Runs of a fragment shader", "Runs of a compute shader"};
  std::vector<counter_info> all(statistic::count);
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i].name = statistic_names[i];
    all[i].counting = counter_class::activated;
    all[i].description = descriptions[i];
  }
  return all;
}

}  // namespace gputap::inline v2::detail
