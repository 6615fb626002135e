#include "sampler.hpp"

#include "nvidia.hpp"
#include "queue_meter.hpp"
#include "shared_clients.hpp"

#include <gputap/core/measurement.hpp>
#include <gputap/sources/defaults.hpp>
#include <gputap/sources/drm_clients.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include <cmath>

namespace gputap::command::top {
namespace {

// Gives windows that follow each other with no gap. The first has no length, so only gauges.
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

// i915's gpu.busy has a term for each class of engine, which its inputs' names give away.
void add_i915_engines(device_record& device, const measurement& window, const counter_info& busy) {
  constexpr std::array<const char*, 5> as_in_fdinfo{"render", "copy", "video", "video-enhance",
                                                    "compute"};
  for (const ratio_term& term : busy.terms) {
    std::string_view name = window.counters()[term.numerators[0]].name;
    if (!detail::take_until(name, '=').starts_with("i915")) return;
    const auto config = detail::parse_number<std::uint64_t>(detail::take_until(name, '/'));
    if (!config || detail::i915_pmu::engine_class(*config) >= as_in_fdinfo.size()) continue;
    const auto sum = [&](const std::vector<std::uint32_t>& inputs) {
      double total = 0;
      for (const std::uint32_t input : inputs) total += window.at(input).value.value_or(NAN);
      return total;
    };
    const double share = term.scale * sum(term.numerators) / sum(term.denominators);
    if (!std::isfinite(share)) continue;
    device.engines.push_back(
        {as_in_fdinfo[detail::i915_pmu::engine_class(*config)], {std::min(share, 1.0)}});
  }
}

// Of several providers of a figure, the best that knows it answers.
void add_counters(record& now, const measurement& window) {
  namespace universal = detail::universal;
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
    figure* const target = counter.name == universal::busy        ? &device->busy
                           : counter.name == universal::frequency ? &device->frequency_hz
                           : counter.name == universal::power     ? &device->power_w
                           : counter.name == universal::memory    ? &device->memory_bytes
                                                                  : nullptr;
    if (target == nullptr || target->value) continue;
    const counter_value found = window.at(index);
    *target = {found.value, found.quality == quality::saturated};
    if (target == &device->busy && found.value) add_i915_engines(*device, window, counter);
  }
}

// One cause, such as a lack of permission, often refuses several counters.
void add_problems(record& now, const std::vector<error>& problems) {
  for (const error& problem : problems) {
    if (std::ranges::count(now.problems, problem.cause, &error::cause) != 0) continue;
    now.problems.push_back(problem);
  }
}

// Counters that were left out to spare the GPU are no fault, and top has no way to ask for them.
std::vector<error> faults_of(any_source& source) {
  std::vector<error> problems = source.problems();
  std::erase_if(problems, [](const error& problem) {
    return problem.code == std::errc::operation_canceled ||
           problem.operation == "enable NVML's default counters";
  });
  return problems;
}

}  // namespace

struct sampler::sources {
  explicit sources(any_kernel given) : kernel{std::move(given)} {}

  // NVML's defaults are nothing for a GPU that may sleep, but listing processes holds it awake.
  void add_nvidia(record& now) {
    if (!nvidia) {
      if (!detail::has_nvidia_driver(kernel)) return;
      const std::vector<std::string> sleeping = sleeping_nvidia_gpus(kernel);
      for (const std::string& name : sleeping) {
        now.device_named(name) = {.driver = nvidia_driver, .name = name, .left_asleep = true};
      }
      if (!sleeping.empty()) return;
      nvidia = std::make_unique<nvml_device<any_kernel>>(kernel);
      const std::vector<counter_info>& enabled = devices.source().layout()->counters;
      if (std::ranges::count(enabled, static_cast<int>(detail::provider::nvml),
                             &counter_info::precedence) == 0) {
        namespace universal = detail::universal;
        nvidia_counters =
            windows{select(nvml_device{kernel}, {universal::busy, universal::frequency,
                                                 universal::power, universal::memory})};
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
    std::optional<serve::shared_report> shared = from_broker.refresh(kernel);
    if (shared) add_shared_clients(now, *std::move(shared));
  }

  void add_queue_depth(record& now) {
    jobs.next();
    now.simulated |= jobs_are_simulated;
    add_problems(now, jobs.source().problems());
    const std::optional<double> mean = queue.take_mean(kernel.now_ns());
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
    const bool was_unbound = std::ranges::any_of(devices.source().problems(), [](const error& one) {
      return one.code == std::errc::no_such_device &&
             (one.operation.starts_with("read the events") ||
              one.operation.starts_with("reach the broker"));
    });
    if (!is_new && !was_unbound) return;
    devices = windows{device_sources(kernel)};
    devices.next();
  }

  any_kernel kernel;
  std::optional<std::vector<std::string>> listed;  // The devices at the last look.
  drm_clients<any_kernel> clients{kernel, {.scope = client_scope::everyone}};
  shared_clients from_broker;
  windows devices{device_sources(kernel)};
  std::unique_ptr<nvml_device<any_kernel>> nvidia;
  windows nvidia_counters;
  bool traces_jobs = false;
  bool jobs_are_simulated = false;
  windows jobs;
  queue_meter queue;
  load_average load;
};

sampler::sampler(const any_kernel& kernel, bool trace_jobs)
    : sources_{std::make_unique<sources>(kernel)} {
  sources_->traces_jobs = trace_jobs;
  if (!trace_jobs) return;
  const queue_meter& queue = sources_->queue;
  any_source jobs = reduce(tracefs_stream{kernel}, queue);
  if (!queue.is_bound() && detail::broker::may_ask(kernel)) {
    any_source shared = reduce(broker_stream{}, queue);
    if (queue.is_bound()) {
      jobs = {};
      sources_->jobs_are_simulated =
          std::ranges::any_of(broker_stream{}.counters(), &counter_info::simulated);
    }
    jobs.add(std::move(shared));
  }
  sources_->jobs = windows{std::move(jobs)};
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
             .skipped = report.skipped};
  std::vector<std::string> present;
  for (const detail::drm_device& device : detail::list_drm_devices(from.kernel)) {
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

}  // namespace gputap::command::top
