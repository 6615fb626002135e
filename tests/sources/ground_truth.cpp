// Random workloads and windows on the simulated GPU: each value is within its stated resolution of
// what really happened.
#include <gputap/mock/mock.hpp>
#include <gputap/region.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <map>

using namespace gputap;
using namespace std::chrono_literals;
using mock::engine_class;

namespace {

constexpr std::array classes{engine_class::render, engine_class::copy, engine_class::video};

unsigned random_below(unsigned limit) { return *rc::gen::resize(100, rc::gen::inRange(0U, limit)); }

// From nanoseconds to 100 ms, so that windows fall on both sides of every resolution.
std::chrono::nanoseconds random_duration() {
  constexpr std::array limits{2'000U, 300'000U, 5'000'000U, 30'000'000U, 100'000'000U};
  return std::chrono::nanoseconds{random_below(limits[random_below(limits.size())])};
}

struct true_window {
  mock::gpu_truth from;
  mock::gpu_truth to;

  double gt(std::uint64_t mock::gt_truth::* figure) const {
    return static_cast<double>(to.gts[0].*figure - from.gts[0].*figure);
  }
  double ns() const { return static_cast<double>(to.time_ns - from.time_ns); }
  double joules() const { return static_cast<double>(to.energy_nj - from.energy_nj) / 1e9; }
  double busy_ns(engine_class kind) const {
    return static_cast<double>(to.busy_ns(kind) - from.busy_ns(kind));
  }
  double busy_share() const {
    double busiest = 0;
    for (const engine_class kind : classes) {
      const auto capacity = std::ranges::count(to.engines, kind, &mock::engine_truth::kind);
      busiest = std::max(busiest, busy_ns(kind) / ns() / static_cast<double>(capacity));
    }
    return busiest;
  }
};

struct reader {
  measurement cost;
  std::optional<region> open;
  mock::gpu_truth from;
};

class trial {
 public:
  trial(const mock::gpu_options& options, std::map<std::string, int>& compared)
      : options_{options}, gpu_{options}, compared_{&compared} {
    RC_ASSERT(source_.problems().empty());
  }

  void step() {
    const unsigned action = random_below(20);
    if (action < 7) return toggle(readers_[random_below(3)]);
    if (action < 13) return gpu_.advance(random_duration());
    if (action == 13) return gpu_.pin_frequency(300 + random_below(900));
    if (action == 14) return gpu_.pin_frequency(std::nullopt);
    (action == 15 ? neighbour_ : gpu_.self())
        .submit({.engine = classes[random_below(3)], .work = random_duration()});
  }

 private:
  void toggle(reader& one) {
    if (!one.open) {
      one.open.emplace(source_, one.cost);
      one.from = gpu_.truth();
      return;
    }
    one.open.reset();
    cost_ = &one.cost;
    const true_window truth{one.from, gpu_.truth()};
    RC_ASSERT(static_cast<double>(one.cost.elapsed()->count()) == truth.ns());
    expect("gpu.busy", truth.busy_share());
    if (!options_.discrete) {
      expect("power/energy-gpu/", truth.joules());
      expect("gpu.power", truth.joules() / truth.ns() * 1e9);
    }
    options_.driver == mock::driver::i915 ? check_i915(truth) : check_xe(truth);
  }

  void check_i915(const true_window& truth) {
    const double awake_ns = truth.gt(&mock::gt_truth::awake_ns);
    const std::string gt = options_.media_gt ? "-gt0/" : "/";
    expect("i915/rcs0-busy/", truth.busy_ns(engine_class::render));
    expect("i915/bcs0-busy/", truth.busy_ns(engine_class::copy));
    expect("i915/interrupts/", static_cast<double>(truth.to.interrupts - truth.from.interrupts));
    expect("i915/rc6-residency" + gt, truth.ns() - awake_ns);
    expect("i915/software-gt-awake-time" + gt, awake_ns);

    // A timer misses what happens between its samples, which no reader can see: each change of
    // clock or of power state may cost one sample. A steady window gets no such allowance.
    const double changes =
        truth.gt(&mock::gt_truth::frequency_changes) + truth.gt(&mock::gt_truth::power_transitions);
    const double missed_cycles = changes * options_.max_mhz * 5000;
    const double cycles = truth.gt(&mock::gt_truth::cycles);
    expect("i915/actual-frequency" + gt, cycles / truth.ns() * 1e9,
           missed_cycles / truth.ns() * 1e9);
    expect("gpu.frequency", cycles / awake_ns * 1e9, missed_cycles / awake_ns * 1e9);
  }

  void check_xe(const true_window& truth) {
    constexpr double ticks_per_ns = 0.0192;
    expect("xe/engine-active-ticks/", truth.busy_ns(engine_class::render) * ticks_per_ns);
    expect("xe/engine-total-ticks/", truth.ns() * ticks_per_ns);
    expect("xe/gt-c6-residency/", truth.ns() - truth.gt(&mock::gt_truth::awake_ns));
    expect("xe/gt-requested-frequency/", truth.to.gts[0].requested_mhz * 1e6);
    expect("gpu.frequency", truth.to.gts[0].frequency_mhz * 1e6);
  }

  void expect(const std::string& name, double truth, double allowance = 0) {
    const result<counter_value> got = cost_->find(name);
    RC_ASSERT(static_cast<bool>(got));
    if (!got->value) {
      // Only what is sampled, or divided by a very short time, may be unknown.
      const bool sampled = name.find("frequency") != std::string::npos;
      const bool too_short = (name == "gpu.busy" && cost_->elapsed() < 1us) ||
                             (name.find("power") != std::string::npos && cost_->elapsed() < 5ms);
      RC_ASSERT(too_short || (sampled && options_.driver == mock::driver::i915));
      return;
    }
    RC_LOG() << name << ": " << *got->value << " ± " << got->resolution << ", truly " << truth
             << '\n';
    RC_ASSERT(std::abs(*got->value - truth) <= got->resolution + allowance + truth * 1e-12);
    const char* const driver = options_.driver == mock::driver::i915 ? " on i915" : " on xe";
    if (truth > 0 && allowance == 0) ++(*compared_)[name + driver];
  }

  mock::gpu_options options_;
  mock::gpu gpu_;
  mock::client neighbour_ = gpu_.add_client();
  shared_source source_ = share(select(
      perf_pmu{gpu_.kernel()}, {"gpu.*", options_.driver == mock::driver::i915 ? "i915/*" : "xe/*",
                                options_.discrete ? "task-clock" : "power/energy-gpu/"}));
  std::array<reader, 3> readers_;
  const measurement* cost_ = nullptr;
  std::map<std::string, int>* compared_;
};

}  // namespace

TEST_CASE("regions equal the simulated GPU's ground truth within their stated resolution") {
  std::map<std::string, int> compared;
  CHECK(rc::check([&] {
    constexpr std::array<std::chrono::nanoseconds, 3> naps{0ms, 10ms, 10s};
    trial run{{.driver = random_below(2) == 0 ? mock::driver::i915 : mock::driver::xe,
               .discrete = random_below(2) == 0,
               .media_gt = random_below(4) == 0,
               .sleep_after = naps[random_below(3)]},
              compared};
    for (int i = 0; i < 200; ++i) run.step();
  }));
  // Known, above 0, and held to the stated resolution alone.
  for (const char* name : {"gpu.busy on i915", "gpu.busy on xe", "gpu.frequency on i915",
                           "gpu.frequency on xe", "gpu.power on i915", "gpu.power on xe",
                           "i915/rcs0-busy/ on i915", "i915/rc6-residency/ on i915",
                           "i915/actual-frequency/ on i915", "xe/engine-active-ticks/ on xe"}) {
    CHECK_MESSAGE(compared[name] >= 40, std::string{name});
  }
}
