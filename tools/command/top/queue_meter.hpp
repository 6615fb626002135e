// The mean depth of the GPUs' queues. Reading the depth once an interval would instead see a game
// at the same point of its frame every time.
#pragma once

#include <gputap/sources/gpu_jobs.hpp>

#include <array>

namespace gputap::command::top {

// A stream reducer with no counters of its own. Copies share their state.
class queue_meter {
 public:
  static selection events(std::span<const counter_info> available) {
    return gpu_jobs::events(available);
  }

  result<std::vector<counter_info>> bind(std::span<const counter_info> enabled,
                                         std::span<const event_type> types) const {
    const result<std::vector<counter_info>> bound = state_->jobs.bind(enabled, types);
    if (!bound) return bound.error();
    state_->readings.resize(bound->size());
    state_->depth_index = static_cast<std::size_t>(
        std::ranges::find(*bound, "gpu.queue_depth", &counter_info::name) - bound->begin());
    return std::vector<counter_info>{};
  }

  bool is_bound() const { return !state_->readings.empty(); }

  void record(const trace_record& event) const {
    if (!is_bound()) return;
    advance_to(event.time_ns);
    state_->jobs.record(event);
    state_->jobs.read(state_->readings);
    const reading& depth = state_->readings[state_->depth_index];
    state_->lost |= depth.gap;
    state_->depth = depth.gap ? 0 : depth.value;
  }

  void gap(const trace_gap& lost) const {
    state_->jobs.gap(lost);
    state_->lost = true;
    state_->depth = 0;
  }

  static void read(std::span<reading> /*out*/) {}

  // Since the previous call. Empty at the first, and if events were lost.
  std::optional<double> take_mean(std::uint64_t now_ns) const {
    advance_to(now_ns);
    const double job_ns = std::exchange(state_->job_ns, 0);
    const std::optional<std::uint64_t> since = std::exchange(state_->taken_ns, now_ns);
    if (std::exchange(state_->lost, false) || state_->readings.empty()) return std::nullopt;
    if (!since || now_ns <= *since) return std::nullopt;
    return job_ns / static_cast<double>(now_ns - *since);
  }

 private:
  struct state {
    gpu_jobs jobs;
    std::vector<reading> readings;
    std::size_t depth_index = 0;
    std::uint64_t depth = 0;
    std::uint64_t counted_ns = 0;
    double job_ns = 0;
    bool lost = false;
    std::optional<std::uint64_t> taken_ns;
  };

  void advance_to(std::uint64_t time_ns) const {
    if (time_ns <= state_->counted_ns) return;
    const std::uint64_t passed_ns = time_ns - std::exchange(state_->counted_ns, time_ns);
    state_->job_ns += static_cast<double>(state_->depth) * static_cast<double>(passed_ns);
  }

  std::shared_ptr<state> state_ = std::make_shared<state>();
};

static_assert(stream_reducer<queue_meter>);

}  // namespace gputap::command::top
