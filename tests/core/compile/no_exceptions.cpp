// Instantiates the region API, to be compiled with -fno-exceptions -fno-rtti.
#include <gputap/region.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include "../scripted.hpp"

using namespace gputap;

bool measure_everything(const std::shared_ptr<test::script>& plan) {
  const shared_source sources =
      share(compose(perf_pmu{}, test::scripted_dump{plan}, test::scripted_stream{plan}));
  measurement cost;
  pending_region pending = region{sources, cost}.end_on([] { return true; });
  return pending.poll() == pending_region::status::finished && pending.cost().find("gpu.busy") &&
         !perf_pmu{}.counters().empty();
}
