// RAPL's energy counter for an integrated GPU. It is the processor's, so it outlasts an unbind.
#include "../machine_state.hpp"
#include "drivers.hpp"

#include <cerrno>

namespace gputap::inline v2::mock::internal {
namespace {

constexpr std::uint64_t energy_gpu = 0x04;

// A count is 2^-32 J.
constexpr std::uint64_t to_counts(std::uint64_t nj) {
  constexpr std::uint64_t nj_per_joule = 1'000'000'000;
  return (nj / nj_per_joule << 32) + (nj % nj_per_joule << 32) / nj_per_joule;
}

}  // namespace

void attach_rapl(device& gpu) {
  const auto init = [&gpu](const perf_event_attr& attr, int cpu, counter& out) {
    const bool excludes = attr.exclude_user || attr.exclude_kernel || attr.exclude_hv ||
                          attr.exclude_idle || attr.exclude_host || attr.exclude_guest;
    if (attr.sample_period != 0 || cpu < 0 || excludes || attr.config != energy_gpu) return -EINVAL;
    out.total = [&gpu] { return to_counts(gpu.energy_nj()); };
    return 0;
  };
  perf_core& perf = gpu.host.perf;
  const pmu& owner = perf.add_pmu("power", /*device_wide=*/true, init);
  perf.add_format(owner, "event", "0-7");
  perf.add_event(owner, "energy-gpu", "event=0x04", "Joules", "2.3283064365386962890625e-10");
}

}  // namespace gputap::inline v2::mock::internal
