#include <gputap/mock/work.hpp>

#include "timeline.hpp"

namespace gputap::inline v2::mock {
namespace {

using internal::access;

// Needs the machine's lock.
fence submit_on(const std::shared_ptr<internal::timeline>& time,
                const std::shared_ptr<internal::context_state>& on, const job_options& job) {
  return access::make<fence>(
      time, on->client->gpu->submit(on, job, internal::states_of(time, job.after)));
}

buffer make_buffer(const client& holder, std::uint64_t handle) {
  return access::make<buffer>(access::timeline_of(holder),
                              std::make_shared<internal::buffer_state>(
                                  internal::buffer_state{access::state_of(holder), handle}));
}

}  // namespace

bool fence::signaled() const {
  if (!state_) return true;
  const auto lock = timeline_->state->lock();
  return state_->signaled;
}

bool fence::wait(std::chrono::nanoseconds timeout) const {
  return !state_ || timeline_->wait_for_fence(*state_, timeout);
}

std::optional<job_record> fence::job() const {
  if (!state_ || !signaled()) return std::nullopt;
  return state_->job;  // It no longer changes.
}

fence context::submit(const job_options& job) const {
  const auto lock = timeline_->state->lock();
  return submit_on(timeline_, state_, job);
}

std::uint64_t context::id() const { return state_->id; }

usage_by_class context::truth() const {
  const auto lock = timeline_->state->lock();
  return state_->usage.read();
}

void buffer::free() const {
  const auto lock = timeline_->state->lock();
  state_->client->free(state_->handle);
}

fence client::submit(const job_options& job) const {
  const auto lock = timeline_->state->lock();
  return submit_on(timeline_, state_->first_context(), job);
}

context client::add_context() const {
  const auto lock = timeline_->state->lock();
  return access::make<context>(timeline_, state_->add_context());
}

buffer client::allocate(std::uint64_t bytes) const {
  const auto lock = timeline_->state->lock();
  return make_buffer(*this, state_->allocate(bytes));
}

buffer client::import(const buffer& shared) const {
  if (access::timeline_of(shared) != timeline_) return make_buffer(*this, 0);
  const auto lock = timeline_->state->lock();
  const internal::buffer_state& from = *access::state_of(shared);
  return make_buffer(*this, state_->import(*from.client, from.handle));
}

int client::fd() const {
  const auto lock = timeline_->state->lock();
  for (const auto& [pid, number] : state_->holders) {
    if (pid == state_->pid) return number;
  }
  return -1;
}

int client::share_with(int pid) const {
  const auto lock = timeline_->state->lock();
  internal::process_table& processes = timeline_->state->processes;
  return state_->open ? processes.hold(processes.ensure(pid, {}), state_) : -1;
}

void client::close() const {
  const auto lock = timeline_->state->lock();
  state_->close();
}

client_truth client::truth() const {
  const auto lock = timeline_->state->lock();
  return state_->truth();
}

}  // namespace gputap::inline v2::mock
