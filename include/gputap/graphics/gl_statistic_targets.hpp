// Which pipeline statistics a GL context can count.
#pragma once

#include <gputap/core/pipeline_statistics.hpp>

#include <algorithm>

namespace gputap::inline v2::detail {

// In the order of `pipeline_statistics()`.
inline constexpr std::array<std::uint32_t, statistic::count> gl_statistic_targets{0x82ee, 0x82ef,
                                                                                  0x82f4, 0x82f5};

// Softpipe counts work groups in their place.
template <class Context>
bool counts_invocations(const Context& gl) {
  return gl.offers(43, 0, "GL_ARB_compute_shader") && !gl.draws_in_calls();
}

// The width of each one's counter, or 0. `describe` is glGetQueryiv. It raises no GL error.
template <class Context>
std::array<std::uint32_t, statistic::count> gl_statistic_bits(
    const Context& gl, void (*describe)(std::uint32_t, std::uint32_t, std::int32_t*)) {
  constexpr std::uint32_t counter_bits = 0x8864;
  std::array<std::uint32_t, statistic::count> all{};
  if (describe == nullptr || !gl.offers(46, 0, "GL_ARB_pipeline_statistics_query")) return all;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i == statistic::compute_invocations && !counts_invocations(gl)) continue;
    std::int32_t bits = 0;
    describe(gl_statistic_targets[i], counter_bits, &bits);
    all[i] = static_cast<std::uint32_t>(std::clamp(bits, 0, 64));
  }
  return all;
}

}  // namespace gputap::inline v2::detail
