// The xe driver's PMU and its list of engines, as of Linux 7.2.
#include <gputap/core/text.hpp>

#include "../machine_state.hpp"
#include "drivers.hpp"

#include <sys/ioctl.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace gputap::inline v2::mock::internal {
namespace {

enum event_id : unsigned { c6 = 1, active_ticks, total_ticks, actual_mhz, requested_mhz };

int init_event(device& gpu, const perf_event_attr& attr, int cpu, counter& out) {
  if (attr.sample_period != 0 || cpu < 0) return -EINVAL;
  const auto field = [&](unsigned low, unsigned bits) {
    return static_cast<unsigned>(attr.config >> low & ((1U << bits) - 1));
  };
  const unsigned id = field(0, 12);
  const unsigned instance = field(12, 8);
  const unsigned number = field(20, 8);
  const unsigned function = field(44, 16);
  const unsigned tile = field(60, 4);
  if (id < c6 || id > requested_mhz || tile >= gpu.gts.size()) return -ENOENT;
  if ((attr.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0) return -EOPNOTSUPP;
  if (function != 0) return -ENOENT;  // There are no virtual functions.

  if (id == active_ticks || id == total_ticks) {
    if (number >= intel_classes.size()) return -ENOENT;
    const engine* const unit = gpu.find_engine(intel_classes[number], instance);
    if (unit == nullptr || unit->gt != tile) return -ENOENT;
    out.total = [&gpu, unit, id] {
      return xe_ticks(id == active_ticks ? gpu.reported_busy_ns(*unit) : gpu.age_ns());
    };
  } else if (instance != 0 || number != 0) {
    return -ENOENT;
  } else if (id == c6) {
    out.total = [&gpu, tile] { return gpu.asleep_ns(tile) / 1'000'000; };
  } else {
    out.per_read = [state = &gpu.gts[tile].truth(), id] {
      return id == actual_mhz ? state->frequency_mhz : state->requested_mhz;
    };
  }
  // Forcewake is held from open to close, whether or not the event is enabled.
  if (id != c6) out.on_open = [&gpu, tile](bool open) { gpu.hold_awake(tile, open); };
  return 0;
}

void attach(device& gpu) {
  const pmu& owner = add_gpu_pmu(gpu, pmu_name_with_address(gpu, "xe"),
                                 [&gpu](const perf_event_attr& attr, int cpu, counter& out) {
                                   return init_event(gpu, attr, cpu, out);
                                 });
  perf_core& perf = gpu.host.perf;
  perf.add_format(owner, "event", "0-11");
  perf.add_format(owner, "engine_instance", "12-19");
  perf.add_format(owner, "engine_class", "20-27");
  perf.add_format(owner, "function", "44-59");
  perf.add_format(owner, "gt", "60-63");
  const auto add = [&](std::string_view name, event_id id, std::string_view unit) {
    perf.add_event(owner, name, detail::concat("event=", hex(id, 2)), unit);
  };
  add("gt-c6-residency", c6, "ms");
  add("engine-active-ticks", active_ticks, "");
  add("engine-total-ticks", total_ticks, "");
  add("gt-actual-frequency", actual_mhz, "MHz");
  add("gt-requested-frequency", requested_mhz, "MHz");
  if (!gpu.options.discrete) attach_rapl(gpu);
}

struct device_query {
  std::uint64_t extensions;
  std::uint32_t query, size;
  std::uint64_t data;
  std::array<std::uint64_t, 2> reserved;
};

struct engine_list_head {
  std::uint32_t count, pad;
};

struct engine_entry {
  std::uint16_t class_number, instance, gt, pad;
  std::array<std::uint64_t, 3> reserved;
};

constexpr unsigned long ioctl_device_query = _IOWR('d', 0x40, device_query);
constexpr std::uint32_t query_engines = 0;
static_assert(sizeof(device_query) == 40 && sizeof(engine_entry) == 32);

// A size of 0 asks for the size; any other must be exact.
int list_engines(const device& gpu, device_query& request) {
  const std::size_t size = sizeof(engine_list_head) + gpu.engines.size() * sizeof(engine_entry);
  if (request.size == 0) {
    request.size = static_cast<std::uint32_t>(size);
    return 0;
  }
  if (request.size != size) return -EINVAL;
  if (request.data == 0) return -EFAULT;

  // NOLINTNEXTLINE(performance-no-int-to-ptr): the interface passes its pointer as a number.
  auto* out = reinterpret_cast<char*>(static_cast<std::uintptr_t>(request.data));
  const auto put = [&](const auto& record) {
    std::memcpy(out, &record, sizeof record);
    out += sizeof record;
  };
  put(engine_list_head{static_cast<std::uint32_t>(gpu.engines.size()), 0});
  for (unsigned tile = 0; tile < gpu.gts.size(); ++tile) {
    for (const engine& unit : gpu.engines) {
      if (unit.gt != tile) continue;
      put(engine_entry{.class_number = static_cast<std::uint16_t>(intel_class_number(unit.kind)),
                       .instance = static_cast<std::uint16_t>(unit.instance),
                       .gt = static_cast<std::uint16_t>(tile),
                       .pad = 0,
                       .reserved = {}});
    }
  }
  return 0;
}

int driver_ioctl(client_state& caller, unsigned long request, void* argument) {
  if (request != ioctl_device_query) return -EINVAL;
  auto& query = *static_cast<device_query*>(argument);
  if ((query.extensions | query.reserved[0] | query.reserved[1]) != 0) return -EINVAL;
  return query.query == query_engines ? list_engines(*caller.gpu, query) : -EINVAL;
}

}  // namespace

const personality xe_personality{.id = driver::xe,
                                 .name = "xe",
                                 .description = "Intel Xe2 Graphics",
                                 .version = {1, 1, 0},
                                 .pci_vendor = 0x8086,
                                 .integrated_pci_device = 0x64a0,
                                 .discrete_pci_device = 0xe20b,
                                 .attach = attach,
                                 .ioctl = driver_ioctl};

}  // namespace gputap::inline v2::mock::internal
