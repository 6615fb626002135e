#include "sampler.hpp"

#include "nvidia.hpp"
#include "queue_meter.hpp"
#include "shared_clients.hpp"

#include <gputap/core/measurement.hpp>
#include <gputap/os/privilege.hpp>
#include <gputap/sources/defaults.hpp>
#include <gputap/sources/drm_clients.hpp>
#include <gputap/sources/tracefs/description.hpp>

#include <cmath>

namespace gputap::command::monitoring {

// Measures consecutive windows. The first has no length, so only its gauges are known.
class windows {
 public:
  explicit windows(any_source source = {}) : source_{std::move(source)} {}

  measurement next() {
    std::vector<sample> end(source_.layout()->counters.size());
    const std::uint64_t end_ns = source_.snapshot(end, last_);
    std::vector<sample> begin = last_.empty() ? end : last_;
    last_ = end;
    return detail::measurement_access::between(*source_.layout(), std::move(begin), std::move(end),
                                               std::exchange(last_ns_, end_ns), end_ns);
  }

  any_source& source() { return source_; }

 private:
  any_source source_;
  std::vector<sample> last_;
  std::uint64_t last_ns_ = 0;
};

namespace {

std::string_view engine_of(const counter_info& input) {
  std::string_view engine;
  detail::default_table::for_each([&](auto description) {
    const auto find = description.traits.engine_of;
    if (engine.empty() && find != nullptr) engine = find(input);
  });
  return engine;
}

// A source's gpu.busy may have a term for each kind of engine.
void add_engines(device_record& device, const measurement& window, const counter_info& busy) {
  const auto sum = [&](const std::vector<std::uint32_t>& inputs) {
    double total = 0;
    for (const std::uint32_t input : inputs) total += window.at(input).value.value_or(NAN);
    return total;
  };
  for (const ratio_term& term : busy.terms) {
    const std::string_view engine = engine_of(window.counters()[term.numerators[0]]);
    if (engine.empty()) continue;
    const double share = term.scale * sum(term.numerators) / sum(term.denominators);
    if (std::isfinite(share))
      device.engines.push_back({std::string{engine}, {std::min(share, 1.0)}});
  }
}

// Where a universal counter goes. Null for any other.
figure* figure_for(device_record& device, std::string_view name) {
  namespace universal = detail::universal;
  if (name == universal::busy) return &device.busy;
  if (name == universal::frequency) return &device.frequency_hz;
  if (name == universal::power) return &device.power_w;
  if (name == universal::memory) return &device.memory_bytes;
  if (name == universal::video_memory) return &device.video_memory_bytes;
  if (name == universal::memory_budget) return &device.memory_budget_bytes;
  for (const detail::throttle_counter& each : detail::throttle_counters) {
    if (name == each.name) return &device.throttles[each.reason];
  }
  return nullptr;
}

// Each figure comes from the provider of lowest precedence that has a value for it.
void add_counters(record& now, const measurement& window) {
  const std::span<const counter_info> counters = window.counters();
  std::vector<std::pair<int, std::size_t>> best_first;
  for (std::size_t i = 0; i < counters.size(); ++i) {
    if (!counters[i].internal) best_first.emplace_back(counters[i].precedence, i);
  }
  std::sort(best_first.begin(), best_first.end());
  for (const auto& [precedence, index] : best_first) {
    const counter_info& counter = counters[index];
    now.simulated |= counter.simulated;  // A broker's may be, on a real machine.
    const auto device = std::ranges::find(now.devices, counter.device, &device_record::name);
    if (device == now.devices.end()) continue;  // Unplugged, or a processor's power.
    figure* const target = figure_for(*device, counter.name);
    device->has_budget |= target == &device->memory_budget_bytes;
    device->has_throttles |= target == &device->throttles[detail::throttle_reason::any];
    if (target == nullptr || target->value) continue;
    const counter_value found = window.at(index);
    *target = {found.value, found.quality == quality::saturated,
               found.quality == quality::estimated};
    if (target == &device->busy && found.value) add_engines(*device, window, counter);
  }
}

// One cause, such as a lack of permission, often refuses several counters.
void add_problems(record& now, const std::vector<error>& problems) {
  for (const error& problem : problems) {
    const auto repeats = [&](const error& shown) {
      return detail::have_same_cause(shown, problem);
    };
    if (std::ranges::none_of(now.problems, repeats)) now.problems.push_back(problem);
  }
}

// Counters that were left out to spare the GPU are not reported, since top cannot ask for them.
std::vector<error> faults_of(any_source& source) {
  std::vector<error> problems = source.problems();
  std::erase_if(problems,
                [](const error& problem) { return problem.kind == error_kind::would_disturb; });
  return problems;
}

}  // namespace

struct sampler::sources {
  explicit sources(any_kernel given) : kernel{std::move(given)} {}

  // NVML's defaults rest on a GPU that may sleep. Listing its processes keeps it awake anyway, so
  // its counters are then enabled by name.
  void add_nvidia(record& now) {
    if (now.replayed) {
      for (const std::string& name : detail::nvml::bound_devices(kernel)) {
        now.device_named(name).driver = nvidia_driver;
      }
    }
    if (!nvidia) {
      if (!detail::nvml_description::has_driver(kernel)) return;
      const std::vector<std::string> sleeping = sleeping_nvidia_gpus(kernel);
      for (const std::string& name : sleeping) {
        now.device_named(name) = {.driver = nvidia_driver, .name = name, .left_asleep = true};
      }
      if (!sleeping.empty()) return;
      nvidia = std::make_unique<nvml_device<any_kernel>>(kernel);
      const std::vector<counter_info>& enabled = devices.source().layout()->counters;
      if (!detail::nvml::sleepers(kernel).empty() ||
          std::ranges::count(enabled, static_cast<int>(detail::provider::nvml),
                             &counter_info::precedence) == 0) {
        namespace universal = detail::universal;
        nvidia_counters = windows{
            select(nvml_device{kernel},
                   {universal::busy, universal::frequency, universal::power, universal::memory,
                    universal::video_memory, universal::memory_budget, "gpu.throttle*"})};
      }
    }
    const result<std::vector<nvml_gpu>> gpus = nvidia->processes();
    if (!gpus) return add_problems(now, {gpus.error()});
    for (const nvml_gpu& gpu : *gpus) add_nvidia_gpu(now, gpu, kernel);
    add_counters(now, nvidia_counters.next());
  }

  // A container may list no GPU of its own, and still reach a broker.
  void add_shared(record& now, const measurement& window) {
    const bool lists_none = now.devices.empty();
    for (const counter_info& counter : window.counters()) {
      if (!lists_none || counter.internal || !detail::broker::may_ask(kernel)) continue;
      now.device_named(counter.device);
    }
    std::optional<shared_report> shared = from_broker.refresh(kernel);
    if (shared) add_shared_clients(now, *std::move(shared));
  }

  void add_queue_depth(record& now) {
    const measurement window = jobs.next();
    now.simulated |= std::ranges::any_of(window.counters(), &counter_info::simulated);
    add_problems(now, jobs.source().problems());
    const std::optional<double> mean = window[queue_meter::mean_depth];
    if (!mean || !now.interval_ns) return;
    const auto averages = load.add(*mean, static_cast<double>(*now.interval_ns) / 1e9);
    for (device_record& device : now.devices) {
      if (device.driver != nvidia_driver) device.queue_depth = averages;
    }
  }

  // Counters belong to one binding of a driver, so a GPU that comes, or comes back, needs new ones.
  // So does a broker that comes back with other counters.
  void follow_devices(std::vector<std::string> present) {
    std::ranges::sort(present);
    const bool is_new = listed && !std::ranges::includes(*listed, present);
    listed = std::move(present);
    const std::vector<error> problems = devices.source().problems();
    if (!is_new && std::ranges::count(problems, error_kind::stale_counters, &error::kind) == 0)
      return;
    devices = windows{device_sources(kernel)};
    devices.next();
  }

  any_kernel kernel;
  bool is_root = detail::is_root(kernel);
  std::optional<std::vector<std::string>> listed;  // The devices at the last look.
  drm_clients<any_kernel> clients{kernel, {.scope = client_scope::everyone}};
  shared_clients from_broker;
  windows devices{device_sources(kernel)};
  std::unique_ptr<nvml_device<any_kernel>> nvidia;
  windows nvidia_counters;
  bool traces_jobs = false;
  windows jobs;
  load_average load;
};

sampler::sampler(const any_kernel& kernel, bool trace_jobs)
    : sources_{std::make_unique<sources>(kernel)} {
  sources_->traces_jobs = trace_jobs;
  if (!trace_jobs) return;
  sources_->jobs = windows{
      detail::reduce_tracepoints(kernel, detail::broker::may_ask(kernel), queue_meter{kernel})};
}

sampler::~sampler() = default;

record sampler::look() {
  sources& from = *sources_;
  const measurement counters = from.devices.next();
  const client_report& report = from.clients.refresh();
  record now{.time_ns = report.time_ns,
             .interval_ns = report.interval_ns,
             .simulated = from.kernel.simulated(),
             .replayed = detail::is_replay(from.kernel),
             .traces_jobs = from.traces_jobs,
             .clients = report.clients,
             .hidden_processes = report.hidden_processes,
             .skipped = report.skipped,
             .is_root = from.is_root};
  std::vector<std::string> present;
  for (const detail::drm_device& device : detail::list_sensor_devices(from.kernel)) {
    now.device_named(device.name).driver = device.driver;
    present.push_back(device.name);
  }
  if (report.hidden_processes != 0 || present.empty()) from.add_shared(now, counters);
  for (const std::string& name : report.silent_devices) {
    now.device_named(name).keeps_no_statistics = true;
  }
  from.add_nvidia(now);
  add_counters(now, counters);
  complete_from_clients(now);
  if (!now.devices.empty() && !now.replayed) add_problems(now, faults_of(from.devices.source()));
  if (from.traces_jobs) from.add_queue_depth(now);
  from.follow_devices(std::move(present));
  return now;
}

}  // namespace gputap::command::monitoring
