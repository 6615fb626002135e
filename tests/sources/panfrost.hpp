// Helpers for running panfrost_perfcnt on the simulated Mali.
#pragma once

#include <gputap/mock/mali.hpp>
#include <gputap/sources/panfrost_perfcnt.hpp>

#include "core/measure.hpp"
#include "support/support.hpp"

namespace gputap::test {

using namespace std::chrono_literals;

struct mali_rig {
  mock::gpu gpu;
  mock::mali_counters hardware{gpu};

  mali_rig(const mock::mali_options& options = {})
      : gpu{{.driver = mock::driver::panfrost, .mali = options}} {}

  any_source open(const selection& wanted = {}, panfrost_options options = {}) const {
    return select(panfrost_perfcnt{gpu.kernel(), std::move(options)}, wanted);
  }

  // Makes every main counter move, each by a different amount.
  void draw(std::uint64_t triangles = 1000) const {
    const mock::fence vertices = gpu.submit({.engine = mock::engine_class::compute,
                                             .fixed = 1ms,
                                             .bytes_read = 1 << 20,
                                             .triangles = triangles});
    gpu.submit({.fixed = 3ms, .after = {vertices}, .bytes_written = 3 << 20, .quads = 77'000})
        .wait();
  }

  std::optional<double> triangles_in_a_frame(auto& source) const {
    return measure(source, [&] { draw(); })["mali/triangles"];
  }
};

inline std::string sole_problem(any_source source) {
  const std::vector<error> problems = source.problems();
  REQUIRE(problems.size() == 1);
  return problems[0].message();
}

}  // namespace gputap::test
