// The i915 driver's PMU, as of Linux 6.12.
#include <gputap/core/text.hpp>

#include "../machine_state.hpp"
#include "drivers.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <optional>
#include <vector>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;

constexpr std::uint64_t timer_period_ns = 5'000'000;
constexpr std::uint64_t first_other_config = 0x100000;
constexpr unsigned gt_shift = 60;

enum engine_sample : std::uint64_t { busy, wait, sema };
enum other_event : std::uint64_t { actual_mhz, requested_mhz, interrupts, rc6, awake_time };

// The driver's 200 Hz timer. It runs while an event needs it and any GT is awake, starts a fresh
// period each time, and credits a whole period to whatever it sees as it fires.
class sampling_timer final : public device_view {
 public:
  struct probe {
    std::function<std::uint64_t()> look;
    unsigned gt = 0;
    unsigned users = 0;
    std::uint64_t sum = 0;  // Of the looks.
  };

  explicit sampling_timer(const device& gpu) : gpu_{&gpu} {}

  // Events with the same config share a probe. The counter gives sum * multiplier / divisor.
  counter sampled(std::uint64_t config, const probe& fresh, std::uint64_t multiplier,
                  std::uint64_t divisor) {
    probe* const shared = &probes_.try_emplace(config, fresh).first->second;
    return {.total = [=] { return shared->sum * multiplier / divisor; },
            .on_enable =
                [this, shared](bool enabled) {
                  shared->users = enabled ? shared->users + 1 : shared->users - 1;
                  users_ = enabled ? users_ + 1 : users_ - 1;
                  if (users_ == 0) fires_at_ns_ = never;
                }};
  }

  void elapse(std::uint64_t from_ns, std::uint64_t to_ns) override {
    const auto awake = [](const gt& tile) { return tile.truth().awake; };
    if (users_ == 0 || std::none_of(gpu_->gts.begin(), gpu_->gts.end(), awake)) {
      fires_at_ns_ = never;
      return;
    }
    if (fires_at_ns_ == never) fires_at_ns_ = from_ns + timer_period_ns;
    if (to_ns < fires_at_ns_) return;
    const std::uint64_t firings = (to_ns - fires_at_ns_) / timer_period_ns + 1;
    fires_at_ns_ += firings * timer_period_ns;
    for (auto& [config, each] : probes_) {
      if (each.users > 0 && awake(gpu_->gts[each.gt])) each.sum += firings * each.look();
    }
  }

 private:
  const device* gpu_;
  std::map<std::uint64_t, probe> probes_;
  unsigned users_ = 0;
  std::uint64_t fires_at_ns_ = never;
};

int init_engine_event(const device& gpu, sampling_timer& timer, std::uint64_t config,
                      counter& out) {
  const std::uint64_t number = config >> 12 & 0xff;
  const auto instance = static_cast<unsigned>(config >> 4 & 0xff);
  if (number >= intel_classes.size()) return -ENODEV;
  const engine* const unit = gpu.find_engine(intel_classes[number], instance);
  if (unit == nullptr) return -ENODEV;

  const auto time_while = [&](std::function<std::uint64_t()> condition) {
    return timer.sampled(config, {std::move(condition), unit->gt}, timer_period_ns, 1);
  };
  switch (config & 0xf) {
    case busy: out.total = [&gpu, unit] { return gpu.reported_busy_ns(*unit); }; return 0;
    // Waits for the display, which the simulation lacks.
    case wait: out = time_while([] { return false; }); return 0;
    case sema:
      out = time_while([unit] { return !unit->running && !unit->queue.empty(); });
      return 0;
    default: return -ENOENT;
  }
}

int init_other_event(const device& gpu, sampling_timer& timer, std::uint64_t config, counter& out) {
  const auto tile = static_cast<unsigned>(config >> gt_shift);
  if (tile >= gpu.gts.size()) return -ENOENT;
  const gt_truth* const state = &gpu.gts[tile].truth();

  const auto mhz_seconds = [&](const unsigned* mhz) {
    return timer.sampled(config, {[mhz] { return *mhz; }, tile}, 1,
                         detail::ns_per_second / timer_period_ns);
  };
  switch ((config & ~(~std::uint64_t{0} << gt_shift)) - first_other_config) {
    case actual_mhz: out = mhz_seconds(&state->frequency_mhz); return 0;
    case requested_mhz: out = mhz_seconds(&state->requested_mhz); return 0;
    case interrupts: out.total = [&gpu] { return gpu.interrupts; }; return tile == 0 ? 0 : -ENOENT;
    case rc6: out.total = [&gpu, tile] { return gpu.asleep_ns(tile); }; return 0;
    // The driver reads GT 0, whichever was asked for.
    case awake_time: out.total = [&gpu] { return gpu.gts[0].truth().awake_ns; }; return 0;
    default: return -ENOENT;
  }
}

void add_event_files(const device& gpu, const pmu& owner) {
  const auto add = [&](std::string_view name, std::uint64_t config, std::string_view unit) {
    gpu.host.perf.add_event(owner, name, concat("config=", hex(config)), unit);
  };
  for (std::uint64_t tile = 0; tile < gpu.gts.size(); ++tile) {
    const std::string suffix = gpu.gts.size() > 1 ? concat("-gt", std::to_string(tile)) : "";
    const std::uint64_t base = first_other_config | tile << gt_shift;
    add(concat("actual-frequency", suffix), base + actual_mhz, "M");
    add(concat("requested-frequency", suffix), base + requested_mhz, "M");
    add(concat("rc6-residency", suffix), base + rc6, "ns");
    add(concat("software-gt-awake-time", suffix), base + awake_time, "ns");
  }
  add("interrupts", first_other_config + interrupts, "");

  constexpr std::array class_names{"rcs", "bcs", "vcs", "vecs", "ccs"};
  for (const engine& unit : gpu.engines) {
    const unsigned number = intel_class_number(unit.kind);
    const std::string name = concat(class_names[number], std::to_string(unit.instance));
    const std::uint64_t base = number << 12 | unit.instance << 4;
    add(concat(name, "-busy"), base | busy, "ns");
    add(concat(name, "-wait"), base | wait, "ns");
    add(concat(name, "-sema"), base | sema, "ns");
  }
}

void attach(device& gpu) {
  auto owned = std::make_unique<sampling_timer>(gpu);
  const auto init = [&gpu, timer = owned.get()](const perf_event_attr& attr, int cpu,
                                                counter& out) {
    if (attr.sample_period != 0) return -EINVAL;
    if ((attr.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0) return -EOPNOTSUPP;
    if (cpu != 0) return -EINVAL;
    return attr.config < first_other_config ? init_engine_event(gpu, *timer, attr.config, out)
                                            : init_other_event(gpu, *timer, attr.config, out);
  };
  gpu.views.push_back(std::move(owned));

  const pmu& owner =
      add_gpu_pmu(gpu, gpu.options.discrete ? pmu_name_with_address(gpu, "i915") : "i915", init);
  gpu.host.perf.add_format(owner, "i915_eventid", "0-20");
  add_event_files(gpu, owner);
  if (!gpu.options.discrete) attach_rapl(gpu);
}

}  // namespace

const personality i915_personality{.id = driver::i915,
                                   .name = "i915",
                                   .description = "Intel Graphics",
                                   .version = {1, 6, 0},
                                   .pci_vendor = 0x8086,
                                   .integrated_pci_device = 0x46a6,
                                   .discrete_pci_device = 0x56a0,
                                   .attach = attach,
                                   .ioctl = nullptr};

}  // namespace gputap::inline v2::mock::internal
