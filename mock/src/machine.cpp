#include <gputap/mock/machine.hpp>

#include "drivers/drivers.hpp"
#include "timeline.hpp"

#include <utility>

namespace gputap::inline v2::mock {

using internal::access;

machine::machine(const machine_options& options)
    : timeline_{std::make_shared<internal::timeline>(options)} {}

gpu machine::add_gpu(const gpu_options& options) const {
  const auto lock = timeline_->state->lock();
  return access::make_gpu(*this, timeline_->state->add_device(options));
}

std::vector<gpu> machine::gpus() const {
  const auto lock = timeline_->state->lock();
  std::vector<gpu> all;
  all.reserve(timeline_->state->devices.size());
  for (const auto& unit : timeline_->state->devices) all.push_back(access::make_gpu(*this, *unit));
  return all;
}

mock::kernel machine::kernel() const { return mock::kernel{timeline_->state}; }

virtual_clock machine::clock() const {
  virtual_clock made{.now_ns = [state = timeline_->state] { return state->now_ns(); }};
  if (timeline_->state->options.real_time) return made;
  made.times = [weak = std::weak_ptr{timeline_}] {
    const auto time = weak.lock();
    return time ? time->threads.times(time->state->now_ns()) : thread_times{};
  };
  made.threads = [weak = std::weak_ptr{timeline_}] {
    const auto time = weak.lock();
    if (!time) return std::vector<thread_status>{};
    internal::machine_state& state = *time->state;
    const auto lock = state.lock();
    return time->threads.list(state.time_ns, state.processes.find(state.options.pid)->name);
  };
  made.schedule = [weak = std::weak_ptr{timeline_}](virtual_clock::task task) {
    if (const auto time = weak.lock()) time->schedule(std::move(task));
  };
  return made;
}

std::uint64_t machine::now_ns() const noexcept { return timeline_->state->now_ns(); }

void machine::advance(std::chrono::nanoseconds duration) const {
  timeline_->pass(duration, internal::pastime::running);
}

void machine::preempt(std::chrono::nanoseconds duration) const {
  timeline_->pass(duration, internal::pastime::preempted);
}

void machine::sleep(std::chrono::nanoseconds duration) const {
  timeline_->pass(duration, internal::pastime::sleeping);
}

void machine::add_file(std::string_view path, std::string_view contents) const {
  const auto lock = timeline_->state->lock();
  timeline_->state->files.add_file(path, contents);
}

void machine::add_link(std::string_view path, std::string_view target) const {
  const auto lock = timeline_->state->lock();
  timeline_->state->files.add_link(path, target);
}

void machine::remove(std::string_view path) const {
  const auto lock = timeline_->state->lock();
  timeline_->state->files.remove(path);
}

void machine::add_process(int pid, std::string_view name, const process_options& options) const {
  const auto lock = timeline_->state->lock();
  timeline_->state->processes.ensure(pid, name, options);
}

void machine::end_process(int pid) const {
  const auto lock = timeline_->state->lock();
  timeline_->state->processes.end(pid);
}

std::uint32_t machine::add_pmu(std::string_view name) const {
  const auto lock = timeline_->state->lock();
  return timeline_->state->perf.add_counting_pmu(name).type;
}

void machine::count_event(std::uint32_t type, std::uint64_t config, std::uint64_t amount) const {
  const auto lock = timeline_->state->lock();
  timeline_->state->perf.count_event(type, config, amount);
}

void machine::set_permissions(const permissions& allowed) const {
  const auto lock = timeline_->state->lock();
  timeline_->state->allowed = allowed;
}

void machine::fail(const call_fault& fault) const {
  const auto lock = timeline_->state->lock();
  timeline_->state->calls.fail(fault);
}

void machine::shorten_read(std::size_t bytes, std::string_view target) const {
  const auto lock = timeline_->state->lock();
  timeline_->state->calls.shorten_read(bytes, target);
}

void machine::delay_reads(std::string_view target, std::chrono::nanoseconds each) const {
  const auto lock = timeline_->state->lock();
  timeline_->state->calls.delay_reads(target, each);
}

std::uint64_t machine::delayed_reads(std::string_view target) const {
  const auto lock = timeline_->state->lock();
  return timeline_->state->calls.delayed_reads(target);
}

bool machine::multiplex(std::string_view pmu, double running_share) const {
  const auto lock = timeline_->state->lock();
  return timeline_->state->perf.multiplex(pmu, running_share);
}

std::uint64_t machine::calls(call kind) const { return calls(kind, {}); }

std::uint64_t machine::calls(call kind, std::string_view pmu) const {
  const auto lock = timeline_->state->lock();
  return timeline_->state->calls.count(kind, pmu);
}

std::size_t machine::open_descriptors() const {
  const auto lock = timeline_->state->lock();
  return timeline_->state->descriptors.size();
}

std::vector<perf_open> machine::perf_opens() const {
  const auto lock = timeline_->state->lock();
  const auto& opens = timeline_->state->perf.opens;
  return {opens.begin(), opens.end()};
}

gpu::gpu(const gpu_options& options, const machine_options& host)
    : gpu{mock::machine{host}.add_gpu(options)} {}

gpu::gpu(mock::machine host, internal::device& device)
    : machine_{std::move(host)}, device_{&device} {}

std::string gpu::pci_address() const { return device_->pci_address; }
std::string gpu::pmu_name() const { return device_->pmu_name; }
std::string gpu::render_node() const { return internal::render_node_of(*device_); }

client gpu::add_client(const client_options& options) const {
  const auto lock = device_->host.lock();
  return access::make<client>(access::timeline_of(machine_), device_->add_client(options));
}

client gpu::self() const {
  const auto lock = device_->host.lock();
  if (!device_->self || !device_->self->open) {
    device_->self = device_->add_client({.pid = device_->host.options.pid});
  }
  return access::make<client>(access::timeline_of(machine_), device_->self);
}

void gpu::pin_frequency(std::optional<unsigned> mhz) const {
  const auto lock = device_->host.lock();
  device_->pin_frequency(mhz);
}

void gpu::throttle(std::optional<unsigned> mhz, clock_limit limit) const {
  const auto lock = device_->host.lock();
  device_->throttle(mhz, limit);
}

gpu_truth gpu::truth() const {
  const auto lock = device_->host.lock();
  return device_->truth();
}

std::vector<job_record> gpu::finished_jobs() const {
  const auto lock = device_->host.lock();
  return {device_->history.begin(), device_->history.end()};
}

void gpu::dip_busy(std::chrono::nanoseconds amount, std::chrono::nanoseconds lasting) const {
  const auto lock = device_->host.lock();
  device_->dip_busy(internal::to_ns(amount), internal::later(device_->host.time_ns, lasting));
}

void gpu::reset() const {
  const auto lock = device_->host.lock();
  device_->reset();
}

void gpu::unbind() const {
  const auto lock = device_->host.lock();
  device_->unbind();
}

}  // namespace gputap::inline v2::mock
