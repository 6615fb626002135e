#include "device.hpp"

#include "drivers/drivers.hpp"
#include "drivers/mali_hardware.hpp"
#include "limits.hpp"
#include "machine_state.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

unsigned count_gpus(const machine_state& machine, bool discrete) {
  unsigned count = 0;
  for (const auto& other : machine.devices) {
    if (!other->pci_address.empty() && other->options.discrete == discrete) ++count;
  }
  return count;
}

// Not std::clamp, which lets NaN through.
double watts_within(double watts, double lowest) {
  return watts > lowest ? std::min<double>(watts, highest_watts) : lowest;
}

gpu_options fit_to_machine(gpu_options options, const machine_state& machine) {
  options.discrete = options.discrete || count_gpus(machine, false) > 0;
  options.engines.resize(std::min(options.engines.size(), most_engines));
  if (is_platform_driver(options.driver)) {
    options.discrete = options.media_gt = false;
    options.engines = {engine_class::render};
    if (options.driver == driver::panfrost) options.engines.push_back(engine_class::compute);
  }
  options.mali = bring_into_range(options.mali);
  options.max_mhz = std::clamp(options.max_mhz, 1U, highest_mhz);
  options.min_mhz = std::clamp(options.min_mhz, 1U, options.max_mhz);
  options.idle_watts = watts_within(options.idle_watts, 0);
  options.max_watts = watts_within(options.max_watts, options.idle_watts);
  if (options.time_slice) {
    options.time_slice = std::max(*options.time_slice, shortest_period);
    options.accounting_delay.reset();
  }
  return options;
}

std::string next_pci_address(const gpu_options& options, const machine_state& machine) {
  if (is_platform_driver(options.driver)) return {};
  if (!options.discrete) return "0000:00:02.0";
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "0000:%02x:00.0", 3 + count_gpus(machine, true));
  return text.data();
}

// What DRM_IOCTL_SET_CLIENT_NAME takes.
bool is_client_name(std::string_view name) {
  return name.size() <= 64 &&
         std::all_of(name.begin(), name.end(), [](char c) { return c > ' ' && c <= '~'; });
}

std::uint64_t work_left_ns(const queued_job& job, unsigned mhz) {
  return (job.work_left + mhz - 1) / mhz;
}

void run_for(queued_job& job, unsigned mhz, std::uint64_t ns) {
  if (job.hangs) return;
  const std::uint64_t stalled_ns = std::min(ns, job.stall_left_ns);
  job.stall_left_ns -= stalled_ns;
  ns -= stalled_ns;
  const std::uint64_t working_ns = std::min(ns, work_left_ns(job, mhz));
  job.work_left -= std::min(job.work_left, working_ns * mhz);
  job.fixed_left_ns -= ns - working_ns;
}

std::deque<queued_job>::iterator first_ready(std::deque<queued_job>& queue) {
  std::vector<const context_state*> blocked;
  for (auto job = queue.begin(); job != queue.end(); ++job) {
    if (std::find(blocked.begin(), blocked.end(), job->context.get()) != blocked.end()) continue;
    std::erase_if(job->after, [](const auto& needed) { return needed->signaled; });
    if (job->after.empty()) return job;
    blocked.push_back(job->context.get());
  }
  return queue.end();
}

// The jobs of the context whose turn it was, the running one first, go to the back of the queue.
void end_turn(engine& unit) {
  if (unit.running && unit.running->hangs) return;
  if (unit.running) unit.queue.push_front(std::move(*unit.running));
  unit.running.reset();
  // Not std::stable_partition, which Clang warns of with GCC 12's library.
  std::vector<queued_job> own;
  for (auto job = unit.queue.begin(); job != unit.queue.end();) {
    if (job->context->id == unit.turn_context_id) {
      own.push_back(std::move(*job));
      job = unit.queue.erase(job);
    } else {
      ++job;
    }
  }
  for (queued_job& job : own) unit.queue.push_back(std::move(job));
  unit.turn_context_id = 0;
}

template <class Visit>
void for_each_started(const engine& unit, Visit visit) {
  if (unit.running) visit(*unit.running);
  for (const queued_job& job : unit.queue) {
    if (job.has_started) visit(job);
  }
}

}  // namespace

device::device(machine_state& machine, const gpu_options& wanted)
    : host{machine},
      options{fit_to_machine(wanted, machine)},
      index{static_cast<unsigned>(machine.devices.size())},
      pci_address{next_pci_address(options, machine)},
      created_ns{machine.time_ns},
      gts(options.media_gt ? 2 : 1, gt{options, created_ns}) {
  std::array<unsigned, engine_class_count> instances{};
  for (const engine_class kind : options.engines) {
    const bool media = kind == engine_class::video || kind == engine_class::video_enhance;
    engines.push_back({.kind = kind,
                       .instance = instances[static_cast<std::size_t>(kind)]++,
                       .gt = media && options.media_gt ? 1U : 0U});
  }
}

std::shared_ptr<client_state> device::add_client(const client_options& wanted) {
  auto added = open_client(wanted, nodes.rbegin()->first);
  host.processes.hold(added->pid, added);
  return added;
}

std::shared_ptr<client_state> device::open_client(const client_options& wanted,
                                                  std::uint32_t minor) {
  auto added = std::make_shared<client_state>();
  added->gpu = this;
  added->id = ++host.last_client_id;
  added->pid = host.processes.ensure(wanted.pid, wanted.name, wanted.process);
  const std::string& process_name = host.processes.find(added->pid)->name;
  added->name = wanted.name.empty() ? process_name : wanted.name;
  added->named = added->name != process_name && is_client_name(added->name);
  added->minor = minor;
  added->add_context();
  clients.push_back(added);
  return added;
}

engine* device::choose_engine(const job_options& job) {
  // With fixed engines, the last takes the classes that are missing.
  if (is_platform_driver(options.driver) && find_engine(job.engine, 0) == nullptr) {
    return &engines.back();
  }
  engine* best = nullptr;
  for (engine& unit : engines) {
    if (unit.kind != job.engine || unit.instance != job.instance.value_or(unit.instance)) continue;
    if (best == nullptr || unit.depth() < best->depth()) best = &unit;
  }
  return best;
}

std::shared_ptr<fence_state> device::submit(const std::shared_ptr<context_state>& context,
                                            const job_options& job,
                                            std::vector<std::shared_ptr<fence_state>> after,
                                            std::shared_ptr<fence_state> done) {
  engine* const unit = choose_engine(job);
  if (!done) done = std::make_shared<fence_state>();
  done->job = {.id = ++last_job_id_,
               .name = job.name,
               .client_id = context->client->id,
               .context_id = context->id,
               .engine = unit != nullptr ? unit->kind : job.engine,
               .instance = unit != nullptr ? unit->instance : job.instance.value_or(0),
               .submit_ns = host.time_ns};
  if (!bound) {
    fail_unstarted(*done, ENODEV);
  } else if (!context->client->open) {
    fail_unstarted(*done, EBADF);
  } else if (unit == nullptr || std::find(after.begin(), after.end(), nullptr) != after.end()) {
    fail_unstarted(*done, EINVAL);
  } else {
    unit->queue.push_back({.done = done,
                           .context = context,
                           .after = std::move(after),
                           .work_left = work_ns(job) * options.max_mhz,
                           .fixed_left_ns = std::min(to_ns(job.fixed), longest_job_ns),
                           .hangs = job.hangs,
                           .counts = job_counts::of(job),
                           .units = {job.units, last_job_id_},
                           .time_slice = job.time_slice});
    queued_job& queued = unit->queue.back();
    queued.size = queued.work_left + queued.fixed_left_ns * options.max_mhz;
    for (const auto& each : views) each->job_queued(*unit, queued);
    host.settle();
  }
  return done;
}

void device::pin_frequency(std::optional<unsigned> mhz) {
  for (gt& tile : gts) tile.pinned_mhz = mhz;
  host.settle();
}

void device::throttle(std::optional<unsigned> mhz, clock_limit limit) {
  for (gt& tile : gts) {
    tile.cap_mhz = mhz;
    tile.cap_reason = limit;
  }
  host.settle();
}

void device::hold_awake(unsigned gt_index, bool hold) {
  unsigned& holds = gts[gt_index].forcewake_holds;
  holds = hold ? holds + 1 : holds - 1;
  host.settle();
}

void device::wake() {
  hold_awake(0, true);
  hold_awake(0, false);
}

void device::keep_awake_until(std::uint64_t until_ns) {
  gts.front().awake_until_ns = until_ns;
  if (!gts.front().truth().awake) host.settle();
}

std::uint64_t device::stall_running_jobs(std::uint64_t ns) {
  std::uint64_t added_ns = 0;
  for (engine& unit : engines) {
    if (!unit.running || unit.running->hangs) continue;
    unit.running->stall_left_ns += ns;
    added_ns += ns;
  }
  return added_ns;
}

void device::dip_busy(std::uint64_t amount_ns, std::uint64_t until_ns) {
  dip_ns_ = amount_ns;
  dip_until_ns_ = until_ns;
}

void device::reset() {
  ++resets_;
  hang_next_job = false;
  for (engine& unit : engines) finish_running(unit, EIO);
  for (const auto& each : views) each->after_reset();
  host.settle();
}

void device::unbind() {
  bound = false;
  for (engine& unit : engines) {
    finish_running(unit, ENODEV);
    for (const queued_job& job : unit.queue) {
      if (job.has_started) {
        finish_started(unit, job, ENODEV);
        continue;
      }
      fail_unstarted(*job.done, ENODEV);
      for (const auto& each : views) each->job_ended(unit, job);
    }
    unit.queue.clear();
  }
  for (const auto& withdraw : std::exchange(on_unbind, {})) withdraw();
  host.settle();
}

std::uint64_t device::next_event_ns() const {
  std::uint64_t next = never;
  for (const gt& tile : gts) next = std::min(next, tile.next_event_ns());
  for (const engine& unit : engines) {
    if (!unit.running || unit.running->hangs) continue;
    const std::uint64_t working_ns =
        work_left_ns(*unit.running, gts[unit.gt].truth().frequency_mhz);
    next = std::min(next, host.time_ns + unit.running->stall_left_ns + working_ns +
                              unit.running->fixed_left_ns);
    if (options.time_slice) next = std::min(next, unit.turn_ends_ns);
  }
  return next;
}

void device::elapse(std::uint64_t from_ns, std::uint64_t to_ns) {
  const std::uint64_t ns = to_ns - from_ns;
  for (const auto& each : views) each->elapse(from_ns, to_ns);
  for (gt& tile : gts) tile.elapse(ns);
  for (engine& unit : engines) {
    if (!unit.running) continue;
    const unsigned mhz = gts[unit.gt].truth().frequency_mhz;
    context_state& context = *unit.running->context;
    run_for(*unit.running, mhz, ns);
    unit.running->ran_ns += ns;
    for (usage_meter* meter :
         {&unit.usage, &context.usage[unit.kind], &context.client->usage[unit.kind]}) {
      meter->busy_ns += ns;
      meter->cycles.add(mhz, ns);
    }
  }
}

bool device::finish_due_jobs() {
  bool any = false;
  for (engine& unit : engines) {
    if (!unit.running || unit.running->hangs) continue;
    if (unit.running->work_left > 0 || unit.running->fixed_left_ns > 0) continue;
    finish_running(unit, 0);
    any = true;
  }
  return any;
}

bool device::start_ready_jobs() {
  bool any = false;
  for (engine& unit : engines) {
    if (unit.turn_context_id != 0 && host.time_ns >= unit.turn_ends_ns) end_turn(unit);
    if (unit.running) continue;
    const auto job = first_ready(unit.queue);
    if (job == unit.queue.end()) continue;
    queued_job& started = unit.running.emplace(std::move(*job));
    unit.queue.erase(job);
    any = true;
    if (options.time_slice && unit.turn_context_id != started.context->id) {
      unit.turn_context_id = started.context->id;
      unit.turn_ends_ns = later(host.time_ns, std::max(*options.time_slice, started.time_slice));
    }
    if (std::exchange(started.has_started, true)) continue;
    started.done->job.start_ns = host.time_ns;
    if (std::exchange(hang_next_job, false)) started.hangs = true;
    for (const auto& each : views) each->job_started(unit, started);
  }
  return any;
}

void device::update_gts() {
  for (unsigned i = 0; i < gts.size(); ++i) {
    bool queued = false;
    bool busy = false;
    for (const engine& unit : engines) {
      queued = queued || (unit.gt == i && unit.depth() > 0);
      busy = busy || (unit.gt == i && unit.running);
    }
    gts[i].update(host.time_ns, queued, busy);
  }
}

void device::finish_running(engine& unit, int error) {
  if (!unit.running) return;
  if (error == 0) {
    context_state& context = *unit.running->context;
    ++unit.usage.finished_jobs;
    ++context.usage[unit.kind].finished_jobs;
    ++context.client->usage[unit.kind].finished_jobs;
    ++interrupts;
  }
  finish_started(unit, *unit.running, error);
  unit.running.reset();
}

void device::finish_started(const engine& unit, const queued_job& job, int error) {
  add_progress(ended_counts_, job);
  add_unit_times(ended_units_, unit, job);
  signal(*job.done, error);
  for (const auto& each : views) each->job_ended(unit, job);
}

void device::fail_unstarted(fence_state& done, int error) {
  done.job.start_ns = host.time_ns;
  signal(done, error);
}

void device::signal(fence_state& done, int error) {
  done.signaled = true;
  done.job.end_ns = host.time_ns;
  done.job.error = error;
  history.push_back(done.job);
  if (history.size() > options.job_history) history.pop_front();
}

const engine* device::find_engine(engine_class kind, unsigned instance) const {
  for (const engine& unit : engines) {
    if (unit.kind == kind && unit.instance == instance) return &unit;
  }
  return nullptr;
}

std::uint64_t device::reported_busy_ns(const engine& unit) const {
  return unit.usage.busy_ns - std::min(unit.usage.busy_ns, dip_ns());
}

std::uint64_t device::dip_ns() const { return host.time_ns < dip_until_ns_ ? dip_ns_ : 0; }

std::uint64_t device::age_ns() const { return host.time_ns - created_ns; }

std::uint64_t device::asleep_ns(unsigned gt_index) const {
  return age_ns() - gts[gt_index].truth().awake_ns;
}

std::uint64_t device::energy_nj() const {
  std::uint64_t sum = 0;
  for (const gt& tile : gts) sum += tile.energy_nj();
  return sum;
}

std::uint64_t device::video_memory_bytes() const {
  return std::uint64_t{options.discrete ? 16U : 4U} << 30;
}

std::uint64_t device::evicted_of(std::uint64_t bytes) const {
  const bool evicts = options.driver == driver::amdgpu && options.discrete;
  if (!evicts || memory.bytes <= video_memory_bytes()) return 0;
  const double share =
      static_cast<double>(memory.bytes - video_memory_bytes()) / static_cast<double>(memory.bytes);
  return static_cast<std::uint64_t>(std::round(share * static_cast<double>(bytes)));
}

// What is evicted is reached over the bus, which is this much slower than video memory.
std::uint64_t device::work_ns(const job_options& job) const {
  constexpr std::uint64_t bus_slowdown = 20;
  const std::uint64_t ns = std::min(to_ns(job.work), longest_job_ns);
  return std::min(ns + (bus_slowdown - 1) * evicted_of(ns), longest_job_ns);
}

void device::add_progress(job_counts& sum, const queued_job& job) const {
  const std::uint64_t left = job.work_left + job.fixed_left_ns * options.max_mhz;
  if (job.size > 0) {
    sum.add(job.counts, job.size - left, job.size);
  } else if (!job.hangs) {
    sum.add(job.counts, 1, 1);
  }
}

void device::add_unit_times(unit_times& sum, const engine& unit, const queued_job& job) const {
  if (&unit == find_engine(engine_class::render, 0)) job.units.add_times(sum, job.ran_ns);
}

job_counts device::counts() const {
  job_counts sum = ended_counts_;
  for (const engine& unit : engines) {
    for_each_started(unit, [&](const queued_job& job) { add_progress(sum, job); });
  }
  return sum;
}

const queued_job* device::graphics_job() const {
  const engine* const unit = find_engine(engine_class::render, 0);
  return unit != nullptr && unit->running ? &*unit->running : nullptr;
}

gpu_truth device::truth() const {
  gpu_truth out{.time_ns = host.time_ns,
                .energy_nj = energy_nj(),
                .interrupts = interrupts,
                .memory_bytes = memory.bytes,
                .peak_memory_bytes = memory.peak_bytes,
                .resets = resets_,
                .units = ended_units_};
  for (const engine& unit : engines) {
    for_each_started(unit, [&](const queued_job& job) { add_unit_times(out.units, unit, job); });
    out.engines.push_back({unit.kind, unit.instance, unit.gt, unit.usage.read(), unit.depth()});
  }
  for (const gt& tile : gts) {
    out.gts.push_back(tile.truth());
    out.power_watts += static_cast<double>(tile.power_mw()) / 1000;
  }
  for (const auto& user : clients) out.clients.push_back(user->truth());
  return out;
}

}  // namespace gputap::inline v2::mock::internal
