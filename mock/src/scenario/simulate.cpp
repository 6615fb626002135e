// Plays a scenario as timed actions of the machine, which run under its lock in both virtual and
// real time. They own only the machine's parts, never a handle, which would keep it alive for ever.
#include <gputap/mock/scenario.hpp>

#include "../limits.hpp"
#include "../timeline.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <utility>

namespace gputap::inline v2::mock {
namespace internal {
namespace {

constexpr std::size_t most_in_flight = 3;

struct job_stream {
  periodic_job plan;
  std::shared_ptr<context_state> context;
  std::mt19937_64 random;
  std::vector<std::shared_ptr<fence_state>> in_flight{};
  std::uint64_t turns = 0;
};

// Each stream has its own generator, so that adding a client changes no other's jobs. The standard
// fixes the output of seed_seq and of the engine, though not that of its distributions.
std::mt19937_64 generator_for(std::uint64_t seed, std::uint64_t client, std::uint64_t job) {
  std::seed_seq parts{seed, seed >> 32, client, job};
  return std::mt19937_64{parts};
}

job_options draw_job(job_stream& stream) {
  const periodic_job& plan = stream.plan;
  const double jitter = plan.jitter > 0 ? std::min(plan.jitter, 1.0) : 0;
  const double from_minus_one_to_one = static_cast<double>(stream.random() >> 11) * 0x1p-52 - 1;
  // Rounded before the sum, so that a fused multiply-add cannot change the result.
  const auto vary = [&](std::chrono::nanoseconds length) {
    const auto ns = static_cast<std::int64_t>(std::min(to_ns(length), longest_job_ns));
    return std::chrono::nanoseconds{
        ns + std::llround(static_cast<double>(ns) * jitter * from_minus_one_to_one)};
  };
  return {
      .name = plan.name, .engine = plan.engine, .work = vary(plan.work), .fixed = vary(plan.fixed)};
}

void take_turn(device& unit, const std::shared_ptr<job_stream>& stream) {
  if (!unit.bound || !stream->context->client->open || stream->plan.count == stream->turns) return;
  ++stream->turns;
  const job_options job = draw_job(*stream);  // Even for a skipped turn: later ones stay the same.
  std::erase_if(stream->in_flight, [](const auto& done) { return done->signaled; });
  if (stream->in_flight.size() < most_in_flight) {
    stream->in_flight.push_back(unit.submit(stream->context, job));
  }
  unit.host.at(later(unit.host.time_ns, std::max(stream->plan.period, shortest_period)),
               [&unit, stream] { take_turn(unit, stream); });
}

void start_client(device& unit, const background_client& plan, std::uint64_t seed,
                  std::size_t index) {
  if (!unit.bound) return;
  const auto user = unit.add_client({.name = plan.name, .pid = plan.pid});
  for (const descriptor_holder& holder : plan.shared_with) {
    unit.host.processes.hold(unit.host.processes.ensure(holder.pid, holder.name), user);
  }
  if (plan.memory_bytes > 0) user->allocate(plan.memory_bytes);
  if (plan.stop) unit.host.at(later(unit.created_ns, *plan.stop), [user] { user->close(); });
  for (std::size_t i = 0; i < plan.jobs.size(); ++i) {
    const auto stream = std::make_shared<job_stream>(
        job_stream{.plan = plan.jobs[i],
                   .context = i == 0 ? user->first_context() : user->add_context(),
                   .random = generator_for(seed, index, i)});
    unit.host.at(later(unit.host.time_ns, plan.jobs[i].offset),
                 [&unit, stream] { take_turn(unit, stream); });
  }
}

class fault_player {
 public:
  fault_player(device& unit, std::vector<timed_fault> faults)
      : unit_{&unit}, faults_{std::move(faults)}, call_faults_(faults_.size()) {}

  void begin(std::size_t index) {
    const timed_fault& fault = faults_[index];
    switch (fault.kind) {
      case fault_kind::hang: unit_->hang_next_job = true; break;
      case fault_kind::reset: unit_->reset(); break;
      case fault_kind::unbind: unit_->unbind(); break;
      case fault_kind::fail: call_faults_[index] = unit_->host.calls.fail(fault.failure); break;
      default: in_force_.push_back(&fault); apply_setting(fault.kind);
    }
  }

  void end(std::size_t index) {
    const timed_fault& fault = faults_[index];
    if (fault.kind == fault_kind::hang) unit_->reset();
    if (fault.kind == fault_kind::fail) unit_->host.calls.withdraw(call_faults_[index]);
    if (std::erase(in_force_, &fault) > 0) apply_setting(fault.kind);
  }

 private:
  // Of overlapping faults of one kind, the one that began last holds.
  void apply_setting(fault_kind kind) {
    const timed_fault* latest = nullptr;
    for (const timed_fault* each : in_force_) latest = each->kind == kind ? each : latest;
    const timed_fault none;
    const timed_fault& setting = latest != nullptr ? *latest : none;
    const auto mhz = latest != nullptr ? std::optional{latest->mhz} : std::nullopt;
    if (kind == fault_kind::throttle) unit_->throttle(mhz, setting.limit);
    if (kind == fault_kind::pin) unit_->pin_frequency(mhz);
    if (kind == fault_kind::dip) unit_->dip_busy(to_ns(setting.amount), never);
    if (kind == fault_kind::multiplex) unit_->host.perf.multiplex(unit_->pmu_name, setting.share);
  }

  device* unit_;
  std::vector<timed_fault> faults_;
  std::vector<std::uint64_t> call_faults_;  // Their ids in the call log, by index.
  std::vector<const timed_fault*> in_force_;
};

// Faults go first, so that one due together with a job acts on that job.
void schedule(device& unit, const scenario& plan) {
  const auto player = std::make_shared<fault_player>(unit, plan.faults);
  for (std::size_t i = 0; i < plan.faults.size(); ++i) {
    const timed_fault& fault = plan.faults[i];
    const std::uint64_t begin_ns = later(unit.created_ns, fault.at);
    unit.host.at(begin_ns, [player, i] { player->begin(i); });
    if (fault.lasting) {
      unit.host.at(later(begin_ns, *fault.lasting), [player, i] { player->end(i); });
    }
  }
  for (std::size_t i = 0; i < plan.clients.size(); ++i) {
    unit.host.at(later(unit.created_ns, plan.clients[i].start),
                 [&unit, user = plan.clients[i], seed = plan.seed, i] {
                   start_client(unit, user, seed, i);
                 });
  }
}

}  // namespace
}  // namespace internal

gpu simulate(const scenario& plan) {
  const machine host{plan.machine};
  internal::machine_state& state = *internal::access::timeline_of(host)->state;
  const auto lock = state.lock();
  internal::device& unit = state.add_device(plan.gpu);
  internal::schedule(unit, plan);
  state.run_until(state.time_ns);
  return internal::access::make_gpu(host, unit);
}

}  // namespace gputap::inline v2::mock
