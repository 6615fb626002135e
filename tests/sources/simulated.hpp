// Helpers for running perf_pmu on the simulated GPU.
#pragma once

#include <gputap/mock/mock.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include "core/measure.hpp"
#include "support/support.hpp"

namespace gputap::test {

inline const std::array<mock::gpu_options, 4> every_gpu{
    {{.driver = mock::driver::i915},
     {.driver = mock::driver::i915, .discrete = true},
     {.driver = mock::driver::xe},
     {.driver = mock::driver::xe, .discrete = true}}};

template <class Check>
void on_every_gpu(Check check) {
  for (const mock::gpu_options& options : every_gpu) {
    const mock::gpu gpu{options};
    CAPTURE(gpu.pmu_name());
    check(gpu, options);
    CHECK(gpu.machine().open_descriptors() == 0);
  }
}

any_source open(const auto& host, const selection& wanted, perf_options options = {}) {
  return select(perf_pmu{host.kernel(), options}, wanted);
}

inline counter_info info_of(const any_source& source, std::string_view name) {
  for (const counter_info& info : source.layout()->counters) {
    if (info.name == name && !info.internal) return info;
  }
  FAIL("not enabled: ", std::string{name});
  return {};
}

inline std::string only_problem(any_source source) {
  const std::vector<error> problems = source.problems();
  REQUIRE(problems.size() == 1);
  return problems[0].message();
}

// The render engine works for `busy`, then rests for `idle`.
inline measurement frame(any_source& source, const mock::gpu& gpu, std::chrono::nanoseconds busy,
                         std::chrono::nanoseconds idle = {}) {
  return measure(source, [&] {
    gpu.submit({.fixed = busy}).wait();
    gpu.advance(idle);
  });
}

}  // namespace gputap::test
